//! Takes access away through a load balancer, from a Service that cannot get what it asks for.

use std::collections::BTreeMap;

use plimsoll_service::Side;

use super::balancer::Balancer;
use super::builder::Builder;
use super::pools::Pool;
use crate::resources::{Key, LoadBalancerPatch, PartKind, Resource, State};
use crate::service::listener::Listener;
use crate::service::managed::ManagedService;
use crate::{PoolType, Reason};

/// Only removes the rules that the newest specs do not allow.
pub fn withdraw_rules(builder: &mut Builder, balancer: &Balancer) {
    let mut removals = BTreeMap::new();
    for service in builder.cluster.services.values() {
        for key in withdrawn_rules(builder, balancer, service) {
            removals.insert(key.name.clone(), None);
            builder.mark_affected(balancer.id, &service.name_prefix);
        }
    }
    if !empty_a_pool(builder, balancer) && !removals.is_empty() {
        builder.ask(balancer.id, &Resource::new(LoadBalancerPatch::from([(PartKind::Rule, removals)])));
    }
}

/// The rules that a Service loses although it keeps what it has.
pub fn withdrawn_rules<'s>(builder: &Builder, balancer: &'s Balancer, service: &'s ManagedService) -> Vec<&'s Key> {
    let (name_prefix, access, site) = (&service.name_prefix, &service.access, builder.cluster.site);
    let can_write_rules = builder.found.contains(&site.security_group) && !builder.is_stalled(&site.security_group);
    let is_stuck = builder.is_partial
        || builder.is_on_hold(name_prefix)
        || builder.is_stalled(site.balancer(access.side))
        || !can_write_rules && access.clients.need_rules(access.side);
    // Node ports are the same for both sides, so a security rule cannot close one side alone.
    let has_own_rules = can_write_rules
        && access.clients.are_managed()
        && balancer.listeners_of(name_prefix).all(|(_, rule)| rule.floats);
    // A public Service in doubt gets no rule that denies its pods, so nothing else closes the private address it had.
    let is_unguarded = (site.pool_type, balancer.side) == (PoolType::PodIp, Side::Internal)
        && access.clients.is_in_doubt
        && !access.clients.denies_others;
    if builder.cluster.is_held_still(name_prefix) {
        Vec::new()
    } else if is_stuck && (access.bars(balancer.side) && !has_own_rules || is_unguarded) {
        balancer.rules_of(name_prefix).map(|(key, _)| key).collect()
    } else {
        balancer.withdrawn(service)
    }
}

/// The pools of pods behind a rule that has to go, while Azure refuses the load balancer's document. A security rule
/// cannot tell the load balancer's packets from those sent straight to a pod, so it would cut others' traffic too.
pub fn pools_to_empty<'a>(builder: &Builder, balancer: &Balancer<'a>) -> Vec<Pool<'a>> {
    let has_pods = builder.cluster.site.pool_type == PoolType::PodIp && builder.state(balancer.id) == State::Succeeded;
    let Some(refusal) = builder.failures.of_resource(balancer.id).filter(|_| has_pods) else { return Vec::new() };
    let is_passing = matches!(refusal.reason, Reason::CloudBusy | Reason::RateLimited);
    let stays_open = |service: &&ManagedService| {
        let (going, clients) = (withdrawn_rules(builder, balancer, service), &service.access.clients);
        let (going, staying): (Vec<_>, Vec<_>) =
            balancer.listeners_of(&service.name_prefix).partition(|(key, _)| going.contains(key));
        let shares_a_port = |old: &Listener| {
            staying.iter().any(|(_, rule)| (rule.protocol, rule.backend_port) == (old.protocol, old.backend_port))
        };
        let is_guarded = clients.are_managed()
            && (balancer.side == Side::External || clients.denies_others && !service.is_leaving());
        going.iter().any(|(_, old)| !is_guarded || shares_a_port(old))
    };
    let open = builder.cluster.services.values().filter(stays_open);
    let mut pools: Vec<Pool> = open.map(|service| Pool::emptied(builder.cluster, balancer, service)).collect();
    // A refusal that passes by itself is not worth the Service's other ports, but it opens nothing again either.
    pools.retain(|pool| {
        pool.found.is_some_and(|found| !found.is_malformed) && (!is_passing || pool.change(builder.cluster).is_none())
    });
    pools
}

/// Returns whether that is this pass's write.
pub fn empty_a_pool(builder: &mut Builder, balancer: &Balancer) -> bool {
    let pools = pools_to_empty(builder, balancer);
    for user in pools.iter().flat_map(|pool| &pool.users) {
        builder.notes(user).is_cut_off = true;
    }
    let mut writable = pools.iter().filter(|pool| builder.failures.of_resource(&pool.id).is_none());
    let Some((pool, change)) = writable.find_map(|pool| Some((pool, pool.change(builder.cluster)?))) else {
        return false;
    };
    pool.ask(builder, balancer, change);
    true
}
