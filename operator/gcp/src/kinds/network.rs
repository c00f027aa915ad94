//! A VPC network.

use plimsoll_engine::Literal::Number;
use plimsoll_engine::Unset::{Any, Means};
use plimsoll_engine::{Field, Schema};

use crate::body::body;
use crate::description::Call::Patch;
use crate::description::{Category, Description, Resource, Scopes};
use crate::mark::OwnerKind::GCPCluster;

body! {
    pub struct Network {
        description: String,
        auto_create_subnetworks: Option<bool>,
        mtu: Option<i64>,
        enable_ula_internal_ipv6: bool,
        peerings: Vec<Peering>,
        subnetworks: Vec<String>,
    }

    pub struct Peering {
        name: String,
    }
}

impl Resource for Network {
    const DESCRIPTION: Description = Description {
        collection: "networks",
        noun: "network",
        scopes: Scopes::Global,
        category: Category::Network,
        owners: &[GCPCluster],
        schema: Schema::new(&[
            Field::fixed("autoCreateSubnetworks"),
            Field::fixed("mtu").when_unset(Means(Number(1460))),
            Field::by(Patch, "enableUlaInternalIpv6").when_unset(Any),
        ])
        .never_replaced(),
    };
}

impl Network {
    /// Whether Google gives it a subnet of the network's name in every region.
    pub fn is_auto_mode(&self) -> bool {
        self.auto_create_subnetworks == Some(true)
    }
}
