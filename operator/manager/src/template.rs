//! The GCPMachineTemplate controller. It says whether VMs can be made from a template, and what a node would offer, so
//! that an autoscaler can scale from zero.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use kube::{Resource, ResourceExt};
use plimsoll_crds::validation::{crd_schema, validate_create};
use plimsoll_crds::{GCPCluster, GCPMachineSpec, GCPMachineTemplate, GCPMachineTemplateStatus};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::machine::{TemplateCheck, remarks, zones_of};
use plimsoll_gcp::{Problem, Reason as Fault};
use serde_json::{Value, json};

use crate::access::Connection;
use crate::conditions::{Conditions, Finding, Reason, Status, Type};
use crate::context::Context;
use crate::control::{Cohort, Reconciler, Stop, Verdict};
use crate::kubernetes::capi::{self, Cluster};
use crate::kubernetes::{Handle, readiness};

const HOW_TO_EDIT: &str = "A template cannot be edited: for another spec, create one with a new name and refer to \
                           that, or change the Cluster's topology if a ClusterClass made this one.";
const NO_IMAGE: &str = "It names no image, so each machine looks for one by its Kubernetes version.";

static MACHINE_SCHEMA: LazyLock<Value> = LazyLock::new(|| crd_schema("GCPMachine"));

#[derive(Default)]
pub struct Controller;

impl Reconciler for Controller {
    type Object = GCPMachineTemplate;
    const NAME: &'static str = "gcpmachinetemplate";

    fn surroundings(context: &Context, object: &GCPMachineTemplate, hasher: &mut impl Hasher) {
        if let Some((cluster, infrastructure)) = cluster_of(context, object) {
            (cluster.spec, infrastructure.uid(), infrastructure.metadata.generation, is_built(&infrastructure))
                .hash(hasher);
        }
    }

    fn cohort(context: &Context, object: &GCPMachineTemplate) -> Cohort {
        cluster_of(context, object).map(|(_, infrastructure)| infrastructure.spec.project).unwrap_or_default()
    }

    async fn pass(&self, context: &Context, handle: &mut Handle<GCPMachineTemplate>) -> Result<Verdict, Stop> {
        // A ClusterClass's own templates belong to no cluster, and may hold placeholders.
        let Some((cluster, infrastructure)) = cluster_of(context, &handle.object) else { return Ok(Verdict::Waiting) };
        if capi::is_paused(handle.object.meta(), Some(&cluster)) {
            return Ok(Verdict::Waiting);
        }
        let spec = &handle.object.spec.template.spec;
        // A template's own rules let placeholders through.
        let faults = validate_create(&MACHINE_SCHEMA, json!({"spec": spec})).errors;
        let check = if faults.is_empty() {
            check_in_cloud(context, &infrastructure, spec).await?
        } else {
            let message = format!("The API server would refuse its GCPMachines: {}.", faults.join("; "));
            TemplateCheck { refusals: vec![Problem::invalid(message)], ..TemplateCheck::default() }
        };
        let (ready, verdict) = conclude(&check, &infrastructure, spec);
        handle
            .report(|status, generation| {
                if let Some((capacity, node_info)) = check.node {
                    (status.capacity, status.node_info) = (capacity, Some(node_info));
                }
                set_ready(status, generation, ready);
            })
            .await?;
        Ok(verdict)
    }

    /// Whatever ends a pass early is about the cluster or the way to the cloud, and shows nothing of the template.
    async fn report(handle: &mut Handle<GCPMachineTemplate>, problem: &Problem) -> kube::Result<()> {
        let ready = finding(Status::Unknown, problem.reason, problem.message.clone());
        handle.report(|status, generation| set_ready(status, generation, ready)).await
    }
}

async fn check_in_cloud(
    context: &Context,
    infrastructure: &GCPCluster,
    spec: &GCPMachineSpec,
) -> Result<TemplateCheck, Problem> {
    let (cluster, namespace) = (&infrastructure.spec, infrastructure.namespace().unwrap_or_default());
    Location::of(cluster).check()?;
    let compute = context.access.compute(&namespace, &Connection::of(cluster), &cluster.project).await?;
    let zones = zones_of(&compute, infrastructure, None).await?;
    Ok(TemplateCheck::run(&compute, cluster, zones, spec).await)
}

/// A template is looked at again whatever the outcome, since images and subnets come and go.
fn conclude(check: &TemplateCheck, infrastructure: &GCPCluster, spec: &GCPMachineSpec) -> (Finding, Verdict) {
    let may_yet_be_built = |problem: &&Problem| {
        matches!(problem.reason, Fault::NetworkNotFound | Fault::SubnetNotFound) && !is_built(infrastructure)
    };
    let refusals: Vec<&Problem> = check.refusals.iter().filter(|problem| !may_yet_be_built(problem)).collect();
    let doubts: Vec<&Problem> = check.doubts.iter().filter(|problem| !may_yet_be_built(problem)).collect();
    let text = |problems: &[&Problem]| problems.iter().map(|problem| &*problem.message).collect::<Vec<_>>().join(" ");
    let (ready, verdict) = if let Some(Problem { reason, .. }) = refusals.first() {
        (finding(Status::False, *reason, format!("{} {HOW_TO_EDIT}", text(&refusals))), Verdict::Failed(*reason))
    } else if let Some(Problem { reason, .. }) = doubts.first() {
        let message = format!("Not everything could be checked. {}", text(&doubts));
        (finding(Status::Unknown, *reason, message), Verdict::Failed(*reason))
    } else if check.refusals.is_empty() && check.doubts.is_empty() {
        let names_no_image = spec.image.is_none() && spec.image_family.is_none();
        (Finding::yes(Reason::Ready).saying(if names_no_image { NO_IMAGE } else { "" }), Verdict::Settled)
    } else {
        let message = format!("Its subnet is checked once GCPCluster {} is ready.", infrastructure.name_any());
        (
            Finding { status: Status::Unknown, ..Finding::no(Reason::WaitingForCluster) }.saying(message),
            Verdict::Settled,
        )
    };
    let message = format!("{} {}", ready.message, remarks(spec).join(" "));
    (ready.saying(message.trim()), verdict)
}

fn finding(status: Status, reason: Fault, message: String) -> Finding {
    Finding { status, reason: reason.into(), message }
}

fn set_ready(status: &mut GCPMachineTemplateStatus, generation: Option<i64>, finding: Finding) {
    let (mut conditions, is_unchecked) =
        (Conditions { list: &mut status.conditions, generation }, finding.status == Status::Unknown);
    conditions.set(Type::Ready, finding);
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
