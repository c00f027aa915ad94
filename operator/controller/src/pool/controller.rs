//! When a GCPMachinePool is reconciled, and which pass it gets.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::ObjectMeta;
use kube::runtime::{Config, Controller};
use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPCluster, GCPMachinePool, GCPMachinePoolMachine};

use super::members::{machine_presence, node_state};
use super::pace::Pace;
use super::related::{Related, Scope};
use super::{deletion, orphans, provision, status};
use crate::capi::{self, Cluster, Machine, MachinePool, POOL_NAME_LABEL};
use crate::conditions::{ConditionState, Reason, Type};
use crate::credentials;
use crate::kubernetes::{Guarded, Handle, Key, decoded, key, key_of, label};
use crate::machine::is_provisioned;
use crate::manager::Manager;
use crate::provider::{Caches, Context, PoolCaches};
use crate::reconciler::{PassError, PassOutcome, Periods, Reconcile, Reconciler, error_policy, reconcile};

const BETWEEN_LOOKS_FOR_CRDS: Duration = Duration::from_mins(1);

/// Runs until the manager stops, and the last pass has ended.
pub async fn run(context: Arc<Context>) {
    let Some(caches) = context.manager.stop.run_until_cancelled(installed(&context)).await else { return };
    let (PoolCaches { gcp_pools, pool_machines, machine_pools, .. }, Caches { gcp_clusters, clusters, machines, .. }) =
        (&**caches, &context.caches);
    let own_context = Arc::new(Pools { context: context.clone(), caches: caches.clone(), pace: Pace::default() });
    let reconciler = Reconciler::new(&own_context, &gcp_pools.store);
    let controller = Controller::for_shared_stream(gcp_pools.objects(), gcp_pools.store.clone())
        .watches_shared_stream_with(
            machine_pools.changes(machine_pool_state),
            reconciler.mapper(|_, pool| Vec::from_iter(decoded(pool).and_then(gcp_pool_of))),
            machine_pools.kind.clone(),
        )
        .watches_shared_stream(
            pool_machines.changes(|object| Some(object.meta().deletion_timestamp.is_some())),
            reconciler.mapper(|_, object: &Guarded<GCPMachinePoolMachine>| Vec::from_iter(owner_of(object.meta()))),
        )
        .watches_shared_stream_with(
            machines.changes(machine_state),
            reconciler.mapper(|this, machine| decoded(machine).map(|it| this.pools_of(it)).unwrap_or_default()),
            machines.kind.clone(),
        )
        .watches_shared_stream_with(
            clusters
                .changes(|cluster| decoded(cluster).map(|it| (it.spec.without_endpoint(), it.has_infrastructure()))),
            reconciler.mapper(|this, cluster: &Guarded<Cluster>| this.all_in(cluster.meta(), &cluster.name_any())),
            clusters.kind.clone(),
        )
        .watches_shared_stream(
            gcp_clusters.changes(|cluster| {
                let owner = capi::cluster_name(cluster.meta())?.to_owned();
                Some((owner, cluster.meta().generation, is_provisioned(decoded(cluster)?)))
            }),
            reconciler.mapper(|this, cluster: &Guarded<GCPCluster>| {
                this.all_in(cluster.meta(), capi::cluster_name(cluster.meta()).unwrap_or_default())
            }),
        )
        .with_config(Config::default().concurrency(context.options.gcpmachine_concurrency))
        .graceful_shutdown_on(context.manager.stopped())
        .run(reconcile, error_policy, reconciler.clone())
        .for_each(|result| reconciler.forget_deleted(result));
    tokio::join!(controller, credentials::release_abandoned(&context, gcp_pools), orphans::release(&context, caches));
}

/// Waits until the CRDs of pools and the rights to them are installed.
async fn installed(context: &Context) -> &Arc<PoolCaches> {
    if let Some(caches) = context.pools.get() {
        return caches;
    }
    tracing::info!("Machine pools are off until their CRDs and the operator's rights to them are installed");
    loop {
        tokio::time::sleep(BETWEEN_LOOKS_FOR_CRDS).await;
        if let Some(caches) = Box::pin(PoolCaches::start(&context.manager, &context.caches)).await {
            // Nothing else sets it.
            drop(context.pools.set(Arc::new(caches)));
            return context.pools.wait().await;
        }
    }
}

struct Pools {
    context: Arc<Context>,
    caches: Arc<PoolCaches>,
    pace: Pace,
}

impl AsRef<Manager> for Pools {
    fn as_ref(&self) -> &Manager {
        &self.context.manager
    }
}

impl Reconcile<GCPMachinePool> for Pools {
    fn manages(&self, object: &GCPMachinePool) -> bool {
        self.context.is_in_our_shard(object)
    }

    async fn pass(&self, handle: &mut Handle<GCPMachinePool>) -> Result<PassOutcome, PassError> {
        handle.restore_record().await?;
        let related = Related::of(&self.context, &self.caches, &handle.object);
        if related.is_paused(handle.object.meta()) {
            handle.set_condition(Type::Paused, Some(ConditionState::yes(Reason::Paused)));
            return Ok(PassOutcome::Waiting);
        }
        let scope = Scope { context: &self.context, caches: &self.caches, pace: &self.pace, related: &related };
        if handle.is_deleting() {
            return Box::pin(deletion::pass(scope, handle)).await;
        }
        match related.owners(&handle.object) {
            Ok(owners) => Box::pin(provision::pass(scope, handle, owners)).await,
            Err(waiting) => {
                handle.report(|status, generation| status::held_up(status, generation, waiting)).await?;
                Ok(PassOutcome::Waiting)
            }
        }
    }

    async fn report(handle: &mut Handle<GCPMachinePool>, problem: &Problem) -> kube::Result<()> {
        let is_deleting = handle.is_deleting();
        handle
            .report_problem(problem, |status, generation| {
                if is_deleting {
                    status::deleting(status, generation, ConditionState::of(problem, false));
                } else {
                    status::set_ready(status, generation, ConditionState::unplanned(problem, status.ready));
                }
            })
            .await
    }

    /// Whatever fails, a preempted VM has to be noticed in time.
    fn periods(&self, _: &GCPMachinePool) -> Periods {
        let Context { manager, options, .. } = &*self.context;
        let resync = options.poll_period.min(manager.options.sync_period);
        Periods { resync, max_backoff: resync.min(manager.options.max_backoff), max_wait: None, poll: None }
    }

    /// Pools share no reads.
    fn resync_group(&self, object: &GCPMachinePool) -> String {
        object.uid().unwrap_or_default()
    }

    fn forget(&self, key: &Key<GCPMachinePool>) {
        self.pace.forget(key);
    }
}

impl Pools {
    fn all_in(&self, near: &ObjectMeta, cluster: &str) -> Vec<Key<GCPMachinePool>> {
        self.caches.gcp_pools_in(near, cluster).iter().map(|pool| key_of(&**pool)).collect()
    }

    /// By way of its object, and of its MachinePool, since either may have gone.
    fn pools_of(&self, machine: &Machine) -> Vec<Key<GCPMachinePool>> {
        let object = self.caches.pool_machines.store.get(&key_of(machine));
        let pool =
            label(&machine.metadata, POOL_NAME_LABEL).and_then(|it| self.caches.machine_pool(&machine.metadata, it));
        object
            .and_then(|object| owner_of(object.meta()))
            .into_iter()
            .chain(pool.as_ref().and_then(gcp_pool_of))
            .collect()
    }
}

fn gcp_pool_of(pool: &MachinePool) -> Option<Key<GCPMachinePool>> {
    let name = pool.spec.template.spec.infrastructure_ref.name_if::<GCPMachinePool>()?;
    Some(key(pool.metadata.namespace.as_deref()?, name))
}

fn owner_of(object: &ObjectMeta) -> Option<Key<GCPMachinePool>> {
    Some(key(object.namespace.as_deref()?, PoolCaches::pool_of(object)?))
}

fn machine_pool_state(pool: &Guarded<MachinePool>) -> Option<impl PartialEq + use<>> {
    let pool = decoded(pool)?;
    Some((pool.spec.clone(), pool.is_deleting(), capi::is_paused(&pool.metadata, None), status::remark_on(pool)))
}

fn machine_state(machine: &Guarded<Machine>) -> Option<impl PartialEq + use<>> {
    let machine = decoded(machine)?;
    machine.spec.infrastructure_ref.name_if::<GCPMachinePoolMachine>()?;
    Some((machine_presence(machine), node_state(machine)))
}
