//! Where a cluster's resources are, and what they are called.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use plimsoll_crds::{GCPClusterSpec, IpFamily, Scheme, SubnetSpec};
use serde::{Deserialize, Serialize};

use super::ports::Port;
use super::regional::{self, Regional};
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
        Some(Id::new(Kind::Address, &self.project, self.scope_of(scheme, Regional::of(spec)), name.as_ref()?))
    }

    pub(super) fn named_ipv6_address(&self, spec: &GCPClusterSpec) -> Option<Id> {
        let name = spec.load_balancer.as_ref()?.external_load_balancer.as_ref()?.ipv6_address_name.as_ref()?;
        Some(Id::new(Kind::Address, &self.project, Scope::Global, name))
    }

    pub(super) fn named_nat_addresses(&self, spec: &GCPClusterSpec) -> BTreeSet<Id> {
        let names = spec.network.iter().flat_map(|network| &network.nat).flat_map(|nat| &nat.address_names);
        names.map(|name| Id::new(Kind::Address, &self.project, self.regional(), name)).collect()
    }

    /// The address that a cluster reserves for the network's NAT.
    pub(super) fn nat_address(&self) -> Id {
        Id::new(Kind::Address, &self.project, self.regional(), legal(&format!("{}-nat", self.network)))
    }

    fn scope_of(&self, scheme: Scheme, external: Option<Regional>) -> Scope {
        if scheme == Scheme::External && external.is_none() { Scope::Global } else { self.regional() }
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
    borrowed_addresses: Vec<(Scheme, Id)>,
    pub(super) borrowed_ipv6_address: Option<Id>,
    /// Set if the external load balancer is regional.
    pub(super) regional: Option<Regional>,
    pub(super) has_ipv6: bool,
}

impl Layout {
    pub fn new(location: Location, cluster: &str, spec: &GCPClusterSpec) -> Self {
        let balancer = spec.load_balancer.as_ref();
        let group_tag = balancer.and_then(|lb| lb.api_server_instance_group_tag_override.as_deref());
        let internal_name = balancer.and_then(|lb| lb.internal_load_balancer.as_ref()?.name.as_deref());
        let named = Scheme::ALL.into_iter().filter_map(|scheme| Some((scheme, location.named_address(spec, scheme)?)));
        let external = balancer.and_then(|lb| lb.external_load_balancer.as_ref());
        Self {
            borrowed_addresses: named.filter(|(_, id)| names::is_legal(&id.name)).collect(),
            borrowed_ipv6_address: location.named_ipv6_address(spec).filter(|id| names::is_legal(&id.name)),
            regional: Regional::of(spec),
            has_ipv6: external.is_some_and(|external| external.ip_families.contains(&IpFamily::IPv6)),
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
        Id::new(Kind::Firewall, &self.location.network_project, Scope::Global, legal(name))
    }

    pub(super) fn security_policy(&self) -> Id {
        self.id(Kind::SecurityPolicy, Scope::Global, &self.balancer_name(Scheme::External))
    }

    pub(super) fn is_passthrough(&self, scheme: Scheme) -> bool {
        regional::is_passthrough(scheme, self.regional)
    }

    pub(super) fn ipv6_address(&self) -> Id {
        self.borrowed_ipv6_address.clone().unwrap_or_else(|| self.for_ipv6(&self.own_address(Scheme::External)))
    }

    /// The counterpart of an address or a forwarding rule.
    pub(super) fn for_ipv6(&self, id: &Id) -> Id {
        self.id(id.kind, id.scope.clone(), &format!("{}-ipv6", id.name))
    }

    /// A forwarding rule, and its counterpart if the load balancer has IPv6.
    pub(super) fn with_ipv6(&self, scheme: Scheme, rule: Id) -> Vec<Id> {
        let counterpart = (scheme == Scheme::External && self.has_ipv6).then(|| self.for_ipv6(&rule));
        [rule].into_iter().chain(counterpart).collect()
    }

    /// [`Self::balancer_id`], and then the id that it has under the types with the other scope.
    pub(super) fn in_any_scope(&self, scheme: Scheme, kind: Kind) -> Vec<Id> {
        let id = self.balancer_id(scheme, kind);
        let scope = if id.scope == Scope::Global { self.location.regional() } else { Scope::Global };
        let other = (scheme == Scheme::External).then(|| Id::new(kind, &id.project, scope, &id.name));
        [id].into_iter().chain(other).collect()
    }

    pub fn group(&self, zone: &str) -> Id {
        self.id(Kind::Group, Scope::Zone(zone.to_owned()), &format!("{}-{}-{zone}", self.cluster, self.group_tag))
    }

    /// The API server's resource of this kind in one of the two load balancers.
    pub fn balancer_id(&self, scheme: Scheme, kind: Kind) -> Id {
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
        self.id(kind, self.location.scope_of(scheme, self.regional), &self.balancer_name(scheme))
    }

    /// The address that `addressName` names.
    pub fn borrowed_address(&self, scheme: Scheme) -> Option<&Id> {
        self.borrowed_addresses.iter().find(|(its, _)| *its == scheme).map(|(_, id)| id)
    }

    /// An additional port's resource of this kind. With the number in the name, no edit has to swap ports in place.
    pub(super) fn of_port(&self, Port { name, number, scheme }: &Port, kind: Kind) -> Id {
        self.id(
            kind,
            self.location.scope_of(*scheme, self.regional),
            &format!("{}-{name}-{number}", self.balancer_name(*scheme)),
        )
    }

    /// The backend service of each additional port that `spec` could have put on this load balancer, by its number.
    pub fn port_services(&self, spec: &GCPClusterSpec, scheme: Scheme) -> Vec<(u16, Id)> {
        let ports = Port::possible(spec).filter(|port| port.scheme == scheme);
        ports.map(|port| (port.number, self.of_port(&port, Kind::BackendService))).collect()
    }

    pub(crate) fn balancer_ids(&self, scheme: Scheme) -> Vec<Id> {
        let mut ids = self.listener_ids(scheme, |kind| self.balancer_id(scheme, kind));
        ids.push(self.balancer_id(scheme, Kind::Address));
        ids.extend((scheme == Scheme::External && self.has_ipv6).then(|| self.ipv6_address()));
        ids
    }

    pub(super) fn port_ids(&self, port: &Port) -> Vec<Id> {
        self.listener_ids(port.scheme, |kind| self.of_port(port, kind))
    }

    /// What it takes to forward a port, given an address.
    fn listener_ids(&self, scheme: Scheme, id: impl Fn(Kind) -> Id) -> Vec<Id> {
        let proxy = (!self.is_passthrough(scheme)).then_some(Kind::TargetTcpProxy);
        let behind = [Kind::HealthCheck, Kind::BackendService].into_iter().chain(proxy).map(&id);
        behind.chain(self.with_ipv6(scheme, id(Kind::ForwardingRule))).collect()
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
