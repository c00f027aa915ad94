//! The flags of `plimsoll services --cloud azure`. Those that cloud-provider-azure has keep their names.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{ArgAction, Args};
use plimsoll_azure::Config;
use plimsoll_azure::service::Scope;
use url::Url;

/// What a name of 80 characters leaves beside `-internal`.
const LONGEST_CLUSTER_NAME: usize = 71;

#[derive(Debug, Args)]
pub struct AzureOptions {
    /// The cluster's azure.json
    #[arg(long, value_name = "FILE", env = "PLIMSOLL_AZURE_CONFIG")]
    cloud_config: Option<PathBuf>,
    /// Names the load balancers, their pools of nodes, and public IPs
    #[arg(long, value_name = "NAME", default_value = "kubernetes", value_parser = cluster_name)]
    cluster_name: String,
    /// Also serve Services without a loadBalancerClass, in place of cloud-provider-azure's service controller
    #[arg(long, value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    default_class: bool,
    /// The instance metadata service, where a managed identity gets its tokens
    #[arg(
        long,
        value_name = "URL",
        env = "PLIMSOLL_AZURE_METADATA_ENDPOINT",
        default_value = "http://169.254.169.254/"
    )]
    pub azure_metadata_endpoint: Url,
}

impl AzureOptions {
    pub fn config(&self) -> Result<Config> {
        let path =
            self.cloud_config.as_ref().context("--cloud azure needs --cloud-config, or PLIMSOLL_AZURE_CONFIG")?;
        Config::load(path, &self.cluster_name).map_err(|fix| anyhow!("--cloud-config {}: {fix}", path.display()))
    }

    pub fn scope(&self) -> Scope {
        if self.default_class { Scope::AlsoClassless } else { Scope::OwnClass }
    }
}

fn cluster_name(text: &str) -> Result<String, String> {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let is_name = text.len() <= LONGEST_CLUSTER_NAME
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "._-".contains(c));
    let expected = || format!("expected up to {LONGEST_CLUSTER_NAME} letters and digits, with . _ or - between them");
    is_name.then(|| text.to_owned()).ok_or_else(expected)
}
