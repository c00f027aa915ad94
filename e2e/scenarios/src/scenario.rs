//! What the body of a scenario works with.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use plimsoll_sandbox::{ApiCall, ControlPlane, Launch, Operator, RefusingProxy};
use serde_json::json;
use tempfile::TempDir;

use crate::environment::Environment;
use crate::services::Loan;
use crate::{Cloud, Cluster, Manifest, Namespace};

/// A namespace, an emulator and an operator that belong to one test.
pub struct Scenario {
    // The operator is dropped first, so that it never sees the others go.
    pub(crate) operator: Option<Operator>,
    pub namespace: Namespace,
    pub cloud: Cloud,
    /// Changes to it take effect when the operator is next started.
    pub launch: Launch,
    pub(crate) proxy: RefusingProxy,
    pub(crate) dir: TempDir,
    pub(crate) environment: Arc<Environment>,
    pub(crate) _loan: Option<Loan>,
}

impl Scenario {
    pub fn plane(&self) -> &ControlPlane {
        &self.environment.plane
    }

    /// A folder for the scenario's own files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Runs kubectl in the scenario's namespace.
    pub async fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String> {
        self.plane().kubectl(&[&["--namespace", &self.namespace.name], arguments].concat(), input).await
    }

    /// Fits a manifest for [`Setup::watch_filter`](crate::Setup::watch_filter). Such an operator sees other tests'
    /// clusters, and would keep a network that one of them names, so the network gets a name of its own.
    pub fn watched(&self, manifest: Manifest) -> Manifest {
        manifest.watched_by(&self.namespace.name).network(json!({"name": self.namespace.name}))
    }

    pub async fn apply(&self, manifest: &Manifest) -> Result<Cluster> {
        self.namespace.apply_cluster(manifest).await
    }

    /// Applies a cluster and waits for `Ready`.
    pub async fn ready(&self, manifest: &Manifest) -> Result<Cluster> {
        let cluster = self.apply(manifest).await?;
        cluster.ready().await?;
        Ok(cluster)
    }

    /// Deletes the cluster, and checks that the cloud is empty as soon as it has gone.
    pub async fn delete_leaves_nothing(&self, cluster: &Cluster) -> Result<()> {
        cluster.remove().await?;
        self.cloud.expect_empty().await
    }

    /// The operator's writes to Kubernetes so far, those that changed nothing included.
    pub fn api_writes(&self) -> Result<Vec<ApiCall>> {
        Ok(self.launch.audit.calls()?.into_iter().filter(ApiCall::is_write).collect())
    }

    /// The sum of the series of a metric whose labels contain the text `labels`.
    pub async fn metric(&self, name: &str, labels: &str) -> Result<f64> {
        let address = self.operator.as_ref().context("the operator is not running")?.diagnostics;
        let reply = plimsoll_sandbox::loopback_client()?.get(format!("http://{address}/metrics")).send().await?;
        let page = reply.error_for_status()?.text().await?;
        let series = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(labels));
        Ok(series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }

    pub fn operator(&mut self) -> Result<&mut Operator> {
        self.operator.as_mut().context("the operator is not running")
    }

    /// What every run of the operator has logged.
    pub fn operator_log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.launch.log)?).into_owned())
    }

    /// Ends the operator as a crash would.
    pub fn kill_operator(&mut self) {
        self.operator = None;
    }

    /// Starts the operator, killing the one that runs, if any.
    pub async fn start_operator(&mut self) -> Result<()> {
        self.kill_operator();
        self.operator = Some(self.launch.start(&self.environment.plane).await?);
        Ok(())
    }
}
