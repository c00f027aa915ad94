//! The graph of one machine: its VM, and its membership in a borrowed group.

use plimsoll_engine::{Found, Observed, Owner, Wanted};
use serde_json::{Value, json};

use super::{Applied, Launch, Placement, Settings, Survey, instance};
use crate::{Graphs, Id, Mark, Problem, items, labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    In,
    Out,
}

/// `launch` is needed where the VM has yet to be created.
pub fn build(
    settings: &Settings<'_>,
    survey: &Survey,
    launch: Option<&Launch>,
    applied: &Applied,
    membership: Membership,
) -> Result<Graphs, Problem> {
    let Settings { placement, mark, .. } = settings;
    let mut body = launch.map_or_else(|| Ok(json!({})), |launch| instance::body(settings, launch))?;
    let current_tags = survey.instance.iter().flat_map(|vm| items(&vm["tags"]["items"])).filter_map(Value::as_str);
    let foreign_tags =
        current_tags.filter(|tag| !applied.tags.contains(*tag) && !settings.tags.iter().any(|ours| ours == tag));
    body["tags"] = json!({"items": settings.tags.iter().map(String::as_str).chain(foreign_tags).collect::<Value>()});
    body["labels"] = labels::wanted(&settings.labels, &applied.label_keys);

    let mut wanted = Wanted::default();
    wanted.manage(placement.instance(), body).own(crate::kinds::Instance::TAGS, applied.tags.clone());
    if let Some(group) = placement.group().filter(|_| membership == Membership::In) {
        wanted.manage(group.with_member(&placement.instance()), json!({}));
    }
    Ok(with_group(wanted, placement, mark, survey))
}

pub fn teardown(placement: &Placement, mark: &Mark, survey: &Survey) -> Graphs {
    with_group(Wanted::default(), placement, mark, survey)
}

/// Completes the graphs. A write to the group waits for the operations that others have running on it.
fn with_group(mut wanted: Wanted<Id>, placement: &Placement, mark: &Mark, survey: &Survey) -> Graphs {
    let instance = placement.instance();
    // A group may go on listing a VM that has gone, and that entry is still ours to remove.
    let owner = if survey.instance.as_ref().is_none_or(|vm| mark.is_on(vm)) { Owner::Us } else { Owner::Other };
    let mut observed = Observed::default();
    observed.resources.extend(survey.instance.clone().map(|body| (instance.clone(), Found::new(body, owner))));
    if let Some((group, body)) = placement.group().zip(survey.group.clone()) {
        let member = group.with_member(&instance);
        if wanted.contains(&member) != survey.is_member && survey.unfinished.has(&group) {
            observed.busy.insert(group.clone());
        }
        if survey.is_member {
            observed.resources.insert(member, Found::new(json!({}), owner));
        }
        observed.resources.insert(group.clone(), Found::new(body, Owner::Other));
        wanted.borrow(group);
    }
    if survey.unfinished.has(&instance) {
        observed.busy.insert(instance);
    }
    Graphs { wanted, observed }
}
