//! The members of backend pools. A pool holds machines or addresses, never both, so one kind leaves before the other
//! comes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use plimsoll_engine::path;

use super::balancer::Balancer;
use super::builder::Builder;
use super::claim::{check_claim, foreign_members};
use super::desired::Desired;
use super::machines::Machines;
use crate::resources::{
    BackendAddress, BackendPool, Edits, Entry, Family, Key, PartKind, PoolPatch, Properties, Resource,
};
use crate::service::backend::{Members, is_node_pool, members, pool_name};
use crate::service::cluster::Cluster;
use crate::service::managed::ManagedService;
use crate::service::names::NamePrefix;
use crate::{Id, Kind, PoolType};

/// A pool that our rules use.
pub struct Pool<'a> {
    pub id: Id,
    pub found: Option<&'a Entry<BackendPool>>,
    pub members: Members,
    pub users: BTreeSet<NamePrefix>,
    pub remark: Option<String>,
    /// Whether it is a pool of nodes.
    pub is_shared: bool,
    foreign: BTreeSet<IpAddr>,
}

impl<'a> Pool<'a> {
    /// A Service's pool of pods, without any.
    pub fn emptied(cluster: &Cluster, balancer: &Balancer<'a>, service: &ManagedService) -> Self {
        let (id, found) = (balancer.id.child(Kind::Pool, &service.uid), balancer.pool(&service.uid));
        Self {
            id,
            found,
            members: Members::Addresses(BTreeMap::new()),
            users: [service.name_prefix.clone()].into(),
            remark: None,
            is_shared: false,
            foreign: foreign_members(cluster, balancer, &service.uid),
        }
    }

    fn new(cluster: &Cluster, balancer: &Balancer<'a>, id: Id, service: &ManagedService, family: Family) -> Self {
        let (found, foreign) = (balancer.pool(id.name()), foreign_members(cluster, balancer, id.name()));
        // Machines can join only a pool without addresses, and someone else's is not ours to remove.
        let blocker = foreign.first().filter(|_| cluster.site.pool_type == PoolType::NodeIpConfiguration);
        // Azure would let the machines leave, and then refuse their addresses.
        let link = balancer.links.values().next().filter(|_| cluster.site.pool_type == PoolType::NodeIp);
        let pool_type = match (blocker, link) {
            (Some(_), _) => PoolType::NodeIp,
            (_, Some(_)) => PoolType::NodeIpConfiguration,
            _ => cluster.site.pool_type,
        };
        let remark = if found.is_some_and(|found| found.is_malformed) {
            Some(format!("Azure sent the {id} in an unexpected shape, so its addresses are left as they are."))
        } else if let Some((link, _)) = link {
            Some(format!("The {id} keeps the nodes' interfaces, since the {link} needs that."))
        } else {
            blocker.map(|address| {
                format!(
                    "The {id} goes on listing the nodes' addresses, since it has {address}, which is no Node's. \
                     Remove that address."
                )
            })
        };
        let (members, is_shared) =
            (members(pool_type, cluster, service, family), is_node_pool(cluster.site, id.name()));
        Self { id, found, members, users: BTreeSet::new(), remark, is_shared, foreign }
    }

    /// The change that the pool's list of addresses needs, if any.
    pub fn change(&self, cluster: &Cluster) -> Option<PoolPatch> {
        // A write would lose the entries that could not be read.
        if self.found.is_some_and(|found| found.is_malformed) {
            return None;
        }
        let found = self.found.map(|found| &found.properties);
        let own_network = found.and_then(|found| found.virtual_network.clone());
        let (wanted, network) = match &self.members {
            Members::Machines(_) => (&BTreeMap::new(), None),
            Members::Addresses(wanted) => (wanted, own_network.clone()),
        };
        let listed = found.map(BackendPool::addresses).unwrap_or_default();
        let is_outdated = |address: &IpAddr, name: &str| {
            wanted.get(address).is_none_or(|own| !own.eq_ignore_ascii_case(name)) && !self.foreign.contains(address)
        };
        let outdated = listed.iter().filter(|(address, entry)| is_outdated(address, &entry.name));
        let mut entries: Edits<BackendAddress> = outdated.map(|(_, entry)| (entry.name.clone(), None)).collect();
        for (address, name) in wanted {
            let old = listed.get(address);
            if old.is_none_or(|old| is_outdated(address, &old.name)) {
                let properties = BackendAddress {
                    ip_address: Some(address.to_string()),
                    virtual_network: network.is_none().then(|| cluster.site.network.reference()),
                    // An entry that is taken over stays drained, if someone has drained it.
                    admin_state: old.and_then(|old| old.properties.admin_state.clone()),
                };
                entries.insert(name.clone(), Some(Properties { properties }));
            }
        }
        let differs = !entries.is_empty() || network != own_network;
        differs.then(|| PoolPatch { entries, virtual_network: network, ..PoolPatch::default() })
    }

    /// Asks for `change` in a write of the pool alone.
    pub fn ask(&self, builder: &mut Builder, balancer: &Balancer, change: PoolPatch) {
        let mut found = self.found.map(|found| found.json.clone()).unwrap_or_default();
        path::set(&mut found, "etag", balancer.etag().into());
        builder.ask_within(&self.id, found, &Resource::new(change));
    }

    /// Whether machines have to leave before it can list its addresses.
    pub fn is_migrating(&self, machines: &Machines) -> bool {
        matches!(self.members, Members::Addresses(_)) && has_machines(&self.id, self.found, machines)
    }
}

/// A Service that is refused still has its pool follow the nodes or pods.
pub fn pools_in_use<'a>(
    cluster: &Cluster,
    balancer: &Balancer<'a>,
    admitted: &[&Desired],
    kept: &BTreeSet<NamePrefix>,
) -> BTreeMap<Id, Pool<'a>> {
    let accepted = admitted
        .iter()
        .filter(|desired| desired.parts.iter().any(|part| part.kind == PartKind::Pool))
        .map(|desired| (desired.service, true));
    let is_claimable = check_claim(cluster, balancer).is_ok();
    let held = kept
        .iter()
        .filter(|_| is_claimable)
        .filter_map(|name_prefix| cluster.services.get(name_prefix))
        .map(|service| (service, false));
    let mut pools = BTreeMap::new();
    for (service, is_admitted) in accepted.chain(held) {
        for family in &service.families {
            let name = pool_name(cluster.site, service, *family);
            if is_admitted || balancer.used_by(&service.name_prefix).contains(&Key::new(PartKind::Pool, &name)) {
                let id = balancer.id.child(Kind::Pool, &name);
                let pool =
                    pools.entry(id.clone()).or_insert_with(|| Pool::new(cluster, balancer, id, service, *family));
                pool.users.extend(is_admitted.then(|| service.name_prefix.clone()));
            }
        }
    }
    pools
}

pub fn has_machines(id: &Id, found: Option<&Entry<BackendPool>>, machines: &Machines) -> bool {
    machines.are_in(id) || found.is_some_and(|pool| !pool.properties.machines().is_empty())
}
