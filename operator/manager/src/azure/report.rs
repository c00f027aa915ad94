//! The writes to Services: finalizers, status and Events.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use futures::future::join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ServiceStatus;
use kube::ResourceExt;
use plimsoll_azure::service::{
    Blueprint, FINALIZER, Outlook, RECORDS, Standing, Stem, Tenant, UPSTREAM_FINALIZER, first_records,
};
use plimsoll_azure::{Id, Problem, Reason as Fault};

use super::{CONTROLLER, Context};
use crate::conditions::{self, Finding, Reason, Type};
use crate::control::Verdict;
use crate::kubernetes::{Handle, Note, Object};
use crate::service::object::{Subject, conditions, set_ips};

const WRITES_AT_ONCE: usize = 16;
const NAMES_IN_A_MESSAGE: usize = 4;

/// The Services that a pass looks after.
pub struct Services<'a> {
    context: &'a Context,
    handles: BTreeMap<Stem, Handle<Subject>>,
    /// Those to which a write has failed.
    behind: BTreeSet<Stem>,
}

impl<'a> Services<'a> {
    pub fn new(context: &'a Context, all: Vec<Subject>) -> Self {
        let ours = all.into_iter().filter(|service| context.caches.scope.attends(&service.0));
        let handle =
            |service: Subject| (Stem::of_uid(&service.uid().unwrap_or_default()), Handle::of(&context.client, service));
        Self { context, handles: ours.map(handle).collect(), behind: BTreeSet::new() }
    }

    pub fn are_up_to_date(&self) -> bool {
        self.behind.is_empty()
    }

    /// Saves the finalizers. Nothing is built for a Service without one.
    pub async fn claim(&mut self) -> Vec<Tenant> {
        let workload = &self.context.caches;
        self.each(async |_, handle| {
            if !workload.scope.serves(&handle.object.0) {
                return Ok(());
            }
            let records = first_records(&handle.object.0, &workload.site);
            let records: Vec<_> = records.iter().map(|(key, value)| (*key, Some(value.as_str()))).collect();
            handle.change_claim(Some(FINALIZER), &[], &records).await
        })
        .await;
        let mut tenants = workload.tenants(self.handles.values().map(|handle| &handle.object.0));
        tenants.iter_mut().filter(|tenant| self.behind.contains(&tenant.stem)).for_each(Tenant::postpone);
        tenants
    }

    /// Saves where the plan is about to write. Returns the Services for which that failed.
    pub async fn record(&mut self, blueprint: &Blueprint) -> BTreeSet<Stem> {
        let before = self.behind.clone();
        self.each(async |stem, handle| {
            let due = blueprint.standings.get(stem).into_iter().flat_map(|standing| standing.records.clone());
            handle.record(&due.map(|(key, value)| (key, Some(value))).collect::<Vec<_>>(), None).await
        })
        .await;
        &self.behind - &before
    }

    pub async fn report(&mut self, blueprint: &Blueprint) {
        let context = self.context;
        self.each(async |stem, handle| match blueprint.standings.get(stem) {
            Some(standing) => report(context, handle, standing).await,
            None => Ok(()),
        })
        .await;
    }

    /// For a problem that stopped the whole pass.
    pub async fn report_to_all(&mut self, problem: Problem) -> Verdict {
        tracing::warn!("{problem}");
        self.each(async |_, handle| fail(handle, &problem, Finding::unplanned, None).await).await;
        Verdict::Failed(problem.reason)
    }

    pub async fn tell_of_repair(&self, blueprint: &Blueprint, resource: &Id) {
        let waiting = blueprint.standings.iter().filter(|(_, standing)| standing.waits_for.contains(resource));
        let handles = waiting.filter_map(|(stem, _)| self.handles.get(stem));
        join_all(handles.map(|handle| handle.note(Note::Normal("Repaired", format!("Repaired the {resource}"))))).await;
    }

    async fn each(&mut self, write: impl AsyncFn(&Stem, &mut Handle<Subject>) -> kube::Result<()>) {
        let (write, behind) = (&write, &self.behind);
        let writes = self.handles.iter_mut().filter(|(stem, _)| !behind.contains(stem)).map(|(stem, handle)| async move {
            let error = write(stem, handle).await.err()?;
            // A Service that changed or went under the pass is no fault.
            if !matches!(&error, kube::Error::Api(status) if matches!(status.code, 404 | 409)) {
                tracing::warn!(%error, namespace = handle.namespace(), name = handle.object.name_any(), "Cannot write to a Service");
            }
            Some(stem.clone())
        });
        let failed: Vec<Option<Stem>> = stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).collect().await;
        self.behind.extend(failed.into_iter().flatten());
    }
}

async fn report(context: &Context, handle: &mut Handle<Subject>, standing: &Standing) -> kube::Result<()> {
    let addresses = standing.addresses.as_deref();
    let under_way = |reason| Some(Finding::no(reason).saying(waiting_for(&standing.waits_for)));
    let finding = match &standing.outlook {
        Outlook::Failed(problem) => {
            let judge = if standing.is_unchecked { Finding::unplanned } else { Finding::of };
            return fail(handle, problem, judge, addresses).await;
        }
        Outlook::Gone => return release(context, handle, standing).await,
        Outlook::Ready => {
            Some(Finding::yes(Reason::Ready).saying([&*standing.warnings, &standing.remarks].concat().join(" ")))
        }
        // A retry keeps showing the failure until it has worked.
        _ if is_retry(handle) => None,
        Outlook::Adjusting if handle.was_ready() => None,
        Outlook::Adjusting | Outlook::Building => under_way(Reason::Provisioning),
        Outlook::Removing => under_way(Reason::Deleting),
    };
    let said = conditions::find(handle.object.conditions(), Type::LoadBalancerReady).map_or("", |ready| &ready.message);
    let is_news = |warning: &&String| standing.outlook == Outlook::Ready && !said.contains(*warning);
    let warnings: Vec<String> = standing.warnings.iter().filter(is_news).cloned().collect();
    let had_address = !handle.object.ingress().is_empty();
    handle.report(|status, generation| set(status, generation, finding, addresses)).await?;
    if !had_address && !handle.object.ingress().is_empty() {
        context.metrics.became_ready(CONTROLLER, handle.age());
    }
    for warning in warnings {
        handle.note(Note::Warning("WithoutEffect", warning)).await;
    }
    if standing.outlook == Outlook::Ready && !handle.was_ready() {
        let addresses: Vec<String> = addresses.unwrap_or_default().iter().map(IpAddr::to_string).collect();
        handle
            .note(Note::Normal("Provisioned", format!("The load balancer is ready at {}", addresses.join(", "))))
            .await;
    }
    Ok(())
}

fn is_retry(handle: &Handle<Subject>) -> bool {
    let ready = conditions::find(handle.object.conditions(), Type::LoadBalancerReady);
    let fault = ready.and_then(|ready| ready.reason.parse::<Fault>().ok());
    fault.is_some_and(|fault| !matches!(fault, Fault::InvalidSpec | Fault::Unsupported))
}

async fn fail(
    handle: &mut Handle<Subject>,
    problem: &Problem,
    judge: fn(&Problem, bool) -> Finding,
    addresses: Option<&[IpAddr]>,
) -> kube::Result<()> {
    let finding = judge(problem, !handle.object.ingress().is_empty());
    handle.report_problem(problem, |status, generation| set(status, generation, Some(finding), addresses)).await
}

fn set(status: &mut ServiceStatus, generation: Option<i64>, finding: Option<Finding>, addresses: Option<&[IpAddr]>) {
    if let Some(addresses) = addresses {
        set_ips(status, addresses.iter().map(IpAddr::to_string));
    }
    if let Some(finding) = finding {
        conditions(status, generation).set(Type::LoadBalancerReady, finding);
    }
}

async fn release(context: &Context, handle: &mut Handle<Subject>, standing: &Standing) -> kube::Result<()> {
    let inherited = context.caches.scope.inherits(&handle.object.0).then_some(UPSTREAM_FINALIZER);
    if !handle.is_deleting() {
        // By now it may be a LoadBalancer again, of another class, with that controller's address.
        let is_anothers = handle.object.has_class();
        handle
            .report(|status, generation| {
                set(status, generation, None, (!is_anothers).then_some(&[]));
                conditions(status, generation).remove(Type::LoadBalancerReady);
                status.conditions.take_if(|list| list.is_empty());
            })
            .await?;
        handle.record(&RECORDS.map(|key| (key, None)), None).await?;
    }
    handle.change_finalizers(None, &[Some(FINALIZER), inherited].into_iter().flatten().collect::<Vec<_>>()).await?;
    for remark in &standing.remarks {
        handle.note(Note::Normal("LeftStanding", remark.clone())).await;
    }
    if !handle.is_deleting() {
        let text = "The load balancer is removed: the Service no longer asks Plimsoll for one";
        handle.note(Note::Normal("Released", text.to_owned())).await;
    }
    Ok(())
}

fn waiting_for(resources: &BTreeSet<Id>) -> String {
    let names: Vec<String> = resources.iter().take(NAMES_IN_A_MESSAGE).map(Id::to_string).collect();
    match resources.len() - names.len() {
        _ if names.is_empty() => String::new(),
        0 => format!("Waiting for {}", names.join(", ")),
        more => format!("Waiting for {} and {more} more", names.join(", ")),
    }
}
