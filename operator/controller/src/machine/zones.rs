//! Chooses a machine's zone. Those that name none are spread, and kept out of zones that have run out of capacity.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::GCPMachine;
use plimsoll_gcp::cluster::Layout;
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::machine::{Placement, Survey, emptiest_zone, fitting_zones, zones_of};
use plimsoll_gcp::{Plan, Progress};

use super::related::Owners;
use crate::capi::Machine;
use crate::google::failure_of;
use crate::kubernetes::{Key, key_of};
use crate::provider::Context;
use crate::record::machine as record;
use crate::record::machine::{Record, VmLocation};

/// How long a zone that had no room for a machine type is the last choice for it.
const AVOIDED_FOR: Duration = Duration::from_mins(30);

/// The recorded place; else that of the provider id; else the Machine's zone, or the emptiest of the cluster's.
pub async fn place(
    context: &Context,
    zones: &Choices,
    compute: &Compute,
    object: &GCPMachine,
    owners: Owners<'_>,
    layout: &Layout,
    record: &Record,
) -> Result<Placement, Problem> {
    let named = owners.machine.spec.failure_domain.as_deref().filter(|zone| !zone.is_empty());
    if let Some(VmLocation { placement, .. }) = &record.site {
        // A machine may change its zone for as long as no insert has taken.
        let found_no_room = zones.take_refusal(object).is_some_and(|refused| refused == *placement);
        let should_move = record.provider_id.is_none() && named.map_or(found_no_room, |zone| zone != placement.zone);
        if !should_move || !Survey::take(compute, placement).await?.is_vacant(placement) {
            return Ok(placement.clone());
        }
    }
    let mut placement = if let Some(provider_id) = &record.provider_id {
        Placement::from_provider_id(provider_id)?
    } else {
        let usable = zones_of(compute, owners.infrastructure, named).await?;
        let usable = fitting_zones(compute, &layout.location.project, usable, &object.spec).await?;
        let zone = zones.choose(context, object, owners.machine, &layout.location.project, &usable).unwrap_or_default();
        Placement::new(&layout.location.project, &zone, &object.name_any())
    };
    placement.group = owners.machine.is_control_plane().then(|| layout.group(&placement.zone).name.clone());
    placement.check().map(|()| placement)
}

#[derive(Default)]
pub struct Choices(Mutex<Recent>);

/// A restart loses it, which costs one more insert in an exhausted zone.
#[derive(Default)]
struct Recent {
    /// Machines that start together are not in the cache with their zones yet, and would all pick the same.
    chosen: HashMap<Key<GCPMachine>, String>,
    /// Where each machine's latest insert was refused for lack of capacity.
    refused: HashMap<Key<GCPMachine>, Placement>,
    /// When a zone last had no room, by project, zone and machine type.
    exhausted: HashMap<[String; 3], Instant>,
}

impl Choices {
    /// Takes note of an insert that found no room.
    pub fn note_outcome(&self, object: &GCPMachine, placement: &Placement, plan: &Plan, progress: &Progress) {
        let failure = failure_of(plan, progress, |action| action.target == placement.instance());
        if failure.is_some_and(|problem| problem.reason == Reason::ZoneExhausted) {
            let mut recent = self.0.lock();
            recent.refused.insert(key_of(object), placement.clone());
            recent.exhausted.insert(capacity_key(&placement.project, &placement.zone, object), Instant::now());
        }
    }

    /// It counts for one pass only: after that, another insert may be on its way.
    fn take_refusal(&self, object: &GCPMachine) -> Option<Placement> {
        self.0.lock().refused.remove(&key_of(object))
    }

    /// The zone with the fewest machines of the same cluster and role, among those that are likeliest to have room.
    fn choose(
        &self,
        context: &Context,
        object: &GCPMachine,
        machine: &Machine,
        project: &str,
        zones: &BTreeSet<String>,
    ) -> Option<String> {
        let mut recent = self.0.lock();
        recent.exhausted.retain(|_, since| since.elapsed() < AVOIDED_FOR);
        let zones =
            likeliest_to_have_room(zones, |zone| recent.exhausted.get(&capacity_key(project, zone, object)).copied());
        let siblings = context.caches.gcp_machines_in(object.meta(), &machine.spec.cluster_name);
        let taken: Vec<String> = (siblings.iter().filter(|sibling| sibling.meta().name != object.meta().name))
            .filter_map(|sibling| {
                let owner = context.caches.owning_machine(sibling.meta())?;
                if owner.is_deleting() || owner.is_control_plane() != machine.is_control_plane() {
                    return None;
                }
                let recorded = record::site(sibling.meta()).ok().flatten().map(|site| site.placement.zone);
                recorded.or_else(|| recent.chosen.get(&key_of(&**sibling)).cloned()).or(owner.spec.failure_domain)
            })
            .collect();
        let zone = emptiest_zone(&zones, &taken.iter().map(String::as_str).collect::<Vec<_>>())?.clone();
        if machine.spec.failure_domain.as_ref() != Some(&zone) {
            recent.chosen.insert(key_of(object), zone.clone());
        }
        Some(zone)
    }

    pub fn forget(&self, key: &Key<GCPMachine>) {
        let mut recent = self.0.lock();
        recent.chosen.remove(key);
        recent.refused.remove(key);
    }
}

fn capacity_key(project: &str, zone: &str, object: &GCPMachine) -> [String; 3] {
    [project, zone, &object.spec.instance_type].map(str::to_owned)
}

/// The zones that have not run out. If all have, the one that did so longest ago, so that each gets its turn.
fn likeliest_to_have_room(zones: &BTreeSet<String>, ran_out: impl Fn(&str) -> Option<Instant>) -> BTreeSet<String> {
    let earliest = zones.iter().map(|zone| ran_out(zone)).min().flatten();
    zones.iter().filter(|zone| ran_out(zone) == earliest).cloned().collect()
}
