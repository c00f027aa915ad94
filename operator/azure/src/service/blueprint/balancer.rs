//! A load balancer's parts as they were found, and whose each is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use plimsoll_engine::parts::List;
use plimsoll_service::Side;
use serde_json::{Value, json};

use crate::resources::{
    BackendPool, Entry, Family, Frontend, Key, LoadBalancer, PartKind, PartPatch, PrivateLink, PublicIp, Resource,
    Rule, canonical, keyed,
};
use crate::service::backend::is_node_pool;
use crate::service::cluster::Cluster;
use crate::service::listener::Listener;
use crate::service::managed::ManagedService;
use crate::service::names::NamePrefix;
use crate::{Documents, Id};

const UPSTREAM_SHARED_PROBE: &str = "cluster-service-shared-health-probe";

/// A part that is asked for.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: PartKind,
    pub name: String,
    pub patch: PartPatch,
}

impl Part {
    pub fn key(&self) -> Key {
        Key::new(self.kind, &self.name)
    }
}

pub struct Balancer<'a> {
    pub side: Side,
    pub id: &'a Id,
    pub document: Option<&'a Resource<LoadBalancer>>,
    /// Whether it may exist although there is no document.
    pub is_unread: bool,
    pub parts: BTreeMap<Key, &'a Value>,
    pub frontends: BTreeMap<Key, &'a Entry<Frontend>>,
    /// Of every kind.
    pub rules: BTreeMap<Key, &'a Entry<Rule>>,
    /// The parts that are ours, each with the Service that it was made for.
    pub name_prefixes: BTreeMap<Key, NamePrefix>,
    /// The Private Link services, by their frontends.
    pub links: BTreeMap<Key, (&'a Id, &'a Resource<PrivateLink>)>,
    pools: BTreeMap<Key, &'a Entry<BackendPool>>,
    /// Of the frontends.
    addresses: BTreeMap<Key, IpAddr>,
}

impl<'a> Balancer<'a> {
    pub fn new(cluster: &Cluster<'a>, found: &'a Documents, side: Side) -> Self {
        let id = cluster.site.balancer(side);
        let document = found.get::<LoadBalancer>(id);
        let body = || document.into_iter().map(|document| &document.properties);
        let parts: BTreeMap<Key, &Value> = body().flat_map(LoadBalancer::parts).collect();
        let rules: BTreeMap<Key, &Entry<Rule>> = body().flat_map(LoadBalancer::rules_of_every_kind).collect();
        let frontends: BTreeMap<_, _> = body().flat_map(|body| keyed(PartKind::Frontend, &body.frontends)).collect();
        let pools = body().flat_map(|body| keyed(PartKind::Pool, &body.pools)).collect();
        let address = |frontend: &Frontend| match &frontend.public_ip {
            Some(ip) => found.get::<PublicIp>(&Id::of(ip)?)?.properties.address(),
            None => frontend.private_address(),
        };
        let addresses: BTreeMap<Key, IpAddr> =
            frontends.iter().filter_map(|(key, part)| Some((key.clone(), address(&part.properties)?))).collect();

        let is_editable = |kind| matches!(kind, PartKind::Frontend | PartKind::Pool | PartKind::Probe | PartKind::Rule);
        let editable = parts.keys().filter(|key| is_editable(key.kind));
        let mut name_prefixes: BTreeMap<Key, NamePrefix> =
            editable.filter_map(|key| Some((key.clone(), cluster.name_prefix_of(&key.name)?))).collect();
        // A pool of pods has no mark, nor has what was taken over. The rules on them tell whose they are.
        let ours = name_prefixes.keys().filter_map(|key| rules.get(key));
        let used = ours.flat_map(|rule| rule.properties.uses());
        let used: Vec<Key> =
            used.filter(|key| parts.contains_key(key) && !is_node_pool(cluster.site, &key.name)).collect();
        let made_for =
            |name: &str| NamePrefix::within(name).or((name == UPSTREAM_SHARED_PROBE).then(NamePrefix::of_nobody));
        name_prefixes.extend(used.into_iter().filter_map(|key| Some((key.clone(), made_for(&key.name)?))));
        // A link keeps such a frontend for longer than the rules of the Service that leaves it.
        for service in cluster.services.values().filter(|it| it.is_leaving() && !it.records.links.is_empty()) {
            let published = addresses.iter().filter(|(_, address)| service.published.contains(address));
            for (key, _) in published.filter(|(key, _)| NamePrefix::within(&key.name).is_some()) {
                name_prefixes.entry(key.clone()).or_insert_with(|| service.name_prefix.clone());
            }
        }
        let links = found.all::<PrivateLink>().flat_map(|link| {
            let own = link.1.properties.frontends.iter().filter(|frontend| Id::of(frontend).as_ref() == Some(id));
            own.map(move |frontend| (Key::new(PartKind::Frontend, frontend.name()), link))
        });
        let links = links.collect();
        let is_unread = found.unread.contains_key(id);
        Self { side, id, document, is_unread, parts, frontends, rules, name_prefixes, links, pools, addresses }
    }

    pub fn etag(&self) -> &'a str {
        self.document.and_then(|document| document.etag.as_deref()).unwrap_or_default()
    }

    pub fn pool(&self, name: &str) -> Option<&'a Entry<BackendPool>> {
        self.pools.get(&Key::new(PartKind::Pool, name)).copied()
    }

    pub fn rules_of_kind(&self, kind: PartKind) -> impl Iterator<Item = (&Key, &'a Rule)> {
        starting_with(&self.rules, Key::new(kind, "")).map(|(key, rule)| (key, &rule.properties))
    }

    /// The load balancing rules that were made for a Service.
    pub fn rules_of<'s>(&'s self, name_prefix: &NamePrefix) -> impl Iterator<Item = (&'s Key, &'a Rule)> + use<'s, 'a> {
        let start = Key::new(PartKind::Rule, &name_prefix.to_string());
        starting_with(&self.rules, start).map(|(key, rule)| (key, &rule.properties))
    }

    pub fn frontends_of<'s>(
        &'s self,
        name_prefix: &NamePrefix,
    ) -> impl Iterator<Item = (&'s Key, &'a Entry<Frontend>)> + use<'s, 'a> {
        starting_with(&self.frontends, Key::new(PartKind::Frontend, &name_prefix.to_string()))
    }

    /// What the Service's rules refer to.
    pub fn used_by(&self, name_prefix: &NamePrefix) -> BTreeSet<Key> {
        self.rules_of(name_prefix).flat_map(|(_, rule)| rule.uses()).collect()
    }

    /// Our last part goes with the load balancer itself, so one without any part is as someone else has left it.
    pub fn may_be_our_write(&self) -> bool {
        !self.parts.is_empty()
    }

    pub fn knows(&self, name_prefix: &NamePrefix) -> bool {
        self.rules_of(name_prefix).next().is_some() || self.frontends_of(name_prefix).next().is_some()
    }

    /// Whether one of the Service's published addresses is on this load balancer.
    pub fn serves(&self, service: &ManagedService) -> bool {
        self.published_by(service).next().is_some()
    }

    /// The frontends that hold the Service's published addresses.
    pub fn published_by<'s>(&'s self, service: &'s ManagedService) -> impl Iterator<Item = &'s Key> {
        self.addresses.iter().filter(|(_, address)| service.published.contains(address)).map(|(key, _)| key)
    }

    pub fn address(&self, frontend: &Key) -> Option<IpAddr> {
        self.addresses.get(frontend).copied()
    }

    pub fn frontend_at(&self, address: IpAddr) -> Option<&Key> {
        self.addresses.iter().find(|(_, held)| **held == address).map(|(key, _)| key)
    }

    /// Everyone's, NAT rules included.
    pub fn listeners(&self) -> impl Iterator<Item = (&Key, Listener)> {
        self.rules.iter().filter_map(|(key, rule)| Some((key, Listener::of(&rule.properties)?)))
    }

    /// Those of the rules that are not ours.
    pub fn foreign_listeners(&self) -> impl Iterator<Item = (&Key, Listener)> {
        self.listeners().filter(|(key, _)| !self.name_prefixes.contains_key(key))
    }

    pub fn listeners_of<'s>(&'s self, name_prefix: &'s NamePrefix) -> impl Iterator<Item = (&'s Key, Listener)> {
        self.rules_of(name_prefix).filter_map(|(key, rule)| Some((key, Listener::of(rule)?)))
    }

    /// The Service's rules for ports and families that its newest spec does not have.
    pub fn withdrawn<'s>(&'s self, service: &'s ManagedService) -> Vec<&'s Key> {
        let is_wanted = |rule: &Listener| {
            let family = self.address(&rule.frontend).map(Family::of);
            service.access.allows(rule) && family.is_none_or(|family| service.families.contains(&family))
        };
        self.listeners_of(&service.name_prefix).filter(|(_, rule)| !is_wanted(rule)).map(|(key, _)| key).collect()
    }

    /// Azure then wants the frontend's other rules to do without outbound SNAT.
    pub fn has_outbound_rule(&self, frontend: &Key) -> bool {
        self.rules_of_kind(PartKind::OutboundRule).any(|(_, rule)| rule.refers_to(frontend))
    }

    pub fn has(&self, part: &Part) -> bool {
        List::BY_NAME.edit(self.parts.get(&part.key()).copied(), &json!(part.patch), canonical).is_none()
    }
}

fn starting_with<P: Copy>(parts: &BTreeMap<Key, P>, start: Key) -> impl Iterator<Item = (&Key, P)> {
    let rest = parts.range(start.clone()..).map(|(key, part)| (key, *part));
    rest.take_while(move |(key, _)| key.kind == start.kind && key.name.starts_with(&start.name))
}
