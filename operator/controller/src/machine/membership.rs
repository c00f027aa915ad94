//! Applies the joining and leaving rules to what Kubernetes and the cloud show.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use kube::Resource;
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::Scheme;
use plimsoll_gcp::cluster::{Layout, Settings};
use plimsoll_gcp::compute::{Compute, Health};
use plimsoll_gcp::machine::{Membership, Placement, Survey};
use plimsoll_gcp::{Id, Kind, Mark};

use super::hook;
use super::related::{Owners, peer, peers};
use super::rules::{self, Admission};
use crate::capi::{self, Machine};
use crate::conditions::{ConditionState, Reason};
use crate::kubernetes::time_since;
use crate::provider::Context;
use crate::record::machine::Record;
use crate::record::{Ownership, cluster, machine as record};

/// Draining starts a moment after we note the time.
const DRAIN_MARGIN: Duration = Duration::from_secs(1);
const HEALTH_POLL: Duration = Duration::from_secs(5);

/// Whether a machine is behind its cluster's load balancers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberState {
    Worker,
    /// Its cluster has no group for it.
    NoGroup,
    Waiting,
    Admitted,
    /// It is being deleted, and stays in until another member is healthy.
    AwaitingSuccessor,
    Leaving,
    Draining(Duration),
    Gone,
}

impl MemberState {
    pub fn membership(self) -> Membership {
        if matches!(self, Self::Admitted | Self::AwaitingSuccessor) { Membership::In } else { Membership::Out }
    }

    /// How soon to look again, where no watch would tell.
    pub fn requeue_after(self, poll_period: Duration) -> Option<Duration> {
        match self {
            Self::AwaitingSuccessor => Some(HEALTH_POLL.min(poll_period)),
            Self::Draining(left) => Some(left),
            Self::Leaving => Some(Duration::ZERO),
            _ => None,
        }
    }

    pub fn condition(self, is_member: bool) -> Option<ConditionState> {
        let leaving = |message| ConditionState::no(Reason::Leaving).saying(message);
        Some(match self {
            Self::Worker => return None,
            Self::NoGroup => ConditionState::no(Reason::NoInstanceGroup)
                .saying("The cluster has no instance group in this zone, so the VM joins none."),
            Self::Waiting => ConditionState::no(Reason::WaitingForAdmission).saying(
                "It joins once its API server is up. Until then it would capture its own calls to the endpoint.",
            ),
            Self::Admitted if is_member => ConditionState::yes(Reason::Member),
            Self::Admitted => ConditionState::no(Reason::Provisioning),
            Self::AwaitingSuccessor => {
                ConditionState::yes(Reason::Leaving).saying("It leaves once another member is healthy.")
            }
            Self::Leaving | Self::Draining(_) => leaving("Its connections are draining."),
            Self::Gone => leaving("It has left the load balancer."),
        })
    }
}

pub struct MachineScope<'a> {
    pub context: &'a Context,
    pub owners: Owners<'a>,
    pub compute: &'a Compute,
    pub layout: &'a Layout,
    pub placement: &'a Placement,
    pub mark: &'a Mark,
}

impl MachineScope<'_> {
    pub async fn member_state(&self, survey: &Survey, record: &Record) -> Result<MemberState, Problem> {
        let Owners { machine, infrastructure, .. } = self.owners;
        let Some(group) = self.placement.group() else { return Ok(MemberState::Worker) };
        if machine.is_deleting() {
            return self.leaving(survey, record).await;
        }
        if !survey.has_group() {
            // A VM that runs already stays ready while its group is made, as after a change from the type None.
            let needs_none = Settings::schemes(&infrastructure.spec)?.is_empty() || record.provider_id.is_some();
            if needs_none || capi::is_externally_managed(infrastructure.meta()) {
                return Ok(MemberState::NoGroup);
            }
            let message = format!(
                "{group} does not exist, so the VM could not be load balanced. Add {} to the GCPCluster's \
                 spec.failureDomains, or use one of its zones.",
                self.placement.zone
            );
            return Err(Problem::new(Fault::UnknownZone, message));
        }
        // Group names leave out the namespace, so this one may serve another cluster's API server.
        let owner = survey.group_owner();
        let is_externals = owner.is_none() && capi::is_externally_managed(infrastructure.meta());
        if !is_externals && (owner.is_none() || owner != infrastructure.mark().ok().flatten()) {
            let owner =
                owner.map_or_else(|| "someone else".to_owned(), |o| format!("{} {}/{}", o.kind, o.namespace, o.name));
            let message = format!("{group} belongs to {owner}. Use another zone, or give the Cluster another name.");
            return Err(Problem::new(Fault::Conflict, message));
        }
        let of_cluster = cluster::read(infrastructure)?;
        let advertised = self.owners.cluster.spec.control_plane_endpoint.as_ref();
        let Some(scheme) = Settings::passthrough_for_joining(&infrastructure.spec, &of_cluster, advertised)? else {
            return Ok(MemberState::Admitted);
        };

        let started = survey.our_instance(self.mark).and_then(|vm| vm.creation_timestamp.parse().ok());
        let me = peer(machine, record.admitted || survey.is_member);
        Ok(match rules::admission(&me, &peers(self.context, machine), started.map_or(Duration::ZERO, time_since)) {
            Admission::Granted => MemberState::Admitted,
            Admission::First if self.health(scheme).await?.is_empty() => MemberState::Admitted,
            Admission::First | Admission::Withheld => MemberState::Waiting,
        })
    }

    async fn leaving(&self, survey: &Survey, record: &Record) -> Result<MemberState, Problem> {
        let Owners { machine, cluster, infrastructure } = self.owners;
        let is_holding = hook::is_holding(self.context, machine, Some(cluster));
        if survey.is_member {
            let may_leave = !is_holding || record.draining_since.is_some() || self.has_healthy_successor().await?;
            return Ok(if may_leave { MemberState::Leaving } else { MemberState::AwaitingSuccessor });
        }
        let drain = Duration::from_secs(Settings::draining_seconds(&infrastructure.spec).into()) + DRAIN_MARGIN;
        let left = record.draining_since.map(|since| drain.saturating_sub(time_since(since)));
        Ok(left.filter(|left| is_holding && !left.is_zero()).map_or(MemberState::Gone, MemberState::Draining))
    }

    /// Whether each load balancer has a healthy member that is not about to go too.
    async fn has_healthy_successor(&self) -> Result<bool, Problem> {
        let Owners { machine, infrastructure, .. } = self.owners;
        let caches = &self.context.caches;
        let all = caches.control_plane_of(&machine.metadata, &machine.spec.cluster_name);
        let vm_of =
            |machine: &Machine| Some(record::site(caches.gcp_machine_of(machine)?.meta()).ok()??.placement.instance());
        let leaving: BTreeSet<Id> =
            all.iter().filter(|m| m.is_deleting()).filter_map(vm_of).chain([self.placement.instance()]).collect();
        let readings =
            try_join_all(Settings::schemes(&infrastructure.spec)?.iter().map(|scheme| self.health(*scheme))).await?;
        // A load balancer without members is not ours to wait for, as under an externally managed cluster.
        Ok(readings
            .iter()
            .all(|health| health.is_empty() || health.iter().any(|(vm, healthy)| *healthy && !leaving.contains(vm))))
    }

    async fn health(&self, scheme: Scheme) -> Result<Health, Problem> {
        Ok(self.compute.health(&self.layout.balancer_id(scheme, Kind::BackendService)).await?)
    }
}
