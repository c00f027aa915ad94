//! The three kinds of backend pool.

use std::collections::BTreeMap;
use std::net::IpAddr;

use plimsoll_service::Side;

use super::cluster::Cluster;
use super::managed::ManagedService;
use super::names::NamePrefix;
use super::nodes::NodeInfo;
use super::spec::settings::Settings;
use crate::resources::Family;
use crate::{PoolType, Site};

/// The defaults are those of a pool of nodes, which all Services share.
pub trait Backend {
    fn members(&self, cluster: &Cluster, service: &ManagedService, family: Family) -> Members;

    fn pool(&self, site: &Site, _: &ManagedService, family: Family) -> String {
        node_pool(site, family)
    }

    fn delivery(&self, settings: &Settings, family: Family) -> Delivery {
        // An internal IPv6 frontend cannot float.
        let floats = settings.floats && (settings.side(), family) != (Side::Internal, Family::V6);
        if floats { Delivery::Floating } else { Delivery::NodePort }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Members {
    /// The eligible nodes' IP configurations of this family, which name the pool.
    Machines(Family),
    /// Addresses that the pool lists, each with a name.
    Addresses(BTreeMap<IpAddr, String>),
}

/// Where a packet is addressed to when it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Still to the frontend and the Service's port.
    Floating,
    NodePort,
    TargetPort,
}

pub fn backend(pool_type: PoolType) -> &'static dyn Backend {
    match pool_type {
        PoolType::NodeIpConfiguration => &NodeInterfaces,
        PoolType::NodeIp => &NodeAddresses,
        PoolType::PodIp => &PodAddresses,
    }
}

pub fn node_pool(site: &Site, family: Family) -> String {
    format!("{}{}", site.cluster_name, family.suffix())
}

struct NodeInterfaces;

impl Backend for NodeInterfaces {
    fn members(&self, _: &Cluster, _: &ManagedService, family: Family) -> Members {
        Members::Machines(family)
    }
}

struct NodeAddresses;

impl Backend for NodeAddresses {
    fn members(&self, cluster: &Cluster, _: &ManagedService, family: Family) -> Members {
        let named = cluster.eligible_nodes().filter_map(|node| {
            let address = node.address(family)?;
            let name = Some(format!("{NODE_MARK}{}", node.name)).filter(|name| name.len() <= LONGEST_NAME);
            Some((address, name.unwrap_or_else(|| format!("{NODE_MARK}{}", name_of(address)))))
        });
        Members::Addresses(named.collect())
    }
}

struct PodAddresses;

impl Backend for PodAddresses {
    fn members(&self, _: &Cluster, service: &ManagedService, _: Family) -> Members {
        Members::Addresses(service.pods.addresses.iter().map(|address| (*address, name_of(*address))).collect())
    }

    fn pool(&self, _: &Site, service: &ManagedService, _: Family) -> String {
        service.uid.clone()
    }

    fn delivery(&self, _: &Settings, _: Family) -> Delivery {
        Delivery::TargetPort
    }
}

const LONGEST_NAME: usize = 80;
/// Starts the name of a node's address in a pool, so that it is still known to be ours once the Node has gone.
const NODE_MARK: &str = "plimsoll-";

/// Whether we put an entry into a pool. One that is for a Node of this cluster is taken over.
pub fn is_our_member(cluster: &Cluster, pool: &str, address: IpAddr, name: &str) -> bool {
    if NamePrefix::within(pool).is_some() {
        return name.eq_ignore_ascii_case(&name_of(address));
    }
    let is_for =
        |node: &NodeInfo| node.address(Family::of(address)) == Some(address) || node.name.eq_ignore_ascii_case(name);
    name.to_lowercase().starts_with(NODE_MARK) || cluster.nodes.iter().any(is_for)
}

fn name_of(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => address.segments().map(|segment| format!("{segment:x}")).join("-"),
    }
}
