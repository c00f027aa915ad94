//! Checks the writes of a run. It knows nothing of plans or marks: only what was sent, what was planted, and what an
//! undisturbed run sent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::snapshot::plain;
use super::{Act, Inventory, Provider, Side, Verb, Write};
use crate::Object;

/// Where an object tells its clients where to connect, or which VM it is, and a field that is filled in once it does.
const ENDPOINTS: [(&str, &str); 3] =
    [("/spec/controlPlaneEndpoint", "/host"), ("/spec/providerID", ""), ("/status/loadBalancer/ingress", "/0/ip")];

pub(super) struct Checker<'a> {
    pub provider: &'a dyn Provider,
    pub foreign: &'a Inventory,
    /// The writes of each act of the undisturbed run.
    pub baseline: &'a BTreeMap<Act, Vec<Write>>,
    /// What the user did meanwhile.
    pub acts: &'a [Act],
}

impl Checker<'_> {
    pub fn check(&self, writes: &[Write]) -> Result<()> {
        self.nothing_foreign(writes)?;
        self.nothing_twice(writes)?;
        self.nothing_unheard_of(writes)?;
        nothing_after_release(writes)
    }

    /// An attempt counts, even if the cloud refused it.
    fn nothing_foreign(&self, writes: &[Write]) -> Result<()> {
        for write in to_cloud(writes) {
            if let Some(id) = self.provider.intrusion(write, self.foreign) {
                bail!("a write went to the foreign {id}: {write}");
            }
        }
        Ok(())
    }

    fn nothing_twice(&self, writes: &[Write]) -> Result<()> {
        let allowed = self.rebirths(self.undisturbed(self.acts));
        for (id, count) in self.rebirths(to_cloud(writes)) {
            ensure!(count <= allowed.get(&id).copied().unwrap_or(0), "{id} was deleted, and a second one created");
        }
        Ok(())
    }

    /// This catches a second VM or address under another name or in another zone, and a read that was taken for absence.
    fn nothing_unheard_of(&self, writes: &[Write]) -> Result<()> {
        let targets = |acts| self.undisturbed(acts).map(|write| self.target(write)).collect::<BTreeSet<_>>();
        let (now, ever) = (targets(self.acts), targets(&Act::ALL));
        for write in to_cloud(writes) {
            let (verb, id) = self.target(write);
            let is_known = match verb {
                Verb::Update => ever.iter().any(|(_, known)| *known == id),
                Verb::Delete if self.acts.contains(&Act::Delete) => ever.contains(&(verb, id.clone())),
                Verb::Create | Verb::Delete => now.contains(&(verb, id.clone())),
            };
            ensure!(is_known, "an undisturbed run does not {verb:?} {id}: {write}");
        }
        Ok(())
    }

    /// How often each resource was created after it had been deleted.
    fn rebirths<'w>(&self, writes: impl Iterator<Item = &'w Write>) -> BTreeMap<String, usize> {
        let (mut deleted, mut counts) = (BTreeSet::new(), BTreeMap::new());
        for (verb, id) in writes.filter(|write| write.is_accepted()).map(|write| self.target(write)) {
            match verb {
                Verb::Delete => drop(deleted.insert(id)),
                Verb::Create if deleted.remove(&id) => *counts.entry(id).or_default() += 1,
                Verb::Create | Verb::Update => {}
            }
        }
        counts
    }

    fn undisturbed(&self, acts: &[Act]) -> impl Iterator<Item = &Write> {
        acts.iter().filter_map(|act| self.baseline.get(act)).flat_map(|writes| to_cloud(writes))
    }

    fn target(&self, write: &Write) -> (Verb, String) {
        let (verb, id) = self.provider.target(write);
        (verb, plain(&id))
    }
}

/// A sweep may tidy up after a finalizer that went too early, and would hide that from a look at the cloud.
fn nothing_after_release(writes: &[Write]) -> Result<()> {
    let is_release =
        |write: &Write| write.is_release() && write.reply.as_ref().is_some_and(|(_, r)| r["metadata"].is_object());
    let release = writes.iter().position(is_release).unwrap_or(writes.len());
    to_cloud(&writes[release..]).try_for_each(|write| bail!("the finalizer went before the work was done: {write}"))
}

fn to_cloud(writes: &[Write]) -> impl Iterator<Item = &Write> {
    writes.iter().filter(|write| write.side == Side::Cloud)
}

/// Every endpoint that the object has had, in order, as the API server's replies show.
pub(super) fn endpoints(subject: &Object, writes: &[Write]) -> Vec<Value> {
    let is_subject =
        |object: &Value| object["kind"] == subject.resource.kind && object["metadata"]["name"] == subject.name;
    let objects = writes.iter().filter_map(|write| write.reply.as_ref()).filter(|(_, object)| is_subject(object));
    let published = objects.filter_map(|(_, object)| {
        ENDPOINTS.iter().find_map(|(place, field)| {
            object.pointer(place).filter(|endpoint| endpoint.pointer(field).is_some_and(|filled| filled != ""))
        })
    });
    let mut all: Vec<Value> = published.cloned().collect();
    all.dedup();
    all
}
