//! The pass that creates a machine's VM once, and then keeps its labels, tags and membership right.

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::GCPMachine;
use plimsoll_engine::Observed;
use plimsoll_gcp::cluster::{Layout, Location};
use plimsoll_gcp::compute::{Unfinished, Writer};
use plimsoll_gcp::machine::{self, Launch, Membership, Placement, Settings, Survey};
use plimsoll_gcp::{Id, Plan, Progress, Role};

use super::hook;
use super::membership::{MachineScope, MemberState};
use super::related::{Owners, is_provisioned};
use super::status::{self, Report};
use super::zones::{Choices, place};
use crate::conditions::{ConditionState, Reason};
use crate::google::{Connection, final_failure, is_finished};
use crate::kubernetes::{Handle, Trigger};
use crate::provider::Context;
use crate::reconciler::{PassError, PassOutcome};
use crate::record::machine::{Record, VmLocation};
use crate::record::{Ownership, adoption, machine as record};
use crate::{capi, credentials};

pub async fn pass(
    context: &Context,
    zones: &Choices,
    handle: &mut Handle<GCPMachine>,
    owners: Owners<'_>,
) -> Result<PassOutcome, PassError> {
    // Resolve
    let is_repair = handle.was_ready();
    if let Some(reason) = reason_to_wait_for_takeover(owners) {
        return wait(handle, reason).await;
    }
    let mark = handle.claim().await?;
    credentials::hold_for_machine(context, handle, Some(owners.infrastructure)).await?;
    super::takeover::verify(context, handle, Some(owners.machine), Some(owners.infrastructure)).await?;
    let mut record = record::read(&handle.object)?;
    if let Some(reason) = reason_to_wait(owners).filter(|_| record.site.is_none() && record.provider_id.is_none()) {
        if owners.machine.is_deleting() {
            hook::release(context, owners.machine).await?;
        }
        return wait(handle, reason).await;
    }
    let cluster = &owners.infrastructure.spec;
    let layout = Layout::new(Location::of(cluster), &owners.cluster.name_any(), cluster);
    let compute = context.access.for_cluster(owners.infrastructure, &layout.location).await?;
    let placement = place(context, zones, &compute, &handle.object, owners, &layout, &record).await?;
    let role = if placement.group.is_some() { Role::ControlPlane } else { Role::Node };
    let spec = handle.object.spec.clone();
    let settings = Settings::new(&spec, role, cluster, &layout, &placement, &mark)?;

    // Observe, build, plan
    let scope =
        MachineScope { context, owners, compute: &compute, layout: &layout, placement: &placement, mark: &mark };
    let trigger = if handle.was_ready() { handle.trigger } else { Trigger::Change };
    let Some(Planned { unfinished, member_state, observed, plan, unapproved }) =
        Box::pin(prepare(&scope, &settings, &record, trigger)).await?
    else {
        return without_a_vm(context, handle, owners, &placement, &record).await;
    };
    // A first admission and an edit to the cluster's labels are no drift, though this object has not changed.
    let is_repair = is_repair
        && (record.admitted || member_state != MemberState::Admitted)
        && record.labels_hash == Some(settings.labels_hash());

    // Execute, after writing down what a restart must not decide differently
    record.site = Some(VmLocation { placement: placement.clone(), connection: Connection::of(cluster) });
    record.applied.label_keys.extend(settings.applied().label_keys);
    record.applied.tags.extend(settings.applied().tags);
    record.admitted |= member_state.membership() == Membership::In;
    if member_state == MemberState::Leaving {
        record.draining_since = Some(Timestamp::now());
    }
    record::save(handle, &record).await?;
    if unapproved.is_none() {
        adoption::end_takeover(handle).await?;
    }
    match member_state {
        MemberState::Waiting | MemberState::Admitted => hook::attach(context, owners.machine).await?,
        MemberState::Gone => hook::release(context, owners.machine).await?,
        _ => {}
    }
    let remarks = machine::remarks(&spec);
    let report =
        Report { placement: &placement, plan: &plan, member_state, unapproved: unapproved.as_ref(), remarks: &remarks };
    let writer = Writer::new(&compute, &unfinished);
    let mut execution = context.execution(&context.caches.gcp_machines, Some(owners.cluster), &plan, &observed, writer);
    execution.is_repair = is_repair;
    let was_created = record.provider_id.is_some();
    let progress =
        execution.run(handle, |status, generation, now| report.write(status, generation, now, was_created)).await;
    zones.note_outcome(&handle.object, &placement, &plan, &progress);

    // Report
    conclude(context, handle, &report, &settings, &progress, record).await
}

/// Nothing shows whose a control-plane machine's group is until the cluster has been taken over.
fn reason_to_wait_for_takeover(owners: Owners<'_>) -> Option<ConditionState> {
    let cluster = owners.infrastructure;
    let is_pending = cluster.is_from_capg() || adoption::awaits_verification(cluster);
    (is_pending && owners.machine.is_control_plane() && !capi::is_externally_managed(cluster.meta())).then(|| {
        let message =
            format!("Waiting for GCPCluster {} to be taken over from CAPG. See its conditions.", cluster.name_any());
        ConditionState::no(Reason::WaitingForCluster).saying(message)
    })
}

/// Why a VM should not be created yet, or any more.
fn reason_to_wait(owners: Owners<'_>) -> Option<ConditionState> {
    let wait = |reason, message: &str| Some(ConditionState::no(reason).saying(message));
    if owners.machine.is_deleting() || owners.infrastructure.metadata.deletion_timestamp.is_some() {
        wait(Reason::Deleting, "No VM is created, since its Machine or GCPCluster is being deleted.")
    } else if !owners.cluster.has_infrastructure() && !is_provisioned(owners.infrastructure) {
        let name = owners.infrastructure.name_any();
        wait(Reason::WaitingForCluster, &format!("GCPCluster {name} is not provisioned yet."))
    } else if bootstrap_secret(owners).is_none() {
        wait(Reason::WaitingForBootstrapData, "The Machine has no spec.bootstrap.dataSecretName yet.")
    } else {
        None
    }
}

fn bootstrap_secret(owners: Owners<'_>) -> Option<&str> {
    owners.machine.spec.bootstrap.data_secret_name.as_deref().filter(|name| !name.is_empty())
}

/// Says what the machine waits for. A VM that it has may well be running.
pub async fn wait(handle: &mut Handle<GCPMachine>, reason: ConditionState) -> Result<PassOutcome, PassError> {
    let reason = if handle.object.spec.provider_id.is_some() { reason.unknown() } else { reason };
    handle.report(|status, generation| status::held_up(status, generation, reason)).await?;
    Ok(PassOutcome::Waiting)
}

struct Planned {
    unfinished: Unfinished,
    member_state: MemberState,
    observed: Observed<Id>,
    plan: Plan,
    unapproved: Option<Problem>,
}

/// Plans the pass, or returns nothing if there is no VM and none may be created.
async fn prepare(
    scope: &MachineScope<'_>,
    settings: &Settings<'_>,
    record: &Record,
    trigger: Trigger,
) -> Result<Option<Planned>, Problem> {
    let MachineScope { compute, placement, .. } = *scope;
    // Most passes only find that a VM still runs, and need not ask for operations to know that. After an edit
    // they must: a write for the spec before it may be under way.
    let is_steady = trigger != Trigger::Change && record.applied == settings.applied();
    if is_steady && record.provider_id.is_some() && !scope.owners.machine.is_deleting() {
        let survey = match trigger.resync() {
            since @ Some(_) => Survey::from_lists(&compute.as_of(since), placement).await?,
            None => Survey::without_operations(compute, placement).await?,
        };
        let planned = plan(scope, settings, record, survey).await?;
        if planned.as_ref().is_none_or(|planned| planned.plan.actions.is_empty()) {
            return Ok(planned);
        }
    }
    plan(scope, settings, record, Survey::take(compute, placement).await?).await
}

async fn plan(
    scope: &MachineScope<'_>,
    settings: &Settings<'_>,
    record: &Record,
    mut survey: Survey,
) -> Result<Option<Planned>, Problem> {
    let MachineScope { context, owners, compute, placement, mark, .. } = *scope;
    let cluster = owners.infrastructure.meta();
    survey.adopt(placement, mark, &record.adopted);
    if let (true, Ok(Some(clusters_mark))) = (survey.has_group(), owners.infrastructure.mark()) {
        survey.adopt_group(placement, &clusters_mark, &adoption::adopted(owners.infrastructure)?);
    }
    let is_vacant = survey.is_vacant(placement);
    let may_create = record.provider_id.is_none() && reason_to_wait(owners).is_none();
    // A VM under an earlier owner id has not gone. Planning tells how to reclaim it.
    let is_anothers = survey.our_instance(mark).is_none() && !survey.has_another_owner_id(mark);
    if (is_vacant && !may_create) || (record.provider_id.is_some() && is_anothers && record.site.is_some()) {
        return Ok(None);
    }
    let member_state = scope.member_state(&survey, record).await?;
    let mut launch = None;
    if let Some(secret) = bootstrap_secret(owners).filter(|_| is_vacant) {
        let namespace = owners.machine.namespace().unwrap_or_default();
        let field = "the Machine's spec.bootstrap.dataSecretName";
        let data = context.access.bootstrap_data(&namespace, secret, field).await?;
        launch = Some(Launch::prepare(compute, settings, &survey, owners.machine.spec.version.as_deref(), data).await?);
    }
    let mut graphs = machine::build(settings, &survey, launch.as_ref(), &record.applied, member_state.membership())?;
    let needs_approval = record.needs_approval && !adoption::is_approved(cluster);
    let withheld = if needs_approval { machine::withhold_edits(&mut graphs, placement) } else { Vec::new() };
    let unapproved = (!withheld.is_empty()).then(|| adoption::awaiting_approval(mark, &withheld));
    let plan = graphs.plan(mark)?;
    Ok(Some(Planned { unfinished: survey.unfinished, member_state, observed: graphs.observed, plan, unapproved }))
}

/// A VM is created once. Its bootstrap data is spent, so a second would never join, or would found a second cluster.
async fn without_a_vm(
    context: &Context,
    handle: &mut Handle<GCPMachine>,
    owners: Owners<'_>,
    placement: &Placement,
    record: &Record,
) -> Result<PassOutcome, PassError> {
    if owners.machine.is_deleting() {
        hook::release(context, owners.machine).await?;
    }
    if let Some(reason) = reason_to_wait(owners).filter(|_| record.provider_id.is_none()) {
        return wait(handle, reason).await;
    }
    let message = format!(
        "{} has gone, and is never created again. Delete the Machine to have it replaced.",
        placement.instance()
    );
    let problem = Problem::new(Fault::InstanceNotFound, message);
    handle.report_problem(&problem, |status, generation| status::vanished(status, generation, &problem)).await?;
    Ok(PassOutcome::Failed(problem.reason))
}

async fn conclude(
    context: &Context,
    handle: &mut Handle<GCPMachine>,
    report: &Report<'_>,
    settings: &Settings<'_>,
    progress: &Progress,
    mut record: Record,
) -> Result<PassOutcome, PassError> {
    let Report { placement, plan, member_state, unapproved, .. } = *report;
    let is_new = record.provider_id.is_none() && report.is_created(progress);
    if is_new {
        record.provider_id = Some(placement.provider_id());
    }
    if is_finished(plan, progress) && unapproved.is_none() {
        record.applied = settings.applied();
        record.labels_hash = Some(settings.labels_hash());
    }
    record::save(handle, &record).await?;

    let write = |status: &mut _, generation| report.write(status, generation, progress, record.provider_id.is_some());
    let failure = final_failure(handle, plan, progress)?;
    match failure.clone().filter(|problem| problem.reason != Fault::CloudBusy).or_else(|| report.outage(progress)) {
        Some(problem) => handle.report_problem(&problem, write).await?,
        None => handle.report(write).await?,
    }
    if is_new {
        handle.observe_time_to_ready(&context.manager.metrics);
    }
    Ok(match (failure, member_state.requeue_after(context.options.poll_period)) {
        (Some(problem), _) => PassOutcome::Failed(problem.reason),
        _ if !is_finished(plan, progress) || report.is_starting(progress) => PassOutcome::Unfinished,
        (None, Some(delay)) => PassOutcome::WaitingUpTo(delay),
        (None, None) => PassOutcome::Settled,
    })
}
