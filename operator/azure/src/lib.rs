//! Azure for the engine: the Resource Manager client, the kinds of resource, and the blueprint that turns all of a
//! cluster's Services into one graph.
//!
//! Only [`arm`], [`Config::load`] and [`service::Survey::take`] do I/O. The rest is pure.

pub mod arm;
mod config;
mod id;
mod kinds;
pub mod service;

use serde_json::Value;

pub use config::{Config, PoolType, ProbeMode, Site};
pub use id::{Group, Id, Kind};
pub use kinds::Put;
pub use plimsoll_cloud::{Problem, Reason};

pub type Plan = plimsoll_engine::Plan<Id>;
pub type Progress = plimsoll_engine::Progress<Id, arm::Error>;

/// The items of a JSON list, which may be absent.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Resource Manager ignores letter case in names and ids, and does not keep it reliably.
fn is(value: &Value, expected: &str) -> bool {
    text(value).eq_ignore_ascii_case(expected)
}

/// A resource's `provisioningState`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Succeeded,
    Failed,
    Deleting,
    Changing,
}

impl State {
    fn of(resource: &Value) -> Self {
        match text(&resource["properties"]["provisioningState"]).to_ascii_lowercase().as_str() {
            "succeeded" | "" => Self::Succeeded,
            "failed" | "canceled" => Self::Failed,
            "deleting" => Self::Deleting,
            _ => Self::Changing,
        }
    }

    fn is_busy(self) -> bool {
        matches!(self, Self::Deleting | Self::Changing)
    }
}
