//! `plimsoll services`: the controller for `LoadBalancer` Services.

mod claim;
mod deletion;
pub mod object;
mod options;
pub mod preview;
mod probe_users;
mod provision;
mod revocation;
mod sweep;
pub mod workload;

use std::hash::{Hash, Hasher};

use kube::ResourceExt;
use plimsoll_gcp::compute::{Compute, Priority, Writer};
use plimsoll_gcp::service::{Layout, Survey};
use plimsoll_gcp::{Graphs, Plan, Problem};
use plimsoll_service::Request;

pub use self::object::Subject;
use self::object::conditions;
pub use self::options::{CloudName, Enabled, Place, ServiceOptions};
pub use self::workload::Workload;
use crate::access::Connection;
use crate::cli::{Provider, Tenants};
use crate::conditions::{Finding, Type};
use crate::control::{Execution, Reconciler, Stop, Verdict, drive};
use crate::kubernetes::Handle;
use crate::run::Process;

pub const LEASE: &str = "plimsoll-services";

type Context = crate::context::Context<Workload>;

pub fn run(ServiceOptions { place, enabled, workers, azure, common, typed }: ServiceOptions) -> anyhow::Result<()> {
    crate::logging::start(&common.logs);
    typed.suit(place.cloud)?;
    if place.cloud == CloudName::Azure {
        return crate::azure::run(azure, common);
    }
    let targets = place.check_has_targets();
    let (site, scope) = (place.site()?, enabled.scope()?);
    targets?;
    Process { common, provider: Provider::default(), tenants: Tenants::default(), lease: LEASE }.run(
        async |client, namespace| Workload::watch(client, namespace, site, scope, workers.fast_builds).await,
        async |context, wakeups| {
            tokio::select! {
                () = drive::<Controller>(context, &context.caches.services, wakeups, workers.concurrent_service_syncs) => {}
                () = context.caches.relay_node_changes() => {}
                () = sweep::keep_sweeping(context) => {}
            }
        },
    )
}

#[derive(Default)]
struct Controller;

impl Reconciler for Controller {
    type Object = Subject;
    const NAME: &'static str = "service";

    fn surroundings(context: &Context, service: &Subject, hasher: &mut impl Hasher) {
        let workload = &context.caches;
        if let (Some(side), Ok(request)) = (workload.scope.side_of(&service.0), Request::of(&service.0)) {
            workload.revision(service, &workload.selection(service, side, request.policy)).hash(hasher);
        }
    }

    fn intent(service: &Subject) -> u64 {
        service.intent()
    }

    async fn pass(&self, context: &Context, handle: &mut Handle<Subject>) -> Result<Verdict, Stop> {
        context.caches.note_pods(&handle.object);
        if let Some(verdict) = claim::stand_aside(context, handle).await {
            context.caches.probe_users.leave(&workload::key_of(&handle.object));
            return Ok(verdict);
        }
        match context.caches.scope.side_of(&handle.object.0) {
            Some(side) => provision::pass(context, handle, side).await,
            None => deletion::pass(context, handle).await,
        }
    }

    async fn report(handle: &mut Handle<Subject>, problem: &Problem) -> kube::Result<()> {
        report_as(handle, problem, Finding::of).await
    }

    fn forget(&self, context: &Context, namespace: &str, name: &str) {
        context.caches.forget(&workload::key(namespace, name));
    }
}

/// `judge` also learns whether the Service has had an IP.
async fn report_as(
    handle: &mut Handle<Subject>,
    problem: &Problem,
    judge: fn(&Problem, bool) -> Finding,
) -> kube::Result<()> {
    let finding = judge(problem, !handle.object.ingress().is_empty());
    handle
        .report_problem(problem, |status, generation| {
            conditions(status, generation).set(Type::LoadBalancerReady, finding);
        })
        .await
}

/// A client with the controller's own identity.
pub async fn compute(context: &Context) -> Result<Compute, Problem> {
    context.access.compute("", &Connection::default(), &context.caches.site.project).await
}

/// No write counts as a repair, since a Service has no generation to tell drift from an edit.
fn execution<'a>(
    context: &'a Context,
    service: &Subject,
    compute: &'a Compute,
    survey: &'a Survey,
    graphs: &'a Graphs,
    plan: &'a Plan,
) -> Execution<'a, Subject> {
    let priority = Priority::Since(service.creation_timestamp().map(|time| time.0).unwrap_or_default());
    let (store, writer) = (&context.caches.services, writer(context, compute, survey).with_priority(priority));
    Execution { context, store, cluster: None, plan, observed: &graphs.observed, writer, is_repair: false }
}

fn writer<'a>(context: &Context, compute: &'a Compute, survey: &'a Survey) -> Writer<'a> {
    Writer::new(compute, &survey.unfinished).sharing(Layout::of_cluster(&context.caches.site).shared())
}
