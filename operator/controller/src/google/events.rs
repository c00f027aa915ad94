//! Tells what a plan did, in as few Events as stay readable.

use std::collections::BTreeMap;

use plimsoll_engine::{Action, ResourceId, Step};
use plimsoll_gcp::{Id, Kind};

use crate::kubernetes::Event;
use crate::text::in_portions;

/// Leaves room in an Event for the words around the names.
const BYTES_OF_NAMES: usize = 900;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Change,
    Repair,
}

/// Whether the action counts as a repair when the spec was already in force.
pub fn is_repair(action: &Action<Id>) -> bool {
    matches!(action.step, Step::Create { .. } | Step::Update { .. })
}

/// Resources that are created or deleted for one cause share an Event, as do the endpoints of one group.
pub fn for_actions(done: &[&Action<Id>], purpose: Purpose) -> Vec<Event> {
    let mut endpoints: BTreeMap<_, Vec<String>> = BTreeMap::new();
    let mut resources: BTreeMap<_, Vec<String>> = BTreeMap::new();
    let mut updates = Vec::new();
    for action @ Action { target, step, cause, .. } in done {
        let reason = |verb| if purpose == Purpose::Repair && is_repair(action) { "Repaired" } else { verb };
        let is_removal = matches!(step, Step::Delete);
        match (step, target.member.as_ref().zip(target.parent())) {
            (Step::Await { .. }, _) => {}
            (_, Some((vm, group))) if target.kind == Kind::EndpointGroup => {
                let words = if is_removal { ("Detached", "from") } else { ("Attached", "to") };
                endpoints.entry((words, group)).or_default().push(vm.clone());
            }
            (Step::Update { changes, .. }, _) => {
                let changes: Vec<String> = changes.iter().map(ToString::to_string).collect();
                updates.push(Event::Normal(reason("Updated"), format!("Updated {target}: {}", changes.join(", "))));
            }
            (Step::Create { .. } | Step::Delete, _) => {
                let verb = if is_removal { "Deleted" } else { "Created" };
                resources.entry((verb, reason(verb), cause.to_string())).or_default().push(target.to_string());
            }
        }
    }
    let resources = resources.iter().flat_map(|((verb, reason, cause), names)| {
        in_portions(names, BYTES_OF_NAMES).map(move |names| match names {
            [name] => Event::Normal(reason, format!("{verb} {name}: {cause}")),
            _ => Event::Normal(reason, format!("{verb} {}; for each, {cause}", names.join(", "))),
        })
    });
    let endpoints = endpoints.iter().map(|(((verb, preposition), group), vms)| {
        Event::Normal(verb, format!("{verb} {preposition} {group}: {}", vms.join(", ")))
    });
    resources.chain(updates).chain(endpoints).collect()
}
