//! Decides which origins are a cluster's, once its VMs have gone. Every VM that still exists is someone else's.
//!
//! What had one of the VMs as a backend is the cluster's. A load balancer that was begun while the VMs were going has
//! no such proof. It is presumed to be the cluster's if its firewall rule targets the VMs by their tag, or if it is
//! linked to something that is the cluster's. Any sign of another owner defeats a presumption.

use std::collections::{BTreeMap, BTreeSet};

use chrono::DateTime;
use plimsoll_crds::CloudControllerCleanup;
use plimsoll_engine::ResourceId;

use super::inventory::{Parts, reachable};
use super::origin::Origin;
use super::{Evidence, Inventory, Kept};
use crate::ccm::BuiltFor;
use crate::cluster::Location;
use crate::kinds::Firewall;
use crate::{Id, Kind, Role, Scope, names};

/// The cluster that is being deleted.
#[derive(Clone, Debug)]
pub struct Subject {
    pub location: Location,
    /// The Cluster's name, which its VMs' network tags are made from.
    pub name: String,
    /// When it was created, in seconds of Unix time. None if it never got far enough to have VMs.
    pub since: Option<i64>,
    /// Whether another cluster of that name is known to be on the network.
    pub has_namesake: bool,
    /// Whether it has written firewall rules in the host project of a shared VPC.
    pub manages_host_rules: bool,
    pub policy: CloudControllerCleanup,
}

impl Subject {
    /// A move or a restore makes the object anew, so its own firewall rules may show the cluster to be older.
    pub(super) fn date_back_to(&mut self, own_rule: &Firewall) {
        self.since = self.since.map(|since| created(own_rule).map_or(since, |created| created.min(since)));
    }

    /// Whether the rule is for the cluster's VMs alone. An older one was for an earlier cluster of the same name.
    pub(super) fn is_target_of(&self, rule: &Firewall) -> bool {
        let tags = [Role::Node.tag(&self.name), Role::ControlPlane.tag(&self.name), names::legal(&self.name)];
        rule.network.is(&self.location.network())
            && !rule.target_tags.is_empty()
            && rule.target_tags.iter().all(|tag| tags.contains(tag))
            && created(rule).zip(self.since).is_some_and(|(created, since)| created >= since)
    }

    fn could_have(&self, id: &Id) -> bool {
        match &id.scope {
            Scope::Global => true,
            Scope::Region(region) => *region == self.location.region,
            Scope::Zone(zone) => names::region_of(zone) == Some(&self.location.region),
        }
    }
}

fn created(rule: &Firewall) -> Option<i64> {
    DateTime::parse_from_rfc3339(&rule.creation_timestamp).ok().map(|time| time.timestamp())
}

#[derive(Debug, Default)]
pub(super) struct Attribution {
    pub ours: BTreeSet<Origin>,
    /// Those that may be the cluster's, and why that is not certain.
    pub doubtful: BTreeMap<Origin, Kept>,
}

enum Verdict {
    Ours,
    Doubtful(Kept),
    Theirs,
}

pub(super) struct Inquiry<'a> {
    inventory: &'a Inventory,
    subject: &'a Subject,
    parts: Parts<'a>,
    /// For each origin, those that it uses or that use it.
    links: BTreeMap<Origin, BTreeSet<Origin>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(inventory: &'a Inventory, subject: &'a Subject) -> Self {
        let (parts, mut links) = (inventory.parts(), BTreeMap::<Origin, BTreeSet<Origin>>::new());
        for (origin, ids) in parts.iter().filter(|(origin, _)| matches!(origin, Origin::LoadBalancer(_))) {
            let used = ids.iter().filter_map(|id| Some(id.references(inventory.resources.get(*id)?))).flatten();
            for shared in used.filter_map(|id| BuiltFor::named(&id)).filter(|it| matches!(it, BuiltFor::Cluster(_))) {
                links.entry(origin.clone()).or_default().insert(shared.clone().into());
                links.entry(shared.into()).or_default().insert(origin.clone());
            }
        }
        Self { inventory, subject, parts, links }
    }

    /// All that [`Self::attribute`] may look at, whatever the VMs turn out to be.
    pub fn suspects(&self, evidence: &Evidence) -> BTreeSet<Origin> {
        reachable(evidence.origins.iter().chain(self.tagged()).cloned(), |origin| self.linked(origin).cloned())
    }

    pub fn attribute(&self, evidence: &Evidence) -> Attribution {
        let mut found = Attribution::default();
        for origin in &evidence.origins {
            // Anyone who can edit the GCPCluster can edit the evidence.
            found.note(
                origin,
                if self.is_elsewhere(origin) { Verdict::Doubtful(Kept::Ambiguous) } else { Verdict::Ours },
            );
        }
        for origin in self.tagged().filter(|origin| !evidence.origins.contains(origin)) {
            // If our project hosts a shared VPC, rules may be all that shows of a namesake in a service project.
            let has_only_rules = self.parts_of(origin).iter().all(|id| id.kind == Kind::Firewall);
            match self.weigh(origin) {
                Verdict::Ours if self.subject.has_namesake || has_only_rules => {
                    found.note(origin, Verdict::Doubtful(Kept::Ambiguous));
                }
                verdict => found.note(origin, verdict),
            }
        }
        let mut pending = found.ours.iter().cloned().collect::<Vec<_>>();
        while let Some(ours) = pending.pop() {
            for origin in self.linked(&ours) {
                if !found.ours.contains(origin) {
                    found.note(origin, self.weigh(origin));
                    pending.extend(found.ours.get(origin).cloned());
                }
            }
        }
        found
    }

    pub fn parts_of(&self, origin: &Origin) -> &[&'a Id] {
        self.parts.get(origin).map_or(&[], Vec::as_slice)
    }

    /// Those with a firewall rule for the cluster's VMs. A host project's rule may be for VMs of a project that cannot
    /// be seen, so it counts only beside something in the cluster's own.
    fn tagged(&self) -> impl Iterator<Item = &Origin> {
        let is_tagged = |ids: &[&Id]| {
            ids.iter().any(|id| id.project == self.subject.location.project)
                && self.inventory.firewall_rules(ids).iter().any(|rule| self.subject.is_target_of(rule))
        };
        self.parts.iter().filter(move |(_, ids)| is_tagged(ids)).map(|(origin, _)| origin)
    }

    fn linked(&self, origin: &Origin) -> impl Iterator<Item = &Origin> + use<'_, 'a> {
        self.links.get(origin).into_iter().flatten()
    }

    /// Looks for signs that a presumed origin is someone else's.
    fn weigh(&self, origin: &Origin) -> Verdict {
        let own = self.parts_of(origin);
        let rules = self.inventory.firewall_rules(own);
        // What Services share has no backends of its own, so their backends speak for it.
        let users = self.linked(origin).filter(|_| matches!(origin, Origin::Shared(_)));
        let with_users: Vec<&Id> = own.iter().chain(users.flat_map(|user| self.parts_of(user))).copied().collect();
        match self.inventory.in_service(&with_users) {
            _ if self.is_elsewhere(origin) => Verdict::Theirs,
            Some(Kept::Serves(_)) => Verdict::Theirs,
            Some(doubt) => Verdict::Doubtful(doubt),
            None if self.is_contested(&rules) => Verdict::Doubtful(Kept::Ambiguous),
            None => Verdict::Ours,
        }
    }

    fn is_elsewhere(&self, origin: &Origin) -> bool {
        let (parts, network) = (self.parts_of(origin), self.subject.location.network());
        parts.iter().any(|id| !self.subject.could_have(id))
            || self.inventory.firewall_rules(parts).iter().any(|rule| !rule.network.is(&network))
    }

    fn is_contested(&self, rules: &[Firewall]) -> bool {
        self.inventory.unread.contains(&Kind::Instance)
            || rules.iter().any(|rule| self.inventory.claimants(rule).next().is_some())
    }
}

impl Attribution {
    fn note(&mut self, origin: &Origin, verdict: Verdict) {
        match verdict {
            Verdict::Ours => {
                self.doubtful.remove(origin);
                self.ours.insert(origin.clone());
            }
            Verdict::Doubtful(why) => drop(self.doubtful.insert(origin.clone(), why)),
            Verdict::Theirs => {}
        }
    }
}
