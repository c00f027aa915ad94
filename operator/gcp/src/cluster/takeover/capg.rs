//! A cluster as CAPG left it.

use plimsoll_crds::{ApiEndpoint, GCPCluster};

use crate::Adopted;
use crate::cluster::Layout;
use crate::cluster::ports::MACHINE_CONFIG_PORT;
use crate::kinds::ForwardingRule;

/// A GCPCluster that CAPG provisioned.
#[derive(Clone, Debug)]
pub struct CapgCluster<'a> {
    pub object: &'a GCPCluster,
    pub layout: Layout,
    /// Set if it was taken over already.
    pub adopted: Option<Adopted>,
    /// The owning Cluster's endpoint, which outlasts a restore and a manifest that is applied again.
    pub advertised: Option<ApiEndpoint>,
}

impl CapgCluster<'_> {
    /// Whether this IP is the host of the object's endpoint, or of the Cluster's.
    pub(super) fn is_known_by(&self, ip: &str) -> bool {
        self.object.spec.control_plane_endpoint.iter().chain(&self.advertised).any(|endpoint| endpoint.host == ip)
    }
}

/// The port on which one of CAPG's forwarding rules offers the API.
pub(super) fn api_port(rule: &ForwardingRule) -> Option<u16> {
    rule.port_ranges().iter().map(|range| *range.start()).find(|port| *port != MACHINE_CONFIG_PORT)
}
