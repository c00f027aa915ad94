//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};

/// Only a failing test waits this long, so it can be generous. `PLIMSOLL_TEST_TIMEOUT` overrides it, in seconds.
const TIMEOUT_SECONDS: u64 = 90;

/// Runs `check` until it succeeds. If it never does, the error is its last one.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    within(default_timeout(), what, check).await
}

pub(crate) fn default_timeout() -> Duration {
    let seconds = std::env::var("PLIMSOLL_TEST_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS))
}

pub(crate) async fn within<T>(timeout: Duration, what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut pause = Duration::from_millis(20);
    loop {
        let outcome = check().await;
        if outcome.is_ok() || Instant::now() > deadline {
            return outcome.with_context(|| format!("timed out waiting for {what}"));
        }
        sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_millis(250));
    }
}
