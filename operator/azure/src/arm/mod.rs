//! The client of Azure Resource Manager.

mod endpoints;
mod error;
mod message;
mod operation;
mod rate_limiter;
mod read;
mod throttled;
mod token;
mod transport;
mod write;

pub use error::Error;
pub use transport::Arm;
pub use write::Writer;
