//! Decides what happens to each resource.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sort::prerequisites_first;
use crate::outcome::updated;
use crate::{
    Cause, FieldChange, Node, Observed, Obstacle, Output, Owner, Presence, Refusal, Replacement, ResourceId, Wanted,
    diff, path,
};

pub(super) enum Decision<Id: ResourceId> {
    Create(Resolved<Id>),
    Replace(Resolved<Id>, Cause<Id>),
    Update(Vec<FieldChange<Id>>),
    Delete,
    Await(Option<Presence>, Cause<Id>),
}

/// A wanted body with the outputs that are already known filled in.
pub(super) struct Resolved<Id> {
    pub body: Value,
    pub awaited: BTreeMap<&'static str, Output<Id>>,
}

pub(super) type Decisions<Id> = BTreeMap<Id, Decision<Id>>;
type Decided<Id> = (Decisions<Id>, Vec<Obstacle<Id>>);

pub(super) fn decide<Id: ResourceId>(
    wanted: &Wanted<Id>,
    observed: &Observed<Id>,
    users: &BTreeMap<Id, BTreeSet<Id>>,
) -> Result<Decided<Id>, Refusal<Id>> {
    let mut state = State { wanted, observed, users, decisions: BTreeMap::new(), obstacles: Vec::new() };
    for id in &observed.busy {
        state.decide_busy(id);
    }
    // Dependencies first: whether an output is known follows from what happens to its source.
    let dependencies = wanted.managed.iter().map(|(id, node)| (id.clone(), node.dependencies(id))).collect();
    let managed = prerequisites_first(&dependencies).map_err(Refusal::Cycle)?;
    let replaced = state.replacements(&managed);
    for id in &managed {
        state.decide_managed(id, replaced.get(id).cloned());
    }
    for (id, maker) in wanted.by_products.iter().filter(|(id, _)| observed.body(id).is_none()) {
        state.decisions.insert(id.clone(), Decision::Await(Some(Presence::Present), Cause::ComesWith(maker.clone())));
    }
    for (id, _) in observed.ours().filter(|(id, _)| !wanted.contains(id) && !observed.busy.contains(id)) {
        state.decide_unwanted(id);
    }
    Ok((state.decisions, state.obstacles))
}

struct State<'a, Id: ResourceId> {
    wanted: &'a Wanted<Id>,
    observed: &'a Observed<Id>,
    users: &'a BTreeMap<Id, BTreeSet<Id>>,
    decisions: Decisions<Id>,
    obstacles: Vec<Obstacle<Id>>,
}

impl<'a, Id: ResourceId> State<'a, Id> {
    fn decide_busy(&mut self, id: &Id) {
        let assumed = match (self.wanted.contains(id), self.observed.resources.get(id)) {
            (true, Some(_)) => Some(Presence::Present),
            // Whatever appears may be someone else's, so nothing is built on it.
            (true, None) => None,
            (false, Some(found)) if found.owner == Owner::Other => return,
            (false, _) => Some(Presence::Absent),
        };
        self.decisions.insert(id.clone(), Decision::Await(assumed, Cause::Busy));
    }

    /// The resources to replace: those with a wrong fixed field, and everything of ours that stands on them.
    fn replacements(&mut self, managed: &[Id]) -> BTreeMap<Id, Cause<Id>> {
        let mut replaced = BTreeMap::new();
        for id in managed.iter().filter(|id| !self.observed.busy.contains(id)) {
            let (Some(node), Some(current)) = (self.wanted.managed.get(id), self.observed.body(id)) else { continue };
            let resolved = self.resolve(id, node, |source| replaced.contains_key(source));
            let mut fixed = diff::changes(id, current, &resolved.body, &resolved.awaited);
            fixed.retain(|change| change.call().is_none());
            if fixed.is_empty() || replaced.contains_key(id) {
                continue;
            }
            if node.replacement == Replacement::Never {
                self.obstacles.push(Obstacle::Irreplaceable { id: id.clone(), changes: fixed });
                continue;
            }
            let stack = self.standing_on(id, |_, _| true);
            if let Some((user, _)) = stack.iter().find(|(user, _)| !self.may_remove(user)) {
                self.obstacles.push(Obstacle::InUse { id: id.clone(), user: (*user).clone() });
                continue;
            }
            for (user, target) in stack {
                replaced.entry(user.clone()).or_insert_with(|| Cause::Uses(target.clone()));
            }
            replaced.insert(id.clone(), Cause::FixedFields(fixed));
        }
        replaced
    }

    fn decide_managed(&mut self, id: &Id, replaced_because: Option<Cause<Id>>) {
        let Some(node) = self.wanted.managed.get(id).filter(|_| !self.observed.busy.contains(id)) else { return };
        let resolved =
            self.resolve(id, node, |source| matches!(self.decisions.get(source), Some(Decision::Replace(..))));
        let decision = match (self.observed.body(id), replaced_because) {
            (None, _) => Decision::Create(resolved),
            (Some(_), Some(cause)) => Decision::Replace(resolved, cause),
            (Some(current), None) => {
                let mut changes = diff::changes(id, current, &resolved.body, &resolved.awaited);
                changes.retain(|change| change.call().is_some());
                Decision::Update(changes)
            }
        };
        self.decisions.insert(id.clone(), decision);
    }

    fn decide_unwanted(&mut self, id: &Id) {
        let stack = self.standing_on(id, |user, target| !self.lets_go(user, target));
        let stays = |user: &Id| self.wanted.contains(user) || !self.is_ours(user);
        if let Some((user, _)) = stack.iter().find(|(user, _)| stays(user)) {
            self.obstacles.push(Obstacle::InUse { id: id.clone(), user: (*user).clone() });
        } else {
            self.decisions.insert(id.clone(), Decision::Delete);
        }
    }

    /// Everything that uses `id`, directly or not, along the uses that `counts`; each with what it uses.
    fn standing_on<'s>(&'s self, id: &'s Id, counts: impl Fn(&Id, &Id) -> bool) -> BTreeMap<&'a Id, &'s Id>
    where
        'a: 's,
    {
        let mut stack = BTreeMap::new();
        let mut pending = vec![id];
        while let Some(target) = pending.pop() {
            for user in self.users.get(target).into_iter().flatten() {
                if counts(user, target) && !stack.contains_key(user) {
                    stack.insert(user, target);
                    pending.push(user);
                }
            }
        }
        stack
    }

    /// Whether what was decided for the wanted resource `user` ends its use of `target`.
    fn lets_go(&self, user: &Id, target: &Id) -> bool {
        match (self.decisions.get(user), self.observed.resources.get(user)) {
            (Some(Decision::Replace(resolved, _)), _) => !user.references(&resolved.body).contains(target),
            (Some(Decision::Update(changes)), Some(found)) if !found.holds.contains(target) => {
                let body = updated(&found.body, changes);
                user.parent().as_ref() != Some(target) && !user.references(&body).contains(target)
            }
            _ => false,
        }
    }

    fn is_ours(&self, id: &Id) -> bool {
        self.observed.resources.get(id).is_some_and(|found| found.owner == Owner::Us)
    }

    fn may_remove(&self, id: &Id) -> bool {
        let replaceable = self.wanted.managed.get(id).is_some_and(|node| node.replacement == Replacement::Allowed);
        self.is_ours(id) && !self.observed.busy.contains(id) && (replaceable || !self.wanted.contains(id))
    }

    fn resolve(&self, id: &Id, node: &Node<Id>, is_replaced: impl Fn(&Id) -> bool) -> Resolved<Id> {
        let body = node.body_over(id, self.observed.body(id).unwrap_or(&Value::Null));
        let mut resolved = Resolved { body, awaited: BTreeMap::new() };
        for (field, output) in &node.inputs {
            let lasting = self.observed.body(&output.of).filter(|_| !is_replaced(&output.of));
            let source = lasting.or_else(|| self.wanted.body(&output.of));
            match source.and_then(|source| output.read(source, id, field)) {
                Some(value) => path::set(&mut resolved.body, field, value),
                None => drop(resolved.awaited.insert(field, output.clone())),
            }
        }
        resolved
    }
}
