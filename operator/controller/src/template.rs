//! The GCPMachineTemplate controller. It says whether VMs can be made from a template, and what a node would offer, so
//! that an autoscaler can scale from zero.

use std::sync::{Arc, LazyLock};

use futures::StreamExt;
use kube::runtime::{Config, Controller};
use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::validation::{crd_schema, validate_create};
use plimsoll_crds::{GCPCluster, GCPMachineSpec, GCPMachineTemplate, GCPMachineTemplateStatus};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::machine::{TemplateCheck, remarks, zones_of};
use serde_json::{Value, json};

use crate::capi::{self, Cluster};
use crate::conditions::{ConditionState, HasConditions, Reason, Status, Type};
use crate::kubernetes::{Guarded, Handle, Object, decoded, readiness};
use crate::provider::{Caches, Context};
use crate::reconciler::{PassError, PassOutcome, Reconcile, Reconciler, error_policy, reconcile};

const HOW_TO_EDIT: &str = "A template cannot be edited: for another spec, create one with a new name and refer to \
                           that, or change the Cluster's topology if a ClusterClass made this one.";
const NO_IMAGE: &str = "It names no image, so each machine looks for one by its Kubernetes version.";

static MACHINE_SCHEMA: LazyLock<Value> = LazyLock::new(|| crd_schema("GCPMachine"));

/// Runs until the manager stops, and the last pass has ended.
pub async fn run(context: Arc<Context>) {
    let Caches { templates, clusters, gcp_clusters, .. } = &context.caches;
    let reconciler = Reconciler::new(&context, &templates.store);
    Controller::for_shared_stream(templates.objects(), templates.store.clone())
        .watches_shared_stream_with(
            clusters.changes(|cluster| Some(decoded(cluster)?.spec.without_endpoint())),
            reconciler.mapper(|context, cluster: &Guarded<Cluster>| {
                context.caches.templates_in(cluster.meta(), &cluster.name_any())
            }),
            clusters.kind.clone(),
        )
        .watches_shared_stream(
            gcp_clusters.changes(|cluster| {
                let owner = capi::cluster_name(cluster.meta())?.to_owned();
                Some((owner, cluster.uid(), cluster.meta().generation, is_built(decoded(cluster)?)))
            }),
            reconciler.mapper(|context, cluster: &Guarded<GCPCluster>| {
                context.caches.templates_in(cluster.meta(), capi::cluster_name(cluster.meta()).unwrap_or_default())
            }),
        )
        .with_config(Config::default().concurrency(context.options.gcpmachine_concurrency))
        .graceful_shutdown_on(context.manager.stopped())
        .run(reconcile, error_policy, reconciler.clone())
        .for_each(|result| reconciler.forget_deleted(result))
        .await;
}

impl Object for GCPMachineTemplate {}

impl Reconcile<GCPMachineTemplate> for Context {
    fn manages(&self, object: &GCPMachineTemplate) -> bool {
        self.is_in_our_shard(object)
    }

    fn resync_group(&self, object: &GCPMachineTemplate) -> String {
        cluster_of(self, object).map(|(_, infrastructure)| infrastructure.spec.project).unwrap_or_default()
    }

    async fn pass(&self, handle: &mut Handle<GCPMachineTemplate>) -> Result<PassOutcome, PassError> {
        // A ClusterClass's own templates belong to no cluster, and may hold placeholders.
        let Some((cluster, infrastructure)) = cluster_of(self, &handle.object) else { return Ok(PassOutcome::Waiting) };
        if capi::is_paused(handle.object.meta(), Some(&cluster)) {
            return Ok(PassOutcome::Waiting);
        }
        let spec = &handle.object.spec.template.spec;
        // A template's own rules let placeholders through.
        let faults = validate_create(&MACHINE_SCHEMA, json!({"spec": spec})).errors;
        let check = if faults.is_empty() {
            check_in_cloud(self, &infrastructure, spec).await?
        } else {
            let message = format!("The API server would refuse its GCPMachines: {}.", faults.join("; "));
            TemplateCheck { refusals: vec![Problem::invalid(message)], ..TemplateCheck::default() }
        };
        let (ready, outcome) = conclude(&check, &infrastructure, spec);
        handle
            .report(|status, generation| {
                if let Some((capacity, node_info)) = check.node {
                    (status.capacity, status.node_info) = (capacity, Some(node_info));
                }
                set_ready(status, generation, ready);
            })
            .await?;
        Ok(outcome)
    }

    /// Whatever ends a pass early is about the cluster or the way to the cloud, and shows nothing of the template.
    async fn report(handle: &mut Handle<GCPMachineTemplate>, problem: &Problem) -> kube::Result<()> {
        let ready = ConditionState::of(problem, false).unknown();
        handle.report(|status, generation| set_ready(status, generation, ready)).await
    }
}

async fn check_in_cloud(
    context: &Context,
    infrastructure: &GCPCluster,
    spec: &GCPMachineSpec,
) -> Result<TemplateCheck, Problem> {
    let compute = context.access.for_cluster(infrastructure, &Location::of(&infrastructure.spec)).await?;
    let zones = zones_of(&compute, infrastructure, None).await?;
    Ok(TemplateCheck::run(&compute, &infrastructure.spec, zones, spec).await)
}

/// A template is looked at again whatever the outcome, since images and subnets come and go.
fn conclude(
    check: &TemplateCheck,
    infrastructure: &GCPCluster,
    spec: &GCPMachineSpec,
) -> (ConditionState, PassOutcome) {
    let may_yet_be_built = |problem: &&Problem| {
        matches!(problem.reason, Fault::NetworkNotFound | Fault::SubnetNotFound) && !is_built(infrastructure)
    };
    let refusals: Vec<&Problem> = check.refusals.iter().filter(|problem| !may_yet_be_built(problem)).collect();
    let unchecked: Vec<&Problem> = check.unchecked.iter().filter(|problem| !may_yet_be_built(problem)).collect();
    let text = |problems: &[&Problem]| problems.iter().map(|problem| &*problem.message).collect::<Vec<_>>().join(" ");
    let failed = |problem: &Problem, message| {
        (ConditionState::of(problem, false).saying(message), PassOutcome::Failed(problem.reason))
    };
    let (ready, outcome) = if let Some(first) = refusals.first() {
        failed(first, format!("{} {HOW_TO_EDIT}", text(&refusals)))
    } else if let Some(first) = unchecked.first() {
        let (ready, outcome) = failed(first, format!("Not everything could be checked. {}", text(&unchecked)));
        (ready.unknown(), outcome)
    } else if check.refusals.is_empty() && check.unchecked.is_empty() {
        let names_no_image = spec.image.is_none() && spec.image_family.is_none();
        (ConditionState::yes(Reason::Ready).saying(if names_no_image { NO_IMAGE } else { "" }), PassOutcome::Settled)
    } else {
        let message = format!("Its subnet is checked once GCPCluster {} is ready.", infrastructure.name_any());
        (ConditionState::no(Reason::WaitingForCluster).unknown().saying(message), PassOutcome::Settled)
    };
    let message = format!("{} {}", ready.message, remarks(spec).join(" "));
    (ready.saying(message.trim()), outcome)
}

fn set_ready(status: &mut GCPMachineTemplateStatus, generation: Option<i64>, condition: ConditionState) {
    let (mut conditions, is_unchecked) = (status.conditions_for(generation), condition.status == Status::Unknown);
    conditions.set(Type::Ready, condition);
    // Machines can be made from a template that could not be checked.
    if is_unchecked {
        conditions.remove(Type::Stalled);
    }
}

/// Whether the network and the subnets of the present spec stand.
fn is_built(infrastructure: &GCPCluster) -> bool {
    if capi::is_externally_managed(infrastructure.meta()) {
        return infrastructure.status.as_ref().is_some_and(|status| status.ready);
    }
    readiness(infrastructure).is_some_and(|ready| ready.status == "True")
}

/// The cluster whose project and credentials the look-up uses.
fn cluster_of(context: &Context, template: &GCPMachineTemplate) -> Option<(Cluster, GCPCluster)> {
    let cluster = context.caches.cluster(template.meta(), capi::cluster_name(template.meta())?)?;
    let infrastructure = context.caches.infrastructure_of(&cluster)?;
    Some((cluster, infrastructure))
}
