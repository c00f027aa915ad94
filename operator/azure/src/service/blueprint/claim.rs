//! Whose a load balancer's pools of nodes are. They are named after the cluster alone, so a tag tells. And whose
//! the addresses in a pool are.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::balancer::Balancer;
use crate::resources::{Family, Key, PartKind};
use crate::service::backend::{has_node_mark, is_node_pool, is_our_member, node_pool};
use crate::service::cluster::Cluster;
use crate::{Problem, Reason};

/// Its value is the id of the cluster whose nodes are in the pools of that name.
pub fn claim_tag(cluster_name: &str) -> String {
    format!("plimsoll-pool-{cluster_name}")
}

/// Says that our addresses in the pools of that name bear a mark, which a pool without nodes cannot show.
pub fn marked_tag(cluster_name: &str) -> String {
    format!("plimsoll-marked-{cluster_name}")
}

/// Two clusters of one name would take each other's nodes out of the pool.
pub fn check_claim(cluster: &Cluster, balancer: &Balancer) -> Result<(), Problem> {
    let key = claim_tag(&cluster.site.cluster_name);
    match balancer.document.and_then(|document| document.tag(&key)) {
        Some(other) if other != cluster.owner.cluster_id => Err(Problem::new(
            Reason::Conflict,
            format!(
                "Another cluster named {} uses the {}. Give this one its own --cluster-name; or, if the other is \
                 gone, remove the tag {key} there.",
                cluster.site.cluster_name, balancer.id
            ),
        )),
        _ => Ok(()),
    }
}

/// The pools of nodes that are ours to remove: by the tag, or as taken over with the rules on them.
pub fn claimed_node_pools(cluster: &Cluster, balancer: &Balancer) -> BTreeSet<Key> {
    if check_claim(cluster, balancer).is_err() {
        return BTreeSet::new();
    }
    let is_tagged =
        balancer.document.is_some_and(|document| document.tag(&claim_tag(&cluster.site.cluster_name)).is_some());
    let our_rules =
        || balancer.rules_of_kind(PartKind::Rule).filter(|(key, _)| balancer.name_prefixes.contains_key(key));
    let is_ours = |pool: &Key| is_tagged || our_rules().any(|(_, rule)| rule.refers_to(pool));
    let pools = Family::BOTH.into_iter().map(|family| Key::new(PartKind::Pool, &node_pool(cluster.site, family)));
    pools.filter(|pool| balancer.parts.contains_key(pool) && is_ours(pool)).collect()
}

/// Whether a pool of nodes is as an earlier release left it. That removed every address but its own, and marked none.
pub fn predates_marks(cluster: &Cluster, balancer: &Balancer, pool: &str) -> bool {
    let (Some(document), Some(found)) = (balancer.document, balancer.pool(pool)) else { return false };
    let (name, listed) = (&cluster.site.cluster_name, found.properties.addresses());
    is_node_pool(cluster.site, pool)
        && document.tag(&claim_tag(name)) == Some(&cluster.owner.cluster_id)
        && document.tag(&marked_tag(name)).is_none()
        && (found.is_malformed || !listed.is_empty())
        && !listed.values().any(|entry| has_node_mark(&entry.name))
}

/// The addresses that someone else has put into a pool.
pub fn foreign_members(cluster: &Cluster, balancer: &Balancer, pool: &str) -> BTreeSet<IpAddr> {
    let found = balancer.pool(pool).filter(|_| !predates_marks(cluster, balancer, pool));
    let mut listed = found.map(|found| found.properties.addresses()).unwrap_or_default();
    listed.retain(|address, entry| !is_our_member(cluster, pool, *address, &entry.name));
    listed.into_keys().collect()
}
