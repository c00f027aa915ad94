//! A Controller with one key, for work that spans the whole cluster.

use futures::Stream;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ObjectMeta;
use kube::runtime::Controller;

use crate::kubernetes::Watch;
use crate::manager::Manager;

/// Reconciles once at the start, and on each trigger. The key is the namespace whose UID names the cluster.
pub fn singleton(manager: &Manager, triggers: impl Stream<Item = ()> + Send + 'static) -> Controller<Namespace> {
    let metadata = ObjectMeta { name: Some("kube-system".to_owned()), ..ObjectMeta::default() };
    let key = Watch::of([Namespace { metadata, ..Namespace::default() }]);
    Controller::for_shared_stream(key.objects(), key.store)
        .reconcile_all_on(triggers)
        .graceful_shutdown_on(manager.stopped())
}
