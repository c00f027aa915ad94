//! `plimsoll plan`.

mod mermaid;
mod planner;
mod report;
mod text;
mod unplanned;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum, ValueHint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use self::mermaid::Mermaid;
use self::planner::Planner;
use self::report::Report;
use self::unplanned::Unplanned;
use super::live::{Live, LiveFlags, unless_forbidden};
use super::machines::pool_named_by;
use super::manifest::Manifests;
use super::output::{self, Format};
use super::target::{Kind, Query, Target};
use crate::report::ObjectPlan;
use crate::runtime::block_on;

/// As `kubectl diff` has them.
const DIFFERENCES: u8 = 1;
pub const FAILURE: u8 = 2;

#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    after_help = "Exit status: 0 if nothing differs, 1 if something does, 2 on an error."
)]
pub struct Options {
    /// A cluster, Service, GCPMachine or GCPMachinePool, as NAME, TYPE/NAME or TYPE NAME [default: all in the files or the namespace]
    #[arg(value_name = "NAME", num_args = 0..=2)]
    object: Vec<String>,
    /// Plan as if this file or folder were applied; - is standard input (repeatable)
    #[arg(long, short = 'f', value_name = "FILE", value_hint = ValueHint::AnyPath, conflicts_with = "all_namespaces")]
    filename: Vec<PathBuf>,
    /// Plan the files as new objects, with no cluster, cloud or credentials
    #[arg(long, requires = "filename")]
    offline: bool,
    /// Plan as if the objects were deleted
    #[arg(long, conflicts_with = "offline")]
    delete: bool,
    /// The form of the output
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    live: LiveFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
    Mermaid,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let query = Query::parse(&options.object)?;
    let query = query.as_ref();
    let report = if options.offline { block_on(offline(options, query)) } else { block_on(online(options, query)) }?;
    match options.output {
        Output::Text => Format::Text.print(&report)?,
        Output::Json => Format::Json.print(&report)?,
        Output::Yaml => Format::Yaml.print(&report)?,
        Output::Mermaid => output::print_plain(&Mermaid(&report).to_string())?,
    }
    let mut status = if report.plans.iter().any(ObjectPlan::has_differences) { DIFFERENCES } else { 0 };
    for ObjectPlan { target, error, .. } in &report.plans {
        if let Some(error) = error {
            output::complain(&format!("{target}: {error}"));
            status = FAILURE;
        }
    }
    Ok(status.into())
}

async fn offline(options: &Options, query: Option<&Query>) -> Result<Report> {
    let files = Manifests::read(&options.filename, &options.live.kube, "default")?;
    let mut plans = Vec::new();
    for target in choose(&files, query)?.iter().filter(|target| query.is_some() || files.wants_one(target)) {
        plans.push(planner::offline(&options.live.controller, &files, target));
    }
    let (unplanned, refused) = Unplanned::validate(&files, None, &plans).await?;
    plans.extend(refused);
    unless_empty(Report { plans, unplanned }, &files)
}

async fn online(options: &Options, query: Option<&Query>) -> Result<Report> {
    let live = Live::connect(&options.live).await?;
    let files = Manifests::read(&options.filename, &options.live.kube, live.client.default_namespace())?;
    let targets = match query {
        None if !options.filename.is_empty() => [choose(&files, None)?, edited_pools(&live, &files).await?].concat(),
        _ if !options.filename.is_empty() => choose(&files, query)?,
        Some(query) => vec![live.find(query).await?],
        None => live.all().await?,
    };
    let mut planner = Planner::new(&live, &files, options.delete.then(|| Time(Timestamp::now())))?;
    let mut plans = Vec::new();
    for target in &targets {
        if query.is_some() || planner.concerns_us(target).await? {
            plans.push(planner.plan(target).await);
        }
    }
    let (unplanned, refused) = if options.delete {
        (Unplanned::unvalidated(&files, &plans), Vec::new())
    } else {
        Unplanned::validate(&files, Some(&live), &plans).await?
    };
    plans.extend(refused);
    unless_empty(Report { plans, unplanned }, &files)
}

/// The files' GCPClusters and Services, or those that the query means.
fn choose(files: &Manifests, query: Option<&Query>) -> Result<Vec<Target>> {
    let Some(query) = query else {
        let planned = files.targets().filter(|target| matches!(target.kind, Kind::GCPCluster | Kind::Service));
        return Ok(planned.cloned().collect());
    };
    for kind in query.kinds() {
        let named = files.targets().filter(|target| (target.kind, &target.name) == (kind, &query.name));
        let chosen: Vec<Target> = named.filter_map(|target| files.planned_for(target)).collect();
        if !chosen.is_empty() {
            return Ok(chosen);
        }
    }
    bail!("the files have no {query}")
}

/// The pools that exist, and whose GCPMachinePool or MachinePool is in the files. A new one may need a new cluster.
async fn edited_pools(live: &Live<'_>, files: &Manifests) -> Result<Vec<Target>> {
    let named = files.other_objects().iter().filter_map(|body| pool_named_by(body, live.client.default_namespace()));
    let own = files.targets().filter(|target| target.kind == Kind::GCPMachinePool).cloned();
    let mut existing = Vec::new();
    for target in own.chain(named).collect::<BTreeSet<_>>() {
        let stored = live.get(&target).await.map(|stored| stored.map(|_| target).into_iter().collect());
        existing.extend(unless_forbidden(stored)?);
    }
    Ok(existing)
}

fn unless_empty(report: Report, files: &Manifests) -> Result<Report> {
    if !report.plans.is_empty() {
        return Ok(report);
    }
    let kinds = files.kinds();
    let found = if kinds.is_empty() { "they are empty".to_owned() } else { format!("they have {}", kinds.join(", ")) };
    let hint = if kinds.iter().any(|kind| kind == "ClusterClass" || kind == "Cluster") {
        "\nCluster API makes the GCPCluster of a ClusterClass itself. Plan that by name, once it exists."
    } else {
        ""
    };
    bail!("the files have no GCPCluster and no Service of type LoadBalancer; {found}{hint}")
}
