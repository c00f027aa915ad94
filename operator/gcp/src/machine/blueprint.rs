//! The graph of one machine: its VM, and its membership in a borrowed group.

use plimsoll_engine::{Found, Observed, Owner, Wanted};
use serde_json::json;

use super::{Applied, Launch, Placement, Settings, Survey, instance};
use crate::kinds::Instance;
use crate::{Graphs, Id, Mark, Problem};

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
    let mut body = launch.map(|launch| instance::body(settings, launch)).transpose()?.unwrap_or_default();
    body.tags.items.clone_from(&settings.tags);
    body.labels.clone_from(&settings.labels);

    let mut wanted = Wanted::default();
    let node = wanted.manage(placement.instance(), body.into());
    node.own(Instance::TAGS, applied.tags.clone()).own(Instance::LABELS, applied.label_keys.clone());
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
