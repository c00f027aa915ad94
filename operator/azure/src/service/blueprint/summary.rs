//! What to report on a Service, by what the pass saw.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::balancer::Balancer;
use super::builder::{Builder, Notes};
use super::desired::Desired;
use super::due_records::due_records;
use crate::service::managed::ManagedService;
use crate::service::named::hints;
use crate::service::records::Record;
use crate::{Id, Problem, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub phase: Phase,
    /// Whether it has failed only because the machines could not be read.
    pub is_unchecked: bool,
    /// What belongs in the status. None leaves it as it is.
    pub addresses: Option<Vec<IpAddr>>,
    /// The resources that have yet to change for the Service.
    pub waits_for: BTreeSet<Id>,
    pub remarks: Vec<String>,
    /// About what the Service asks for in vain.
    pub warnings: Vec<String>,
    /// Annotations that have to be saved before the plan runs.
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Ready,
    /// The published addresses go on working while something behind them changes.
    Updating,
    Provisioning,
    Deleting,
    /// Nothing of it is left in the cloud.
    Gone,
    Failed(Problem),
}

impl Summary {
    pub(crate) fn of(
        builder: &Builder,
        balancers: &[Balancer; 2],
        service: &ManagedService,
        desired: Option<&Desired>,
    ) -> Self {
        let blank = Notes::default();
        let notes = builder.notes.get(&service.name_prefix).unwrap_or(&blank);
        let waits_for = &notes.needs | &notes.leftovers;
        let problem =
            notes.refusal.as_ref().or_else(|| waits_for.iter().find_map(|id| builder.failures.of_resource(id)));
        let working =
            desired.filter(|_| notes.needs.is_empty() && notes.refusal.is_none()).and_then(Desired::addresses);
        let is_on_hold = builder.is_on_hold(&service.name_prefix);
        let is_published = desired.map_or(is_on_hold && !service.published.is_empty(), Desired::is_published);
        let phase = match problem {
            Some(problem) => Phase::Failed(explained(builder, service, problem)),
            None if service.is_leaving() && waits_for.is_empty() && !is_on_hold => Phase::Gone,
            None if service.is_leaving() => Phase::Deleting,
            None if working.is_some() && waits_for.is_empty() => Phase::Ready,
            None if is_published => Phase::Updating,
            None => Phase::Provisioning,
        };
        let is_served = |balancer: &Balancer| balancer.knows(&service.name_prefix) || balancer.serves(service);
        let is_turned_down = notes.refusal.is_some()
            && !service.is_leaving()
            && builder.snapshot.hides(service, builder.cluster.site).is_none()
            && !builder.misplaced.contains(&service.name_prefix)
            && !balancers.iter().any(is_served);

        let mut remarks = service.settings().map(|settings| settings.remarks.clone()).unwrap_or_default();
        remarks.extend(notes.remarks.iter().cloned());
        if service.pods.left_out > 0 {
            let count = service.pods.left_out;
            remarks.push(format!("Pods whose named ports have other numbers are left out of the pool: {count}."));
        }
        let addresses = working.or(is_turned_down.then(Vec::new));
        let is_unchecked = problem.is_some() && problem == builder.snapshot.unread_machines.as_ref();
        let warnings = service.settings().map(|settings| settings.warnings.clone()).unwrap_or_default();
        let records = due_records(builder, &balancers[1], service);
        Self { phase, is_unchecked, addresses, waits_for, remarks, warnings, records }
    }
}

fn explained(builder: &Builder, service: &ManagedService, problem: &Problem) -> Problem {
    let mut sentences = vec![problem.message.clone()];
    if problem.reason == Reason::ResourceNotFound {
        sentences.extend(hints(builder.snapshot, service, builder.cluster.site));
    }
    if builder.notes.get(&service.name_prefix).is_some_and(|notes| notes.is_cut_off) {
        sentences.push("Until then the backend pool is empty, since nothing else closes what was removed.".to_owned());
    }
    Problem::new(problem.reason, sentences.join(" "))
}
