//! Scenarios for `plimsoll services`, in which the API server is that of a workload cluster.

mod adoption;
mod balancer;
mod manifest;
pub(crate) mod nodes;
mod pool;
mod traffic;

use std::path::Path;

use anyhow::Result;
use plimsoll_sandbox::{Launch, Operator, Program};
use serde_json::json;

use crate::environment::Environment;
use crate::{Cloud, Namespace, PROJECT, REGION, Scenario, Setup};
pub use adoption::{ADOPT, IN_PLACE_OF_THE_MANAGER};
pub use balancer::Members;
pub(crate) use balancer::list;
pub use manifest::{Service, ServiceManifest};
pub use nodes::{NODE_TAG, Node};
pub(crate) use pool::Loan;
pub use traffic::{KubeProxy, ServiceClient};

/// The flags that a scenario starts with: internal Services, and external ones that opt in.
pub const BOTH_SIDES: [&str; 2] = ["--enable-l4-neg", "--enable-l4-netlb-neg"];

/// Runs a scenario of `plimsoll services` with the usual set-up.
pub fn services_scenario(body: impl AsyncFnOnce(&mut Scenario) -> Result<()>) -> Result<()> {
    Setup::services().run(body)
}

/// Another workload cluster in the scenario's project, with its own controller and a namespace of the same name.
pub struct Neighbour {
    operator: Option<Operator>,
    pub namespace: Namespace,
    _environment: Environment,
}

impl Neighbour {
    pub fn kill_operator(&mut self) {
        self.operator = None;
    }
}

impl Scenario {
    /// Starts the controller anew, with `flags` in place of those that it had.
    pub async fn restart_with(&mut self, flags: &[&str]) -> Result<()> {
        self.launch.arguments = flags.iter().map(|&flag| flag.to_owned()).collect();
        self.launch.arguments.push(format!("--namespace={}", self.namespace.name));
        self.start_operator().await
    }

    /// Deletes a Service while the controller is down, so that only its sweep can clean up.
    pub async fn delete_unseen(&mut self, service: &Service) -> Result<()> {
        self.kill_operator();
        service.patch(json!({"metadata": {"finalizers": null}})).await?;
        service.delete().await?;
        self.start_operator().await
    }

    pub async fn neighbour(&self) -> Result<Neighbour> {
        self.workload_cluster_with(&self.launch.arguments).await
    }

    /// The API server and the controller of a Cluster's workload cluster, which has no Nodes yet.
    pub async fn workload_cluster(&self, flags: &[&str]) -> Result<Neighbour> {
        self.workload_cluster_with(&BOTH_SIDES.iter().chain(flags).map(ToString::to_string).collect::<Vec<_>>()).await
    }

    async fn workload_cluster_with(&self, arguments: &[String]) -> Result<Neighbour> {
        let environment = Environment::for_services().await?;
        let namespace = Namespace::named(&environment.plane, self.namespace.name.clone()).await?;
        let mut launch = launch(&environment, &self.cloud, &self.launch.binary, environment.plane.dir()).await?;
        launch.arguments = arguments.to_vec();
        launch.variables.extend(self.proxy.variables());
        Ok(Neighbour { operator: Some(launch.start(&environment.plane).await?), namespace, _environment: environment })
    }
}

pub(crate) async fn launch(environment: &Environment, cloud: &Cloud, binary: &Path, dir: &Path) -> Result<Launch> {
    let mut launch = Launch::of(Program::Services, &environment.plane, &cloud.emulator, binary, dir).await?;
    let variables =
        [("PLIMSOLL_GCP_PROJECT", PROJECT), ("PLIMSOLL_GCP_REGION", REGION), ("PLIMSOLL_GCP_NODE_TAGS", NODE_TAG)];
    launch.variables.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    Ok(launch)
}
