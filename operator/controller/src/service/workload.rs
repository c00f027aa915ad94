//! What both clouds read of the workload cluster.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};

use super::object::ServiceObject;
use crate::kubernetes::{Guarded, Key, Watch, key, label, within};
use crate::manager::Manager;

pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
const IDENTITY_RETRY: Duration = Duration::from_secs(3);

pub async fn watch_services(manager: &Manager) -> Watch<Guarded<ServiceObject>> {
    Watch::start(manager, within(&manager.client, &manager.options.namespace), Config::default(), (), |_| true).await
}

pub async fn watch_nodes(manager: &Manager) -> Watch<Node> {
    Watch::start(manager, Api::all(manager.client.clone()), Config::default(), (), |_| true).await
}

pub async fn watch_slices(manager: &Manager) -> Watch<EndpointSlice> {
    let of_services = Config::default().labels(SERVICE_NAME_LABEL);
    Watch::start(manager, within(&manager.client, &manager.options.namespace), of_services, (), |_| true).await
}

pub fn service_of(slice: &EndpointSlice) -> Key<ServiceObject> {
    key(&slice.namespace().unwrap_or_default(), label(&slice.metadata, SERVICE_NAME_LABEL).unwrap_or_default())
}

pub async fn cluster_id(client: &Client) -> String {
    loop {
        match Api::<Namespace>::all(client.clone()).get("kube-system").await {
            Ok(namespace) => return namespace.uid().unwrap_or_default(),
            Err(error) => tracing::warn!(%error, "Cannot read the namespace kube-system, whose UID names the cluster"),
        }
        tokio::time::sleep(IDENTITY_RETRY).await;
    }
}
