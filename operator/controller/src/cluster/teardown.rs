//! The look at the cloud that comes before a deletion, a move, or the preview of either.

use std::collections::BTreeSet;

use plimsoll_cloud::Problem;
use plimsoll_crds::GCPCluster;
use plimsoll_gcp::cluster::{Location, Neighbour, Survey, Teardown};
use plimsoll_gcp::compute::{Compute, Unfinished};
use plimsoll_gcp::{Id, Mark, Plan};
use tokio::time::Instant;

use crate::google::Access;
use crate::record::cluster as record;

pub struct TeardownPlan {
    pub compute: Compute,
    pub unfinished: Unfinished,
    pub teardown: Teardown,
    pub plan: Plan,
}

impl TeardownPlan {
    /// Observes `location`, and plans to remove whatever the cluster has there once `gone` has been deleted. A preview
    /// takes that for granted of the VMs. Reads that others have begun `since` will do.
    pub async fn survey(
        access: &Access,
        object: &GCPCluster,
        neighbours: &[Neighbour],
        mark: &Mark,
        location: &Location,
        gone: &BTreeSet<Id>,
        since: Option<Instant>,
    ) -> Result<Self, Problem> {
        let spec = &object.spec;
        let compute = access.for_cluster(object, location).await?;
        let layout = record::layout_of(object, location.clone());
        let record = record::for_teardown(object)?;
        let survey =
            Survey::take_for_teardown(&compute.as_of(since), spec, &layout, mark, &record, neighbours, gone).await?;
        let teardown = Teardown::build(spec, location, mark, &survey, neighbours);
        let plan = teardown.graphs.plan(mark)?;
        Ok(Self { compute, unfinished: survey.into_unfinished(), teardown, plan })
    }
}
