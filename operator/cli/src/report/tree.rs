//! A load balancer's resources as a tree, from an endpoint down to its VMs.

use std::fmt::Display;
use std::net::IpAddr;

use serde::Serialize;

use super::steps::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    #[strum(serialize = "in sync")]
    InSync,
    Borrowed,
    /// It exists, and there is no valid spec to compare it with.
    Present,
    Missing,
    Drifted,
    Unwanted,
    Busy,
    Healthy,
    Unhealthy,
    #[strum(serialize = "not a member")]
    NotAMember,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Branch {
    pub kind: &'static str,
    pub name: String,
    pub resource: Option<String>,
    pub state: Option<State>,
    pub facts: Vec<String>,
    /// Why it is failing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<String>,
    /// The steps of the plan that concern it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Self>,
}

/// Where clients connect, such as `192.0.2.1:80,443` or `[2001:db8::1]:80`.
pub fn socket(ip: Option<IpAddr>, ports: impl Display) -> String {
    match ip {
        None => format!("(no IP yet):{ports}"),
        Some(IpAddr::V6(ip)) => format!("[{ip}]:{ports}"),
        Some(IpAddr::V4(ip)) => format!("{ip}:{ports}"),
    }
}

/// Such as `1 of 2 healthy`, if the health of any backend is known.
pub fn tally<'a>(backends: impl Iterator<Item = &'a Branch>) -> Option<String> {
    let states: Vec<State> = backends.filter_map(|backend| backend.state).collect();
    let count = |state| states.iter().filter(|its| **its == state).count();
    let (healthy, total) = (count(State::Healthy), count(State::Healthy) + count(State::Unhealthy));
    (total > 0).then(|| format!("{healthy} of {total} healthy"))
}
