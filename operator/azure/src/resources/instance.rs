//! An instance of a uniform scale set.

use plimsoll_engine::Schema;
use serde::{Deserialize, Serialize};

use super::body::Named;
use super::description::{COMPUTE, Description, REPAIR, shared};
use super::interface::{INTERFACES, Interface, POOLS};
use super::scale_set::NetworkProfile;

pub static DESCRIPTION: Description = Description {
    container: Some("virtualMachineScaleSets"),
    schema: Schema::new(&[
        REPAIR,
        shared("properties.networkProfileConfiguration.networkInterfaceConfigurations", &INTERFACES),
    ]),
    links: Some(POOLS),
    ..Description::of::<Instance>("scale set instance", COMPUTE, "virtualMachines")
};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "L: Deserialize<'de> + Default"))]
pub struct Instance<L = Vec<Named<Interface>>> {
    pub network_profile_configuration: NetworkProfile<L>,
    #[serde(skip_serializing)]
    instance_view: InstanceView,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstanceView {
    statuses: Vec<Status>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    code: String,
}

impl<L> Instance<L> {
    pub fn new(network_profile_configuration: NetworkProfile<L>) -> Self {
        Self { network_profile_configuration, instance_view: InstanceView::default() }
    }

    /// Whether it is stopped or deallocated, or on its way there.
    pub fn is_off(&self) -> bool {
        let mut codes = self.instance_view.statuses.iter().map(|status| status.code.to_lowercase());
        codes.any(|code| code.starts_with("powerstate/stop") || code.starts_with("powerstate/deallocat"))
    }
}
