//! The ports of a frontend that a load balancing rule, a NAT rule or a NAT pool takes.

use std::ops::RangeInclusive;

use crate::resources::{Key, PartKind, Protocol, Rule};

#[derive(Clone, Debug)]
pub struct Listener {
    pub frontend: Key,
    /// None for all.
    pub protocol: Option<Protocol>,
    pub ports: RangeInclusive<u16>,
    pub backend_port: u16,
    /// Whether packets arrive still addressed to the frontend.
    pub floats: bool,
}

impl Listener {
    /// None for an outbound rule. One whose ports cannot be read may take any.
    pub fn of(rule: &Rule) -> Option<Self> {
        let ports = match (rule.frontend_port_range_start.zip(rule.frontend_port_range_end), rule.frontend_port) {
            (Some((start, end)), _) if end > 0 => start..=end,
            (_, Some(port @ 1..)) => port..=port,
            _ => 0..=u16::MAX,
        };
        Some(Self {
            frontend: Key::new(PartKind::Frontend, rule.frontend.as_ref()?.name()),
            protocol: rule.protocol.parse().ok(),
            ports,
            backend_port: rule.backend_port,
            floats: rule.enable_floating_ip,
        })
    }

    pub fn carries(&self, protocol: Protocol) -> bool {
        self.protocol.is_none_or(|own| own == protocol)
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        other.protocol.is_none_or(|protocol| self.carries(protocol))
            && self.ports.start() <= other.ports.end()
            && other.ports.start() <= self.ports.end()
    }
}
