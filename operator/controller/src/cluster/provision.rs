//! The pass that builds and repairs a cluster.
//!
//! `Settings::new` validates the spec, `Survey::take` reads the cloud, `Blueprint::build` lists what should exist,
//! and `into_plan` compares the two. `Execution::run`, in `google/execution.rs`, hands the plan to
//! `plimsoll_engine::execute`, which calls `Writer::create` for each missing resource. Each step returns to [`pass`].

use std::collections::{BTreeMap, BTreeSet};

use kube::Resource;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::GCPCluster;
use plimsoll_engine::Outcome;
use plimsoll_gcp::cluster::{Blueprint, ClusterRanges, Location, Record, Settings, Survey};
use plimsoll_gcp::compute::{Error, Writer};
use plimsoll_gcp::{Mark, Progress};

use super::related::{machine_ips, neighbours, promised_groups};
use super::status::Report;
use super::teardown::TeardownPlan;
use super::{dns, endpoint, health, prerequisites, takeover};
use crate::capi::Cluster;
use crate::credentials;
use crate::google::{final_failure, is_finished, reader};
use crate::kubernetes::{Event, Handle};
use crate::provider::Context;
use crate::reconciler::{PassError, PassOutcome};
use crate::record::{adoption, cluster as record};

pub async fn pass(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    cluster: &Cluster,
) -> Result<PassOutcome, PassError> {
    // Resolve
    let is_repair = handle.was_ready();
    let (mut settings, mut record) = Box::pin(resolve(context, handle, cluster)).await?;
    let compute = context.access.for_cluster(&handle.object, &settings.layout.location).await?;
    if settings.needs_node_ips() {
        settings = settings.with_machine_ips(Box::pin(machine_ips(context, &handle.object, &compute)).await?);
    }

    // Observe, build, plan
    let survey = Box::pin(Survey::take(&reader(&compute, handle.trigger), &settings)).await?;
    let blueprint = Blueprint::build(
        &settings,
        &survey,
        &neighbours(context, &handle.object),
        &promised_groups(context, &handle.object),
    )?;
    let (mut blueprint, plan) = blueprint.into_plan(&settings.mark)?;
    let (observed, unfinished) = (std::mem::take(&mut blueprint.graphs.observed), survey.into_unfinished());
    let unapproved = takeover::unapproved_changes(&handle.object, &settings.mark, &plan);
    if let Some(release) = blueprint.ip_release.as_ref().filter(|_| unapproved.is_none()) {
        dns::check(context, handle.object.meta(), release).await?;
    }

    // Execute, after writing down where, so that a deletion can find whatever comes of it
    record.location = Some(settings.layout.location.clone());
    record.endpoint.clone_from(&blueprint.published);
    record.label_keys.extend(settings.label_keys());
    record.ranges.extend(settings.ranges());
    record.subnet_regions.extend(settings.subnet_regions());
    record.used = settings.used_features().with(&record.used);
    record.cached_answers.clone_from(&blueprint.cached_answers);
    record.applied.forget_changes(&settings.applied());
    record::save(handle, &record).await?;
    if plan.actions.is_empty() {
        adoption::end_takeover(handle).await?;
    }
    let contract = context.caches.contract();
    let report =
        Report { settings: &settings, blueprint: &blueprint, plan: &plan, contract, unapproved: unapproved.as_ref() };
    let published = record.endpoint.clone();
    let progress = if unapproved.is_some() {
        Progress::before(&plan, &observed)
    } else {
        let writer = Writer::new(&compute, &unfinished).signed_by(&settings.mark);
        let mut execution = context.execution(&context.caches.gcp_clusters, Some(cluster), &plan, &observed, writer);
        execution.is_repair = is_repair;
        execution.run(handle, |status, generation, now| report.write(status, generation, now, published.as_ref())).await
    };
    // This is most of a pass's memory, and hundreds of passes wait below at once when a fleet's machines join.
    drop(observed);

    // Report
    let unseen = prerequisites::check(handle, &compute, &settings, &blueprint, &progress).await;
    let outcome = conclude(context, handle, &report, &progress, record).await?;
    health::refresh(handle, &compute, &settings.layout, blueprint.has_members()).await?;
    let unseen = unseen.or(prerequisites::show_host_egress(handle, &compute, &settings).await?);
    Ok(unseen.filter(|_| outcome == PassOutcome::Settled).map_or(outcome, PassOutcome::Failed))
}

/// Claims the object, and checks its spec against what earlier passes did.
async fn resolve(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    cluster: &Cluster,
) -> Result<(Settings, Record), PassError> {
    takeover::adopt(context, handle).await?;
    let mark = handle.claim().await?;
    credentials::hold_for_cluster(context, handle).await?;
    takeover::verify(context, handle, &mark).await?;
    let mut record = record::read(&handle.object)?;
    let location = Location::of(&handle.object.spec);
    if let Some(recorded) = record.location.as_ref().filter(|recorded| **recorded != location) {
        check_nothing_was_built(context, handle, &mark, recorded, &record).await?;
        record = Record::default();
        record::save(handle, &record).await?;
    }
    let settings = settings(&handle.object, cluster, mark, record.clone())?;
    // A re-applied manifest may have blanked the endpoint. It comes back whatever state the cloud is in.
    endpoint::restore(handle, &record).await?;
    Ok((settings, record))
}

pub fn settings(object: &GCPCluster, cluster: &Cluster, mark: Mark, record: Record) -> Result<Settings, Problem> {
    // The layout comes from the spec alone, and says whether the external load balancer is global or regional.
    let layout = record::layout_of(object, Location::of(&object.spec));
    let network = &cluster.spec.cluster_network;
    let ranges =
        ClusterRanges { pods: network.pods.cidr_blocks.clone(), services: network.services.cidr_blocks.clone() };
    Ok(Settings::new(&object.spec, layout, network.api_server_port, mark, record)?
        .advertised_as(cluster.spec.control_plane_endpoint.as_ref())
        .owned_by(ranges, &cluster.spec.control_plane_ref.kind))
}

/// The CRD's rule against moving a cluster reads its status, which can be lost or late. This reads the cloud.
async fn check_nothing_was_built(
    context: &Context,
    handle: &Handle<GCPCluster>,
    mark: &Mark,
    recorded: &Location,
    record: &Record,
) -> Result<(), PassError> {
    if record.endpoint.is_none() {
        let neighbours = neighbours(context, &handle.object);
        let found =
            TeardownPlan::survey(&context.access, &handle.object, &neighbours, mark, recorded, &BTreeSet::new(), None)
                .await?;
        if found.plan.actions.is_empty() {
            return Ok(());
        }
    }
    Err(cannot_move(recorded).into())
}

pub fn cannot_move(recorded: &Location) -> Problem {
    let message =
        format!("The cluster was built in {recorded}, and cannot move. Change the spec back, or make a new cluster.");
    Problem::new(Reason::LocationLocked, message)
}

/// Publishes the endpoint once everything stands, and writes the final status.
async fn conclude(
    context: &Context,
    handle: &mut Handle<GCPCluster>,
    report: &Report<'_>,
    progress: &Progress,
    mut record: Record,
) -> Result<PassOutcome, PassError> {
    let Report { settings, blueprint, plan, .. } = report;
    let is_finished = is_finished(plan, progress) && !blueprint.is_partial;
    let was_published = record.endpoint.is_some();
    if is_finished {
        record.endpoint = record.endpoint.or_else(|| settings.endpoint(&progress.resources));
        record.internal_address = settings.internal_address(&progress.resources);
        record.label_keys = settings.label_keys();
        record.applied = settings.applied();
        if plan.obstacles.is_empty() {
            record.ranges = settings.ranges();
        }
        if plan.obstacles.is_empty() && blueprint.waiting.is_none() {
            (record.used, record.cached_answers) = (settings.used_features(), BTreeMap::new());
        }
    } else if !was_published && built_nothing(report, progress) {
        // A mistaken project must be neither remembered nor read again to correct or delete the cluster.
        record = Record::default();
    }
    record::save(handle, &record).await?;

    let write = |status: &mut _, generation| report.write(status, generation, progress, record.endpoint.as_ref());
    let failure = final_failure(handle, plan, progress)?.or_else(|| report.unapproved.cloned());
    match &failure {
        Some(problem) if problem.reason != Reason::CloudBusy => handle.report_problem(problem, write).await?,
        _ => handle.report(write).await?,
    }
    if let Some(endpoint) = record.endpoint.filter(|_| !was_published) {
        handle.observe_time_to_ready(&context.manager.metrics);
        handle.publish(Event::Normal("Provisioned", format!("Ready at {}:{}", endpoint.host, endpoint.port))).await;
    }
    Ok(match failure {
        Some(_) if report.unapproved.is_some() => PassOutcome::Settled,
        Some(problem) => PassOutcome::Failed(problem.reason),
        None => match &blueprint.waiting {
            None if is_finished => PassOutcome::Settled,
            Some(waiting) if is_finished && plan.actions.is_empty() => PassOutcome::WaitingUpTo(waiting.delay),
            _ => PassOutcome::Unfinished,
        },
    })
}

fn built_nothing(report: &Report<'_>, progress: &Progress) -> bool {
    let had_no_effect = |outcome: &Outcome<Error>| match outcome {
        Outcome::NotStarted => true,
        Outcome::Failed(error) => error.is_refusal,
        Outcome::Running | Outcome::Done | Outcome::Overtaken => false,
    };
    !report.blueprint.has_resources() && progress.outcomes.iter().all(had_no_effect)
}
