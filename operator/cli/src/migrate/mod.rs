//! `plimsoll migrate check`. It writes to neither Kubernetes nor the cloud.

mod adoption;
mod inventory;
mod report;
mod rollback;
mod support;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use futures::{StreamExt, stream};
use kube::Client;
use kube::api::ObjectMeta;

use self::inventory::{Inventory, Rivals};
use self::report::{Findings, Report, Severity};
use crate::google_flags::GoogleFlags;
use crate::kubectl::KubeFlags;
use crate::output::Format;
use crate::runtime::block_on;

/// A check shares the project's read quota with the provider that is running.
const OBJECTS_AT_ONCE: usize = 8;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show what a takeover from CAPG would adopt, hold and break, and change nothing.
    Check(Box<Options>),
}

#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    mut_arg("namespace", |flag| flag.help("Check only this namespace [default: all]")),
    after_help = "Exit status: 0 if nothing needs attention, 1 if something does, 2 on an error."
)]
pub struct Options {
    /// Check the way back instead: what CAPG would harm and leak, and which steps are left
    #[arg(long)]
    rollback: bool,
    /// The form of the output
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten, next_help_heading = "Kubernetes")]
    kube: KubeFlags,
    #[command(flatten)]
    google: GoogleFlags,
}

pub fn run(Command::Check(options): &Command) -> Result<ExitCode> {
    let report = block_on(check(options))?;
    options.output.print(&report)?;
    Ok(if report.concerns() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check(options: &Options) -> Result<Report> {
    let client = options.kube.connect().await?;
    let inventory = Inventory::read(&client, options.kube.namespace.as_deref()).await?;
    let access = options.google.access(&client)?;
    let Inventory { gcp_clusters, gcp_machines, gcp_pools, .. } = &inventory;
    let parts = if options.rollback {
        [
            rollback::installation(&client, &inventory).await?,
            each(gcp_clusters, |object| rollback::cluster(&access, &inventory, object)).await,
            gcp_machines.iter().map(|object| rollback::machine(&inventory, object)).collect(),
            gcp_pools.iter().map(rollback::pool).collect(),
        ]
    } else {
        let mut general = support::findings(&client, &inventory).await?;
        let rivals = rivals(&client, &inventory, options.kube.namespace.as_deref(), &mut general).await?;
        [
            general,
            each(gcp_clusters, |object| adoption::cluster(&access, &inventory, &rivals, object)).await,
            each(gcp_machines, |object| adoption::machine(&access, &inventory, &rivals, object)).await,
            each(gcp_pools, |object| adoption::pool(&access, &inventory, &rivals, object)).await,
        ]
    };
    Ok(parts.into_iter().flatten().collect())
}

/// CAPG's names leave out the namespace, so a check of one has to look at the others too.
async fn rivals(
    client: &Client,
    inventory: &Inventory,
    namespace: Option<&str>,
    findings: &mut Vec<Findings>,
) -> Result<Rivals> {
    let Some(namespace) = namespace else { return Ok(inventory.own_rivals()) };
    Ok(inventory.all_rivals(client).await?.unwrap_or_else(|| {
        let name = Some(namespace.to_owned());
        let metadata = ObjectMeta { namespace: name.clone(), name, ..ObjectMeta::default() };
        let message = "Objects in other namespaces may claim the same resources, and you may not list them. Have \
                       someone run the check who may.";
        findings.push(Findings::about("Namespace", &metadata).with(Severity::Unchecked, message));
        inventory.own_rivals()
    }))
}

async fn each<'a, K, F: Future<Output = Findings>>(objects: &'a [K], check: impl Fn(&'a K) -> F) -> Vec<Findings> {
    stream::iter(objects).map(check).buffered(OBJECTS_AT_ONCE).collect().await
}
