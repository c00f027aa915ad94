//! Starting a scenario, and ending it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

use anyhow::Result;
use cloudsim::{Config, Switches};
use futures::FutureExt;
use plimsoll_sandbox::kinds::CoreVersion;
use plimsoll_sandbox::{Launch, RefusingProxy};
use tempfile::TempDir;

use crate::environment::{Environment, operator_binary};
use crate::services::{self, BOTH_SIDES, Loan};
use crate::{Cloud, Namespace, Scenario};

/// With no periodic pass, a test shows that the operator reacts to the change itself.
const PERIODS: [(&str, &str); 2] = [("PLIMSOLL_POLL_PERIOD", "10m"), ("PLIMSOLL_MAX_BACKOFF", "500ms")];
/// [`Scenario::pass`] needs the log lines of this level.
const VERBOSITY: (&str, &str) = ("PLIMSOLL_VERBOSITY", "2");

/// Runs a scenario with the usual set-up.
pub fn scenario(body: impl AsyncFnOnce(&mut Scenario) -> Result<()>) -> Result<()> {
    Setup::default().run(body)
}

/// How a scenario differs from the usual.
pub struct Setup {
    cloud: Config,
    /// The operator's flag that keeps it away from other tests' objects. Its value is the namespace's name.
    scope_flag: &'static str,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    plane: Plane,
    /// What differs in the `azure.json`, if the operator serves Azure.
    pub(crate) azure: Option<serde_json::Value>,
}

enum Plane {
    Shared,
    Own(CoreVersion),
    WithoutClusterApi,
    RealClusterApi,
    LentWorkload,
    OwnWorkload,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            // Operations still overlap and finish in Google's order, but the longest takes under 0.1 s.
            cloud: Config { time_scale: 0.002, ..Config::default() },
            scope_flag: "--namespace",
            arguments: Vec::new(),
            variables: PERIODS
                .into_iter()
                .chain([VERBOSITY])
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            plane: Plane::Shared,
            azure: None,
        }
    }
}

impl Setup {
    /// Runs `plimsoll services` in place of the manager, against an API server that has no Nodes yet.
    pub fn services() -> Self {
        Self { arguments: BOTH_SIDES.map(String::from).into(), plane: Plane::LentWorkload, ..Self::default() }
    }

    /// Like [`Self::services`], for a scenario that leaves too much behind to pass its API server on.
    pub fn services_on_own_control_plane() -> Self {
        Self { plane: Plane::OwnWorkload, ..Self::services() }
    }

    /// Gives the operator a flag.
    pub fn flag(mut self, name: &str, value: &str) -> Self {
        self.arguments.push(format!("{name}={value}"));
        self
    }

    pub fn time_scale(mut self, scale: f64) -> Self {
        self.cloud.time_scale = scale;
        self
    }

    pub fn switches(mut self, switches: Switches) -> Self {
        self.cloud.switches = switches;
        self
    }

    /// Makes the operator watch every namespace, with the name of the scenario's own as its `--watch-filter`.
    pub fn watch_filter(mut self) -> Self {
        self.scope_flag = "--watch-filter";
        self
    }

    /// Starts an API server for this scenario alone, which takes seconds. It is for tests that change a CRD, or need
    /// a Cluster API that serves nothing newer than `core`.
    pub fn own_control_plane(mut self, core: CoreVersion) -> Self {
        self.plane = Plane::Own(core);
        self
    }

    /// Like [`Self::own_control_plane`], but nothing plays Cluster API. The scenario sets owner references itself.
    pub fn without_cluster_api(mut self) -> Self {
        self.plane = Plane::WithoutClusterApi;
        self
    }

    /// Leaves polls and backoff as they are shipped.
    pub fn default_periods(mut self) -> Self {
        self.variables.retain(|name, _| PERIODS.iter().all(|(period, _)| period != name));
        self
    }

    pub(crate) fn real_cluster_api(mut self) -> Self {
        self.plane = Plane::RealClusterApi;
        self
    }

    /// Runs `body`, then the checks that end every scenario. A failure prints what helps to explain it.
    pub fn run(self, body: impl AsyncFnOnce(&mut Scenario) -> Result<()>) -> Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut scenario = self.start().await?;
            let outcome = AssertUnwindSafe(async {
                body(&mut scenario).await?;
                scenario.closing_checks().await
            });
            let panic = match outcome.catch_unwind().await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) => {
                    report(&error);
                    Box::new(())
                }
                Err(panic) => panic,
            };
            eprintln!("{}", scenario.diagnosis().await);
            resume_unwind(panic)
        })
    }

    /// Makes sure that no other test uses the API server.
    pub(crate) fn alone(self) -> Self {
        if matches!(self.plane, Plane::Shared) { self.own_control_plane(CoreVersion::V1beta2) } else { self }
    }

    async fn start(self) -> Result<Scenario> {
        let mut scenario = self.without_operator().await?;
        scenario.start_operator().await?;
        Ok(scenario)
    }

    pub(crate) async fn without_operator(self) -> Result<Scenario> {
        let binary = operator_binary()?;
        let mut loan = None;
        let environment = match self.plane {
            Plane::LentWorkload => loan.insert(Loan::take().await?).environment.clone(),
            Plane::OwnWorkload => Arc::new(Environment::for_services().await?),
            Plane::Own(core) => Arc::new(Environment::start(core).await?),
            Plane::WithoutClusterApi => Arc::new(Environment::without_cluster_api().await?),
            Plane::Shared => Environment::shared()?.clone(),
            Plane::RealClusterApi => Environment::shared_with_cluster_api()?.clone(),
        };
        let namespace = Namespace::create(&environment.plane).await?;
        let cloud = Cloud::start(self.cloud).await?;
        let proxy = RefusingProxy::start().await?;
        let dir = TempDir::new_in(environment.plane.dir())?;

        let mut launch = match self.plane {
            Plane::LentWorkload | Plane::OwnWorkload => {
                services::launch(&environment, &cloud, binary, dir.path()).await?
            }
            _ => Launch::new(&environment.plane, &cloud.emulator, binary, dir.path()).await?,
        };
        launch.arguments = self.arguments;
        launch.arguments.push(format!("{}={}", self.scope_flag, namespace.name));
        if let Some(changes) = self.azure {
            crate::azure::prepare(&mut launch, &namespace, &cloud, changes).await?;
        }
        // Reading the machine's root certificates would be most of the cost of a start.
        launch.variables.insert("SSL_CERT_FILE".into(), environment.plane.certificate().display().to_string());
        launch.variables.extend(self.variables);
        launch.variables.extend(proxy.variables());

        Ok(Scenario { operator: None, namespace, cloud, launch, proxy, dir, environment, _loan: loan })
    }
}

/// Prints an error with only the test's own lines of its backtrace. The rest is a hundred frames of async runtime.
fn report(error: &anyhow::Error) {
    eprintln!("{error:#}");
    for frame in error.backtrace().to_string().lines().filter(|line| line.contains("tests/scenarios/")) {
        eprintln!("    {}", frame.trim());
    }
}
