//! Finds what has outlived its owner in a project.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Observed, Obstacle, Owner, ResourceId, Wanted};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::Inventory;
use super::inventory::reachable;
use super::origin::Origin;
use crate::ccm::service_name;
use crate::cluster::{Holder, Neighbour, Survey};
use crate::compute::{Compute, Listed};
use crate::kinds::{Network, Router};
use crate::{Bodies, Id, Kind, Mark, OwnerKind, Problem, Reason};

/// Without these, a load balancer that is in use would look abandoned.
const ESSENTIAL: [Kind; 4] = [Kind::Instance, Kind::ForwardingRule, Kind::BackendService, Kind::Firewall];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leftover {
    pub id: Id,
    /// Whom it was built for.
    pub owner: String,
    /// What keeps it from being deleted, even once the other leftovers have been.
    pub kept_by: Vec<String>,
}

impl Inventory {
    /// Reads a whole project.
    pub async fn of_project(compute: &Compute, project: &str) -> Result<Self, Problem> {
        crate::names::check_project("--project", project)?;
        let mut inventory = Self::default();
        let kinds: Vec<Kind> = Kind::iter().filter(|kind| *kind != Kind::DnsRecords).collect();
        for list in inventory.list(compute, project, &kinds).await? {
            if let Some(scope) = list.unreachable.first() {
                let message = format!("Google cannot reach {scope}, where something may be in use. Try again later.");
                return Err(Problem::new(Reason::CloudUnavailable, message));
            }
            inventory.resources.extend(list.iter().map(Listed::parsed));
        }
        if let Some(kind) = ESSENTIAL.into_iter().find(|kind| inventory.unread.contains(kind)) {
            // For Google's own words.
            compute.list(project, kind).await?;
        }
        let vms = inventory.resources.iter().filter(|(id, _)| id.kind == Kind::Instance);
        inventory.vms = vms.map(|(id, body)| (id.clone(), body.clone())).collect();
        let reached = inventory.parts().into_values().flatten().flat_map(|id| inventory.downstream(id));
        let is_group = |id: &Id| matches!(id.kind, Kind::Group | Kind::EndpointGroup);
        let groups: BTreeSet<Id> = reached.filter(is_group).collect();
        inventory.add_members(compute, groups.into_iter().collect()).await?;
        Ok(inventory)
    }

    /// The marks of objects that a management cluster could have.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.resources.values().filter_map(Mark::on).filter(|mark| mark.kind != OwnerKind::Service)
    }

    /// What has a mark whose owner does not exist, and the Services' load balancers that no VM is left for. Those that
    /// nothing keeps come first, in an order in which they can be deleted.
    pub fn leftovers(mut self, exists: impl Fn(&Mark) -> bool, clusters: &[Neighbour]) -> Vec<Leftover> {
        let mut survey = Survey::default();
        survey.resources.clone_from(&self.resources);
        let mut owners: BTreeMap<Id, String> = BTreeMap::new();
        for (id, body) in &self.resources {
            let mark = Mark::on(body).filter(|mark| mark.kind != OwnerKind::Service && !exists(mark));
            let mark = mark.filter(|_| !is_inherited(id, &survey, clusters));
            owners.extend(mark.map(|mark| (id.clone(), format!("{} {}/{}", mark.kind, mark.namespace, mark.name))));
        }
        self.vms.retain(|vm, _| !owners.contains_key(vm));

        let mut kept: BTreeMap<Id, Vec<String>> = BTreeMap::new();
        for (_, ids) in self.parts().into_iter().filter(|(origin, ids)| self.is_abandoned(origin, ids)) {
            let rules = self.firewall_rules(&ids);
            let network_stays = rules.iter().any(|rule| rule.network.id().is_none_or(|it| !owners.contains_key(&it)));
            for id in &ids {
                owners.extend(self.resources.get(*id).map(|body| ((*id).clone(), builder(body))));
                if network_stays && rules.len() == ids.len() {
                    kept.insert((*id).clone(), vec!["VMs in other projects, if this is a shared VPC".to_owned()]);
                }
            }
        }
        in_order(&survey, &owners, kept)
    }

    fn is_abandoned(&self, origin: &Origin, ids: &[&Id]) -> bool {
        let users = self.resources.iter().filter(|(user, body)| {
            matches!(origin, Origin::Shared(_)) && user.references(body).iter().any(|used| ids.contains(&used))
        });
        let with_users: Vec<&Id> = ids.iter().copied().chain(users.map(|(user, _)| user)).collect();
        self.in_service(&with_users).is_none()
            && self.firewall_rules(ids).iter().all(|rule| self.claimants(rule).next().is_none())
    }
}

/// Whether a cluster that exists counts on this part of a network, and so will delete it.
fn is_inherited(id: &Id, survey: &Survey, clusters: &[Neighbour]) -> bool {
    let is_counted_on = |part: &Id| {
        let used = survey.json(part).map(|body| part.references(&body)).unwrap_or_default();
        let network = used.iter().find(|used| used.kind == Kind::Network).unwrap_or(part);
        // The last cluster on a network of ours deletes all of its parts.
        let is_marked = survey.resources.get(network).and_then(Mark::on).is_some();
        clusters.iter().any(|it| it.counts_on(network, survey) && (is_marked || it.counts_on(part, survey)))
    };
    if id.kind == Kind::Address {
        let mut routers = survey.resources.iter().filter(|(router, _)| router.kind == Kind::Router);
        return routers.any(|(router, body)| router.references(body).contains(id) && is_counted_on(router));
    }
    id.kind.is_shared() && is_counted_on(id)
}

fn builder(body: &Value) -> String {
    match (Mark::on(body), service_name(body).filter(|service| service.contains('/'))) {
        (Some(Mark { namespace, name, owner_id, .. }), _) => {
            format!("Service {namespace}/{name} of the workload cluster {owner_id}")
        }
        (None, Some(service)) => format!("Service {service} of a cloud controller manager"),
        (None, None) => "a cloud controller manager".to_owned(),
    }
}

fn in_order(survey: &Survey, owners: &BTreeMap<Id, String>, mut kept: BTreeMap<Id, Vec<String>>) -> Vec<Leftover> {
    let graph = |kept: &BTreeMap<Id, _>| survey.graph(|id| owners.contains_key(id) && !kept.contains_key(id));
    let observed = graph(&kept);
    let users = observed.users();
    for (id, _) in observed.ours() {
        let peerings = survey.read::<Network>(id).unwrap_or_default().peerings.into_iter();
        let holders = foreign_users(id, &observed, &users).into_iter().cloned().map(Holder::Resource);
        let holders: Vec<String> =
            holders.chain(peerings.map(|it| Holder::Peering(it.name))).map(|it| it.to_string()).collect();
        kept.extend((!holders.is_empty()).then(|| (id.clone(), holders)));
    }
    // Whatever stays in a network needs its NAT.
    for (id, router) in survey.all::<Router>().filter(|(id, _)| owners.contains_key(id)) {
        let stays = |network: &Id| kept.contains_key(network) || !owners.contains_key(network);
        if let Some(network) = router.network.id().filter(stays) {
            kept.insert(id.clone(), vec![network.to_string()]);
        }
    }

    let mut order = Vec::new();
    // Only what is wanted can make the planner refuse.
    if let Ok(plan) = plimsoll_engine::plan(&Wanted::default(), &graph(&kept)) {
        order.extend(plan.actions.into_iter().map(|action| (action.target, Vec::new())));
        for obstacle in plan.obstacles {
            if let Obstacle::InUse { id, user } = obstacle {
                kept.insert(id, vec![user.to_string()]);
            }
        }
    }
    let leftover = |(id, kept_by)| Some(Leftover { owner: owners.get(&id)?.clone(), id, kept_by });
    order.into_iter().chain(kept).filter_map(leftover).collect()
}

/// Those that use `id` directly, or by way of other leftovers.
fn foreign_users<'a>(id: &Id, observed: &Observed<Id>, users: &'a BTreeMap<Id, BTreeSet<Id>>) -> BTreeSet<&'a Id> {
    let is_foreign = |id: &Id| observed.resources.get(id).is_some_and(|found| found.owner == Owner::Other);
    let onward = |user: &&Id| users.get(*user).filter(|_| !is_foreign(user)).into_iter().flatten();
    let mut seen = reachable(users.get(id).into_iter().flatten(), onward);
    seen.retain(|user| is_foreign(user));
    seen
}
