//! Reading a pool's templates and groups, and carrying out a plan for them.

use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::GCPMachinePool;
use plimsoll_engine::Outcome;
use plimsoll_gcp::compute::{Compute, Unfinished, Writer};
use plimsoll_gcp::pool::{Record, Survey};
use plimsoll_gcp::{Graphs, Mark, Plan, Progress};

use super::related::Scope;
use super::status;
use crate::conditions::Reason;
use crate::google::{failure_of, in_progress};
use crate::kubernetes::Handle;

/// A pool that has a record and was never ready may have lost its status in a restore, and with it the newer record.
pub async fn complete(
    record: &mut Record,
    pool: &GCPMachinePool,
    compute: &Compute,
    mark: &Mark,
) -> Result<(), Problem> {
    let was_ready = pool.status.as_ref().is_some_and(|status| status.ready);
    if let Some(project) = record.resources.first().filter(|_| !was_ready).map(|id| id.project.clone()) {
        record.resources.extend(Box::pin(Survey::find_marked(compute, &project, mark)).await?);
    }
    Ok(())
}

/// It may wait for operations, which must not hold up the operator's end.
pub async fn survey(scope: Scope<'_>, compute: &Compute, mark: &Mark, record: &Record) -> Result<Survey, Problem> {
    let survey = Box::pin(Survey::take(compute, mark, record, &scope.related.cluster_name));
    let stopped = || Problem::new(Fault::CloudBusy, "The operator stopped while it read the pool's resources.");
    Ok(scope.context.manager.stop.run_until_cancelled(survey).await.ok_or_else(stopped)??)
}

pub enum Executed {
    /// The survey still holds. If the plan had any action, this is why none was done.
    Nothing(Option<Problem>),
    /// It takes a new survey to go on.
    Something,
}

pub async fn execute(
    scope: Scope<'_>,
    handle: &mut Handle<GCPMachinePool>,
    compute: &Compute,
    graphs: &Graphs,
    plan: &Plan,
) -> Executed {
    let (Scope { context, caches, related, .. }, unfinished) = (scope, Unfinished::default());
    let is_deleting = handle.is_deleting();
    let writer = Writer::new(compute, &unfinished);
    let execution = context.execution(&caches.gcp_pools, related.cluster.as_ref(), plan, &graphs.observed, writer);
    let describe = |status: &mut _, generation, now: &Progress| {
        if is_deleting {
            status::deleting(status, generation, in_progress(Reason::Deleting, plan, now));
        } else {
            status::set_ready(status, generation, in_progress(Reason::Provisioning, plan, now));
        }
    };
    let progress = execution.run(handle, describe).await;
    match failure_of(plan, &progress, |_| true) {
        None if plan.actions.is_empty() => Executed::Nothing(None),
        Some(problem) if !progress.outcomes.contains(&Outcome::Done) => Executed::Nothing(Some(problem)),
        _ => {
            scope.pace.restart(&handle.object);
            Executed::Something
        }
    }
}
