//! A plain VM. It joins a pool through its primary interface.

use serde::Deserialize;

use super::body::Reference;
use super::description::{COMPUTE, Description};

pub static DESCRIPTION: Description = Description::of::<Vm>("VM", COMPUTE, "virtualMachines");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vm {
    network_profile: NetworkProfile,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkProfile {
    network_interfaces: Vec<Attachment>,
}

#[derive(Clone, Debug, Deserialize)]
struct Attachment {
    #[serde(flatten)]
    interface: Reference,
    #[serde(default)]
    properties: Rank,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rank {
    primary: bool,
}

impl Vm {
    pub fn interfaces(&self) -> impl Iterator<Item = &Reference> {
        self.network_profile.network_interfaces.iter().map(|attachment| &attachment.interface)
    }

    /// The one that says so, or else the first.
    pub fn primary_interface(&self) -> Option<&Reference> {
        let primary = self.network_profile.network_interfaces.iter().min_by_key(|each| !each.properties.primary);
        primary.map(|attachment| &attachment.interface)
    }
}
