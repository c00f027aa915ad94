//! The default rules let the virtual network reach every port of an internal load balancer. So while that takes no
//! write, and may not even show what is in force, rules that deny stand in for the changes that it owes.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use plimsoll_service::Side;
use serde_json::Value;

use super::Security;
use super::fields::{self, PORTS, addresses, any, inbound, values};
use super::narrowing::{names_a_tag, standing_lanes};
use super::rules::{Purpose, Rule, is_stand_in, receivers, rules};
use crate::kinds::FRONTENDS;
use crate::service::Tenant;
use crate::service::addresses::address_of;
use crate::service::backend::Delivery;
use crate::service::draft::Draft;
use crate::service::listener::Listener;
use crate::service::names::Family;
use crate::service::order::Lane;
use crate::service::ports::{Forwarding, Port, Protocol};
use crate::service::records::ALL_PORTS;
use crate::service::sheet::Sheet;
use crate::{Kind, PoolType, State};

impl Security<'_> {
    /// `sheet` is the internal load balancer.
    pub fn close_ports(&mut self, draft: &mut Draft, sheet: &Sheet, tenant: &Tenant) {
        if !tenant.access.clients.are_managed() {
            return;
        }
        let (standing, lasting): (Vec<_>, Vec<_>) =
            self.rules_of(tenant, sheet.side).into_iter().partition(|(name, _)| is_stand_in(name));
        let is_unread = draft.survey.unread.contains(sheet.id);
        let to_pods = draft.cluster.site.pool_type == PoolType::PodIp;
        // They stay until the write that replaces them is done, or while nothing else tells which ports they are for.
        let is_hidden = is_unread || to_pods && draft.may_hide(sheet.id, tenant);
        let is_catching_up = !draft.is_stuck(&tenant.stem) && draft.notes(&tenant.stem).needs.contains(sheet.id);
        let outlasts = |name: &str| [Purpose::Unused, Purpose::Deny, Purpose::Probes].iter().any(|p| p.is_in(name));
        let staying = standing.iter().filter(|(name, _)| is_catching_up || is_hidden && outlasts(name));
        self.asked.extend(staying.map(|(name, _)| name.clone()));
        if !is_due(draft, sheet, tenant, !standing.is_empty()) {
            return;
        }

        let needs_guard = if is_unread {
            tenant.access.clients.denies_others && !is_guarded(tenant, &lasting)
        } else {
            draft.state(sheet.id) == State::Failed
        };
        let closed =
            standing.iter().filter(|(name, _)| Purpose::Unused.is_in(name)).flat_map(|(_, rule)| addresses(rule));
        for address in private_addresses(draft, sheet, tenant, closed.collect()) {
            if !to_pods {
                self.deny_old_ports(draft, sheet, tenant, address);
            }
            if needs_guard {
                self.guard_either_way(draft, sheet, tenant, address);
            }
        }
    }

    fn deny_old_ports(&mut self, draft: &mut Draft, sheet: &Sheet, tenant: &Tenant, address: IpAddr) {
        let family = Family::of(address);
        // kube-proxy serves a deleted Service's node ports for as long as the finalizer holds it.
        let node_ports: Vec<String> =
            tenant.node_ports.iter().filter(|_| tenant.deleted.is_some()).map(u16::to_string).collect();
        let nodes: Vec<String> = receivers(draft, sheet, tenant, family).iter().map(IpAddr::to_string).collect();
        let frontend = [address.to_string()];
        for protocol in Protocol::FILTERED {
            let unused = unused_ports(draft, sheet, address, protocol);
            let had = |port: u16| tenant.records.internal_ports.contains(&(protocol, port));
            // Without the document, any other port may be someone else's.
            let (purpose, ports) = if !draft.survey.unread.contains(sheet.id) {
                // Port 0 carries nothing. With it there is always a rule, which remembers the address.
                (Purpose::Unused, ["0".to_owned()].into_iter().chain(unused.iter().map(range)).collect())
            } else if had(ALL_PORTS) {
                (Purpose::Removed, unused.iter().map(range).collect())
            } else {
                let recorded = tenant.records.internal_ports.iter().filter(|(own, _)| *own == protocol);
                let removed = recorded.filter(|(_, port)| unused.iter().any(|gap| gap.contains(port)));
                (Purpose::Removed, removed.map(|(_, port)| port.to_string()).collect::<Vec<_>>())
            };
            for (purpose, delivery, destinations, ports) in [
                (purpose, Delivery::Floating, &frontend[..], &ports),
                (Purpose::Removed, Delivery::NodePort, &nodes[..], &node_ports),
            ] {
                if !destinations.is_empty() && !ports.is_empty() {
                    let properties = inbound("Deny", Some(protocol), [&any(), destinations, ports]);
                    let rule = Rule::new((draft, sheet, tenant), purpose, (protocol, family), properties);
                    self.insist(draft, tenant, rule.standing_in(delivery));
                }
            }
        }
    }

    /// The rules that are in force may go to the frontend or to the node ports, whatever the document shows.
    fn guard_either_way(&mut self, draft: &mut Draft, sheet: &Sheet, tenant: &Tenant, address: IpAddr) {
        let deliveries: &[Delivery] = match draft.cluster.site.pool_type {
            PoolType::PodIp => &[Delivery::TargetPort],
            PoolType::NodeIp | PoolType::NodeIpConfiguration => &[Delivery::Floating, Delivery::NodePort],
        };
        for &delivery in deliveries {
            let ports = tenant.access.ports.iter();
            let ports = ports.filter_map(|port| Some((port.protocol, arrival(tenant, port, delivery)?))).collect();
            let lane = Lane { family: Family::of(address), address: Some(address), delivery, ports };
            for rule in rules(draft, sheet, tenant, &lane) {
                // With the document, narrowing has let the clients in. A tag might be one that Azure refuses.
                let admits = draft.survey.unread.contains(sheet.id) && !names_a_tag(&rule.properties);
                if admits || !matches!(rule.purpose, Purpose::Allow(_)) {
                    self.insist(draft, tenant, rule.standing_in(delivery));
                }
            }
        }
    }
}

/// The port that a packet has when it reaches a node or a pod.
fn arrival(tenant: &Tenant, port: &Port, delivery: Delivery) -> Option<u16> {
    match delivery {
        Delivery::Floating => Some(port.number),
        Delivery::NodePort => port.on_nodes,
        Delivery::TargetPort => tenant.pods.ports.get(&port.name).copied().or(port.on_pods),
    }
}

/// Whether the Service's own rules already deny each listed port that the load balancer may serve.
fn is_guarded(tenant: &Tenant, rules: &[(String, &Value)]) -> bool {
    let had = |port: &Port| {
        [port.number, ALL_PORTS].iter().any(|n| tenant.records.internal_ports.contains(&(port.protocol, *n)))
    };
    let denying = || rules.iter().filter(|(name, _)| Purpose::Deny.is_in(name)).map(|(_, rule)| *rule);
    let is_denied = |port: &Port| {
        let arrivals =
            [Delivery::Floating, Delivery::NodePort, Delivery::TargetPort].map(|way| arrival(tenant, port, way));
        let covers =
            |denied: &String| denied == "*" || denied.parse().is_ok_and(|denied| arrivals.contains(&Some(denied)));
        denying().any(|rule| {
            fields::protocol(rule).is_none_or(|own| own == port.protocol) && values(rule, PORTS).iter().any(covers)
        })
    };
    denying().next().is_some() && tenant.access.ports.iter().all(|port| !had(port) || is_denied(port))
}

fn is_due(draft: &Draft, sheet: &Sheet, tenant: &Tenant, is_closing: bool) -> bool {
    let (stem, state) = (&tenant.stem, draft.state(sheet.id));
    if draft.survey.unread.contains(sheet.id) {
        let is_internal = tenant.access.side == Side::Internal || !tenant.records.internal_ports.is_empty();
        return is_internal && tenant.records.may_be_in(sheet.id);
    }
    let shows_some = || !sheet.withdrawn(draft.survey, tenant).is_empty();
    let is_switching = tenant.access.side == Side::External && sheet.knows(stem);
    // If the write that ends a switch fails, neither the status nor the document has the private address any more.
    if is_switching && (is_closing || tenant.settings().is_some() && !draft.holds(stem)) {
        return true;
    }
    if is_closing {
        return state != State::Succeeded || shows_some();
    }
    let has_failed =
        draft.has_broken(sheet.id) || state == State::Failed && (draft.is_partial || draft.setbacks.keeps_out(stem));
    has_failed && (is_switching || draft.setbacks.doubts.concern(sheet.id, tenant))
        || draft.is_stuck(stem) && (draft.is_stalled(sheet.id) || tenant.is_leaving()) && shows_some()
}

/// One of each family. A write that has failed can hide the frontend that is in force, so the document comes last.
fn private_addresses(draft: &Draft, sheet: &Sheet, tenant: &Tenant, closed: Vec<IpAddr>) -> Vec<IpAddr> {
    let is_anothers = |address: IpAddr| {
        tenant.access.extra_ips.contains(&address)
            || draft.survey.all(Kind::PublicIp).any(|(_, ip)| address_of(ip) == Some(address))
            || draft.cluster.hosts.iter().any(|host| host.address(Family::of(address)) == Some(address))
    };
    let published = tenant.published.iter().copied().take(tenant.families.len()).filter(|a| !is_anothers(*a));
    let standing = standing_lanes(draft, sheet, tenant).into_iter().filter_map(|lane| lane.address);
    let all: Vec<IpAddr> = closed.into_iter().chain(published).chain(standing).collect();
    Family::BOTH.into_iter().filter_map(|family| all.iter().copied().find(|a| Family::of(*a) == family)).collect()
}

/// The ranges of an address's ports that no Service lists, and on which no one else's rule listens.
fn unused_ports(draft: &Draft, sheet: &Sheet, address: IpAddr, protocol: Protocol) -> Vec<RangeInclusive<u16>> {
    let frontend =
        sheet.list(FRONTENDS).map(|(key, _)| key).find(|key| sheet.address(draft.survey, key) == Some(address));
    let is_on_it = |rule: &Listener| Some(&rule.frontend) == frontend;
    let foreign = sheet.listeners().filter(|(key, rule)| !sheet.stems.contains_key(key) && is_on_it(rule));
    let mut used: Vec<(u16, u16)> =
        foreign.filter(|(_, rule)| rule.carries(protocol)).map(|(_, rule)| rule.ports.into_inner()).collect();
    for tenant in draft.cluster.tenants.values() {
        let mut rules = sheet.listeners_of(&tenant.stem);
        if tenant.published.contains(&address) || rules.any(|(_, rule)| is_on_it(&rule)) {
            let listed = tenant.access.ports.iter().filter(|port| port.protocol == protocol);
            used.extend(listed.map(|port| (port.number, port.number)));
            used.extend((tenant.access.forwarding == Forwarding::AllPorts).then_some((0, u16::MAX)));
        }
    }
    used.sort_unstable();
    let (mut next, mut gaps) = (Some(1), Vec::new());
    for (first, last) in used {
        gaps.extend(next.filter(|next| *next < first).map(|next| next..=first - 1));
        next = next.zip(last.checked_add(1)).map(|(next, after)| after.max(next));
    }
    gaps.extend(next.map(|next| next..=u16::MAX));
    gaps
}

fn range(ports: &RangeInclusive<u16>) -> String {
    format!("{}-{}", ports.start(), ports.end())
}
