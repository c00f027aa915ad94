//! Whether a packet gets in, by the documents that are in force. It shares no code with the blueprint.

use std::net::IpAddr;

use ipnet::IpNet;
use plimsoll_azure::{Id, PoolType};
use serde_json::Value;

use crate::world::World;

pub const NETWORK: &str = "10.0.2.0/24";
/// The addresses of the only service tag that the tests use, besides `Internet`.
pub const TAG: (&str, &str) = ("Partner", "198.18.0.0/24");
const NODE: &str = "10.0.2.4";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packet {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub protocol: &'static str,
    pub port: u64,
}

pub fn is_within(address: IpAddr, range: &str) -> bool {
    range.trim().parse::<IpNet>().is_ok_and(|range| range.contains(&address)) || range.parse() == Ok(address)
}

impl World {
    /// Whether a TCP connection to the Service's published address gets in.
    pub fn admits(&self, number: u8, source: &str, port: u64) -> bool {
        let destination = self.address(number).unwrap();
        self.delivers(Packet { source: source.parse().unwrap(), destination, protocol: "Tcp", port })
    }

    /// Only the virtual network reaches a private frontend, and it reaches a public one from a public address.
    pub fn delivers(&self, packet: Packet) -> bool {
        let is_inside = is_within(packet.source, NETWORK);
        let balancer =
            self.store.in_force(if is_inside { &self.site.internal_balancer } else { &self.site.public_balancer });
        parts(&balancer, "loadBalancingRules").map(|rule| &rule["properties"]).any(|rule| {
            let has_all_ports = rule["protocol"] == "All";
            let listens = has_all_ports || rule["protocol"] == packet.protocol && rule["frontendPort"] == packet.port;
            let port = if has_all_ports { packet.port } else { rule["backendPort"].as_u64().unwrap() };
            let arriving = match self.site.pool_type {
                _ if rule["enableFloatingIP"] == true => Some(packet),
                PoolType::PodIp => {
                    pod_behind(&balancer, rule).map(|destination| Packet { destination, port, ..packet })
                }
                _ => self.has_node_port(port).then(|| Packet { destination: NODE.parse().unwrap(), port, ..packet }),
            };
            listens
                && self.address_of(&balancer, &rule["frontendIPConfiguration"]) == Some(packet.destination)
                && arriving.is_some_and(|arriving| self.passes_the_security_group(arriving))
        })
    }

    fn address_of(&self, balancer: &Value, reference: &Value) -> Option<IpAddr> {
        let name = reference["id"].as_str()?.rsplit('/').next()?;
        let frontend = &parts(balancer, "frontendIPConfigurations").find(|part| part["name"] == name)?["properties"];
        match frontend["publicIPAddress"]["id"].as_str() {
            Some(id) => self.document(&Id::within(id)?)["properties"]["ipAddress"].as_str()?.parse().ok(),
            None => frontend["privateIPAddress"].as_str()?.parse().ok(),
        }
    }

    /// kube-proxy serves a node port for as long as a Service has it, even one that is being deleted.
    fn has_node_port(&self, port: u64) -> bool {
        self.services
            .iter()
            .flat_map(|service| service["spec"]["ports"].as_array().unwrap())
            .any(|listed| listed["nodePort"] == port)
    }

    fn passes_the_security_group(&self, packet: Packet) -> bool {
        let covers = |address: IpAddr, prefix: &str| match prefix {
            "*" => true,
            "Internet" => !is_within(address, NETWORK),
            _ => is_within(address, if prefix == TAG.0 { TAG.1 } else { prefix }),
        };
        let has_port = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            range == "*" || (first.parse().unwrap()..=last.parse().unwrap()).contains(&packet.port)
        };
        let group = self.store.in_force(&self.site.security_group);
        let matching = parts(&group, "securityRules").map(|rule| &rule["properties"]).filter(|rule| {
            (rule["protocol"] == "*" || rule["protocol"] == packet.protocol)
                && listed(rule, "sourceAddressPrefix").any(|prefix| covers(packet.source, prefix))
                && listed(rule, "destinationAddressPrefix").any(|prefix| covers(packet.destination, prefix))
                && listed(rule, "destinationPortRange").any(has_port)
        });
        let first = matching.min_by_key(|rule| rule["priority"].as_u64());
        first.map_or(is_within(packet.source, NETWORK), |rule| rule["access"] == "Allow")
    }
}

fn pod_behind(balancer: &Value, rule: &Value) -> Option<IpAddr> {
    let name = rule["backendAddressPool"]["id"].as_str()?.rsplit('/').next()?;
    let pool = parts(balancer, "backendAddressPools").find(|pool| pool["name"] == name)?;
    parts(pool, "loadBalancerBackendAddresses").next()?["properties"]["ipAddress"].as_str()?.parse().ok()
}

fn parts<'a>(document: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    document["properties"][list].as_array().into_iter().flatten()
}

/// The values of a field and of its plural.
fn listed<'a>(rule: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    let fields = rule.as_object().unwrap().iter().filter(move |(name, _)| name.starts_with(field));
    fields
        .flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}
