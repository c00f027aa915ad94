//! Scenarios under the real Cluster API.

use std::sync::Arc;

use anyhow::{Context, Result};
use plimsoll_sandbox::{ClusterApi, ControlPlane, Launch, Operator, tools};
use serde_json::json;

use crate::environment::Environment;
use crate::{Namespace, Scenario, Setup, skipped};

/// Runs a scenario where `clusterctl init` has installed Cluster API and Plimsoll. Without Go, it reports a skip.
///
/// Cluster API's managers connect to every endpoint that is published, so the body must use loopback subnets only.
pub fn capi_scenario(body: impl AsyncFnOnce(&mut Scenario) -> Result<()>) -> Result<()> {
    if !tools::has_go() {
        skipped::test("Go is not installed");
        return Ok(());
    }
    Setup::default().real_cluster_api().run(body)
}

/// Another management cluster, with an operator of its own for the same cloud.
pub struct SecondCluster {
    _operator: Operator,
    pub launch: Launch,
    /// It has the name of the scenario's own namespace.
    pub namespace: Namespace,
    environment: Arc<Environment>,
}

impl SecondCluster {
    pub fn plane(&self) -> &ControlPlane {
        &self.environment.plane
    }
}

impl Scenario {
    pub fn cluster_api(&self) -> Result<&ClusterApi> {
        self.environment.cluster_api.as_ref().context("only a capi_scenario has the real Cluster API")
    }

    pub async fn clusterctl(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Result<String> {
        self.cluster_api()?.clusterctl(self.plane(), arguments, variables).await
    }

    pub async fn second_cluster(&self) -> Result<SecondCluster> {
        let environment = Arc::new(Environment::with_cluster_api().await?);
        let namespace = Namespace { name: self.namespace.name.clone(), client: environment.plane.client().await? };
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name}});
        environment.plane.kubectl(&["create", "-f", "-"], &manifest.to_string()).await?;

        let launch =
            Launch::new(&environment.plane, &self.cloud.emulator, &self.launch.binary, environment.plane.dir()).await?;
        Ok(SecondCluster { _operator: launch.start(&environment.plane).await?, launch, namespace, environment })
    }
}
