//! The pass that builds, changes and repairs a Service's load balancer.

use k8s_openapi::api::core::v1::ServiceStatus;
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::service::{Allowance, Blueprint, BuildOrder, FINALIZERS, Settings, Survey, finalizer};
use plimsoll_gcp::{Kind, Plan, Progress};
use plimsoll_service::{Policy, Side};

use super::claim::{self, is_served_already};
use super::context::{Context, compute, execution};
use super::{adoption, revocation};
use crate::conditions::{self, ConditionState, HasConditions, Reason, Type};
use crate::google::{failure_of, final_failure, in_progress, is_finished, reader};
use crate::kubernetes::{Event, Handle, Object, key_of};
use crate::reconciler::{PassError, PassOutcome};
use crate::service::object::{ServiceObject, report_failure, set_ips};

const NODES_IN_A_MESSAGE: usize = 4;

pub async fn pass(context: &Context, handle: &mut Handle<ServiceObject>, side: Side) -> Result<PassOutcome, PassError> {
    if is_served_already(context, &handle.object).await? {
        return Ok(PassOutcome::Waiting);
    }
    claim::take(context, handle, side).await?;
    let compute = match compute(context).await {
        Ok(compute) => compute,
        Err(problem) => return stop_unplanned(handle, &problem).await,
    };
    match handle.object.policy() {
        Policy::Cluster => context.caches.probe_users.join(key_of(&handle.object)).await,
        Policy::Local => context.caches.probe_users.leave(&key_of(&handle.object)),
    }
    let permit = handle.object.ingress().is_empty().then(|| context.fast_builds.try_acquire());
    let order = if matches!(permit, Some(Err(_))) { BuildOrder::SlowStepsFirst } else { BuildOrder::Fastest };
    match prepare(context, &reader(&compute, handle.trigger), &handle.object, side, order).await {
        Ok(prepared) => match carry_out(context, &compute, handle, side, prepared).await {
            Err(PassError::Problem(problem)) => {
                let allowance = Allowance::of(&handle.object);
                Err(revocation::despite(problem, context, &compute, handle, &allowance).await.into())
            }
            outcome => outcome,
        },
        Err(problem) => {
            let allowance = Allowance::of(&handle.object);
            let problem = revocation::despite(problem, context, &compute, handle, &allowance).await;
            let knows_its_nodes = problem.reason != Fault::LocationLocked;
            if knows_its_nodes && !problem.reason.is_transient() && !handle.object.ingress().is_empty() {
                // The refusal is what the user needs to see.
                let moved = move_endpoints(context, &compute, handle).await;
                let _ = moved.inspect_err(|error| tracing::warn!(%error, "Cannot move the endpoints"));
            }
            stop_unplanned(handle, &problem).await
        }
    }
}

async fn stop_unplanned(handle: &mut Handle<ServiceObject>, problem: &Problem) -> Result<PassOutcome, PassError> {
    report_failure(handle, problem, ConditionState::unplanned, None).await?;
    Ok(PassOutcome::Failed(problem.reason))
}

async fn carry_out(
    context: &Context,
    compute: &Compute,
    handle: &mut Handle<ServiceObject>,
    side: Side,
    (survey, blueprint, plan): (Survey, Blueprint, Plan),
) -> Result<PassOutcome, PassError> {
    let first = revocation::ahead_of(&plan, context, &handle.object, &survey);
    if revocation::carry_out(&first, context, compute, handle).await.is_ok_and(|writes| writes > 0) {
        return Ok(PassOutcome::Unfinished);
    }
    context.caches.note_subset(&handle.object, &blueprint.subset);
    let layout = context.caches.layout(&handle.object);
    let _removal = context.caches.probe_users.announce(key_of(&handle.object), &plan, &layout);

    // A load balancer stays ready while only its nodes or settings change.
    let changes_frontend = plan.actions.iter().any(|action| action.target.kind == Kind::ForwardingRule);
    let stays_ready = handle.was_ready() && !changes_frontend;
    let execution = execution(context, &handle.object, compute, &survey, &blueprint.graphs, &plan);
    let report = Report { side, blueprint: &blueprint, plan: &plan, stays_ready };
    let had_ip = !handle.object.ingress().is_empty();
    let progress = execution.run(handle, |status, generation, now| report.progress(status, generation, now)).await;
    let outcome = report.conclude(handle, progress).await?;
    if !had_ip && !handle.object.ingress().is_empty() {
        handle.observe_time_to_ready(&context.manager.metrics);
    }
    Ok(outcome)
}

/// Resolves, observes, builds and plans.
pub async fn prepare(
    context: &Context,
    compute: &Compute,
    service: &ServiceObject,
    side: Side,
    order: BuildOrder,
) -> Result<(Survey, Blueprint, Plan), Problem> {
    let workload = &context.caches;
    workload.check_project()?;
    let mut settings = Settings::new(&service.0, side, workload.layout(service))?;
    settings.order = order;
    let mut selection = workload.selection(service, side, settings.request.policy);
    let mut survey = Survey::take(compute, &settings, selection.zones()).await?;
    survey.others_share_probes |= workload.probe_users.exist();
    let nodes = selection.nodes.values().cloned().collect();
    survey.check_subnet(compute, &settings.layout, &nodes).await?;
    workload.check_region()?;
    survey.check_tags(compute, &settings.layout, &nodes).await?;
    let unusable = survey.locate_nodes(compute, &settings.layout, &mut selection).await?;
    let mut blueprint = Blueprint::build(&settings, &survey, &selection)?;
    blueprint.remarks.extend(left_out(&unusable, &workload.site.network));
    let plan = blueprint.graphs.plan(&settings.layout.mark)?;
    Ok((survey, blueprint, plan))
}

/// A refused Service's endpoints still follow the nodes, or the next upgrade would leave it without any.
async fn move_endpoints(
    context: &Context,
    compute: &Compute,
    handle: &mut Handle<ServiceObject>,
) -> Result<(), Problem> {
    context.caches.check_region()?;
    let layout = context.caches.layout(&handle.object);
    let mut survey = Survey::take_for_endpoints(compute, &layout).await?;
    let Some((side, policy)) = survey.current_side_and_policy(&layout) else { return Ok(()) };
    let mut selection = context.caches.selection(&handle.object, side, policy);
    survey.locate_all_nodes(compute, layout.site, &mut selection).await?;
    let graphs = survey.move_endpoints(&layout, selection);
    let plan = graphs.plan(&layout.mark)?;
    let progress = execution(context, &handle.object, compute, &survey, &graphs, &plan).run(handle, |_, _, _| {}).await;
    failure_of(&plan, &progress, |_| true).map_or(Ok(()), Err)
}

fn left_out(nodes: &[String], network: &str) -> Option<String> {
    let named = nodes.chunks(NODES_IN_A_MESSAGE).next()?.join(", ");
    Some(format!("Nodes without a VM in the network {network} are left out: {named} ({} in all).", nodes.len()))
}

struct Report<'a> {
    side: Side,
    blueprint: &'a Blueprint,
    plan: &'a Plan,
    stays_ready: bool,
}

impl Report<'_> {
    /// After a switch, the new IP is published while the old side is still being removed.
    fn progress(&self, status: &mut ServiceStatus, generation: Option<i64>, progress: &Progress) {
        if let Some(ips) = self.blueprint.ips(self.plan, progress) {
            set_ips(status, ips);
        }
        if !self.stays_ready {
            let ready = in_progress(Reason::Provisioning, self.plan, progress);
            status.conditions_for(generation).set(Type::LoadBalancerReady, ready);
        }
    }

    async fn conclude(
        &self,
        handle: &mut Handle<ServiceObject>,
        mut progress: Progress,
    ) -> Result<PassOutcome, PassError> {
        let Self { side, blueprint, plan, .. } = *self;
        let migration = blueprint.probe_migration(plan, &mut progress);
        let commands = blueprint.leave_firewalls_to_host(plan, &mut progress);
        let obstacle =
            plan.obstacles.first().map(|obstacle| Problem::new(Fault::ResourceInUse, format!("{obstacle}.")));
        match final_failure(handle, plan, &progress)?.or(obstacle) {
            Some(mut problem) if problem.reason != Fault::CloudBusy => {
                problem.message.extend(blueprint.handover.advice(plan, &progress).map(|advice| format!(" {advice}")));
                if let Some(ips) = blueprint.ips(plan, &progress) {
                    handle.report(|status, _| set_ips(status, ips)).await?;
                }
                return Err(problem.into());
            }
            _ if !is_finished(plan, &progress) => {
                handle.report(|status, generation| self.progress(status, generation, &progress)).await?;
                return Ok(PassOutcome::Unfinished);
            }
            _ => {}
        }

        let other_side: Vec<&str> = FINALIZERS.into_iter().filter(|other| *other != finalizer(side)).collect();
        handle.change_finalizers(None, &other_side).await?;
        let handover = &blueprint.handover;
        adoption::end(handle, handover).await?;
        let waits_for_the_host = handover.has_only_firewalls_left() && !commands.is_empty();
        let can_go_on = migration.can_go_on || !(handover.is_complete() || waits_for_the_host);
        let ips = blueprint.ips(plan, &progress);
        let message = |handle: &Handle<ServiceObject>, kind| {
            conditions::find(handle.object.conditions(), kind).map(|found| found.message.clone())
        };
        let advice = |handle: &Handle<ServiceObject>| message(handle, Type::FirewallRulesManaged);
        let remarks = [&blueprint.remarks[..], &migration.warnings].concat().join(" ");
        let earlier_advice = advice(handle);
        let earlier_remarks = message(handle, Type::LoadBalancerReady).unwrap_or_default();
        handle
            .report(|status, generation| {
                set_ips(status, ips.iter().flatten());
                let mut conditions = status.conditions_for(generation);
                conditions.set(Type::LoadBalancerReady, ConditionState::yes(Reason::Ready).saying(remarks));
                let advice = format!("The host project has to have these rules: {}", commands.join("; "));
                let unmanaged = (!commands.is_empty()).then(|| ConditionState::no(Reason::Unmanaged).saying(advice));
                conditions.set_or_remove(Type::FirewallRulesManaged, unmanaged);
            })
            .await?;
        if let Some(advice) = advice(handle).filter(|advice| Some(advice) != earlier_advice.as_ref()) {
            handle.publish(Event::Warning("Unmanaged", advice)).await;
        }
        for warning in blueprint.warnings.iter().filter(|warning| !earlier_remarks.contains(*warning)) {
            handle.publish(Event::Warning("WithoutEffect", warning.clone())).await;
        }
        for warning in migration.warnings.iter().filter(|warning| !earlier_remarks.contains(*warning)) {
            handle.publish(Event::Warning("QuotaExceeded", warning.clone())).await;
        }
        if let Some(ips) = ips.filter(|_| !self.stays_ready).map(|ips| ips.join(" and ")) {
            handle.publish(Event::Normal("Provisioned", format!("The {side} load balancer is ready at {ips}"))).await;
        }
        Ok(if can_go_on { PassOutcome::Unfinished } else { PassOutcome::Settled })
    }
}
