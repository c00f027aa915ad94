//! A GCPCluster's spec with defaults applied, checked as far as that needs no cloud.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::IpNet;
use plimsoll_crds::{
    ApiEndpoint, GCPClusterSpec, InternalLoadBalancerSpec, LoadBalancerType, MachineConfigServer, NetworkSpec,
    RulesManagement, Scheme, SubnetSpec,
};

use super::dns_spec::Dns;
use super::endpoint::{self, Endpoint, Frontend};
use super::ports::{self, MACHINE_CONFIG_PORT, Port};
use super::probe::Probe;
use super::regional::{Regional, is_passthrough};
use super::validation::{check_firewall_rules, check_needs, check_subnets};
use super::{Layout, Location, Record, UsedFeatures, declared_subnets, external};
use crate::labels::{self, Labels};
use crate::{Id, Kind, Mark, Problem, names};

const DEFAULT_BACKEND_PORT: u16 = 6443;
const DEFAULT_DRAINING_SECONDS: u32 = 30;

/// The owning Cluster's `spec.clusterNetwork` ranges.
#[derive(Clone, Debug, Default)]
pub struct ClusterRanges {
    pub pods: Vec<String>,
    pub services: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub layout: Layout,
    pub mark: Mark,
    /// For the status and messages. `schemes` and `layout.regional` decide what is built.
    pub load_balancer_type: LoadBalancerType,
    /// The load balancers that the type asks for: external, internal, both or none.
    pub schemes: &'static [Scheme],
    /// The endpoint that someone else supplies, as `HOST:PORT`, to a cluster without load balancers.
    pub supplied_endpoint: Option<String>,
    /// The owning Cluster's endpoint. Certificates and kubeconfigs name this one, even where ours is another.
    pub(super) advertised: Option<ApiEndpoint>,
    pub(super) cluster_ranges: ClusterRanges,
    pub(super) record: Record,
    pub(super) network: NetworkSpec,
    pub(super) subnets: Vec<(Id, SubnetSpec)>,
    pub(super) failure_domains: BTreeSet<String>,
    pub(super) labels: Labels,
    /// Absent without a load balancer.
    pub(super) frontend: Option<Frontend>,
    pub(super) backend_port: u16,
    /// The internal load balancer's port. It is the backend port, unless CAPG published the endpoint on another.
    pub(super) passthrough_port: u16,
    pub(super) ports: Vec<Port>,
    pub(super) probe: Probe,
    pub(super) draining_seconds: u32,
    pub(super) sets_draining: bool,
    pub(super) internal: InternalLoadBalancerSpec,
    /// The IP that the internal load balancer must have.
    pub(super) internal_ip: Option<Ipv4Addr>,
    /// The clients of the external load balancer, unless it is open to everyone.
    pub(super) allowed_ranges: Option<BTreeSet<IpNet>>,
    /// The public IPs of the cluster's VMs.
    pub(super) machine_ips: BTreeSet<Ipv4Addr>,
    pub(super) nat_addresses: BTreeSet<Id>,
    pub(super) dns: Dns,
}

impl Settings {
    /// `api_server_port` is the owning Cluster's.
    pub fn new(
        spec: &GCPClusterSpec,
        layout: Layout,
        api_server_port: Option<i32>,
        mark: Mark,
        record: Record,
    ) -> Result<Self, Problem> {
        layout.location.check()?;
        let network = spec.network.clone().unwrap_or_default();
        let schemes = Self::schemes(spec)?;
        let balancer = spec.load_balancer.clone().unwrap_or_default();
        check_needs(spec, &layout.location, schemes)?;
        let internal = balancer.internal_load_balancer.unwrap_or_default();
        if let Some(subnet) = &internal.subnet {
            names::check("spec.loadBalancer.internalLoadBalancer.subnet", subnet)?;
        }
        let backend_port = endpoint::port("spec.network.loadBalancerBackendPort", network.load_balancer_backend_port)?
            .unwrap_or(DEFAULT_BACKEND_PORT);
        let is_inside = record.endpoint.as_ref().is_some_and(|endpoint| endpoint.side == Scheme::Internal);
        let passthrough_port = record.adopted.internal_port.filter(|_| is_inside).unwrap_or(backend_port);
        let frontend = Frontend::resolve(spec, schemes, passthrough_port, api_server_port, record.endpoint.as_ref())?;
        let subnets = declared_subnets(&layout.location, spec);
        check_subnets(&subnets)?;
        check_firewall_rules(&network, &mark)?;
        let internal_ip = frontend.as_ref().map(|frontend| frontend.internal_ip(internal.ip_address.as_deref()));
        let mut settings = Self {
            internal_ip: internal_ip.transpose()?.flatten(),
            probe: Probe::resolve(&balancer.health_check.unwrap_or_default())?,
            ports: Vec::new(),
            load_balancer_type: balancer.load_balancer_type.unwrap_or_default(),
            allowed_ranges: external::resolve(spec, &layout, schemes)?,
            machine_ips: BTreeSet::new(),
            nat_addresses: layout.location.named_nat_addresses(spec),
            dns: Dns::default(),
            supplied_endpoint: None,
            advertised: None,
            cluster_ranges: ClusterRanges::default(),
            labels: labels::checked("spec.additionalLabels", &spec.additional_labels)?,
            failure_domains: spec.failure_domains.iter().cloned().collect(),
            draining_seconds: Self::draining_seconds(spec),
            sets_draining: spec.load_balancer.as_ref().is_some_and(|lb| lb.draining_timeout_seconds.is_some()),
            passthrough_port,
            layout,
            mark,
            schemes,
            record,
            network,
            subnets,
            frontend,
            backend_port,
            internal,
        };
        let side = settings.frontend.as_ref().map(|frontend| frontend.side);
        settings.ports = ports::resolve(spec, side, |scheme| {
            settings.has_load_balancer(scheme).then(|| settings.api_ports(scheme))
        })?;
        if let Some(dns) = &balancer.dns {
            let api_ports = |scheme| settings.has_load_balancer(scheme).then(|| settings.api_ports(scheme));
            settings.dns = Dns::resolve(dns, settings.location(), settings.frontend.as_ref(), api_ports)?;
        }
        if settings.allowed_ranges.is_some() && settings.layout.regional.is_some() && !settings.manages_built_in_rules()
        {
            return Err(Problem::invalid(format!(
                "{} restricts a passthrough by firewall rules, and this spec leaves those to others. In \
                 spec.network.firewall, set defaultRulesManagement to Managed, and in a shared VPC \
                 hostProjectRulesManagement too.",
                external::RANGES_FIELD
            )));
        }
        Ok(settings.supplied_with(spec.control_plane_endpoint.as_ref()))
    }

    /// Takes note of the public IPs of the cluster's VMs, which an allow-list has to admit.
    #[must_use]
    pub fn with_machine_ips(self, machine_ips: BTreeSet<Ipv4Addr>) -> Self {
        Self { machine_ips, ..self }
    }

    /// Takes note of the owning Cluster's endpoint.
    #[must_use]
    pub fn advertised_as(self, endpoint: Option<&ApiEndpoint>) -> Self {
        Self { advertised: endpoint.cloned(), ..self.supplied_with(endpoint) }
    }

    /// Takes note of the owning Cluster's ranges, and of the kind of its control plane.
    #[must_use]
    pub fn owned_by(mut self, cluster_ranges: ClusterRanges, control_plane: &str) -> Self {
        self.probe.default_for(control_plane);
        Self { cluster_ranges, ..self }
    }

    /// Takes a complete endpoint as the one that someone else supplies, if the cluster waits for one.
    fn supplied_with(mut self, endpoint: Option<&ApiEndpoint>) -> Self {
        let is_awaited = self.schemes.is_empty() && self.supplied_endpoint.is_none();
        if let Some(ApiEndpoint { host, port }) = endpoint.filter(|e| is_awaited && !e.host.is_empty() && e.port != 0) {
            let is_ipv6 = host.contains(':');
            self.supplied_endpoint = Some(if is_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") });
        }
        self
    }

    /// The load balancers that a spec asks for. A new endpoint goes to the first.
    ///
    /// [`Blueprint::build`](super::Blueprint::build) adds the resources of each. The type has one more effect:
    /// the two regional types set `layout.regional`, which puts the external one in the cluster's region.
    pub fn schemes(spec: &GCPClusterSpec) -> Result<&'static [Scheme], Problem> {
        match spec.load_balancer.as_ref().and_then(|lb| lb.load_balancer_type).unwrap_or_default() {
            LoadBalancerType::External | LoadBalancerType::RegionalExternal => Ok(&[Scheme::External]),
            LoadBalancerType::Internal => Ok(&[Scheme::Internal]),
            LoadBalancerType::InternalExternal | LoadBalancerType::RegionalInternalExternal => {
                Ok(&[Scheme::External, Scheme::Internal])
            }
            LoadBalancerType::None => Ok(&[]),
            LoadBalancerType::Unrecognized => Err(Problem::invalid(
                "spec.loadBalancer.loadBalancerType is unknown. Use External, Internal, InternalExternal, \
                 RegionalExternal, RegionalInternalExternal or None.",
            )),
        }
    }

    /// The passthrough through which machines may reach the endpoint. A DNS name may point at either load balancer,
    /// and so may a host that only the Cluster has, in `advertised`. During a move the name may still lead to one that
    /// has left the spec, so the load balancer that stays, which has the same members, stands in for it.
    pub fn passthrough_for_joining(
        spec: &GCPClusterSpec,
        record: &Record,
        advertised: Option<&ApiEndpoint>,
    ) -> Result<Option<Scheme>, Problem> {
        let (schemes, published) = (Self::schemes(spec)?, record.endpoint.as_ref());
        let side = published.map(|endpoint| endpoint.side).or(schemes.first().copied());
        let is_named = spec.control_plane_endpoint.iter().chain(advertised).any(|it| endpoint::is_dns_name(&it.host));
        let is_another =
            advertised.zip(published).is_some_and(|(its, ours)| !its.host.is_empty() && its.host != ours.host);
        let mut candidates = side.into_iter().chain(schemes.iter().copied().filter(|_| is_named || is_another));
        let stand_in = schemes.first().copied().filter(|_| !record.cached_answers.is_empty());
        Ok(candidates.find(|scheme| is_passthrough(*scheme, Regional::of(spec))).or(stand_in))
    }

    /// What this spec uses, whatever earlier ones did.
    pub fn used_features(&self) -> UsedFeatures {
        UsedFeatures {
            security_policy: self.allowed_ranges.is_some() && self.layout.regional.is_none(),
            host_project_rules: self.location().is_shared_vpc() && self.may_write_rules(),
            nat_addresses: !self.nat_addresses.is_empty(),
            dns_records: self.dns.records.keys().map(|id| format!("{}/{}", id.project, id.name)).collect(),
        }
    }

    /// In a host project, that takes the spec's word.
    pub(super) fn may_write_rules(&self) -> bool {
        let in_host = self.network.firewall.as_ref().and_then(|firewall| firewall.host_project_rules_management);
        !self.location().is_shared_vpc() || in_host == Some(RulesManagement::Managed)
    }

    pub(super) fn manages_built_in_rules(&self) -> bool {
        let firewall = self.network.firewall.as_ref();
        self.may_write_rules() && firewall.is_none_or(|it| it.default_rules_management == RulesManagement::Managed)
    }

    pub(super) fn has_machine_config_port(&self) -> bool {
        self.internal.machine_config_server != Some(MachineConfigServer::Disabled)
    }

    /// The backend service and the forwarding rules of each port of a load balancer, the API server's first.
    pub(super) fn listener_ids(&self, scheme: Scheme) -> Vec<(Id, Vec<Id>)> {
        let (layout, kinds) = (&self.layout, [Kind::BackendService, Kind::ForwardingRule]);
        let additional = self.ports_on(scheme).map(|port| kinds.map(|kind| layout.of_port(port, kind)));
        let all = [kinds.map(|kind| layout.balancer_id(scheme, kind))].into_iter().chain(additional);
        all.map(|[service, rule]| (service, layout.with_ipv6(scheme, rule))).collect()
    }

    pub fn draining_seconds(spec: &GCPClusterSpec) -> u32 {
        let seconds = spec.load_balancer.as_ref().and_then(|lb| lb.draining_timeout_seconds);
        seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(DEFAULT_DRAINING_SECONDS)
    }

    pub fn label_keys(&self) -> BTreeSet<String> {
        self.labels.keys().cloned().collect()
    }

    /// The regions of the subnets, apart from the cluster's own.
    pub fn subnet_regions(&self) -> BTreeSet<String> {
        let regions = self.subnets.iter().filter_map(|(_, subnet)| subnet.region.clone());
        regions.filter(|region| *region != self.location().region).collect()
    }

    pub fn ranges(&self) -> BTreeSet<String> {
        let names = self
            .subnets
            .iter()
            .flat_map(|(_, subnet)| subnet.secondary_cidr_blocks.keys().map(move |name| (subnet, name)));
        names.map(|(subnet, name)| self.range_key(subnet, name)).collect()
    }

    pub(super) fn range_key(&self, subnet: &SubnetSpec, range: &str) -> String {
        format!("{}/{}/{range}", subnet.region.as_ref().unwrap_or(&self.location().region), subnet.name)
    }

    pub fn has_unused_internal_settings(&self) -> bool {
        !self.has_load_balancer(Scheme::Internal) && self.internal != InternalLoadBalancerSpec::default()
    }

    pub(super) fn location(&self) -> &Location {
        &self.layout.location
    }

    pub(super) fn has_load_balancer(&self, scheme: Scheme) -> bool {
        self.schemes.contains(&scheme)
    }

    /// The ports of the API server's own forwarding rule.
    pub(super) fn api_ports(&self, scheme: Scheme) -> BTreeSet<u16> {
        match scheme {
            Scheme::External if self.layout.is_passthrough(scheme) => [self.backend_port].into(),
            Scheme::External => self.frontend.iter().map(|frontend| frontend.port).collect(),
            Scheme::Internal if self.has_machine_config_port() => [self.passthrough_port, MACHINE_CONFIG_PORT].into(),
            Scheme::Internal => [self.passthrough_port].into(),
        }
    }

    pub(super) fn ports_on(&self, scheme: Scheme) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(move |port| port.scheme == scheme)
    }

    pub(super) fn declared_subnet(&self, id: &Id) -> Option<&SubnetSpec> {
        self.subnets.iter().find(|(declared, _)| declared == id).map(|(_, subnet)| subnet)
    }

    /// The endpoint, if it was already published and this load balancer holds it.
    pub(super) fn published_on(&self, scheme: Scheme) -> Option<&Endpoint> {
        self.record.endpoint.as_ref().filter(|endpoint| endpoint.side == scheme)
    }

    /// The IP that this load balancer must have.
    pub(super) fn required_ip(&self, scheme: Scheme) -> Option<Ipv4Addr> {
        match scheme {
            Scheme::External => self.frontend.as_ref().filter(|frontend| frontend.side == scheme)?.address,
            Scheme::Internal => self.internal_ip,
        }
    }
}
