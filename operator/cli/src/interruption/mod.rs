//! Which steps of a plan cut traffic. Each rule compares a resource before and after the step, and a doubt counts as a
//! cut.

pub mod adoption;
pub mod azure;
pub mod google;

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

const SHUT_OUT: &str = "traffic that is let through now may be shut out";
const PROBE_MOVES: &str = "backends count as unhealthy unless they answer the new probe";
const BACKENDS_LEAVE: &str = "connections to the backends that leave are closed";

/// Whether some item of `before` has no item in `after` that `keeps` it.
fn loses<T>(before: &[T], after: &[T], keeps: impl Fn(&T, &T) -> bool) -> bool {
    before.iter().any(|old| !after.iter().any(|new| keeps(old, new)))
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
