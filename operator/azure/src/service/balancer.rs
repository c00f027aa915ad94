//! One load balancer from all its Services: which parts stay, which go, and the one write that a pass makes to it.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::parts::patched;
use plimsoll_engine::path;
use plimsoll_service::Side;
use serde_json::{Map, Value, json};

use super::backend::Members;
use super::claim::{check_claim, claim_tag, claimed_node_pools};
use super::draft::Draft;
use super::listener::Listener;
use super::machines::Machines;
use super::names::hash;
use super::order::Order;
use super::pools::{Pool, addresses_in, has_machines, pools_in_use};
use super::sheet::{Key, Part, Sheet, uses};
use super::{Stem, Tenant};
use crate::kinds::{FRONTENDS, POOLS, RULES};
use crate::{Id, Kind, PoolType, Reason, State, text};

pub struct Balancer<'a> {
    sheet: &'a Sheet<'a>,
    orders: Vec<&'a Order<'a>>,
    asked: BTreeMap<Key, Part>,
    pools: BTreeMap<Id, Pool<'a>>,
    /// Our parts that the next write removes.
    pub dropped: BTreeSet<Key>,
    /// Our pools that go once the machines have left them.
    draining: BTreeSet<Key>,
    /// Among the dropped parts, the rules of Services that otherwise keep what they have.
    withdrawn: BTreeSet<Key>,
}

impl<'a> Balancer<'a> {
    /// `kept` has the Services whose parts stay as they are.
    pub fn new(
        draft: &Draft,
        sheet: &'a Sheet<'a>,
        orders: Vec<&'a Order<'a>>,
        kept: &BTreeSet<Stem>,
        machines: &Machines,
    ) -> Self {
        let mut asked: BTreeMap<Key, Part> = BTreeMap::new();
        for part in orders.iter().flat_map(|order| &order.parts) {
            let merge = |known: &mut Part| known.patch = merged(&known.patch, &part.patch);
            asked.entry(part.key()).and_modify(merge).or_insert_with(|| part.clone());
        }

        let held = || kept.iter().filter_map(|stem| draft.cluster.tenants.get(stem));
        let withdrawn: BTreeSet<Key> = held().flat_map(|tenant| withdrawn(draft, sheet, tenant)).cloned().collect();
        // A Service that has lost all its rules that way keeps its address, and the nodes keep their pool.
        let ruleless = || held().filter(|tenant| sheet.of(&tenant.stem, RULES).all(|(key, _)| withdrawn.contains(key)));
        let published: BTreeSet<&Key> =
            ruleless().flat_map(|tenant| sheet.published_by(draft.survey, tenant)).collect();
        let node_pools = claimed_node_pools(draft.cluster, sheet);
        let is_spare = |key: &&Key| match sheet.stems.get(key) {
            _ if asked.contains_key(key) || published.contains(key) => false,
            Some(stem) => !kept.contains(stem) || withdrawn.contains(key),
            None => node_pools.contains(key) && published.is_empty(),
        };
        let spare: BTreeSet<&Key> = sheet.parts.keys().filter(is_spare).collect();
        let untouched = sheet.parts.iter().filter(|(key, _)| !spare.contains(key) && !asked.contains_key(key));
        let used: BTreeSet<Key> = untouched.flat_map(|(_, part)| uses(part)).collect();
        let is_occupied = |key: &Key| {
            key.0 == POOLS && has_machines(&sheet.id.child(Kind::Pool, &key.1), sheet.get(POOLS, &key.1), machines)
        };
        let (draining, dropped) = spare.into_iter().filter(|key| !used.contains(key)).cloned().partition(is_occupied);
        let mut pools = pools_in_use(draft.cluster, sheet, &orders, kept);
        for pool in pools_to_empty(draft, sheet) {
            pools.remove(&pool.id);
        }
        let mut balancer = Self { sheet, orders, asked, pools, dropped, draining, withdrawn };
        balancer.keep_a_frontend();
        balancer
    }

    fn staying(&self) -> impl Iterator<Item = &Key> {
        let found = self.sheet.parts.keys().filter(|key| !self.dropped.contains(key) && !self.draining.contains(key));
        found.chain(self.asked.keys())
    }

    /// Azure allows no part without a frontend, so someone else's pool or probe keeps our last one.
    fn keep_a_frontend(&mut self) {
        if self.staying().next().is_some()
            && self.staying().all(|key| key.0 != FRONTENDS)
            && let Some(last) = self.dropped.iter().find(|key| key.0 == FRONTENDS).cloned()
        {
            self.dropped.remove(&last);
        }
    }

    pub fn ask(&self, draft: &mut Draft, machines: &mut Machines) {
        let id = self.sheet.id;
        let leaving = self.note_changes(draft);
        for key in &self.draining {
            machines.empty(
                id.child(Kind::Pool, &key.1),
                if self.pools.is_empty() { leaving.clone() } else { BTreeSet::new() },
            );
        }
        let changes = self.pool_changes(draft, machines);
        let needs_repair = self.sheet.may_be_our_write() && draft.owes_a_repair(id);
        let concerns_us = !self.asked.is_empty() || !self.dropped.is_empty() || !self.pools.is_empty() || needs_repair;
        if empty_a_pool(draft, self.sheet) {
            // A load balancer and its pools take one write in a pass.
        } else if self.pools.is_empty()
            && self.asked.is_empty()
            && self.withdrawn.is_empty()
            && !self.draining.is_empty()
        {
            // One write removes all, once the pools are empty.
        } else if concerns_us && self.staying().next().is_none() {
            draft.discard(id);
        } else if concerns_us {
            self.write(draft, &changes);
        }

        for pool in self.pools.values() {
            let can_be_joined =
                pool.found.map_or(draft.wanted.body(id).is_some(), |found| addresses_in(found).is_empty());
            match pool.members {
                Members::Machines(family) if can_be_joined && !changes.contains_key(&pool.id) => {
                    machines.fill(pool.id.clone(), family, pool.users.clone());
                }
                Members::Addresses(_) if pool.has_machines(machines) => {
                    machines.empty(pool.id.clone(), pool.users.clone());
                }
                _ => {}
            }
        }
    }

    /// Tells each Service whether it waits for this load balancer. Returns those that have parts to lose.
    fn note_changes(&self, draft: &mut Draft) -> BTreeSet<Stem> {
        let (id, state) = (self.sheet.id, draft.state(self.sheet.id));
        for order in &self.orders {
            let (stem, differs) = (&order.tenant.stem, !order.parts.iter().all(|part| self.sheet.has(part)));
            if differs || state != State::Succeeded {
                draft.notes(stem).needs.insert(id.clone());
            }
            if differs || state == State::Failed && !self.sheet.serves(draft.survey, order.tenant) {
                draft.credit(id, stem);
            }
        }
        let mut losers = BTreeSet::new();
        for (key, stem) in self.dropped.iter().filter_map(|key| Some((key, self.sheet.stems.get(key)?))) {
            draft.notes(stem).leftovers.insert(id.clone());
            if self.withdrawn.contains(key) || draft.holds(stem) {
                draft.affect(id, stem);
            } else {
                draft.credit(id, stem);
            }
            losers.insert(stem.clone());
        }
        losers
    }

    fn pool_changes(&self, draft: &mut Draft, machines: &Machines) -> BTreeMap<Id, Value> {
        let mut changes = BTreeMap::new();
        for (id, pool) in &self.pools {
            let is_migrating = matches!(pool.members, Members::Addresses(_)) && pool.has_machines(machines);
            let change = pool.change(draft.cluster).filter(|_| !is_migrating);
            let is_empty = matches!(&pool.members, Members::Addresses(wanted) if wanted.is_empty());
            for user in &pool.users {
                let notes = draft.notes(user);
                notes.needs.extend((change.is_some() || is_migrating).then(|| id.clone()));
                notes.remarks.extend((is_empty && pool.is_shared()).then(|| format!("The {id} has no eligible node.")));
                notes.remarks.extend(pool.remark.clone());
            }
            changes
                .extend(change.filter(|_| draft.setbacks.of_resource(id).is_none()).map(|change| (id.clone(), change)));
        }
        changes
    }

    /// A load balancer and its pools share an etag, so a pass writes one of them. Whether Azure heeds the addresses
    /// in a load balancer's own document is not known: they go along in case it does, which saves a write for each
    /// pool, and the next pass finds any that it did not take.
    fn write(&self, draft: &mut Draft, changes: &BTreeMap<Id, Value>) {
        let id = self.sheet.id;
        let mut parts: BTreeMap<Key, Part> = self
            .asked
            .iter()
            .filter(|(_, part)| !self.sheet.has(part))
            .map(|(k, part)| (k.clone(), part.clone()))
            .collect();
        let is_due = !parts.is_empty() || !self.dropped.is_empty();
        let is_settled = draft.state(id) == State::Succeeded;
        let stalls = draft.setbacks.of_resource(id).is_some();
        let standing = changes.keys().map(|id| &self.pools[id]).filter(|pool| pool.found.is_some());
        let candidates = standing.filter(|pool| is_settled && (!is_due || stalls || pool.is_shared()));
        // Each write changes the etag, and with it the order, so that every pool gets its turn.
        let etag = self.sheet.document.map_or("", |document| text(&document["etag"]));
        if let Some(pool) = candidates.min_by_key(|pool| hash(&format!("{etag}{}", pool.id), 4)) {
            return pool.ask(draft, self.sheet, changes[&pool.id].clone());
        }

        for (pool, change) in changes.iter().map(|(id, change)| (&self.pools[id], change)).filter(|_| is_due) {
            let key = Key::new(POOLS, pool.id.name());
            if let Some(part) = self.asked.get(&key).filter(|_| pool.found.is_none() || !pool.is_shared()) {
                parts.insert(key, Part { patch: pool.inline(change), ..part.clone() });
                pool.users.iter().for_each(|user| draft.credit(id, user));
            }
        }
        let mut body =
            json!({"location": draft.cluster.site.location, "sku": {"name": "Standard"}, "tags": self.tags(draft)});
        let removals = self.dropped.iter().map(|key| (key.0, key.1.clone(), Value::Null));
        let mut lists: BTreeMap<&str, Map<String, Value>> = BTreeMap::new();
        for (list, name, patch) in parts.into_values().map(|part| (part.list, part.name, part.patch)).chain(removals) {
            lists.entry(list).or_default().insert(name, patch);
        }
        for (list, patches) in lists {
            path::set(&mut body, list, patches.into());
        }
        draft.ask(id, body);
    }

    fn tags(&self, draft: &Draft) -> Value {
        let cluster = draft.cluster;
        let uses_nodes = self.pools.values().any(Pool::is_shared) || !self.draining.is_empty();
        let claim =
            (claim_tag(&cluster.site.cluster_name), uses_nodes.then(|| cluster.owner.cluster_id.clone()).into());
        // Another controller of this cluster may have rules on the pool, and needs the claim to remove it later.
        let is_needed =
            !uses_nodes && claimed_node_pools(cluster, self.sheet).iter().any(|key| !self.dropped.contains(key));
        let claim = (check_claim(cluster, self.sheet).is_ok() && !is_needed).then_some(claim);
        if self.asked.is_empty() { draft.only_tags(self.sheet.id, claim) } else { draft.tags(self.sheet.id, claim) }
    }
}

/// Only removes the rules that the newest specs do not allow.
pub fn withdraw_rules(draft: &mut Draft, sheet: &Sheet) {
    let mut removals = Map::new();
    for tenant in draft.cluster.tenants.values() {
        for key in withdrawn(draft, sheet, tenant) {
            removals.insert(key.1.clone(), Value::Null);
            draft.affect(sheet.id, &tenant.stem);
        }
    }
    if !empty_a_pool(draft, sheet) && !removals.is_empty() {
        draft.ask(sheet.id, json!({"properties": {"loadBalancingRules": removals}}));
    }
}

/// The rules that a Service loses although it keeps what it has.
fn withdrawn<'s>(draft: &Draft, sheet: &'s Sheet, tenant: &'s Tenant) -> Vec<&'s Key> {
    let (stem, access, site) = (&tenant.stem, &tenant.access, draft.cluster.site);
    let is_stuck = draft.is_partial || draft.holds(stem) || draft.is_stalled(site.balancer(access.side));
    // Node ports are the same for both sides, so a security rule cannot close one side alone.
    let has_own_rules = access.clients.are_managed() && sheet.listeners_of(stem).all(|(_, rule)| rule.floats);
    // A public Service in doubt gets no rule that denies its pods, so nothing else closes the private address it had.
    let is_unguarded = (site.pool_type, sheet.side) == (PoolType::PodIp, Side::Internal)
        && access.clients.is_in_doubt
        && !access.clients.denies_others;
    if draft.cluster.is_held_still(stem) {
        Vec::new()
    } else if is_stuck && (access.bars(sheet.side) && !has_own_rules || is_unguarded) {
        sheet.of(stem, RULES).map(|(key, _)| key).collect()
    } else {
        sheet.withdrawn(draft.survey, tenant)
    }
}

/// The pools of pods behind a rule that has to go, while Azure refuses the load balancer's document. A security rule
/// cannot tell the load balancer's packets from those sent straight to a pod, so it would cut others' traffic too.
fn pools_to_empty<'a>(draft: &Draft, sheet: &Sheet<'a>) -> Vec<Pool<'a>> {
    let has_pods = draft.cluster.site.pool_type == PoolType::PodIp && draft.state(sheet.id) == State::Succeeded;
    let Some(refusal) = draft.setbacks.of_resource(sheet.id).filter(|_| has_pods) else { return Vec::new() };
    let is_passing = matches!(refusal.reason, Reason::CloudBusy | Reason::RateLimited);
    let stays_open = |tenant: &&Tenant| {
        let (going, clients) = (withdrawn(draft, sheet, tenant), &tenant.access.clients);
        let (going, staying): (Vec<_>, Vec<_>) =
            sheet.listeners_of(&tenant.stem).partition(|(key, _)| going.contains(key));
        let shares_a_port = |old: &Listener| {
            staying.iter().any(|(_, rule)| (rule.protocol, rule.backend_port) == (old.protocol, old.backend_port))
        };
        let is_guarded =
            clients.are_managed() && (sheet.side == Side::External || clients.denies_others && !tenant.is_leaving());
        going.iter().any(|(_, old)| !is_guarded || shares_a_port(old))
    };
    let pools = draft.cluster.tenants.values().filter(stays_open).map(|tenant| Pool::emptied(sheet, tenant));
    // A refusal that passes by itself is not worth the Service's other ports, but it opens nothing again either.
    pools.filter(|pool| pool.found.is_some() && (!is_passing || pool.change(draft.cluster).is_none())).collect()
}

/// Returns whether that is this pass's write.
fn empty_a_pool(draft: &mut Draft, sheet: &Sheet) -> bool {
    let pools = pools_to_empty(draft, sheet);
    for user in pools.iter().flat_map(|pool| &pool.users) {
        draft.notes(user).is_cut_off = true;
    }
    let mut writable = pools.iter().filter(|pool| draft.setbacks.of_resource(&pool.id).is_none());
    let Some((pool, change)) = writable.find_map(|pool| Some((pool, pool.change(draft.cluster)?))) else {
        return false;
    };
    pool.ask(draft, sheet, change);
    true
}

/// Both patches in one. They agree wherever they overlap.
fn merged(first: &Value, second: &Value) -> Value {
    if first == second { first.clone() } else { patched(first.clone(), second) }
}
