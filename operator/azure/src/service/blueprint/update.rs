//! One load balancer from all its Services: which parts stay, which go, and the one write that a pass makes to it.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_cloud::hash;

use super::balancer::{Balancer, Part};
use super::builder::Builder;
use super::claim::{check_claim, claim_tag, claimed_node_pools, foreign_members, marked_tag, predates_marks};
use super::desired::Desired;
use super::machines::Machines;
use super::pools::{Pool, has_machines, pools_in_use};
use super::withdrawal::{empty_a_pool, pools_to_empty, withdrawn_rules};
use crate::resources::{Family, Key, LoadBalancerPatch, PartKind, PartPatch, PoolPatch, Resource, Sku, State, Tags};
use crate::service::backend::{Members, node_pool};
use crate::service::cluster::Cluster;
use crate::service::names::NamePrefix;
use crate::{Id, Kind};

pub struct BalancerUpdate<'a> {
    balancer: &'a Balancer<'a>,
    admitted: Vec<&'a Desired<'a>>,
    asked: BTreeMap<Key, Part>,
    pools: BTreeMap<Id, Pool<'a>>,
    /// Our parts that the next write removes.
    pub dropped: BTreeSet<Key>,
    /// Our frontends that go once their Private Link services have gone.
    pub linked: BTreeSet<Key>,
    /// Our pools that go once the machines have left them.
    draining: BTreeSet<Key>,
    /// Among the dropped parts, the rules of Services that otherwise keep what they have.
    withdrawn: BTreeSet<Key>,
}

impl<'a> BalancerUpdate<'a> {
    /// `kept` has the Services whose parts stay as they are.
    pub fn new(
        builder: &Builder,
        balancer: &'a Balancer<'a>,
        admitted: Vec<&'a Desired<'a>>,
        kept: &BTreeSet<NamePrefix>,
        machines: &Machines,
    ) -> Self {
        let mut asked: BTreeMap<Key, Part> = BTreeMap::new();
        for part in admitted.iter().flat_map(|desired| &desired.parts) {
            // Services that share a part agree on it, unless one only needs it to exist.
            if !matches!(part.patch, PartPatch::Exists {}) || !asked.contains_key(&part.key()) {
                asked.insert(part.key(), part.clone());
            }
        }

        let held = || kept.iter().filter_map(|name_prefix| builder.cluster.services.get(name_prefix));
        let withdrawn: BTreeSet<Key> =
            held().flat_map(|service| withdrawn_rules(builder, balancer, service)).cloned().collect();
        // A Service that has lost all its rules that way keeps its address, and the nodes keep their pool.
        let ruleless =
            || held().filter(|service| balancer.rules_of(&service.name_prefix).all(|(key, _)| withdrawn.contains(key)));
        let published: BTreeSet<&Key> = ruleless().flat_map(|service| balancer.published_by(service)).collect();
        let node_pools = claimed_node_pools(builder.cluster, balancer);
        let is_spare = |key: &&Key| match balancer.name_prefixes.get(key) {
            _ if asked.contains_key(key) || published.contains(key) => false,
            Some(name_prefix) => !kept.contains(name_prefix) || withdrawn.contains(key),
            None => node_pools.contains(key) && published.is_empty(),
        };
        let spare: BTreeSet<&Key> = balancer.parts.keys().filter(is_spare).collect();
        let used = still_used(builder.cluster, balancer, &spare, &asked);
        let is_occupied = |key: &Key| {
            key.kind == PartKind::Pool
                && has_machines(&balancer.id.child(Kind::Pool, &key.name), balancer.pool(&key.name), machines)
        };
        let unused = spare.into_iter().filter(|key| !used.contains(key)).cloned();
        let (linked, free): (BTreeSet<Key>, BTreeSet<Key>) = unused.partition(|key| balancer.links.contains_key(key));
        let (draining, dropped) = free.into_iter().partition(is_occupied);
        let mut pools = pools_in_use(builder.cluster, balancer, &admitted, kept);
        for pool in pools_to_empty(builder, balancer) {
            pools.remove(&pool.id);
        }
        let mut update = Self { balancer, admitted, asked, pools, dropped, linked, draining, withdrawn };
        update.keep_a_frontend();
        update
    }

    fn staying(&self) -> impl Iterator<Item = &Key> {
        let found =
            self.balancer.parts.keys().filter(|key| !self.dropped.contains(key) && !self.draining.contains(key));
        found.chain(self.asked.keys())
    }

    /// Azure allows no part without a frontend, so someone else's pool or probe keeps our last one.
    fn keep_a_frontend(&mut self) {
        if self.staying().next().is_some()
            && self.staying().all(|key| key.kind != PartKind::Frontend)
            && let Some(last) = self.dropped.iter().find(|key| key.kind == PartKind::Frontend).cloned()
        {
            self.dropped.remove(&last);
        }
    }

    pub fn ask(&self, builder: &mut Builder, machines: &mut Machines) {
        let id = self.balancer.id;
        let leaving = self.note_changes(builder);
        for key in &self.draining {
            machines.empty(
                id.child(Kind::Pool, &key.name),
                if self.pools.is_empty() { leaving.clone() } else { BTreeSet::new() },
            );
        }
        let changes = self.pool_changes(builder, machines);
        let needs_repair = self.balancer.may_be_our_write() && builder.needs_repair(id);
        let concerns_us = !self.asked.is_empty() || !self.dropped.is_empty() || !self.pools.is_empty() || needs_repair;
        if empty_a_pool(builder, self.balancer) {
            // A load balancer and its pools take one write in a pass.
        } else if self.pools.is_empty()
            && self.asked.is_empty()
            && self.withdrawn.is_empty()
            && !self.draining.is_empty()
        {
            // One write removes all, once the pools are empty.
        } else if concerns_us && self.staying().next().is_none() {
            builder.discard(id);
        } else if concerns_us {
            self.write(builder, &changes);
        }

        for pool in self.pools.values() {
            let can_be_joined =
                pool.found.map_or(builder.wanted.body(id).is_some(), |found| found.properties.addresses().is_empty());
            match pool.members {
                Members::Machines(family) if can_be_joined && !changes.contains_key(&pool.id) => {
                    machines.fill(pool.id.clone(), family, pool.users.clone());
                }
                _ if pool.is_migrating(machines) => machines.empty(pool.id.clone(), pool.users.clone()),
                _ => {}
            }
        }
    }

    /// Tells each Service whether it waits for this load balancer. Returns those that have parts to lose.
    fn note_changes(&self, builder: &mut Builder) -> BTreeSet<NamePrefix> {
        let (id, state) = (self.balancer.id, builder.state(self.balancer.id));
        for desired in &self.admitted {
            let (name_prefix, differs) =
                (&desired.service.name_prefix, !desired.parts.iter().all(|part| self.balancer.has(part)));
            if differs || state != State::Succeeded {
                builder.notes(name_prefix).needs.insert(id.clone());
            }
            if differs || state == State::Failed && !self.balancer.serves(desired.service) {
                builder.mark_author(id, name_prefix);
            }
        }
        let mut losers = BTreeSet::new();
        for (key, name_prefix) in
            self.dropped.iter().filter_map(|key| Some((key, self.balancer.name_prefixes.get(key)?)))
        {
            builder.notes(name_prefix).leftovers.insert(id.clone());
            if self.withdrawn.contains(key) || builder.is_on_hold(name_prefix) {
                builder.mark_affected(id, name_prefix);
            } else {
                builder.mark_author(id, name_prefix);
            }
            losers.insert(name_prefix.clone());
        }
        losers
    }

    fn pool_changes(&self, builder: &mut Builder, machines: &Machines) -> BTreeMap<Id, PoolPatch> {
        let mut changes = BTreeMap::new();
        for (id, pool) in &self.pools {
            let is_migrating = pool.is_migrating(machines);
            let change = pool.change(builder.cluster).filter(|_| !is_migrating);
            let is_empty = matches!(&pool.members, Members::Addresses(wanted) if wanted.is_empty());
            for user in &pool.users {
                let notes = builder.notes(user);
                notes.needs.extend((change.is_some() || is_migrating).then(|| id.clone()));
                notes.remarks.extend((is_empty && pool.is_shared).then(|| format!("The {id} has no eligible node.")));
                notes.remarks.extend(pool.remark.clone());
            }
            if let Some(change) = change.filter(|_| builder.failures.of_resource(id).is_none()) {
                changes.insert(id.clone(), change);
            }
        }
        changes
    }

    /// A load balancer and its pools share an etag, so a pass writes one of them. Whether Azure heeds the addresses
    /// in a load balancer's own document is not known: they go along in case it does, which saves a write for each
    /// pool, and the next pass finds any that it did not take.
    fn write(&self, builder: &mut Builder, changes: &BTreeMap<Id, PoolPatch>) {
        let id = self.balancer.id;
        let mut parts = self.asked.clone();
        parts.retain(|_, part| !self.balancer.has(part));
        let is_due = !parts.is_empty() || !self.dropped.is_empty();
        let is_settled = builder.state(id) == State::Succeeded;
        let stalls = builder.failures.of_resource(id).is_some();
        let existing = changes.keys().map(|id| &self.pools[id]).filter(|pool| pool.found.is_some());
        let candidates = existing.filter(|pool| is_settled && (!is_due || stalls || pool.is_shared));
        // Each write changes the etag, and with it the ranking, so that every pool gets its turn.
        let etag = self.balancer.etag();
        if let Some(pool) = candidates.min_by_key(|pool| hash(&format!("{etag}{}", pool.id), 4)) {
            return pool.ask(builder, self.balancer, changes[&pool.id].clone());
        }

        for (pool, change) in changes.iter().map(|(id, change)| (&self.pools[id], change)).filter(|_| is_due) {
            let key = Key::new(PartKind::Pool, pool.id.name());
            if let Some(part) = self.asked.get(&key).filter(|_| pool.found.is_none() || !pool.is_shared) {
                parts.insert(key, Part { patch: PartPatch::Pool { properties: change.clone() }, ..part.clone() });
                pool.users.iter().for_each(|user| builder.mark_author(id, user));
            }
        }
        let mut properties = LoadBalancerPatch::new();
        for part in parts.into_values() {
            properties.entry(part.kind).or_default().insert(part.name, Some(part.patch));
        }
        for key in &self.dropped {
            properties.entry(key.kind).or_default().insert(key.name.clone(), None);
        }
        let (location, tags) = (Some(builder.cluster.site.location.clone()), Some(self.tags(builder)));
        builder.ask(id, &Resource { location, sku: Some(Sku::standard()), tags, ..Resource::new(properties) });
    }

    fn tags(&self, builder: &Builder) -> Tags {
        let cluster = builder.cluster;
        let uses_nodes = self.pools.values().any(|pool| pool.is_shared) || !self.draining.is_empty();
        let is_unmarked = |family: &Family| predates_marks(cluster, self.balancer, &node_pool(cluster.site, *family));
        let is_marked = uses_nodes && !Family::BOTH.iter().any(is_unmarked);
        let claim = [
            (claim_tag(&cluster.site.cluster_name), uses_nodes.then(|| cluster.owner.cluster_id.clone())),
            (marked_tag(&cluster.site.cluster_name), is_marked.then(|| "true".to_owned())),
        ];
        // Another controller of this cluster may have rules on the pool, and needs the claim to remove it later.
        let is_needed =
            !uses_nodes && claimed_node_pools(cluster, self.balancer).iter().any(|key| !self.dropped.contains(key));
        let claim = (check_claim(cluster, self.balancer).is_ok() && !is_needed).then_some(claim).into_iter().flatten();
        if self.asked.is_empty() {
            builder.only_tags(self.balancer.id, claim)
        } else {
            builder.tags(self.balancer.id, claim)
        }
    }
}

/// Those of the `spare` parts that a rule which stays may use, or in which someone else may have addresses.
fn still_used(
    cluster: &Cluster,
    balancer: &Balancer,
    spare: &BTreeSet<&Key>,
    asked: &BTreeMap<Key, Part>,
) -> BTreeSet<Key> {
    let untouched = || balancer.rules.iter().filter(|(key, _)| !spare.contains(key) && !asked.contains_key(key));
    let malformed = untouched().filter(|(_, rule)| rule.is_malformed);
    let malformed: Vec<String> = malformed.map(|(_, rule)| rule.json.to_string().to_lowercase()).collect();
    let may_be_used = |key: &Key| match balancer.name_prefixes.get(key) {
        // A pool of nodes.
        None => {
            !malformed.is_empty()
                || balancer.pool(&key.name).is_some_and(|pool| pool.is_malformed)
                || !foreign_members(cluster, balancer, &key.name).is_empty()
        }
        Some(name_prefix) if *name_prefix == NamePrefix::of_nobody() => !malformed.is_empty(),
        Some(_) => {
            key.kind != PartKind::Rule && malformed.iter().any(|rule| rule.contains(&format!("/{}\"", key.name)))
        }
    };
    let in_doubt = spare.iter().copied().filter(|key| may_be_used(key)).cloned();
    untouched().flat_map(|(_, rule)| rule.properties.uses()).chain(in_doubt).collect()
}
