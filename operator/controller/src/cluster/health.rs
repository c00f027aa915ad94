//! The health of the VMs behind a cluster's load balancers.

use futures::future::{try_join, try_join_all};
use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPCluster, GCPClusterStatus, LoadBalancerStatus, PortStatus, Scheme};
use plimsoll_gcp::Kind;
use plimsoll_gcp::cluster::{Layout, Location};
use plimsoll_gcp::compute::{Compute, Health};

use super::backends::summarise;
use super::related::has_members;

use crate::capi;
use crate::conditions::{self, ConditionState, HasConditions, Type};
use crate::kubernetes::{Handle, decoded};
use crate::metrics::Backends;
use crate::provider::Context;
use crate::record::cluster as record;

pub fn needs_polls(context: &Context, object: &GCPCluster) -> bool {
    let Some(status) = &object.status else { return false };
    let is_ours = !capi::is_externally_managed(object.meta()) && !conditions::is_true(&status.conditions, Type::Paused);
    let is_unknown = conditions::find(&status.conditions, Type::BackendsHealthy).is_some_and(|c| c.status == "Unknown");
    let has_backends = || status.load_balancers.iter().any(|lb| lb.total_backends > 0) || has_members(context, object);
    is_ours
        && object.meta().deletion_timestamp.is_none()
        && !status.load_balancers.is_empty()
        && (is_unknown || has_backends())
}

pub async fn poll(context: &Context, handle: &mut Handle<GCPCluster>) -> kube::Result<()> {
    let layout = record::layout_of(&handle.object, Location::of(&handle.object.spec));
    let reading = async {
        let compute = context.access.for_cluster(&handle.object, &layout.location).await?;
        read(&compute, &layout, &handle.object).await
    };
    let reading = reading.await;
    publish(handle, reading).await
}

/// Updates the counts at the end of a pass, which knows whether there is anything to ask about.
pub async fn refresh(
    handle: &mut Handle<GCPCluster>,
    compute: &Compute,
    layout: &Layout,
    has_members: bool,
) -> kube::Result<()> {
    let reading = if has_members { read(compute, layout, &handle.object).await } else { Ok(Vec::new()) };
    publish(handle, reading).await
}

/// The health behind one load balancer.
struct Reading {
    scheme: Scheme,
    api_server: Health,
    additional_ports: Vec<(u16, Health)>,
}

async fn read(compute: &Compute, layout: &Layout, object: &GCPCluster) -> Result<Vec<Reading>, Problem> {
    let balancers = object.status.iter().flat_map(|status| &status.load_balancers);
    let reads = balancers.map(|LoadBalancerStatus { scheme, ports, .. }| async move {
        let mut services = layout.port_services(&object.spec, *scheme);
        services.retain(|(port, _)| ports.contains(&(*port).into()));
        let additional = services.into_iter().map(|(port, id)| async move { Ok((port, compute.health(&id).await?)) });
        let api_server = layout.balancer_id(*scheme, Kind::BackendService);
        let (api_server, additional_ports) = try_join(compute.health(&api_server), try_join_all(additional)).await?;
        Ok(Reading { scheme: *scheme, api_server, additional_ports })
    });
    try_join_all(reads.collect::<Vec<_>>()).await
}

async fn publish(handle: &mut Handle<GCPCluster>, reading: Result<Vec<Reading>, Problem>) -> kube::Result<()> {
    handle
        .report(|status, generation| match reading {
            Ok(reading) => write(status, generation, &reading),
            Err(problem) => {
                status
                    .conditions_for(generation)
                    .set(Type::BackendsHealthy, ConditionState::of(&problem, true).unknown());
            }
        })
        .await
}

/// From now on, the metrics show the counts on the status of the clusters that this process looks after.
pub fn export(context: &Context) {
    let (store, filter) = (context.caches.gcp_clusters.store.clone(), context.options.watch_filter.clone());
    context.manager.metrics.read_backends_with(move || {
        let all = store.state_filter(|cluster| {
            capi::passes_filter(cluster.meta(), &filter) && !capi::is_externally_managed(cluster.meta())
        });
        all.iter().filter_map(|cluster| decoded(cluster)).flat_map(backends).collect()
    });
}

fn backends(cluster: &GCPCluster) -> impl Iterator<Item = Backends> {
    cluster.status.iter().flat_map(|status| &status.load_balancers).map(|balancer| Backends {
        namespace: cluster.namespace().unwrap_or_default(),
        name: cluster.name_any(),
        scheme: balancer.scheme.to_string(),
        healthy: balancer.healthy_backends,
        total: balancer.total_backends,
    })
}

fn write(status: &mut GCPClusterStatus, generation: Option<i64>, readings: &[Reading]) {
    let count = |number: usize| i32::try_from(number).unwrap_or(i32::MAX);
    let healthy = |health: &Health| count(health.values().filter(|healthy| **healthy).count());
    for balancer in &mut status.load_balancers {
        let reading = readings.iter().find(|reading| reading.scheme == balancer.scheme);
        balancer.total_backends = reading.map_or(0, |reading| count(reading.api_server.len()));
        balancer.healthy_backends = reading.map_or(0, |reading| healthy(&reading.api_server));
        let ports = reading.iter().flat_map(|reading| &reading.additional_ports);
        balancer.additional_ports = ports
            .map(|(port, health)| PortStatus { port: (*port).into(), healthy_backends: healthy(health) })
            .collect();
    }
    summarise(status, generation);
}
