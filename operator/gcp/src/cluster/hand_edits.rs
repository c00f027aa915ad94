//! Changes made in the cloud that a repair leaves alone, because undoing them would cut traffic. Any other is undone.

use std::collections::BTreeSet;

use plimsoll_crds::Scheme;
use plimsoll_engine::Wanted;
use serde_json::{Value, json};

use super::applied::Setting;
use super::firewall::BuiltIn;
use super::probe::Target;
use super::{Settings, Survey};
use crate::{Id, Kind, items};

/// What an API server answers without credentials.
const HEALTH_PATHS: [&str; 4] = ["/healthz", "/livez", "/readyz", "/version"];
/// Where a NAT's traffic comes from and leaves through. The spec has no say in these.
const NAT_ROUTING: [&str; 4] = ["natIpAllocateOption", "natIps", "sourceSubnetworkIpRangesToNat", "subnetworks"];
/// That of the largest private IPv4 range.
const WIDEST_KEPT_PREFIX: u8 = 8;
const DEFAULT_PRIORITY: i64 = 1000;

/// Takes such changes into the wanted graph. Returns a remark on each that departs from the spec.
pub(super) fn keep(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Vec<String> {
    let mut remarks = Vec::new();
    let ours: BTreeSet<Id> = wanted.ids().cloned().collect();
    for id in &ours {
        let Some(body) = wanted.body_mut(id) else { continue };
        let found = survey.get(id).unwrap_or(&Value::Null);
        let mut edits = Edits { id, found, body, settings, remarks: &mut remarks };
        match id.kind {
            Kind::Router => edits.of_router(survey),
            _ if found.is_null() => {}
            Kind::Subnet => edits.of_subnet(),
            Kind::Firewall => edits.of_firewall(),
            Kind::HealthCheck => edits.of_health_check(),
            Kind::BackendService | Kind::TargetTcpProxy | Kind::ForwardingRule => edits.of_listener(&ours),
            _ => {}
        }
    }
    remarks
}

struct Edits<'a> {
    id: &'a Id,
    found: &'a Value,
    body: &'a mut Value,
    settings: &'a Settings,
    remarks: &'a mut Vec<String>,
}

impl Edits<'_> {
    /// `merge` gets the field as found and as wanted, and returns what to have in place of the latter.
    fn keep(&mut self, field: &str, merge: impl Fn(&Value, &Value) -> Option<Value>) {
        if let Some(kept) = merge(&self.found[field], &self.body[field]) {
            self.remark(field, &self.found[field]);
            self.body[field] = kept;
        }
    }

    /// An edit to the spec's own setting wins.
    fn keep_unless_edited(&mut self, setting: &Setting<'_>, field: &str, merge: fn(&Value, &Value) -> Option<Value>) {
        if self.settings.was_applied(setting) {
            self.keep(field, merge);
        }
    }

    fn remark(&mut self, field: &str, found: &Value) {
        self.remarks.push(format!("{} has {field} {found}", self.id));
    }

    fn of_router(&mut self, survey: &Survey) {
        let name = self.settings.layout.nat();
        let standing = items(&self.found["nats"]).iter().find(|nat| nat["name"] == name);
        let has_another = survey.resources.iter().any(|(id, router)| {
            (id.kind, &id.scope) == (Kind::Router, &self.id.scope)
                && Id::from_link(&router["network"]) == Id::from_link(&self.body["network"])
                && items(&router["nats"]).iter().any(|nat| nat["type"] != "PRIVATE")
        });
        let Some(nats) = self.body["nats"].as_array_mut() else { return };
        let Some((standing, nat)) = standing.zip(nats.iter_mut().find(|nat| nat["name"] == name)) else {
            // Someone has replaced ours, and Google allows no NAT for all subnets beside another.
            return nats.retain(|nat| !has_another || nat["name"] != name);
        };
        for field in NAT_ROUTING.into_iter().filter(|field| !standing[field].is_null()) {
            nat[field] = standing[field].clone();
        }
        let raised = higher(&standing["minPortsPerVm"], &nat["minPortsPerVm"]);
        if let Some(ports) = raised.filter(|_| self.settings.was_applied(&Setting::NatPorts)) {
            nat["minPortsPerVm"] = ports.clone();
            self.remark("minPortsPerVm", &ports);
        }
    }

    fn of_subnet(&mut self) {
        let Some(setting) = self.settings.declared_subnet(self.id).map(Setting::Subnet) else { return };
        self.keep_unless_edited(&setting, "privateIpGoogleAccess", switched_on);
        self.keep_unless_edited(&setting, "stackType", |found, wanted| {
            (found == "IPV4_IPV6" && wanted != found).then(|| found.clone())
        });
    }

    /// The spec's own rules, and its list of clients, say exactly who gets in. Nothing is added to those.
    fn of_firewall(&mut self) {
        let Settings { layout, internal, .. } = self.settings;
        match BuiltIn::ALL.into_iter().find(|rule| rule.id(layout) == *self.id) {
            _ if self.found["disabled"] == true || self.found["allowed"].is_null() => return,
            Some(BuiltIn::ApiClients) if internal.allowed_source_ranges.is_empty() => {
                self.keep_unless_edited(&Setting::Clients, "sourceRanges", with_added_ranges);
            }
            Some(BuiltIn::Healthchecks | BuiltIn::Cluster) => self.keep("sourceRanges", with_added_ranges),
            Some(BuiltIn::ApiClients) | None => return,
        }
        self.keep_unless_edited(&Setting::Ports, "allowed", with_added_traffic);
        self.keep("sourceTags", with_added_items);
        self.keep("targetTags", with_added_items);
        self.keep("priority", |found, _| found.as_i64().filter(|it| *it < DEFAULT_PRIORITY).map(Value::from));
    }

    fn of_health_check(&mut self) {
        let Settings { layout, probe, backend_port, .. } = self.settings;
        let is_the_api_servers = Scheme::ALL.iter().any(|side| layout.balancer(*side, Kind::HealthCheck) == *self.id);
        if !is_the_api_servers || probe.asked.is_some() || !self.settings.was_applied(&Setting::Probe) {
            return;
        }
        let path = &self.found["httpsHealthCheck"]["requestPath"];
        let (field, found, target) = match path.as_str() {
            Some(text) if HEALTH_PATHS.iter().any(|known| text.starts_with(known)) => {
                ("requestPath", path, Target::Https(text.to_owned()))
            }
            None if self.found["type"] == "TCP" => ("type", &self.found["type"], Target::Tcp),
            _ => return,
        };
        let mut kept = probe.aimed_at(&target, *backend_port);
        kept["description"] = self.body["description"].clone();
        if kept != *self.body {
            *self.body = kept;
            self.remark(field, found);
        }
    }

    fn of_listener(&mut self, ours: &BTreeSet<Id>) {
        let is_foreign = |link: &Value| link.is_string() && !Id::from_link(link).is_some_and(|id| ours.contains(&id));
        for field in ["target", "service", "backendService", "healthChecks"] {
            self.keep(field, |found, _| (is_foreign(found) || is_foreign(&found[0])).then(|| found.clone()));
        }
        self.keep("timeoutSec", higher);
        self.keep("proxyHeader", |found, _| (found == "PROXY_V1").then(|| found.clone()));
        self.keep_unless_edited(&Setting::InternalAccess, "allowGlobalAccess", switched_on);
    }
}

fn switched_on(found: &Value, wanted: &Value) -> Option<Value> {
    (*found == true && *wanted == false).then(|| found.clone())
}

fn higher(found: &Value, wanted: &Value) -> Option<Value> {
    (found.as_i64()? > wanted.as_i64()?).then(|| found.clone())
}

fn with_added(found: &Value, wanted: &Value, is_added: impl Fn(&Value) -> bool) -> Option<Value> {
    let added: Vec<&Value> = items(found).iter().filter(|item| is_added(item)).collect();
    (!added.is_empty()).then(|| items(wanted).iter().chain(added).cloned().collect())
}

fn with_added_items(found: &Value, wanted: &Value) -> Option<Value> {
    with_added(found, wanted, |item| !items(wanted).contains(item))
}

/// A range that opens the control plane to much of the internet is never kept.
fn with_added_ranges(found: &Value, wanted: &Value) -> Option<Value> {
    let range = |text: &Value| crate::ranges::parse_ips(text.as_str()?);
    let ours: Vec<_> = items(wanted).iter().filter_map(range).collect();
    with_added(found, wanted, |text| {
        range(text)
            .is_some_and(|it| it.prefix_len() >= WIDEST_KEPT_PREFIX && !ours.iter().any(|ours| ours.contains(&it)))
    })
}

fn with_added_traffic(found: &Value, wanted: &Value) -> Option<Value> {
    let [has, needs] = [found, wanted].map(|list| {
        let entries = items(list).iter().flat_map(|entry| {
            let protocol = entry["IPProtocol"].as_str().unwrap_or_default().to_ascii_lowercase();
            let ports = entry["ports"].as_array().filter(|ports| !ports.is_empty());
            let each = |port| json!({"IPProtocol": protocol, "ports": [port]});
            ports.map_or_else(|| vec![json!({"IPProtocol": protocol})], |ports| ports.iter().map(each).collect())
        });
        entries.collect::<Value>()
    });
    let allows_all = |list: &Value| items(list).iter().any(|entry| entry["IPProtocol"] == "all");
    let merged = with_added_items(&has, &needs).filter(|_| !allows_all(&needs))?;
    let lacks_nothing = allows_all(&has) || with_added_items(&needs, &has).is_none();
    Some(if lacks_nothing { found.clone() } else { merged })
}
