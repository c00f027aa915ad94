//! What every pass of the Cluster API controllers can reach.

use std::sync::Arc;

use kube::Resource;
use plimsoll_engine::Observed;
use plimsoll_gcp::compute::Writer;
use plimsoll_gcp::{Id, Plan};
use tokio::sync::SetOnce;

use super::caches::Caches;
use super::options::ProviderOptions;
use super::pools::PoolCaches;
use super::turns::Turns;
use crate::capi::{self, Cluster};
use crate::google::{Access, Execution};
use crate::kubernetes::{Guarded, Watch};
use crate::manager::Manager;
use crate::reconciler::GroupSchedule;
use crate::record::Recorded;

pub struct Context {
    pub manager: Manager,
    pub options: ProviderOptions,
    pub caches: Caches,
    /// Empty while the CRDs or the role for pools are not installed.
    pub pools: SetOnce<Arc<PoolCaches>>,
    pub access: Access,
    /// When the clusters that are being deleted in each project next read it.
    pub deletions: GroupSchedule,
    /// The machines of a cluster that go together look for its Services' load balancers together.
    pub sightings: Turns,
}

impl Context {
    /// Starts the watches, and returns once each has listed its objects.
    pub async fn start(manager: Manager, options: ProviderOptions, access: Access) -> Self {
        let caches = Box::pin(Caches::start(&manager, &options.watch_filter)).await;
        let pools = SetOnce::new_with(Box::pin(PoolCaches::start(&manager, &caches)).await.map(Arc::new));
        Self {
            manager,
            options,
            caches,
            pools,
            access,
            deletions: GroupSchedule::default(),
            sightings: Turns::default(),
        }
    }

    pub fn is_in_our_shard(&self, object: &impl Resource) -> bool {
        capi::passes_filter(object.meta(), &self.options.watch_filter)
    }

    /// Runs the plan for as long as the object in `watch`, and its `cluster`, call for it. No write counts as a repair.
    pub fn execution<'a, K: Recorded>(
        &'a self,
        watch: &'a Watch<Guarded<K>>,
        cluster: Option<&'a Cluster>,
        plan: &'a Plan,
        observed: &'a Observed<Id>,
        writer: Writer<'a>,
    ) -> Execution<'a, impl Fn(&K) -> bool> {
        let is_current = self.caches.is_current(watch, cluster);
        Execution { manager: &self.manager, is_current, plan, observed, writer, is_repair: false }
    }
}

impl AsRef<Manager> for Context {
    fn as_ref(&self) -> &Manager {
        &self.manager
    }
}
