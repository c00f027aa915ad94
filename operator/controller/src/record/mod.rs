//! What a GCPCluster or GCPMachine has to remember from one pass to the next. It is kept in annotations, and as a copy
//! in the status.

pub mod adoption;
pub mod annotations;
mod claim;
pub mod cluster;
pub mod machine;
mod restore;

pub use claim::Claim;
pub use restore::{Recorded, has_lost_its_record, restored};
