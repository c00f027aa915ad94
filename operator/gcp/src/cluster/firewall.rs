//! Firewall rules: the built-in ones, and the user's.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;
use plimsoll_crds::{Direction, FirewallRule, FirewallTraffic, NetworkSpec, Scheme};
use plimsoll_engine::{Output, Wanted};
use serde_json::Value;

use super::placement::Placement;
use super::ports::Port;
use super::validation::declared_rules;
use super::{Layout, NeededRule, Settings};
use crate::kinds::firewall::Traffic;
use crate::kinds::{Firewall, Subnet};
use crate::names::{self, MAX_LENGTH};
use crate::{Id, Role};

/// Where Google's health checks and its global proxies connect from.
pub(super) const GOOGLE_FRONT_ENDS: [&str; 2] = ["35.191.0.0/16", "130.211.0.0/22"];
pub(super) const EVERYWHERE: &str = "0.0.0.0/0";
const DEFAULT_DESCRIPTION: &str = "Created by Cluster API GCP Provider";

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum BuiltIn {
    Healthchecks,
    Cluster,
    ApiClients,
}

impl BuiltIn {
    pub const ALL: [Self; 3] = [Self::Healthchecks, Self::Cluster, Self::ApiClients];

    pub fn id(self, layout: &Layout) -> Id {
        layout.firewall(&format!("allow-{}-{self}", layout.cluster))
    }
}

/// Adds the rules that are ours to manage, and describes the rest for whoever must create them.
/// `internal_port` is the one on which the internal load balancer offers the API.
pub(super) fn add(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    placement: Option<&Placement>,
    internal_port: u16,
) -> Vec<NeededRule> {
    let Settings { layout, network, .. } = settings;
    let mut left_to_others = Vec::new();
    for rule in BuiltIn::ALL {
        let Some(body) = built_in(rule, settings, placement.and_then(|placement| placement.range), internal_port)
        else {
            continue;
        };
        let lacks_source = body.source_ranges.is_empty() && body.source_tags.is_empty();
        let source_subnet = placement.filter(|_| lacks_source).map(|placement| placement.subnet.clone());
        if !settings.manages_built_in_rules() {
            left_to_others.push(NeededRule { name: rule.id(layout).name.clone(), body, source_subnet });
            continue;
        }
        let node = wanted.manage(rule.id(layout), marked(settings, body, None));
        if let Some(subnet) = source_subnet {
            node.take(Firewall::SOURCE_RANGES, Output { of: subnet, path: Subnet::PRIMARY_RANGE });
        }
    }
    for (id, rule) in user_rules(layout, network) {
        if settings.may_write_rules() {
            let description = rule.description.as_deref().unwrap_or(DEFAULT_DESCRIPTION);
            wanted.manage(id, marked(settings, user_body(rule), Some(description)));
        } else {
            left_to_others.push(NeededRule { name: id.name.clone(), body: user_body(rule), source_subnet: None });
        }
    }
    left_to_others
}

/// A rule as the cluster's own, in its network.
pub(super) fn marked(settings: &Settings, body: Firewall, description: Option<&str>) -> Value {
    Firewall { network: settings.location().network().into(), description: settings.mark.after(description), ..body }
        .into()
}

/// A rule that admits these sources to the API server and to the `additional` ports.
pub(super) fn to_control_plane<'a>(
    settings: &Settings,
    source_ranges: Vec<String>,
    api_port: u16,
    additional: impl Iterator<Item = &'a Port>,
) -> Firewall {
    let ports: BTreeSet<u16> = additional.map(|port| port.number).chain([api_port]).collect();
    let target_tags = vec![Role::ControlPlane.tag(&settings.layout.cluster)];
    Firewall { source_ranges, target_tags, ..ingress("tcp", Some(ports.iter().map(u16::to_string).collect())) }
}

fn ingress(protocol: &str, ports: Option<Vec<String>>) -> Firewall {
    Firewall {
        direction: "INGRESS".into(),
        allowed: vec![Traffic { protocol: protocol.into(), ports }],
        ..Firewall::default()
    }
}

/// Every rule that this spec could have made.
pub(super) fn ids(layout: &Layout, network: &NetworkSpec) -> Vec<Id> {
    let built_in = BuiltIn::ALL.map(|rule| rule.id(layout));
    built_in.into_iter().chain(user_rules(layout, network).into_keys()).collect()
}

/// The rules that this spec makes.
pub(super) fn managed_ids(settings: &Settings) -> Vec<Id> {
    let mut wanted = Wanted::default();
    add(&mut wanted, settings, None, settings.passthrough_port);
    wanted.ids().cloned().collect()
}

fn built_in(
    rule: BuiltIn,
    settings: &Settings,
    balancer_range: Option<Ipv4Net>,
    internal_port: u16,
) -> Option<Firewall> {
    match rule {
        BuiltIn::Healthchecks => (!settings.schemes.is_empty()).then(|| {
            let sources = GOOGLE_FRONT_ENDS.map(String::from).into();
            to_control_plane(settings, sources, settings.backend_port, settings.ports.iter())
        }),
        BuiltIn::Cluster => {
            let tags = Vec::from([Role::ControlPlane, Role::Node].map(|role| role.tag(&settings.layout.cluster)));
            Some(Firewall { source_tags: tags.clone(), target_tags: tags, ..ingress("all", None) })
        }
        // A passthrough keeps the client's address, so clients need a rule of their own.
        BuiltIn::ApiClients => settings.has_load_balancer(Scheme::Internal).then(|| {
            let sources = match &settings.internal.allowed_source_ranges[..] {
                [] => balancer_range.iter().map(Ipv4Net::to_string).collect(),
                ranges => ranges.to_vec(),
            };
            to_control_plane(settings, sources, internal_port, settings.ports_on(Scheme::Internal))
        }),
    }
}

/// The user's rules under CAPG's names. Where two would get one name, the later ones get a hash.
fn user_rules<'a>(layout: &Layout, network: &'a NetworkSpec) -> BTreeMap<Id, &'a FirewallRule> {
    let cluster = &layout.cluster;
    let mut rules = BTreeMap::new();
    for rule in declared_rules(network) {
        let full = match (&rule.name, rule.direction) {
            (Some(name), _) if name.starts_with(cluster) => name.clone(),
            (Some(name), _) => format!("{cluster}-{name}"),
            (None, Direction::Ingress) => format!("{cluster}-ingress"),
            (None, Direction::Egress) => format!("{cluster}-egress"),
        };
        let cut: String = full.chars().take(MAX_LENGTH).collect();
        let mut id = layout.firewall(cut.strip_suffix('-').unwrap_or(&cut));
        if rules.contains_key(&id) || BuiltIn::ALL.iter().any(|built_in| built_in.id(layout) == id) {
            let identity = rule.name.clone().unwrap_or_else(|| Value::from(user_body(rule)).to_string());
            id = layout.firewall(&names::hashed(&full, &identity));
        }
        rules.insert(id, rule);
    }
    rules
}

fn user_body(rule: &FirewallRule) -> Firewall {
    let traffic = |list: &[FirewallTraffic]| {
        let entry = |t: &FirewallTraffic| Traffic {
            protocol: t.protocol.to_string().to_lowercase(),
            ports: Some(t.ports.clone()),
        };
        list.iter().map(entry).collect()
    };
    let mut body = Firewall {
        direction: rule.direction.to_string().to_uppercase(),
        priority: Some(rule.priority.into()),
        allowed: traffic(&rule.allowed),
        denied: traffic(&rule.denied),
        source_ranges: rule.source_ranges.clone(),
        destination_ranges: rule.destination_ranges.clone(),
        source_tags: rule.source_tags.clone(),
        target_tags: rule.target_tags.clone(),
        ..Firewall::default()
    };
    // Compute fills in these defaults itself; spelling them out keeps the two sides equal.
    match rule.direction {
        Direction::Ingress if rule.source_ranges.is_empty() && rule.source_tags.is_empty() => {
            body.source_ranges.push(EVERYWHERE.into());
        }
        Direction::Egress if rule.destination_ranges.is_empty() => body.destination_ranges.push(EVERYWHERE.into()),
        Direction::Ingress | Direction::Egress => {}
    }
    body
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The name of a second rule without one is a hash of this text, so it must never change.
    #[test]
    fn a_users_rule_keeps_its_json() {
        let rule = serde_json::from_value(json!({"allowed": [{"IPProtocol": "TCP"}], "priority": 7})).unwrap();
        let expected = r#"{"allowed":[{"IPProtocol":"tcp","ports":[]}],"direction":"INGRESS","priority":7,"sourceRanges":["0.0.0.0/0"]}"#;
        assert_eq!(Value::from(user_body(&rule)).to_string(), expected);
    }
}
