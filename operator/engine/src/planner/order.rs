//! Splits decisions into calls, and derives their order from the edges of both graphs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::decide::{Decision, Decisions, Resolved};
use super::sort::prerequisites_first;
use crate::{Action, Cause, Change, FieldChange, JsonText, Refusal, ResourceId, Shape, Step, Wanted, diff, path};

/// An action's resource, and its place among that resource's actions.
type Key<Id> = (Id, usize);
type Steps<Id> = Vec<(Step<Id>, Cause<Id>)>;

pub(super) fn order<Id: ResourceId>(
    wanted: &Wanted<Id>,
    users: &BTreeMap<Id, BTreeSet<Id>>,
    decisions: Decisions<Id>,
) -> Result<Vec<Action<Id>>, Refusal<Id>> {
    let steps: BTreeMap<Id, Steps<Id>> =
        decisions.into_iter().map(|(id, decision)| (id.clone(), steps_of(&id, decision))).collect();
    let mut prerequisites = prerequisites(wanted, users, &steps, &wanted.postponed);
    if !wanted.postponed.is_empty() && prerequisites_first(&prerequisites).is_err() {
        prerequisites = self::prerequisites(wanted, users, &steps, &BTreeMap::new());
    }

    // Sorting by depth makes a plan read in the order in which it will run.
    let mut depths: BTreeMap<Key<Id>, usize> = BTreeMap::new();
    let mut keys = prerequisites_first(&prerequisites).map_err(|(id, _)| Refusal::Cycle(id))?;
    for key in &keys {
        let depth = prerequisites[key].iter().map(|earlier| depths[earlier] + 1).max().unwrap_or(0);
        depths.insert(key.clone(), depth);
    }
    keys.sort_by(|a, b| (depths[a], a).cmp(&(depths[b], b)));

    let positions: BTreeMap<&Key<Id>, usize> = keys.iter().zip(0..).collect();
    let action = |key: &Key<Id>| {
        let (step, cause) = steps[&key.0][key.1].clone();
        Action { target: key.0.clone(), step, cause, after: prerequisites[key].iter().map(|k| positions[k]).collect() }
    };
    Ok(keys.iter().map(action).collect())
}

fn prerequisites<Id: ResourceId>(
    wanted: &Wanted<Id>,
    users: &BTreeMap<Id, BTreeSet<Id>>,
    steps: &BTreeMap<Id, Steps<Id>>,
    postponed: &BTreeMap<Id, Vec<Id>>,
) -> BTreeMap<Key<Id>, BTreeSet<Key<Id>>> {
    let finished = |id: &Id| Some((id.clone(), steps.get(id)?.len().checked_sub(1)?));
    let let_go = |id: &Id| match steps.get(id)?.first()? {
        (Step::Delete, _) => Some((id.clone(), 0)),
        _ => finished(id),
    };
    let mut all = BTreeMap::new();
    for (id, own) in steps {
        let dependencies = wanted.dependencies(id).unwrap_or_default();
        for (place, (step, _)) in own.iter().enumerate() {
            let previous = place.checked_sub(1);
            let mut earlier: BTreeSet<Key<Id>> = previous.map(|place| (id.clone(), place)).into_iter().collect();
            if previous.is_none() {
                earlier.extend(postponed.get(id).into_iter().flatten().filter_map(finished));
            }
            match step {
                Step::Delete => earlier.extend(users.get(id).into_iter().flatten().filter_map(let_go)),
                Step::Await { .. } => earlier.extend(wanted.by_products.get(id).and_then(finished)),
                Step::Create { .. } | Step::Update { .. } => {
                    if previous.is_none_or(|place| matches!(own[place].0, Step::Delete)) {
                        earlier.extend(dependencies.iter().filter(|id| wanted.contains(id)).filter_map(finished));
                    }
                }
            }
            all.insert((id.clone(), place), earlier);
        }
    }
    all
}

fn steps_of<Id: ResourceId>(id: &Id, decision: Decision<Id>) -> Steps<Id> {
    match decision {
        Decision::Create(resolved) => creation(id, resolved, &Cause::Missing),
        Decision::Replace(resolved, cause) => {
            [vec![(Step::Delete, cause.clone())], creation(id, resolved, &cause)].concat()
        }
        Decision::Update(changes) => updates(changes, &Cause::Differs),
        Decision::Delete => vec![(Step::Delete, Cause::Unwanted)],
        Decision::Await(assumed, cause) => vec![(Step::Await { assumed }, cause)],
    }
}

fn creation<Id: ResourceId>(id: &Id, Resolved { mut body, awaited }: Resolved<Id>, cause: &Cause<Id>) -> Steps<Id> {
    let mut late = diff::changes(id, &Value::Null, &body, &awaited);
    late.retain(|change| matches!(change.field.change, Change::AfterCreate(_)));
    for field in id.schema().fields.iter().filter(|field| matches!(field.change, Change::AfterCreate(_))) {
        path::remove(&mut body, field.path);
    }
    for field in id.schema().fields {
        if let Shape::Parts(list) = field.shape {
            let parts = list.merge(&Value::Null, path::get(&body, field.path));
            path::set(&mut body, field.path, parts);
        }
    }
    [vec![(Step::Create { body: JsonText::new(&body), awaited }, cause.clone())], updates(late, cause)].concat()
}

fn updates<Id: ResourceId>(changes: Vec<FieldChange<Id>>, cause: &Cause<Id>) -> Steps<Id> {
    let mut by_call: BTreeMap<Id::Call, Vec<FieldChange<Id>>> = BTreeMap::new();
    for change in changes {
        if let Some(call) = change.call() {
            by_call.entry(call).or_default().push(change);
        }
    }
    by_call.into_iter().map(|(call, changes)| (Step::Update { call, changes }, cause.clone())).collect()
}
