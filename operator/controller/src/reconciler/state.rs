//! What is remembered of an object between reconciles. It tells our own writes from changes, and what a requeue is for.

use kube::api::ObjectMeta;
use kube::runtime::controller::Action;
use tokio::time::Instant;

use super::requeue::Retries;
use crate::kubernetes::{Trigger, hash_of};

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    /// The hash of the resource version that the last pass left.
    pub version: Option<u64>,
    /// The object's revision, to which `retries` apply.
    pub revision: u64,
    pub retries: Retries,
    pub is_settled: bool,
    /// Set by a mapper, and cleared as a pass begins.
    pub related_changed: bool,
    pub pass_at: Option<Instant>,
    pub poll_at: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Nothing,
    Poll,
    Pass(Trigger),
}

pub fn version_of(object: &ObjectMeta) -> u64 {
    hash_of(&object.resource_version)
}

impl State {
    /// An edit or a deletion starts the backoff afresh.
    pub fn note_revision(&mut self, revision: u64) {
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.retries = Retries::default();
        }
    }

    pub fn due(&self, object: &ObjectMeta, now: Instant) -> Due {
        let has_come = |moment: &Instant| *moment <= now;
        let pass = |trigger| Due::Pass(if self.is_settled { trigger } else { Trigger::Change });
        match (self.pass_at.filter(has_come), self.poll_at.filter(has_come)) {
            _ if self.version != Some(version_of(object)) => Due::Pass(Trigger::Change),
            _ if self.related_changed => pass(Trigger::Related),
            (Some(moment), _) => pass(Trigger::Resync(moment)),
            (None, Some(_)) => Due::Poll,
            (None, None) => Due::Nothing,
        }
    }

    /// Any event cancels the Controller's requeue, so a reconcile that finds nothing due has to ask for it again.
    pub fn action(&self) -> Action {
        let next = self.pass_at.into_iter().chain(self.poll_at).min();
        next.map_or_else(Action::await_change, |next| Action::requeue(next.saturating_duration_since(Instant::now())))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn our_own_write_is_no_change_and_only_a_settled_object_may_share_reads() {
        let version = |version: &str| ObjectMeta { resource_version: Some(version.into()), ..ObjectMeta::default() };
        let (ours, now) = (version("7"), Instant::now());
        let [poll, resync] = [1, 2].map(|minutes| now + Duration::from_mins(minutes));
        let (pass_at, poll_at) = (Some(resync), Some(poll));
        let state = State { version: Some(version_of(&ours)), is_settled: true, pass_at, poll_at, ..State::default() };

        let over_time = [now, poll, resync].map(|at| state.due(&ours, at));
        assert_eq!(over_time, [Due::Nothing, Due::Poll, Due::Pass(Trigger::Resync(resync))]);
        assert_eq!(state.due(&version("8"), resync), Due::Pass(Trigger::Change));
        assert_eq!(State { related_changed: true, ..state }.due(&ours, now), Due::Pass(Trigger::Related));
        assert_eq!(State { is_settled: false, ..state }.due(&ours, resync), Due::Pass(Trigger::Change));
    }
}
