//! The pass that keeps a pool's template and group as its spec says, and then takes the next steps for its VMs.

use std::collections::BTreeSet;

use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::GCPMachinePool;
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::compute::{Compute, Unfinished, Writer};
use plimsoll_gcp::pool::{self, Launch, Mode, Record, Settings, Survey, Vm, VmState};
use plimsoll_gcp::{Graphs, Mark, Plan};
use serde_json::json;

use super::members::{Roster, fits_a_label};
use super::related::{Owners, Scope, demand_of};
use super::resources::{self, Executed};
use super::status::{self, Report};
use super::{steps, takeover};
use crate::conditions::{self, Type};
use crate::kubernetes::{Event, Handle, Object, Trigger, key_of};
use crate::provider::PoolCaches;
use crate::reconciler::{PassError, PassOutcome};
use crate::record::pool::{self as record, PoolLocation};
use crate::{capi, credentials};

pub async fn pass(
    scope: Scope<'_>,
    handle: &mut Handle<GCPMachinePool>,
    owners: Owners<'_>,
) -> Result<PassOutcome, PassError> {
    // Resolve
    let site = site_of(&handle.object, owners)?;
    takeover::adopt(scope, handle).await?;
    check_no_predecessor(scope, &handle.object, owners)?;
    let mark = handle.claim().await?;
    credentials::hold_for_pool(scope.context, handle, Some(owners.infrastructure)).await?;
    let compute = scope.context.access.compute(handle.namespace(), &site.connection, &site.project).await?;
    takeover::verify(scope, handle, &compute, &site).await?;
    let (spec, demand) = (handle.object.spec.clone(), demand_of(owners.machine_pool));
    let settings = Settings::new(&spec, demand, &owners.cluster.name_any(), owners.infrastructure, &mark);
    let mut record = record::read(&handle.object, &site)?;
    let pass = Pass { scope, compute: &compute, settings: &settings, mark: &mark };

    // Observe. Most passes only find that all is as it was, and a glance shows that.
    let is_glance = handle.trigger != Trigger::Change;
    let survey = if is_glance {
        Survey::glance(&compute, &mark, &record).await?
    } else {
        resources::complete(&mut record, &handle.object, &compute, &mark).await?;
        record.resources.extend([settings.template.clone(), settings.group.clone()]);
        resources::survey(scope, &compute, &mark, &record).await?
    };
    if is_glance && survey.lacks_resources(&settings) {
        return Ok(PassOutcome::Unfinished);
    }

    // Build, plan
    let (graphs, plan, refusal) = pass.plan(&survey).await?;
    if is_glance && !plan.actions.is_empty() {
        return Ok(PassOutcome::Unfinished);
    }

    // Execute, after writing down what may be about to exist
    if !is_glance {
        let may_be_created =
            [settings.template.clone(), settings.group.clone()].into_iter().filter(|_| refusal.is_none());
        record.resources = survey.remaining.iter().cloned().chain(may_be_created).collect();
        record::save(handle, &site, &record).await?;
    }
    let failure = match resources::execute(scope, handle, &compute, &graphs, &plan).await {
        Executed::Something => return Ok(PassOutcome::Unfinished),
        Executed::Nothing(failure) => refusal.or(failure),
    };

    // The VMs are looked after whatever became of the plan
    let mut roster = pass.roster(&handle.object, survey, &record).await?;
    if is_glance && (roster.is_changing() || !roster.decision.is_idle()) {
        return Ok(PassOutcome::Unfinished);
    }
    if roster.goal.replicas == 0 {
        steps::gather_evidence(scope, &handle.object, &compute, &roster).await?;
    }
    let changed = pass.change_vms(handle, &roster).await;
    let vm_failure = changed.and(roster.read_addresses(&compute, &handle.object).await).err();

    // Report
    pass.conclude(handle, owners, &roster, failure.or(vm_failure)).await
}

/// Refuses a pool that can have no VM at all.
fn site_of(object: &GCPMachinePool, owners: Owners<'_>) -> Result<PoolLocation, Problem> {
    let cluster = &owners.infrastructure.spec;
    Location::of(cluster).check()?;
    if capi::is_control_plane(&owners.machine_pool.metadata) {
        return Err(Problem::unsupported("A pool holds only workers. Remove the MachinePool's control-plane label."));
    }
    if !fits_a_label(&owners.machine_pool.name_any()) {
        return Err(Problem::unsupported("The MachinePool's name has to fit into a label. Use at most 63 characters."));
    }
    match record::site(&object.metadata)?.filter(|site| site.project != cluster.project) {
        Some(PoolLocation { project, .. }) => Err(Problem::new(
            Fault::LocationLocked,
            format!(
                "The pool was built in project {project}. Restore the GCPCluster's spec.project, or delete the pool."
            ),
        )),
        None => Ok(PoolLocation::of(cluster)),
    }
}

/// As soon as this pool were ready, Cluster API would delete every Node that is not in its list, undrained.
fn check_no_predecessor(scope: Scope<'_>, object: &GCPMachinePool, owners: Owners<'_>) -> Result<(), Problem> {
    let machines = scope.caches.machines_of(&object.metadata, &owners.machine_pool.name_any());
    let members = machines.iter().filter_map(|machine| scope.caches.pool_machines.store.get(&key_of(&**machine)));
    let mut pools = members.filter_map(|member| PoolCaches::pool_of(member.meta()).map(str::to_owned));
    let Some(other) = pools.find(|pool| *pool != object.name_any()) else { return Ok(()) };
    let message = format!(
        "The MachinePool's VMs belong to GCPMachinePool {other}. Point it back there and edit that object, which rolls \
         them. Or delete that object, which drains and deletes them all before this one starts."
    );
    Err(Problem::new(Fault::Conflict, message))
}

struct Pass<'a> {
    scope: Scope<'a>,
    compute: &'a Compute,
    settings: &'a Settings<'a>,
    mark: &'a Mark,
}

impl Pass<'_> {
    /// If the spec cannot be built, it returns why, with a plan that keeps what the pool has.
    async fn plan(&self, survey: &Survey) -> Result<(Graphs, Plan, Option<Problem>), Problem> {
        let for_the_spec = async {
            self.settings.check()?;
            let mut launch = None;
            if survey.lacks_resources(self.settings) {
                let data = self.bootstrap_data().await?;
                launch = Some(Box::pin(Launch::prepare(self.compute, self.settings, survey, data)).await?);
            }
            let graphs = pool::build(self.settings, survey, launch.as_ref());
            Ok::<_, Problem>((graphs.plan(self.mark)?, graphs))
        };
        match for_the_spec.await {
            Ok((plan, graphs)) => Ok((graphs, plan, None)),
            Err(refusal) => {
                let graphs = pool::keep_in_use(survey, survey.growing_group(self.settings).map(|(id, _)| id).as_ref());
                let plan = graphs.plan(self.mark)?;
                Ok((graphs, plan, Some(refusal)))
            }
        }
    }

    async fn roster(&self, object: &GCPMachinePool, survey: Survey, record: &Record) -> Result<Roster, PassError> {
        // A spec that has become invalid since its roll began stops that roll.
        let mode = if self.settings.check().is_ok() { survey.mode(self.settings) } else { Mode::Hold };
        let is_up_to_date = |survey: &Survey, vm: &Vm| survey.is_up_to_date(vm, self.settings, record);
        Roster::take(self.scope, object, (self.compute, self.mark), survey, self.settings.goal(mode), is_up_to_date)
            .await
    }

    async fn bootstrap_data(&self) -> Result<Vec<u8>, Problem> {
        let (access, secret) = (&self.scope.context.access, &self.settings.demand.bootstrap_secret);
        access.bootstrap_data(&self.mark.namespace, secret, "the MachinePool's bootstrap.dataSecretName").await
    }

    /// It grows first: the new size follows from the one that was read, and a removal lowers that.
    async fn change_vms(&self, handle: &Handle<GCPMachinePool>, roster: &Roster) -> Result<(), Problem> {
        if self.scope.context.manager.stop.is_cancelled() {
            return Ok(());
        }
        if !roster.decision.is_idle() {
            self.scope.pace.restart(&handle.object);
        }
        let unfinished = Unfinished::default();
        let writer = Writer::new(self.compute, &unfinished);
        let grown = self.grow(handle, &writer, roster).await;
        grown.and(steps::remove_vms(handle, &writer, roster).await)
    }

    /// A token matters only to a VM that has yet to be created, so the Secret is read only for those.
    async fn grow(&self, handle: &Handle<GCPMachinePool>, writer: &Writer<'_>, roster: &Roster) -> Result<(), Problem> {
        let Some((id, group)) = roster.survey.growing_group(self.settings) else { return Ok(()) };
        let more = roster.decision.grow;
        if more > 0 || roster.survey.vms.values().any(|vm| vm.state == VmState::Pending || vm.error.is_some()) {
            writer.set_bootstrap_data(&id, &self.bootstrap_data().await?).await?;
        }
        if more > 0 {
            let (before, after) = (group.size(), group.size() + more);
            writer.resize(&id, after).await?;
            handle.publish(Event::Normal("Resized", format!("Resized {id} from {before} to {after} VMs"))).await;
        }
        Ok(())
    }

    async fn conclude(
        &self,
        handle: &mut Handle<GCPMachinePool>,
        owners: Owners<'_>,
        roster: &Roster,
        failure: Option<Problem>,
    ) -> Result<PassOutcome, PassError> {
        publish_provider_ids(handle, roster).await?;
        let written = steps::write_objects(self.scope, handle, roster).await;

        let stored = handle.object.status.as_ref().filter(|status| !status.capacity.is_empty());
        let is_described = stored.is_some_and(|it| it.instance_template.as_ref() == Some(&self.settings.template.name));
        let mut node = None;
        if !is_described && failure.is_none() && handle.trigger == Trigger::Change {
            node = Box::pin(self.settings.describe_node(self.compute)).await.node;
        }
        let remark = status::remark_on(owners.machine_pool);
        let ready = conditions::find(handle.object.conditions(), Type::Ready);
        if let Some(remark) = remark.filter(|remark| ready.is_none_or(|ready| !ready.message.contains(remark))) {
            handle.publish(Event::Warning(Fault::Unsupported.into(), remark.to_owned())).await;
        }

        // A clash with another writer is gone at the next look.
        let told = failure.clone().filter(|problem| problem.reason != Fault::CloudBusy || handle.is_stuck);
        let report = Report { roster, group: roster.survey.growing_group(self.settings), remark };
        let problem = told.or_else(|| report.problem());
        let write = |status: &mut _, generation| report.write(status, generation, problem.as_ref(), node);
        match &problem {
            Some(problem) => handle.report_problem(problem, write).await?,
            None => handle.report(write).await?,
        }
        written?;
        Ok(match failure {
            Some(problem) => PassOutcome::Failed(problem.reason),
            None if roster.is_changing() => PassOutcome::WaitingUpTo(self.scope.pace.next_look(&handle.object)),
            None => PassOutcome::Settled,
        })
    }
}

/// The list is sorted, since Cluster API takes even another order for a change.
async fn publish_provider_ids(handle: &mut Handle<GCPMachinePool>, roster: &Roster) -> kube::Result<()> {
    let published = &handle.object.spec.provider_id_list;
    let mut ids: BTreeSet<String> = roster.replicas().filter_map(|member| roster.provider_id(&member.name)).collect();
    if roster.survey.unlisted > 0 {
        ids.extend(published.iter().cloned());
    }
    if ids.iter().eq(published) {
        return Ok(());
    }
    let list = Some(ids).filter(|ids| !ids.is_empty());
    handle.record(&[], Some(json!({"providerIDList": list}))).await
}
