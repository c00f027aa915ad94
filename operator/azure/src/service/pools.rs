//! The members of backend pools. A pool holds machines or addresses, never both, so one kind leaves before the other
//! comes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use plimsoll_engine::parts::patched;
use plimsoll_engine::path;
use serde_json::{Map, Value, json};

use super::backend::{Members, backend, is_our_member};
use super::claim::check_claim;
use super::draft::Draft;
use super::machines::Machines;
use super::names::Family;
use super::order::Order;
use super::sheet::{Key, Sheet};
use super::{Cluster, Stem, Tenant};
use crate::kinds::{ADDRESSES, POOLS};
use crate::{Id, Kind, PoolType, items, text};

/// A pool that our rules use.
pub struct Pool<'a> {
    pub id: Id,
    pub found: Option<&'a Value>,
    pub members: Members,
    pub users: BTreeSet<Stem>,
    pub remark: Option<String>,
}

impl<'a> Pool<'a> {
    /// A Service's pool of pods, without any.
    pub fn emptied(sheet: &Sheet<'a>, tenant: &Tenant) -> Self {
        let (id, found) = (sheet.id.child(Kind::Pool, &tenant.uid), sheet.get(POOLS, &tenant.uid));
        Self {
            id,
            found,
            members: Members::Addresses(BTreeMap::new()),
            users: [tenant.stem.clone()].into(),
            remark: None,
        }
    }

    fn new(cluster: &Cluster, sheet: &Sheet<'a>, id: Id, tenant: &Tenant, family: Family) -> Self {
        let found = sheet.get(POOLS, id.name());
        let mut listed = found.map(addresses_in).unwrap_or_default().into_iter();
        // Machines can join only a pool without addresses, and someone else's is not ours to remove.
        let blocker = (cluster.site.pool_type == PoolType::NodeIpConfiguration)
            .then(|| listed.find(|(address, name)| !is_our_member(cluster, id.name(), *address, name)))
            .flatten();
        let remark = blocker.map(|(address, _)| {
            format!("The {id} goes on listing the nodes' addresses, since it has {address}, which is no Node's. Remove that address.")
        });
        let pool_type = if blocker.is_some() { PoolType::NodeIp } else { cluster.site.pool_type };
        Self { id, found, members: backend(pool_type).members(cluster, tenant, family), users: BTreeSet::new(), remark }
    }

    /// The change that the pool's list of addresses needs, if any.
    pub fn change(&self, cluster: &Cluster) -> Option<Value> {
        let found = self.found.unwrap_or(&Value::Null);
        let own_network = &found["properties"]["virtualNetwork"];
        let (wanted, network) = match &self.members {
            Members::Machines(_) => (&BTreeMap::new(), &Value::Null),
            Members::Addresses(wanted) => (wanted, own_network),
        };
        let listed = addresses_in(found);
        let is_ours = |address: &IpAddr, name: &str| is_our_member(cluster, self.id.name(), *address, name);
        let is_right =
            |address: &IpAddr, name: &str| wanted.get(address).is_some_and(|own| own.eq_ignore_ascii_case(name));
        let gone = listed.iter().filter(|(address, name)| !is_right(address, name) && is_ours(address, name));
        let mut patches: Map<String, Value> = gone.map(|(_, name)| ((*name).to_owned(), Value::Null)).collect();
        // The network is named by the pool or by each address, not by both.
        let of_each = network.is_null().then(|| cluster.site.network.reference());
        for (address, name) in wanted {
            let old = listed.get(address);
            if old.is_none_or(|old| !is_right(address, old) && is_ours(address, old)) {
                // An entry that is taken over stays drained, if someone has drained it.
                let entry =
                    old.and_then(|old| items(path::get(found, ADDRESSES)).iter().find(|entry| entry["name"] == *old));
                let mut properties = json!({"ipAddress": address, "virtualNetwork": of_each});
                if let Some(state) = entry.and_then(|entry| entry["properties"].get("adminState")) {
                    properties["adminState"] = state.clone();
                }
                patches.insert(name.clone(), json!({"properties": properties}));
            }
        }
        let differs = !patches.is_empty() || network != own_network;
        differs.then(|| json!({"properties": {"loadBalancerBackendAddresses": patches, "virtualNetwork": network}}))
    }

    /// Asks for `change` in a write of the pool alone.
    pub fn ask(&self, draft: &mut Draft, sheet: &Sheet, change: Value) {
        let etag = sheet.document.map_or("", |document| text(&document["etag"]));
        draft.ask_within(&self.id, patched(self.found.cloned().unwrap_or_default(), &json!({"etag": etag})), change);
    }

    /// `change` as a patch to the pool within its load balancer.
    pub fn inline(&self, change: &Value) -> Value {
        let listed = path::get(self.found.unwrap_or(&Value::Null), ADDRESSES);
        let addresses = plimsoll_engine::parts::merge(listed, path::get(change, ADDRESSES));
        json!({"properties": {"loadBalancerBackendAddresses": addresses}})
    }

    pub fn has_machines(&self, machines: &Machines) -> bool {
        has_machines(&self.id, self.found, machines)
    }

    pub fn is_shared(&self) -> bool {
        Stem::within(self.id.name()).is_none()
    }
}

/// A Service that is refused still has its pool follow the nodes or pods.
pub fn pools_in_use<'a>(
    cluster: &Cluster,
    sheet: &Sheet<'a>,
    orders: &[&Order],
    kept: &BTreeSet<Stem>,
) -> BTreeMap<Id, Pool<'a>> {
    let backend = backend(cluster.site.pool_type);
    let ordered = orders
        .iter()
        .filter(|order| order.parts.iter().any(|part| part.list == POOLS))
        .map(|order| (order.tenant, true));
    let is_claimable = check_claim(cluster, sheet).is_ok();
    let held =
        kept.iter().filter(|_| is_claimable).filter_map(|stem| cluster.tenants.get(stem)).map(|tenant| (tenant, false));
    let mut pools = BTreeMap::new();
    for (tenant, is_ordered) in ordered.chain(held) {
        for family in &tenant.families {
            let name = backend.pool(cluster.site, tenant, *family);
            if is_ordered || sheet.used_by(&tenant.stem).contains(&Key::new(POOLS, &name)) {
                let id = sheet.id.child(Kind::Pool, &name);
                let pool = pools.entry(id.clone()).or_insert_with(|| Pool::new(cluster, sheet, id, tenant, *family));
                pool.users.extend(is_ordered.then(|| tenant.stem.clone()));
            }
        }
    }
    pools
}

pub fn has_machines(id: &Id, found: Option<&Value>, machines: &Machines) -> bool {
    machines.are_in(id) || found.is_some_and(|pool| !machines_in(pool).is_empty())
}

/// Azure lists machines here too, without an address.
pub fn addresses_in(pool: &Value) -> BTreeMap<IpAddr, &str> {
    let entries = items(path::get(pool, ADDRESSES)).iter();
    entries
        .filter_map(|entry| Some((text(&entry["properties"]["ipAddress"]).parse().ok()?, text(&entry["name"]))))
        .collect()
}

/// The interfaces and scale set instances that have joined the pool.
pub fn machines_in(pool: &Value) -> Vec<Id> {
    if !addresses_in(pool).is_empty() {
        return Vec::new();
    }
    items(&pool["properties"]["backendIPConfigurations"]).iter().filter_map(Id::of).collect()
}
