//! The Compute Engine client: one connection pool and one code path for every kind and tenant.

mod catalog;
mod error;

mod joint;
mod limits;
mod listing;
mod operation;
mod pace;
mod pages;
mod queue;
mod reach;
mod read;
mod shared;
mod signature;
mod transport;
mod unfinished;
mod write;

pub use error::{Error, ErrorKind};
pub(crate) use error::{Failure, causes};
#[cfg(test)]
pub(crate) use listing::Unindexed;
pub(crate) use listing::{Listed, Listing};
pub use queue::Priority;
pub(crate) use reach::Reach;
pub use read::Health;
pub(crate) use shared::SharedReads;
pub use transport::{Compute, Endpoints, Transport};
pub use unfinished::Unfinished;
pub use write::Writer;
