//! Nodes belong to no namespace, so a scenario has an API server to itself. Starting one takes seconds, so a few are
//! lent out in turn.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use kube::api::{DeleteParams, ListParams};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::nodes;
use crate::environment::{Environment, on_own_runtime};

const POOL_SIZE: usize = 4;

static TURNS: Semaphore = Semaphore::const_new(POOL_SIZE);
static IDLE: Mutex<Vec<Arc<Environment>>> = Mutex::new(Vec::new());
/// What the environments run on, kept until the process ends.
static RUNTIMES: Mutex<Vec<Runtime>> = Mutex::new(Vec::new());

/// The sole use of an API server that has no Nodes, until this is dropped.
pub(crate) struct Loan {
    pub environment: Arc<Environment>,
    _turn: SemaphorePermit<'static>,
}

impl Loan {
    pub async fn take() -> Result<Self> {
        let turn = TURNS.acquire().await?;
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let loan = Self { environment: idle.map_or_else(start, Ok)?, _turn: turn };
        let nodes = nodes::api(loan.environment.plane.client().await?);
        nodes.delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
        Ok(loan)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(self.environment.clone());
    }
}

fn start() -> Result<Arc<Environment>> {
    let (environment, runtime) = on_own_runtime(Environment::for_services())?;
    RUNTIMES.lock().unwrap_or_else(PoisonError::into_inner).push(runtime);
    Ok(environment)
}
