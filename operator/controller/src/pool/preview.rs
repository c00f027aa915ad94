//! The steps of a pool's pass that only read.

use plimsoll_cloud::Problem;
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::pool::{self, Goal, Launch, Mode, Record, Settings, Survey, Vm};
use plimsoll_gcp::{Id, Mark};

use super::demand_of;
use super::takeover::Candidate;
use crate::google::{Access, Preview};
use crate::record::Ownership;
use crate::record::pool::{self as record, PoolLocation};

/// The plan for a pool's templates and groups, and what follows from that for its VMs.
pub struct PoolPreview {
    pub resources: Preview,
    /// The one in which it grows.
    pub group: Id,
    pub goal: Goal,
    pub up_to_date: Vec<Vm>,
    pub outdated: Vec<Vm>,
}

/// `candidate` has to have its MachinePool and its GCPCluster.
pub async fn provision(access: &Access, candidate: Candidate<'_>) -> Result<PoolPreview, Problem> {
    let Some((machine_pool, cluster)) = candidate.machine_pool.zip(candidate.infrastructure) else {
        return Err(Problem::invalid(
            "Nothing is built until it has a MachinePool, and that a Cluster with a GCPCluster.",
        ));
    };
    let (compute, mark, mut record) = connect(access, candidate).await?;
    let demand = demand_of(machine_pool);
    let settings = Settings::new(&candidate.object.spec, demand, candidate.cluster_name, cluster, &mark);
    settings.check()?;
    record.resources.extend([settings.template.clone(), settings.group.clone()]);
    let survey = Box::pin(Survey::take(&compute, &mark, &record, candidate.cluster_name)).await?;
    let mut launch = None;
    if survey.lacks_resources(&settings) {
        launch = Some(Box::pin(Launch::prepare(&compute, &settings, &survey, b"unread".to_vec())).await?);
    }
    let graphs = pool::build(&settings, &survey, launch.as_ref());
    let remarks = [
        (candidate.object.is_from_capg(), "First, its group is adopted from CAPG, which changes no VM."),
        (settings.demand.bootstrap_secret.is_empty(), "The template gets another name once there is bootstrap data."),
    ];
    let remarks = remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark.to_owned()).collect();
    let (up_to_date, outdated) =
        survey.vms.values().cloned().partition(|vm| survey.is_up_to_date(vm, &settings, &record));
    Ok(PoolPreview {
        resources: Preview { plan: graphs.plan(&mark)?, graphs, remarks },
        group: settings.group.clone(),
        goal: settings.goal(Mode::Roll),
        up_to_date,
        outdated,
    })
}

pub async fn deletion(access: &Access, candidate: Candidate<'_>) -> Result<Preview, Problem> {
    if !record::may_have_resources(candidate.object) {
        return Ok(Preview::nothing("Nothing was built for it."));
    }
    let (compute, mark, record) = connect(access, candidate).await?;
    let graphs = pool::teardown(&Box::pin(Survey::take(&compute, &mark, &record, candidate.cluster_name)).await?);
    let remarks = vec!["Each Node is drained before its VM is deleted.".to_owned()];
    Ok(Preview { plan: graphs.plan(&mark)?, graphs, remarks })
}

async fn connect(access: &Access, candidate: Candidate<'_>) -> Result<(Compute, Mark, Record), Problem> {
    let object = candidate.object;
    let (mark, site, record) = if object.is_from_capg() {
        candidate.examine(access, &[]).await?
    } else {
        let of_cluster = candidate.infrastructure.map(|cluster| PoolLocation::of(&cluster.spec));
        let site =
            of_cluster.or(record::site(&object.metadata)?).ok_or_else(|| Problem::invalid("It has no GCPCluster."))?;
        let record = record::read(object, &site)?;
        (object.mark()?.unwrap_or_else(|| object.stand_in_mark()), site, record)
    };
    Ok((access.compute(&mark.namespace, &site.connection, &site.project).await?, mark, record))
}
