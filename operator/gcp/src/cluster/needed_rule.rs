//! A firewall rule that the cluster needs and that someone else has to create.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::{Id, items, subnets};

#[derive(Clone, Debug)]
pub struct NeededRule {
    pub(super) name: String,
    pub(super) body: Value,
    /// The subnet whose range is the source, as long as that is not known.
    pub(super) source_subnet: Option<Id>,
}

impl NeededRule {
    /// Fills in the source, once its subnet stands.
    pub(super) fn resolved(&self, resources: &BTreeMap<Id, Value>) -> Self {
        let mut rule = self.clone();
        if let Some(range) = self.source_subnet.as_ref().and_then(|id| subnets::primary_range(resources.get(id)?)) {
            (rule.body["sourceRanges"], rule.source_subnet) = (json!([range]), None);
        }
        rule
    }

    /// Whether `rules`, under any names, have between them all that this one has. `vm_ranges` hold every tagged VM.
    pub(super) fn is_met_by(&self, rules: &[&Value], vm_ranges: &[IpNet]) -> bool {
        let (action, body) = (self.action(), &self.body);
        let peers = if self.is_egress() { "destinationRanges" } else { "sourceRanges" };
        let candidates: Vec<&Value> = rules.iter().copied().filter(|rule| self.is_comparable_with(rule)).collect();
        let has_range = |rule: &Value, needed: &IpNet| ranges(&rule[peers]).any(|range| range.contains(needed));
        let has_tag = |rule: &Value, tag: &Value| {
            let has_all_vms = !vm_ranges.is_empty() && vm_ranges.iter().all(|vms| has_range(rule, vms));
            items(&rule["sourceTags"]).contains(tag) || has_all_vms || ranges(&rule[peers]).any(|r| r.prefix_len() == 0)
        };
        // Without tags a rule is for every VM, as only another without tags is.
        let targets = body["targetTags"].as_array().map_or(std::slice::from_ref(&Value::Null), Vec::as_slice);
        let is_met = |target: &Value, traffic: &Traffic| {
            let fitting = candidates.iter().filter(|rule| {
                (items(&rule["targetTags"]).is_empty() || items(&rule["targetTags"]).contains(target))
                    && Traffic::all_in(&rule[action]).any(|theirs| theirs.includes(traffic))
            });
            ranges(&body[peers]).all(|needed| fitting.clone().any(|rule| has_range(rule, &needed)))
                && items(&body["sourceTags"]).iter().all(|tag| fitting.clone().any(|rule| has_tag(rule, tag)))
        };
        self.source_subnet.is_none()
            && targets.iter().all(|target| Traffic::all_in(&body[action]).all(|traffic| is_met(target, &traffic)))
    }

    fn is_comparable_with(&self, rule: &Value) -> bool {
        let local = if self.is_egress() { "sourceRanges" } else { "destinationRanges" };
        rule["disabled"] != true
            && (rule["direction"] == "EGRESS") == self.is_egress()
            && items(&rule["targetServiceAccounts"]).is_empty()
            && (items(&rule[local]).is_empty() || rule[local] == self.body[local])
    }

    /// The command that creates it. Every value has passed the CRD's patterns, or is ours.
    pub(super) fn command(&self, network: &Id) -> String {
        if self.source_subnet.is_some() {
            // A command without a source would admit everyone.
            return format!("(once the subnet stands) {self}");
        }
        let body = &self.body;
        let lists = [
            ("source-ranges", "sourceRanges"),
            ("destination-ranges", "destinationRanges"),
            ("source-tags", "sourceTags"),
            ("target-tags", "targetTags"),
        ];
        let lists = lists.map(|(flag, field)| (flag, texts(&body[field]).join(",")));
        let priority = ("priority", body["priority"].as_i64().map(|number| number.to_string()).unwrap_or_default());
        let flags = lists.into_iter().chain([priority]).filter(|(_, value)| !value.is_empty());
        let opening = format!(
            "gcloud compute firewall-rules create {} --project {} --network {} --direction {} --action {} --rules {}",
            self.name,
            network.project,
            network.name,
            if self.is_egress() { "EGRESS" } else { "INGRESS" },
            self.verb().to_uppercase(),
            self.traffic(),
        );
        flags.fold(opening, |command, (flag, value)| format!("{command} --{flag} {value}"))
    }

    fn is_egress(&self) -> bool {
        self.body["direction"] == "EGRESS"
    }

    fn action(&self) -> &'static str {
        if self.body["denied"].is_null() { "allowed" } else { "denied" }
    }

    fn verb(&self) -> &'static str {
        if self.body["denied"].is_null() { "allow" } else { "deny" }
    }

    fn traffic(&self) -> String {
        Traffic::all_in(&self.body[self.action()]).map(|traffic| traffic.to_string()).collect::<Vec<_>>().join(",")
    }
}

/// One line, such as `allow-c-healthchecks (allow tcp:6443 from 35.191.0.0/16 to c-control-plane)`.
impl Display for NeededRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let either = |a: &str, b: &str, otherwise: &str| match [texts(&self.body[a]), texts(&self.body[b])].concat() {
            all if all.is_empty() => otherwise.to_owned(),
            all => all.join(","),
        };
        let (from, to) = if self.is_egress() {
            (either("targetTags", "sourceRanges", "all VMs"), either("destinationRanges", "", "anywhere"))
        } else {
            (
                either("sourceRanges", "sourceTags", "the load balancer's subnet"),
                either("targetTags", "destinationRanges", "all VMs"),
            )
        };
        write!(f, "{} ({} {} from {from} to {to})", self.name, self.verb(), self.traffic())
    }
}

/// A protocol, with one range of its ports or all of them.
struct Traffic {
    protocol: String,
    ports: Option<RangeInclusive<u16>>,
}

impl Traffic {
    fn all_in(list: &Value) -> impl Iterator<Item = Self> {
        items(list).iter().flat_map(|entry| {
            let protocol = entry["IPProtocol"].as_str().unwrap_or_default().to_ascii_lowercase();
            let ports = match &texts(&entry["ports"])[..] {
                [] => vec![None],
                listed => listed.iter().filter_map(|text| super::forwarding::port_range(text)).map(Some).collect(),
            };
            ports.into_iter().map(move |ports| Self { protocol: protocol.clone(), ports })
        })
    }

    fn includes(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|traffic| traffic.ports.clone().unwrap_or(1..=u16::MAX));
        self.protocol == "all"
            || (self.protocol == other.protocol && ours.contains(theirs.start()) && ours.contains(theirs.end()))
    }
}

impl Display for Traffic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.ports {
            None => f.write_str(&self.protocol),
            Some(ports) if ports.start() == ports.end() => write!(f, "{}:{}", self.protocol, ports.start()),
            Some(ports) => write!(f, "{}:{}-{}", self.protocol, ports.start(), ports.end()),
        }
    }
}

fn texts(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

fn ranges(list: &Value) -> impl Iterator<Item = IpNet> {
    texts(list).into_iter().filter_map(crate::ranges::parse_ips)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(fields: &Value) -> Value {
        let mut rule = json!({
            "allowed": [{"IPProtocol": "tcp", "ports": ["6443", "9345"]}],
            "sourceRanges": ["35.191.0.0/16"],
            "targetTags": ["masters"],
        });
        fields.as_object().unwrap().iter().for_each(|(name, value)| rule[name] = value.clone());
        rule
    }

    fn is_met(needed: &Value, existing: &[Value]) -> bool {
        let needed = NeededRule { name: "r".into(), body: rule(needed), source_subnet: None };
        let existing: Vec<Value> = existing.iter().map(rule).collect();
        needed.is_met_by(&existing.iter().collect::<Vec<_>>(), &["10.0.0.0/24".parse().unwrap()])
    }

    fn tcp(ports: &str) -> Value {
        json!({"allowed": [{"IPProtocol": "tcp", "ports": [ports]}]})
    }

    #[test]
    fn wider_rules_will_do_and_so_will_several() {
        for existing in [
            vec![json!({})],
            vec![tcp("6000-10000")],
            vec![tcp("6443"), tcp("9345")],
            vec![json!({"allowed": [{"IPProtocol": "all"}], "sourceRanges": ["35.0.0.0/8"], "targetTags": null})],
        ] {
            assert!(is_met(&json!({}), &existing), "{existing:?}");
        }
        let between_vms = json!({"sourceRanges": null, "sourceTags": ["nodes"]});
        assert!(is_met(&between_vms, &[json!({"sourceRanges": ["10.0.0.0/8"]})]));
        assert!(!is_met(&between_vms, &[json!({"sourceRanges": ["10.0.0.0/25"]})]));
    }

    #[test]
    fn a_rule_that_lacks_anything_will_not() {
        for existing in [
            tcp("6443"),
            json!({"disabled": true}),
            json!({"direction": "EGRESS"}),
            json!({"sourceRanges": ["35.191.0.0/17"]}),
            json!({"targetTags": ["others"]}),
            json!({"targetTags": null, "targetServiceAccounts": ["a@b.c"]}),
            json!({"destinationRanges": ["192.0.2.1"]}),
            json!({"allowed": null, "denied": [{"IPProtocol": "all"}]}),
        ] {
            assert!(!is_met(&json!({}), std::slice::from_ref(&existing)), "{existing}");
        }
    }
}
