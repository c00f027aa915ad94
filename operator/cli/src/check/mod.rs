//! `plimsoll check`.

mod cluster;
pub(crate) mod gcloud;
mod input;
mod permissions;
mod quotas;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{Args, ValueHint};
use plimsoll_controller::google::Access;
use url::Url;

use self::input::{Input, Place};
use self::quotas::Totals;
use self::report::Report;
use crate::google_flags::{GOOGLE_HEADING, GoogleFlags};
use crate::kubectl::KubeFlags;
use crate::manifest::Manifests;
use crate::output::Format;

#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    after_help = "Exit status: 0 if all checks hold, 1 if one fails or could not be made, 2 on an error."
)]
pub struct Options {
    /// The project's id. The files may not contradict it
    #[arg(long, value_name = "ID", required_unless_present = "filename")]
    project: Option<String>,
    /// The region. The files may not contradict it
    #[arg(long, value_name = "NAME", required_unless_present = "filename")]
    region: Option<String>,
    /// Check for the clusters in this file or folder; - is standard input (repeatable) [default: a sample cluster]
    #[arg(long, short = 'f', value_name = "FILE", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// The sample cluster's network [default: a new one]
    #[arg(long, value_name = "NAME", conflicts_with = "filename")]
    network: Option<String>,
    /// The sample cluster's boot image, such as projects/PROJECT/global/images/NAME
    #[arg(long, value_name = "LINK", conflicts_with = "filename")]
    image: Option<String>,
    /// The form of the output
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten, next_help_heading = "Kubernetes, to read the Secret of a credentialsRef")]
    kube: KubeFlags,
    /// Use your own Google credentials, even for a cluster that has a credentialsRef
    #[arg(long, help_heading = GOOGLE_HEADING)]
    own_credentials: bool,
    /// The IAM API, which is asked about the VMs' service accounts
    #[arg(long, value_name = "URL", env = "PLIMSOLL_IAM_ENDPOINT", help_heading = GOOGLE_HEADING)]
    #[arg(default_value = "https://iam.googleapis.com/")]
    iam_endpoint: Url,
    #[command(flatten)]
    google: GoogleFlags,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut inputs = read(options)?;
    if options.own_credentials {
        for input in &mut inputs {
            input.scope.object.spec.credentials_ref = None;
        }
    }
    let report = crate::runtime::block_on(async {
        let access = access(options, &inputs).await?;
        let (mut clusters, mut totals) = (Vec::new(), Totals::default());
        for input in &inputs {
            let checked = cluster::check(&access, &options.iam_endpoint, input, &mut totals).await;
            clusters.push(checked.with_context(|| input.target.to_string())?);
        }
        Ok(Report::new(clusters))
    })?;
    options.output.print(&report)?;
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(options: &Options) -> Result<Vec<Input>> {
    let place = Place { project: options.project.as_deref(), region: options.region.as_deref() };
    if options.filename.is_empty() {
        return Ok(vec![Input::sample(place, options.network.as_deref(), options.image.clone())?]);
    }
    Input::all_in(&Manifests::read(&options.filename, &options.kube, "default")?, place)
}

/// Before the first cluster there may be no management cluster either, so one is used only for a Secret.
async fn access(options: &Options, inputs: &[Input]) -> Result<Access> {
    let Some(input) = inputs.iter().find(|input| input.scope.object.spec.credentials_ref.is_some()) else {
        return options.google.access_without_secrets();
    };
    let client = options.kube.connect().await.with_context(|| {
        format!("{} has a credentialsRef; to check your own credentials instead, pass --own-credentials", input.target)
    })?;
    options.google.access(&client)
}
