//! Services that another load balancer or pool serves, because a flag or `azure.json` has a wrong name.

use std::collections::BTreeMap;

use super::balancer::Balancer;
use super::claim::claim_tag;
use crate::resources::{LoadBalancer, PartKind};
use crate::service::backend::is_node_pool;
use crate::service::cluster::Cluster;
use crate::service::names::NamePrefix;
use crate::service::snapshot::Snapshot;
use crate::{Id, Kind, PoolType, Problem, Reason, Site};

/// The Services that were built under another cluster name or on another load balancer. Building them again would
/// move their addresses or their traffic.
pub fn misplaced(cluster: &Cluster, snapshot: &Snapshot, balancers: &[Balancer; 2]) -> BTreeMap<NamePrefix, Problem> {
    let (mut problems, mut of_our_making) = (BTreeMap::new(), None);
    let is_here = |name_prefix: &NamePrefix| balancers.iter().any(|balancer| balancer.knows(name_prefix));
    for (id, other) in snapshot.elsewhere.all::<LoadBalancer>() {
        for name in other.properties.names() {
            let Some(name_prefix) =
                NamePrefix::within(name).filter(|s| cluster.services.contains_key(s) && !is_here(s))
            else {
                continue;
            };
            let problem = on_another_balancer(cluster.site, id);
            of_our_making = of_our_making.or_else(|| cluster.owner.has_marked(name).then(|| problem.clone()));
            problems.insert(name_prefix, problem);
        }
    }
    for (balancer, name_prefix) in
        balancers.iter().flat_map(|balancer| cluster.services.keys().map(move |name_prefix| (balancer, name_prefix)))
    {
        if let Some((pool, is_ours)) = pool_of_another_name(cluster, balancer, name_prefix) {
            let problem = in_another_pool(cluster.site, balancer.id, &pool);
            of_our_making = of_our_making.or_else(|| is_ours.then(|| problem.clone()));
            problems.insert(name_prefix.clone(), problem);
        }
    }
    // One that cannot be read may be the one that serves them.
    if let Some((_, problem)) = snapshot.elsewhere.unread.iter().find(|(id, _)| id.kind == Kind::LoadBalancer) {
        for service in cluster.services.values().filter(|it| !it.published.is_empty() && !is_here(&it.name_prefix)) {
            of_our_making = of_our_making.or_else(|| (!service.is_leaving()).then(|| problem.clone()));
            problems.entry(service.name_prefix.clone()).or_insert_with(|| problem.clone());
        }
    }
    // If nothing is in its place, the name is wrong for new Services too.
    if let Some(problem) = of_our_making
        && cluster.services.keys().all(|name_prefix| problems.contains_key(name_prefix) || !is_here(name_prefix))
    {
        for service in cluster.services.values().filter(|service| !service.is_leaving()) {
            problems.entry(service.name_prefix.clone()).or_insert_with(|| problem.clone());
        }
    }
    problems
}

/// With `loadBalancerName`, only the pool of nodes shows the cluster's name. Also returns whether we made the pool.
fn pool_of_another_name(cluster: &Cluster, balancer: &Balancer, name_prefix: &NamePrefix) -> Option<(String, bool)> {
    let site = cluster.site;
    balancer.rules_of(name_prefix).filter(|_| site.pool_type != PoolType::PodIp).find_map(|(key, rule)| {
        let pool = rule.uses().find(|key| key.kind == PartKind::Pool && !is_node_pool(site, &key.name))?.name;
        let claim = balancer.document?.tag(&claim_tag(pool.trim_end_matches("-ipv6")));
        let is_of_pods = claim.is_none() && NamePrefix::within(&pool).is_some();
        let is_ours = claim == Some(&cluster.owner.cluster_id);
        (is_ours || !is_of_pods && !cluster.owner.has_marked(&key.name)).then_some((pool, is_ours))
    })
}

fn on_another_balancer(site: &Site, holder: &Id) -> Problem {
    let (ours, name) = (&site.public_balancer, &site.cluster_name);
    Problem::new(
        Reason::Conflict,
        format!(
            "The {holder} in the resource group {} serves this cluster, but the controller uses {} in {}. Correct \
             --cluster-name, which is {name}, or loadBalancerName and loadBalancerResourceGroup in azure.json.",
            holder.group().name(),
            ours.name(),
            ours.group().name(),
        ),
    )
}

fn in_another_pool(site: &Site, balancer: &Id, pool: &str) -> Problem {
    let name = &site.cluster_name;
    Problem::new(
        Reason::Conflict,
        format!("The {balancer} has this cluster's nodes in the pool {pool}. Correct --cluster-name, which is {name}."),
    )
}
