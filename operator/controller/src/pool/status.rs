//! The status of a GCPMachinePool and of its GCPMachinePoolMachines, as pure functions of what a pass found.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::{
    GCPMachinePoolMachine, GCPMachinePoolMachineStatus, GCPMachinePoolStatus, Initialization, NodeInfo, PoolZone,
};
use plimsoll_gcp::Id;
use plimsoll_gcp::kinds::ManagedGroup;
use plimsoll_gcp::pool::{Member, Mode, Presence, Vm, VmState};

use super::members::Roster;
use crate::capi::MachinePool;
use crate::conditions::{ConditionState, HasConditions, Reason, Status, Type};
use crate::kubernetes::{annotation, time_since};
use crate::text::first_few;

/// Longer than kubeadm waits to join.
const LONGEST_BOOT: Duration = Duration::from_mins(15);
const NAMES_SHOWN: usize = 4;
const CAPGS_CONDITIONS: [&str; 2] = ["ManagedInstanceGroupReady", "InstanceTemplateReady"];
const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";

/// `status.ready` does not follow this, or Cluster API would stop following the pool in the middle of a roll.
pub fn set_ready(status: &mut GCPMachinePoolStatus, generation: Option<i64>, ready: ConditionState) {
    status.observed_generation = generation;
    let mut conditions = status.conditions_for(generation);
    conditions.set(Type::Ready, ready);
    conditions.set_active();
}

/// Says what the pool waits for. VMs that it has may well be running.
pub fn held_up(status: &mut GCPMachinePoolStatus, generation: Option<i64>, waiting: ConditionState) {
    set_ready(status, generation, if status.ready { waiting.unknown() } else { waiting });
}

pub fn deleting(status: &mut GCPMachinePoolStatus, generation: Option<i64>, not_ready: ConditionState) {
    status.observed_generation = generation;
    let mut conditions = status.conditions_for(generation);
    conditions.set(Type::Ready, not_ready.clone());
    conditions.set_deleting(not_ready);
}

/// What the MachinePool asks for in vain.
pub fn remark_on(pool: &MachinePool) -> Option<&'static str> {
    annotation(&pool.metadata, REPLICAS_MANAGED_BY).filter(|value| *value != "false").map(|_| {
        "The MachinePool's annotation cluster.x-k8s.io/replicas-managed-by has no effect: the pool follows \
         spec.replicas, and its group must have no autoscaler of Google's. Use the cluster autoscaler."
    })
}

pub struct Report<'a> {
    pub roster: &'a Roster,
    /// The one in which the pool grows.
    pub group: Option<(Id, ManagedGroup)>,
    pub remark: Option<&'static str>,
}

impl Report<'_> {
    pub fn write(
        &self,
        status: &mut GCPMachinePoolStatus,
        generation: Option<i64>,
        problem: Option<&Problem>,
        node: Option<(BTreeMap<String, Quantity>, NodeInfo)>,
    ) {
        let count = |count: usize| i32::try_from(count).ok();
        status.ready |= self.group.is_some() || !self.roster.survey.vms.is_empty();
        status.initialization = status.ready.then_some(Initialization { provisioned: true });
        status.infrastructure_machine_kind = Some(GCPMachinePoolMachine::kind(&()).into());
        status.replicas = count(self.roster.replicas().count());
        status.up_to_date_replicas = count(self.roster.replicas().filter(|member| member.is_up_to_date).count());
        status.zones = self.zones();
        status.instance_group = self.group.as_ref().map(|(id, _)| id.name.clone());
        let template = self.group.as_ref().and_then(|(_, group)| Some(group.instance_template.id()?.name.clone()));
        if let Some((capacity, node_info)) = node {
            (status.capacity, status.node_info) = (capacity, Some(node_info));
        } else if template != status.instance_template {
            // The autoscaler must not plan with the Nodes of an earlier spec.
            (status.capacity, status.node_info) = Default::default();
        }
        status.instance_template = template;
        status.conditions.retain(|condition| !CAPGS_CONDITIONS.contains(&condition.type_.as_str()));

        let ready = problem.map_or_else(|| self.progress(), |problem| ConditionState::of(problem, status.ready));
        let message = format!("{} {}", ready.message, self.remark.unwrap_or_default());
        set_ready(status, generation, ready.saying(message.trim()));
    }

    /// What keeps the pool from getting the VMs or the Nodes that it waits for.
    pub fn problem(&self) -> Option<Problem> {
        let errors = self.errors_by_zone();
        if let Some(reason) = errors.values().map(|problem| problem.reason).max_by_key(|it| it.needs_a_person()) {
            let messages: Vec<&str> = errors.values().map(|problem| &*problem.message).collect();
            return Some(Problem::new(reason, messages.join(" ")));
        }
        let is_overdue = |name: &&str| {
            let created = self.roster.objects.pool_machine(name).and_then(ResourceExt::creation_timestamp);
            created.is_some_and(|created| time_since(created.0) > LONGEST_BOOT)
        };
        let overdue: Vec<&str> = self.awaited_nodes().into_iter().filter(is_overdue).collect();
        (!overdue.is_empty()).then(|| {
            let message = format!(
                "The roll has stopped, since these new VMs have not become ready Nodes in {} minutes: {}. Read their \
                 serial console, and correct or undo the edit. Delete their Machines to try again.",
                LONGEST_BOOT.as_secs() / 60,
                first_few(&overdue, NAMES_SHOWN)
            );
            Problem::new(Fault::NodesNotJoining, message)
        })
    }

    fn progress(&self) -> ConditionState {
        let Roster { members, goal, decision, .. } = self.roster;
        let is_serving = |member: &&Member| member.vm == VmState::Running && !decision.leaving.contains(&member.name);
        let done = members.iter().filter(is_serving).filter(|member| member.is_up_to_date).count();
        let mut sentences = vec![format!("{done} of {} VMs run with the present spec.", goal.replicas)];
        let has_no_machine = |name: &&String| {
            members.iter().any(|it| it.name == **name && it.vm == VmState::Running && it.machine == Presence::Absent)
        };
        let (undrainable, leaving): (Vec<&String>, Vec<&String>) = decision.leaving.iter().partition(has_no_machine);
        let as_names = |names: Vec<&'_ String>| names.into_iter().cloned().collect::<Vec<_>>();
        for (awaited, names) in [
            ("new VMs to become ready Nodes", self.awaited_nodes().into_iter().map(str::to_owned).collect()),
            ("VMs to be drained and deleted", as_names(leaving)),
            ("Cluster API to make the Machines that drain", as_names(undrainable)),
        ] {
            sentences.extend(
                (!names.is_empty()).then(|| format!("Waiting for {awaited}: {}.", first_few(&names, NAMES_SHOWN))),
            );
        }
        let reason = match () {
            () if self.is_rolling() => Reason::RollingOut,
            () if done < goal.replicas || goal.mode != Mode::Roll => Reason::Provisioning,
            () if !decision.leaving.is_empty() => Reason::ScalingIn,
            () => return ConditionState::yes(Reason::Ready),
        };
        ConditionState::no(reason).saying(sentences.join(" "))
    }

    fn is_rolling(&self) -> bool {
        let is_outdated = |member: &Member| !member.is_up_to_date && member.vm != VmState::Gone;
        self.roster.goal.mode == Mode::Roll && self.roster.members.iter().any(is_outdated)
    }

    /// The new VMs that a roll waits for.
    fn awaited_nodes(&self) -> Vec<&str> {
        let members = self.is_rolling().then_some(&self.roster.members).into_iter().flatten();
        let awaited = members.filter(|it| it.is_up_to_date && it.vm == VmState::Running && !it.is_available());
        awaited
            .filter(|it| matches!(it.machine, Presence::Absent | Presence::Present))
            .map(|member| &*member.name)
            .collect()
    }

    fn errors_by_zone(&self) -> BTreeMap<&str, &Problem> {
        self.roster.survey.vms.values().filter_map(|vm| Some((vm.zone(), vm.error.as_ref()?))).collect()
    }

    fn zones(&self) -> Vec<PoolZone> {
        let mut zones: BTreeMap<&str, PoolZone> = BTreeMap::new();
        for member in self.roster.replicas().filter(|member| !member.zone.is_empty()) {
            zones.entry(&member.zone).or_default().replicas += 1;
        }
        for (zone, problem) in self.errors_by_zone() {
            zones.entry(zone).or_default().error = Some(problem.message.clone());
        }
        zones.into_iter().map(|(name, zone)| PoolZone { name: name.to_owned(), ..zone }).collect()
    }
}

pub fn describe_member(
    status: &mut GCPMachinePoolMachineStatus,
    generation: Option<i64>,
    member: &Member,
    vm: Option<&Vm>,
) {
    let replaced = |reason, what: &str| {
        ConditionState::of(&Problem::new(reason, format!("The VM {what}, and its pool replaces it.")), false)
    };
    let ready = match member.vm {
        VmState::Running => ConditionState::yes(Reason::Ready),
        VmState::Pending | VmState::Starting => ConditionState::no(Reason::Provisioning),
        VmState::Broken => replaced(Fault::InstanceNotRunning, "was stopped, preempted or deleted"),
        VmState::Deleting | VmState::Gone => replaced(Fault::InstanceNotFound, "was deleted"),
    };
    status.ready = ready.status == Status::True;
    status.initialization = Some(Initialization { provisioned: true });
    status.instance_state = vm.map(|vm| vm.status.clone()).filter(|state| !state.is_empty());
    if !status.ready {
        status.addresses.clear();
    } else if let Some(vm) = vm.filter(|vm| !vm.addresses.is_empty()) {
        status.addresses.clone_from(&vm.addresses);
    }
    if let Some(vm) = vm {
        status.instance_id =
            status.instance_id.take().or_else(|| Some(vm.unique_id.clone()).filter(|id| !id.is_empty()));
        status.failure_domain = Some(member.zone.clone());
        status.up_to_date = Some(member.is_up_to_date);
    }
    let mut conditions = status.conditions_for(generation);
    conditions.set(Type::Ready, ready);
    // Nobody has to step in.
    conditions.remove(Type::Stalled);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use k8s_openapi::jiff::Timestamp;
    use kube::core::DeserializeGuard;
    use plimsoll_gcp::pool::{Goal, NodeState, Survey, decide};

    use super::*;
    use crate::pool::members::Objects;

    fn member(name: &str, is_up_to_date: bool, node: NodeState) -> Member {
        let (name, zone, vm) = (name.to_owned(), "us-central1-a".to_owned(), VmState::Running);
        let (object, machine) = (Presence::Present, Presence::Present);
        Member { name, zone, vm, is_up_to_date, object, machine, node, is_marked: false }
    }

    /// The `Ready` condition of a pool of two replicas, whose members have run for so many minutes.
    fn ready(members: &[(Member, u64)]) -> (String, String) {
        let object = |(member, minutes): &(Member, u64)| {
            let mut object = GCPMachinePoolMachine::default();
            object.metadata.name = Some(member.name.clone());
            object.metadata.creation_timestamp = Some(Time(Timestamp::now() - Duration::from_mins(*minutes)));
            Arc::new(DeserializeGuard(Ok(object)))
        };
        let objects = Objects::of(members.iter().map(object).collect(), Vec::new(), |_| true);
        let members: Vec<Member> = members.iter().map(|(member, _)| member.clone()).collect();
        let goal = Goal { replicas: 2, max_surge: 2, max_unavailable: 0, mode: Mode::Roll };
        let roster = Roster { survey: Survey::default(), objects, decision: decide(goal, &members, 0), members, goal };
        let (report, mut status) =
            (Report { roster: &roster, group: None, remark: None }, GCPMachinePoolStatus::default());
        report.write(&mut status, None, report.problem().as_ref(), None);
        let ready = crate::conditions::find(&status.conditions, Type::Ready);
        ready.map(|ready| (ready.reason.clone(), ready.message.clone())).unwrap_or_default()
    }

    fn roll(first: (NodeState, u64), second: (NodeState, u64)) -> (String, String) {
        ready(&[
            (member("old-1", false, NodeState::Ready), 600),
            (member("old-2", false, NodeState::NotReady), 600),
            (member("new-1", true, first.0), first.1),
            (member("new-2", true, second.0), second.1),
        ])
    }

    #[test]
    fn a_roll_names_the_new_vms_that_are_no_nodes_after_15_minutes() {
        assert_eq!(roll((NodeState::NotReady, 14), (NodeState::NotReady, 1)).0, "RollingOut");
        assert_eq!(roll((NodeState::Ready, 16), (NodeState::NotReady, 1)).0, "RollingOut");

        let (reason, message) = roll((NodeState::NotReady, 16), (NodeState::NotReady, 1));
        assert_eq!(reason, "NodesNotJoining");
        assert!(message.contains("in 15 minutes: new-1. Read their serial console"), "{message}");
    }

    #[test]
    fn a_deletion_that_goes_on_leaves_the_status_as_it_is() {
        let mut status = GCPMachinePoolStatus::default();
        deleting(&mut status, Some(2), ConditionState::no(Reason::Deleting));
        for condition in &mut status.conditions {
            condition.last_transition_time = Time(Timestamp::UNIX_EPOCH);
        }
        let before = status.clone();
        deleting(&mut status, Some(2), ConditionState::no(Reason::Deleting));
        assert_eq!(status, before);
    }

    #[test]
    fn a_node_that_is_not_ready_outside_a_roll_stops_nothing() {
        let members = ["a", "b"].map(|name| (member(name, true, NodeState::NotReady), 600));
        assert_eq!(ready(&members).0, "Ready");
    }
}
