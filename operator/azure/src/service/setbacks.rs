//! What Azure has refused lately, and is left out of the next writes for a while. Forgetting it costs a refused write.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use plimsoll_engine::Outcome;

use super::doubts::Doubts;
use super::{Blueprint, Cluster, Stem};
use crate::{Id, Kind, Plan, Problem, Progress, Reason};

const FIRST_WAIT: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Setbacks {
    /// Resources whose write failed.
    resources: BTreeMap<Id, Setback>,
    /// Services for whose sake a shared document was refused.
    services: BTreeMap<Stem, Setback>,
    /// Half the suspects of a refusal that names no Service.
    deferred: BTreeSet<Stem>,
    /// Nothing is retried right after a failure, so that those who are not to blame get a write without it.
    has_just_failed: bool,
    /// Instances that are still listed, though Azure has said that they are gone.
    gone: BTreeSet<Id>,
    /// Of each Service, at the last pass.
    revisions: BTreeSet<u64>,
    pub(super) doubts: Doubts,
    /// Only an interface that is known to have had a Node leaves a pool for the lack of one.
    pub(super) node_interfaces: BTreeSet<Id>,
}

#[derive(Debug)]
struct Setback {
    resource: Id,
    problem: Problem,
    failures: u32,
    /// None once it is being retried.
    until: Option<Instant>,
    /// Of the Service.
    revision: u64,
}

impl Setback {
    fn problem(&self) -> Option<&Problem> {
        self.until.map(|_| &self.problem)
    }
}

impl Setbacks {
    /// Lets those try again whose time has come, and Services that were edited. Returns whether any was, which starts
    /// the backoff of every resource afresh.
    pub fn review(&mut self, cluster: &Cluster, now: Instant) -> bool {
        let revisions: BTreeSet<u64> = cluster.tenants.values().map(|tenant| tenant.revision).collect();
        let has_edits = !revisions.is_subset(&self.revisions);
        self.revisions = revisions;
        if has_edits {
            self.hasten(now);
            self.resources.values_mut().for_each(|setback| setback.failures = 0);
        }
        let is_unchanged = |stem: &Stem, revision| cluster.tenants.get(stem).is_some_and(|t| t.revision == revision);
        self.services.retain(|stem, setback| is_unchanged(stem, setback.revision));
        if !self.has_just_failed {
            for setback in self.resources.values_mut().chain(self.services.values_mut()) {
                setback.until = setback.until.filter(|until| *until > now);
            }
        }
        has_edits
    }

    /// Ends the waits of resources, since what is asked of them may have changed.
    pub fn hasten(&mut self, now: Instant) {
        self.gone.clear();
        self.resources.values_mut().for_each(|setback| setback.until = setback.until.map(|_| now));
    }

    /// When the next retry is due.
    pub fn next_retry(&self) -> Option<Instant> {
        self.resources.values().chain(self.services.values()).filter_map(|setback| setback.until).min()
    }

    /// Takes in how a plan went. A clash with another writer counts only if `is_stuck`: a new look normally ends it.
    pub fn learn(&mut self, run: &Run, is_stuck: bool, longest_wait: Duration, now: Instant) {
        // The same for all of one pass, so that they are retried in one write.
        let jitter = 1.0 - fastrand::f64() / 10.0;
        let setback = |earlier: Option<&Setback>, resource: &Id, problem: &Problem, revision| {
            let failures = earlier.map_or(0, |earlier| earlier.failures.saturating_add(1));
            let wait = FIRST_WAIT.saturating_mul(2u32.saturating_pow(failures)).min(longest_wait).mul_f64(jitter);
            Setback {
                resource: resource.clone(),
                problem: problem.clone(),
                failures,
                until: Some(now + wait),
                revision,
            }
        };
        self.doubts.learn(run);
        if let Some(interfaces) = &run.blueprint.node_interfaces {
            self.node_interfaces.clone_from(interfaces);
        }
        let deferred = std::mem::take(&mut self.deferred);
        self.has_just_failed = false;
        for (action, outcome) in run.plan.actions.iter().zip(&run.progress.outcomes) {
            let (id, Outcome::Failed(error)) = (&action.target, outcome) else { continue };
            if id.kind == Kind::Instance && error.shows_an_inactive_instance() {
                self.gone.insert(id.clone());
                continue;
            }
            if error.reason == Reason::CloudBusy && (!is_stuck || run.blueprint.observed.busy.contains(id)) {
                continue;
            }
            self.has_just_failed = true;
            let problem = Problem::from(error.clone());
            let authors = run.blueprint.authors.get(id).filter(|_| error.is_about_content());
            let suspects: Vec<&Stem> = authors.into_iter().flatten().collect();
            let said = problem.message.to_lowercase();
            let named = suspects.iter().filter_map(|stem| Some((said.find(&stem.to_string())?, stem))).min();
            match (named, suspects.as_slice()) {
                (Some((_, stem)), _) | (None, [stem]) => {
                    let revision = run.cluster.tenants.get(stem).map_or(0, |tenant| tenant.revision);
                    self.services.insert((*stem).clone(), setback(self.services.get(stem), id, &problem, revision));
                }
                (None, []) => drop(self.resources.insert(id.clone(), setback(self.resources.get(id), id, &problem, 0))),
                (None, _) => {
                    // Those that were to blame before are the likeliest.
                    let mut suspects = suspects.clone();
                    suspects.sort_by_key(|stem| self.services.contains_key(stem));
                    let half = suspects.split_off(suspects.len() / 2);
                    self.deferred.extend(half.into_iter().chain(&deferred).cloned());
                }
            }
        }
        if run.plan.actions.is_empty() {
            self.resources.retain(|_, setback| setback.until.is_some());
            self.services.retain(|_, setback| setback.until.is_some());
        }
    }

    pub(super) fn of_resource(&self, id: &Id) -> Option<&Problem> {
        self.resources.get(id)?.problem()
    }

    pub(super) fn is_gone(&self, id: &Id) -> bool {
        self.gone.contains(id)
    }

    pub(super) fn remembers(&self, id: &Id) -> bool {
        self.resources.contains_key(id)
    }

    pub(super) fn of_service(&self, stem: &Stem) -> Option<&Problem> {
        self.services.get(stem)?.problem()
    }

    pub(super) fn defers(&self, stem: &Stem) -> bool {
        self.deferred.contains(stem)
    }

    /// Whether even the upkeep of what a Service has may be why `resource` was refused.
    pub(super) fn keeps_from(&self, stem: &Stem, resource: &Id) -> bool {
        self.defers(stem)
            || self.services.get(stem).is_some_and(|held| held.until.is_some() && held.resource == *resource)
    }

    pub(super) fn keeps_out(&self, stem: &Stem) -> bool {
        self.defers(stem) || self.of_service(stem).is_some()
    }
}

/// A plan that has run, with what it was made from.
pub struct Run<'a> {
    pub cluster: &'a Cluster<'a>,
    pub blueprint: &'a Blueprint,
    pub plan: &'a Plan,
    pub progress: &'a Progress,
}
