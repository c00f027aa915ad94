//! Whose a load balancer's pools of nodes are. They are named after the cluster alone, so a tag tells.

use std::collections::BTreeSet;

use super::balancer::Balancer;
use crate::resources::{Family, Key, PartKind};
use crate::service::backend::node_pool;
use crate::service::cluster::Cluster;
use crate::{Problem, Reason};

/// Its value is the id of the cluster whose nodes are in the pools of that name.
pub fn claim_tag(cluster_name: &str) -> String {
    format!("plimsoll-pool-{cluster_name}")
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
    let is_ours = |pool: &Key| is_tagged || our_rules().any(|(_, rule)| rule.uses().any(|used| used == *pool));
    let pools = Family::BOTH.into_iter().map(|family| Key::new(PartKind::Pool, &node_pool(cluster.site, family)));
    pools.filter(|pool| balancer.parts.contains_key(pool) && is_ours(pool)).collect()
}
