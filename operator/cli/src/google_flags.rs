//! The flags that say where Google Cloud is, and what an object may ask for. Every command has them.

use anyhow::Result;
use clap::Args;
use kube::Client;
use plimsoll_controller::google::{Access, CloudOptions, TrustOptions};
use plimsoll_controller::manager::Manager;

pub const GOOGLE_HEADING: &str = "Google Cloud and trust";

#[derive(Debug, Args)]
pub struct GoogleFlags {
    #[command(flatten, next_help_heading = GOOGLE_HEADING)]
    cloud: CloudOptions,
    #[command(flatten, next_help_heading = GOOGLE_HEADING)]
    trust: TrustOptions,
}

impl GoogleFlags {
    pub fn access(&self, client: &Client) -> Result<Access> {
        Access::new(&Manager::for_command(client.clone()), self.cloud.clone(), self.trust.clone())
    }

    pub fn access_without_secrets(&self) -> Result<Access> {
        Access::without_secrets(self.cloud.clone(), self.trust.clone())
    }
}
