//! One pass over all Services. Each is told where it stands by what the pass saw, so a write is followed by another
//! pass, and only a fresh look makes a Service ready or lets its finalizer go.

use std::time::{Duration, Instant};

use kube::api::ListParams;
use kube::runtime::controller::Action;
use plimsoll_azure::arm::{Arm, Writer};
use plimsoll_azure::service::{Blueprint, Cluster, Failures, Phase, Run, Snapshot};
use plimsoll_azure::{Kind, Plan, Progress};
use plimsoll_cloud::{Problem, Reason};
use plimsoll_engine::{Outcome, Step, execute};

use super::context::Context;
use super::report::Services;
use crate::kubernetes::{hash_of, within};
use crate::reconciler::{PassOutcome, Retries, RunWhile};

/// What passes carry over. Losing it costs time, and nothing else.
#[derive(Default)]
pub struct State {
    failures: Failures,
    retries: Retries,
    /// Set by a pass that got as far as its writes, if one of those has to be tried again.
    retry_at: Option<Instant>,
    pass_at: Option<Instant>,
    could_not_plan: bool,
    /// What the last pass found to do.
    work: u64,
    /// Whether nothing has changed in Kubernetes since all was settled, which makes a write a repair.
    is_at_rest: bool,
    /// The resource version at which the last pass listed the Services.
    pub version: Option<String>,
}

impl State {
    /// Requeues after the `delay`, or sooner if a write has to be tried again.
    pub fn requeue(&mut self, delay: impl FnOnce(&mut Retries) -> Duration) -> Action {
        let delay = delay(&mut self.retries);
        let at = self.retry_at.take().into_iter().fold(Instant::now() + delay, Instant::min);
        self.pass_at = Some(at);
        Action::requeue(self.time_to_next_pass().unwrap_or_default())
    }

    /// None if it is due.
    pub fn time_to_next_pass(&self) -> Option<Duration> {
        self.pass_at?.checked_duration_since(Instant::now())
    }

    pub fn note_change(&mut self) {
        self.pass_at = None;
        self.is_at_rest = false;
        self.failures.retry_now(Instant::now());
    }

    /// Passes follow each other without pause for as long as each finds something else to do.
    fn note_work(&mut self, blueprint: &Blueprint, plan: &Plan) {
        let summaries = blueprint.summaries.values();
        let stages = summaries.map(|it| (std::mem::discriminant(&it.phase), it.waits_for.len(), &it.addresses));
        let work = hash_of((plan.to_string(), stages.collect::<Vec<_>>()));
        if std::mem::replace(&mut self.work, work) != work {
            self.retries = Retries::default();
        }
    }
}

pub async fn run(context: &Context, state: &mut State) -> PassOutcome {
    // Not from the cache: what belongs to no Service in this list is swept.
    let api = within(&context.manager.client, &context.manager.options.namespace);
    let listed = api.list(&ListParams::default()).await;
    let Ok(listed) = listed.inspect_err(|error| tracing::warn!(%error, "Cannot list the Services")) else {
        return PassOutcome::Error;
    };
    state.version = listed.metadata.resource_version;
    let mut services = Services::new(context, listed.items);
    let mut cluster = Cluster::new(&context.site, &context.owner, services.claim().await, context.nodes());
    if state.failures.refresh(&cluster, Instant::now()) {
        state.retries = Retries::default();
    }
    let (blueprint, plan) = match prepare(&context.arm, &mut cluster, &mut services, &state.failures).await {
        Ok(prepared) => prepared,
        Err(problem) => {
            // One failure is usually over by the next pass, which can then change things in the best order.
            if std::mem::replace(&mut state.could_not_plan, true)
                && let Err(failure) = narrow(context, &cluster, &mut state.failures).await
            {
                tracing::debug!("Cannot take access away either: {failure}");
            }
            return services.report_to_all(problem).await;
        }
    };
    state.could_not_plan = false;
    state.note_work(&blueprint, &plan);

    if !plan.actions.is_empty() {
        tracing::debug!("Plan:\n{plan}");
    }
    let (progress, ()) = tokio::join!(carry_out(context, &blueprint, &plan), services.report(&blueprint));
    let run = Run { cluster: &cluster, blueprint: &blueprint, plan: &plan, progress: &progress };
    state.failures.record(&run, state.retries.is_stuck(), context.manager.options.max_backoff, Instant::now());
    tell_of_writes(context, &services, &run, state.is_at_rest).await;

    state.retry_at = state.failures.next_retry();
    let outcome = outcome(&blueprint, &plan, services.are_up_to_date());
    state.is_at_rest |= outcome == PassOutcome::Settled && state.retry_at.is_none();
    outcome
}

/// Observes, builds and plans.
async fn prepare(
    arm: &Arm,
    cluster: &mut Cluster<'_>,
    services: &mut Services<'_>,
    failures: &Failures,
) -> Result<(Blueprint, Plan), Problem> {
    let snapshot = Snapshot::take(arm, cluster).await?;
    let mut blueprint = Blueprint::build(cluster, &snapshot, failures);
    let unrecorded = services.record(&blueprint).await;
    if !unrecorded.is_empty() {
        for name_prefix in &unrecorded {
            cluster.postpone(name_prefix);
        }
        blueprint = Blueprint::build(cluster, &snapshot, failures);
    }
    let plan = blueprint.plan()?;
    Ok((blueprint, plan))
}

/// Takes access away while a shared document or the public IPs cannot be read.
async fn narrow(context: &Context, cluster: &Cluster<'_>, failures: &mut Failures) -> Result<(), Problem> {
    let blueprint = Blueprint::narrowing(cluster, &Snapshot::partial(&context.arm, cluster).await, failures);
    let plan = blueprint.plan()?;
    let progress = carry_out(context, &blueprint, &plan).await;
    let run = Run { cluster, blueprint: &blueprint, plan: &plan, progress: &progress };
    failures.record(&run, false, context.manager.options.max_backoff, Instant::now());
    for (action, outcome) in plan.actions.iter().zip(&progress.outcomes) {
        match outcome {
            Outcome::Failed(error) => return Err(error.clone().into()),
            Outcome::Done => tracing::info!("Done: {action}"),
            _ => {}
        }
    }
    Ok(())
}

fn outcome(blueprint: &Blueprint, plan: &Plan, is_reported: bool) -> PassOutcome {
    let phases = || blueprint.summaries.values().map(|summary| &summary.phase);
    let is_under_way = |phase: &Phase| matches!(phase, Phase::Updating | Phase::Provisioning | Phase::Deleting);
    if !plan.actions.is_empty() || !is_reported || phases().any(is_under_way) {
        return PassOutcome::Unfinished;
    }
    // A spec that is refused waits for an edit. Anything else may pass by itself.
    let passing = phases().find_map(|phase| match phase {
        Phase::Failed(problem) if !matches!(problem.reason, Reason::InvalidSpec | Reason::Unsupported) => Some(problem),
        _ => None,
    });
    passing.map_or(PassOutcome::Settled, |problem| PassOutcome::Failed(problem.reason))
}

async fn tell_of_writes(context: &Context, services: &Services<'_>, run: &Run<'_>, is_repair: bool) {
    for (action, outcome) in run.plan.actions.iter().zip(&run.progress.outcomes) {
        match outcome {
            _ if matches!(action.step, Step::Await { .. }) => {}
            Outcome::Done if is_repair && !matches!(action.step, Step::Delete) => {
                context.manager.metrics.count_repair(action.target.kind.collection());
                services.tell_of_repair(run.blueprint, &action.target).await;
                tracing::info!("Repaired: {action}");
            }
            Outcome::Done => tracing::info!("Done: {action}"),
            Outcome::Failed(error)
                if error.reason == Reason::CloudBusy
                    || action.target.kind == Kind::Instance && error.shows_an_inactive_instance() =>
            {
                tracing::debug!("{error}");
            }
            Outcome::Failed(error) => tracing::warn!("{error}"),
            _ => {}
        }
    }
}

/// An edit does not cut a plan short: in a busy cluster, none would ever get to its end. A plan is one step for each
/// Service, so the edit does not wait long.
async fn carry_out(context: &Context, Blueprint { observed, .. }: &Blueprint, plan: &Plan) -> Progress {
    let writer = Writer { arm: &context.arm, observed };
    execute(plan, observed, &writer, &RunWhile(|| !context.manager.stop.is_cancelled())).await
}
