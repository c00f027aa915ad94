//! What the progress of a plan means for an object's status.

use plimsoll_cloud::{Problem, Reason};
use plimsoll_engine::{Action, Outcome};
use plimsoll_gcp::compute::ErrorKind;
use plimsoll_gcp::{Id, Plan, Progress};

use crate::conditions::{self, ConditionState, Status};
use crate::kubernetes::{Handle, Object};
use crate::text::waiting_for;

/// Whether the plan ran to its end and left nothing that only a new look can settle.
pub fn is_finished(plan: &Plan, progress: &Progress) -> bool {
    let waited = plan.actions.iter().any(|action| matches!(action.cause, plimsoll_engine::Cause::Busy));
    !waited && progress.outcomes.iter().all(|outcome| *outcome == Outcome::Done)
}

/// The most telling failure among the actions that `matters`.
pub fn failure_of(plan: &Plan, progress: &Progress, matters: impl Fn(&Action<Id>) -> bool) -> Option<Problem> {
    let failures = plan.actions.iter().zip(&progress.outcomes).filter_map(|(action, outcome)| match outcome {
        Outcome::Failed(error) if error.kind != ErrorKind::Abandoned && matters(action) => {
            Some(Problem::from(error.clone()))
        }
        _ => None,
    });
    failures.min_by_key(|problem| problem.reason.is_transient())
}

/// The failure that ends a pass. A clash with another writer is normally gone at the next look, and is not worth
/// reporting; one that keeps coming back stops the pass.
pub fn final_failure<K: Object>(
    handle: &Handle<K>,
    plan: &Plan,
    progress: &Progress,
) -> Result<Option<Problem>, Problem> {
    match failure_of(plan, progress, |_| true) {
        Some(problem) if problem.reason == Reason::CloudBusy && handle.is_stuck => Err(problem),
        failure => Ok(failure),
    }
}

/// Says which of the actions that `matters` are not done, if any.
pub fn under_way(plan: &Plan, progress: &Progress, matters: impl Fn(&Action<Id>) -> bool) -> Option<String> {
    let actions = plan.actions.iter().zip(&progress.outcomes);
    let mut left: Vec<_> = actions.filter(|(action, outcome)| matters(action) && **outcome != Outcome::Done).collect();
    left.sort_by_key(|(_, outcome)| **outcome != Outcome::Running);
    waiting_for(&left.iter().map(|(action, _)| &action.target).collect::<Vec<_>>())
}

/// The `Ready` condition while the plan runs.
pub fn in_progress(reason: conditions::Reason, plan: &Plan, progress: &Progress) -> ConditionState {
    ConditionState::no(reason).saying(under_way(plan, progress, |_| true).unwrap_or_default())
}

/// The generation that `ready` speaks of. An object stays ready while an edit is applied, but for its earlier
/// generation, so that `kubectl wait` returns only once the edit has reached the cloud.
pub fn generation_reached(
    ready: &ConditionState,
    progress: &Progress,
    earlier: Option<i64>,
    now: Option<i64>,
) -> Option<i64> {
    let is_applying = progress.outcomes.iter().any(|outcome| *outcome != Outcome::Done);
    if ready.status == Status::True && ready.message.is_empty() && is_applying { earlier.or(now) } else { now }
}
