//! Finds the operations that are running, whoever started them.
//!
//! A project keeps finished ones for up to two weeks, and a filter that discards those draws on a quota which the
//! project's other tools need too. So each scope is listed unfiltered, newest first, and only as far back as needed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::{try_join, try_join_all};
use http::Method;
use tokio::time::sleep;
use url::Url;

use super::pages::{Pages, list_mask};
use super::transport::Request;
use super::{Compute, Error, ErrorKind, Failure, SurveyScopes};
use crate::operation::Operation;
use crate::shared_reads::{Answer, LONGEST_GATHERING, Running};
use crate::signature::Signature;
use crate::{Id, Mark, Problem, Reason, Scope};

/// No operation is expected to run for longer. The slowest of ours waits an hour for connections to drain.
const LONGEST_OPERATION: TimeDelta = TimeDelta::hours(2);
/// Allows for a list that lags, and for a clock that is ahead of Google's.
const MARGIN: TimeDelta = TimeDelta::minutes(1);
/// Read whatever their age. In a scope at rest, that is all.
const NEWEST: usize = 100;
/// A scope that is down may not answer at all.
const OPTIONAL_SCOPE_DEADLINE: Duration = Duration::from_secs(4);

/// The operations that were running when a pass began, by their target.
#[derive(Clone, Debug, Default)]
pub struct Unfinished(pub(crate) BTreeMap<Id, Vec<Operation>>);

impl Unfinished {
    pub(crate) fn has(&self, id: &Id) -> bool {
        self.0.contains_key(id)
    }

    /// Holds up a takeover while an operation is running on one of `ids`.
    pub(crate) fn check_idle<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Result<(), Problem> {
        let Some(busy) = ids.into_iter().find(|id| self.has(id)) else { return Ok(()) };
        Err(Problem::new(Reason::CloudBusy, format!("Waiting for an operation on {busy} to finish.")))
    }

    /// The targets of those that a writer signed by `mark` has started.
    pub(crate) fn started_by(&self, mark: &Mark) -> impl Iterator<Item = &Id> {
        let signature = Some(Signature::of(mark));
        self.0.iter().filter(move |(_, all)| all.iter().any(|one| Signature::on(one) == signature)).map(|(id, _)| id)
    }
}

/// What is running in the scopes of a survey. Other passes share it.
pub(crate) struct Operations(Vec<Arc<Running>>);

impl Operations {
    /// Those whose target `matters`.
    pub fn on(&self, matters: impl Fn(&Id) -> bool) -> Unfinished {
        self.on_each(self.0.iter().flat_map(|scope| scope.by_target.keys()).filter(|id| matters(id)))
    }

    pub fn on_each<'a>(&self, targets: impl IntoIterator<Item = &'a Id>) -> Unfinished {
        let find = |id: &Id| Some((id.clone(), self.0.iter().find_map(|scope| scope.by_target.get(id))?.clone()));
        Unfinished(targets.into_iter().filter_map(find).collect())
    }

    /// The targets of those that a writer signed by `mark` has started.
    pub fn started_by(&self, mark: &Mark) -> impl Iterator<Item = &Id> {
        let signature = Signature::of(mark);
        self.0.iter().filter_map(move |scope| scope.targets_by_signature.get(&signature)).flatten()
    }
}

impl Compute {
    /// The running operations, and the client with which to read the resources. Those must be read second: what an
    /// operation that ends in between did is then seen either way.
    pub(crate) async fn begin_survey(&self, project: &str, scopes: SurveyScopes) -> Result<(Operations, Self), Error> {
        let needed = try_join_all(scopes.needed.iter().map(|scope| self.running(project, scope)));
        let optional = try_join_all(scopes.optional.difference(&scopes.needed).map(|scope| async {
            let answer = tokio::select! {
                answer = self.running(project, scope) => answer,
                () = self.until_optional_read_is_overdue() => return Ok(None),
            };
            match answer {
                Err(error) if error.kind != ErrorKind::Unavailable => Err(error),
                answer => Ok(answer.ok()),
            }
        }));
        let (mut answers, optional) = try_join(needed, optional).await?;
        answers.extend(optional.into_iter().flatten());
        let reader = self.as_of(answers.iter().map(|answer| answer.received).max()).within(scopes);
        Ok((Operations(answers.into_iter().map(|answer| answer.value).collect()), reader))
    }

    /// Time in our own queue does not count. Calls start in order, so once a later one could, the read has started.
    async fn until_optional_read_is_overdue(&self) {
        sleep(LONGEST_GATHERING).await;
        drop(self.limits.start_call().await);
        sleep(OPTIONAL_SCOPE_DEADLINE).await;
    }

    async fn running(&self, project: &str, scope: &Scope) -> Result<Answer<Running>, Error> {
        let url = self.url(&[vec!["projects", project], scope.segments(), vec!["operations"]].concat());
        let list = |compute: Self, url| async move { compute.list_running(url).await };
        let answer = self.share(&self.shared().operations, url, list).await;
        answer.map_err(|failure| failure.during(format!("list the operations in {scope} of project {project}")))
    }

    /// These `fields` of the operations in a scope, newest first.
    pub(super) fn newest_operations(&self, scope: Url, fields: &str) -> Pages<'_> {
        let request = Request::new(Method::GET, "operations", "list", scope)
            .with_query("orderBy", "creationTimestamp desc")
            .with_query("fields", &list_mask(fields));
        Pages::of(self, request).starting_with(NEWEST)
    }

    async fn list_running(&self, url: Url) -> Result<Running, Failure> {
        let (finished_before, began) = (&self.shared().finished_before, Utc::now());
        let far_enough = finished_before.lock().get(&url).copied().unwrap_or_default().max(began - LONGEST_OPERATION);
        let mut pages = self.newest_operations(url.clone(), Operation::LISTED_FIELDS);

        let (mut running, mut oldest) = (Running::default(), began - MARGIN);
        while let Some(page) = pages.next().await? {
            let page: Vec<Operation> = page.iter().map(Operation::from_json).collect();
            let is_last = page.last().and_then(Operation::began).is_some_and(|at| at < far_enough);
            for operation in page.into_iter().filter(|operation| !operation.is_done()) {
                let Some(target) = operation.target() else { continue };
                oldest = oldest.min(operation.began().unwrap_or(far_enough));
                if let Some(signature) = Signature::on(&operation) {
                    running.targets_by_signature.entry(signature).or_default().push(target.clone());
                }
                running.by_target.entry(target).or_default().push(operation);
            }
            if is_last {
                break;
            }
        }
        finished_before.lock().insert(url, oldest);
        Ok(running)
    }
}
