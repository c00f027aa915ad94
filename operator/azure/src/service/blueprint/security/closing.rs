//! The default rules let the virtual network reach every port of an internal load balancer. So while that takes no
//! write, and may not even show what is in force, temporary rules that deny make up for the changes that it owes.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use plimsoll_service::Side;

use super::group::Security;
use super::narrowing::{current_routes, names_a_tag};
use super::rules::{OwnRule, Purpose, is_for_a_frontend, is_temporary, receivers, rules};
use crate::resources::{Family, Protocol, PublicIp, SecurityRule, State};
use crate::service::backend::{Delivery, arrival};
use crate::service::blueprint::balancer::Balancer;
use crate::service::blueprint::builder::Builder;
use crate::service::blueprint::desired::Route;
use crate::service::listener::Listener;
use crate::service::managed::ManagedService;
use crate::service::records::ALL_PORTS;
use crate::service::spec::clients::is_private;
use crate::service::spec::ports::{Forwarding, Port};
use crate::{Kind, PoolType};

impl Security<'_> {
    /// `balancer` is the internal load balancer.
    pub fn close_ports(&mut self, builder: &mut Builder, balancer: &Balancer, service: &ManagedService) {
        if !service.access.clients.are_managed() {
            return;
        }
        let (temporary, lasting): (Vec<_>, Vec<_>) =
            self.rules_of(service, balancer.side).into_iter().partition(|(name, _)| is_temporary(name));
        let is_unread = balancer.is_unread;
        let to_pods = builder.cluster.site.pool_type == PoolType::PodIp;
        // They stay until the write that replaces them is done, or while nothing else tells which ports they are for.
        let is_hidden = is_unread || to_pods && builder.may_hide(balancer.id, service);
        let is_catching_up =
            !builder.is_stuck(&service.name_prefix) && builder.notes(&service.name_prefix).needs.contains(balancer.id);
        let outlasts = |name: &str| [Purpose::Unused, Purpose::Deny, Purpose::Probes].iter().any(|p| p.is_in(name));
        let staying = temporary.iter().filter(|(name, _)| is_catching_up || is_hidden && outlasts(name));
        let staying = staying
            .filter(|(name, rule)| !is_for_a_frontend(name) || !rule.addresses().any(|ip| is_reassigned(builder, ip)));
        self.asked.extend(staying.map(|(name, _)| name.clone()));
        if !is_due(builder, balancer, service, !temporary.is_empty()) {
            return;
        }

        let needs_guard = if is_unread {
            service.access.clients.denies_others && !is_guarded(service, &lasting)
        } else {
            builder.state(balancer.id) == State::Failed
        };
        let closed =
            temporary.iter().filter(|(name, _)| Purpose::Unused.is_in(name)).flat_map(|(_, rule)| rule.addresses());
        for address in private_addresses(builder, balancer, service, closed.collect()) {
            if !to_pods {
                self.deny_old_ports(builder, balancer, service, address);
            }
            if needs_guard {
                self.guard_either_way(builder, balancer, service, address);
            }
        }
    }

    fn deny_old_ports(
        &mut self,
        builder: &mut Builder,
        balancer: &Balancer,
        service: &ManagedService,
        address: IpAddr,
    ) {
        let family = Family::of(address);
        // kube-proxy serves a deleted Service's node ports for as long as the finalizer holds it.
        let node_ports: Vec<String> =
            service.node_ports.iter().filter(|_| service.deleted.is_some()).map(u16::to_string).collect();
        let nodes: Vec<String> = receivers(builder, balancer, service, family).iter().map(IpAddr::to_string).collect();
        let frontend = [address.to_string()];
        for protocol in Protocol::FILTERED {
            let unused = unused_ports(builder, balancer, address, protocol);
            let had = |port: u16| service.records.internal_ports.contains(&(protocol, port));
            // Without the document, any other port may be someone else's.
            let (purpose, ports) = if !balancer.is_unread {
                // Port 0 carries nothing. With it there is always a rule, which remembers the address.
                (Purpose::Unused, ["0".to_owned()].into_iter().chain(unused.iter().map(range)).collect())
            } else if had(ALL_PORTS) {
                (Purpose::Removed, unused.iter().map(range).collect())
            } else {
                let recorded = service.records.internal_ports.iter().filter(|(own, _)| *own == protocol);
                let removed = recorded.filter(|(_, port)| unused.iter().any(|gap| gap.contains(port)));
                (Purpose::Removed, removed.map(|(_, port)| port.to_string()).collect::<Vec<_>>())
            };
            for (purpose, delivery, destinations, ports) in [
                (purpose, Delivery::Floating, &frontend[..], &ports),
                (Purpose::Removed, Delivery::NodePort, &nodes[..], &node_ports),
            ] {
                if !destinations.is_empty() && !ports.is_empty() {
                    let properties = SecurityRule::deny(Some(protocol), destinations, ports);
                    let rule = OwnRule::new((builder, balancer, service), purpose, (protocol, family), properties);
                    self.add_if_room(builder, service, rule.temporary(delivery));
                }
            }
        }
    }

    /// The rules that are in force may go to the frontend or to the node ports, whatever the document shows.
    fn guard_either_way(
        &mut self,
        builder: &mut Builder,
        balancer: &Balancer,
        service: &ManagedService,
        address: IpAddr,
    ) {
        let deliveries: &[Delivery] = match builder.cluster.site.pool_type {
            PoolType::PodIp => &[Delivery::TargetPort],
            PoolType::NodeIp | PoolType::NodeIpConfiguration => &[Delivery::Floating, Delivery::NodePort],
        };
        for &delivery in deliveries {
            let ports = service.access.ports.iter();
            let ports = ports.filter_map(|port| Some((port.protocol, arrival(service, port, delivery)?))).collect();
            let route = Route { family: Family::of(address), address: Some(address), delivery, ports };
            for rule in rules(builder, balancer, service, &route) {
                // With the document, narrowing has let the clients in. A tag might be one that Azure refuses.
                let admits = balancer.is_unread && !names_a_tag(&rule.properties);
                if admits || !matches!(rule.purpose, Purpose::Allow(_)) {
                    self.add_if_room(builder, service, rule.temporary(delivery));
                }
            }
        }
    }
}

/// Whether the Service's own rules already deny each listed port that the load balancer may serve.
fn is_guarded(service: &ManagedService, rules: &[(String, &SecurityRule)]) -> bool {
    let had = |port: &Port| {
        [port.number, ALL_PORTS].iter().any(|n| service.records.internal_ports.contains(&(port.protocol, *n)))
    };
    let denying = || rules.iter().filter(|(name, _)| Purpose::Deny.is_in(name)).map(|(_, rule)| *rule);
    let is_denied = |port: &Port| {
        let arrivals =
            [Delivery::Floating, Delivery::NodePort, Delivery::TargetPort].map(|way| arrival(service, port, way));
        let covers =
            |denied: &String| denied == "*" || denied.parse().is_ok_and(|denied| arrivals.contains(&Some(denied)));
        denying()
            .any(|rule| rule.only_protocol().is_none_or(|own| own == port.protocol) && rule.ports().iter().any(covers))
    };
    denying().next().is_some() && service.access.ports.iter().all(|port| !had(port) || is_denied(port))
}

fn is_due(builder: &Builder, balancer: &Balancer, service: &ManagedService, is_closing: bool) -> bool {
    let (name_prefix, state) = (&service.name_prefix, builder.state(balancer.id));
    if balancer.is_unread {
        let is_internal = service.access.side == Side::Internal || !service.records.internal_ports.is_empty();
        return is_internal && service.records.may_be_in(balancer.id);
    }
    let shows_some = || !balancer.withdrawn(service).is_empty();
    let is_switching = service.access.side == Side::External && balancer.knows(name_prefix);
    // If the write that ends a switch fails, neither the status nor the document has the private address any more.
    if is_switching && (is_closing || builder.is_served(service)) {
        return true;
    }
    if is_closing {
        return state != State::Succeeded || shows_some();
    }
    let has_failed = builder.has_broken(balancer.id)
        || state == State::Failed && (builder.is_partial || builder.failures.keeps_out(name_prefix));
    has_failed && (is_switching || builder.failures.is_unconfirmed(balancer.id, service))
        || builder.is_stuck(name_prefix) && (builder.is_stalled(balancer.id) || service.is_leaving()) && shows_some()
}

/// One of each family. A write that has failed can hide the frontend that is in force, so the document comes last.
fn private_addresses(
    builder: &Builder,
    balancer: &Balancer,
    service: &ManagedService,
    closed: Vec<IpAddr>,
) -> Vec<IpAddr> {
    let is_public = |address: IpAddr| {
        service.access.extra_ips.contains(&address)
            || builder.found.all::<PublicIp>().any(|(_, ip)| ip.properties.address() == Some(address))
    };
    let lacks_public_ips = builder.is_partial
        || !builder.snapshot.unread_groups.is_empty()
        || builder.found.unread.keys().any(|id| id.kind == Kind::PublicIp);
    let is_in_doubt = lacks_public_ips && service.records.may_be_in(&builder.cluster.site.public_balancer);
    let published = service.published.iter().copied().take(service.families.len());
    let published = published.filter(|ip| !is_in_doubt || is_private(*ip) || balancer.frontend_at(*ip).is_some());
    let existing = current_routes(builder, balancer, service).into_iter().filter_map(|route| route.address);
    let all = closed.into_iter().chain(published).filter(|ip| !is_public(*ip)).chain(existing);
    let all: Vec<IpAddr> = all.filter(|ip| !is_reassigned(builder, *ip)).collect();
    Family::BOTH.into_iter().filter_map(|family| all.iter().copied().find(|a| Family::of(*a) == family)).collect()
}

/// Whether Azure has given a frontend's address to a node or a pod, which a rule that denies it would cut off.
fn is_reassigned(builder: &Builder, address: IpAddr) -> bool {
    builder.cluster.nodes.iter().any(|node| node.has_address(address))
        || builder.cluster.services.values().any(|service| service.pods.addresses.contains(&address))
}

/// The ranges of an address's ports that no Service lists, and on which no one else's rule listens.
fn unused_ports(
    builder: &Builder,
    balancer: &Balancer,
    address: IpAddr,
    protocol: Protocol,
) -> Vec<RangeInclusive<u16>> {
    let frontend = balancer.frontend_at(address);
    let is_on_it = |rule: &Listener| Some(&rule.frontend) == frontend;
    let foreign = balancer.foreign_listeners().filter(|(_, rule)| is_on_it(rule));
    let mut used: Vec<(u16, u16)> =
        foreign.filter(|(_, rule)| rule.carries(protocol)).map(|(_, rule)| rule.ports.into_inner()).collect();
    for service in builder.cluster.services.values() {
        let mut rules = balancer.listeners_of(&service.name_prefix);
        if service.published.contains(&address) || rules.any(|(_, rule)| is_on_it(&rule)) {
            let listed = service.access.ports.iter().filter(|port| port.protocol == protocol);
            used.extend(listed.map(|port| (port.number, port.number)));
            used.extend((service.access.forwarding == Forwarding::AllPorts).then_some((0, u16::MAX)));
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
