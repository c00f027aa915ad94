//! Azure for the engine: the Resource Manager client, the kinds of resource, and the blueprint that turns all of a
//! cluster's Services into one graph.
//!
//! Only [`arm`], [`Config::load`] and [`service::Snapshot::take`] do I/O. The rest is pure.

pub mod arm;
mod config;
mod documents;
mod id;
pub mod resources;
pub mod service;

pub use config::{Config, PoolType, ProbeMode, Site};
pub use documents::Documents;
pub use id::{Group, Id};
pub use plimsoll_cloud::{Problem, Reason};
pub use resources::{Kind, Put};

pub type Plan = plimsoll_engine::Plan<Id>;
pub type Progress = plimsoll_engine::Progress<Id, arm::Error>;
