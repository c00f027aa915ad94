//! The resources of a project's workload clusters, and the VMs behind them.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::ResourceId;
use serde_json::Value;

use super::origin::Origin;
use crate::compute::Unfinished;
use crate::kinds::{Firewall, ForwardingRule, Instance, Route, TargetPool};
use crate::{Bodies, Id, Kind, Role};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// What the controllers have built, and what is linked to that.
    pub resources: BTreeMap<Id, Value>,
    /// What the instance groups and endpoint groups list, as far as they were read. Such a VM may have gone.
    pub members: BTreeMap<Id, BTreeSet<Id>>,
    /// The VMs that exist.
    pub vms: BTreeMap<Id, Value>,
    /// The kinds that may not be listed.
    pub unread: BTreeSet<Kind>,
    pub unfinished: Unfinished,
}

/// Why a resource of the workload cluster is not deleted. It completes "because".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, displaydoc::Display)]
pub enum Kept {
    #[displaydoc("spec.cloudControllerCleanup is Report")]
    OnRequest,
    #[displaydoc("{0} is also a backend, and is not this cluster's")]
    Serves(Id),
    #[displaydoc("Plimsoll may not read {0}, which could have another cluster's VMs behind it")]
    Unread(Id),
    #[displaydoc("Plimsoll may not read the target pools, which could depend on that")]
    UnreadPools,
    #[displaydoc("the evidence also fits another cluster")]
    Ambiguous,
    #[displaydoc("Plimsoll does not manage firewall rules in the host project {0}")]
    InHostProject(String),
    #[displaydoc("Google refused: {0}")]
    Refused(String),
}

/// The resources of each origin.
pub(super) type Parts<'a> = BTreeMap<Origin, Vec<&'a Id>>;

impl Inventory {
    pub(super) fn parts(&self) -> Parts<'_> {
        let mut parts = Parts::new();
        for (id, body) in &self.resources {
            if let Some(origin) = Origin::of(id, body) {
                parts.entry(self.adopter(id).unwrap_or(origin)).or_default().push(id);
            }
        }
        parts
    }

    /// A forwarding rule that `plimsoll services` has adopted keeps its name and description.
    fn adopter(&self, rule: &Id) -> Option<Origin> {
        let service = self.resources.read::<ForwardingRule>(rule)?.backend_service.id()?;
        Origin::of(&service, self.resources.get(&service)?).filter(|origin| matches!(origin, Origin::Services(_)))
    }

    /// The resource, and all that it leads to on the way to the VMs. Some of that may not have been read.
    pub(super) fn downstream(&self, id: &Id) -> BTreeSet<Id> {
        reachable([id.clone()], |id| {
            let used = self.resources.get(id).map(|body| id.references(body)).unwrap_or_default();
            used.into_iter().filter(|used| !used.kind.is_shared())
        })
    }

    /// The VMs that the resource itself sends traffic to, whether or not they exist. None if that is not known.
    pub(super) fn backends(&self, id: &Id) -> Option<Vec<Id>> {
        let links = match (id.kind, self.resources.get(id)) {
            (Kind::HealthCheck | Kind::HttpHealthCheck, _) => Vec::new(),
            (kind, None) => return (!self.unread.contains(&kind)).then(Vec::new),
            (Kind::Group | Kind::EndpointGroup, _) => return Some(self.members.get(id)?.iter().cloned().collect()),
            (Kind::TargetPool, Some(body)) => TargetPool::from_json(body).instances,
            (Kind::Route, Some(body)) => vec![Route::from_json(body).next_hop_instance],
            _ => Vec::new(),
        };
        Some(links.iter().filter_map(|link| Id::parse(link)).collect())
    }

    /// Why these may still carry traffic, if they may. A VM that is known to be behind them outranks a doubt.
    pub(super) fn in_service(&self, ids: &[&Id]) -> Option<Kept> {
        let reached: BTreeSet<Id> = ids.iter().flat_map(|id| self.downstream(id)).collect();
        let reasons = reached.into_iter().filter_map(|id| match self.backends(&id) {
            Some(vms) => vms.into_iter().find(|vm| self.vms.contains_key(vm)).map(Kept::Serves),
            None => Some(Kept::Unread(id)),
        });
        reasons.min()
    }

    pub(super) fn firewall_rules(&self, ids: &[&Id]) -> Vec<Firewall> {
        ids.iter().filter_map(|id| self.resources.read(id)).collect()
    }

    /// The VMs that a firewall rule applies to, or whose cluster's other VMs it would apply to. Every VM of a cluster
    /// has the cluster's name as a tag, so a control plane speaks for workers that are scaled to zero.
    pub(super) fn claimants<'a>(&'a self, rule: &'a Firewall) -> impl Iterator<Item = &'a Id> {
        let is_claimed_by = |tag: &String| {
            let of_its_cluster = [Role::Node.tag(tag), Role::ControlPlane.tag(tag), tag.clone()];
            of_its_cluster.iter().any(|tag| rule.target_tags.contains(tag))
        };
        let claims = move |vm: Instance| {
            vm.network_interfaces.iter().any(|interface| interface.network == rule.network)
                && vm.tags.items.iter().any(is_claimed_by)
        };
        self.vms.iter().filter(move |(_, vm)| claims(Instance::from_json(vm))).map(|(id, _)| id)
    }
}

/// The `roots`, and all that any number of steps to the `next` ones lead to.
pub(super) fn reachable<T: Ord, Next: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    next: impl Fn(&T) -> Next,
) -> BTreeSet<T> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(node) = pending.pop() {
        if !reached.contains(&node) {
            pending.extend(next(&node));
            reached.insert(node);
        }
    }
    reached
}
