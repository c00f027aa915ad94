//! Joins a pool's VMs with their GCPMachinePoolMachines and Machines, and has the next steps decided.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::api::ListParams;
use kube::{Api, Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPMachinePool, GCPMachinePoolMachine};
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::machine::Placement;
use plimsoll_gcp::pool::{Decision, Goal, Member, Mode, NodeState, Presence, Step, Survey, Vm, VmState, decide};
use plimsoll_gcp::{Id, Mark};

use super::related::Scope;
use crate::capi::{self, Machine, POOL_NAME_LABEL};
use crate::kubernetes::throttle::throttled;
use crate::kubernetes::{Guarded, annotation, decoded, key_of, within};
use crate::provider::PoolCaches;
use crate::reconciler::PassError;

/// The cluster autoscaler sets it on its choice, and then lowers the replicas.
const DELETE_MACHINE_ANNOTATION: &str = "cluster.x-k8s.io/delete-machine";

/// A pool as a pass has found it, and what is to be done about it.
pub struct Roster {
    pub survey: Survey,
    pub objects: Objects,
    pub members: Vec<Member>,
    pub goal: Goal,
    pub decision: Decision,
}

impl Roster {
    /// Nothing leaves on the word of a cache, which may show neither our last deletion nor the autoscaler's choice.
    pub async fn take(
        scope: Scope<'_>,
        pool: &GCPMachinePool,
        (compute, mark): (&Compute, &Mark),
        survey: Survey,
        goal: Goal,
        is_up_to_date: impl Fn(&Survey, &Vm) -> bool,
    ) -> Result<Self, PassError> {
        let (members, decision) = Default::default();
        let mut roster = Self { survey, objects: Objects::cached(scope, pool), members, goal, decision };
        roster.survey.confirm(compute, mark, roster.objects.vms()).await?;
        roster.decide(&is_up_to_date);
        if goal.mode == Mode::Delete || roster.decision.steps.values().any(|step| *step != Step::Register) {
            let seen = std::mem::replace(&mut roster.objects, Objects::read(scope, pool).await?).pool_machines;
            let mut unseen = roster.objects.vms();
            unseen.retain(|vm| !seen.contains_key(&vm.name));
            roster.survey.confirm(compute, mark, unseen).await?;
            roster.decide(&is_up_to_date);
        }
        Ok(roster)
    }

    fn decide(&mut self, is_up_to_date: impl Fn(&Survey, &Vm) -> bool) {
        let Self { survey, objects: Objects { pool_machines, machines }, .. } = &*self;
        let names: BTreeSet<&String> = survey.vms.keys().chain(pool_machines.keys()).chain(machines.keys()).collect();
        let member = |name: &String| {
            let (vm, object, machine) =
                (survey.vms.get(name), self.objects.pool_machine(name), self.objects.machine(name));
            Member {
                name: name.clone(),
                zone: vm.map(|vm| vm.zone().to_owned()).unwrap_or_default(),
                vm: vm.map_or(VmState::Gone, |vm| vm_state(vm, object)),
                is_up_to_date: vm.is_some_and(|vm| is_up_to_date(survey, vm)),
                object: object.map_or(Presence::Absent, presence),
                machine: machine.map_or(Presence::Absent, machine_presence),
                node: machine.map_or(NodeState::NotReady, node_state),
                is_marked: machine.is_some_and(|it| annotation(&it.metadata, DELETE_MACHINE_ANNOTATION).is_some()),
            }
        };
        self.members = names.into_iter().map(member).collect();
        self.decision = decide(self.goal, &self.members, self.survey.unlisted);
    }

    /// An allow-list has to admit public IPs. Each VM that has one is read once.
    pub async fn read_addresses(&mut self, compute: &Compute, pool: &GCPMachinePool) -> Result<(), Problem> {
        let is_unread = |vm: &&Vm| {
            let status = self.objects.pool_machine(&vm.id.name).and_then(|object| object.status.as_ref());
            vm.state == VmState::Running
                && status.is_none_or(|status| status.addresses.is_empty())
                && self.survey.has_public_ip(vm).unwrap_or(pool.spec.machine.public_ip)
        };
        let unread = self.survey.vms.values().filter(is_unread).map(|vm| vm.id.clone()).collect();
        Ok(self.survey.read_addresses(compute, unread).await?)
    }

    /// The members that may be Nodes. Cluster API deletes, undrained, the Node of one that is left out.
    pub fn replicas(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| {
            (member.vm == VmState::Running || member.object != Presence::Absent)
                && self.decision.steps.get(&member.name) != Some(&Step::Release)
        })
    }

    pub fn provider_id(&self, name: &str) -> Option<String> {
        let recorded = || Some(self.objects.pool_machine(name)?.spec.provider_id.clone());
        self.survey.vms.get(name).map(Vm::provider_id).or_else(recorded)
    }

    /// Whether the cloud has VMs to create or delete.
    pub fn is_changing(&self) -> bool {
        self.decision.grow > 0
            || self.survey.unlisted > 0
            || self.decision.steps.values().any(|step| *step == Step::Remove)
            || self.members.iter().any(|member| member.vm.is_changing())
    }
}

/// A pool's objects by name. A VM, its GCPMachinePoolMachine and its Machine have the same.
pub struct Objects {
    pool_machines: BTreeMap<String, Arc<Guarded<GCPMachinePoolMachine>>>,
    machines: BTreeMap<String, Arc<Guarded<Machine>>>,
}

impl Objects {
    fn cached(scope: Scope<'_>, pool: &GCPMachinePool) -> Self {
        let Scope { caches, .. } = scope;
        let machines = machine_pool_name(scope, pool).map(|name| caches.machines_of(pool.meta(), &name));
        let exists = |machine: &Guarded<Machine>| caches.pool_machines.store.get(&key_of(machine)).is_some();
        Self::of(caches.pool_machines_of(pool.meta(), &pool.name_any()), machines.unwrap_or_default(), exists)
    }

    /// Machines are read first. An object is older than its Machine, so one that is then missing has gone.
    async fn read(scope: Scope<'_>, pool: &GCPMachinePool) -> kube::Result<Self> {
        let (client, namespace) = (&scope.context.manager.client, pool.namespace().unwrap_or_default());
        let name = machine_pool_name(scope, pool);
        let selector =
            name.as_ref().map_or_else(|| POOL_NAME_LABEL.to_owned(), |name| format!("{POOL_NAME_LABEL}={name}"));
        let params = ListParams::default().labels(&selector);
        let api: Api<Guarded<Machine>> =
            Api::namespaced_with(client.clone(), &namespace, &scope.context.caches.machines.kind);
        let machines = throttled(api.list(&params)).await?.items;
        let mut objects =
            throttled(within::<Guarded<GCPMachinePoolMachine>>(client, &namespace).list(&params)).await?.items;

        let existing: BTreeSet<String> = objects.iter().map(ResourceExt::name_any).collect();
        objects.retain(|object| PoolCaches::pool_of(object.meta()) == pool.metadata.name.as_deref());
        // Without the MachinePool's name, a Machine that has no object could be any pool's.
        let exists = |machine: &Guarded<Machine>| name.is_none() || existing.contains(&machine.name_any());
        Ok(Self::of(objects.into_iter().map(Arc::new).collect(), machines.into_iter().map(Arc::new).collect(), exists))
    }

    /// It keeps the Machines of `objects`, and those whose object does not exist. Others are another pool's.
    pub(super) fn of(
        objects: Vec<Arc<Guarded<GCPMachinePoolMachine>>>,
        machines: Vec<Arc<Guarded<Machine>>>,
        has_an_object: impl Fn(&Guarded<Machine>) -> bool,
    ) -> Self {
        let pool_machines: BTreeMap<_, _> = objects.into_iter().map(|object| (object.name_any(), object)).collect();
        let is_ours = |machine: &Arc<Guarded<Machine>>| {
            let object = decoded(machine).and_then(|it| it.spec.infrastructure_ref.name_if::<GCPMachinePoolMachine>());
            object == machine.meta().name.as_deref()
                && (pool_machines.contains_key(&machine.name_any()) || !has_an_object(machine))
        };
        let machines = machines.into_iter().filter(is_ours).map(|machine| (machine.name_any(), machine)).collect();
        Self { pool_machines, machines }
    }

    pub fn pool_machine(&self, name: &str) -> Option<&GCPMachinePoolMachine> {
        decoded(self.pool_machines.get(name)?)
    }

    pub fn machine(&self, name: &str) -> Option<&Machine> {
        decoded(self.machines.get(name)?)
    }

    fn vms(&self) -> Vec<Id> {
        let vm = |name: &String| {
            let placement = Placement::from_provider_id(&self.pool_machine(name)?.spec.provider_id).ok()?;
            (placement.check().is_ok() && placement.name == *name).then(|| placement.instance())
        };
        self.pool_machines.keys().filter_map(vm).collect()
    }
}

/// The value of the label that Cluster API finds the pool's objects by.
fn machine_pool_name(scope: Scope<'_>, pool: &GCPMachinePool) -> Option<String> {
    let owner = scope.related.machine_pool.as_ref().map(ResourceExt::name_any);
    owner.or_else(|| capi::owner(pool.meta(), "MachinePool").map(str::to_owned)).filter(|name| fits_a_label(name))
}

pub fn fits_a_label(name: &str) -> bool {
    name.len() <= 63
}

/// CAPG's groups create a failed VM again under its name, with bootstrap data that has long expired.
fn vm_state(vm: &Vm, object: Option<&GCPMachinePoolMachine>) -> VmState {
    let first_id = object.and_then(|object| object.status.as_ref()?.instance_id.as_ref());
    let is_another = !vm.unique_id.is_empty() && first_id.is_some_and(|first| *first != vm.unique_id);
    if is_another { vm.state.max(VmState::Broken) } else { vm.state }
}

fn presence(object: &impl Resource) -> Presence {
    if object.meta().deletion_timestamp.is_some() { Presence::Deleting } else { Presence::Present }
}

/// Until Cluster API has put its finalizer on a Machine, deleting that drains nothing.
pub fn machine_presence(machine: &Machine) -> Presence {
    match presence(machine) {
        _ if machine.finalizers().is_empty() => Presence::Absent,
        Presence::Deleting if !machine.is_drained() => Presence::Draining,
        other => other,
    }
}

/// Cluster API leaves it to a Machine's owner to act on a health check, and a MachinePool does not.
pub fn node_state(machine: &Machine) -> NodeState {
    match ["HealthCheckSucceeded", "OwnerRemediated"].map(|kind| machine.condition(kind)) {
        [Some(false), Some(false)] => NodeState::Condemned,
        _ if machine.node_is_ready() == Some(true) => NodeState::Ready,
        _ => NodeState::NotReady,
    }
}
