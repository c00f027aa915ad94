//! Google Cloud for the engine: the client, the kinds of resource, and the blueprints that turn specs into graphs.
//!
//! [`kinds`] has one file for each kind of resource. [`cluster`], [`machine`], [`pool`] and [`service`] read a survey of
//! the cloud through [`compute`], and then build their graphs from it without any I/O.

mod adopted;
pub mod assumed;
pub mod auth;
mod bodies;
mod body;
pub mod ccm;
pub mod cleanup;
pub mod cluster;
pub mod compute;
pub mod description;
mod error;
mod graphs;
mod id;
pub mod kinds;
mod labels;
pub mod machine;
mod mark;
mod names;
mod operation;
pub mod pool;
mod problem;
mod ranges;
pub mod requirements;
pub mod service;
mod shared_reads;
mod signature;
mod subnets;

pub use adopted::Adopted;
pub use bodies::Bodies;
pub use body::Link;
pub use description::Call;
pub use graphs::{Graphs, Plan, Progress};
pub use id::{Id, IdParts, Scope};
pub use kinds::Kind;
pub use mark::{Mark, OWNER_ID_ANNOTATION, OwnerKind};
pub use names::Role;
pub use plimsoll_cloud::{Problem, Reason};
pub use problem::contested;
