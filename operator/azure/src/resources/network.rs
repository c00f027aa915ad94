//! A virtual network. It is read only to explain a subnet that Azure cannot find.

use serde::Deserialize;

use super::body::{Empty, Entry};
use super::description::{Description, NETWORK};

pub static DESCRIPTION: Description = Description::of::<Network>("virtual network", NETWORK, "virtualNetworks");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub subnets: Vec<Entry<Empty>>,
}
