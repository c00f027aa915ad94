//! A workload cluster as one look found it, for the commands that watch nothing.

use std::sync::Arc;

use futures::channel::mpsc::unbounded;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Resource;
use kube::runtime::reflector::Store;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use plimsoll_gcp::service::{Scope, Site};

use super::Workload;

impl Workload {
    pub fn snapshot(site: Site, scope: Scope, nodes: Vec<Node>, slices: Vec<EndpointSlice>) -> Self {
        Self {
            site,
            scope,
            services: store(Vec::new()),
            orphaned: Arc::default(),
            probe_users: Arc::default(),
            fast_builds: Arc::new(tokio::sync::Semaphore::new(0)),
            nodes: store(nodes),
            slices: store(slices),
            nodes_changed: Arc::default(),
            queue: unbounded().0,
            aims: Arc::default(),
        }
    }
}

fn store<K: Resource<DynamicType = ()> + Clone>(objects: Vec<K>) -> Store<K> {
    let mut writer = Writer::new(());
    for object in objects {
        writer.apply_watcher_event(&Event::Apply(object));
    }
    writer.as_reader()
}
