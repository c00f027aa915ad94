//! How a pass ended, and how long it is until the next.

use std::time::Duration;

use plimsoll_cloud::{Backoff, Reason};
use strum::IntoStaticStr;

use crate::manager::ManagerOptions;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// Secrets are not watched, and looking for one costs the cloud nothing.
const LONGEST_WAIT_FOR_A_SECRET: Duration = Duration::from_secs(15);
/// Creation and deletion take a few passes when others' operations get in the way. More means trouble.
const PASSES_WITHOUT_PAUSE: u32 = 4;

/// How a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PassOutcome {
    /// The cloud matches the spec.
    Settled,
    /// Nothing can be done until an object changes.
    Waiting,
    /// Nothing can be done until an object changes, or this much time has passed.
    #[strum(serialize = "waiting")]
    WaitingUpTo(Duration),
    /// There is more to do, and it takes a new look.
    Unfinished,
    Failed(Reason),
    /// The API server failed, or the pass ran out of time.
    Error,
}

impl PassOutcome {
    /// What goes to the `error_policy`. A clash with another writer is no failure, since the next look settles it.
    pub fn failure(self, periods: Periods) -> Option<Failure> {
        let max_backoff = match self {
            Self::Failed(Reason::CloudBusy) => return None,
            Self::Failed(Reason::CredentialsNotFound | Reason::BootstrapDataNotFound) => LONGEST_WAIT_FOR_A_SECRET,
            Self::Failed(_) | Self::Error => Duration::MAX,
            _ => return None,
        };
        Some(Failure { max_backoff: max_backoff.min(periods.max_backoff) })
    }
}

/// The pass has already put the cause on the status, or in the log.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the pass failed")]
pub struct Failure {
    max_backoff: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Periods {
    pub resync: Duration,
    pub max_backoff: Duration,
    /// The longest that a pass may wait for another object to change.
    pub max_wait: Option<Duration>,
    /// Between refreshes of the status.
    pub poll: Option<Duration>,
}

impl Periods {
    pub fn of(options: &ManagerOptions) -> Self {
        Self { resync: options.sync_period, max_backoff: options.max_backoff, max_wait: None, poll: None }
    }
}

/// Counts the latest passes over one revision of an object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retries {
    failures: u32,
    /// Counted apart, so that earlier failures do not slow down work that is getting somewhere.
    unfinished: u32,
}

impl Retries {
    pub fn is_stuck(self) -> bool {
        self.unfinished >= PASSES_WITHOUT_PAUSE
    }

    /// Counts a pass that is no [`Failure`], and returns the delay before the next.
    pub fn after(&mut self, outcome: PassOutcome, periods: Periods) -> Option<Duration> {
        let Self { failures, unfinished } = std::mem::take(self);
        match outcome {
            PassOutcome::Waiting => periods.max_wait,
            PassOutcome::WaitingUpTo(delay) => Some(delay.min(periods.resync)),
            PassOutcome::Settled => Some(jittered(periods.resync)),
            PassOutcome::Unfinished | PassOutcome::Failed(_) | PassOutcome::Error => {
                *self = Self { failures, unfinished: unfinished.saturating_add(1) };
                let backoff = Backoff { first: FIRST_BACKOFF, max: periods.max_backoff };
                Some(unfinished.checked_sub(PASSES_WITHOUT_PAUSE).map_or(Duration::ZERO, |n| backoff.delay(n)))
            }
        }
    }

    pub fn after_failure(&mut self, failure: &Failure) -> Duration {
        let delay = Backoff { first: FIRST_BACKOFF, max: failure.max_backoff }.delay(self.failures);
        *self = Self { failures: self.failures.saturating_add(1), unfinished: 0 };
        delay
    }
}

/// Up to a tenth shorter, so that objects that started together drift apart and a period is still an upper bound.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 - fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIODS: Periods =
        Periods { resync: Duration::from_mins(10), max_backoff: Duration::from_mins(5), max_wait: None, poll: None };
    const QUOTA: PassOutcome = PassOutcome::Failed(Reason::QuotaExceeded);

    /// The seconds to wait after the last of these passes.
    fn seconds(passes: &[(PassOutcome, usize)]) -> f64 {
        let mut retries = Retries::default();
        let outcomes = passes.iter().flat_map(|(outcome, times)| std::iter::repeat_n(*outcome, *times));
        let delay = outcomes.fold(None, |_, outcome| match outcome.failure(PERIODS) {
            Some(failure) => Some(retries.after_failure(&failure)),
            None => retries.after(outcome, PERIODS),
        });
        delay.unwrap().as_secs_f64()
    }

    #[test]
    fn failures_back_off_to_the_limit_and_start_over_after_a_success() {
        assert!((2.0..=4.0).contains(&seconds(&[(QUOTA, 4)])));
        assert!((150.0..=300.0).contains(&seconds(&[(QUOTA, 100)])));
        assert!((0.25..=0.5).contains(&seconds(&[(QUOTA, 100), (PassOutcome::Settled, 1), (QUOTA, 1)])));
        assert!((7.5..=15.0).contains(&seconds(&[(PassOutcome::Failed(Reason::CredentialsNotFound), 20)])));
    }

    #[test]
    fn objects_that_failed_together_come_back_apart() {
        let waits: Vec<f64> = (0..200).map(|_| seconds(&[(QUOTA, 20)])).collect();
        assert!(waits.iter().any(|wait| *wait < 180.0) && waits.iter().any(|wait| *wait > 270.0));
    }

    #[test]
    fn unfinished_work_goes_on_at_once_but_cannot_spin() {
        assert!(seconds(&[(QUOTA, 100), (PassOutcome::Unfinished, 1)]) <= 0.0);
        assert!(seconds(&[(PassOutcome::Unfinished, 20)]) >= 150.0);
        assert!(seconds(&[(QUOTA, 100), (PassOutcome::Unfinished, 1), (QUOTA, 1)]) >= 150.0);
    }
}
