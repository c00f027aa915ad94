//! The commands that only read: `check`, `plan`, `describe`, `leftovers` and `migrate`.
//! They use the controllers' own steps.

mod azure;
pub mod check;
mod cluster;
mod controller_flags;
pub mod describe;
mod google;
mod google_flags;
mod interruption;
mod json;
mod kubectl;
pub mod leftovers;
mod live;
mod machines;
mod manifest;
pub mod migrate;
pub mod output;
pub mod plan;
mod report;
mod runtime;
mod service;
mod target;
