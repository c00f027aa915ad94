//! A GCPCluster's status, as pure functions of what a pass found and did.

use std::collections::BTreeMap;

use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::{
    FailureDomain, FailureDomains, GCPClusterSpec, GCPClusterStatus, Initialization, LoadBalancerStatus,
    LoadBalancerType, Scheme,
};
use plimsoll_engine::{Action, Step};
use plimsoll_gcp::cluster::{Blueprint, Endpoint, Settings, links};
use plimsoll_gcp::{Id, Kind, Plan, Progress};

use super::allow_list;
use crate::conditions::{self, ConditionState, HasConditions, Reason, Status, Type};
use crate::google::{failure_of, generation_reached, is_finished, under_way};
use crate::provider::Contract;

/// What can be said before the cloud is asked, so that bad credentials cannot hold it up.
pub fn open(status: &mut GCPClusterStatus, generation: Option<i64>, spec: &GCPClusterSpec, contract: Contract) {
    let kind = spec.load_balancer.as_ref().and_then(|lb| lb.load_balancer_type).unwrap_or_default();
    // Once there is a type in effect, an edit shows only when it has reached the cloud.
    if status.load_balancer_type.is_none() || !is_provisioned(status) {
        status.load_balancer_type = Some(kind).filter(|kind| *kind != LoadBalancerType::Unrecognized);
    }
    status.failure_domains = status.failure_domains.as_ref().map(|domains| shaped(domains.by_name(), contract));
    if status.ready {
        status.initialization = Some(Initialization { provisioned: true });
    }
    let mut conditions = status.conditions_for(generation);
    conditions.set_active();
    conditions.set_if_absent(Type::Ready, ConditionState::no(Reason::Provisioning).saying("Reading the cloud."));
    let said = conditions::find(conditions.list, Type::ClientsRestricted).map(|condition| condition.reason.as_str());
    if allow_list::is_in(spec) && said.is_none_or(|reason| reason == <&str>::from(Reason::IneffectiveFirewallRule)) {
        conditions.set(Type::ClientsRestricted, allow_list::not_in_force());
    }
}

fn is_provisioned(status: &GCPClusterStatus) -> bool {
    status.initialization.as_ref().is_some_and(|initialization| initialization.provisioned)
}

pub fn has_served(status: &GCPClusterStatus) -> bool {
    status.ready || is_provisioned(status)
}

pub fn set_ready(status: &mut GCPClusterStatus, generation: Option<i64>, ready: ConditionState) {
    if ready.decides_readiness() {
        status.ready = ready.status == Status::True;
    }
    status.observed_generation = generation;
    status.conditions_for(generation).set(Type::Ready, ready);
}

/// The pass stopped before it had a plan.
pub fn refused(status: &mut GCPClusterStatus, generation: Option<i64>, problem: &Problem, worked_before: bool) {
    let condition = ConditionState::unplanned(problem, worked_before);
    let spared = match problem.reason {
        Fault::NetworkNotFound | Fault::SubnetNotFound | Fault::SubnetMismatch => Some(Type::LoadBalancerReady),
        Fault::AddressUnavailable
        | Fault::EndpointLocked
        | Fault::EndpointLost
        | Fault::WaitingForDns
        | Fault::UnknownZone => Some(Type::NetworkReady),
        _ => None,
    };
    let blocked = ConditionState::no(Reason::Blocked).saying("Held up by the problem that Ready names.");
    let mut conditions = status.conditions_for(generation);
    for kind in [Type::NetworkReady, Type::LoadBalancerReady] {
        if spared != Some(kind) {
            conditions.set(kind, condition.clone());
        } else if !conditions::is_true(conditions.list, kind) {
            conditions.set(kind, blocked.clone());
        }
    }
    for kind in [Type::NetworkSpecApplied, Type::FirewallRulesManaged, Type::ClientsRestricted] {
        if conditions::is_true(conditions.list, kind) {
            conditions.set(kind, blocked.clone().unknown());
        }
    }
    set_ready(status, generation, condition);
}

pub fn deleting(status: &mut GCPClusterStatus, generation: Option<i64>, not_ready: ConditionState) {
    let mut conditions = status.conditions_for(generation);
    conditions.set_deleting(not_ready.clone());
    for kind in [Type::NetworkReady, Type::LoadBalancerReady] {
        conditions.set(kind, ConditionState::no(Reason::Deleting));
    }
    for kind in [Type::BackendsHealthy, Type::NetworkSpecApplied, Type::FirewallRulesManaged, Type::NatConfigured] {
        conditions.remove(kind);
    }
    conditions.remove(Type::ClientsRestricted);
    status.backends = None;
    set_ready(status, generation, not_ready);
}

fn shaped(domains: BTreeMap<String, FailureDomain>, contract: Contract) -> FailureDomains {
    match contract {
        Contract::V1Beta1 => FailureDomains::Map(domains),
        Contract::V1Beta2 => FailureDomains::list(domains),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    FirstBuild,
    InService,
}

/// Describes a plan at any point of its execution.
pub struct Report<'a> {
    pub settings: &'a Settings,
    pub blueprint: &'a Blueprint,
    pub plan: &'a Plan,
    pub contract: Contract,
    /// Why the plan is not carried out.
    pub unapproved: Option<&'a Problem>,
}

impl Report<'_> {
    pub fn write(
        &self,
        status: &mut GCPClusterStatus,
        generation: Option<i64>,
        progress: &Progress,
        published: Option<&Endpoint>,
    ) {
        let Self { settings, blueprint, .. } = self;
        let domain = || FailureDomain { control_plane: true, ..FailureDomain::default() };
        let domains = blueprint.failure_domains.iter().map(|zone| (zone.clone(), domain()));
        status.failure_domains = Some(shaped(domains.collect(), self.contract));
        status.network = links(settings, &progress.resources);
        status.load_balancers = self.load_balancers(&status.load_balancers, progress);
        if settings.is_type_in_effect(&progress.resources) {
            status.load_balancer_type = Some(settings.load_balancer_type);
        }
        if !settings.has_unsurveyed_nat() {
            status.egress_ips =
                blueprint.egress_ips(settings, &progress.resources).iter().map(ToString::to_string).collect();
        }
        let supplied = settings.supplied_endpoint.clone();
        let in_service =
            published.is_some() || (supplied.is_some() && (is_provisioned(status) || is_finished(self.plan, progress)));
        status.endpoint = published.map(|endpoint| format!("{}:{}", endpoint.host, endpoint.port)).or(supplied);
        if in_service {
            status.initialization = Some(Initialization { provisioned: true });
        }

        let stage = if in_service { Stage::InService } else { Stage::FirstBuild };
        let network = self.part(progress, stage, is_network);
        let balancer = self.blocked_balancer().unwrap_or_else(|| self.part(progress, stage, |id| !is_network(id)));
        let balancer = match &blueprint.waiting {
            Some(waiting) if balancer.status == Status::True => {
                ConditionState::of(&Problem::new(Fault::WaitingForDns, &*waiting.message), false)
            }
            _ => balancer,
        };
        let is_provisioning = |condition: &&ConditionState| condition.reason == <&str>::from(Reason::Provisioning);
        let worst =
            [&network, &balancer].into_iter().filter(|part| part.status != Status::True).min_by_key(is_provisioning);
        // What an edit adds was never in service, so the cluster stays ready while its endpoint listens.
        let listens = |endpoint: &Endpoint| status.load_balancers.iter().any(|lb| lb.scheme == endpoint.side);
        let is_edit = status.ready && status.observed_generation.is_some_and(|seen| Some(seen) < generation);
        let is_growing = in_service && is_edit && published.is_none_or(listens);
        let ready = match (worst.filter(|condition| !(is_growing && is_provisioning(condition))), stage) {
            (Some(condition), _) => condition.clone(),
            (None, Stage::InService) => ConditionState::yes(Reason::Ready),
            (None, Stage::FirstBuild) if settings.schemes.is_empty() && status.endpoint.is_none() => {
                ConditionState::no(Reason::WaitingForEndpoint).saying(
                    "With loadBalancerType None, you or the control plane provider must set the host and port of \
                     spec.controlPlaneEndpoint, here or on the Cluster.",
                )
            }
            (None, Stage::FirstBuild) => ConditionState::no(Reason::Provisioning).saying("Checking what was built."),
        };
        // A cluster that awaits approval goes on serving, and its machines must not wait for it.
        status.ready |= self.unapproved.is_some() && published.is_some();
        let ready = self.unapproved.map_or(ready, |unapproved| ConditionState::of(unapproved, false));

        let mut conditions = status.conditions_for(generation);
        conditions.set(Type::NetworkReady, network);
        conditions.set(Type::LoadBalancerReady, self.with_balancer_remarks(balancer));
        conditions.set(Type::NetworkSpecApplied, self.network_spec_applied(progress));
        conditions.set_or_remove(Type::Drifted, self.drifted());
        let unwritten = self.unfinished(progress, |id| settings.restricts_clients_by(id));
        conditions
            .set_or_remove(Type::ClientsRestricted, allow_list::condition(settings, blueprint, progress, unwritten));
        if blueprint.unmanaged_rules.is_empty() {
            let unfinished = self.unfinished(progress, |id| id.kind == Kind::Firewall);
            conditions
                .set(Type::FirewallRulesManaged, unfinished.unwrap_or_else(|| ConditionState::yes(Reason::Managed)));
        }
        conditions.set_active();
        if conditions::find(conditions.list, Type::BackendsHealthy).is_none() && !blueprint.has_members() {
            super::backends::summarise(status, generation);
        }
        set_ready(status, generation_reached(&ready, progress, status.observed_generation, generation), ready);
    }

    /// The state of the network, or of the load balancers.
    fn part(&self, progress: &Progress, stage: Stage, includes: fn(&Id) -> bool) -> ConditionState {
        let failure = failure_of(self.plan, progress, |action| includes(&action.target));
        // A cluster in service stays ready through changes in place. It is not while something is missing.
        let is_needed = |action: &Action<Id>| {
            includes(&action.target) && (stage == Stage::FirstBuild || matches!(action.step, Step::Create { .. }))
        };
        match (failure.filter(|problem| problem.reason != Fault::CloudBusy), under_way(self.plan, progress, is_needed))
        {
            (Some(problem), missing) => ConditionState::of(&problem, missing.is_none() && stage == Stage::InService),
            (None, Some(missing)) => ConditionState::no(Reason::Provisioning).saying(missing),
            (None, None) => ConditionState::yes(Reason::Ready),
        }
    }

    /// A load balancer resource that should be replaced and cannot be.
    fn blocked_balancer(&self) -> Option<ConditionState> {
        let is_blocked = |id: &Id| !is_network(id) && self.blueprint.graphs.wanted.contains(id);
        let obstacle = self.plan.obstacles.iter().find(|obstacle| is_blocked(obstacle.id()))?;
        let message = format!("{obstacle}, so it does not match the spec. Detach its user, or undo the edit.");
        Some(ConditionState::of(&Problem::new(Fault::ResourceInUse, message), false))
    }

    fn with_balancer_remarks(&self, condition: ConditionState) -> ConditionState {
        if condition.status != Status::True {
            return condition;
        }
        let leftovers =
            self.plan.obstacles.iter().filter(|obstacle| !is_network(obstacle.id())).map(ToString::to_string);
        let unused = self.settings.has_unused_internal_settings().then(|| {
            "spec.loadBalancer.internalLoadBalancer takes effect only with loadBalancerType Internal or InternalExternal".to_owned()
        });
        let none = self.settings.schemes.is_empty().then(|| "loadBalancerType is None, so there is none".to_owned());
        condition.saying(none.into_iter().chain(leftovers).chain(unused).collect::<Vec<_>>().join("; "))
    }

    /// Why the plan's work on some resources is not done, unless it is.
    fn unfinished(&self, progress: &Progress, includes: impl Fn(&Id) -> bool) -> Option<ConditionState> {
        let waiting = under_way(self.plan, progress, |action| includes(&action.target))?;
        let failure = failure_of(self.plan, progress, |action| includes(&action.target));
        Some(match self.unapproved.or(failure.as_ref().filter(|problem| problem.reason != Fault::CloudBusy)) {
            Some(problem) => ConditionState::of(problem, false),
            None => ConditionState::no(Reason::Provisioning).saying(waiting),
        })
    }

    fn network_spec_applied(&self, progress: &Progress) -> ConditionState {
        let obstacles =
            self.plan.obstacles.iter().filter(|obstacle| is_network(obstacle.id())).map(ToString::to_string);
        let remarks: Vec<String> = obstacles.chain(self.blueprint.remarks.iter().cloned()).collect();
        if remarks.is_empty() {
            return self
                .unfinished(progress, |id| id.kind.is_shared())
                .unwrap_or_else(|| ConditionState::yes(Reason::Applied));
        }
        ConditionState::no(Reason::NotApplied)
            .saying(format!("{}. Make the spec and the resource agree; nothing else is held up.", remarks.join("; ")))
    }

    fn drifted(&self) -> Option<ConditionState> {
        let edits = &self.blueprint.hand_edits;
        (!edits.is_empty()).then(|| {
            ConditionState::yes(Reason::HandEditKept).saying(format!(
                "Changes made in the cloud are kept, since undoing them could cut traffic. Put them in the spec, or \
                 undo them by hand: {}",
                edits.join("; ")
            ))
        })
    }

    /// The load balancers that listen, with the backend counts that they had.
    fn load_balancers(&self, before: &[LoadBalancerStatus], progress: &Progress) -> Vec<LoadBalancerStatus> {
        let describe = |scheme| {
            let (ip, ports) = self.settings.listener(scheme, &progress.resources)?;
            let before = before.iter().find(|balancer| balancer.scheme == scheme);
            let external = Some(self.settings).filter(|_| scheme == Scheme::External);
            let ranges =
                external.and_then(|settings| settings.ranges_in_force(&progress.resources)).unwrap_or_default();
            Some(LoadBalancerStatus {
                ipv6_address: external.and_then(|it| it.ipv6_address(&progress.resources)).map(|ip| ip.to_string()),
                allowed_source_ranges: ranges.iter().map(ToString::to_string).collect(),
                scheme,
                ip_address: ip.to_string(),
                ports: ports.into_iter().map(i32::from).collect(),
                healthy_backends: before.map_or(0, |balancer| balancer.healthy_backends),
                total_backends: before.map_or(0, |balancer| balancer.total_backends),
                additional_ports: before.map(|balancer| balancer.additional_ports.clone()).unwrap_or_default(),
            })
        };
        Scheme::ALL.into_iter().filter_map(describe).collect()
    }
}

fn is_network(id: &Id) -> bool {
    id.kind.belongs_to_network()
}
