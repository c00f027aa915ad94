//! A reserved IP address, global or regional.

use std::net::{IpAddr, Ipv4Addr};

use plimsoll_engine::Literal::Text;
use plimsoll_engine::Unset::{Any, Means};
use plimsoll_engine::{Field, Schema};

use crate::body::{Link, body, path};
use crate::description::{Category, Description, Resource, Scopes};
use crate::mark::OwnerKind::{GCPCluster, Service};
use crate::{Id, ranges};

body! {
    pub struct Address {
        description: String,
        /// Empty while it is being reserved.
        address: String,
        address_type: String,
        ip_version: String,
        ipv6_endpoint_type: String,
        prefix_length: Option<i64>,
        network_tier: String,
        purpose: String,
        network: Link,
        subnetwork: Link,
        status: String,
        users: Vec<String>,
    }
}

impl Resource for Address {
    const DESCRIPTION: Description = Description {
        collection: "addresses",
        noun: "address",
        scopes: Scopes::All,
        category: Category::LoadBalancer,
        owners: &[GCPCluster, Service],
        schema: Schema::new(&[
            Field::fixed("address").when_unset(Any).compared_as(ranges::canonical_ip),
            Field::fixed("addressType").when_unset(Means(Text("EXTERNAL"))),
            Field::fixed("networkTier").when_unset(Any),
            Field::fixed("subnetwork").compared_as(Link::canonical),
        ]),
    };

    const INSERT_ONLY: &[&str] = &["ipVersion", "prefixLength"];

    fn summary(&self) -> Vec<String> {
        vec![self.address.clone()]
    }

    fn ips(self) -> Vec<(String, Link)> {
        vec![(self.address, self.subnetwork)]
    }
}

impl Address {
    pub const IP: &str = path::<Self>("address");
    /// The purpose that lets several forwarding rules use an internal address.
    pub const SHARED_PURPOSE: &str = "SHARED_LOADBALANCER_VIP";

    pub fn ip(&self) -> Option<Ipv4Addr> {
        self.address.parse().ok()
    }

    pub fn ip_of_any_family(&self) -> Option<IpAddr> {
        self.address.parse().ok()
    }

    /// Those of its users whose kind has a description.
    pub(crate) fn user_ids(&self) -> impl Iterator<Item = Id> {
        self.users.iter().filter_map(|user| Id::parse(user))
    }

    pub fn is_internal(&self) -> bool {
        self.address_type == "INTERNAL"
    }

    /// Whether a NAT has taken it by itself, and may give it up again.
    pub fn is_automatic_nat(&self) -> bool {
        self.purpose == "NAT_AUTO"
    }

    /// Whether several forwarding rules can use it, each with ports of its own. One from a subnet needs a purpose for that.
    pub fn is_shareable(&self) -> bool {
        !self.is_internal() && self.subnetwork.is_empty() || self.purpose == Self::SHARED_PURPOSE
    }
}
