//! What the tests of one process share. Each part starts on first use.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::thread;

use anyhow::{Result, anyhow};
use plimsoll_sandbox::kinds::CoreVersion;
use plimsoll_sandbox::{ClusterApi, ControlPlane, StandIn, tools};
use tokio::runtime::{Builder, Runtime};
use uuid::Uuid;

/// A control plane with Plimsoll's configuration, and either the stand-in for Cluster API or the real one.
pub(crate) struct Environment {
    _stand_in: Option<StandIn>,
    pub cluster_api: Option<ClusterApi>,
    pub core: CoreVersion,
    pub plane: ControlPlane,
}

/// An environment that outlives every test's runtime, and so has its own.
type Shared = LazyLock<Result<(Arc<Environment>, Runtime)>>;

impl Environment {
    pub async fn start(core: CoreVersion) -> Result<Self> {
        let plane = empty_control_plane().await?;
        plane.install_plimsoll().await?;
        Ok(Self { _stand_in: Some(StandIn::start(&plane, core).await?), cluster_api: None, core, plane })
    }

    /// Cluster API's kinds exist, and nothing acts on them.
    pub async fn without_cluster_api() -> Result<Self> {
        Ok(Self { _stand_in: None, ..Self::start(CoreVersion::V1beta2).await? })
    }

    pub async fn with_cluster_api() -> Result<Self> {
        let plane = empty_control_plane().await?;
        let cluster_api = Some(ClusterApi::start(&plane, plane.dir()).await?);
        Ok(Self { _stand_in: None, cluster_api, core: CoreVersion::V1beta2, plane })
    }

    /// A workload cluster: no CRDs, and only the role of `plimsoll services`.
    pub async fn for_services() -> Result<Self> {
        let plane = empty_control_plane().await?;
        plane.install_services().await?;
        Ok(Self { _stand_in: None, cluster_api: None, core: CoreVersion::V1beta2, plane })
    }

    pub fn shared() -> Result<&'static Arc<Self>> {
        static ENVIRONMENT: Shared = LazyLock::new(|| on_own_runtime(Environment::start(CoreVersion::V1beta2)));
        started(&ENVIRONMENT)
    }

    pub fn shared_with_cluster_api() -> Result<&'static Arc<Self>> {
        static ENVIRONMENT: Shared = LazyLock::new(|| on_own_runtime(Environment::with_cluster_api()));
        started(&ENVIRONMENT)
    }
}

async fn empty_control_plane() -> Result<ControlPlane> {
    let dir = env::temp_dir().join(format!("plimsoll-{}", Uuid::new_v4()));
    ControlPlane::start(&dir, &dir).await
}

pub(crate) fn on_own_runtime(
    environment: impl Future<Output = Result<Environment>> + Send + 'static,
) -> Result<(Arc<Environment>, Runtime)> {
    let start = || {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok((Arc::new(runtime.block_on(environment)?), runtime))
    };
    // A runtime can only be entered where no other is current.
    thread::spawn(start).join().unwrap_or_else(|_| Err(anyhow!("its thread panicked")))
}

fn started(shared: &'static Shared) -> Result<&'static Arc<Environment>> {
    shared
        .as_ref()
        .map(|(environment, _)| environment)
        .map_err(|error| anyhow!("the control plane did not start: {error:#}"))
}

/// The process's API server, for tests that need no operator. [`Namespace::create`](crate::Namespace::create) gives
/// such a test a place of its own.
pub fn shared_control_plane() -> Result<&'static ControlPlane> {
    Ok(&Environment::shared()?.plane)
}

/// The operator, built from the source as it is now.
pub fn operator_binary() -> Result<&'static Path> {
    static BINARY: LazyLock<Result<PathBuf>> = LazyLock::new(tools::operator_binary);
    BINARY.as_deref().map_err(|error| anyhow!("the operator was not built: {error:#}"))
}
