//! When a GCPMachine is reconciled, and which pass it gets.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::ObjectMeta;
use kube::runtime::{Config, Controller};
use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPCluster, GCPMachine};

use super::related::{Owners, Related, is_provisioned, peer};
use super::zones::Choices;
use super::{deletion, hook, provision, status, takeover};
use crate::capi::{self, Cluster, Machine, MachineSpec};
use crate::conditions::{ConditionState, Reason, Type};
use crate::credentials;
use crate::kubernetes::{Guarded, Handle, Key, decoded, key, key_of};
use crate::manager::Manager;
use crate::provider::{Caches, Context};
use crate::reconciler::{PassError, PassOutcome, Periods, Reconcile, Reconciler, error_policy, reconcile};
use crate::record::machine::{self as record};
use crate::record::{Ownership, adoption, restored};

/// Runs until the manager stops, and the last pass has ended.
pub async fn run(context: Arc<Context>) {
    let Caches { gcp_machines, gcp_clusters, machines, clusters, .. } = &context.caches;
    let own_context = Arc::new(Machines { context: context.clone(), zones: Choices::default() });
    let reconciler = Reconciler::new(&own_context, &gcp_machines.store);
    let controller = Controller::for_shared_stream(gcp_machines.objects(), gcp_machines.store.clone())
        .watches_shared_stream_with(
            machines.changes(machine_state),
            reconciler.mapper(|_, machine| Vec::from_iter(decoded(machine).and_then(gcp_machine_of))),
            machines.kind.clone(),
        )
        .watches_shared_stream_with(
            clusters.changes(cluster_state),
            reconciler.mapper(|this, cluster: &Guarded<Cluster>| this.all_in(cluster.meta(), &cluster.name_any())),
            clusters.kind.clone(),
        )
        .watches_shared_stream(
            gcp_clusters.changes(infrastructure_state),
            reconciler.mapper(|this, cluster| this.all_in(Resource::meta(cluster), owner_of(cluster))),
        )
        // Whether a control-plane machine may join or leave depends on its peers, and on the instance groups.
        .watches_shared_stream_with(
            machines.changes(|machine| decoded(machine).filter(|it| it.is_control_plane()).map(|it| peer(it, false))),
            reconciler.mapper(|this, machine: &Guarded<Machine>| {
                this.control_plane_in(machine.meta(), decoded(machine).map_or("", |it| &it.spec.cluster_name))
            }),
            machines.kind.clone(),
        )
        .watches_shared_stream(
            gcp_machines.changes(|machine| record::is_admitted(restored(decoded(machine)?).meta()).then_some(())),
            reconciler.mapper(Machines::peers_of),
        )
        .watches_shared_stream(
            gcp_clusters.changes(|cluster| {
                Some(decoded(cluster)?.status.as_ref()?.network.as_ref()?.api_server_instance_groups.clone())
            }),
            reconciler.mapper(|this, cluster| this.control_plane_in(Resource::meta(cluster), owner_of(cluster))),
        )
        .with_config(Config::default().concurrency(context.options.gcpmachine_concurrency))
        .graceful_shutdown_on(context.manager.stopped())
        .run(reconcile, error_policy, reconciler.clone())
        .for_each(|result| reconciler.forget_deleted(result));
    tokio::join!(controller, credentials::release_abandoned(&context, gcp_machines));
}

struct Machines {
    context: Arc<Context>,
    zones: Choices,
}

impl AsRef<Manager> for Machines {
    fn as_ref(&self) -> &Manager {
        &self.context.manager
    }
}

impl Reconcile<GCPMachine> for Machines {
    fn manages(&self, object: &GCPMachine) -> bool {
        self.context.is_in_our_shard(object)
    }

    async fn pass(&self, handle: &mut Handle<GCPMachine>) -> Result<PassOutcome, PassError> {
        let context = &*self.context;
        handle.restore_record().await?;
        let related = Related::of(context, &handle.object);
        if capi::is_paused(handle.object.meta(), related.cluster.as_ref()) {
            handle.set_condition(Type::Paused, Some(ConditionState::yes(Reason::Paused)));
            return Ok(PassOutcome::Waiting);
        }
        record::restore_provider_id(handle, related.machine.as_ref()).await?;
        if handle.is_deleting() {
            return Box::pin(deletion::pass(context, handle, &related)).await;
        }
        // Whatever else fails below, this must not keep a Machine from going.
        if let Some(machine) = &related.machine {
            hook::release_if_pointless(context, machine, related.cluster.as_ref()).await?;
        }
        let waiting = match &related {
            Related { machine: Some(machine), cluster: Some(cluster), infrastructure: Some(infrastructure) } => {
                if handle.object.is_from_capg() {
                    credentials::hold_for_machine(context, handle, Some(infrastructure)).await?;
                }
                takeover::adopt(context, handle, &related).await?;
                return provision::pass(context, &self.zones, handle, Owners { machine, cluster, infrastructure })
                    .await;
            }
            Related { machine: None, .. } => ConditionState::no(Reason::WaitingForOwner)
                .saying("No Machine owns this object yet. Create one whose spec.infrastructureRef names it."),
            Related { .. } => ConditionState::no(Reason::WaitingForCluster)
                .saying("The Machine's Cluster, or the GCPCluster that it names, does not exist."),
        };
        provision::wait(handle, waiting).await
    }

    async fn report(handle: &mut Handle<GCPMachine>, problem: &Problem) -> kube::Result<()> {
        let (is_deleting, has_a_vm) = (handle.is_deleting(), handle.object.spec.provider_id.is_some());
        handle
            .report_problem(problem, |status, generation| {
                if is_deleting {
                    status::deleting(status, generation, ConditionState::of(problem, false));
                } else {
                    status::held_up(status, generation, status::unplanned(problem, has_a_vm));
                }
            })
            .await
    }

    fn periods(&self, object: &GCPMachine) -> Periods {
        let Context { manager, options, caches, .. } = &*self.context;
        let resync = options.poll_period.min(manager.options.sync_period);
        // Whatever fails, a VM that stops and a hook that is overdue have to be noticed in time.
        let holds_hook = caches.owning_machine(object.meta()).is_some_and(|it| it.is_deleting() && hook::is_on(&it));
        let max_backoff = if holds_hook || object.spec.provider_id.is_some() { resync } else { Duration::MAX };
        let max_backoff = max_backoff.min(manager.options.max_backoff);
        Periods { resync, max_backoff, max_wait: holds_hook.then_some(resync), poll: None }
    }

    fn resync_group(&self, object: &GCPMachine) -> String {
        Related::of(&self.context, object).infrastructure.map(|cluster| cluster.spec.project).unwrap_or_default()
    }

    fn forget(&self, key: &Key<GCPMachine>) {
        self.zones.forget(key);
    }
}

impl Machines {
    fn all_in(&self, near: &ObjectMeta, cluster: &str) -> Vec<Key<GCPMachine>> {
        self.context.caches.gcp_machines_in(near, cluster).iter().map(|machine| key_of(&**machine)).collect()
    }

    fn control_plane_in(&self, near: &ObjectMeta, cluster: &str) -> Vec<Key<GCPMachine>> {
        self.context.caches.control_plane_of(near, cluster).iter().filter_map(gcp_machine_of).collect()
    }

    fn peers_of(&self, machine: &Guarded<GCPMachine>) -> Vec<Key<GCPMachine>> {
        let mut all = self.control_plane_in(machine.meta(), Caches::cluster_name_of(machine).unwrap_or_default());
        all.retain(|peer| peer.name != machine.name_any());
        all
    }
}

fn gcp_machine_of(machine: &Machine) -> Option<Key<GCPMachine>> {
    Some(key(machine.metadata.namespace.as_deref()?, machine.spec.infrastructure_ref.name_if::<GCPMachine>()?))
}

fn owner_of(cluster: &Guarded<GCPCluster>) -> &str {
    capi::owner(cluster.meta(), "Cluster").or_else(|| Caches::cluster_name_of(cluster)).unwrap_or_default()
}

/// The provider id is a copy of ours, and no reason for another pass.
fn machine_state(machine: &Guarded<Machine>) -> Option<impl PartialEq + use<>> {
    let machine = decoded(machine)?;
    Some((MachineSpec { provider_id: None, ..machine.spec.clone() }, machine.is_deleting(), hook::is_on(machine)))
}

fn cluster_state(cluster: &Guarded<Cluster>) -> Option<impl PartialEq + use<>> {
    decoded(cluster).map(|it| (it.spec.without_endpoint(), it.is_deleting(), it.has_infrastructure()))
}

fn infrastructure_state(cached: &Guarded<GCPCluster>) -> Option<impl PartialEq + use<>> {
    let cluster = restored(decoded(cached)?);
    let metadata = cluster.meta();
    let takeover = [cluster.is_from_capg(), adoption::is_approved(metadata), adoption::awaits_verification(&*cluster)];
    Some((owner_of(cached).to_owned(), metadata.generation, is_provisioned(&cluster), takeover))
}
