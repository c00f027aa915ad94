//! A load balancer's backend pool. It lists addresses, or machines name it, but never both.

use std::collections::BTreeMap;
use std::net::IpAddr;

use plimsoll_engine::parts::List;
use plimsoll_engine::{Field, Schema};
use serde::{Deserialize, Serialize};

use super::body::{Edits, Entry, Reference};
use super::description::{Description, NETWORK, Put, shared};

const ADDRESSES: &str = "properties.loadBalancerBackendAddresses";
/// Of the pools in a load balancer's own document.
pub const POOLS: List = List { key: "name", nested: &[(ADDRESSES, &List::BY_NAME)] };

pub static DESCRIPTION: Description = Description {
    container: Some("loadBalancers"),
    schema: Schema::new(&[shared(ADDRESSES, &List::BY_NAME), Field::by(Put, "properties.virtualNetwork")]),
    ..Description::of::<BackendPool>("backend pool", NETWORK, "backendAddressPools")
};

pub type PoolPatch = BackendPool<Edits<BackendAddress>>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendPool<L = Vec<Entry<BackendAddress>>> {
    #[serde(rename = "loadBalancerBackendAddresses")]
    pub entries: L,
    /// The network is named by the pool or by each address, not by both.
    pub virtual_network: Option<Reference>,
    #[serde(rename = "backendIPConfigurations", skip_serializing)]
    pub ip_configurations: Vec<Reference>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendAddress {
    pub ip_address: Option<String>,
    pub virtual_network: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin_state: Option<String>,
}

/// Properties that clear a pool's list of machines, which Azure alone keeps.
#[derive(Default, Serialize)]
pub struct NoMachines {
    #[serde(rename = "backendIPConfigurations")]
    ip_configurations: (),
}

impl BackendPool {
    /// Azure lists machines among the entries too, without an address.
    pub fn addresses(&self) -> BTreeMap<IpAddr, &Entry<BackendAddress>> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.properties.ip_address.as_ref()?.parse().ok()?, entry)))
            .collect()
    }

    /// The IP configurations of the machines that have joined.
    pub fn machines(&self) -> &[Reference] {
        if self.addresses().is_empty() { &self.ip_configurations } else { &[] }
    }
}
