//! The two identifiers from which the controller derives the name of everything but a route.

use serde::{Deserialize, Serialize};

/// The name of a Service's forwarding rule, and of its own target pool, backend service, health check and address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, displaydoc::Display)]
#[displaydoc("{0}")]
pub struct LoadBalancerName(String);

impl LoadBalancerName {
    const LENGTH: usize = 32;

    /// For the Service with this UID.
    pub fn of(uid: &str) -> Self {
        Self("a".chars().chain(uid.chars().filter(|letter| *letter != '-')).take(Self::LENGTH).collect())
    }

    pub fn parse(text: &str) -> Option<Self> {
        (text.starts_with('a') && is_hex(text, Self::LENGTH)).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The names that its firewall rules may have: for clients, against everyone else, for the probes of an external and
    /// of an internal load balancer, and for clients as old releases named it.
    pub fn firewall_rules(&self) -> [String; 5] {
        [
            format!("k8s-fw-{self}"),
            format!("k8s-fw-{self}-deny"),
            format!("k8s-{self}-http-hc"),
            format!("{self}-hc"),
            self.to_string(),
        ]
    }
}

/// Random, and kept in the workload cluster's ConfigMap `kube-system/ingress-uid`. It names what Services share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, displaydoc::Display)]
#[displaydoc("{0}")]
pub struct ClusterId(String);

impl ClusterId {
    const LENGTH: usize = 16;

    pub fn parse(text: &str) -> Option<Self> {
        is_hex(text, Self::LENGTH).then(|| Self(text.to_owned()))
    }

    /// The name of the instance group in each zone.
    pub fn group(&self) -> String {
        format!("k8s-ig--{self}")
    }

    /// The name of the health check of kube-proxy, which is a legacy one for external load balancers.
    pub fn health_check(&self) -> String {
        format!("k8s-{self}-node")
    }

    /// The firewall rule that lets the probes of the legacy health check in.
    pub fn external_probe_rule(&self) -> String {
        format!("k8s-{self}-node-http-hc")
    }

    pub fn internal_probe_rule(&self) -> String {
        format!("k8s-{self}-node-hc")
    }
}

pub(super) fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
