//! What a machine's pass reads of other objects.

use kube::{Resource, ResourceExt};
use plimsoll_crds::{GCPCluster, GCPMachine};

use super::rules::{Peer, Readiness};
use crate::capi::{CLUSTER_NAME_LABEL, Cluster, Machine};
use crate::kubernetes::label;
use crate::provider::Context;
use crate::record::machine;

/// The objects around a GCPMachine. Any of them may be missing: not there yet, or deleted first.
pub struct Related {
    pub machine: Option<Machine>,
    pub cluster: Option<Cluster>,
    pub infrastructure: Option<GCPCluster>,
}

impl Related {
    pub fn of(context: &Context, object: &GCPMachine) -> Self {
        let machine = context.caches.owning_machine(object.meta());
        let name = cluster_name(machine.as_ref(), object);
        let cluster = name.and_then(|name| context.caches.cluster(object.meta(), name));
        let mut infrastructure = cluster.as_ref().and_then(|cluster| context.caches.infrastructure_of(cluster));
        // No machine reads the links, and thousands of passes would each hold a copy.
        infrastructure.iter_mut().flat_map(|cluster| &mut cluster.status).for_each(|status| status.network = None);
        Self { machine, cluster, infrastructure }
    }
}

pub fn cluster_name<'a>(machine: Option<&'a Machine>, object: &'a GCPMachine) -> Option<&'a str> {
    let by_machine = machine.map(|machine| machine.spec.cluster_name.as_str());
    by_machine.filter(|name| !name.is_empty()).or_else(|| label(object.meta(), CLUSTER_NAME_LABEL))
}

/// The same, when all are there.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    pub machine: &'a Machine,
    pub cluster: &'a Cluster,
    pub infrastructure: &'a GCPCluster,
}

pub fn is_provisioned(cluster: &GCPCluster) -> bool {
    let status = cluster.status.as_ref();
    status.is_some_and(|status| status.ready || status.initialization.as_ref().is_some_and(|i| i.provisioned))
}

/// The cluster's control-plane machines, `machine` among them.
pub fn peers(context: &Context, machine: &Machine) -> Vec<Peer> {
    let all = context.caches.control_plane_of(&machine.metadata, &machine.spec.cluster_name);
    let is_admitted =
        |machine: &Machine| context.caches.gcp_machine_of(machine).is_some_and(|m| machine::is_admitted(m.meta()));
    all.iter().map(|machine| peer(machine, is_admitted(machine))).collect()
}

pub fn peer(machine: &Machine, is_admitted: bool) -> Peer {
    let readiness = match (machine.condition("APIServerPodHealthy"), machine.node_is_ready()) {
        (Some(true), _) | (None, Some(true)) => Readiness::Serving,
        (Some(false), _) => Readiness::NotServing,
        (None, _) => Readiness::Unreported,
    };
    let created = machine.creation_timestamp().map(|time| time.0);
    Peer { name: machine.name_any(), created, is_deleting: machine.is_deleting(), is_admitted, readiness }
}
