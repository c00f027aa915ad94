//! What a Node means for the backend pools.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Node;

use crate::resources::Family;
use crate::{Id, Kind, Site};

const EXCLUDING_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const SCALE_DOWN_TAINT: &str = "ToBeDeletedByClusterAutoscaler";

/// Whether a Node belongs in the pools. Readiness is left to the probes, which are quicker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Eligibility {
    Eligible,
    Excluded,
    /// It is about to be deleted.
    Leaving,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeInfo {
    pub(crate) name: String,
    /// Its VM or scale set instance.
    pub(crate) machine: Option<Id>,
    pub(crate) eligibility: Eligibility,
    /// A change calls for a pass, since a machine that was stopped may have to join.
    is_ready: bool,
    pub(crate) is_in_a_zone: bool,
    addresses: Vec<IpAddr>,
}

impl NodeInfo {
    pub fn of(node: &Node, site: &Site) -> Self {
        let label = |key: &str| node.metadata.labels.as_ref()?.get(key).map(String::as_str);
        let is_control_plane = CONTROL_PLANE_LABELS.iter().any(|key| label(key).is_some())
            || label("kubernetes.io/role") == Some("master");
        let is_excluded = label(EXCLUDING_LABEL).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
            || label("kubernetes.azure.com/managed") == Some("false")
            || label("kubernetes.azure.com/resource-group")
                .is_some_and(|g| !g.eq_ignore_ascii_case(site.node_group.name()))
            || is_control_plane && site.excludes_control_plane;
        let is_leaving = node.metadata.deletion_timestamp.is_some()
            || node.spec.iter().flat_map(|spec| spec.taints.iter().flatten()).any(|t| t.key == SCALE_DOWN_TAINT);
        let path = node.spec.as_ref().and_then(|spec| spec.provider_id.as_ref()?.strip_prefix("azure://"));
        let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        Self {
            name: node.metadata.name.clone().unwrap_or_default(),
            machine: path.and_then(Id::within).filter(|id| matches!(id.kind, Kind::Vm | Kind::Instance)),
            eligibility: match (is_leaving, is_excluded) {
                (true, _) => Eligibility::Leaving,
                (_, true) => Eligibility::Excluded,
                _ => Eligibility::Eligible,
            },
            is_ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            // Without zones, the label holds the number of a fault domain.
            is_in_a_zone: label("topology.kubernetes.io/zone").is_some_and(|zone| zone.contains('-')),
            addresses: addresses.filter(|a| a.type_ == "InternalIP").filter_map(|a| a.address.parse().ok()).collect(),
        }
    }

    pub(crate) fn is_eligible(&self) -> bool {
        self.eligibility == Eligibility::Eligible
    }

    pub(crate) fn has_address(&self, address: IpAddr) -> bool {
        self.addresses.contains(&address)
    }

    pub(crate) fn address(&self, family: Family) -> Option<IpAddr> {
        self.addresses.iter().copied().find(|address| Family::of(*address) == family)
    }
}
