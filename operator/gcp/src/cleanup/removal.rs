//! The graphs that delete what a cluster's controllers have left.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_crds::CloudControllerCleanup;
use plimsoll_engine::{Found, Observed, Owner, ResourceId};
use serde_json::Value;

use super::attribution::{Attribution, Inquiry};
use super::origin::Origin;
use super::{Evidence, Inventory, Kept, Subject};
use crate::ccm::BuiltFor;
use crate::cluster::Holder;
use crate::kinds::Address;
use crate::{Bodies, Graphs, Id, Kind, Mark, Plan, Problem, Scope};

#[derive(Debug)]
pub struct Removal {
    pub graphs: Graphs,
    pub plan: Plan,
    pub kept: BTreeMap<Id, Kept>,
    /// Those that would go if it were not for their users.
    pub in_use: BTreeMap<Id, Vec<Holder>>,
    /// To be saved before the plan runs, since that deletes the links and rules from which some of it follows.
    pub evidence: Evidence,
    /// The kinds of which there may be more.
    pub unread: BTreeSet<Kind>,
}

impl Removal {
    /// `refused` has Google's words for each deletion that is not worth trying again.
    pub fn build(
        inventory: &Inventory,
        subject: &Subject,
        mark: &Mark,
        evidence: &Evidence,
        refused: &BTreeMap<Id, String>,
    ) -> Result<Self, Problem> {
        let inquiry = Inquiry::new(inventory, subject);
        let Attribution { ours, doubtful } = inquiry.attribute(evidence);
        let (mut kept, mut removed) = (BTreeMap::new(), BTreeSet::new());
        for (origin, why) in &doubtful {
            kept.extend(inquiry.parts_of(origin).iter().map(|id| ((*id).clone(), why.clone())));
        }
        for origin in &ours {
            let parts = inquiry.parts_of(origin);
            // A load balancer stays whole. So do all those of `plimsoll services`, whose groups may be empty by design.
            let size = if matches!(origin, Origin::Shared(_)) { 1 } else { parts.len().max(1) };
            for unit in parts.chunks(size) {
                let in_service =
                    inventory.in_service(unit).or_else(|| serves_unread_pools(inventory, subject, origin, unit));
                for id in unit {
                    match in_service.clone().or_else(|| why_not(id, inventory, subject, refused)) {
                        Some(why) => drop(kept.insert((*id).clone(), why)),
                        None => drop(removed.insert(*id)),
                    }
                }
            }
        }

        let mut observed = observed(inventory, subject, &removed);
        let is_on_its_way = |id: &Id| {
            !inventory.resources.contains_key(id)
                && why_not(id, inventory, subject, refused).is_none()
                && ours.iter().any(|origin| origin.could_name(id))
        };
        observed.busy =
            inventory.unfinished.0.keys().filter(|id| removed.contains(id) || is_on_its_way(id)).cloned().collect();
        let graphs = Graphs::removing(observed);
        let plan = graphs.plan(mark)?;
        let in_use = in_use(&graphs.observed, &plan);
        let evidence = Evidence { origins: ours, ..evidence.clone() };
        Ok(Self { graphs, plan, kept, in_use, evidence, unread: inventory.unread.clone() })
    }
}

/// Only the target pools show whether the legacy health check, and so its firewall rule, is still needed.
fn serves_unread_pools(inventory: &Inventory, subject: &Subject, origin: &Origin, unit: &[&Id]) -> Option<Kept> {
    let Origin::Shared(cluster) = origin else { return None };
    let check = Id::new(Kind::HttpHealthCheck, &subject.location.project, Scope::Global, cluster.health_check());
    let is_for_pools = |id: &&Id| **id == check || id.name == cluster.external_probe_rule();
    (inventory.unread.contains(&Kind::TargetPool) && unit.iter().any(is_for_pools)).then_some(Kept::UnreadPools)
}

/// Why something stays that is the cluster's alone.
fn why_not(id: &Id, inventory: &Inventory, subject: &Subject, refused: &BTreeMap<Id, String>) -> Option<Kept> {
    let is_in_host_project = id.project != subject.location.project;
    if subject.policy == CloudControllerCleanup::Report {
        Some(Kept::OnRequest)
    } else if is_in_host_project && !subject.manages_host_rules {
        Some(Kept::InHostProject(id.project.clone()))
    } else if is_in_host_project && !inventory.resources.read(id).is_some_and(|rule| subject.is_target_of(&rule)) {
        // No VM of another service project can be seen, so saved evidence alone must not reach its rules.
        Some(Kept::Ambiguous)
    } else {
        refused.get(id).cloned().map(Kept::Refused)
    }
}

/// What is to be `removed`, and whatever uses any of that.
fn observed(inventory: &Inventory, subject: &Subject, removed: &BTreeSet<&Id>) -> Observed<Id> {
    let mut observed = Observed::default();
    for (id, body) in &inventory.resources {
        let used = id.references(body);
        let holds: BTreeSet<Id> = used.iter().filter_map(|check| probe_rule(check, subject)).collect();
        let owner = if removed.contains(id) { Owner::Us } else { Owner::Other };
        if owner == Owner::Us || used.iter().chain(&holds).any(|used| removed.contains(used)) {
            observed.resources.insert(id.clone(), Found { body: body.clone(), owner, holds });
        }
    }
    for (id, address) in inventory.resources.all::<Address>().filter(|(id, _)| removed.contains(id)) {
        for user in address.user_ids() {
            if let Some(body) = inventory.resources.get(&user).or_else(|| inventory.vms.get(&user)) {
                let unlinked = || Found::new(Value::clone(body), Owner::Other);
                observed.resources.entry(user).or_insert_with(unlinked).holds.insert(id.clone());
            }
        }
    }
    observed
}

/// What the plan has to leave, each with all of its users that stay.
fn in_use(observed: &Observed<Id>, plan: &Plan) -> BTreeMap<Id, Vec<Holder>> {
    let deleted: BTreeSet<&Id> = plan.actions.iter().map(|action| &action.target).collect();
    let users = observed.users();
    let staying = |id: &Id| users.get(id).into_iter().flatten().filter(|user| !deleted.contains(user)).cloned();
    plan.obstacles.iter().map(|it| (it.id().clone(), staying(it.id()).map(Holder::Resource).collect())).collect()
}

/// The firewall rule without which a shared health check fails.
fn probe_rule(check: &Id, subject: &Subject) -> Option<Id> {
    let name = match (BuiltFor::named(check)?, check.kind) {
        (BuiltFor::Cluster(cluster), Kind::HealthCheck) => cluster.internal_probe_rule(),
        (BuiltFor::Cluster(cluster), Kind::HttpHealthCheck) => cluster.external_probe_rule(),
        _ => return None,
    };
    Some(Id::new(Kind::Firewall, &subject.location.network_project, Scope::Global, name))
}
