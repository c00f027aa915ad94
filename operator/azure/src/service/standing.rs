//! Where a Service stands, by what the survey saw.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::draft::{Draft, Notes};
use super::order::Order;
use super::sheet::Sheet;
use super::{Record, Tenant, records, whereabouts};
use crate::{Id, Problem, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub outlook: Outlook,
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
pub enum Outlook {
    Ready,
    /// The published addresses go on working while something behind them changes.
    Adjusting,
    Building,
    Removing,
    /// Nothing of it is left in the cloud.
    Gone,
    Failed(Problem),
}

impl Standing {
    pub(super) fn of(draft: &Draft, sheets: &[Sheet; 2], tenant: &Tenant, order: Option<&Order>) -> Self {
        let blank = Notes::default();
        let notes = draft.notes.get(&tenant.stem).unwrap_or(&blank);
        let waits_for = &notes.needs | &notes.leftovers;
        let problem = notes.refusal.as_ref().or_else(|| waits_for.iter().find_map(|id| draft.setbacks.of_resource(id)));
        let working = order.filter(|_| notes.needs.is_empty() && notes.refusal.is_none()).and_then(Order::addresses);
        let outlook = match problem {
            Some(problem) => Outlook::Failed(explained(draft, tenant, problem)),
            None if tenant.is_leaving() && waits_for.is_empty() && !draft.holds(&tenant.stem) => Outlook::Gone,
            None if tenant.is_leaving() => Outlook::Removing,
            None if working.is_some() && waits_for.is_empty() => Outlook::Ready,
            None if order.map_or(draft.holds(&tenant.stem) && !tenant.published.is_empty(), Order::is_published) => {
                Outlook::Adjusting
            }
            None => Outlook::Building,
        };
        let is_served = |sheet: &Sheet| sheet.knows(&tenant.stem) || sheet.serves(draft.survey, tenant);
        let is_turned_down = notes.refusal.is_some()
            && !tenant.is_leaving()
            && !draft.misplaced.contains(&tenant.stem)
            && !sheets.iter().any(is_served);

        let mut remarks = tenant.settings().map(|settings| settings.remarks.clone()).unwrap_or_default();
        remarks.extend(notes.remarks.iter().cloned());
        if tenant.pods.left_out > 0 {
            let count = tenant.pods.left_out;
            remarks.push(format!("Pods whose named ports have other numbers are left out of the pool: {count}."));
        }
        let addresses = working.or(is_turned_down.then(Vec::new));
        let is_unchecked = problem.is_some() && problem == draft.survey.unread_machines.as_ref();
        let warnings = tenant.settings().map(|settings| settings.warnings.clone()).unwrap_or_default();
        Self {
            outlook,
            is_unchecked,
            addresses,
            waits_for,
            remarks,
            warnings,
            records: records::due(draft, &sheets[1], tenant),
        }
    }
}

fn explained(draft: &Draft, tenant: &Tenant, problem: &Problem) -> Problem {
    let mut sentences = vec![problem.message.clone()];
    if problem.reason == Reason::ResourceNotFound {
        sentences.extend(whereabouts::hints(draft.survey, tenant, draft.cluster.site));
    }
    if draft.notes.get(&tenant.stem).is_some_and(|notes| notes.is_cut_off) {
        sentences.push("Until then the backend pool is empty, since nothing else closes what was removed.".to_owned());
    }
    Problem::new(problem.reason, sentences.join(" "))
}
