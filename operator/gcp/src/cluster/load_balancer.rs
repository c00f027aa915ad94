//! The instance groups, and the two load balancers in front of them.

use std::collections::BTreeSet;

use plimsoll_crds::{InternalAccess, Scheme};
use plimsoll_engine::{Output, Wanted};
use serde_json::{Value, json};

use super::applied::Setting;
use super::ports::Port;
use super::{Settings, Survey, address};
use crate::{Id, Kind, items, labels};

const PORT_NAME: &str = "apiserver";
/// A proxy in `CONNECTION` mode needs a target. It steers traffic and refuses none.
const TARGET_CONNECTIONS_PER_GROUP: u32 = 1000;
const IDLE_TIMEOUT_SECONDS: u32 = 600;

/// The groups that the load balancers need: one per zone, and any other that has members or was promised to a machine.
/// Without a load balancer, only those stay that someone else's uses.
fn needed_groups(
    settings: &Settings,
    survey: &Survey,
    zones: &BTreeSet<String>,
    promised: &BTreeSet<Id>,
) -> BTreeSet<Id> {
    let Settings { layout, mark, .. } = settings;
    let existing = survey.ours(mark).filter(|(id, _)| id.kind == Kind::Group);
    if settings.schemes.is_empty() {
        let foreign = survey.resources.iter().filter(|(id, body)| id.kind == Kind::BackendService && !mark.is_on(body));
        let used: BTreeSet<Id> = foreign.flat_map(|(id, body)| survey.uses(id, body)).collect();
        return existing.map(|(id, _)| id.clone()).filter(|id| used.contains(id)).collect();
    }
    let occupied = existing.filter(|(id, group)| has_members(group) || promised.contains(id)).map(|(id, _)| id.clone());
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
    let is_ours = |name: &str| name == PORT_NAME || Port::is_named_port(name);
    for id in &groups {
        let found = survey.get(id).map_or(&[][..], |group| items(&group["namedPorts"]));
        let owned = found.iter().filter_map(|port| port["name"].as_str()).filter(|name| is_ours(name));
        let proxied =
            settings.ports_on(Scheme::External).map(|port| json!({"name": port.named_port(), "port": port.number}));
        let ports: Value =
            [json!({"name": PORT_NAME, "port": settings.backend_port})].into_iter().chain(proxied).collect();
        // No network: the first member brings it, and the group need not wait for it.
        wanted
            .manage(id.clone(), json!({"description": settings.mark.to_string(), "namedPorts": ports}))
            .own("namedPorts", owned.map(str::to_owned));
    }
    groups
}

pub(super) fn has_members(group: &Value) -> bool {
    group["size"].as_u64().is_some_and(|size| size > 0)
}

/// Adds a global TCP proxy for each external port, except for their address.
pub(super) fn add_external(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey, groups: &BTreeSet<Id>) {
    let backend = json!({"maxConnections": TARGET_CONNECTIONS_PER_GROUP});
    for port in listeners(settings, Scheme::External) {
        let mut listener = Listener { wanted, settings, survey, scheme: Scheme::External, port };
        let port_name = port.map_or_else(|| PORT_NAME.to_owned(), Port::named_port);
        let service = listener.add_backend_service(groups, &backend, json!({"portName": port_name}));
        let proxy = listener.add(Kind::TargetTcpProxy, json!({"service": service.link(), "proxyHeader": "NONE"}));
        let range = listener.numbers().first().map(|number| format!("{number}-{number}"));
        listener.add_forwarding_rule(json!({"portRange": range, "target": proxy.link()}));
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
    let network = settings.location().network().link();
    for port in listeners(settings, Scheme::Internal) {
        let mut listener = Listener { wanted, settings, survey, scheme: Scheme::Internal, port };
        let service = listener.add_backend_service(groups, &json!({}), json!({"network": network}));
        listener.add_forwarding_rule(json!({
            "ports": listener.numbers().iter().map(u16::to_string).collect::<Value>(),
            "backendService": service.link(),
            "network": network,
            "subnetwork": subnet.link(),
            "allowGlobalAccess": settings.internal.internal_access == InternalAccess::Global,
        }));
    }
}

fn listeners(settings: &Settings, scheme: Scheme) -> impl Iterator<Item = Option<&Port>> {
    [None].into_iter().chain(settings.ports_on(scheme).map(Some))
}

/// A forwarding rule and all that stands behind it. No two share any of that, so one can come and go on its own.
struct Listener<'a> {
    wanted: &'a mut Wanted<Id>,
    settings: &'a Settings,
    survey: &'a Survey,
    scheme: Scheme,
    /// Absent for the API server.
    port: Option<&'a Port>,
}

impl Listener<'_> {
    fn add(&mut self, kind: Kind, mut body: Value) -> Id {
        body["description"] = self.settings.mark.to_string().into();
        self.wanted.manage(self.id(kind), body);
        self.id(kind)
    }

    fn add_backend_service(&mut self, groups: &BTreeSet<Id>, backend: &Value, mut body: Value) -> Id {
        let Settings { probe, backend_port, .. } = self.settings;
        let probe = match self.port {
            Some(port) => probe.tcp(port.number),
            None => probe.of_api_server(*backend_port, self.standing_probe()),
        };
        let ours = groups.iter().map(|group| {
            let mut backend = backend.clone();
            backend["group"] = group.link().into();
            // The only mode in which a group can serve a proxy and a passthrough at once.
            backend["balancingMode"] = "CONNECTION".into();
            backend
        });
        body["backends"] = ours.chain(self.foreign_backends(groups)).collect();
        body["healthChecks"] = json!([self.add(Kind::HealthCheck, probe).link()]);
        body["loadBalancingScheme"] = self.load_balancing_scheme();
        body["protocol"] = "TCP".into();
        body["timeoutSec"] = IDLE_TIMEOUT_SECONDS.into();
        body["connectionDraining"] = json!({"drainingTimeoutSec": self.settings.draining_seconds});
        body["description"] = self.settings.mark.to_string().into();
        let owned = self.survey.ours(&self.settings.mark).map(|(id, _)| id.link());
        self.wanted.manage(self.id(Kind::BackendService), body).own("backends", owned);
        self.id(Kind::BackendService)
    }

    /// The API server's health check, unless the spec's settings for it have changed since it was written.
    fn standing_probe(&self) -> Option<&Value> {
        self.survey.get(&self.id(Kind::HealthCheck)).filter(|_| !self.settings.has_changed(&Setting::Probe))
    }

    /// Backends that someone else attached, such as an installer's bootstrap group.
    fn foreign_backends(&self, groups: &BTreeSet<Id>) -> Vec<Value> {
        let is_ours =
            |id: Id| groups.contains(&id) || self.survey.get(&id).is_some_and(|g| self.settings.mark.is_on(g));
        let found =
            self.survey.get(&self.id(Kind::BackendService)).map_or(&[][..], |service| items(&service["backends"]));
        found.iter().filter(|backend| !Id::from_link(&backend["group"]).is_some_and(is_ours)).cloned().collect()
    }

    fn add_forwarding_rule(&mut self, mut body: Value) {
        body["description"] = self.settings.mark.to_string().into();
        body["loadBalancingScheme"] = self.load_balancing_scheme();
        body["IPProtocol"] = "TCP".into();
        body["labels"] = labels::wanted(&self.settings.labels, &self.settings.record.label_keys);
        let (rule, address) =
            (self.id(Kind::ForwardingRule), self.settings.layout.balancer(self.scheme, Kind::Address));
        body["networkTier"] = address::network_tier(self.survey.get(&rule));
        self.wanted.manage(rule, body).take("IPAddress", Output { of: address, path: "address" });
    }

    fn id(&self, kind: Kind) -> Id {
        let layout = &self.settings.layout;
        self.port.map_or_else(|| layout.balancer(self.scheme, kind), |port| layout.of_port(port, kind))
    }

    fn numbers(&self) -> BTreeSet<u16> {
        self.port.map_or_else(|| self.settings.api_ports(self.scheme), |port| [port.number].into())
    }

    fn load_balancing_scheme(&self) -> Value {
        self.scheme.to_string().to_uppercase().into()
    }
}
