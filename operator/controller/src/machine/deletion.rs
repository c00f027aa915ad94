//! The pass that deletes a machine's VM. It needs nothing but the object's own record and credentials.

use std::collections::BTreeSet;

use kube::Resource;
use plimsoll_cloud::Problem;
use plimsoll_crds::GCPMachine;
use plimsoll_gcp::compute::{Compute, Writer};
use plimsoll_gcp::machine::{Placement, Survey, teardown};

use super::related::{Related, cluster_name};
use super::{hook, status, takeover};
use crate::conditions::Reason;
use crate::google::{Connection, failure_of, in_progress};
use crate::kubernetes::{Handle, decoded};
use crate::provider::Context;
use crate::reconciler::{PassError, PassOutcome};
use crate::record::annotations::is_cleaned_up;
use crate::record::machine::VmLocation;
use crate::record::{Ownership, adoption, machine as record};
use crate::{credentials, evidence};

pub async fn pass(
    context: &Context,
    handle: &mut Handle<GCPMachine>,
    related: &Related,
) -> Result<PassOutcome, PassError> {
    // Nothing would release the hook once this object has gone.
    if let Some(machine) = &related.machine {
        hook::release(context, machine).await?;
    }
    takeover::adopt(context, handle, related).await?;

    if !handle.object.has_finalizer() {
        return Ok(PassOutcome::Waiting);
    }
    let site = site_of(&handle.object)?.filter(|_| !is_cleaned_up(handle.object.meta()));
    let (Some(mark), Some(site)) = (handle.object.mark()?, site) else {
        return credentials::release_and_finalize(context, handle).await;
    };
    credentials::hold_for_machine(context, handle, related.infrastructure.as_ref()).await?;
    takeover::verify(context, handle, related.machine.as_ref(), related.infrastructure.as_ref()).await?;

    let connection = related.infrastructure.as_ref().map_or(site.connection, |cluster| Connection::of(&cluster.spec));
    let compute = context.access.compute(handle.namespace(), &connection, &site.placement.project).await?;
    let mut survey = Survey::take(&compute, &site.placement).await?;
    survey.adopt(&site.placement, &mark, &adoption::adopted(&handle.object)?);
    let graphs = teardown(&site.placement, &mark, &survey);
    let plan = graphs.plan(&mark)?;
    if plan.actions.is_empty() {
        return credentials::release_and_finalize(context, handle).await;
    }

    if survey.our_instance(&mark).is_some() {
        Box::pin(gather_evidence(context, &handle.object, related, &compute)).await?;
    }

    let writer = Writer::new(&compute, &survey.unfinished);
    let execution =
        context.execution(&context.caches.gcp_machines, related.cluster.as_ref(), &plan, &graphs.observed, writer);
    let progress = execution
        .run(handle, |status, generation, now| {
            status::deleting(status, generation, in_progress(Reason::Deleting, &plan, now));
        })
        .await;
    failure_of(&plan, &progress, |_| true).map_or(Ok(PassOutcome::Unfinished), |problem| Err(problem.into()))
}

/// A load balancer can be tied to the cluster only while it has one of the cluster's VMs behind it. So this looks when
/// the cluster is going, or when no other machine of the same role will stay.
async fn gather_evidence(
    context: &Context,
    object: &GCPMachine,
    related: &Related,
    compute: &Compute,
) -> Result<(), PassError> {
    let (caches, metadata) = (&context.caches, object.meta());
    let Some(name) = cluster_name(related.machine.as_ref(), object) else { return Ok(()) };
    let role = |machine: &GCPMachine| caches.owning_machine(machine.meta()).map(|it| it.is_control_plane());
    let stays_alike = |other: &GCPMachine| {
        other.metadata.deletion_timestamp.is_none()
            && other.metadata.uid != metadata.uid
            && other.spec.provider_id.is_some()
            && role(other) == role(object)
    };
    if related.cluster.as_ref().is_some_and(|cluster| !cluster.is_deleting())
        && caches.gcp_machines_in(metadata, name).iter().filter_map(|other| decoded(other)).any(stays_alike)
    {
        return Ok(());
    }
    let key = format!("{}/{name}", metadata.namespace.as_deref().unwrap_or_default());
    context.sightings.share(key, evidence::gather(context, compute, metadata, name, BTreeSet::new())).await
}

/// Where a VM may be: as recorded, or else as the provider id says.
pub(super) fn site_of(object: &GCPMachine) -> Result<Option<VmLocation>, Problem> {
    let record = record::read(object)?;
    let named = record.provider_id.and_then(|id| Placement::from_provider_id(&id).ok()).filter(|p| p.check().is_ok());
    Ok(record.site.or(named.map(|placement| VmLocation { placement, connection: Connection::default() })))
}
