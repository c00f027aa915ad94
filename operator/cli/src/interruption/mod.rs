//! Which steps of a plan cut traffic. Each rule compares a resource before and after the step, and a doubt counts as a
//! cut.

pub mod azure;
pub mod google;

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
use plimsoll_engine::{Action, Planned, ResourceId, Shape, Step, parts, path};
use serde_json::Value;

const SHUT_OUT: &str = "traffic that is let through now may be shut out";
const PROBE_MOVES: &str = "backends count as unhealthy unless they answer the new probe";
const BACKENDS_LEAVE: &str = "connections to the backends that leave are closed";

/// The resource as the step leaves it: null if it is deleted. So is a field whose value is not known yet.
fn outcome<Id: ResourceId>(action: &Action<Id>, before: &Value) -> Value {
    match &action.step {
        Step::Create { body, .. } => body.clone(),
        Step::Delete => Value::Null,
        Step::Await { .. } => before.clone(),
        Step::Update { changes, .. } => changes.iter().fold(before.clone(), |mut body, change| {
            let value = match (&change.to, change.field.shape) {
                (Planned::Known(patches), Shape::Parts) => parts::merge(&change.from, patches),
                (Planned::Known(value), _) => value.clone(),
                (Planned::AfterCreate(_), _) => Value::Null,
            };
            path::set(&mut body, change.field.path, value);
            body
        }),
    }
}

/// Whether every address of `inner` is in `outer`. A name, such as a service tag, holds only itself.
fn holds_addresses(outer: &str, inner: &str) -> bool {
    let range = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
    outer == "*"
        || outer.eq_ignore_ascii_case(inner)
        || range(outer).zip(range(inner)).is_some_and(|(outer, inner): (IpNet, IpNet)| outer.contains(&inner))
}

/// The same for ports, as `80`, `80-90` or `*`.
fn holds_ports(outer: &str, inner: &str) -> bool {
    let range = |text: &str| -> Option<RangeInclusive<u16>> {
        let (first, last) = if text == "*" { ("0", "65535") } else { text.split_once('-').unwrap_or((text, text)) };
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    range(outer)
        .zip(range(inner))
        .is_some_and(|(outer, inner)| outer.contains(inner.start()) && outer.contains(inner.end()))
}
