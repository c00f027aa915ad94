//! The steps of a cluster's pass that only read.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use kube::Resource;
use plimsoll_cloud::Problem;
use plimsoll_crds::{GCPCluster, GCPMachine, GCPMachinePoolMachine};
use plimsoll_gcp::assumed::Assumed;
use plimsoll_gcp::cluster::{Blueprint, IpRelease, Location, Neighbour, Record, Settings, Survey, Teardown};
use plimsoll_gcp::{Id, Mark};

use super::related::neighbours_among;
use super::teardown::TeardownPlan;
use super::{allow_list, cleanup, deletion, left_standing, provision, takeover};
use crate::capi::{self, Cluster};
use crate::google::{Access, Preview};
use crate::machine;
use crate::record::machine::recorded_group;
use crate::record::{Ownership, adoption, cluster as record};

const EXTERNALLY_MANAGED: &str = "It has the annotation cluster.x-k8s.io/managed-by, so the operator leaves it alone.";
const WITH_MACHINES: &str = "The VMs go, each with its disks, when the Cluster is deleted. A GCPCluster that is deleted by \
                             itself waits for them.";

/// A GCPCluster, and the objects that a pass over it looks at.
#[derive(Clone)]
pub struct ClusterScope {
    pub object: GCPCluster,
    pub cluster: Cluster,
    /// The GCPClusters of all namespaces.
    pub fleet: Vec<GCPCluster>,
    /// The Cluster's own.
    pub machines: Vec<GCPMachine>,
    pub pool_machines: Vec<GCPMachinePoolMachine>,
}

/// What happens to a cluster, in order. The first two stages are empty unless it is being deleted.
pub struct Stages {
    pub machines: Vec<Preview>,
    /// Of what the workload cluster's controllers built.
    pub cleanup: Option<Preview>,
    pub cluster: Preview,
}

impl ClusterScope {
    pub async fn preview(&self, access: &Access) -> Result<Preview, Problem> {
        self.preview_without(access, &BTreeSet::new()).await
    }

    /// `pools` has the deletions of its machine pools.
    pub async fn preview_in_stages(&self, access: &Access, pools: Vec<Preview>) -> Result<Stages, Problem> {
        let leaving = self.machines.iter().filter(|_| self.object.metadata.deletion_timestamp.is_some());
        let deletions = leaving.map(|object| machine::preview::deletion(access, object, &self.object));
        let machines: Vec<Preview> = try_join_all(deletions).await?.into_iter().flatten().chain(pools).collect();
        let gone = machines.iter().flat_map(|machine| machine.graphs.observed.ours()).map(|(id, _)| id.clone());
        let mut gone: BTreeSet<Id> = gone.collect();
        let mut cleanup = Box::pin(self.cleanup(access, &gone)).await?;
        gone.extend(cleanup.iter().flat_map(|cleanup| &cleanup.plan.actions).map(|action| action.target.clone()));
        let mut preview = self.preview_without(access, &gone).await?;
        preview.remarks.extend(cleanup.iter_mut().flat_map(|cleanup| cleanup.remarks.drain(..)));
        preview
            .remarks
            .extend(machines.iter().any(|machine| !machine.plan.actions.is_empty()).then(|| WITH_MACHINES.to_owned()));
        Ok(Stages { machines, cleanup, cluster: preview })
    }

    async fn cleanup(&self, access: &Access, vms: &BTreeSet<Id>) -> Result<Option<Preview>, Problem> {
        let Self { object, fleet, .. } = self;
        let is_going = object.metadata.deletion_timestamp.is_some() && object.has_finalizer();
        if !is_going || capi::is_externally_managed(object.meta()) {
            return Ok(None);
        }
        let Some(location) = deletion::built_in(object)? else { return Ok(None) };
        let mark = object.mark().ok().flatten().unwrap_or_else(|| object.stand_in_mark());
        cleanup::preview(access, object, fleet, &mark, &location, vms).await.map(Some)
    }

    async fn preview_without(&self, access: &Access, gone: &BTreeSet<Id>) -> Result<Preview, Problem> {
        let metadata = self.object.meta();
        if capi::is_externally_managed(metadata) {
            return Ok(Preview::nothing(EXTERNALLY_MANAGED));
        }
        if self.object.is_from_capg() {
            return Box::pin(self.after_takeover(access, gone)).await;
        }
        let mut preview = match metadata.deletion_timestamp {
            Some(_) => self.deletion_without(access, gone).await?,
            None => self.provision(access).await?,
        };
        if capi::is_paused(metadata, Some(&self.cluster)) {
            preview.remarks.push("It is paused, so nothing happens until that ends.".to_owned());
        }
        Ok(preview)
    }

    /// The settings of the first pass over the object.
    pub fn settings_as_new(&self) -> Result<Settings, Problem> {
        let mark = self.object.stand_in_mark();
        provision::settings(&self.object, &self.cluster, mark, Record::default())
    }

    /// The first pass over the object, in a cloud that has only what its spec relies on.
    pub fn preview_offline(&self) -> Result<Preview, Problem> {
        if capi::is_externally_managed(self.object.meta()) {
            return Ok(Preview::nothing(EXTERNALLY_MANAGED));
        }
        let settings = self.settings_as_new()?;
        let Assumed { survey, assumptions } = Survey::assume(&settings);
        let mut preview = self.plan(&settings, &survey)?;
        // How a made-up resource differs from the spec tells nobody anything.
        preview.remarks.retain(|remark| !survey.resources.keys().any(|id| remark.starts_with(&id.to_string())));
        preview.remarks.extend(assumptions);
        Ok(preview)
    }

    async fn after_takeover(&self, access: &Access, gone: &BTreeSet<Id>) -> Result<Preview, Problem> {
        let object = takeover::preview(access, &self.object, &self.cluster, &self.fleet).await?;
        let count = adoption::adopted(&object)?.ids().count();
        let mut preview = Self { object, ..self.clone() }.preview_without(access, gone).await?;
        preview.remarks.push(format!("First, {count} resources are adopted from CAPG, which changes none of them."));
        Ok(preview)
    }

    async fn provision(&self, access: &Access) -> Result<Preview, Problem> {
        let mark = self.object.mark()?.unwrap_or_else(|| self.object.stand_in_mark());
        let mut record = record::read(&self.object)?;
        if let Some(recorded) = record.location.as_ref().filter(|at| **at != Location::of(&self.object.spec)) {
            if record.endpoint.is_some()
                || !self.teardown(access, &mark, recorded, &BTreeSet::new()).await?.plan.actions.is_empty()
            {
                return Err(provision::cannot_move(recorded));
            }
            record = Record::default();
        }
        let mut settings = provision::settings(&self.object, &self.cluster, mark, record)?;
        let compute = access.for_cluster(&self.object, &settings.layout.location).await?;
        if settings.needs_node_ips() {
            let (machines, of_pools) = (Vec::from_iter(&self.machines), Vec::from_iter(&self.pool_machines));
            settings = settings.with_machine_ips(allow_list::public_ips(&compute, &machines, &of_pools).await?);
        }
        let mut preview = self.plan(&settings, &Survey::take(&compute, &settings).await?)?;
        if takeover::unapproved_changes(&self.object, &settings.mark, &preview.plan).is_some() {
            preview.remarks.push(adoption::advice(&settings.mark));
        }
        Ok(preview)
    }

    fn plan(&self, settings: &Settings, survey: &Survey) -> Result<Preview, Problem> {
        let promised: BTreeSet<Id> = self.machines.iter().filter_map(|m| recorded_group(m.meta())).collect();
        let blueprint = Blueprint::build(settings, survey, &self.neighbours(), &promised)?;
        let needed =
            blueprint.unmanaged_rules.iter().map(|rule| format!("Someone else has to create the firewall rule {rule}"));
        let kept = blueprint.hand_edits.iter().map(|edit| format!("A change made in the cloud is kept: {edit}"));
        let release = blueprint.ip_release.iter().map(IpRelease::advice);
        let release = release.chain(blueprint.waiting.map(|waiting| waiting.message));
        let release = release.chain(allow_list::ineffective_rule(settings).map(|condition| condition.message));
        let remarks =
            blueprint.remarks.into_iter().chain(needed).chain(kept).map(|remark| remark + ".").chain(release).collect();
        Ok(Preview { plan: blueprint.graphs.plan(&settings.mark)?, graphs: blueprint.graphs, remarks })
    }

    /// What deleting the object alone would do.
    pub async fn deletion(&self, access: &Access) -> Result<Preview, Problem> {
        self.deletion_without(access, &BTreeSet::new()).await
    }

    async fn deletion_without(&self, access: &Access, gone: &BTreeSet<Id>) -> Result<Preview, Problem> {
        let mark = self.object.mark()?.filter(|_| self.object.has_finalizer());
        let (Some(mark), Some(location)) = (mark, deletion::built_in(&self.object)?) else {
            return Ok(Preview::nothing("Nothing was built for it."));
        };
        self.teardown(access, &mark, &location, gone).await
    }

    async fn teardown(
        &self,
        access: &Access,
        mark: &Mark,
        location: &Location,
        gone: &BTreeSet<Id>,
    ) -> Result<Preview, Problem> {
        let TeardownPlan { teardown: Teardown { graphs, kept, .. }, plan, .. } =
            TeardownPlan::survey(access, &self.object, &self.neighbours(), mark, location, gone, None).await?;
        let remarks = kept.iter().flat_map(|(id, holders)| left_standing::because_of(id, holders)).map(|it| it + ".");
        Ok(Preview { plan, graphs, remarks: remarks.collect() })
    }

    fn neighbours(&self) -> Vec<Neighbour> {
        neighbours_among(self.fleet.iter(), &self.object)
    }
}
