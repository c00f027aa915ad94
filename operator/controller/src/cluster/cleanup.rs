//! Deletes what the workload cluster's own controllers have built. It comes after the last VM, since they would build
//! it again, and before the network, which it keeps in use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::GCPCluster;
use plimsoll_engine::{Outcome, Step};
use plimsoll_gcp::cleanup::{Inventory, Removal, Sighting, Subject};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::compute::{ErrorKind, Writer};
use plimsoll_gcp::{Id, Mark, Plan, Progress};
use tokio::time::{Instant, sleep};

use super::{left_standing, status};
use crate::capi::{self, Cluster};
use crate::conditions::Reason;
use crate::google::{Access, Preview, failure_of, in_progress};
use crate::kubernetes::{Handle, annotation, decoded};
use crate::provider::Context;
use crate::reconciler::PassError;
use crate::record::annotations::ENDPOINT;
use crate::record::cluster as record;

/// How long Google is given before a resource that it calls in use is tried for the last time.
const TIME_TO_LET_GO: Duration = Duration::from_secs(5);

/// How a cleanup has ended.
pub struct Cleaned {
    pub deleted: BTreeSet<Id>,
    /// Sentences on what stays.
    pub notes: Vec<String>,
}

/// None if it takes another pass. Reads that others have begun `since` will do for the first look.
pub async fn run(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    cluster: Option<&Cluster>,
    mark: &Mark,
    location: &Location,
    mut since: Option<Instant>,
) -> Result<Option<Cleaned>, PassError> {
    let object = &handle.object;
    let namesake = context.caches.gcp_clusters.store.find(|it| decoded(it).is_some_and(|it| are_namesakes(it, object)));
    let mut subject = subject(object, location, namesake.is_some())?;
    let compute = context.access.for_cluster(object, location).await?;
    let (mut deleted, mut refused, mut has_paused) = (BTreeSet::new(), BTreeMap::new(), false);
    loop {
        let evidence = record::evidence(&handle.object);
        let inventory = Inventory::take(&compute.as_of(since.take()), &mut subject, mark, &evidence, &deleted).await?;
        let removal = Removal::build(&inventory, &subject, mark, &evidence, &refused)?;
        let (plan, unfinished) = (&removal.plan, inventory.unfinished);
        if plan.actions.is_empty() {
            return Ok(Some(Cleaned { deleted, notes: left_standing::after(&removal) }));
        }
        record::save_evidence(handle, &removal.evidence).await?;
        let writer = Writer::new(&compute, &unfinished);
        let execution =
            context.execution(&context.caches.gcp_clusters, cluster, plan, &removal.graphs.observed, writer);
        let describe = |status: &mut _, generation, now: &Progress| {
            status::deleting(status, generation, in_progress(Reason::Deleting, plan, now));
        };
        let progress = execution.run(handle, describe).await;

        let Round { done, denied, in_use } = Round::of(plan, &progress);
        let is_excused = |id: &Id| denied.contains_key(id) || in_use.contains_key(id);
        if let Some(problem) = failure_of(plan, &progress, |action| !is_excused(&action.target)) {
            return Err(problem.into());
        }
        if done.is_empty() && denied.is_empty() && in_use.is_empty() {
            return Ok(None);
        }
        // The user may be one that has just been deleted, or that the next list will show.
        if done.is_empty() && !in_use.is_empty() {
            if has_paused {
                refused.extend(in_use);
            } else {
                has_paused = true;
                sleep(TIME_TO_LET_GO).await;
            }
        }
        refused.extend(denied);
        deleted.extend(done);
    }
}

/// What came of a plan's deletions. A missing permission, or a user that no list shows, leaves a resource standing and
/// does not hold the cluster up.
#[derive(Default)]
struct Round {
    done: Vec<Id>,
    denied: BTreeMap<Id, String>,
    in_use: BTreeMap<Id, String>,
}

impl Round {
    fn of(plan: &Plan, progress: &Progress) -> Self {
        let (mut round, outcomes) = (Self::default(), plan.actions.iter().zip(&progress.outcomes));
        for (action, outcome) in outcomes.filter(|(action, _)| matches!(action.step, Step::Delete)) {
            let id = action.target.clone();
            match outcome {
                Outcome::Done => round.done.push(id),
                Outcome::Failed(error) if matches!(error.kind, ErrorKind::Forbidden | ErrorKind::PolicyDenied) => {
                    round.denied.insert(id, error.to_string());
                }
                Outcome::Failed(error) if error.kind == ErrorKind::InUse => {
                    round.in_use.insert(id, error.to_string());
                }
                _ => {}
            }
        }
        round
    }
}

/// What the cleanup would do once `vms`, which are the cluster's, have gone.
pub async fn preview(
    access: &Access,
    object: &GCPCluster,
    fleet: &[GCPCluster],
    mark: &Mark,
    location: &Location,
    vms: &BTreeSet<Id>,
) -> Result<Preview, Problem> {
    let has_namesake = fleet.iter().any(|other| are_namesakes(other, object));
    let mut subject = subject(object, location, has_namesake)?;
    let (compute, mut evidence) = (access.for_cluster(object, location).await?, record::evidence(object));
    if !vms.is_empty() {
        evidence = Sighting::take(&compute, location, &evidence).await?.evidence(&evidence, vms);
    }
    let inventory = Inventory::take(&compute, &mut subject, mark, &evidence, vms).await?;
    let removal = Removal::build(&inventory, &subject, mark, &evidence, &BTreeMap::new())?;
    let remarks = left_standing::after(&removal).into_iter().map(|note| note + ".").collect();
    Ok(Preview { graphs: removal.graphs, plan: removal.plan, remarks })
}

fn subject(object: &GCPCluster, location: &Location, has_namesake: bool) -> Result<Subject, Problem> {
    let may_have_had_vms =
        annotation(object.meta(), ENDPOINT).is_some() || object.status.as_ref().is_some_and(status::has_served);
    Ok(Subject {
        location: location.clone(),
        name: record::layout_of(object, location.clone()).cluster,
        since: object.creation_timestamp().filter(|_| may_have_had_vms).map(|created| created.0.as_second()),
        has_namesake,
        manages_host_rules: record::for_teardown(object)?.used.host_project_rules,
        policy: object.spec.cloud_controller_cleanup.unwrap_or_default(),
    })
}

/// Whether their VMs have the same network tags on the same network.
fn are_namesakes(one: &GCPCluster, other: &GCPCluster) -> bool {
    one.meta().uid != other.meta().uid
        && capi::cluster_name(one.meta()) == capi::cluster_name(other.meta())
        && Location::of(&one.spec).network() == Location::of(&other.spec).network()
}
