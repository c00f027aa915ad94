//! Follows one of Compute's asynchronous operations to its end.

use std::time::Duration;

use http::Method;

use tokio::time::Instant;

use super::transport::{Request, pause};
use super::{Compute, ErrorKind, Failure};
use crate::Scope;
use crate::operation::Operation;
use crate::shared_reads::PollSchedule;

/// After this the pass gives up. The next one finds the operation unfinished, and waits again.
const OPERATION_DEADLINE: Duration = Duration::from_mins(10);
const FAILED_WAITS: u32 = 10;

impl Compute {
    /// Waits until the operation is done, and returns it. It may have failed.
    pub(super) async fn wait(&self, operation: Operation) -> Result<Operation, Failure> {
        let timed_out = || Failure::new(ErrorKind::Unavailable, "the operation has not finished in ten minutes");
        tokio::time::timeout(OPERATION_DEADLINE, self.poll_until_done(operation)).await.map_err(|_| timed_out())?
    }

    async fn poll_until_done(&self, mut operation: Operation) -> Result<Operation, Failure> {
        let link = operation.self_link.clone();
        let (project, scope, rest) = Scope::split(&link).ok_or_else(|| Failure::garbled("is not an operation"))?;
        let path = [vec!["projects", project], scope.segments(), rest].concat();
        let schedule = self.shared().poll_schedules.of(project, &scope, &operation);

        let (started, mut age) = (Instant::now(), Duration::ZERO);
        let (mut waits, mut failures) = (0, 0);
        while !operation.is_done() {
            match self.poll(&path, &schedule, started, age).await {
                Ok(newer) => {
                    if let Some(took) = newer.duration() {
                        schedule.record(took);
                    }
                    operation = newer;
                }
                Err(failure) if is_transient(&failure) && failures < FAILED_WAITS => failures += 1,
                // Losing sight of an operation says nothing about its resource.
                Err(failure) if failure.kind == ErrorKind::NotFound => {
                    return Err(Failure::garbled("lost the operation"));
                }
                Err(failure) => return Err(failure),
            }
            // `wait` may return at once with the work unfinished.
            (waits, age) = (waits + 1, started.elapsed());
            if !operation.is_done() {
                pause(failures.max(waits.min(4))).await;
            }
        }
        Ok(operation)
    }

    /// With a long poll as soon as one is free, or else with a plain read once the operation is due.
    async fn poll(
        &self,
        path: &[&str],
        schedule: &PollSchedule,
        started: Instant,
        age: Duration,
    ) -> Result<Operation, Failure> {
        let long_poll = tokio::select! {
            biased;
            permit = schedule.long_poll.acquire() => Some([permit.ok(), None]),
            permits = self.limits.start_long_poll() => Some(permits),
            () = schedule.until_due(started, age) => None,
        };
        let reply = if long_poll.is_some() {
            self.long_poll(&Request::new(Method::POST, "operations", "wait", self.url(&[path, &["wait"]].concat())))
                .await
        } else {
            self.send(&Request::new(Method::GET, "operations", "get", self.url(path))).await
        };
        Ok(Operation::from_json(&reply?))
    }
}

fn is_transient(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Unavailable | ErrorKind::RateLimited)
}
