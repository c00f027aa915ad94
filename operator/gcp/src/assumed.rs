//! What a plan takes for granted when it may not read the cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde_json::Value;

use crate::Id;
use crate::kinds::Subnet;

/// Set aside for documentation, so that nobody takes it for real.
const PLACEHOLDER_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 2, 0), 24);
pub(crate) const PLACEHOLDER_IP: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 10);
const PLACEHOLDER_PREFIX_LENGTH: u8 = 16;

/// A survey made from a spec alone: the project is empty but for what the spec expects to find there.
#[derive(Debug)]
pub struct Assumed<Survey> {
    pub survey: Survey,
    /// What was taken for granted, as sentences.
    pub assumptions: Vec<String>,
}

/// The likely zones of a region.
pub fn zones(region: &str) -> BTreeSet<String> {
    let letters = match region {
        "us-central1" => "abcf",
        "us-east1" | "europe-west1" => "bcd",
        _ => "abc",
    };
    letters.chars().map(|letter| format!("{region}-{letter}")).collect()
}

/// A subnet whose range is unknown, except that it holds `ip`.
pub(crate) fn subnet(network: &Id, ip: Option<Ipv4Addr>) -> Subnet {
    let range = ip.map_or(PLACEHOLDER_RANGE, |ip| Ipv4Net::new_assert(ip, PLACEHOLDER_PREFIX_LENGTH).trunc());
    Subnet { network: network.into(), ip_cidr_range: range.to_string(), ..Subnet::default() }
}

pub(crate) fn emptiness(resources: &BTreeMap<Id, Value>) -> String {
    let ids: Vec<String> = resources.keys().map(Id::to_string).collect();
    let but = if ids.is_empty() { String::new() } else { format!(", except for {}", ids.join(", ")) };
    format!("The project is taken to be empty{but}.")
}
