//! Conditions, and the rule that their transition time moves only with their status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use plimsoll_cloud::Problem;
use plimsoll_crds::{
    GCPClusterStatus, GCPMachinePoolMachineStatus, GCPMachinePoolStatus, GCPMachineStatus, GCPMachineTemplateStatus,
};
use strum::{EnumIter, IntoStaticStr};

use crate::text::printable;

/// Cluster API refuses longer messages when it mirrors them.
const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
pub enum Type {
    Ready,
    Stalled,
    Paused,
    Deleting,
    NetworkReady,
    NetworkSpecApplied,
    FirewallRulesManaged,
    LoadBalancerReady,
    ClientsRestricted,
    NatConfigured,
    BackendsHealthy,
    Drifted,
    EndpointStable,
    AdoptionVerified,
    CredentialsHeld,
    InstanceReady,
    InstanceSpecApplied,
    LoadBalancerMember,
}

/// The reasons that are not failures of the cloud or the spec; those are [`plimsoll_cloud::Reason`].
/// Each has an entry in `docs/user/troubleshooting.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
pub enum Reason {
    Ready,
    Provisioning,
    RollingOut,
    ScalingIn,
    Blocked,
    WaitingForOwner,
    WaitingForCluster,
    WaitingForBootstrapData,
    WaitingForMachines,
    WaitingForEndpoint,
    Paused,
    NotPaused,
    Deleting,
    NotDeleting,
    Applied,
    NotApplied,
    Managed,
    Unmanaged,
    Provided,
    NoNat,
    Enforced,
    FollowsNat,
    NotEnforced,
    IneffectiveFirewallRule,
    HandEditKept,
    EndpointBlanked,
    NotAdopted,
    Held,
    SecretNotHeld,
    SecretStaysBehind,
    Healthy,
    NoBackends,
    NoHealthyBackends,
    Member,
    WaitingForAdmission,
    NoInstanceGroup,
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
pub enum Status {
    True,
    False,
    Unknown,
}

/// What a condition says, apart from its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionState {
    pub status: Status,
    pub reason: &'static str,
    pub message: String,
}

impl ConditionState {
    pub fn yes(reason: Reason) -> Self {
        Self { status: Status::True, reason: reason.into(), message: String::new() }
    }

    pub fn no(reason: Reason) -> Self {
        Self { status: Status::False, ..Self::yes(reason) }
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// A failure to reach the cloud leaves open whether something that worked still does.
    pub fn of(problem: &Problem, worked_before: bool) -> Self {
        let status = if worked_before && problem.reason.is_transient() { Status::Unknown } else { Status::False };
        Self { status, reason: problem.reason.into(), message: problem.message.clone() }
    }

    /// For a pass that stopped before it had a plan, and so may not have seen the cloud at all.
    pub fn unplanned(problem: &Problem, worked_before: bool) -> Self {
        let state = Self::of(problem, false);
        if worked_before && problem.reason.hides_the_cloud() { state.unknown() } else { state }
    }

    pub fn unknown(self) -> Self {
        Self { status: Status::Unknown, ..self }
    }

    /// Whether `status.ready` should follow this. What CAPG built still stands, though we do not manage it yet, and so
    /// does a load balancer whose removal waits.
    pub fn decides_readiness(&self) -> bool {
        use plimsoll_cloud::Reason::{AwaitingApproval, ProvisionedByCapg, WaitingForDns};
        self.status != Status::Unknown
            && !matches!(self.reason.parse(), Ok(ProvisionedByCapg | AwaitingApproval | WaitingForDns))
    }
}

pub trait HasConditions {
    fn conditions(&self) -> &[Condition];

    fn conditions_for(&mut self, generation: Option<i64>) -> Conditions<'_>;
}

macro_rules! has_conditions {
    ($($status:ty),*) => {$(
        impl HasConditions for $status {
            fn conditions(&self) -> &[Condition] {
                &self.conditions
            }

            fn conditions_for(&mut self, generation: Option<i64>) -> Conditions<'_> {
                Conditions { list: &mut self.conditions, generation }
            }
        }
    )*};
}

has_conditions!(GCPClusterStatus, GCPMachineStatus, GCPMachineTemplateStatus);
has_conditions!(GCPMachinePoolStatus, GCPMachinePoolMachineStatus);

/// An object's conditions, to be set for one of its generations.
pub struct Conditions<'a> {
    pub list: &'a mut Vec<Condition>,
    pub generation: Option<i64>,
}

impl Conditions<'_> {
    /// `Stalled` follows `Ready`. It tells kstatus, and so Flux, that waiting will not help.
    pub fn set(&mut self, kind: Type, state: ConditionState) {
        if kind == Type::Ready {
            let needs_a_person = state.reason.parse().is_ok_and(plimsoll_cloud::Reason::needs_a_person);
            self.set_or_remove(
                Type::Stalled,
                needs_a_person.then(|| ConditionState { status: Status::True, ..state.clone() }),
            );
        }
        let ConditionState { status, reason, message } = state;
        let status: &str = status.into();
        let unchanged = find(self.list, kind).filter(|old| old.status == status);
        let condition = Condition {
            type_: <&str>::from(kind).to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: printable(&message).chars().take(MAX_MESSAGE_CHARS).collect(),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        };
        match self.list.iter_mut().find(|old| old.type_ == condition.type_) {
            Some(old) => *old = condition,
            None if kind == Type::Ready => self.list.insert(0, condition),
            None => self.list.push(condition),
        }
    }

    /// The object is neither paused nor being deleted.
    pub fn set_active(&mut self) {
        self.set(Type::Paused, ConditionState::no(Reason::NotPaused));
        self.set(Type::Deleting, ConditionState::no(Reason::NotDeleting));
    }

    /// `Deleting` takes the reason and message of `not_ready`.
    pub fn set_deleting(&mut self, not_ready: ConditionState) {
        self.set(Type::Paused, ConditionState::no(Reason::NotPaused));
        self.set(Type::Deleting, ConditionState { status: Status::True, ..not_ready });
    }

    pub fn set_if_absent(&mut self, kind: Type, state: ConditionState) {
        if find(self.list, kind).is_none() {
            self.set(kind, state);
        }
    }

    /// For a condition that is present only while there is something to say.
    pub fn set_or_remove(&mut self, kind: Type, state: Option<ConditionState>) {
        match state {
            Some(state) => self.set(kind, state),
            None => self.remove(kind),
        }
    }

    pub fn remove(&mut self, kind: Type) {
        self.list.retain(|condition| condition.type_ != <&str>::from(kind));
    }
}

pub fn find(conditions: &[Condition], kind: Type) -> Option<&Condition> {
    conditions.iter().find(|condition| condition.type_ == <&str>::from(kind))
}

pub fn is_true(conditions: &[Condition], kind: Type) -> bool {
    find(conditions, kind).is_some_and(|condition| condition.status == "True")
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut list = Vec::new();
        let mut conditions = Conditions { list: &mut list, generation: None };
        conditions.set(Type::Ready, ConditionState::no(Reason::Provisioning));
        conditions.list[0].last_transition_time = Time(Timestamp::UNIX_EPOCH);
        conditions.set(Type::Ready, ConditionState::no(Reason::Blocked).saying("a\u{1b}b\u{202e}"));
        assert_eq!(
            (conditions.list[0].last_transition_time.0, &*conditions.list[0].message),
            (Timestamp::UNIX_EPOCH, r"a b\u{202e}")
        );
        conditions.set(Type::Ready, ConditionState::yes(Reason::Ready));
        assert_ne!(conditions.list[0].last_transition_time.0, Timestamp::UNIX_EPOCH);
    }

    #[test]
    fn only_what_a_person_has_to_mend_stalls() {
        use plimsoll_cloud::Reason::{CloudUnavailable, CredentialsInvalid, InvalidSpec, ZoneExhausted};
        let mut list = Vec::new();
        for (reason, stalls) in
            [(InvalidSpec, true), (CloudUnavailable, false), (CredentialsInvalid, true), (ZoneExhausted, false)]
        {
            let state = ConditionState::unplanned(&Problem::new(reason, ""), true);
            Conditions { list: &mut list, generation: None }.set(Type::Ready, state);
            assert_eq!(is_true(&list, Type::Stalled), stalls, "{reason:?}");
        }
    }

    #[test]
    fn every_reason_has_a_troubleshooting_entry() {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/user/troubleshooting.md"))
            .unwrap();
        let reasons = Reason::iter().map(<&str>::from).chain(plimsoll_cloud::Reason::iter().map(<&str>::from));
        let missing: Vec<_> = reasons.filter(|reason| !page.contains(&format!("\n| `{reason}` |"))).collect();
        assert_eq!(missing, [""; 0]);
    }
}
