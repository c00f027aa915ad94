//! The async runtime of a command.

use anyhow::{Context as _, Result};

/// Runs a command's asynchronous part.
pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the async runtime")?;
    let result = runtime.block_on(Box::pin(command));
    // Token refreshers would keep it waiting.
    runtime.shutdown_background();
    result
}
