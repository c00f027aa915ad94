//! A scale set. Its model decides which pools new instances join.

use plimsoll_engine::Schema;
use serde::{Deserialize, Serialize};

use super::body::Named;
use super::description::{COMPUTE, Description, REPAIR, shared};
use super::interface::{INTERFACES, Interface, POOLS};

pub static DESCRIPTION: Description = Description {
    schema: Schema::new(&[
        REPAIR,
        shared("properties.virtualMachineProfile.networkProfile.networkInterfaceConfigurations", &INTERFACES),
    ]),
    links: Some(POOLS),
    ..Description::of::<ScaleSet>("scale set", COMPUTE, "virtualMachineScaleSets")
};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "L: Deserialize<'de> + Default"))]
pub struct ScaleSet<L = Vec<Named<Interface>>> {
    pub virtual_machine_profile: VmProfile<L>,
    #[serde(skip_serializing)]
    pub orchestration_mode: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "L: Deserialize<'de> + Default"))]
pub struct VmProfile<L> {
    pub network_profile: NetworkProfile<L>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkProfile<L> {
    #[serde(rename = "networkInterfaceConfigurations")]
    pub interfaces: L,
}

impl ScaleSet {
    /// The VMs of a flexible scale set are plain ones.
    pub fn is_flexible(&self) -> bool {
        self.orchestration_mode.eq_ignore_ascii_case("Flexible")
    }
}
