//! Changes made in the cloud that a repair leaves alone, because undoing them would cut traffic. Any other is undone.

use std::collections::BTreeSet;

use plimsoll_crds::Scheme;
use plimsoll_engine::Wanted;
use serde::Serialize;
use serde_json::json;

use super::applied::Setting;
use super::firewall::BuiltIn;
use super::nat::has_public_nat;
use super::probe::Target;
use super::{Settings, Survey};
use crate::body::is_default;
use crate::kinds::firewall::Traffic;
use crate::kinds::{BackendService, Body, Firewall, ForwardingRule, HealthCheck, Router, Subnet, TargetTcpProxy};
use crate::{Bodies, Id, Kind, Link, bodies, ranges};

/// What an API server answers without credentials.
const HEALTH_PATHS: [&str; 4] = ["/healthz", "/livez", "/readyz", "/version"];
/// That of the largest private IPv4 range.
const WIDEST_KEPT_PREFIX: u8 = 8;

/// Takes such changes into the wanted graph. Returns a remark on each that departs from the spec.
pub(super) fn keep(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Vec<String> {
    let mut remarks = Vec::new();
    let ours: BTreeSet<Id> = wanted.ids().cloned().collect();
    for id in &ours {
        let mut edits = Edits { id, ours: &ours, settings, survey, remarks: &mut remarks };
        bodies::edit(wanted, id, |router| edits.of_router(router));
        edits.if_found(wanted, Edits::of_subnet);
        edits.if_found(wanted, Edits::of_firewall);
        edits.if_found(wanted, Edits::of_health_check);
        edits.if_found(wanted, Edits::of_backend_service);
        edits.if_found(wanted, Edits::of_proxy);
        edits.if_found(wanted, Edits::of_forwarding_rule);
    }
    remarks
}

struct Edits<'a> {
    id: &'a Id,
    ours: &'a BTreeSet<Id>,
    settings: &'a Settings,
    survey: &'a Survey,
    remarks: &'a mut Vec<String>,
}

impl Edits<'_> {
    /// Calls `keep` with the resource as found and as wanted, if it is a `T` and exists.
    fn if_found<T: Body>(&mut self, wanted: &mut Wanted<Id>, keep: impl FnOnce(&mut Self, &T, &mut T)) {
        if let Some(found) = self.survey.read(self.id) {
            bodies::edit(wanted, self.id, |body| keep(self, &found, body));
        }
    }

    fn keep<T: Clone + Serialize>(&mut self, field: &str, found: &T, wanted: &mut T) {
        self.remark(field, found);
        wanted.clone_from(found);
    }

    fn remark(&mut self, field: &str, found: &impl Serialize) {
        self.remarks.push(format!("{} has {field} {}", self.id, json!(found)));
    }

    fn of_router(&mut self, body: &mut Router) {
        let found: Router = self.survey.read(self.id).unwrap_or_default();
        let name = self.settings.layout.nat();
        let (Some(found), Some(nat)) = (found.nats.into_iter().find(|nat| nat.name == name), body.nats.first_mut())
        else {
            // Someone may have replaced ours.
            let has_another = has_public_nat(self.settings.location(), self.survey);
            return body.nats.retain(|_| !has_another);
        };
        // The spec has no say in where the traffic comes from.
        take_if_set(&mut nat.source_subnetwork_ip_ranges_to_nat, found.source_subnetwork_ip_ranges_to_nat);
        take_if_set(&mut nat.subnetworks, found.subnetworks);
        if found.min_ports_per_vm > nat.min_ports_per_vm && self.settings.was_applied(&Setting::NatPorts) {
            self.keep("minPortsPerVm", &found.min_ports_per_vm, &mut nat.min_ports_per_vm);
        }
    }

    /// Here and below, an edit to the spec's own setting wins.
    fn of_subnet(&mut self, found: &Subnet, body: &mut Subnet) {
        let setting = self.settings.declared_subnet(self.id).map(Setting::Subnet);
        if !setting.is_some_and(|setting| self.settings.was_applied(&setting)) {
            return;
        }
        if is_switched_on(found.private_ip_google_access, body.private_ip_google_access) {
            self.keep("privateIpGoogleAccess", &found.private_ip_google_access, &mut body.private_ip_google_access);
        }
        if found.stack_type == "IPV4_IPV6" && body.stack_type != found.stack_type {
            self.keep("stackType", &found.stack_type, &mut body.stack_type);
        }
    }

    /// The spec's own rules, and its list of clients, say exactly who gets in. Nothing is added to those.
    fn of_firewall(&mut self, found: &Firewall, body: &mut Firewall) {
        let Settings { layout, internal, .. } = self.settings;
        let keeps_ranges = match BuiltIn::ALL.into_iter().find(|rule| rule.id(layout) == *self.id) {
            _ if found.disabled || found.allowed.is_empty() => return,
            Some(BuiltIn::ApiClients) if internal.allowed_source_ranges.is_empty() => {
                self.settings.was_applied(&Setting::Clients)
            }
            Some(BuiltIn::Healthchecks | BuiltIn::Cluster) => true,
            Some(BuiltIn::ApiClients) | None => return,
        };
        if keeps_ranges && add_ranges(&mut body.source_ranges, &found.source_ranges) {
            self.remark("sourceRanges", &found.source_ranges);
        }
        if self.settings.was_applied(&Setting::Ports) && add_traffic(&mut body.allowed, &found.allowed) {
            self.remark("allowed", &found.allowed);
        }
        if add_missing(&mut body.source_tags, &found.source_tags) {
            self.remark("sourceTags", &found.source_tags);
        }
        if add_missing(&mut body.target_tags, &found.target_tags) {
            self.remark("targetTags", &found.target_tags);
        }
        if found.priority.is_some_and(|priority| priority < Firewall::DEFAULT_PRIORITY) {
            self.keep("priority", &found.priority, &mut body.priority);
        }
    }

    fn of_health_check(&mut self, found: &HealthCheck, body: &mut HealthCheck) {
        let Settings { layout, probe, backend_port, .. } = self.settings;
        let is_the_api_servers =
            Scheme::ALL.iter().any(|side| layout.balancer_id(*side, Kind::HealthCheck) == *self.id);
        if !is_the_api_servers || probe.asked.is_some() || !self.settings.was_applied(&Setting::Probe) {
            return;
        }
        let (field, value, target) = match &found.https_health_check {
            Some(https) if HEALTH_PATHS.iter().any(|known| https.request_path.starts_with(known)) => {
                ("requestPath", &https.request_path, Target::Https(https.request_path.clone()))
            }
            None if found.type_ == "TCP" => ("type", &found.type_, Target::Tcp),
            _ => return,
        };
        let kept = HealthCheck { description: body.description.clone(), ..probe.for_target(&target, *backend_port) };
        if kept != *body {
            *body = kept;
            self.remark(field, value);
        }
    }

    fn of_backend_service(&mut self, found: &BackendService, body: &mut BackendService) {
        if found.health_checks.first().is_some_and(|check| self.is_foreign(check)) {
            self.keep("healthChecks", &found.health_checks, &mut body.health_checks);
        }
        if found.timeout_sec > body.timeout_sec {
            self.keep("timeoutSec", &found.timeout_sec, &mut body.timeout_sec);
        }
    }

    fn of_proxy(&mut self, found: &TargetTcpProxy, body: &mut TargetTcpProxy) {
        if self.is_foreign(&found.service) {
            self.keep("service", &found.service, &mut body.service);
        }
        if found.proxy_header == "PROXY_V1" {
            self.keep("proxyHeader", &found.proxy_header, &mut body.proxy_header);
        }
    }

    fn of_forwarding_rule(&mut self, found: &ForwardingRule, body: &mut ForwardingRule) {
        if self.is_foreign(&found.target) {
            self.keep("target", &found.target, &mut body.target);
        }
        if self.is_foreign(&found.backend_service) {
            self.keep("backendService", &found.backend_service, &mut body.backend_service);
        }
        if is_switched_on(found.allow_global_access, body.allow_global_access)
            && self.settings.was_applied(&Setting::InternalAccess)
        {
            self.keep("allowGlobalAccess", &found.allow_global_access, &mut body.allow_global_access);
        }
    }

    /// A proxy of ours that goes with a change of mode is no hand edit.
    fn is_foreign(&self, link: &Link) -> bool {
        let is_replaced =
            |id: &Id| self.settings.layout.regional.is_some() && self.survey.bears(id, &self.settings.mark);
        !link.is_empty() && !link.id().is_some_and(|id| self.ours.contains(&id) || is_replaced(&id))
    }
}

fn take_if_set<T: Default + PartialEq>(wanted: &mut T, found: T) {
    if !is_default(&found) {
        *wanted = found;
    }
}

fn is_switched_on(found: Option<bool>, wanted: Option<bool>) -> bool {
    (found, wanted) == (Some(true), Some(false))
}

/// This and the two below return whether they added anything.
fn add_missing<T: Clone + PartialEq>(wanted: &mut Vec<T>, found: &[T]) -> bool {
    let missing: Vec<T> = found.iter().filter(|item| !wanted.contains(item)).cloned().collect();
    wanted.extend_from_slice(&missing);
    !missing.is_empty()
}

/// A range that opens the control plane to much of the internet is never kept.
fn add_ranges(wanted: &mut Vec<String>, found: &[String]) -> bool {
    let ours: Vec<_> = wanted.iter().filter_map(|text| ranges::parse_ips(text)).collect();
    let is_kept = |text: &&String| {
        ranges::parse_ips(text)
            .is_some_and(|it| it.prefix_len() >= WIDEST_KEPT_PREFIX && !ours.iter().any(|ours| ours.contains(&it)))
    };
    add_missing(wanted, &found.iter().filter(is_kept).cloned().collect::<Vec<_>>())
}

fn add_traffic(wanted: &mut Vec<Traffic>, found: &[Traffic]) -> bool {
    let [has, mut needs] = [found, wanted].map(|list| list.iter().flat_map(Traffic::by_port).collect::<Vec<_>>());
    let allows_all = |list: &[Traffic]| list.iter().any(|entry| entry.protocol == "all");
    let lacks_nothing = allows_all(&has) || needs.iter().all(|entry| has.contains(entry));
    let has_more = !allows_all(&needs) && add_missing(&mut needs, &has);
    if has_more {
        *wanted = if lacks_nothing { found.to_vec() } else { needs };
    }
    has_more
}
