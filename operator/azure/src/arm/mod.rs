//! The client of Azure Resource Manager.

mod endpoints;
mod error;
mod holds;
mod operation;
mod pace;
mod read;
mod token;
mod transport;
mod write;

pub use error::Error;
pub use transport::Arm;
pub use write::Writer;
