//! The security rules of one Service.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::PoolType;
use crate::resources::{Family, Protocol, SecurityRule};
use crate::service::backend::{Delivery, pool_name};
use crate::service::blueprint::balancer::Balancer;
use crate::service::blueprint::builder::Builder;
use crate::service::blueprint::claim::foreign_members;
use crate::service::blueprint::desired::Route;
use crate::service::managed::ManagedService;
use crate::service::spec::clients::Clients;
use crate::service::spec::ports::Forwarding;

/// Short, since a name has up to 80 characters.
const TEMPORARY: &str = "-tmp-";
const TO_FRONTEND: &str = "vip";

/// What a rule is for. Its name says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    #[strum(to_string = "allow{0}")]
    Allow(usize),
    Deny,
    Probes,
    /// Denies an address's other ports.
    Unused,
    /// Denies ports that the Service had.
    Removed,
}

impl Purpose {
    pub fn is_in(self, name: &str) -> bool {
        name.contains(&format!("-{self}-"))
    }
}

pub struct OwnRule {
    pub purpose: Purpose,
    pub name: String,
    /// Without a priority.
    pub properties: SecurityRule,
}

impl OwnRule {
    /// The protocol and the family set it apart from the Service's other rules of this purpose.
    pub fn new(
        (builder, balancer, service): (&Builder, &Balancer, &ManagedService),
        purpose: Purpose,
        (protocol, family): (Protocol, Family),
        mut properties: SecurityRule,
    ) -> Self {
        properties.description = Some(format!("Plimsoll: {}", service.title));
        let detail = format!("{}-{purpose}-{protocol}{}", balancer.side, family.suffix());
        Self { purpose, name: builder.cluster.owner.name(&service.name_prefix, detail), properties }
    }

    /// The same, for as long as the load balancer takes no write.
    pub fn temporary(self, delivery: Delivery) -> Self {
        let way = if delivery == Delivery::Floating { TO_FRONTEND } else { "node" };
        Self { name: format!("{}{TEMPORARY}{way}", self.name), ..self }
    }
}

pub fn is_temporary(name: &str) -> bool {
    name.contains(TEMPORARY)
}

/// Whether a temporary rule is for a frontend's address, and not for those of nodes or pods.
pub fn is_for_a_frontend(name: &str) -> bool {
    name.ends_with(TO_FRONTEND)
}

pub fn rules(builder: &Builder, balancer: &Balancer, service: &ManagedService, route: &Route) -> Vec<OwnRule> {
    let destinations: Vec<String> =
        destinations(builder, balancer, service, route).iter().map(IpAddr::to_string).collect();
    let clients = clients(builder, balancer, service, route.delivery);
    let allowed = clients.sources(route.family, balancer.side).into_iter().enumerate();
    let mut purposes: Vec<_> = allowed.map(|(position, sources)| (Purpose::Allow(position), sources)).collect();
    if clients.denies_others {
        purposes.push((Purpose::Deny, Vec::new()));
        // Probes go to the node port too.
        if route.delivery == Delivery::NodePort {
            purposes.push((Purpose::Probes, vec!["AzureLoadBalancer".to_owned()]));
        }
    }
    let mut ports: BTreeMap<Protocol, BTreeSet<String>> = BTreeMap::new();
    for (protocol, port) in route.ports.iter().filter(|_| !destinations.is_empty()) {
        ports.entry(*protocol).or_default().insert(port.to_string());
    }

    // The load balancer then passes on every port, not only those that the Service lists.
    let takes_all = (service.access.forwarding, route.delivery) == (Forwarding::AllPorts, Delivery::Floating);
    let mut rules = Vec::new();
    for (protocol, ports) in ports {
        let ports: Vec<String> = ports.into_iter().collect();
        for (purpose, sources) in &purposes {
            let properties = match purpose {
                Purpose::Deny if takes_all => SecurityRule::deny(None, &destinations, &["*".to_owned()]),
                Purpose::Deny => SecurityRule::deny(Some(protocol), &destinations, &ports),
                _ => SecurityRule::allow(Some(protocol), sources, &destinations, &ports),
            };
            rules.push(OwnRule::new((builder, balancer, service), *purpose, (protocol, route.family), properties));
        }
    }
    rules
}

/// Without floating IP both sides deliver to the same ports, so a rule for the internal side would also let in what
/// comes through the public one. Without the load balancer's document, the published address may be the public one.
pub fn clients<'t>(
    builder: &Builder,
    balancer: &Balancer,
    service: &'t ManagedService,
    delivery: Delivery,
) -> Cow<'t, Clients> {
    let is_shared = delivery != Delivery::Floating || balancer.is_unread;
    let clients = &service.access.clients;
    if is_shared && builder.exposed.contains(&service.name_prefix) {
        Cow::Owned(clients.private())
    } else {
        Cow::Borrowed(clients)
    }
}

fn destinations(builder: &Builder, balancer: &Balancer, service: &ManagedService, route: &Route) -> BTreeSet<IpAddr> {
    let mut all = match route.delivery {
        Delivery::Floating => route.address.into_iter().collect(),
        Delivery::NodePort | Delivery::TargetPort => receivers(builder, balancer, service, route.family),
    };
    all.extend(service.access.extra_ips.iter().filter(|address| Family::of(**address) == route.family));
    all
}

/// The nodes or pods that packets are addressed to without floating IP. One stays until it has left the pool.
pub fn receivers(builder: &Builder, balancer: &Balancer, service: &ManagedService, family: Family) -> BTreeSet<IpAddr> {
    let site = builder.cluster.site;
    let mut all: BTreeSet<IpAddr> = if site.pool_type == PoolType::PodIp {
        service.pods.addresses.clone()
    } else {
        builder.cluster.eligible_nodes().filter_map(|node| node.address(family)).collect()
    };
    let pool = pool_name(site, service, family);
    let listed = balancer.pool(&pool).map(|found| found.properties.addresses()).unwrap_or_default();
    let foreign = foreign_members(builder.cluster, balancer, &pool);
    all.extend(listed.into_keys().filter(|address| !foreign.contains(address)));
    all
}
