//! Topological order.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Graph;
use petgraph::algo::toposort;

/// The keys, each after its prerequisites; or a key on a cycle. Prerequisites that are not keys are left out.
pub(super) fn prerequisites_first<K: Ord + Clone>(prerequisites: &BTreeMap<K, BTreeSet<K>>) -> Result<Vec<K>, K> {
    let mut graph = Graph::new();
    let nodes: BTreeMap<&K, _> = prerequisites.keys().map(|key| (key, graph.add_node(key))).collect();
    for (key, earlier) in prerequisites {
        for from in earlier.iter().filter_map(|key| nodes.get(key)) {
            graph.add_edge(*from, nodes[key], ());
        }
    }
    match toposort(&graph, None) {
        Ok(sorted) => Ok(sorted.into_iter().map(|node| graph[node].clone()).collect()),
        Err(cycle) => Err(graph[cycle.node_id()].clone()),
    }
}
