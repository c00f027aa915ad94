//! Picks the nodes behind a load balancer: within a budget, balanced over zones, and with as few moves as can be.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};

use crate::nodes::Pods;
use crate::request::{Policy, Side};

/// Google sends traffic to no more backends of an internal load balancer.
const INTERNAL_LOCAL_BUDGET: usize = 250;
/// One more is allowed where this does not divide evenly among the zones.
const INTERNAL_CLUSTER_BUDGET: usize = 24;
const EXTERNAL_LOCAL_BUDGET: usize = 3000;
const EXTERNAL_CLUSTER_LIMIT: usize = 250;
const EXTERNAL_CLUSTER_FLOOR_PER_ZONE: usize = 3;

/// The machine that a node runs on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    pub zone: String,
    pub name: String,
}

/// All that decides a Service's subset, apart from what is attached now.
#[derive(Clone, Debug)]
pub struct Selection {
    pub side: Side,
    pub policy: Policy,
    /// The eligible nodes, by name.
    pub nodes: BTreeMap<String, Host>,
    pub pods: Option<Pods>,
    /// Differs between Services, so that they spread over different nodes.
    pub salt: String,
}

impl Selection {
    /// The hosts that should be attached.
    pub fn subset(&self, attached: &BTreeSet<Host>) -> BTreeSet<Host> {
        let candidates = self.candidates(attached);
        let zones = candidates.iter().map(|host| &host.zone).collect::<BTreeSet<_>>().len();
        // One that is on its way out does not count, or each interrupted swap would add to the budget.
        let staying = attached.iter().filter(|host| candidates.contains(host)).count();
        pick(&candidates, attached, self.budget(zones, staying), &self.salt)
    }

    /// The hosts that could serve. Under `Local`, one that is left out of the subset has pods that get no traffic.
    pub fn candidates(&self, attached: &BTreeSet<Host>) -> BTreeSet<&Host> {
        let serves = |(node, host): &(&String, &Host)| match (self.policy, &self.pods) {
            (Policy::Cluster, _) => true,
            (Policy::Local, Some(pods)) => pods.nodes.contains(*node),
            (Policy::Local, None) => attached.contains(host),
        };
        self.nodes.iter().filter(serves).map(|(_, host)| host).collect()
    }

    /// The zones with an eligible node. Each gets a group, even an empty one, so that a new pod waits for less.
    pub fn zones(&self) -> BTreeSet<&str> {
        self.nodes.values().map(|host| host.zone.as_str()).collect()
    }

    fn budget(&self, zones: usize, attached: usize) -> usize {
        match (self.side, self.policy) {
            (Side::Internal, Policy::Cluster) if INTERNAL_CLUSTER_BUDGET.is_multiple_of(zones) => {
                INTERNAL_CLUSTER_BUDGET
            }
            (Side::Internal, Policy::Cluster) => INTERNAL_CLUSTER_BUDGET + 1,
            (Side::Internal, Policy::Local) => INTERNAL_LOCAL_BUDGET,
            // It grows with the pods and does not shrink with them, since a detach ends connections.
            (Side::External, Policy::Cluster) => {
                let pods = self.pods.as_ref().map_or(0, |pods| pods.count);
                pods.max(EXTERNAL_CLUSTER_FLOOR_PER_ZONE * zones).max(attached).min(EXTERNAL_CLUSTER_LIMIT)
            }
            (Side::External, Policy::Local) => EXTERNAL_LOCAL_BUDGET,
        }
    }
}

/// Up to `budget` of the candidates. Within a zone, attached ones stay and the rest follow by a salted hash.
pub fn pick(candidates: &BTreeSet<&Host>, attached: &BTreeSet<Host>, budget: usize, salt: &str) -> BTreeSet<Host> {
    let mut zones: BTreeMap<&str, Zone<'_>> = BTreeMap::new();
    for host in candidates {
        let zone = zones.entry(&host.zone).or_default();
        if attached.contains(host) { &mut zone.kept } else { &mut zone.spare }.push(host);
    }
    let mut zones: Vec<Zone<'_>> = zones.into_values().collect();
    distribute(&mut zones, budget);

    let mut subset = BTreeSet::new();
    for Zone { kept, mut spare, quota } in zones {
        if quota > kept.len() {
            spare.sort_by_cached_key(|host| {
                digest(&SHA256, format!("{}:{salt}", host.name).as_bytes()).as_ref().to_vec()
            });
        }
        subset.extend(kept.into_iter().chain(spare).take(quota).cloned());
    }
    subset
}

#[derive(Default)]
struct Zone<'a> {
    kept: Vec<&'a Host>,
    spare: Vec<&'a Host>,
    quota: usize,
}

impl Zone<'_> {
    fn size(&self) -> usize {
        self.kept.len() + self.spare.len()
    }
}

/// Raises all quotas together until the budget or the candidates run out. What does not divide evenly goes to the zones
/// that have it already, then to the larger, then to the later ones.
fn distribute(zones: &mut [Zone<'_>], mut budget: usize) {
    while budget > 0 {
        let mut open: Vec<&mut Zone<'_>> = zones.iter_mut().rev().filter(|zone| zone.quota < zone.size()).collect();
        if open.is_empty() {
            return;
        }
        open.sort_by_key(|zone| Reverse((zone.kept.len() > zone.quota, zone.size())));
        for zone in open.into_iter().take(budget) {
            zone.quota += 1;
            budget -= 1;
        }
    }
}
