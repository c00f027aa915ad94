//! The two graphs while they are built, and what each Service is waiting for.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Found, Observed, Owner, Wanted, changed_fields, path};
use serde::Serialize;
use serde_json::{Value, json};

use crate::resources::{Resource, STATE, State, Tags};
use crate::service::cluster::Cluster;
use crate::service::failures::Failures;
use crate::service::managed::{Intent, ManagedService};
use crate::service::names::NamePrefix;
use crate::service::snapshot::Snapshot;
use crate::{Documents, Id, Problem};

pub struct Builder<'a> {
    pub cluster: &'a Cluster<'a>,
    pub snapshot: &'a Snapshot,
    /// The snapshot's resources.
    pub found: &'a Documents,
    pub failures: &'a Failures,
    pub wanted: Wanted<Id>,
    /// Everything counts as someone else's, until it is asked for or discarded.
    pub observed: Observed<Id>,
    pub notes: BTreeMap<NamePrefix, Notes>,
    /// For each document, the Services whose changes are in its next write.
    pub authors: BTreeMap<Id, BTreeSet<NamePrefix>>,
    /// The same, with those that only lose access, and so cannot be why Azure refuses the write.
    pub affected: BTreeMap<Id, BTreeSet<NamePrefix>>,
    /// The Services that another load balancer or pool serves.
    pub misplaced: BTreeSet<NamePrefix>,
    /// The internal Services for which the public load balancer may still have a rule in force.
    pub exposed: BTreeSet<NamePrefix>,
    /// Whether too little could be read for anything but taking access away.
    pub is_partial: bool,
}

#[derive(Debug, Default)]
pub struct Notes {
    pub refusal: Option<Problem>,
    /// What has to settle before the Service's addresses take traffic.
    pub needs: BTreeSet<Id>,
    /// What else has to change, such as a document that holds something that the Service no longer wants.
    pub leftovers: BTreeSet<Id>,
    /// The Private Link services that it uses, or waits to see deleted.
    pub links: BTreeSet<Id>,
    pub remarks: Vec<String>,
    /// Whether its pool of pods is emptied, for lack of another way to close a port.
    pub is_cut_off: bool,
}

impl<'a> Builder<'a> {
    pub fn new(
        cluster: &'a Cluster<'a>,
        snapshot: &'a Snapshot,
        failures: &'a Failures,
        mut misplaced: BTreeMap<NamePrefix, Problem>,
    ) -> Self {
        let mut builder = Self {
            cluster,
            snapshot,
            found: &snapshot.resources,
            failures,
            wanted: Wanted::default(),
            observed: Observed::default(),
            notes: BTreeMap::new(),
            authors: BTreeMap::new(),
            affected: BTreeMap::new(),
            misplaced: misplaced.keys().cloned().collect(),
            exposed: BTreeSet::new(),
            is_partial: false,
        };
        // It keeps public IPs in use.
        builder.observe(&cluster.site.public_balancer, Owner::Other);
        for (name_prefix, service) in &cluster.services {
            builder.notes(name_prefix).refusal = match &service.intent {
                _ if misplaced.contains_key(name_prefix) => misplaced.remove(name_prefix),
                Intent::Refuse(problem) => Some(problem.clone()),
                _ => failures.of_service(name_prefix).or_else(|| snapshot.hides(service, cluster.site)).cloned(),
            };
        }
        builder
    }

    pub fn notes(&mut self, name_prefix: &NamePrefix) -> &mut Notes {
        self.notes.entry(name_prefix.clone()).or_default()
    }

    /// Whether the Service sits this pass out, and keeps what it has.
    pub fn is_on_hold(&self, name_prefix: &NamePrefix) -> bool {
        let waits = |service: &ManagedService| matches!(service.intent, Intent::Wait | Intent::Stay);
        self.notes.get(name_prefix).is_some_and(|notes| notes.refusal.is_some())
            || self.failures.deferred.contains(name_prefix)
            || self.cluster.services.get(name_prefix).is_some_and(waits)
    }

    /// Whether this pass builds what the Service's spec asks for.
    pub fn is_served(&self, service: &ManagedService) -> bool {
        service.settings().is_some() && !self.is_on_hold(&service.name_prefix)
    }

    /// Whether the Service will not get what it asks for in the ordinary course of the next passes.
    pub fn is_stuck(&self, name_prefix: &NamePrefix) -> bool {
        let mut awaited =
            self.notes.get(name_prefix).into_iter().flat_map(|notes| notes.needs.iter().chain(&notes.leftovers));
        self.is_partial || self.is_on_hold(name_prefix) || awaited.any(|id| self.is_stalled(id))
    }

    /// Whether access has to be taken away apart from the Service's other changes.
    pub fn must_narrow(&self, service: &ManagedService) -> bool {
        self.is_stuck(&service.name_prefix) && !self.cluster.is_held_still(&service.name_prefix)
    }

    /// Whether the resource is busy, has failed, or has refused a write lately.
    pub fn is_stalled(&self, id: &Id) -> bool {
        self.state(id) != State::Succeeded || self.failures.of_resource(id).is_some()
    }

    /// Whether the document may still have something of the Service's in force that it does not show.
    pub fn may_hide(&self, id: &Id, service: &ManagedService) -> bool {
        service.records.may_be_in(id) && (self.state(id) != State::Succeeded || self.found.unread.contains_key(id))
    }

    /// Absent resources count as settled.
    pub fn state(&self, id: &Id) -> State {
        self.found.state(id)
    }

    /// Whether a write of ours has left the resource in the state `Failed`.
    pub fn has_broken(&self, id: &Id) -> bool {
        self.state(id) == State::Failed && self.failures.resources.contains_key(id)
    }

    /// Whether a shared document has to be written again, even if it shows nothing of ours.
    pub fn needs_repair(&self, id: &Id) -> bool {
        let is_waiting = |service: &ManagedService| {
            self.failures.is_unconfirmed(id, service) && !self.is_on_hold(&service.name_prefix)
        };
        self.has_broken(id) || self.state(id) == State::Failed && self.cluster.services.values().any(is_waiting)
    }

    /// For a Service that leaves. A write that is under way, or has failed, shows as done but may not be in force.
    pub fn may_hide_leftovers(&self, id: &Id, service: &ManagedService) -> bool {
        let (state, is_unconfirmed) = (self.state(id), self.failures.is_unconfirmed(id, service));
        service.is_leaving()
            && service.records.may_be_in(id)
            && (state.is_busy() || state == State::Failed && is_unconfirmed)
    }

    /// Notes that the next write has a change for the Service, for which Azure might refuse it.
    pub fn mark_author(&mut self, id: &Id, author: &NamePrefix) {
        if self.cluster.services.contains_key(author) {
            self.authors.entry(id.clone()).or_default().insert(author.clone());
        }
        self.mark_affected(id, author);
    }

    /// Notes that the next write has a change for the Service.
    pub fn mark_affected(&mut self, id: &Id, name_prefix: &NamePrefix) {
        self.affected.entry(id.clone()).or_default().insert(name_prefix.clone());
    }

    /// Asks for a resource to be as in `body`, and to be repaired if it has failed. Returns whether it is not yet.
    pub fn ask(&mut self, id: &Id, body: &Resource<impl Serialize>) -> bool {
        let mut body = json!(body);
        match self.state(id) {
            State::Changing | State::Deleting => {
                self.wait_for(id);
                return true;
            }
            State::Failed => path::set(&mut body, STATE, "Succeeded".into()),
            State::Succeeded => {}
        }
        let differs = self.found.json(id).is_none_or(|found| !changed_fields(id, found, &body).is_empty());
        if differs && self.failures.of_resource(id).is_none() {
            self.observe(id, Owner::Us);
            self.wanted.manage(id.clone(), body);
        }
        differs
    }

    /// Like [`Self::ask`], for a resource that the snapshot holds only as a part of another.
    pub fn ask_within(&mut self, id: &Id, found: Value, body: &Resource<impl Serialize>) {
        if self.failures.of_resource(id).is_none() {
            self.observed.resources.insert(id.clone(), Found::new(found, Owner::Us));
            self.wanted.manage(id.clone(), json!(body));
        }
    }

    pub fn discard(&mut self, id: &Id) {
        if self.failures.of_resource(id).is_none() {
            self.observe(id, Owner::Us);
            if self.state(id).is_busy() {
                self.observed.busy.insert(id.clone());
            }
        }
    }

    fn wait_for(&mut self, id: &Id) {
        self.observe(id, Owner::Other);
        self.observed.busy.insert(id.clone());
        self.wanted.borrow(id.clone());
    }

    /// The tags of azure.json and `more`, each spelled as the resource has it, since Azure ignores their case.
    pub fn tags(&self, id: &Id, more: impl IntoIterator<Item = (String, Option<String>)>) -> Tags {
        let configured = self.cluster.site.tags.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        self.only_tags(id, configured.chain(more))
    }

    pub fn only_tags(&self, id: &Id, tags: impl IntoIterator<Item = (String, Option<String>)>) -> Tags {
        let found = self.found.common(id).and_then(|found| found.tags.as_ref());
        let mut wanted = Tags::new();
        for (key, value) in tags {
            let mut known = found.into_iter().flat_map(Tags::keys).chain(wanted.keys());
            let spelled = known.find(|known| known.eq_ignore_ascii_case(&key)).cloned();
            wanted.insert(spelled.unwrap_or(key), value);
        }
        wanted
    }

    fn observe(&mut self, id: &Id, owner: Owner) {
        if let Some(body) = self.found.json(id) {
            self.observed.resources.entry(id.clone()).or_insert_with(|| Found::new(body.clone(), owner)).owner = owner;
        }
    }
}
