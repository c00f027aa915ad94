//! Turns the difference between two graphs into a plan.

mod decide;
mod order;
mod sort;

use crate::{Observed, Owner, Plan, Refusal, ResourceId, Wanted};

/// The actions that take the cloud from `observed` to `wanted`, writing only to what is ours.
pub fn plan<Id: ResourceId>(wanted: &Wanted<Id>, observed: &Observed<Id>) -> Result<Plan<Id>, Refusal<Id>> {
    let is_foreign = |id: &&Id| observed.resources.get(id).is_some_and(|found| found.owner == Owner::Other);
    let taken: Vec<Id> = wanted.managed.keys().filter(is_foreign).cloned().collect();
    if !taken.is_empty() {
        return Err(Refusal::Taken(taken));
    }
    let may_appear = |id: &Id| observed.busy.contains(id) || wanted.by_products.contains_key(id);
    if let Some(id) = wanted.borrowed.iter().find(|id| observed.body(id).is_none() && !may_appear(id)) {
        return Err(Refusal::Missing(id.clone()));
    }
    let users = observed.users();
    let (decisions, obstacles) = decide::decide(wanted, observed, &users)?;
    Ok(Plan { actions: order::order(wanted, &users, decisions)?, obstacles })
}
