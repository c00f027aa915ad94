//! The flags of `plimsoll services`. Those that GKE's controller has keep their names.

use anyhow::Context;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use plimsoll_gcp::service::{Scope, Site};

use crate::azure::AzureOptions;
use crate::cli::{Cloud, Common};

const EVERY_VM: &str = "*";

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CloudName {
    Gcp,
    Azure,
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
                Cloud::augment_args(Enabled::augment_args(Place::augment_args(Workers::augment_args(none))))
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

#[derive(Debug, Args)]
pub struct Place {
    /// The cloud that the cluster runs in
    #[arg(long, help_heading = None)]
    pub cloud: CloudName,
    /// The project of the nodes and the load balancers
    #[arg(long, value_name = "ID", env = "PLIMSOLL_GCP_PROJECT")]
    project: Option<String>,
    /// The region of the nodes and the load balancers
    #[arg(long, value_name = "NAME", env = "PLIMSOLL_GCP_REGION")]
    region: Option<String>,
    /// The network of the nodes
    #[arg(long, value_name = "NAME", env = "PLIMSOLL_GCP_NETWORK", default_value = "default")]
    network: String,
    /// The subnet of the nodes [default: the network's name]
    #[arg(long, value_name = "NAME", env = "PLIMSOLL_GCP_SUBNET")]
    subnet: Option<String>,
    /// The project of a shared VPC [default: --project]
    #[arg(long, value_name = "ID", env = "PLIMSOLL_GCP_HOST_PROJECT")]
    host_project: Option<String>,
    /// A network tag of the nodes, for firewall rules to target (repeatable); '*' is every VM of the network
    #[arg(long, value_name = "TAG", env = "PLIMSOLL_GCP_NODE_TAGS", value_delimiter = ',')]
    node_tag: Vec<String>,
}

impl Place {
    /// A rule without targets would open the probed ports on other people's VMs too, so that takes a request.
    pub fn check_has_targets(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.node_tag.iter().any(|tag| !tag.is_empty()),
            "--cloud gcp needs --node-tag, or PLIMSOLL_GCP_NODE_TAGS: a network tag of the nodes, such as \
             CLUSTER-node, or '{EVERY_VM}' for firewall rules that cover every VM of the network"
        );
        Ok(())
    }

    /// The site, still without the cluster's id. An empty value counts as none, as a template leaves it.
    pub fn site(self) -> anyhow::Result<Site> {
        let Self { cloud: _, project, region, network, subnet, host_project, mut node_tag } = self;
        let project = project.context("--cloud gcp needs --project, or PLIMSOLL_GCP_PROJECT")?;
        let region = region.context("--cloud gcp needs --region, or PLIMSOLL_GCP_REGION")?;
        let or = |value: Option<String>, default: &str| {
            value.filter(|text| !text.is_empty()).unwrap_or_else(|| default.into())
        };
        node_tag.retain(|tag| !tag.is_empty());
        if node_tag == [EVERY_VM] {
            node_tag.clear();
        }
        let (subnet, host_project) = (or(subnet, &network), or(host_project, &project));
        let site =
            Site { cluster_id: String::new(), project, region, host_project, network, subnet, node_tags: node_tag };
        site.check()?;
        Ok(site)
    }
}

#[derive(Debug, Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of the command line")]
pub struct Enabled {
    /// Take on internal Services
    #[arg(long = "enable-l4-neg", value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    internal: bool,
    /// Take on external Services that opt in by annotation or class
    #[arg(long = "enable-l4-netlb-neg", value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    external_on_request: bool,
    /// Take on every new external Service; needs --enable-l4-netlb-neg
    #[arg(long = "enable-l4-netlb-neg-default", value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    external_by_default: bool,
    /// Leave new Services without a loadBalancerClass to the cloud controller manager
    #[arg(long = "require-load-balancer-class", value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    requires_class: bool,
}

impl Enabled {
    pub fn scope(self) -> anyhow::Result<Scope> {
        let Self { internal, external_on_request, external_by_default, requires_class } = self;
        anyhow::ensure!(
            external_on_request || !external_by_default,
            "--enable-l4-netlb-neg-default needs --enable-l4-netlb-neg; add that, or remove this"
        );
        anyhow::ensure!(
            !(requires_class && external_by_default),
            "--enable-l4-netlb-neg-default takes Services without a class; remove it, or --require-load-balancer-class"
        );
        if !internal && !external_on_request {
            tracing::warn!("No new Service will be taken on; pass --enable-l4-neg or --enable-l4-netlb-neg");
        }
        Ok(Scope { internal, external_on_request, external_by_default, requires_class })
    }
}
