//! What the controllers for Google Cloud share: credentials, and carrying out a plan.

mod access;
mod events;
mod execution;
mod options;
mod preview;
mod progress;

pub use access::{Access, CREDENTIALS_KEY, Connection, reader};
pub use execution::Execution;
pub use options::{CloudOptions, TrustOptions};
pub use preview::Preview;
pub use progress::{failure_of, final_failure, generation_reached, in_progress, is_finished, under_way};
