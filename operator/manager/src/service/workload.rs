//! The watched objects of a workload cluster, and which Services a change to them concerns.

mod snapshot;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use plimsoll_gcp::Problem;
use plimsoll_gcp::service::{Layout, Scope, Site};
use plimsoll_service::{Host, Pods, Policy, Selection, Side};
use tokio::sync::{Notify, Semaphore};

use super::Subject;
use super::probe_users::ProbeUsers;
use crate::kubernetes::capi::{self, Cluster};
use crate::kubernetes::{Guarded, Premises, decoded, follow, within};

pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
/// Nodes that change within this time of each other share one look at the Services.
const NODE_DEBOUNCE: Duration = Duration::from_millis(100);
const IDENTITY_RETRY: Duration = Duration::from_secs(3);

pub type Key = ObjectRef<Guarded<Subject>>;

#[derive(Clone)]
pub struct Workload {
    pub site: Site,
    pub scope: Scope,
    pub services: Store<Guarded<Subject>>,
    /// Rung when a Service may have left resources behind.
    pub orphaned: Arc<Notify>,
    pub probe_users: Arc<ProbeUsers>,
    /// A permit for each new Service that may be built in the fastest order at once.
    pub fast_builds: Arc<Semaphore>,
    nodes: Store<Node>,
    slices: Store<EndpointSlice>,
    nodes_changed: Arc<Notify>,
    queue: UnboundedSender<Key>,
    aims: Arc<Mutex<HashMap<Key, Aim>>>,
}

/// Where a Service's endpoint groups and endpoints are meant to be.
#[derive(Default)]
struct Aim {
    zones: BTreeSet<String>,
    subset: BTreeSet<Host>,
    revision: u64,
    /// The nodes that had a pod when the last pass began.
    nodes_with_pods: BTreeSet<String>,
    is_known_as_stranded: bool,
}

pub fn key(namespace: &str, name: &str) -> Key {
    ObjectRef::new(name).within(namespace)
}

pub fn key_of(object: &impl ResourceExt) -> Key {
    key(&object.namespace().unwrap_or_default(), &object.name_any())
}

impl Workload {
    /// Starts all watches, and returns once each has listed its objects. An empty `namespace` means all.
    pub async fn watch(
        client: &Client,
        namespace: &str,
        site: Site,
        scope: Scope,
        fast_builds: u16,
    ) -> Result<(Self, UnboundedReceiver<Key>)> {
        let (services, nodes, slices, (queue, wakeups)) =
            (Writer::new(()), Writer::new(()), Writer::new(()), unbounded());
        let workload = Self {
            site: Site { cluster_id: cluster_id(client).await, ..site },
            scope,
            services: services.as_reader(),
            orphaned: Arc::default(),
            probe_users: Arc::default(),
            fast_builds: Arc::new(Semaphore::new(fast_builds.into())),
            nodes: nodes.as_reader(),
            slices: slices.as_reader(),
            nodes_changed: Arc::default(),
            queue,
            aims: Arc::default(),
        };
        let (for_services, for_slices, bell) = (workload.clone(), workload.clone(), workload.nodes_changed.clone());
        let of_services = Config::default().labels(SERVICE_NAME_LABEL);
        let _ = tokio::try_join!(
            follow(within(client, namespace), Config::default(), services, move |s| for_services.service_changed(s)),
            follow(within(client, namespace), of_services, slices, move |slice| for_slices.slice_changed(slice)),
            follow(Api::all(client.clone()), Config::default(), nodes, move |_| bell.notify_one()),
        )?;
        Ok((workload, wakeups))
    }

    /// Wakes the Services whenever the set of eligible nodes changes, which a heartbeat does not do.
    pub async fn relay_node_changes(&self) {
        let mut known = BTreeMap::new();
        loop {
            let hosts = self.hosts();
            if hosts != known {
                known = hosts;
                self.services.state().iter().for_each(|service| self.wake(key_of(&**service)));
            }
            self.nodes_changed.notified().await;
            tokio::time::sleep(NODE_DEBOUNCE).await;
        }
    }

    pub fn layout(&self, service: &Subject) -> Layout<'_> {
        Layout::new(&self.site, &service.namespace().unwrap_or_default(), &service.name_any())
    }

    pub fn selection(&self, service: &Subject, side: Side, policy: Policy) -> Selection {
        let key = key_of(service);
        let pods = self.pods(&key);
        let salt = format!("{}/{}", key.name, key.namespace.unwrap_or_default());
        Selection { side, policy, nodes: self.hosts(), pods, salt }
    }

    fn pods(&self, service: &Key) -> Option<Pods> {
        let slices = self.slices.state_filter(|slice| {
            slice.metadata.namespace == service.namespace
                && capi::label(&slice.metadata, SERVICE_NAME_LABEL) == Some(&service.name)
        });
        Pods::in_slices(slices.iter().map(|slice| &**slice))
    }

    /// Notes where the pods are as a pass begins.
    pub fn note_pods(&self, service: &Subject) {
        let key = key_of(service);
        let nodes = self.pods(&key).unwrap_or_default().nodes;
        self.aims().entry(key).or_default().nodes_with_pods = nodes;
    }

    /// Under `Local`, a pod on a new node gets no traffic until that node is attached.
    fn has_an_unattended_pod(&self, service: &Subject) -> bool {
        let key = key_of(service);
        let is_local = service.policy() == Policy::Local;
        let Some(pods) = is_local.then(|| self.pods(&key)).flatten() else { return false };
        self.aims().get(&key).is_some_and(|aim| !pods.nodes.is_subset(&aim.nodes_with_pods))
    }

    /// A number that moves only when nodes or pods call for other endpoints than the last pass aimed at. Most changes
    /// to them therefore cost most Services no call at all.
    pub fn revision(&self, service: &Subject, selection: &Selection) -> u64 {
        let mut aims = self.aims();
        let aim = aims.entry(key_of(service)).or_default();
        let (zones, subset) =
            (selection.zones().into_iter().map(str::to_owned).collect(), selection.subset(&aim.subset));
        if (&zones, &subset) != (&aim.zones, &aim.subset) {
            (aim.zones, aim.subset, aim.revision) = (zones, subset, aim.revision + 1);
        }
        aim.revision
    }

    /// Notes the subset that a pass chose, which knows what is really attached.
    pub fn aim_at(&self, service: &Subject, subset: &BTreeSet<Host>) {
        self.aims().entry(key_of(service)).or_default().subset.clone_from(subset);
    }

    /// Brings on a pass, if the Service is ours.
    pub fn distrust(&self, key: Key) {
        self.aims().entry(key.clone()).and_modify(|aim| aim.revision += 1);
        self.wake(key);
    }

    pub fn forget(&self, key: &Key) {
        self.aims().remove(key);
        self.probe_users.leave(key);
    }

    /// Whether the Service is stranded, and this is the first to ask.
    pub fn is_newly_stranded(&self, service: &Subject) -> bool {
        self.scope.strands(&service.0)
            && !std::mem::replace(&mut self.aims().entry(key_of(service)).or_default().is_known_as_stranded, true)
    }

    pub fn check_project(&self) -> Result<(), Problem> {
        self.site.check_project(self.nodes.state().iter().map(|node| &**node))
    }

    pub fn check_region(&self) -> Result<(), Problem> {
        self.site.check_region(self.nodes.state().iter().map(|node| &**node))
    }

    /// Whether passes look after this Service.
    pub fn attends(&self, service: &Subject) -> bool {
        service.is_held() || self.scope.side_of(&service.0).is_some()
    }

    pub fn attends_to(&self, key: &Key) -> bool {
        self.services.get(key).is_some_and(|service| decoded(&service).is_none_or(|service| self.attends(service)))
    }

    fn hosts(&self) -> BTreeMap<String, Host> {
        self.nodes.state().iter().filter_map(|node| Some((node.name_any(), self.site.host_of(node)?))).collect()
    }

    fn service_changed(&self, service: &Guarded<Subject>) {
        let key = key_of(service);
        // A pass takes the condition away before the finalizer.
        if decoded(service).is_some_and(Subject::has_our_condition) && !self.attends_to(&key) {
            self.probe_users.leave(&key);
            self.orphaned.notify_one();
        }
        let is_stranded = decoded(service).is_some_and(|service| self.scope.strands(&service.0));
        if is_stranded || self.attends_to(&key) || self.services.get(&key).is_none() {
            // Sending fails only once the controller has stopped.
            let _ = self.queue.unbounded_send(key);
        }
    }

    fn slice_changed(&self, slice: &EndpointSlice) {
        let name = capi::label(&slice.metadata, SERVICE_NAME_LABEL).unwrap_or_default();
        self.wake(key(&slice.namespace().unwrap_or_default(), name));
    }

    /// Only a Service that has had a pass needs waking, so nothing piles up in a replica that waits for the lease.
    fn wake(&self, key: Key) {
        if self.aims().contains_key(&key) {
            let _ = self.queue.unbounded_send(key);
        }
    }

    fn aims(&self) -> MutexGuard<'_, HashMap<Key, Aim>> {
        self.aims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Premises<Subject> for Workload {
    /// A Service has no generation to tell of an edit. A change of nodes waits for the next pass, unless a pod
    /// is waiting for it.
    fn still_hold(&self, planned: &Subject, now: &Guarded<Subject>, _: Option<&Cluster>) -> bool {
        decoded(now).is_some_and(|now| now.intent() == planned.intent())
            && !self.has_an_unattended_pod(planned)
            && !self.probe_users.object_to(&key_of(planned))
    }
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
