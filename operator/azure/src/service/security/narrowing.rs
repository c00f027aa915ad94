//! Takes access away from a Service that cannot get what it asks for. These changes hold nothing that Azure could
//! refuse, so they need no one to blame and go with every write.

use std::collections::BTreeSet;
use std::net::IpAddr;

use plimsoll_service::Side;
use serde_json::{Value, json};

use super::Security;
use super::fields::{self, PORTS, SOURCES, addresses, denies, values};
use super::rules::{Purpose, Rule, clients, is_stand_in, rules};
use crate::kinds::{FRONTENDS, canonical};
use crate::service::Tenant;
use crate::service::backend::Delivery;
use crate::service::draft::Draft;
use crate::service::listener::Listener;
use crate::service::names::Family;
use crate::service::order::Lane;
use crate::service::ports::{Forwarding, Protocol};
use crate::service::sheet::Sheet;
use crate::{PoolType, State};

impl Security<'_> {
    /// Cuts the Service's rules on this side down to what its newest spec allows.
    pub fn narrow(&mut self, draft: &mut Draft, sheet: &Sheet, tenant: &Tenant) {
        let mut own = self.rules_of(tenant, sheet.side);
        own.retain(|(name, _)| !is_stand_in(name));
        let is_unrestricted = sheet.side == Side::Internal && own.is_empty();
        for (name, rule) in &own {
            let admits_clients = !denies(rule) && !Purpose::Probes.is_in(name);
            if admits_clients && !self.asked.contains(name) && self.trim(draft, sheet, tenant, name) {
                draft.affect(&draft.cluster.site.security_group, &tenant.stem);
            }
        }
        if !tenant.access.clients.denies_others || tenant.is_leaving() {
            return;
        }
        let is_sound = draft.state(sheet.id) == State::Succeeded;
        for lane in standing_lanes(draft, sheet, tenant) {
            for rule in rules(draft, sheet, tenant, &lane) {
                let is_due = match rule.purpose {
                    // Those who got in by the default rules need their own now. A tag might be one that Azure refuses.
                    Purpose::Allow(_) => is_unrestricted && !names_a_tag(&rule.properties),
                    _ => is_sound || self.ledger.found(&rule.name).is_none(),
                };
                if is_due && !self.asked.contains(&rule.name.to_lowercase()) {
                    self.insist(draft, tenant, rule);
                }
            }
        }
    }

    /// In place of [`Self::ask`], which also removes the rules that no one has asked for.
    pub fn ask_only_for_narrowing(mut self, draft: &mut Draft) {
        for tenant in draft.cluster.tenants.values().filter(|tenant| !draft.cluster.is_held_still(&tenant.stem)) {
            for (name, _) in self.rules_of(tenant, Side::Internal) {
                if is_stand_in(&name) && !self.asked.contains(&name) {
                    self.ledger.remove(&name);
                }
            }
        }
        let patches = self.ledger.into_patches();
        if !patches.is_empty() {
            draft.ask(&draft.cluster.site.security_group, json!({"properties": {"securityRules": patches}}));
        }
    }

    /// Returns whether the rule changes.
    fn trim(&mut self, draft: &Draft, sheet: &Sheet, tenant: &Tenant, name: &str) -> bool {
        let rule = self.ledger.current(name);
        let family = addresses(&rule).next().map_or(Family::V4, Family::of);
        let (old_sources, old_ports) = (values(&rule, SOURCES), values(&rule, PORTS));
        let open = open_ports(draft, sheet, tenant, fields::protocol(&rule));
        let is_open = |port: &&String| port.parse().is_ok_and(|port| open.contains(&port));
        let ports: Vec<String> = old_ports.iter().filter(is_open).cloned().collect();
        let is_frontend = |address: IpAddr| {
            tenant.published.contains(&address) && !tenant.access.extra_ips.contains(&address)
                || sheet.list(FRONTENDS).any(|(key, _)| sheet.address(draft.survey, key) == Some(address))
        };
        let delivery = if addresses(&rule).any(is_frontend) { Delivery::Floating } else { Delivery::NodePort };
        let sources = clients(draft, sheet, tenant, delivery).among(&old_sources, family);
        let mut properties = json!({});
        fields::set(&mut properties, SOURCES, &sources);
        fields::set(&mut properties, PORTS, &ports);
        let is_barred = tenant.access.bars(sheet.side) || !tenant.families.contains(&family);
        if is_barred || sources.is_empty() || ports.is_empty() || !self.ledger.has_room(name, &properties) {
            self.ledger.remove(name);
            return true;
        }
        let is_same = ports == old_ports && canonical(&sources.into()) == canonical(&old_sources.into());
        !is_same && self.ledger.set(name, properties)
    }

    /// Adds a rule, if there is room for it.
    pub(super) fn insist(&mut self, draft: &mut Draft, tenant: &Tenant, rule: Rule) {
        let id = &draft.cluster.site.security_group;
        let rule = self.with_hidden_ports(draft, tenant, rule);
        if draft.survey.get(id).is_some() && self.ledger.has_room(&rule.name, &rule.properties) {
            self.asked.insert(rule.name.to_lowercase());
            if self.ledger.set(&rule.name, rule.properties) {
                draft.affect(id, &tenant.stem);
            }
        }
    }
}

pub(super) fn names_a_tag(properties: &Value) -> bool {
    properties[SOURCES[0]].as_str().is_some_and(|source| !source.contains('/'))
}

/// The ports on which the traffic that the spec allows can arrive at a node or a pod.
pub(super) fn open_ports(draft: &Draft, sheet: &Sheet, tenant: &Tenant, protocol: Option<Protocol>) -> BTreeSet<u16> {
    let access = &tenant.access;
    let to_pods = draft.cluster.site.pool_type == PoolType::PodIp && access.forwarding == Forwarding::ListedPorts;
    let listed = access.ports.iter().filter(|port| protocol.is_none_or(|protocol| port.protocol == protocol));
    let arrivals = listed.flat_map(|port| {
        let on_pods = tenant.pods.ports.get(&port.name).copied().or(port.on_pods);
        if to_pods { [on_pods, None] } else { [Some(port.number), port.on_nodes] }
    });
    let mut open: BTreeSet<u16> = arrivals.flatten().collect();
    // A port that was removed can have had the same node port or target port as one that is new.
    let standing = sheet.listeners_of(&tenant.stem).filter(|(_, rule)| protocol.is_none_or(|p| rule.carries(p)));
    let (allowed, withdrawn): (Vec<Listener>, Vec<Listener>) =
        standing.map(|(_, rule)| rule).partition(|rule| access.allows(rule));
    open.retain(|port| withdrawn.iter().all(|rule| rule.backend_port != *port));
    let is_listed = |rule: &&Listener| access.ports.iter().any(|port| rule.ports.contains(&port.number));
    open.extend(allowed.iter().filter(is_listed).map(|rule| rule.backend_port));
    open
}

/// The ways that the Service's traffic takes now. An address that the load balancer may never have had is left out.
pub(super) fn standing_lanes(draft: &Draft, sheet: &Sheet, tenant: &Tenant) -> Vec<Lane> {
    let to_pods = draft.cluster.site.pool_type == PoolType::PodIp;
    let mut lanes: Vec<Lane> = Vec::new();
    for (_, rule) in sheet.listeners_of(&tenant.stem) {
        let is_certain =
            |address: &IpAddr| draft.state(sheet.id) == State::Succeeded || tenant.published.contains(address);
        let Some(address) = sheet.address(draft.survey, &rule.frontend).filter(is_certain) else { continue };
        let ports: Vec<(Protocol, u16)> = match rule.protocol {
            Some(protocol) => vec![(protocol, rule.backend_port)],
            None => tenant.access.ports.iter().map(|port| (port.protocol, port.number)).collect(),
        };
        let direct = if to_pods { Delivery::TargetPort } else { Delivery::NodePort };
        let (family, delivery) = (Family::of(address), if rule.floats { Delivery::Floating } else { direct });
        match lanes.iter_mut().find(|lane| lane.family == family) {
            Some(lane) => lane.ports.extend(ports),
            None => lanes.push(Lane { family, address: Some(address), delivery, ports }),
        }
    }
    lanes
}
