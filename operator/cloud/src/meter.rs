//! How a cloud client reports its calls.

use std::time::Duration;

/// Receives measurements. Every label has few possible values.
pub trait Meter: Send + Sync {
    /// `status` is absent when no reply came.
    fn call(&self, method: &str, status: Option<u16>);
    fn operation(&self, method: &str, took: Duration);
}
