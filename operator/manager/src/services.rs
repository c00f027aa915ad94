//! `plimsoll services`: its flags, and the choice of the cloud.

use std::sync::Arc;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use plimsoll_controller::google::{Access, CloudOptions, TrustOptions};
use plimsoll_controller::service::azure::{self, AzureOptions};
use plimsoll_controller::service::gcp::{self, CloudName, Enabled, Place, Workload};
use tokio::sync::Semaphore;

use crate::flags::Common;
use crate::shard::Shard;
use crate::{logging, process};

const LEASE: &str = "plimsoll-services";

pub fn run(ServiceOptions { place, enabled, workers, azure, common, typed }: ServiceOptions) -> Result<()> {
    logging::start(&common.logs);
    typed.suit(place.cloud)?;
    if place.cloud == CloudName::Azure {
        let config = azure.config()?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        return process::run(&common, LEASE, Shard::default(), async |manager| {
            Ok(azure::run(azure::Context::start(manager, azure, config).await?))
        });
    }
    let targets = place.check_has_targets();
    let (site, scope) = (place.site()?, enabled.scope()?);
    targets?;
    process::run(&common, LEASE, Shard::default(), async |manager| {
        let access = Access::new(&manager, common.cloud.clone(), TrustOptions::default())?;
        let caches = Workload::start(&manager, site, scope).await;
        let fast_builds = Semaphore::new(workers.fast_builds.into());
        Ok(gcp::run(Arc::new(gcp::Context { manager, caches, access, fast_builds }), workers.concurrent_service_syncs))
    })
}

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct ServiceOptions {
    // First, since reading a flag takes it out of the matches.
    #[command(flatten)]
    pub typed: Typed,
    #[command(flatten, next_help_heading = "The cluster, on Google Cloud")]
    pub place: Place,
    #[command(flatten, next_help_heading = "Which Services, on Google Cloud")]
    pub enabled: Enabled,
    #[command(flatten)]
    pub workers: Workers,
    #[command(flatten, next_help_heading = "Azure")]
    pub azure: AzureOptions,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub struct Workers {
    /// How many Services to work on at once; 0 is any number
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub concurrent_service_syncs: u16,
    /// How many new Services are built in the fastest order at once; further ones spare the rate quota
    // A hundred in three zones take 900 of a region's 1,500 writes a minute. Tests set it, to reach the other order.
    #[arg(long, value_name = "N", default_value_t = 100, hide = true)]
    pub fast_builds: u16,
}

/// The ids of the flags on the command line. Variables do not count, since one environment may serve both clouds.
#[derive(Debug)]
pub struct Typed(Vec<String>);

impl Typed {
    /// Refuses the flags of the other cloud.
    pub fn suit(&self, cloud: CloudName) -> anyhow::Result<()> {
        let none = Command::new("services");
        let others = match cloud {
            CloudName::Gcp => AzureOptions::augment_args(none),
            CloudName::Azure => {
                CloudOptions::augment_args(Enabled::augment_args(Place::augment_args(Workers::augment_args(none))))
            }
        };
        let typed = others.get_arguments().filter(|flag| self.0.iter().any(|id| flag.get_id() == id.as_str()));
        match typed.filter_map(clap::Arg::get_long).find(|flag| *flag != "cloud") {
            Some(flag) => anyhow::bail!("--{flag} does not apply with --cloud {cloud}; remove it"),
            None => Ok(()),
        }
    }
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().filter(|id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine));
        Ok(Self(ids.map(ToString::to_string).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}
