//! The pass that deletes a cluster. The finalizer goes only when a fresh look finds nothing to do.

use std::time::Duration;

use kube::Resource;
use kube::api::ObjectMeta;
use plimsoll_cloud::Problem;
use plimsoll_crds::GCPCluster;
use plimsoll_engine::{Action, Outcome};
use plimsoll_gcp::cluster::{Holder, Location, Teardown};
use plimsoll_gcp::compute::{ErrorKind, Writer};
use plimsoll_gcp::{Id, Kind, Mark, Plan, Progress};
use tokio::time::{Instant, sleep_until};

use super::related::{neighbours, remaining_machines};
use super::teardown::TeardownPlan;
use super::{cleanup, left_standing, status, takeover};
use crate::capi::Cluster;
use crate::conditions::{ConditionState, Reason};
use crate::credentials;
use crate::google::{Execution, failure_of, in_progress, is_finished};
use crate::kubernetes::{Event, Handle, decoded};
use crate::provider::Context;
use crate::reconciler::{PassError, PassOutcome};
use crate::record::Ownership;
use crate::record::annotations::{LOCATION, is_cleaned_up, read_json};

const LEFT_STANDING: &str = "LeftStanding";
/// How long a cluster waits for others that are being deleted in its project.
const GATHERING: Duration = Duration::from_secs(2);
/// A look reads only the cache.
const BETWEEN_LOOKS_AT_POOLS: Duration = Duration::from_secs(2);

pub async fn pass(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    cluster: Option<&Cluster>,
) -> Result<PassOutcome, PassError> {
    if !handle.object.has_finalizer() {
        return Ok(PassOutcome::Waiting);
    }
    if is_cleaned_up(handle.object.meta()) {
        return credentials::release_and_finalize(context, handle).await;
    }
    takeover::adopt(context, handle).await?;
    let (Some(mark), Some(location)) = (handle.object.mark()?, built_in(&handle.object)?) else {
        return credentials::release_and_finalize(context, handle).await;
    };
    credentials::hold_for_cluster(context, handle).await?;
    takeover::verify(context, handle, &mark).await?;
    // They need the load balancer to drain, and would keep the network in use.
    let mut others = remaining_machines(context, &handle.object).await?;
    if let Some(first) = others.pop_first() {
        let message =
            format!("Waiting for GCPMachine {first} and {} more to be deleted. Delete the Cluster.", others.len());
        report_waiting(handle, message).await?;
        // No event tells of another shard's machine.
        let is_shard = !context.options.watch_filter.is_empty();
        return Ok(if is_shard { PassOutcome::WaitingUpTo(context.options.poll_period) } else { PassOutcome::Waiting });
    }

    if let Some(pool) = crate::pool::first_with_resources(context, handle.object.meta()) {
        report_waiting(handle, format!("Waiting for GCPMachinePool {pool} to be deleted. Delete the Cluster.")).await?;
        return Ok(PassOutcome::WaitingUpTo(BETWEEN_LOOKS_AT_POOLS));
    }

    let mut since = gather(context, &handle.object).await;
    let Some(cleaned) = Box::pin(cleanup::run(context, handle, cluster, &mark, &location, since)).await? else {
        return Ok(PassOutcome::Unfinished);
    };
    let (mut deleted, mut is_confirming) = (cleaned.deleted, false);
    loop {
        if !deleted.is_empty() {
            since = gather(context, &handle.object).await;
        }
        let neighbours = neighbours(context, &handle.object);
        let found =
            TeardownPlan::survey(&context.access, &handle.object, &neighbours, &mark, &location, &deleted, since)
                .await?;
        let progress = execute(context, handle, cluster, &mark, &found).await?;
        if let Some(leftovers) = leftovers(&found.teardown, &found.plan, &progress)? {
            for note in cleaned.notes.into_iter().map(|note| Event::Warning(LEFT_STANDING, note)).chain(leftovers) {
                handle.publish(note).await;
            }
            return credentials::release_and_finalize(context, handle).await;
        }
        // The look that confirms it follows at once, while it is still known what has been deleted.
        if is_confirming || found.plan.actions.is_empty() || !is_finished(&found.plan, &progress) {
            return Ok(PassOutcome::Unfinished);
        }
        deleted.extend(found.plan.actions.into_iter().map(|action| action.target));
        is_confirming = true;
    }
}

async fn report_waiting(handle: &mut Handle<GCPCluster>, message: String) -> kube::Result<()> {
    let waiting = ConditionState::no(Reason::WaitingForMachines).saying(message);
    handle.report(|status, generation| status::deleting(status, generation, waiting)).await
}

/// Clusters that are deleted together read their project at the same moment, and so share those calls.
async fn gather(context: &Context, object: &GCPCluster) -> Option<Instant> {
    let project = &object.spec.project;
    let goes_too = |other: &GCPCluster| {
        let ObjectMeta { uid, deletion_timestamp, .. } = other.meta();
        deletion_timestamp.is_some() && other.spec.project == *project && *uid != object.meta().uid
    };
    context.caches.gcp_clusters.store.find(|other| decoded(other).is_some_and(goes_too))?;
    let moment = context.deletions.next(project.clone(), Instant::now() + GATHERING);
    sleep_until(moment).await;
    Some(moment)
}

async fn execute(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    cluster: Option<&Cluster>,
    mark: &Mark,
    TeardownPlan { compute, unfinished, teardown, plan }: &TeardownPlan,
) -> Result<Progress, Problem> {
    let writer = Writer::new(compute, unfinished).signed_by(mark);
    let execution = context.execution(&context.caches.gcp_clusters, cluster, plan, &teardown.graphs.observed, writer);
    let describe = |status: &mut _, generation, now: &Progress| {
        status::deleting(status, generation, in_progress(Reason::Deleting, plan, now));
    };
    let progress = execution.run(handle, describe).await;

    let is_network = |action: &Action<Id>| action.target.kind == Kind::Network;
    if failure_of(plan, &progress, is_network)
        .is_some_and(|problem| problem.reason == plimsoll_cloud::Reason::ResourceInUse)
    {
        let graphs = teardown.restoration(&progress);
        let plan = graphs.plan(mark)?;
        let restored =
            Execution { plan: &plan, observed: &graphs.observed, ..execution }.run(handle, |_, _, _| {}).await;
        failure_of(&plan, &restored, |_| true).map_or(Ok(()), Err)?;
    }
    Ok(progress)
}

/// An object that was handed to another system keeps its resources. Only our finalizer must not trap it.
pub async fn disown(context: &Context, handle: &mut Handle<GCPCluster>) -> Result<PassOutcome, PassError> {
    if handle.is_deleting() && handle.object.has_finalizer() && matches!(handle.object.mark(), Ok(Some(_))) {
        return credentials::release_and_finalize(context, handle).await;
    }
    Ok(PassOutcome::Waiting)
}

/// Where something may have been built.
pub fn built_in(object: &GCPCluster) -> Result<Option<Location>, Problem> {
    Ok(read_json(object.meta(), LOCATION)?.or_else(|| object.shows_resources().then(|| Location::of(&object.spec))))
}

/// What to say of the resources that stay, if the deletion is complete.
fn leftovers(teardown: &Teardown, plan: &Plan, progress: &Progress) -> Result<Option<Vec<Event>>, Problem> {
    // Google knows of users that no list of ours shows, such as VMs in another project.
    let only_shared = plan.actions.iter().all(|action| action.target.kind.is_shared());
    let in_use: Vec<String> = (progress.outcomes.iter())
        .filter_map(|outcome| match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::InUse => Some(error.to_string()),
            _ => None,
        })
        .collect();
    let is_held_by_the_unseen = only_shared && !in_use.is_empty();
    if let Some(outage) = teardown.outage.as_ref().filter(|_| is_held_by_the_unseen) {
        return Err(outage.clone());
    }

    let is_excused =
        |problem: &Problem| is_held_by_the_unseen && problem.reason == plimsoll_cloud::Reason::ResourceInUse;
    if let Some(problem) = plan.actions.iter().find_map(|action| {
        failure_of(plan, progress, |other| other.target == action.target).filter(|problem| !is_excused(problem))
    }) {
        return Err(problem);
    }
    if !plan.actions.is_empty() && !is_held_by_the_unseen || teardown.busy_user.is_some() {
        return Ok(None);
    }
    if let Some(obstacle) = plan.obstacles.iter().find(|obstacle| !obstacle.id().kind.is_shared()) {
        return Err(Problem::new(plimsoll_cloud::Reason::ResourceInUse, format!("{obstacle}. Delete or detach that.")));
    }
    let kept = teardown.kept.iter().flat_map(|(id, holders)| {
        let event = if matches!(holders[..], [Holder::Cluster(_), ..]) { Event::Normal } else { Event::Warning };
        left_standing::because_of(id, holders).into_iter().map(move |text| event(LEFT_STANDING, text))
    });
    let blocked = plan.obstacles.iter().map(ToString::to_string).chain(in_use);
    Ok(Some(kept.chain(blocked.map(|why| Event::Warning(LEFT_STANDING, format!("Left standing: {why}")))).collect()))
}
