//! Carries out a plan for an object, and tells of it in status, Events and metrics.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use plimsoll_engine::{Action, Observed, Outcome, Supervisor};
use plimsoll_gcp::compute::{Error, Writer};
use plimsoll_gcp::{Id, Plan, Progress};
use tokio_util::sync::CancellationToken;

use super::events::{self, Purpose};
use crate::kubernetes::{Handle, Object};
use crate::manager::Manager;

/// Actions that finish close together share one status write.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub struct Execution<'a, F> {
    pub manager: &'a Manager,
    /// Gets the object as the plan saw it, and tells whether the caches still call for that plan.
    pub is_current: F,
    pub plan: &'a Plan,
    pub observed: &'a Observed<Id>,
    pub writer: Writer<'a>,
    /// Whether the spec was already in force, which makes every write a repair.
    pub is_repair: bool,
}

impl<F: Sync> Execution<'_, F> {
    /// Runs the plan. `describe` puts progress on the status while it runs.
    pub async fn run<K: Object>(
        &self,
        handle: &mut Handle<K>,
        describe: impl Fn(&mut K::Status, Option<i64>, &Progress) + Sync,
    ) -> Progress
    where
        F: Fn(&K) -> bool,
    {
        if self.plan.actions.is_empty() || handle.trigger.resync().is_some() && !handle.is_up_to_date().await {
            return Progress::before(self.plan, self.observed);
        }
        if handle.has_unsaved_record() {
            let (before, is_news) = (Progress::before(self.plan, self.observed), !handle.was_failing());
            let saved = handle.report(|status, generation| {
                if is_news {
                    describe(status, generation, &before);
                }
            });
            // The pass ends unfinished, and the next one tries again.
            if saved.await.is_err() {
                return before;
            }
        }
        tracing::debug!("Plan:\n{}", self.plan);
        let mut supervision = Supervision { execution: self, object: handle.object.clone(), latest: Mutex::default() };
        *supervision.object.status_mut() = None;
        let ended = CancellationToken::new();
        let work = async {
            let _when_ended = ended.drop_guard_ref();
            tokio::select! {
                progress = plimsoll_engine::execute(self.plan, self.observed, &self.writer, &supervision) => progress,
                never = supervision.abandon_when_superseded() => match never {},
            }
        };
        let reports = async {
            while !ended.is_cancelled() {
                // A retry keeps showing the failure until it gets somewhere.
                let is_news = |now: &Progress| !handle.was_failing() || now.outcomes.contains(&Outcome::Done);
                if let Some(progress) = supervision.latest.lock().take().filter(is_news) {
                    handle.report_later(|status, generation| describe(status, generation, &progress));
                }
                // The last word comes after the plan, and fails in the same way if this does.
                let _ = Box::pin(handle.report_soon(|_, _| {})).await;
                ended.run_until_cancelled(tokio::time::sleep(PROGRESS_INTERVAL)).await;
            }
        };
        let (progress, ()) = tokio::join!(biased; work, reports);

        let done = self.plan.actions.iter().zip(&progress.outcomes).filter(|(_, outcome)| **outcome == Outcome::Done);
        let done: Vec<&Action<Id>> = done.map(|(action, _)| action).collect();
        let repairs = done.iter().filter(|action| self.is_repair && events::is_repair(action));
        repairs.for_each(|action| self.manager.metrics.count_repair(action.target.kind.collection()));
        let purpose = if self.is_repair { Purpose::Repair } else { Purpose::Change };
        join_all(events::for_actions(&done, purpose).into_iter().map(|event| handle.publish(event))).await;
        progress
    }
}

struct Supervision<'a, K, F> {
    execution: &'a Execution<'a, F>,
    /// As it was planned, without its status.
    object: K,
    /// Progress that is not on the status yet.
    latest: Mutex<Option<Progress>>,
}

impl<K: Object, F: Fn(&K) -> bool + Sync> Supervision<'_, K, F> {
    /// An operation can take minutes, and an edit, a pause or a deletion should not have to wait for it.
    async fn abandon_when_superseded(&self) -> Infallible {
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            if !self.may_continue() {
                self.execution.writer.abandon();
            }
        }
    }
}

impl<K: Object, F: Fn(&K) -> bool + Sync> Supervisor<Id, Error> for Supervision<'_, K, F> {
    fn may_continue(&self) -> bool {
        (self.execution.is_current)(&self.object) && !self.execution.manager.stop.is_cancelled()
    }

    fn most_calls_at_once(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.execution.manager.options.operations_per_object)
    }

    fn progressed(&self, progress: &Progress) {
        *self.latest.lock() = Some(progress.clone());
    }
}
