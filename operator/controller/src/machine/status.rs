//! A GCPMachine's status, as pure functions of what a pass found and did.

use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::{GCPMachineStatus, Initialization};
use plimsoll_engine::{Action, Outcome, Step};
use plimsoll_gcp::kinds::Instance;
use plimsoll_gcp::machine::{Placement, addresses};
use plimsoll_gcp::{Bodies, Id, Kind, Plan, Progress};

use super::membership::MemberState;
use crate::conditions::{ConditionState, HasConditions, Reason, Status, Type};
use crate::google::{failure_of, generation_reached};

fn set_ready(status: &mut GCPMachineStatus, generation: Option<i64>, ready: ConditionState) {
    if ready.decides_readiness() {
        status.ready = ready.status == Status::True;
    }
    if status.ready {
        status.initialization = Some(Initialization { provisioned: true });
    }
    status.observed_generation = generation;
    let mut conditions = status.conditions_for(generation);
    conditions.set(Type::Ready, ready);
    conditions.set_active();
}

/// The pass stopped before it had a plan.
pub fn held_up(status: &mut GCPMachineStatus, generation: Option<i64>, condition: ConditionState) {
    status.conditions_for(generation).set(Type::InstanceReady, condition.clone());
    set_ready(status, generation, condition);
}

/// A health check replaces a machine that is not ready, so one that has had a VM is that only on evidence about
/// the VM. A conflict is such evidence.
pub fn unplanned(problem: &Problem, has_a_vm: bool) -> ConditionState {
    let condition = ConditionState::of(problem, false);
    if has_a_vm && problem.reason != Fault::Conflict { condition.unknown() } else { condition }
}

pub fn vanished(status: &mut GCPMachineStatus, generation: Option<i64>, problem: &Problem) {
    status.instance_state = None;
    status.addresses.clear();
    status.conditions_for(generation).remove(Type::LoadBalancerMember);
    held_up(status, generation, ConditionState::of(problem, false));
}

pub fn deleting(status: &mut GCPMachineStatus, generation: Option<i64>, not_ready: ConditionState) {
    if not_ready.decides_readiness() {
        status.ready = false;
    }
    status.observed_generation = generation;
    let mut conditions = status.conditions_for(generation);
    conditions.remove(Type::LoadBalancerMember);
    conditions.set(Type::InstanceReady, ConditionState::no(Reason::Deleting));
    conditions.set_deleting(not_ready.clone());
    conditions.set(Type::Ready, not_ready);
}

/// Describes a plan at any point of its execution.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub placement: &'a Placement,
    pub plan: &'a Plan,
    pub member_state: MemberState,
    /// Why an adopted VM keeps labels or tags that differ from the spec.
    pub unapproved: Option<&'a Problem>,
    /// What the spec does that its author may not expect.
    pub remarks: &'a [String],
}

impl Report<'_> {
    /// `has_provider_id` must hold before the machine counts as ready, since Cluster API then expects one.
    pub fn write(
        &self,
        status: &mut GCPMachineStatus,
        generation: Option<i64>,
        progress: &Progress,
        has_provider_id: bool,
    ) {
        let id = self.placement.instance();
        let instance = progress.resources.read::<Instance>(&id);
        let instance = instance.as_ref();
        status.failure_domain = Some(self.placement.zone.clone());
        status.instance_state = self.state(progress);
        status.addresses = instance.map(|vm| addresses(self.placement, vm)).unwrap_or_default();
        status.interruptible = instance.is_some_and(Instance::is_interruptible);
        (status.failure_reason, status.failure_message) = (None, None);
        let runs = has_provider_id && status.instance_state.as_deref() == Some("RUNNING");
        if has_provider_id && instance.is_some() && !self.is_starting(progress) {
            status.initialization = Some(Initialization { provisioned: true });
        }

        let failure = |matters: fn(&Action<Id>) -> bool| {
            let problem = failure_of(self.plan, progress, matters);
            problem
                .filter(|problem| problem.reason != Fault::CloudBusy)
                .map(|problem| ConditionState::of(&problem, runs))
        };
        let edit_failure =
            failure(is_edit).or_else(|| self.unapproved.map(|unapproved| ConditionState::of(unapproved, runs)));
        let vm =
            match (failure(|action| action.target.kind == Kind::Instance && !is_edit(action)), self.outage(progress)) {
                (Some(failure), _) => failure,
                (None, Some(outage)) => ConditionState::of(&outage, false),
                (None, None) if runs => ConditionState::yes(Reason::Ready),
                (None, None) => ConditionState::no(Reason::Provisioning).saying(format!("Waiting for {id}")),
            };
        let is_member =
            self.placement.group().is_some_and(|group| progress.resources.contains_key(&group.with_member(&id)));
        let membership_failure = failure(|action| action.target.kind == Kind::Group);

        let mut conditions = status.conditions_for(generation);
        let message = if vm.status == Status::True { self.remarks.join(" ") } else { vm.message.clone() };
        conditions.set(Type::InstanceReady, vm.clone().saying(message));
        if let Some(membership) = membership_failure.clone().or_else(|| self.member_state.condition(is_member)) {
            conditions.set(Type::LoadBalancerMember, membership);
        }
        // A label that cannot be set makes no VM less usable, and one edit to a cluster reaches all its machines.
        let mut ready = membership_failure.filter(|_| vm.status == Status::True).unwrap_or(vm);
        match edit_failure {
            Some(failure) => {
                ready.message = if ready.message.is_empty() { failure.message.clone() } else { ready.message };
                conditions.set(Type::InstanceSpecApplied, failure);
            }
            None if progress.outcomes.iter().all(|outcome| *outcome == Outcome::Done) => {
                conditions.remove(Type::InstanceSpecApplied);
            }
            None => {}
        }
        set_ready(status, generation_reached(&ready, progress, status.observed_generation, generation), ready);
    }

    /// Whether the VM's insert has succeeded. One that is merely readable may still fail and disappear.
    pub fn is_created(&self, progress: &Progress) -> bool {
        let id = self.placement.instance();
        let is_pending = |(action, outcome): (&Action<Id>, &Outcome<_>)| {
            action.target == id
                && matches!(action.step, Step::Create { .. } | Step::Await { .. })
                && *outcome != Outcome::Done
        };
        progress.resources.contains_key(&id) && !self.plan.actions.iter().zip(&progress.outcomes).any(is_pending)
    }

    pub fn is_starting(&self, progress: &Progress) -> bool {
        matches!(self.state(progress).as_deref(), Some("PENDING" | "PROVISIONING" | "STAGING"))
    }

    /// The problem, if the VM exists and neither runs nor is starting.
    pub fn outage(&self, progress: &Progress) -> Option<Problem> {
        let state = self.state(progress).filter(|state| *state != "RUNNING" && !self.is_starting(progress))?;
        let message = format!(
            "{} is {state}: it was stopped or preempted. Start it, or delete the Machine to have it replaced.",
            self.placement.instance()
        );
        Some(Problem::new(Fault::InstanceNotRunning, message))
    }

    fn state(&self, progress: &Progress) -> Option<String> {
        Some(progress.resources.read::<Instance>(&self.placement.instance())?.status)
            .filter(|status| !status.is_empty())
    }
}

fn is_edit(action: &Action<Id>) -> bool {
    matches!(action.step, Step::Update { .. })
}
