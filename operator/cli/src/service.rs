//! Gathers a Service and the objects around it, from files and from the API server.

use anyhow::{Context as _, Result};
use k8s_openapi::api::core::v1::{Namespace, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use plimsoll_controller::manager::Manager;
use plimsoll_controller::service::gcp::{Context, Workload};
use plimsoll_controller::service::object::ServiceObject;
use plimsoll_gcp::service::{Scope, Site};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::json::items;
use super::live::{Live, list, plain};
use super::manifest::Manifests;
use super::target::Target;

/// The first of the usual range of node ports.
const STAND_IN_NODE_PORT: i32 = 30000;
/// Any will do. Azure's names are made from it.
const STAND_IN_UID: &str = "ffffffff-ffff-ffff-ffff-ffffffffffff";

/// What the controller for Google Cloud would know of a namespace's Services.
pub async fn context(live: &Live<'_>, site: Site, scope: Scope, namespace: &str) -> Result<Context> {
    let client = &live.client;
    let site = Site { cluster_id: cluster_id(client).await?, ..site };
    let (nodes, slices) = (Api::all(client.clone()), Api::namespaced(client.clone(), namespace));
    let (nodes, slices) = tokio::try_join!(list(&nodes, ""), list(&slices, ""))?;
    Ok(Context {
        manager: Manager::for_command(client.clone()),
        caches: Workload::snapshot(site, scope, nodes, slices),
        access: live.access()?,
        fast_builds: Semaphore::new(0),
    })
}

pub async fn cluster_id(client: &Client) -> Result<String> {
    let system = Api::<Namespace>::all(client.clone()).get("kube-system").await.map_err(plain);
    Ok(system.context("cannot read the namespace kube-system, whose UID names the cluster")?.uid().unwrap_or_default())
}

/// The Service once the files are applied, with stand-ins for what the API server would choose.
pub fn admit(files: &Manifests, target: &Target, stored: Option<&Value>) -> Result<(ServiceObject, Vec<String>)> {
    let (mut service, mut notes) = files.admit::<ServiceObject>(target, stored)?;
    let Service { metadata, spec, .. } = &mut service.0;
    metadata.uid.get_or_insert_with(|| STAND_IN_UID.to_owned());
    metadata.creation_timestamp.get_or_insert_with(|| Time(Timestamp::now()));
    let spec = spec.get_or_insert_default();
    let stored_ports = stored.map_or(&[][..], |stored| items(&stored["spec"]["ports"]));
    for port in spec.ports.iter_mut().flatten().filter(|port| port.node_port.unwrap_or(0) == 0) {
        let by_name = stored_ports.iter().find(|old| old["name"].as_str() == port.name.as_deref());
        let old = by_name.or_else(|| stored_ports.iter().find(|old| old["port"] == port.port));
        port.node_port = old.and_then(|old| old["nodePort"].as_i64()?.try_into().ok());
    }
    if (spec.type_.as_deref(), spec.external_traffic_policy.as_deref()) == (Some("LoadBalancer"), Some("Local"))
        && spec.health_check_node_port.unwrap_or(0) == 0
    {
        spec.health_check_node_port = Some(STAND_IN_NODE_PORT);
        notes.push(format!("{STAND_IN_NODE_PORT} stands in for the healthCheckNodePort that Kubernetes will choose."));
    }
    Ok((service, notes))
}

/// Only Azure's load balancers depend on node ports and on the UID. Returns notes on the stand-ins for both.
pub fn stand_in_node_ports(service: &mut Service) -> Vec<String> {
    let is_new = service.metadata.uid.as_deref() == Some(STAND_IN_UID);
    let mut notes =
        Vec::from_iter(is_new.then(|| "Names will differ, since they are made from the Service's UID.".to_owned()));
    let spec = service.spec.iter_mut().filter(|spec| spec.allocate_load_balancer_node_ports != Some(false));
    let ports = spec.flat_map(|spec| spec.ports.iter_mut().flatten()).filter(|port| port.node_port.unwrap_or(0) == 0);
    for (port, number) in ports.zip(STAND_IN_NODE_PORT + 1..) {
        port.node_port = Some(number);
        notes.push(format!("{number} stands in for the nodePort that Kubernetes will choose for port {}.", port.port));
    }
    notes
}

pub fn location(Site { project, region, network, .. }: &Site) -> String {
    format!("project {project}, region {region}, network {network}")
}
