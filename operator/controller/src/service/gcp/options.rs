//! The flags of `plimsoll services --cloud gcp`. Those that GKE's controller has keep their names.

use anyhow::Context;
use clap::{ArgAction, Args, ValueEnum};
use plimsoll_gcp::service::{Scope, Site};

const EVERY_VM: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CloudName {
    Gcp,
    Azure,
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
