//! One object's plan.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Cause, Observed, Plan, ResourceId, Wanted};
use serde::Serialize;

use super::shown::Shown;
use super::steps::{Entry, Verb, entries};
use crate::target::Target;

#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ObjectPlan {
    #[serde(flatten)]
    pub target: Target,
    /// Where in the cloud.
    pub location: Option<String>,
    /// Why there is no plan.
    pub error: Option<String>,
    pub summary: BTreeMap<NetChange, usize>,
    pub steps: Vec<Entry>,
    /// Differences that the steps leave standing.
    pub obstacles: Vec<String>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub graph: Vec<Vertex>,
}

/// What all the steps on one resource come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NetChange {
    Create,
    Update,
    Replace,
    Delete,
}

/// A resource that is wanted, or ours.
#[derive(Debug)]
pub struct Vertex {
    pub id: String,
    pub noun: &'static str,
    pub name: String,
    pub is_borrowed: bool,
    pub change: Option<NetChange>,
    pub uses: BTreeSet<String>,
}

impl ObjectPlan {
    /// A plan to do nothing.
    pub fn empty(target: Target) -> Self {
        let (steps, obstacles, notes, graph) = Default::default();
        Self { target, location: None, error: None, summary: BTreeMap::new(), steps, obstacles, notes, graph }
    }

    pub fn failed(target: &Target, error: &anyhow::Error) -> Self {
        Self { error: Some(format!("{error:#}")), ..Self::empty(target.clone()) }
    }

    pub fn new<Id: Shown>(target: Target, wanted: &Wanted<Id>, observed: &Observed<Id>, plan: &Plan<Id>) -> Self {
        let ids: BTreeSet<&Id> = wanted.ids().chain(observed.ours().map(|(id, _)| id)).collect();
        let vertex = |id: &Id| Vertex {
            id: id.to_string(),
            noun: id.noun(),
            name: id.name().to_owned(),
            is_borrowed: wanted.contains(id) && wanted.body(id).is_none(),
            change: None,
            uses: uses(id, wanted, observed).iter().filter(|used| ids.contains(used)).map(Id::to_string).collect(),
        };
        let graph = ids.iter().copied().filter(|id| id.parent().is_none()).map(vertex).collect();
        let obstacles = plan.obstacles.iter().map(|obstacle| format!("{obstacle}.")).collect();
        let is_in_flux = plan.actions.iter().any(|action| matches!(action.cause, Cause::Busy));
        let notes = is_in_flux.then(|| "Operations are still running, so further steps may follow.".to_owned());
        let (steps, notes) = (entries(plan, observed), notes.into_iter().collect());
        let mut plan = Self { steps, obstacles, notes, graph, ..Self::empty(target) };
        plan.sum_up();
        plan
    }

    /// Adds the plan of the next pass over the same resources, which finds again the obstacles that remain.
    pub fn append(&mut self, later: Self) {
        self.obstacles.clear();
        self.extend(later, &self.last_steps());
    }

    /// This plan, once the `earlier` ones have run side by side.
    pub fn preceded_by(self, earlier: impl Iterator<Item = Self>) -> Self {
        let (location, notes) = (self.location.clone(), self.notes.clone());
        let mut whole = Self { location, notes, ..Self::empty(self.target.clone()) };
        earlier.for_each(|plan| whole.extend(plan, &BTreeSet::new()));
        whole.extend(self, &whole.last_steps());
        whole
    }

    fn last_steps(&self) -> BTreeSet<usize> {
        let is_last = |step: &usize| !self.steps.iter().any(|entry| entry.after.contains(step));
        (1..=self.steps.len()).filter(is_last).collect()
    }

    /// Adds a plan whose first steps wait for the steps in `last`.
    fn extend(&mut self, later: Self, last: &BTreeSet<usize>) {
        let count = self.steps.len();
        self.steps.extend(later.steps.into_iter().map(|entry| {
            let after =
                if entry.after.is_empty() { last.clone() } else { entry.after.iter().map(|n| n + count).collect() };
            Entry { step: entry.step + count, after, ..entry }
        }));
        for vertex in later.graph {
            match self.graph.iter_mut().find(|known| known.id == vertex.id) {
                Some(known) => known.uses.extend(vertex.uses),
                None => self.graph.push(vertex),
            }
        }
        self.obstacles.extend(later.obstacles);
        self.sum_up();
    }

    /// Adds steps that no engine's plan has.
    pub fn with_steps(mut self, steps: Vec<Entry>) -> Self {
        self.steps.extend(steps);
        self.sum_up();
        self
    }

    fn sum_up(&mut self) {
        let net_changes = net_changes(&self.steps);
        for vertex in &mut self.graph {
            vertex.change = net_changes.get(vertex.id.as_str()).copied();
        }
        self.summary.clear();
        for change in net_changes.into_values() {
            *self.summary.entry(change).or_default() += 1;
        }
    }

    pub fn has_differences(&self) -> bool {
        !self.steps.is_empty() || !self.obstacles.is_empty()
    }
}

/// What a resource will use; or what it uses now, if it is not ours to shape.
pub fn uses<Id: ResourceId>(id: &Id, wanted: &Wanted<Id>, observed: &Observed<Id>) -> BTreeSet<Id> {
    let mut used = wanted.dependencies(id).unwrap_or_else(|| {
        let found = observed.resources.get(id).into_iter();
        found.flat_map(|found| id.references(&found.body).into_iter().chain(found.holds.clone())).collect()
    });
    used.remove(id);
    used
}

fn net_changes(steps: &[Entry]) -> BTreeMap<&str, NetChange> {
    let mut net_changes = BTreeMap::new();
    for entry in steps {
        let change = match entry.action {
            Verb::Wait => continue,
            _ if entry.replaces => NetChange::Replace,
            Verb::Create => NetChange::Create,
            Verb::Delete => NetChange::Delete,
            Verb::Update | Verb::Add | Verb::Remove => NetChange::Update,
        };
        let known = net_changes.entry(entry.resource.as_str()).or_insert(change);
        if change != NetChange::Update {
            *known = change;
        }
    }
    net_changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Kind;

    fn blocked_by(obstacle: &str) -> ObjectPlan {
        let target = Target { kind: Kind::GCPCluster, namespace: "default".into(), name: "demo".into() };
        ObjectPlan { obstacles: vec![obstacle.into()], ..ObjectPlan::empty(target) }
    }

    #[test]
    fn every_stage_keeps_its_obstacles_and_a_later_pass_replaces_them() {
        let mut plan = blocked_by("network").preceded_by(["machine", "pool"].map(blocked_by).into_iter());
        assert_eq!(plan.obstacles, ["machine", "pool", "network"]);

        plan.append(blocked_by("network"));
        assert_eq!(plan.obstacles, ["network"]);
    }
}
