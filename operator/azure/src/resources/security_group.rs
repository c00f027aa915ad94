//! A network security group and its rules.

use std::net::IpAddr;

use plimsoll_engine::Schema;
use plimsoll_engine::parts::List;
use serde::{Deserialize, Serialize};

use super::body::{Entry, Protocol};
use super::description::{Description, NETWORK, REPAIR, TAGS, shared};

pub static DESCRIPTION: Description = Description {
    schema: Schema::new(&[TAGS, REPAIR, shared("properties.securityRules", &List::BY_NAME)]),
    ..Description::of::<SecurityGroup>("security group", NETWORK, "networkSecurityGroups")
};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityGroup<L = Vec<Entry<SecurityRule>>> {
    pub security_rules: L,
}

/// Each list has a singular and a plural field, of which only one may be set.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityRule {
    pub direction: String,
    pub access: String,
    pub protocol: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    source_address_prefix: Option<String>,
    source_address_prefixes: Option<Vec<String>>,
    source_port_range: Option<String>,
    source_port_ranges: Option<Vec<String>>,
    destination_address_prefix: Option<String>,
    destination_address_prefixes: Option<Vec<String>>,
    destination_port_range: Option<String>,
    destination_port_ranges: Option<Vec<String>>,
}

impl SecurityRule {
    /// Without a priority. No protocol means any.
    pub fn allow(protocol: Option<Protocol>, sources: &[String], destinations: &[String], ports: &[String]) -> Self {
        let protocol = protocol.filter(|protocol| Protocol::FILTERED.contains(protocol));
        let rule = Self {
            direction: "Inbound".to_owned(),
            access: "Allow".to_owned(),
            protocol: protocol.map_or("*".to_owned(), |protocol| protocol.to_string()),
            source_port_range: Some("*".to_owned()),
            ..Self::default()
        };
        rule.with_sources(sources).with_destinations(destinations).with_ports(ports)
    }

    /// The same, for every source.
    pub fn deny(protocol: Option<Protocol>, destinations: &[String], ports: &[String]) -> Self {
        Self { access: "Deny".to_owned(), ..Self::allow(protocol, &["*".to_owned()], destinations, ports) }
    }

    pub fn denies(&self) -> bool {
        self.access.eq_ignore_ascii_case("Deny")
    }

    /// None for any.
    pub fn only_protocol(&self) -> Option<Protocol> {
        self.protocol.parse().ok()
    }

    pub fn sources(&self) -> Vec<String> {
        joined(self.source_address_prefix.as_ref(), self.source_address_prefixes.as_ref())
    }

    pub fn destinations(&self) -> Vec<String> {
        joined(self.destination_address_prefix.as_ref(), self.destination_address_prefixes.as_ref())
    }

    /// The single addresses among the destinations.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + use<> {
        self.destinations().into_iter().filter_map(|address| address.parse().ok())
    }

    pub fn ports(&self) -> Vec<String> {
        joined(self.destination_port_range.as_ref(), self.destination_port_ranges.as_ref())
    }

    pub fn with_sources(mut self, sources: &[String]) -> Self {
        (self.source_address_prefix, self.source_address_prefixes) = split(sources);
        self
    }

    pub fn with_destinations(mut self, destinations: &[String]) -> Self {
        (self.destination_address_prefix, self.destination_address_prefixes) = split(destinations);
        self
    }

    pub fn with_ports(mut self, ports: &[String]) -> Self {
        (self.destination_port_range, self.destination_port_ranges) = split(ports);
        self
    }
}

fn joined(one: Option<&String>, many: Option<&Vec<String>>) -> Vec<String> {
    one.into_iter().chain(many.into_iter().flatten()).filter(|value| !value.is_empty()).cloned().collect()
}

/// A tag or `*` is valid only in the singular field.
fn split(values: &[String]) -> (Option<String>, Option<Vec<String>>) {
    match values {
        [one] => (Some(one.clone()), None),
        many => (None, Some(many.to_vec())),
    }
}
