//! The pass for a Service that is deleted, or wants no load balancer of ours any more. The finalizer goes only when a
//! fresh look finds nothing to do.

use kube::ResourceExt;
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::service::{ADOPTING, Allowance, CLEANUP_FINALIZER, FINALIZERS, Layout, Survey, is_served_by_others};

use super::context::{Context, compute, execution};
use super::{claim, revocation};
use crate::conditions::{HasConditions, Reason, Type};
use crate::google::{final_failure, in_progress};
use crate::kubernetes::{Event, Handle, key_of};
use crate::reconciler::{PassError, PassOutcome};
use crate::service::object::{MARKER, ServiceObject, set_ips};

pub async fn pass(context: &Context, handle: &mut Handle<ServiceObject>) -> Result<PassOutcome, PassError> {
    let compute = compute(context).await?;
    context.caches.probe_users.leave(&key_of(&handle.object));
    match remove(context, &compute, handle).await {
        Err(PassError::Problem(problem)) => {
            Err(revocation::despite(problem, context, &compute, handle, &Allowance::default()).await.into())
        }
        outcome => outcome,
    }
}

async fn remove(
    context: &Context,
    compute: &Compute,
    handle: &mut Handle<ServiceObject>,
) -> Result<PassOutcome, PassError> {
    let workload = &context.caches;
    workload.check_project()?;
    let layout = workload.layout(&handle.object);
    let mut survey = Survey::take_for_teardown(compute, &layout).await?;
    survey.others_share_probes |= workload.probe_users.exist();
    let graphs = survey.teardown(&layout);
    let plan = graphs.plan(&layout.mark)?;
    if plan.actions.is_empty() {
        return release(compute, &layout, handle).await;
    }

    // The proof that the Service is ours may be about to go with its resources.
    claim::keep(handle).await?;
    let _removal = workload.probe_users.announce(key_of(&handle.object), &plan, &layout);
    let progress = execution(context, &handle.object, compute, &survey, &graphs, &plan)
        .run(handle, |status, generation, now| {
            status.conditions_for(generation).set(Type::LoadBalancerReady, in_progress(Reason::Deleting, &plan, now));
        })
        .await;
    match final_failure(handle, &plan, &progress)? {
        Some(problem) if problem.reason != plimsoll_cloud::Reason::CloudBusy => Err(problem.into()),
        _ => Ok(PassOutcome::Unfinished),
    }
}

async fn release(
    compute: &Compute,
    layout: &Layout<'_>,
    handle: &mut Handle<ServiceObject>,
) -> Result<PassOutcome, PassError> {
    // Older cloud controller managers add no finalizer of Google's, and may have published their own IP by now.
    let uid = handle.object.uid().unwrap_or_default();
    let may_be_theirs =
        !handle.is_deleting() || handle.object.finalizers().iter().any(|held| held == CLEANUP_FINALIZER);
    let has_a_successor =
        is_served_by_others(&handle.object) || may_be_theirs && Survey::has_legacy_rule(compute, layout, &uid).await?;
    claim::keep(handle).await?;
    handle
        .report(|status, generation| {
            if !has_a_successor {
                set_ips(status, None::<&str>);
            }
            status.conditions_for(generation).remove(Type::LoadBalancerReady);
            status.conditions_for(generation).remove(Type::FirewallRulesManaged);
        })
        .await?;
    // The cloud controller manager has nothing to clean up, and may no longer be there to say so.
    let finalizers = [&FINALIZERS[..], if has_a_successor { &[] } else { &[CLEANUP_FINALIZER] }].concat();
    handle.change_claim(None, &finalizers, &[(MARKER.0, None), (ADOPTING, None)]).await?;
    if !handle.is_deleting() {
        let text = "The load balancer is removed: the Service no longer asks for one of a kind that is enabled";
        handle.publish(Event::Normal("Released", text.to_owned())).await;
    }
    Ok(PassOutcome::Waiting)
}
