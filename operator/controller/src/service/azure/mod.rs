//! `plimsoll services --cloud azure`. Start at `controller.rs`, and go on to `pass.rs`.

mod context;
mod controller;
mod debounce;
mod options;
mod pass;
mod report;

pub use context::Context;
pub use controller::run;
pub use options::AzureOptions;
