//! Follows one of Compute's asynchronous operations to its end.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep, timeout_at};
use url::Url;

use super::transport::{Request, pause};
use super::{Compute, ErrorKind, Failure};
use crate::Scope;
use crate::body::Json;
use crate::operation::Operation;
use crate::shared_reads::PollSchedule;

/// After this the pass gives up. The next one finds the operation unfinished, and waits again.
const OPERATION_DEADLINE: Duration = Duration::from_mins(10);
const FAILED_WAITS: u32 = 10;
/// How often a deletion is looked for in a list, which can lag, before it is read by itself.
const POLLS_BY_LIST: u32 = 3;
/// How long a deletion that is due waits for others to share the list with.
const GATHERING: Duration = Duration::from_millis(300);

impl Compute {
    /// Waits until the operation is done, and returns it. It may have failed.
    pub(super) async fn wait(&self, mut operation: Operation) -> Result<Operation, Failure> {
        let (url, schedule) = {
            let (project, scope, rest) =
                Scope::split(&operation.self_link).ok_or_else(|| Failure::garbled("is not an operation"))?;
            let url = self.url(&[vec!["projects", project], scope.segments(), rest].concat());
            (url, self.shared().poll_schedules.of(&scope, &operation))
        };
        let (started, mut age) = (Instant::now(), Duration::ZERO);
        let (mut polls, mut failures) = (0, 0);
        while !operation.is_done() {
            let poll = Box::pin(self.poll(&url, &operation, &schedule, schedule.until_due(started, age), polls));
            let timed_out = |_| Failure::new(ErrorKind::Unavailable, "the operation has not finished in ten minutes");
            match timeout_at(started + OPERATION_DEADLINE, poll).await.map_err(timed_out)? {
                Ok(newer) => operation = newer,
                Err(failure) if is_transient(&failure) && failures < FAILED_WAITS => failures += 1,
                // Losing sight of an operation says nothing about its resource.
                Err(failure) if failure.kind == ErrorKind::NotFound => {
                    return Err(Failure::garbled("lost the operation"));
                }
                Err(failure) => return Err(failure),
            }
            // `wait` may return at once with the work unfinished.
            (polls, age) = (polls + 1, started.elapsed());
            if !operation.is_done() {
                pause(failures.max(polls.min(4))).await;
            }
        }
        Ok(operation)
    }

    /// With a long poll as soon as one is free, or else with a plain read once the operation is `due`.
    async fn poll(
        &self,
        url: &Url,
        operation: &Operation,
        schedule: &PollSchedule,
        due: impl Future<Output = ()>,
        earlier_polls: u32,
    ) -> Result<Operation, Failure> {
        let pooled = async {
            // A long poll is a call of its own, where deletions could share a list.
            if operation.is_deletion() {
                schedule.wait_in_line().await;
            }
            self.limits.start_long_poll().await
        };
        let long_poll = tokio::select! {
            biased;
            () = due => None,
            permit = schedule.long_poll.acquire() => Some([permit.ok(), None]),
            permits = pooled => Some(permits),
        };
        let newer = match long_poll {
            Some(_) => Box::pin(self.poll_long(url.clone())).await?,
            None => Box::pin(self.poll_once(url.clone(), operation, earlier_polls)).await?,
        };
        if let Some(took) = newer.duration() {
            schedule.record(took);
        }
        Ok(newer)
    }

    async fn poll_long(&self, mut url: Url) -> Result<Operation, Failure> {
        url.set_path(&format!("{}/wait", url.path()));
        Ok(Operation::from_json(&self.long_poll(&Request::new(Method::POST, "operations", "wait", url)).await?))
    }

    /// Deletions that are due together share one read of the newest operations in their scope.
    async fn poll_once(&self, url: Url, operation: &Operation, earlier_polls: u32) -> Result<Operation, Failure> {
        if operation.is_deletion() && earlier_polls < POLLS_BY_LIST {
            let list = |compute: Self, url| async move {
                let fields = Operation::TYPE.names().collect::<Vec<_>>().join(",");
                let page = compute.newest_operations(url, &fields).next().await?;
                Ok(page.iter().flatten().map(Operation::from_json).collect())
            };
            let mut scope = url.clone();
            scope.set_path(url.path().rsplit_once('/').unwrap_or_default().0);
            let reader = self.as_of(Some(Instant::now()));
            sleep(GATHERING).await;
            if let Ok(newest) = reader.share(&self.shared().newest_operations, scope, list).await
                && let Some(listed) = newest.value.iter().find(|listed| listed.self_link == operation.self_link)
            {
                return Ok(listed.clone());
            }
        }
        Ok(Operation::from_json(&self.send(&Request::new(Method::GET, "operations", "get", url)).await?))
    }
}

fn is_transient(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Unavailable | ErrorKind::RateLimited)
}
