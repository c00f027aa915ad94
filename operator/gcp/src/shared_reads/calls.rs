//! Lets passes that need the same read share one call.
//!
//! This is no cache. A reader names a moment, and gets the answer to a call that began no earlier.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use url::Url;

use crate::error::Failure;

/// How long an answer is kept for passes that were due at the same moment, and are slower to ask.
const KEPT_FOR: Duration = Duration::from_secs(3);
/// How long a call gathers readers while the one before it is under way.
pub(crate) const LONGEST_GATHERING: Duration = Duration::from_secs(1);

pub(crate) struct Answer<T> {
    pub value: Arc<T>,
    pub received: Instant,
}

struct Call<T> {
    began: OnceLock<Instant>,
    result: SetOnce<Result<Answer<T>, Failure>>,
}

type Calls<T> = HashMap<Url, Arc<Call<T>>>;

#[derive(Default)]
pub(crate) struct Sharing<T> {
    latest: Arc<Mutex<Calls<T>>>,
}

impl<T: Send + Sync + 'static> Sharing<T> {
    /// The answer to a call of `url` that began at `since` or later. `read` makes that call if there is none.
    pub async fn read<F>(&self, url: Url, since: Instant, read: impl FnOnce() -> F) -> Result<Answer<T>, Failure>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let call = self.join_or_start(url, since, read);
        let answer = call.result.wait().await.as_ref().map_err(Failure::clone)?;
        Ok(Answer { value: answer.value.clone(), received: answer.received })
    }

    fn join_or_start<F>(&self, url: Url, since: Instant, read: impl FnOnce() -> F) -> Arc<Call<T>>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let mut latest = self.latest.lock();
        let will_do = |call: &&Arc<Call<T>>| {
            call.began.get().is_none_or(|began| *began >= since) && call.result.get().is_none_or(Result::is_ok)
        };
        if let Some(call) = latest.get(&url).filter(will_do) {
            return call.clone();
        }
        let call = Arc::new(Call { began: OnceLock::new(), result: SetOnce::new() });
        let previous = latest.insert(url.clone(), call.clone());
        // A task of its own, so that no reader depends on another that has been cancelled.
        tokio::spawn(run(call.clone(), previous, Box::pin(read()), url, self.latest.clone()));
        call
    }
}

async fn run<T>(
    call: Arc<Call<T>>,
    previous: Option<Arc<Call<T>>>,
    read: impl Future<Output = Result<T, Failure>>,
    url: Url,
    latest: Arc<Mutex<Calls<T>>>,
) {
    if let Some(previous) = previous {
        let _ = tokio::time::timeout(LONGEST_GATHERING, previous.result.wait()).await;
    }
    call.began.get_or_init(Instant::now);
    let result = read.await.map(|value| Answer { value: Arc::new(value), received: Instant::now() });
    let _ = call.result.set(result);

    // An answer that a newer one replaces is freed at once.
    let finished = Arc::downgrade(&call);
    drop(call);
    tokio::time::sleep(KEPT_FOR).await;
    let mut latest = latest.lock();
    if latest.get(&url).is_some_and(|call| Arc::as_ptr(call) == finished.as_ptr()) {
        latest.remove(&url);
        // A fleet's first passes read thousands of URLs that are not read again.
        let room = 2 * latest.len();
        latest.shrink_to(room);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use futures::future::join_all;
    use tokio::sync::Notify;

    use super::*;

    /// Answers each call with its number.
    #[derive(Default)]
    struct Server {
        sharing: Sharing<u32>,
        calls: Arc<AtomicU32>,
    }

    impl Server {
        async fn read(&self, since: Instant, before: impl Future<Output = ()> + Send + 'static) -> u32 {
            let calls = self.calls.clone();
            let call = || async move {
                let number = calls.fetch_add(1, Ordering::Relaxed) + 1;
                before.await;
                Ok(number)
            };
            *self.sharing.read(url(), since, call).await.unwrap().value
        }
    }

    fn url() -> Url {
        "http://127.0.0.1/list".parse().unwrap()
    }

    #[tokio::test]
    async fn readers_that_ask_together_share_one_call() {
        let server = Server::default();
        assert_eq!(join_all([(); 3].map(|()| server.read(Instant::now(), async {}))).await, [1, 1, 1]);
    }

    #[tokio::test]
    async fn a_call_that_began_too_early_is_not_shared() {
        let (server, gate) = (Server::default(), Arc::new(Notify::new()));
        let latecomers = async {
            while server.calls.load(Ordering::Relaxed) == 0 {
                tokio::task::yield_now().await;
            }
            gate.notify_one();
            let since = Instant::now() + Duration::from_nanos(1);
            join_all([(); 2].map(|()| server.read(since, async {}))).await
        };
        let answers = tokio::join!(server.read(Instant::now(), gate.clone().notified_owned()), latecomers);
        assert_eq!(answers, (1, vec![2, 2]));
    }

    #[tokio::test]
    async fn a_failure_is_not_handed_to_later_readers() {
        let (server, since) = (Server::default(), Instant::now());
        assert!(server.sharing.read(url(), since, || async { Err(Failure::garbled("is cut")) }).await.is_err());
        assert_eq!(server.read(since, async {}).await, 1);
    }
}
