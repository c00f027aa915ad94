//! Taking over a cluster that CAPG built. All of this is pure: it reads a survey, and says what to write down.

mod adoption;
mod capg;
mod defaults;
mod evidence;
mod rollback;

pub use adoption::Approval;
pub use capg::CapgCluster;
pub(super) use defaults::{internal_port, keep_a_shared_mode, keep_capgs_defaults};
