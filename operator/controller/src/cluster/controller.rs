//! When a GCPCluster is reconciled, and which pass it gets.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::runtime::{Config, Controller};
use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPCluster, GCPMachine, GCPMachinePoolMachine};
use plimsoll_gcp::cluster::Settings;

use super::related::{has_lost_access, is_member};
use super::{allow_list, deletion, health, provision, status};
use crate::capi::{self, Cluster};
use crate::conditions::{ConditionState, Reason, Type};
use crate::credentials;
use crate::kubernetes::{Guarded, Handle, Key, annotation, decoded, key_of};
use crate::provider::{Caches, Context, Contract};
use crate::reconciler::{PassError, PassOutcome, Periods, Reconcile, Reconciler, error_policy, reconcile};
use crate::record::annotations::ENDPOINT;
use crate::record::machine::{may_have_a_vm, recorded_group};
use crate::record::restored;

/// Runs until the manager stops, and the last pass has ended.
pub async fn run(context: Arc<Context>) {
    let Caches { gcp_clusters, gcp_machines, clusters, crd, .. } = &context.caches;
    let reconciler = Reconciler::new(&context, &gcp_clusters.store);
    health::export(&context);
    let controller = Controller::for_shared_stream(gcp_clusters.objects(), gcp_clusters.store.clone())
        .watches_shared_stream_with(
            clusters.changes(|cluster| Some(decoded(cluster)?.spec.without_endpoint())),
            reconciler.mapper(|context, cluster| owned_by(context, cluster, |_| true)),
            clusters.kind.clone(),
        )
        .watches_shared_stream_with(
            clusters.changes(|cluster| decoded(cluster)?.spec.control_plane_endpoint.clone()),
            reconciler.mapper(|context, cluster| owned_by(context, cluster, has_no_load_balancer)),
            clusters.kind.clone(),
        )
        .watches_shared_stream(
            gcp_machines.changes(backend_state),
            reconciler.mapper(|context, machine| hosting(context, machine, |cluster| !is_deleting(cluster))),
        )
        .watches_shared_stream(
            gcp_machines.changes(|machine| may_have_a_vm(&restored(decoded(machine)?)).then_some(())),
            reconciler.mapper(|context, machine| hosting(context, machine, is_deleting)),
        )
        .watches_shared_stream(
            gcp_machines.changes(|machine| allow_list::source_state(decoded(machine)?)),
            reconciler.mapper(|context, machine| hosting(context, machine, allow_list::needs_node_ips)),
        )
        .watches_shared_stream(
            pool_addresses(context.clone()),
            reconciler.mapper(|context, machine: &Guarded<GCPMachinePoolMachine>| {
                let cluster = capi::cluster_name(machine.meta()).unwrap_or_default();
                keys(&context.caches.gcp_clusters_in(machine.meta(), cluster), allow_list::needs_node_ips)
            }),
        )
        .watches_shared_stream(
            crd.changes(|crd| Some(Contract::of(&crd.metadata))),
            reconciler.mapper(|context, _| keys(&context.caches.gcp_clusters.store.state(), |_| true)),
        )
        .with_config(Config::default().concurrency(context.options.gcpcluster_concurrency))
        .graceful_shutdown_on(context.manager.stopped())
        // All kinds share `reconcile`. It calls `pass` below whenever work is due.
        .run(reconcile, error_policy, reconciler.clone())
        .for_each(|result| reconciler.forget_deleted(result));
    tokio::join!(controller, credentials::release_abandoned(&context, gcp_clusters));
}

impl Reconcile<GCPCluster> for Context {
    fn manages(&self, object: &GCPCluster) -> bool {
        self.is_in_our_shard(object)
    }

    async fn pass(&self, handle: &mut Handle<GCPCluster>) -> Result<PassOutcome, PassError> {
        handle.restore_record().await?;
        let metadata = handle.object.meta().clone();
        if capi::is_externally_managed(&metadata) {
            return deletion::disown(self, handle).await;
        }
        let cluster = self.caches.owning_cluster(&metadata);
        if capi::is_paused(&metadata, cluster.as_ref()) {
            handle.set_condition(Type::Paused, Some(ConditionState::yes(Reason::Paused)));
            return Ok(PassOutcome::Waiting);
        }
        if handle.is_deleting() {
            return Box::pin(deletion::pass(self, handle, cluster.as_ref())).await;
        }

        let (contract, spec) = (self.caches.contract(), handle.object.spec.clone());
        handle.report_soon(|status, generation| status::open(status, generation, &spec, contract)).await?;
        if let Some(cluster) = cluster {
            return provision::pass(self, handle, &cluster).await;
        }
        let waiting = ConditionState::no(Reason::WaitingForOwner)
            .saying("No Cluster owns this object yet. Create one whose spec.infrastructureRef names it.");
        let waiting =
            if handle.object.status.as_ref().is_some_and(status::has_served) { waiting.unknown() } else { waiting };
        handle.report(|status, generation| status::set_ready(status, generation, waiting)).await?;
        Ok(PassOutcome::Waiting)
    }

    async fn report(handle: &mut Handle<GCPCluster>, problem: &Problem) -> kube::Result<()> {
        let is_deleting = handle.is_deleting();
        let was_published = annotation(handle.object.meta(), ENDPOINT).is_some();
        handle
            .report_problem(problem, |status, generation| {
                if is_deleting {
                    status::deleting(status, generation, ConditionState::of(problem, false));
                } else {
                    status::refused(status, generation, problem, was_published || status::has_served(status));
                }
            })
            .await
    }

    fn periods(&self, object: &GCPCluster) -> Periods {
        let poll = health::needs_polls(self, object).then_some(self.options.poll_period);
        let mut periods = Periods { poll, ..Periods::of(&self.manager.options) };
        if allow_list::follows_nat(object) {
            periods.resync = periods.resync.min(self.options.poll_period);
        }
        periods
    }

    fn resync_group(&self, object: &GCPCluster) -> String {
        // A group has one period.
        let suffix = if allow_list::follows_nat(object) { "/nat" } else { "" };
        format!("{}{suffix}", object.spec.project)
    }

    async fn poll(&self, handle: &mut Handle<GCPCluster>) -> kube::Result<()> {
        health::poll(self, handle).await
    }
}

/// The machines of pools whose addresses change, from when pools are installed.
fn pool_addresses(context: Arc<Context>) -> impl Stream<Item = Arc<Guarded<GCPMachinePoolMachine>>> {
    let changes = async move {
        context.pools.wait().await.pool_machines.changes(|machine| {
            Some(decoded(machine)?.status.as_ref()?.addresses.clone()).filter(|addresses| !addresses.is_empty())
        })
    };
    stream::once(changes).flatten()
}

/// What a machine means for its cluster's instance groups and status. A healthy worker means nothing.
fn backend_state(machine: &Guarded<GCPMachine>) -> Option<impl PartialEq + use<>> {
    let machine = restored(decoded(machine)?);
    Some((recorded_group(machine.meta()), is_member(&machine), has_lost_access(&machine)))
        .filter(|state| *state != (None, false, false))
}

/// Such a cluster may take its endpoint from the Cluster.
fn has_no_load_balancer(cluster: &GCPCluster) -> bool {
    Settings::schemes(&cluster.spec).is_ok_and(<[_]>::is_empty)
}

fn is_deleting(cluster: &GCPCluster) -> bool {
    cluster.metadata.deletion_timestamp.is_some()
}

type Filter = fn(&GCPCluster) -> bool;

fn owned_by(context: &Context, cluster: &Guarded<Cluster>, filter: Filter) -> Vec<Key<GCPCluster>> {
    keys(&context.caches.gcp_clusters_in(cluster.meta(), &cluster.name_any()), filter)
}

fn hosting(context: &Context, machine: &Guarded<GCPMachine>, filter: Filter) -> Vec<Key<GCPCluster>> {
    let cluster = Caches::cluster_name_of(machine).unwrap_or_default();
    keys(&context.caches.gcp_clusters_in(machine.meta(), cluster), filter)
}

fn keys(clusters: &[Arc<Guarded<GCPCluster>>], filter: Filter) -> Vec<Key<GCPCluster>> {
    clusters.iter().filter_map(|cluster| decoded(cluster)).filter(|cluster| filter(cluster)).map(key_of).collect()
}
