//! `plimsoll services --cloud azure`. All Services share two load balancers and a security group, so one pass serves
//! the whole cluster.

mod bell;
mod options;
mod pass;
mod report;
mod workload;

use std::sync::Arc;

use anyhow::Context as _;
use plimsoll_azure::arm::Arm;

pub use self::options::AzureOptions;
use self::pass::Memory;
use self::workload::Workload;
use crate::cli::{Common, Provider, Tenants};
use crate::control::{Periods, Verdict};
use crate::run::Process;
use crate::service::LEASE;

const CONTROLLER: &str = "service";

type Context = crate::context::Context<Workload>;

pub fn run(options: AzureOptions, common: Common) -> anyhow::Result<()> {
    let (config, scope) = (options.config()?, options.scope());
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let mut failure = None;
    Process { common, provider: Provider::default(), tenants: Tenants::default(), lease: LEASE }.run(
        async |client, namespace| Ok((Workload::watch(client, namespace, config.site.clone(), scope).await?, ())),
        async |context: &Arc<Context>, ()| match Arm::new(
            &config,
            options.azure_metadata_endpoint,
            context.metrics.clone(),
            context.work.call_timeout,
        ) {
            Ok(arm) => control(context, &arm).await,
            Err(error) => failure = Some(error),
        },
    )?;
    failure.map_or(Ok(()), Err).context("cannot set up TLS; install CA certificates")
}

/// Runs a pass when something has changed or its time has come.
async fn control(context: &Context, arm: &Arm) {
    let (bell, work) = (&context.caches.bell, &context.work);
    let periods = Periods { resync: work.sync_period, max_backoff: work.max_backoff };
    let mut memory = Memory::default();
    bell.reset();
    loop {
        let pass = tokio::time::timeout(work.reconcile_timeout, pass::run(context, arm, &mut memory));
        let verdict = Box::pin(pass).await.unwrap_or_else(|_| {
            tracing::warn!("The pass took longer than --reconcile-timeout");
            Verdict::Error
        });
        context.metrics.count_pass(CONTROLLER, verdict.into());
        tracing::debug!(?verdict, version = memory.version.take(), "Pass finished");

        let wait = bell.wait(memory.delay_after(verdict, periods));
        match context.stop.run_until_cancelled(wait).await {
            Some(has_rung) => memory.wake(has_rung),
            None => return,
        }
    }
}
