//! A load balancer, and the parts that are written with its document.

use std::collections::BTreeMap;
use std::net::IpAddr;

use plimsoll_engine::Schema;
use plimsoll_engine::parts::List;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::backend_pool::{BackendPool, POOLS, PoolPatch};
use super::body::{Entry, Family, Reference};
use super::description::{Description, NETWORK, REPAIR, TAGS, shared};

pub static DESCRIPTION: Description = Description {
    schema: Schema::new(&[
        TAGS,
        REPAIR,
        shared("properties.frontendIPConfigurations", &List::BY_NAME),
        shared("properties.backendAddressPools", &POOLS),
        shared("properties.probes", &List::BY_NAME),
        shared("properties.loadBalancingRules", &List::BY_NAME),
    ]),
    links: Some("publicIPAddress"),
    ..Description::of::<LoadBalancer>("load balancer", NETWORK, "loadBalancers")
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancer {
    #[serde(rename = "frontendIPConfigurations")]
    pub frontends: Vec<Entry<Frontend>>,
    #[serde(rename = "backendAddressPools")]
    pub pools: Vec<Entry<BackendPool>>,
    pub probes: Vec<Entry<Probe>>,
    #[serde(rename = "loadBalancingRules")]
    pub rules: Vec<Entry<Rule>>,
    inbound_nat_rules: Vec<Entry<Rule>>,
    inbound_nat_pools: Vec<Entry<Rule>>,
    outbound_rules: Vec<Entry<Rule>>,
}

impl LoadBalancer {
    pub fn rules_of_every_kind(&self) -> impl Iterator<Item = (Key, &Entry<Rule>)> {
        keyed(PartKind::Rule, &self.rules)
            .chain(keyed(PartKind::NatRule, &self.inbound_nat_rules))
            .chain(keyed(PartKind::NatPool, &self.inbound_nat_pools))
            .chain(keyed(PartKind::OutboundRule, &self.outbound_rules))
    }

    /// Every part, as Azure sent it.
    pub fn parts(&self) -> impl Iterator<Item = (Key, &Value)> {
        let rules = self.rules_of_every_kind().map(|(key, part)| (key, &part.json));
        rules
            .chain(keyed(PartKind::Frontend, &self.frontends).map(|(key, part)| (key, &part.json)))
            .chain(keyed(PartKind::Pool, &self.pools).map(|(key, part)| (key, &part.json)))
            .chain(keyed(PartKind::Probe, &self.probes).map(|(key, part)| (key, &part.json)))
    }

    /// Of the frontends and the load balancing rules.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.frontends.iter().map(|part| &*part.name).chain(self.rules.iter().map(|part| &*part.name))
    }
}

pub fn keyed<P>(kind: PartKind, parts: &[Entry<P>]) -> impl Iterator<Item = (Key, &Entry<P>)> {
    parts.iter().map(move |part| (Key::new(kind, &part.name), part))
}

/// In JSON and in ids, it is the name of the part's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize)]
#[serde(into = "&'static str")]
pub enum PartKind {
    #[strum(serialize = "frontendIPConfigurations")]
    Frontend,
    #[strum(serialize = "backendAddressPools")]
    Pool,
    #[strum(serialize = "probes")]
    Probe,
    #[strum(serialize = "loadBalancingRules")]
    Rule,
    #[strum(serialize = "inboundNatRules")]
    NatRule,
    #[strum(serialize = "inboundNatPools")]
    NatPool,
    #[strum(serialize = "outboundRules")]
    OutboundRule,
}

/// A part's kind, and its name in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: PartKind,
    pub name: String,
}

impl Key {
    pub fn new(kind: PartKind, name: &str) -> Self {
        Self { kind, name: name.to_lowercase() }
    }
}

/// Changes to the parts, by their names. None removes one.
pub type LoadBalancerPatch = BTreeMap<PartKind, BTreeMap<String, Option<PartPatch>>>;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum PartPatch {
    /// It only has to exist.
    Exists {},
    Frontend {
        properties: Frontend,
        #[serde(skip_serializing_if = "Option::is_none")]
        zones: Option<Vec<String>>,
    },
    Pool {
        properties: PoolPatch,
    },
    Probe {
        properties: Probe,
    },
    Rule {
        properties: Rule,
    },
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Frontend {
    #[serde(rename = "publicIPAddress")]
    pub public_ip: Option<Reference>,
    pub subnet: Option<Reference>,
    #[serde(rename = "privateIPAddress")]
    pub private_ip: Option<String>,
    #[serde(rename = "privateIPAddressVersion")]
    pub version: Option<String>,
    #[serde(rename = "privateIPAllocationMethod")]
    pub allocation_method: Option<String>,
}

impl Frontend {
    pub fn private_address(&self) -> Option<IpAddr> {
        self.private_ip.as_ref()?.parse().ok()
    }

    /// Of the private address.
    pub fn family(&self) -> Family {
        Family::named(self.version.as_deref())
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub protocol: String,
    pub port: u16,
    pub request_path: Option<String>,
    pub interval_in_seconds: u16,
    pub probe_threshold: u16,
}

/// A load balancing rule. NAT rules, NAT pools and outbound rules are read as one too, and are never written.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub protocol: String,
    /// 0 for all.
    pub frontend_port: Option<u16>,
    pub backend_port: u16,
    #[serde(rename = "frontendIPConfiguration")]
    pub frontend: Option<Reference>,
    /// Azure returns both this and the list, and refuses a change to just one.
    #[serde(rename = "backendAddressPool")]
    pub pool: Option<Reference>,
    #[serde(rename = "backendAddressPools")]
    pub pools: Vec<Reference>,
    pub probe: Option<Reference>,
    #[serde(rename = "enableFloatingIP")]
    pub enable_floating_ip: bool,
    pub enable_tcp_reset: bool,
    pub idle_timeout_in_minutes: u16,
    pub load_distribution: String,
    pub disable_outbound_snat: bool,
    #[serde(skip_serializing)]
    pub frontend_port_range_start: Option<u16>,
    #[serde(skip_serializing)]
    pub frontend_port_range_end: Option<u16>,
    #[serde(rename = "frontendIPConfigurations", skip_serializing)]
    pub outbound_frontends: Vec<Reference>,
}

impl Rule {
    /// The parts that it refers to.
    pub fn uses(&self) -> impl Iterator<Item = Key> {
        let frontends = self.frontend.iter().chain(&self.outbound_frontends).map(|part| (PartKind::Frontend, part));
        let pools = self.pool.iter().chain(&self.pools).map(|part| (PartKind::Pool, part));
        let probe = self.probe.iter().map(|part| (PartKind::Probe, part));
        frontends.chain(pools).chain(probe).map(|(kind, part)| Key::new(kind, part.name()))
    }

    pub fn refers_to(&self, part: &Key) -> bool {
        self.uses().any(|used| used == *part)
    }
}
