//! How a process of controllers starts and stops.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use plimsoll_controller::kubernetes::with_deadline;
use plimsoll_controller::manager::Manager;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::flags::Common;
use crate::leader::Candidate;
use crate::serve;
use crate::shard::Shard;

/// How long passes get to finish on SIGTERM. Operations that take longer are picked up by the next leader.
const GRACE: Duration = Duration::from_secs(5);

/// `start` fills the caches and returns the controllers, which run for as long as this replica leads.
pub fn run<F: Future<Output = ()>>(
    flags: &Common,
    lease: &'static str,
    shard: Shard,
    start: impl AsyncFnOnce(Manager) -> Result<F>,
) -> Result<()> {
    let runtime = Runtime::new().context("cannot start the async runtime")?;
    let watches = Builder::new_multi_thread().worker_threads(1).thread_name("watches").enable_all().build();
    let watches = watches.context("cannot start the thread for the watches")?;
    let result = runtime.block_on(Box::pin(async {
        let Common { work, election, listeners, .. } = flags;
        let client = with_deadline(connect(work.kubeconfig.as_deref()).await?, work.call_timeout);
        let candidate = election.leader_elect.then(|| Candidate::new(&client, lease, shard, election)).transpose()?;
        let manager = Manager { watch_runtime: watches.handle().clone(), ..Manager::new(client, work.clone()) };
        stop_on_signal(&manager.stop)?;
        let readiness = serve::start(listeners, &manager).await?;

        let Some(controllers) = manager.stop.run_until_cancelled(start(manager.clone())).await else { return Ok(()) };
        let work = work_until_stopped(&manager, controllers?);
        readiness.announce();
        let Some(candidate) = candidate else {
            work.await;
            return Ok(());
        };
        let Some(mut leader) = manager.stop.run_until_cancelled(candidate.acquire()).await else { return Ok(()) };
        tokio::select! {
            lost = leader.hold() => {
                manager.stop.cancel();
                return Err(lost);
            }
            () = work => {}
        }
        leader.release().await;
        Ok(())
    }));
    // A lost lease must end all work now, so nothing is waited for.
    runtime.shutdown_background();
    watches.shutdown_background();
    result
}

async fn work_until_stopped(manager: &Manager, controllers: impl Future<Output = ()>) {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "Controllers started");
    manager.metrics.set_leading();
    let grace_is_over = async {
        manager.stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = controllers => {}
        () = grace_is_over => {}
    }
    tracing::info!("Controllers stopped");
}

fn stop_on_signal(stop: &CancellationToken) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind).context("cannot listen for signals")?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(())
}

async fn connect(kubeconfig: Option<&Path>) -> Result<Client> {
    let config = match kubeconfig {
        Some(path) => {
            let file =
                Kubeconfig::read_from(path).with_context(|| format!("cannot read --kubeconfig {}", path.display()))?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
        }
        None => Config::infer().await.context("found no Kubernetes cluster; set KUBECONFIG or --kubeconfig")?,
    };
    Client::try_from(config).context("the Kubernetes configuration is unusable")
}
