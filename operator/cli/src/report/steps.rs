//! Turns a plan's actions into the steps that are shown.

use std::collections::BTreeSet;

use plimsoll_engine::{Action, Cause, Observed, Plan, ResourceId, Step};
use serde::Serialize;

use super::fields::{self, Field};
use super::shown::Shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Delete,
    Add,
    Remove,
    Wait,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub step: usize,
    pub action: Verb,
    pub resource: String,
    /// The cloud's method, for an update.
    pub call: Option<String>,
    /// Whether this delete or create is one half of a replacement.
    pub replaces: bool,
    pub reason: String,
    /// The steps that must succeed first.
    pub after: BTreeSet<usize>,
    pub interruption: Option<String>,
    /// The parts that are added or removed, such as a group's VMs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    pub fields: Vec<Field>,
}

/// One entry for each call. The parts of a parent that become ready together share one.
pub fn entries<Id: Shown>(plan: &Plan<Id>, observed: &Observed<Id>) -> Vec<Entry> {
    let (mut entries, mut numbers) = (Vec::<Entry>::new(), Vec::new());
    for action in &plan.actions {
        let after = action.after.iter().filter_map(|position| numbers.get(*position).copied()).collect();
        let new = Entry { after, step: entries.len() + 1, ..entry(plan, action, observed) };
        let shares_the_call = |other: &&mut Entry| {
            !new.members.is_empty()
                && (other.action, &other.resource, &other.after) == (new.action, &new.resource, &new.after)
        };
        if let Some(shared) = entries.iter_mut().rfind(shares_the_call) {
            numbers.push(shared.step);
            shared.members.extend(new.members);
        } else {
            numbers.push(new.step);
            entries.push(new);
        }
    }
    entries
}

fn entry<Id: Shown>(plan: &Plan<Id>, action: &Action<Id>, observed: &Observed<Id>) -> Entry {
    let Action { target, step, cause, .. } = action;
    let parent = target.parent();
    let (verb, call, fields) = match (step, cause) {
        (Step::Await { .. }, _) => (Verb::Wait, None, Vec::new()),
        (Step::Create { body, awaited }, _) => (
            if parent.is_some() { Verb::Add } else { Verb::Create },
            None,
            fields::created(target, &body.parse(), awaited),
        ),
        (Step::Update { call, changes }, _) => (Verb::Update, Some(call.to_string()), fields::changed(target, changes)),
        (Step::Delete, Cause::FixedFields(changes)) => (Verb::Delete, None, fields::changed(target, changes)),
        (Step::Delete, _) => (if parent.is_some() { Verb::Remove } else { Verb::Delete }, None, Vec::new()),
    };
    let reason = match (verb, cause) {
        (Verb::Add, Cause::Missing) => "not there yet".to_owned(),
        (Verb::Remove, Cause::Unwanted) => "no longer wanted there".to_owned(),
        (Verb::Update, Cause::Differs) => "it differs from the spec".to_owned(),
        (Verb::Update, _) => "this can be set only once it exists".to_owned(),
        (_, Cause::FixedFields(changes)) => {
            let names: Vec<&str> = changes.iter().map(|change| change.field.path).collect();
            format!("{} cannot change in place", names.join(" and "))
        }
        (_, Cause::Uses(other)) => format!("it uses {other}, which is replaced"),
        _ => cause.to_string(),
    };
    Entry {
        step: 0,
        action: verb,
        members: parent.iter().map(|_| target.name().to_owned()).collect(),
        resource: parent.as_ref().unwrap_or(target).to_string(),
        call,
        replaces: matches!(verb, Verb::Create | Verb::Delete) && is_replacement(cause),
        reason,
        after: BTreeSet::new(),
        interruption: Id::interruption(plan, action, observed),
        fields,
    }
}

pub fn is_replacement<Id: ResourceId>(cause: &Cause<Id>) -> bool {
    matches!(cause, Cause::FixedFields(_) | Cause::Uses(_))
}
