//! A network interface. Its IP configurations name the pools that it has joined.

use std::collections::BTreeMap;

use plimsoll_engine::Schema;
use plimsoll_engine::parts::List;
use serde::{Deserialize, Serialize};

use super::body::{Edits, Empty, Family, Named, Reference};
use super::description::{Description, NETWORK, REPAIR, shared};

pub const POOLS: &str = "loadBalancerBackendAddressPools";
const CONFIGURATIONS: &str = "properties.ipConfigurations";
const BY_ID: List = List { key: "id", nested: &[] };
const WITH_POOLS: List = List { key: "name", nested: &[("properties.loadBalancerBackendAddressPools", &BY_ID)] };
/// Of the interfaces that a scale set or an instance has in its own document.
pub const INTERFACES: List = List { key: "name", nested: &[(CONFIGURATIONS, &WITH_POOLS)] };

pub static DESCRIPTION: Description = Description {
    schema: Schema::new(&[REPAIR, shared(CONFIGURATIONS, &WITH_POOLS)]),
    links: Some(POOLS),
    ..Description::of::<Interface>("network interface", NETWORK, "networkInterfaces")
};

/// For each IP configuration, the ids of the pools that it is in. None leaves the pool.
pub type InterfacePatch = Interface<Edits<IpConfiguration<BTreeMap<String, Option<Empty>>>>>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface<L = Vec<Named<IpConfiguration>>> {
    pub ip_configurations: L,
    #[serde(skip_serializing)]
    pub primary: bool,
    #[serde(skip_serializing)]
    pub virtual_machine: Option<Reference>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IpConfiguration<L = Vec<Reference>> {
    #[serde(rename = "loadBalancerBackendAddressPools")]
    pub pools: L,
    #[serde(skip_serializing)]
    pub primary: bool,
    #[serde(rename = "privateIPAddressVersion", skip_serializing)]
    pub version: Option<String>,
}

impl Interface {
    pub fn pools(&self) -> impl Iterator<Item = &Reference> {
        self.ip_configurations.iter().flat_map(|configuration| &configuration.properties.pools)
    }
}

impl IpConfiguration {
    pub fn family(&self) -> Family {
        Family::named(self.version.as_deref())
    }
}
