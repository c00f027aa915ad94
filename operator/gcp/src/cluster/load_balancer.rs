//! The instance groups, and the two load balancers in front of them.
//!
//! Nothing here calls Google. The engine compares these bodies with the cloud, and `compute::Writer` sends the calls.

use std::collections::BTreeSet;

use plimsoll_crds::{InternalAccess, Scheme};
use plimsoll_engine::{Node, Output, Wanted};

use super::applied::Setting;
use super::ports::Port;
use super::{Settings, Survey, address};
use crate::kinds::backend_service::{Backend, ConnectionDraining};
use crate::kinds::group::NamedPort;
use crate::kinds::{Address, BackendService, Body, ForwardingRule, Group, HealthCheck, TargetTcpProxy};
use crate::{Bodies, Id, Kind, Link};

const PORT_NAME: &str = "apiserver";
/// A proxy in `CONNECTION` mode needs a target. It steers traffic and refuses none.
const TARGET_CONNECTIONS_PER_GROUP: i64 = 1000;
const IDLE_TIMEOUT_SECONDS: i64 = 600;

/// The groups that the load balancers need: one per zone, and any other that has members or was promised to a machine.
/// Without a load balancer, only those stay that someone else's uses.
fn needed_groups(
    settings: &Settings,
    survey: &Survey,
    zones: &BTreeSet<String>,
    promised: &BTreeSet<Id>,
) -> BTreeSet<Id> {
    let Settings { layout, mark, .. } = settings;
    let existing = survey.marked::<Group>(mark);
    if settings.schemes.is_empty() {
        let foreign = survey.resources.iter().filter(|(id, body)| id.kind == Kind::BackendService && !mark.is_on(body));
        let used: BTreeSet<Id> = foreign.flat_map(|(id, body)| survey.uses(id, body)).collect();
        return existing.map(|(id, _)| id.clone()).filter(|id| used.contains(id)).collect();
    }
    let occupied =
        existing.filter(|(id, group)| group.has_members() || promised.contains(id)).map(|(id, _)| id.clone());
    let awaited = survey.zones.iter().map(|zone| layout.group(zone)).filter(|id| promised.contains(id));
    zones.iter().map(|zone| layout.group(zone)).chain(occupied).chain(awaited).collect()
}

pub(super) fn add_groups(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    zones: &BTreeSet<String>,
    promised: &BTreeSet<Id>,
) -> BTreeSet<Id> {
    let groups = needed_groups(settings, survey, zones, promised);
    let named = |name: String, port| NamedPort { name, port: Some(port) };
    let mut named_ports = vec![named(PORT_NAME.into(), settings.backend_port)];
    named_ports.extend(settings.ports_on(Scheme::External).map(|port| named(port.named_port(), port.number)));
    // No network: the first member brings it, and the group need not wait for it.
    let body = Group { description: settings.mark.to_string(), named_ports, ..Group::default() };
    for id in &groups {
        let found = survey.read::<Group>(id).unwrap_or_default().named_ports.into_iter().map(|port| port.name);
        wanted
            .manage(id.clone(), body.clone().into())
            .own(Group::NAMED_PORTS, found.filter(|name| Port::is_named_port(name)));
    }
    groups
}

/// Adds a TCP proxy for each external port, except for their address.
pub(super) fn add_proxy(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey, groups: &BTreeSet<Id>) {
    let network: Link = settings.layout.regional.map(|_| settings.location().network().into()).unwrap_or_default();
    for port in listeners(settings, Scheme::External) {
        let mut listener = Listener { wanted, settings, survey, scheme: Scheme::External, port };
        let port_name = port.map_or_else(|| PORT_NAME.to_owned(), Port::named_port);
        listener.add_backend_service(groups, BackendService { port_name, ..BackendService::default() });
        listener.add(TargetTcpProxy {
            description: settings.mark.to_string(),
            service: listener.id(Kind::BackendService).into(),
            proxy_header: "NONE".into(),
        });
        listener.add_forwarding_rule(ForwardingRule {
            port_range: listener.numbers().first().map(|number| format!("{number}-{number}")).unwrap_or_default(),
            target: listener.id(Kind::TargetTcpProxy).into(),
            network: network.clone(),
            ..ForwardingRule::default()
        });
    }
}

/// Adds a regional passthrough for each external port, except for their address.
pub(super) fn add_passthrough(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey, groups: &BTreeSet<Id>) {
    for port in listeners(settings, Scheme::External) {
        let mut listener = Listener { wanted, settings, survey, scheme: Scheme::External, port };
        listener.add_backend_service(groups, BackendService::default());
        listener.add_forwarding_rule(ForwardingRule {
            ports: listener.numbers().iter().map(u16::to_string).collect(),
            backend_service: listener.id(Kind::BackendService).into(),
            ..ForwardingRule::default()
        });
    }
}

/// Adds a regional passthrough for each internal port, except for their address.
pub(super) fn add_internal(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    groups: &BTreeSet<Id>,
    subnet: &Id,
) {
    let network = &settings.location().network();
    for port in listeners(settings, Scheme::Internal) {
        let mut listener = Listener { wanted, settings, survey, scheme: Scheme::Internal, port };
        listener.add_backend_service(groups, BackendService { network: network.into(), ..BackendService::default() });
        listener.add_forwarding_rule(ForwardingRule {
            ports: listener.numbers().iter().map(u16::to_string).collect(),
            backend_service: listener.id(Kind::BackendService).into(),
            network: network.into(),
            subnetwork: subnet.into(),
            allow_global_access: Some(settings.internal.internal_access == InternalAccess::Global),
            ..ForwardingRule::default()
        });
    }
}

fn listeners(settings: &Settings, scheme: Scheme) -> impl Iterator<Item = Option<&Port>> {
    [None].into_iter().chain(settings.ports_on(scheme).map(Some))
}

/// A forwarding rule and all that is behind it. No two share any of that, so one can come and go on its own.
struct Listener<'a> {
    wanted: &'a mut Wanted<Id>,
    settings: &'a Settings,
    survey: &'a Survey,
    scheme: Scheme,
    /// Absent for the API server.
    port: Option<&'a Port>,
}

impl Listener<'_> {
    fn add<T: Body>(&mut self, body: T) -> &mut Node<Id> {
        self.wanted.manage(self.id(T::KIND), body.into())
    }

    fn add_backend_service(&mut self, groups: &BTreeSet<Id>, body: BackendService) {
        let (Settings { probe, backend_port, mark, draining_seconds, .. }, survey) = (self.settings, self.survey);
        let probe = match self.port {
            Some(port) => probe.tcp(port.number),
            None => probe.of_api_server(*backend_port, self.existing_probe().as_ref()),
        };
        self.add(HealthCheck { description: mark.to_string(), ..probe });

        let max_connections =
            (!self.settings.layout.is_passthrough(self.scheme)).then_some(TARGET_CONNECTIONS_PER_GROUP);
        // The only mode in which a group can serve a proxy and a passthrough at once.
        let backend = |group: &Id| Backend { max_connections, ..Backend::new(group.into(), Backend::CONNECTION) };
        let body = BackendService {
            description: mark.to_string(),
            load_balancing_scheme: self.load_balancing_scheme(),
            protocol: "TCP".into(),
            timeout_sec: Some(IDLE_TIMEOUT_SECONDS),
            connection_draining: ConnectionDraining { draining_timeout_sec: Some((*draining_seconds).into()) },
            health_checks: vec![self.id(Kind::HealthCheck).into()],
            backends: groups.iter().map(backend).collect(),
            ..body
        };
        let our_groups = survey.ours(mark).filter(|(id, _)| id.kind == Kind::Group).map(|(id, _)| id.link());
        self.add(body).own(BackendService::BACKENDS, our_groups);
    }

    /// The API server's health check, unless the spec's settings for it have changed since it was written.
    fn existing_probe(&self) -> Option<HealthCheck> {
        self.survey.read(&self.id(Kind::HealthCheck)).filter(|_| !self.settings.has_changed(&Setting::Probe))
    }

    /// Only lists the rule as wanted. If it is missing, `Writer::create` in `compute/write.rs` inserts it.
    fn add_forwarding_rule(&mut self, body: ForwardingRule) {
        let Settings { layout, mark, labels, record, .. } = self.settings;
        let id = self.id(Kind::ForwardingRule);
        let chosen_tier = layout.regional.filter(|_| self.scheme == Scheme::External).map(|it| it.tier.to_string());
        let tier = chosen_tier.or_else(|| Some(self.survey.read::<ForwardingRule>(&id)?.network_tier));
        let body = ForwardingRule {
            description: mark.to_string(),
            load_balancing_scheme: self.load_balancing_scheme(),
            protocol: "TCP".into(),
            network_tier: address::network_tier(tier),
            labels: labels.clone(),
            ..body
        };
        let addresses = [layout.balancer_id(self.scheme, Kind::Address), layout.ipv6_address()];
        for (id, address) in layout.with_ipv6(self.scheme, id).into_iter().zip(addresses) {
            let node = self.wanted.manage(id, body.clone().into());
            node.take(ForwardingRule::IP, Output { of: address, path: Address::IP });
            node.own(ForwardingRule::LABELS, record.label_keys.clone());
        }
    }

    fn id(&self, kind: Kind) -> Id {
        let layout = &self.settings.layout;
        self.port.map_or_else(|| layout.balancer_id(self.scheme, kind), |port| layout.of_port(port, kind))
    }

    fn numbers(&self) -> BTreeSet<u16> {
        self.port.map_or_else(|| self.settings.api_ports(self.scheme), |port| [port.number].into())
    }

    /// Google's `loadBalancingScheme`. Unlike our [`Scheme`], it also sets the regional proxy apart.
    fn load_balancing_scheme(&self) -> String {
        let layout = &self.settings.layout;
        let is_regional_proxy = layout.regional.is_some() && !layout.is_passthrough(self.scheme);
        match self.scheme {
            Scheme::Internal => "INTERNAL",
            Scheme::External if is_regional_proxy => ForwardingRule::EXTERNAL_MANAGED,
            Scheme::External => "EXTERNAL",
        }
        .to_owned()
    }
}
