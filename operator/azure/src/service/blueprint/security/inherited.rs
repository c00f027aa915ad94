//! cloud-provider-azure's rules, which many Services share. Once a Service is ours, nothing else takes it out of them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use plimsoll_cloud::hash;
use serde_json::json;

use super::group::Security;
use super::narrowing::open_ports;
use crate::resources::{Family, SecurityRule, canonical};
use crate::service::blueprint::balancer::Balancer;
use crate::service::blueprint::builder::Builder;
use crate::service::listener::Listener;
use crate::service::managed::ManagedService;
use crate::service::names::NamePrefix;

const PREFIX: &str = "k8s-azure-lb_";

/// Ports, by the sources that may reach them.
type Allowed = BTreeMap<Vec<String>, Vec<String>>;

/// Who receives traffic at one destination.
#[derive(Default)]
struct Users<'a> {
    /// Each with the load balancer that brings the traffic.
    services: Vec<(&'a ManagedService, &'a Balancer<'a>)>,
    foreign: Vec<Listener>,
}

impl Security<'_> {
    /// After [`Self::add`], so that a Service leaves the old rules in the write that brings its new ones.
    pub fn retire_inherited(&mut self, builder: &mut Builder, balancers: &[Balancer; 2]) {
        let inherited = self.rules.starting_with(PREFIX);
        // Without a load balancer's document, there is no telling who else uses an address.
        if inherited.is_empty() || balancers.iter().any(|balancer| balancer.is_unread) {
            return;
        }
        let frontends = users_of_frontends(builder, balancers);
        for (name, rule) in inherited {
            if self.rules.found(&name).is_some_and(|found| found.is_malformed) {
                continue;
            }
            let on_nodes = if rule.denies() {
                users_of_nodes(builder, balancers)
            } else {
                users_of_node_ports(builder, balancers, rule)
            };
            let (mut staying, mut leavers) = (Vec::new(), BTreeSet::new());
            let mut remainders: BTreeMap<(Family, Vec<String>, Vec<String>), Vec<String>> = BTreeMap::new();
            for destination in rule.destinations() {
                let change = destination.parse().ok().and_then(|address| {
                    let family = Family::of(address);
                    let is_node = || builder.cluster.nodes.iter().any(|node| node.address(family) == Some(address));
                    let users = frontends.get(&address).or_else(|| is_node().then_some(&on_nodes))?;
                    Some((family, users, self.remainder(builder, rule, family, users)?))
                });
                let Some((family, users, allowed)) = change else {
                    staying.push(destination);
                    continue;
                };
                leavers.extend(users.services.iter().map(|(service, _)| service.name_prefix.clone()));
                for (sources, ports) in allowed {
                    remainders.entry((family, sources, ports)).or_default().push(destination.clone());
                }
            }
            if leavers.is_empty() {
                continue;
            }
            if staying.is_empty() {
                self.rules.remove(&name);
            } else {
                self.rules.set(&name, rule.clone().with_destinations(&staying));
            }
            for ((family, sources, ports), destinations) in remainders {
                let properties = SecurityRule::allow(rule.only_protocol(), &sources, &destinations, &ports);
                // Under its prefix, so that either controller cleans it up in turn.
                let name = format!("{PREFIX}allow_{family}_{}", hash(&json!(properties).to_string(), 16));
                if self.rules.has_room(&name, &properties) {
                    self.rules.set(&name, properties);
                }
            }
            let id = &builder.cluster.site.security_group;
            for name_prefix in &leavers {
                builder.notes(name_prefix).leftovers.insert(id.clone());
                builder.mark_affected(id, name_prefix);
            }
        }
    }

    /// What the rule should go on admitting at one destination. None if that is all that it does now.
    fn remainder(&self, builder: &Builder, rule: &SecurityRule, family: Family, users: &Users) -> Option<Allowed> {
        let is_done = |service: &ManagedService| self.served.contains(&service.name_prefix) || service.is_leaving();
        if users.services.is_empty() {
            return None;
        }
        if rule.denies() {
            // Until its load balancer rules have gone, a Service that leaves still needs to be shielded.
            let is_free = |(service, balancer): &(&ManagedService, &Balancer)| {
                self.served.contains(&service.name_prefix)
                    || service.is_leaving() && !balancer.knows(&service.name_prefix)
            };
            return (users.foreign.is_empty() && users.services.iter().all(is_free)).then(Allowed::new);
        }
        let (protocol, sources, ports) = (rule.only_protocol(), rule.sources(), rule.ports());
        let is_on_its_way = |service: &ManagedService| !is_done(service) && !builder.must_narrow(service);
        let mut allowed = Allowed::new();
        for port in &ports {
            let number: u16 = port.parse().ok()?;
            let is_foreign = users
                .foreign
                .iter()
                .any(|rule| rule.ports.contains(&number) && protocol.is_none_or(|p| rule.carries(p)));
            let user = users.services.iter().find(|(service, balancer)| {
                !is_done(service)
                    && !service.access.bars(balancer.side)
                    && open_ports(builder, balancer, service, protocol).contains(&number)
            });
            let admitted = match user {
                _ if is_foreign || users.services.iter().any(|(service, _)| is_on_its_way(service)) => sources.clone(),
                Some((service, _)) => service.access.clients.among(&sources, family),
                None => Vec::new(),
            };
            if !admitted.is_empty() {
                allowed.entry(admitted).or_default().push(port.clone());
            }
        }
        let is_whole = |(admitted, kept): (&Vec<String>, &Vec<String>)| {
            *kept == ports && canonical(&json!(admitted)) == canonical(&json!(sources))
        };
        (!allowed.iter().any(is_whole)).then_some(allowed)
    }
}

fn users_of_frontends<'a>(builder: &Builder<'a>, balancers: &'a [Balancer; 2]) -> BTreeMap<IpAddr, Users<'a>> {
    let mut all: BTreeMap<IpAddr, Users> = BTreeMap::new();
    for balancer in balancers {
        for (key, rule) in balancer.listeners() {
            let Some(address) = balancer.address(&rule.frontend) else { continue };
            let users = all.entry(address).or_default();
            match balancer.name_prefixes.get(key) {
                Some(name_prefix) => {
                    users.services.extend(builder.cluster.services.get(name_prefix).map(|service| (service, balancer)));
                }
                None => users.foreign.push(rule),
            }
        }
    }
    // An address stays in the rules after its frontend has gone, and an additional one never had any.
    for service in builder.cluster.services.values().filter(|service| !builder.misplaced.contains(&service.name_prefix))
    {
        let may_be_anothers = |address: &IpAddr| service.has_class && service.access.extra_ips.contains(address);
        for address in service.published.iter().filter(|address| !may_be_anothers(address)) {
            let users = all.entry(*address).or_default();
            if users.services.iter().all(|(user, _)| user.name_prefix != service.name_prefix) {
                users.services.push((service, home(balancers, service)));
            }
        }
    }
    all
}

/// Without floating IP a rule names the nodes, and its node ports tell whose it is.
fn users_of_node_ports<'a>(builder: &Builder<'a>, balancers: &'a [Balancer; 2], rule: &SecurityRule) -> Users<'a> {
    let ports: Vec<u16> = rule.ports().iter().filter_map(|port| port.parse().ok()).collect();
    let has_one = |service: &&ManagedService| {
        let existing = balancers
            .iter()
            .flat_map(|balancer| balancer.listeners_of(&service.name_prefix))
            .filter(|(_, rule)| !rule.floats);
        let existing = existing.map(|(_, rule)| rule.backend_port);
        service.node_ports.iter().copied().chain(existing).any(|port| ports.contains(&port))
    };
    let services = builder.cluster.services.values().filter(has_one).map(|service| (service, home(balancers, service)));
    Users { services: services.collect(), foreign: Vec::new() }
}

/// The rule that denies covers every port of the nodes, so nothing tells whose it is. Any Service that was taken over
/// may have asked for it, and any of the old controller's that does without floating IP may still need it.
fn users_of_nodes<'a>(builder: &Builder<'a>, balancers: &'a [Balancer; 2]) -> Users<'a> {
    let classless = || builder.cluster.services.values().filter(|service| !service.has_class);
    // There is no telling what a Service on another load balancer needs.
    if classless().any(|service| builder.misplaced.contains(&service.name_prefix)) {
        return Users::default();
    }
    let services = classless().filter(|service| {
        let mut rules = balancers.iter().flat_map(|balancer| balancer.listeners_of(&service.name_prefix));
        service.settings().is_some() || service.is_leaving() || rules.any(|(_, rule)| !rule.floats)
    });
    let of_the_old_controller = balancers
        .iter()
        .flat_map(Balancer::foreign_listeners)
        .filter(|(key, _)| NamePrefix::within(&key.name).is_some());
    Users {
        services: services.map(|service| (service, home(balancers, service))).collect(),
        foreign: of_the_old_controller.map(|(_, rule)| rule).filter(|rule| !rule.floats).collect(),
    }
}

/// The public load balancer, unless only the internal one knows the Service.
fn home<'a>([public, internal]: &'a [Balancer; 2], service: &ManagedService) -> &'a Balancer<'a> {
    if internal.knows(&service.name_prefix) && !public.knows(&service.name_prefix) { internal } else { public }
}
