//! The security rules of one Service.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::Value;

use super::fields::{any, inbound};
use crate::PoolType;
use crate::kinds::POOLS;
use crate::service::Tenant;
use crate::service::backend::{Delivery, backend, is_our_member};
use crate::service::clients::Clients;
use crate::service::draft::Draft;
use crate::service::names::Family;
use crate::service::order::Lane;
use crate::service::pools::addresses_in;
use crate::service::ports::{Forwarding, Protocol};
use crate::service::sheet::Sheet;

/// Short, since a name has up to 80 characters.
const STAND_IN: &str = "-tmp-";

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

pub struct Rule {
    pub purpose: Purpose,
    pub name: String,
    /// Without a priority.
    pub properties: Value,
}

impl Rule {
    /// `about` is the protocol and the family that set it apart from the Service's other rules of this purpose.
    pub fn new(
        (draft, sheet, tenant): (&Draft, &Sheet, &Tenant),
        purpose: Purpose,
        (protocol, family): (Protocol, Family),
        mut properties: Value,
    ) -> Self {
        properties["description"] = format!("Plimsoll: {}", tenant.title).into();
        let detail = format!("{}-{purpose}-{protocol}{}", sheet.side, family.suffix());
        Self { purpose, name: draft.cluster.owner.name(&tenant.stem, detail), properties }
    }

    /// The same, for as long as the load balancer takes no write.
    pub fn standing_in(self, delivery: Delivery) -> Self {
        let way = if delivery == Delivery::Floating { "vip" } else { "node" };
        Self { name: format!("{}{STAND_IN}{way}", self.name), ..self }
    }
}

pub fn is_stand_in(name: &str) -> bool {
    name.contains(STAND_IN)
}

pub fn rules(draft: &Draft, sheet: &Sheet, tenant: &Tenant, lane: &Lane) -> Vec<Rule> {
    let destinations: Vec<String> = destinations(draft, sheet, tenant, lane).iter().map(IpAddr::to_string).collect();
    let clients = clients(draft, sheet, tenant, lane.delivery);
    let allowed = clients.sources(lane.family, sheet.side).into_iter().enumerate();
    let mut purposes: Vec<_> = allowed.map(|(position, sources)| (Purpose::Allow(position), sources)).collect();
    if clients.denies_others {
        purposes.push((Purpose::Deny, any()));
        // Probes go to the node port too.
        if lane.delivery == Delivery::NodePort {
            purposes.push((Purpose::Probes, vec!["AzureLoadBalancer".to_owned()]));
        }
    }
    let mut ports: BTreeMap<Protocol, BTreeSet<String>> = BTreeMap::new();
    for (protocol, port) in lane.ports.iter().filter(|_| !destinations.is_empty()) {
        ports.entry(*protocol).or_default().insert(port.to_string());
    }

    // The load balancer then passes on every port, not only those that the Service lists.
    let takes_all = (tenant.access.forwarding, lane.delivery) == (Forwarding::AllPorts, Delivery::Floating);
    let mut rules = Vec::new();
    for (protocol, ports) in ports {
        let ports: Vec<String> = ports.into_iter().collect();
        for (purpose, sources) in &purposes {
            let properties = match purpose {
                Purpose::Deny if takes_all => inbound("Deny", None, [sources, &destinations, &any()]),
                Purpose::Deny => inbound("Deny", Some(protocol), [sources, &destinations, &ports]),
                _ => inbound("Allow", Some(protocol), [sources, &destinations, &ports]),
            };
            rules.push(Rule::new((draft, sheet, tenant), *purpose, (protocol, lane.family), properties));
        }
    }
    rules
}

/// Without floating IP both sides deliver to the same ports, so a rule for the internal side would also let in what
/// comes through the public one. Without the load balancer's document, the published address may be the public one.
pub fn clients<'t>(draft: &Draft, sheet: &Sheet, tenant: &'t Tenant, delivery: Delivery) -> Cow<'t, Clients> {
    let is_shared = delivery != Delivery::Floating || draft.survey.unread.contains(sheet.id);
    let clients = &tenant.access.clients;
    if is_shared && draft.exposed.contains(&tenant.stem) {
        Cow::Owned(clients.private())
    } else {
        Cow::Borrowed(clients)
    }
}

fn destinations(draft: &Draft, sheet: &Sheet, tenant: &Tenant, lane: &Lane) -> BTreeSet<IpAddr> {
    let mut all = match lane.delivery {
        Delivery::Floating => lane.address.into_iter().collect(),
        Delivery::NodePort | Delivery::TargetPort => receivers(draft, sheet, tenant, lane.family),
    };
    all.extend(tenant.access.extra_ips.iter().filter(|address| Family::of(**address) == lane.family));
    all
}

/// The nodes or pods that packets are addressed to without floating IP. One stays until it has left the pool.
pub fn receivers(draft: &Draft, sheet: &Sheet, tenant: &Tenant, family: Family) -> BTreeSet<IpAddr> {
    let site = draft.cluster.site;
    let mut all: BTreeSet<IpAddr> = if site.pool_type == PoolType::PodIp {
        tenant.pods.addresses.clone()
    } else {
        draft.cluster.eligible_hosts().filter_map(|host| host.address(family)).collect()
    };
    let pool = backend(site.pool_type).pool(site, tenant, family);
    let listed = sheet.get(POOLS, &pool).map(addresses_in).unwrap_or_default().into_iter();
    all.extend(
        listed
            .filter(|(address, name)| is_our_member(draft.cluster, &pool, *address, name))
            .map(|(address, _)| address),
    );
    all
}
