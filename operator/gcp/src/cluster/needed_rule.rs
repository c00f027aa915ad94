//! A firewall rule that the cluster needs and that someone else has to create.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use ipnet::IpNet;

use crate::kinds::{Firewall, Subnet, firewall};
use crate::{Bodies, Id, ranges};

#[derive(Clone, Debug)]
pub struct NeededRule {
    pub(super) name: String,
    pub(super) body: Firewall,
    /// The subnet whose range is the source, as long as that is not known.
    pub(super) source_subnet: Option<Id>,
}

impl NeededRule {
    /// Fills in the source, once its subnet exists.
    pub(super) fn resolved(&self, resources: &impl Bodies) -> Self {
        let mut rule = self.clone();
        if let Some(range) = self.source_subnet.as_ref().and_then(|id| resources.read::<Subnet>(id)?.primary_range()) {
            (rule.body.source_ranges, rule.source_subnet) = (vec![range.to_string()], None);
        }
        rule
    }

    /// Whether `rules`, under any names, have between them all that this one has. `vm_ranges` hold every tagged VM.
    pub(super) fn is_met_by(&self, rules: &[Firewall], vm_ranges: &[IpNet]) -> bool {
        let body = &self.body;
        let candidates: Vec<&Firewall> = rules.iter().filter(|rule| self.is_comparable_with(rule)).collect();
        let has_range = |rule: &Firewall, needed: &IpNet| peers(rule).any(|range| range.contains(needed));
        let has_tag = |rule: &Firewall, tag: &String| {
            let has_all_vms = !vm_ranges.is_empty() && vm_ranges.iter().all(|vms| has_range(rule, vms));
            rule.source_tags.contains(tag) || has_all_vms || peers(rule).any(|range| range.prefix_len() == 0)
        };
        // Without tags a rule is for every VM, as only another without tags is.
        let mut targets = body.target_tags.iter().map(Some).chain(body.target_tags.is_empty().then_some(None));
        let is_met = |target: Option<&String>, traffic: &Traffic| {
            let fitting = candidates.iter().filter(|rule| {
                (rule.target_tags.is_empty() || target.is_some_and(|tag| rule.target_tags.contains(tag)))
                    && Traffic::all_in(rule).any(|theirs| theirs.includes(traffic))
            });
            peers(body).all(|needed| fitting.clone().any(|rule| has_range(rule, &needed)))
                && body.source_tags.iter().all(|tag| fitting.clone().any(|rule| has_tag(rule, tag)))
        };
        self.source_subnet.is_none()
            && targets.all(|target| Traffic::all_in(body).all(|traffic| is_met(target, &traffic)))
    }

    fn is_comparable_with(&self, rule: &Firewall) -> bool {
        let [ours, theirs] = [&self.body, rule]
            .map(|rule| if rule.is_egress() { &rule.source_ranges } else { &rule.destination_ranges });
        !rule.disabled
            && (rule.is_egress(), rule.denied.is_empty()) == (self.body.is_egress(), self.body.denied.is_empty())
            && rule.target_service_accounts.is_empty()
            && (theirs.is_empty() || theirs == ours)
    }

    /// The command that creates it. Every value has passed the CRD's patterns, or is ours.
    pub(super) fn command(&self, network: &Id) -> String {
        if self.source_subnet.is_some() {
            // A command without a source would admit everyone.
            return format!("(once the subnet stands) {self}");
        }
        let body = &self.body;
        let lists = [
            ("source-ranges", &body.source_ranges),
            ("destination-ranges", &body.destination_ranges),
            ("source-tags", &body.source_tags),
            ("target-tags", &body.target_tags),
        ];
        let lists = lists.map(|(flag, list)| (flag, list.join(",")));
        let priority = ("priority", body.priority.map(|number| number.to_string()).unwrap_or_default());
        let flags = lists.into_iter().chain([priority]).filter(|(_, value)| !value.is_empty());
        let opening = format!(
            "gcloud compute firewall-rules create {} --project {} --network {} --direction {} --action {} --rules {}",
            self.name,
            network.project,
            network.name,
            body.direction,
            self.verb().to_uppercase(),
            self.traffic(),
        );
        flags.fold(opening, |command, (flag, value)| format!("{command} --{flag} {value}"))
    }

    fn verb(&self) -> &'static str {
        if self.body.denied.is_empty() { "allow" } else { "deny" }
    }

    fn traffic(&self) -> String {
        Traffic::all_in(&self.body).map(|traffic| traffic.to_string()).collect::<Vec<_>>().join(",")
    }
}

/// One line, such as `allow-c-healthchecks (allow tcp:6443 from 35.191.0.0/16 to c-control-plane)`.
impl Display for NeededRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let either = |a: &[String], b: &[String], otherwise: &str| match [a, b].concat() {
            all if all.is_empty() => otherwise.to_owned(),
            all => all.join(","),
        };
        let Firewall { source_ranges, destination_ranges, source_tags, target_tags, .. } = &self.body;
        let (from, to) = if self.body.is_egress() {
            (either(target_tags, source_ranges, "all VMs"), either(destination_ranges, &[], "anywhere"))
        } else {
            (
                either(source_ranges, source_tags, "the load balancer's subnet"),
                either(target_tags, destination_ranges, "all VMs"),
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
    fn all_in(rule: &Firewall) -> impl Iterator<Item = Self> {
        rule.traffic().iter().flat_map(firewall::Traffic::by_port).filter_map(|entry| {
            let ports = match entry.ports().first() {
                Some(text) => Some(ranges::parse_ports(text)?),
                None => None,
            };
            Some(Self { protocol: entry.protocol, ports })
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

/// The ranges at the other end from the VMs.
fn peers(rule: &Firewall) -> impl Iterator<Item = IpNet> {
    let texts = if rule.is_egress() { &rule.destination_ranges } else { &rule.source_ranges };
    texts.iter().filter_map(|text| ranges::parse_ips(text))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rule(fields: &Value) -> Firewall {
        let mut rule = json!({
            "allowed": [{"IPProtocol": "tcp", "ports": ["6443", "9345"]}],
            "sourceRanges": ["35.191.0.0/16"],
            "targetTags": ["masters"],
        });
        fields.as_object().unwrap().iter().for_each(|(name, value)| rule[name] = value.clone());
        Firewall::from_json(&rule)
    }

    fn is_met(needed: &Value, existing: &[Value]) -> bool {
        let needed = NeededRule { name: "r".into(), body: rule(needed), source_subnet: None };
        let existing: Vec<Firewall> = existing.iter().map(rule).collect();
        needed.is_met_by(&existing, &["10.0.0.0/24".parse().unwrap()])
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
