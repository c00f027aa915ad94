//! The two graphs while they are drawn up, and what each Service is waiting for.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Found, Observed, Owner, Wanted, changed_fields, path};
use serde_json::{Map, Value};

use super::tenant::Intent;
use super::{Cluster, Setbacks, Stem, Survey, Tenant};
use crate::kinds::STATE;
use crate::{Id, Problem, State};

pub struct Draft<'a> {
    pub cluster: &'a Cluster<'a>,
    pub survey: &'a Survey,
    pub setbacks: &'a Setbacks,
    pub wanted: Wanted<Id>,
    /// Everything counts as someone else's, until it is asked for or discarded.
    pub observed: Observed<Id>,
    pub notes: BTreeMap<Stem, Notes>,
    /// For each document, the Services whose changes are in its next write.
    pub authors: BTreeMap<Id, BTreeSet<Stem>>,
    /// The same, with those that only lose access, and so cannot be why Azure refuses the write.
    pub affected: BTreeMap<Id, BTreeSet<Stem>>,
    /// The Services that another load balancer or pool serves.
    pub misplaced: BTreeSet<Stem>,
    /// The internal Services for which the public load balancer may still have a rule in force.
    pub exposed: BTreeSet<Stem>,
    /// Whether too little could be read for anything but taking access away.
    pub is_partial: bool,
}

#[derive(Debug, Default)]
pub struct Notes {
    pub refusal: Option<Problem>,
    /// What has to settle before the Service's addresses take traffic.
    pub needs: BTreeSet<Id>,
    /// What still holds something that the Service no longer wants.
    pub leftovers: BTreeSet<Id>,
    pub remarks: Vec<String>,
    /// Whether its pool of pods is emptied, for lack of another way to close a port.
    pub is_cut_off: bool,
}

impl<'a> Draft<'a> {
    pub fn new(
        cluster: &'a Cluster<'a>,
        survey: &'a Survey,
        setbacks: &'a Setbacks,
        mut misplaced: BTreeMap<Stem, Problem>,
    ) -> Self {
        let mut draft = Self {
            cluster,
            survey,
            setbacks,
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
        draft.observe(&cluster.site.public_balancer, Owner::Other);
        for (stem, tenant) in &cluster.tenants {
            let unseen =
                tenant.records.ip_groups.iter().filter(|_| tenant.is_leaving()).find_map(|g| survey.unreadable.get(g));
            draft.notes(stem).refusal = match &tenant.intent {
                _ if misplaced.contains_key(stem) => misplaced.remove(stem),
                Intent::Refuse(problem) => Some(problem.clone()),
                _ => setbacks.of_service(stem).or(unseen).cloned(),
            };
        }
        draft
    }

    pub fn notes(&mut self, stem: &Stem) -> &mut Notes {
        self.notes.entry(stem.clone()).or_default()
    }

    /// Whether the Service sits this pass out, and keeps what it has.
    pub fn holds(&self, stem: &Stem) -> bool {
        self.notes.get(stem).is_some_and(|notes| notes.refusal.is_some())
            || self.setbacks.defers(stem)
            || self.cluster.tenants.get(stem).is_some_and(|tenant| matches!(tenant.intent, Intent::Wait | Intent::Stay))
    }

    /// Whether the Service will not get what it asks for in the ordinary course of the next passes.
    pub fn is_stuck(&self, stem: &Stem) -> bool {
        let mut awaited = self.notes.get(stem).into_iter().flat_map(|notes| notes.needs.iter().chain(&notes.leftovers));
        self.is_partial || self.holds(stem) || awaited.any(|id| self.is_stalled(id))
    }

    /// Whether access has to be taken away apart from the Service's other changes.
    pub fn must_narrow(&self, tenant: &Tenant) -> bool {
        self.is_stuck(&tenant.stem) && !self.cluster.is_held_still(&tenant.stem)
    }

    /// Whether the resource is busy, has failed, or has refused a write lately.
    pub fn is_stalled(&self, id: &Id) -> bool {
        self.state(id) != State::Succeeded || self.setbacks.of_resource(id).is_some()
    }

    /// Whether the document may still have something of the Service's in force that it does not show.
    pub fn may_hide(&self, id: &Id, tenant: &Tenant) -> bool {
        tenant.records.may_be_in(id) && (self.state(id) != State::Succeeded || self.survey.unread.contains(id))
    }

    /// Absent resources count as settled.
    pub fn state(&self, id: &Id) -> State {
        self.survey.get(id).map_or(State::Succeeded, State::of)
    }

    /// Whether a write of ours has left the resource in the state `Failed`.
    pub fn has_broken(&self, id: &Id) -> bool {
        self.state(id) == State::Failed && self.setbacks.remembers(id)
    }

    /// Whether a shared document has to be written again, even if it shows nothing of ours.
    pub fn owes_a_repair(&self, id: &Id) -> bool {
        let is_waiting = |tenant: &Tenant| self.setbacks.doubts.concern(id, tenant) && !self.holds(&tenant.stem);
        self.has_broken(id) || self.state(id) == State::Failed && self.cluster.tenants.values().any(is_waiting)
    }

    /// For a Service that leaves. A write that is under way, or has failed, shows as done but may not be in force.
    pub fn may_hide_leftovers(&self, id: &Id, tenant: &Tenant) -> bool {
        let (state, is_doubted) = (self.state(id), self.setbacks.doubts.concern(id, tenant));
        tenant.is_leaving() && tenant.records.may_be_in(id) && (state.is_busy() || state == State::Failed && is_doubted)
    }

    pub fn credit(&mut self, id: &Id, author: &Stem) {
        if self.cluster.tenants.contains_key(author) {
            self.authors.entry(id.clone()).or_default().insert(author.clone());
        }
        self.affect(id, author);
    }

    pub fn affect(&mut self, id: &Id, stem: &Stem) {
        self.affected.entry(id.clone()).or_default().insert(stem.clone());
    }

    /// Asks for a resource to be as in `body`, and to be repaired if it has failed. Returns whether it is not yet.
    pub fn ask(&mut self, id: &Id, mut body: Value) -> bool {
        match self.state(id) {
            State::Changing | State::Deleting => {
                self.wait_for(id);
                return true;
            }
            State::Failed => path::set(&mut body, STATE, "Succeeded".into()),
            State::Succeeded => {}
        }
        let differs = self.survey.get(id).is_none_or(|found| !changed_fields(id, found, &body).is_empty());
        if differs {
            self.manage(id, body);
        }
        differs
    }

    /// Like [`Self::ask`], for a resource that the survey holds only as a part of another.
    pub fn ask_within(&mut self, id: &Id, found: Value, body: Value) {
        if self.setbacks.of_resource(id).is_none() {
            self.observed.resources.insert(id.clone(), Found::new(found, Owner::Us));
            self.wanted.manage(id.clone(), body);
        }
    }

    pub fn discard(&mut self, id: &Id) {
        if self.setbacks.of_resource(id).is_none() {
            self.observe(id, Owner::Us);
            if self.state(id).is_busy() {
                self.observed.busy.insert(id.clone());
            }
        }
    }

    pub fn wait_for(&mut self, id: &Id) {
        self.observe(id, Owner::Other);
        self.observed.busy.insert(id.clone());
        self.wanted.borrow(id.clone());
    }

    /// The tags of azure.json and `more`, each spelled as the resource has it, since Azure ignores their case.
    pub fn tags(&self, id: &Id, more: impl IntoIterator<Item = (String, Value)>) -> Value {
        let configured = self.cluster.site.tags.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
        self.only_tags(id, configured.chain(more))
    }

    pub fn only_tags(&self, id: &Id, tags: impl IntoIterator<Item = (String, Value)>) -> Value {
        let found = self.survey.get(id).and_then(|body| body["tags"].as_object());
        let mut wanted = Map::new();
        for (key, value) in tags {
            let mut known = found.into_iter().flat_map(Map::keys).chain(wanted.keys());
            let spelled = known.find(|known| known.eq_ignore_ascii_case(&key)).cloned();
            wanted.insert(spelled.unwrap_or(key), value);
        }
        wanted.into()
    }

    fn manage(&mut self, id: &Id, body: Value) {
        if self.setbacks.of_resource(id).is_none() {
            self.observe(id, Owner::Us);
            self.wanted.manage(id.clone(), body);
        }
    }

    fn observe(&mut self, id: &Id, owner: Owner) {
        if let Some(body) = self.survey.get(id) {
            self.observed.resources.entry(id.clone()).or_insert_with(|| Found::new(body.clone(), owner)).owner = owner;
        }
    }
}

pub fn tag<'a>(resource: &'a Value, key: &str) -> Option<&'a str> {
    resource["tags"].as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1.as_str()
}
