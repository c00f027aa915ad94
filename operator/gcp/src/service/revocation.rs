//! Takes access away from a load balancer that stands, without depending on anything else about its Service.

use std::collections::BTreeSet;

use ipnet::{IpNet, Ipv4Net};
use k8s_openapi::api::core::v1::Service;
use plimsoll_engine::{Found, Owner};
use plimsoll_service::{Cloud, NearMiss, Protocol, Restriction, Side, open_ports, permitted_sources};
use serde_json::{Value, json};

use super::annotations::allows_global_access;
use super::scope::asked_side;
use super::{Layout, Survey, firewall};
use crate::{Graphs, Id, Kind, Plan, items};

/// The most that a Service lets in, whether or not it is valid. The default lets no one in.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    ports: BTreeSet<(Protocol, u16)>,
    sources: BTreeSet<Ipv4Net>,
    from_the_internet: bool,
    from_other_regions: bool,
}

impl Allowance {
    pub fn of(service: &Service) -> Self {
        let doubts = NearMiss::all(service, Cloud::Google);
        let doubts_sources = doubts.iter().any(|doubt| doubt.restriction == Restriction::Sources);
        Self {
            ports: open_ports(service),
            sources: if doubts_sources { BTreeSet::new() } else { permitted_sources(service).0 },
            from_the_internet: asked_side(service) == Ok(Side::External),
            from_other_regions: allows_global_access(service),
        }
    }

    /// While the internal side is being built, the external one may go on serving.
    pub fn during_a_switch(self) -> Self {
        Self { from_the_internet: true, ..self }
    }

    /// The resource without what it admits beyond this allowance, if there is any such thing.
    fn narrow(&self, side: Side, id: &Id, found: &Value) -> Option<Value> {
        let mut narrowed = found.clone();
        if id.kind == Kind::ForwardingRule {
            narrowed["allowGlobalAccess"] = false.into();
            return (found["allowGlobalAccess"] == true && !self.from_other_regions).then_some(narrowed);
        }
        if found["disabled"] == true || items(&found["allowed"]).is_empty() {
            return None;
        }
        let (ports, sources) = (self.ports_within(found), self.sources_within(found));
        if ports.is_empty() || sources.is_empty() || side == Side::External && !self.from_the_internet {
            // A rule without sources would let everyone in, and a deleted one might not get its quota back.
            narrowed["disabled"] = true.into();
            return Some(narrowed);
        }
        narrowed["allowed"] = firewall::allowed(ports);
        narrowed["sourceRanges"] = json!(sources);
        (!plimsoll_engine::changed_fields(id, found, &narrowed).is_empty()).then_some(narrowed)
    }

    fn ports_within(&self, rule: &Value) -> BTreeSet<(Protocol, u16)> {
        let admits = |entry: &Value, (protocol, port): &(Protocol, u16)| {
            let (name, ranges) = (entry["IPProtocol"].as_str().unwrap_or_default(), items(&entry["ports"]));
            (name == "all" || name.eq_ignore_ascii_case(&protocol.to_string()))
                && (ranges.is_empty() || ranges.iter().filter_map(firewall::port_range).any(|r| r.contains(port)))
        };
        let is_open = |port: &&(Protocol, u16)| items(&rule["allowed"]).iter().any(|entry| admits(entry, port));
        self.ports.iter().filter(is_open).copied().collect()
    }

    /// Two ranges overlap only where one holds the other.
    fn sources_within(&self, rule: &Value) -> BTreeSet<Ipv4Net> {
        let ranges = items(&rule["sourceRanges"]).iter().filter_map(|range| crate::ranges::parse_ips(range.as_str()?));
        let mut within = BTreeSet::new();
        for range in ranges {
            let IpNet::V4(range) = range else { continue };
            if self.sources.iter().any(|allowed| allowed.contains(&range)) {
                within.insert(range);
            } else {
                within.extend(self.sources.iter().filter(|allowed| range.contains(*allowed)));
            }
        }
        within
    }
}

/// Updates that only narrow, and wait for nothing.
#[derive(Debug, Default)]
pub struct Revocation {
    pub graphs: Graphs,
    /// Rules that admit too much, and that a host project's administrators made.
    pub out_of_reach: Vec<Id>,
}

impl Revocation {
    pub fn of(allowance: &Allowance, survey: &Survey, layout: &Layout<'_>) -> Self {
        let mut revocation = Self::default();
        for (side, id) in layout.gates() {
            let Some(found) = survey.resources.get(&id) else { continue };
            let Some(narrowed) = allowance.narrow(side, &id, found) else { continue };
            if layout.mark.is_on(found) {
                revocation.graphs.observed.resources.insert(id.clone(), Found::new(found.clone(), Owner::Us));
                revocation.graphs.wanted.manage(id, narrowed);
            } else if id.kind == Kind::Firewall && layout.site.is_shared_vpc() {
                revocation.out_of_reach.push(id);
            }
        }
        revocation
    }

    /// Leaves out what `plan` sees to at its very start.
    pub fn apart_from(mut self, plan: &Plan) -> Self {
        for action in plan.actions.iter().filter(|action| action.after.is_empty()) {
            self.graphs.wanted.forget(&action.target);
            self.graphs.observed.resources.remove(&action.target);
        }
        self
    }
}
