//! Where a cluster's resources are, and what they are called.

use std::fmt::{self, Display, Formatter};

use plimsoll_crds::{GCPClusterSpec, Scheme, SubnetSpec};
use serde::{Deserialize, Serialize};

use super::ports::Port;
use crate::names::{self, legal};
use crate::{Id, Kind, Problem, Scope};

/// The part of a spec that cannot change once something was built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    pub project: String,
    pub region: String,
    pub network: String,
    pub network_project: String,
}

impl Location {
    pub fn of(spec: &GCPClusterSpec) -> Self {
        let network = spec.network.as_ref();
        Self {
            project: spec.project.clone(),
            region: spec.region.clone(),
            network: network.and_then(|n| n.name.clone()).unwrap_or_else(|| "default".to_owned()),
            network_project: network.and_then(|n| n.host_project.clone()).unwrap_or_else(|| spec.project.clone()),
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        names::check_project("spec.project", &self.project)?;
        names::check_project("spec.network.hostProject", &self.network_project)?;
        names::check("spec.region", &self.region)?;
        names::check("spec.network.name", &self.network)
    }

    pub fn is_shared_vpc(&self) -> bool {
        self.network_project != self.project
    }

    pub(crate) fn regional(&self) -> Scope {
        Scope::Region(self.region.clone())
    }

    pub fn network(&self) -> Id {
        Id::new(Kind::Network, &self.network_project, Scope::Global, &self.network)
    }

    /// A subnet in `region`, or else in the cluster's.
    pub(crate) fn subnet(&self, name: &str, region: Option<&str>) -> Id {
        Id::new(Kind::Subnet, &self.network_project, Scope::Region(region.unwrap_or(&self.region).to_owned()), name)
    }

    /// The reserved address that `spec` names for a load balancer.
    pub(super) fn named_address(&self, spec: &GCPClusterSpec, scheme: Scheme) -> Option<Id> {
        let balancer = spec.load_balancer.as_ref()?;
        let name = match scheme {
            Scheme::External => &balancer.external_load_balancer.as_ref()?.address_name,
            Scheme::Internal => &balancer.internal_load_balancer.as_ref()?.address_name,
        };
        Some(Id::new(Kind::Address, &self.project, self.scope_of(scheme), name.as_ref()?))
    }

    fn scope_of(&self, scheme: Scheme) -> Scope {
        match scheme {
            Scheme::External => Scope::Global,
            Scheme::Internal => self.regional(),
        }
    }

    /// The subnet that an auto-mode network has in the cluster's region.
    pub(crate) fn auto_subnet(&self) -> Id {
        self.subnet(&self.network, None)
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "project {}, region {}, network {}", self.project, self.region, self.network)?;
        if self.is_shared_vpc() {
            write!(f, " of host project {}", self.network_project)?;
        }
        Ok(())
    }
}

/// The ids of a cluster's resources. Any spec has one, so that an invalid cluster can still be deleted.
#[derive(Clone, Debug)]
pub struct Layout {
    pub location: Location,
    /// The name of the owning Cluster.
    pub cluster: String,
    group_tag: String,
    internal_name: String,
    borrowed_addresses: Vec<Id>,
}

impl Layout {
    pub fn new(location: Location, cluster: &str, spec: &GCPClusterSpec) -> Self {
        let balancer = spec.load_balancer.as_ref();
        let group_tag = balancer.and_then(|lb| lb.api_server_instance_group_tag_override.as_deref());
        let internal_name = balancer.and_then(|lb| lb.internal_load_balancer.as_ref()?.name.as_deref());
        let named = Scheme::ALL.into_iter().filter_map(|scheme| location.named_address(spec, scheme));
        Self {
            borrowed_addresses: named.filter(|id| names::is_legal(&id.name)).collect(),
            location,
            cluster: cluster.to_owned(),
            group_tag: group_tag.unwrap_or("apiserver").to_owned(),
            internal_name: internal_name.unwrap_or("api-internal").to_owned(),
        }
    }

    pub(crate) fn router(&self) -> Id {
        self.id(Kind::Router, self.location.regional(), &format!("{}-router", self.location.network))
    }

    pub(crate) fn nat(&self) -> String {
        legal(&format!("{}-nat", self.location.network))
    }

    pub(crate) fn firewall(&self, name: &str) -> Id {
        self.id(Kind::Firewall, Scope::Global, name)
    }

    pub fn group(&self, zone: &str) -> Id {
        self.id(Kind::Group, Scope::Zone(zone.to_owned()), &format!("{}-{}-{zone}", self.cluster, self.group_tag))
    }

    /// The API server's resource of this kind in one of the two load balancers.
    pub fn balancer(&self, scheme: Scheme, kind: Kind) -> Id {
        match self.borrowed_address(scheme) {
            Some(address) if kind == Kind::Address => address.clone(),
            _ => self.own_part(scheme, kind),
        }
    }

    /// The address that the load balancer has without `addressName`.
    pub(super) fn own_address(&self, scheme: Scheme) -> Id {
        self.own_part(scheme, Kind::Address)
    }

    fn own_part(&self, scheme: Scheme, kind: Kind) -> Id {
        self.id(kind, self.location.scope_of(scheme), &self.balancer_name(scheme))
    }

    /// The address that `addressName` names.
    pub fn borrowed_address(&self, scheme: Scheme) -> Option<&Id> {
        self.borrowed_addresses.iter().find(|id| id.scope == self.location.scope_of(scheme))
    }

    /// An additional port's resource of this kind. With the number in the name, no edit has to swap ports in place.
    pub(super) fn of_port(&self, Port { name, number, scheme }: &Port, kind: Kind) -> Id {
        self.id(kind, self.location.scope_of(*scheme), &format!("{}-{name}-{number}", self.balancer_name(*scheme)))
    }

    /// The backend service of each additional port that `spec` could have put on this load balancer, by its number.
    pub fn port_services(&self, spec: &GCPClusterSpec, scheme: Scheme) -> Vec<(u16, Id)> {
        let ports = Port::possible(spec).filter(|port| port.scheme == scheme);
        ports.map(|port| (port.number, self.of_port(&port, Kind::BackendService))).collect()
    }

    pub(crate) fn balancer_ids(&self, scheme: Scheme) -> impl Iterator<Item = Id> {
        listener_kinds(scheme).chain([Kind::Address]).map(move |kind| self.balancer(scheme, kind))
    }

    pub(super) fn port_ids(&self, port: &Port) -> Vec<Id> {
        listener_kinds(port.scheme).map(|kind| self.of_port(port, kind)).collect()
    }

    fn balancer_name(&self, scheme: Scheme) -> String {
        match scheme {
            Scheme::External => format!("{}-apiserver", self.cluster),
            Scheme::Internal => format!("{}-{}", self.cluster, self.internal_name),
        }
    }

    fn id(&self, kind: Kind, scope: Scope, name: &str) -> Id {
        Id::new(kind, &self.location.project, scope, legal(name))
    }
}

/// What it takes to forward a port, given an address.
fn listener_kinds(scheme: Scheme) -> impl Iterator<Item = Kind> {
    let proxy = (scheme == Scheme::External).then_some(Kind::TargetTcpProxy);
    [Kind::HealthCheck, Kind::BackendService, Kind::ForwardingRule].into_iter().chain(proxy)
}

pub(crate) fn declared_subnets(location: &Location, spec: &GCPClusterSpec) -> Vec<(Id, SubnetSpec)> {
    let subnets = spec.network.iter().flat_map(|network| &network.subnets);
    subnets.map(|subnet| (location.subnet(&subnet.name, subnet.region.as_deref()), subnet.clone())).collect()
}

/// The field of the spec that names a reserved address.
pub(super) const fn address_field(scheme: Scheme) -> &'static str {
    match scheme {
        Scheme::External => "spec.loadBalancer.externalLoadBalancer.addressName",
        Scheme::Internal => "spec.loadBalancer.internalLoadBalancer.addressName",
    }
}
