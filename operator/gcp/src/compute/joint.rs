//! Lets passes that need the same write to a resource that they share make it once.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Error, Failure};
use crate::Id;

/// What a write left of the resource.
type Written = Result<Value, Error>;
/// A write is under way for as long as its sender lives.
type UnderWay = watch::Receiver<Option<Written>>;

/// By resource and verb.
#[derive(Default)]
pub(super) struct JointWrites(Mutex<HashMap<(Id, &'static str), UnderWay>>);

impl JointWrites {
    /// Carries out `write`, or takes the result of the same one that is under way.
    pub async fn once(
        &self,
        id: &Id,
        verb: &'static str,
        abandoned: &CancellationToken,
        write: impl Future<Output = Written>,
    ) -> Written {
        let (sender, own) = watch::channel(None);
        let mut result = {
            let mut all = self.0.lock();
            all.retain(|_, result| result.has_changed().is_ok());
            all.entry((id.clone(), verb)).or_insert_with(|| own.clone()).clone()
        };
        if result.same_channel(&own) {
            let written = write.await;
            sender.send_replace(Some(written.clone()));
            return written;
        }
        let theirs = async { result.wait_for(Option::is_some).await.ok()?.clone() };
        let written = abandoned.run_until_cancelled(theirs).await.flatten();
        written.unwrap_or_else(|| Err(Failure::abandoned().during(format!("{verb} {id}"))))
    }
}
