//! A Controller with one key, for work that spans the whole cluster, and the debouncing of its triggers.

use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ObjectMeta;
use kube::runtime::Controller;
use tokio::time::{Instant, sleep};

use crate::kubernetes::Watch;
use crate::manager::Manager;

/// The longer a burst has been, the longer the silence that ends it.
const QUIET_PER_EDIT: Duration = Duration::from_millis(150);
const LONGEST_QUIET: Duration = Duration::from_secs(2);
/// As long as one write to an Azure load balancer takes.
const LONGEST_BURST: Duration = Duration::from_secs(20);

/// Reconciles once at the start, and on each trigger. The key is the namespace whose UID names the cluster.
pub fn singleton(manager: &Manager, triggers: impl Stream<Item = ()> + Send + 'static) -> Controller<Namespace> {
    let metadata = ObjectMeta { name: Some("kube-system".to_owned()), ..ObjectMeta::default() };
    let key = Watch::of([Namespace { metadata, ..Namespace::default() }]);
    Controller::for_shared_stream(key.objects(), key.store)
        .reconcile_all_on(triggers)
        .graceful_shutdown_on(manager.stopped())
}

/// One item for each burst. Further `edits` prolong it, so that they share their writes. `others`, such as nodes and
/// pods, can change without pause, and so do not. kube's own debounce has no upper limit.
pub fn debounce<E: Stream + Send, O: Stream + Send>(edits: E, others: O) -> impl Stream<Item = ()> + use<E, O> {
    let changes = Box::pin(stream::select(edits.map(|_| 1), others.map(|_| 0)));
    stream::unfold(changes, |mut changes| async move {
        let (mut edits, started): (u32, _) = (changes.next().await?, Instant::now());
        loop {
            sleep(QUIET_PER_EDIT.saturating_mul(edits.max(1)).min(LONGEST_QUIET)).await;
            let more: u32 = std::iter::from_fn(|| changes.next().now_or_never().flatten()).sum();
            if more == 0 || started.elapsed() >= LONGEST_BURST {
                return Some(((), changes));
            }
            edits += more;
        }
    })
}
