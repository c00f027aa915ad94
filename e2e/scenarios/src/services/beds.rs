//! Nodes belong to no namespace, so a scenario has an API server to itself. Starting one takes seconds, so a few are
//! lent out in turn.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use kube::api::{DeleteParams, ListParams};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::nodes;
use crate::bed::{Bed, on_own_runtime};

const MOST_BEDS: usize = 4;

static TURNS: Semaphore = Semaphore::const_new(MOST_BEDS);
static IDLE: Mutex<Vec<Arc<Bed>>> = Mutex::new(Vec::new());
/// What the beds run on, kept until the process ends.
static RUNTIMES: Mutex<Vec<Runtime>> = Mutex::new(Vec::new());

/// The sole use of an API server that has no Nodes, until this is dropped.
pub(crate) struct Lease {
    pub bed: Arc<Bed>,
    _turn: SemaphorePermit<'static>,
}

impl Lease {
    pub async fn take() -> Result<Self> {
        let turn = TURNS.acquire().await?;
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let lease = Self { bed: idle.map_or_else(start, Ok)?, _turn: turn };
        let nodes = nodes::api(lease.bed.plane.client().await?);
        nodes.delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
        Ok(lease)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(self.bed.clone());
    }
}

fn start() -> Result<Arc<Bed>> {
    let (bed, runtime) = on_own_runtime(Bed::for_services())?;
    RUNTIMES.lock().unwrap_or_else(PoisonError::into_inner).push(runtime);
    Ok(bed)
}
