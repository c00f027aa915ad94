//! What a GCPCluster's firewall rules may hold.

use super::rule::Rule;

const ALLOWS: &str = "(has(self.allowed) && size(self.allowed) > 0)";
const DENIES: &str = "(has(self.denied) && size(self.denied) > 0)";

pub(super) fn rules() -> Vec<Rule> {
    let mut rules = vec![
        Rule::new(
            at(""),
            "self.all(a, !has(a.name) || a.name == '' || self.exists_one(b, has(b.name) && b.name == a.name))",
            "two rules have the same name: rename one",
        ),
        Rule::new(at("[]"), format!("{ALLOWS} || {DENIES}"), "list the rule's traffic under either allowed or denied"),
        Rule::new(
            at("[]"),
            format!("!({ALLOWS} && {DENIES})"),
            "a rule cannot have both allowed and denied: split it into two rules",
        )
        .also_in_templates(),
        Rule::new(
            at("[]"),
            "self.direction != 'Egress' || !has(self.sourceTags) || size(self.sourceTags) == 0",
            "an Egress rule cannot have sourceTags: pick the sending VMs with targetTags",
        )
        .blaming("sourceTags")
        .also_in_templates(),
    ];
    rules.extend(["allowed", "denied"].into_iter().flat_map(traffic));
    rules.extend(["sourceRanges", "destinationRanges"].map(ranges));
    rules
}

fn traffic(list: &str) -> [Rule; 2] {
    [
        Rule::new(
            at(&format!("[].{list}[]")),
            "!has(self.ports) || size(self.ports) == 0 || self.IPProtocol in ['TCP', 'UDP', 'SCTP']",
            "only TCP, UDP and SCTP have ports: remove them, or change IPProtocol",
        )
        .blaming("ports")
        .also_in_templates(),
        // A single port is its own first and last number, because `indexOf` gives -1 for it.
        Rule::new(
            at(&format!("[].{list}[].ports[]")),
            "[int(self.substring(self.indexOf('-') + 1))].all(last, last <= 65535 && int(self.split('-')[0]) <= last)",
            "use ports up to 65535, and put the lower one first in a range",
        ),
    ]
}

/// CAPG's templates allow no placeholder here either.
fn ranges(list: &str) -> Rule {
    Rule::new(
        at(&format!("[].{list}[]")),
        "isIP(self) || isCIDR(self)",
        "use an IP address or a CIDR range, such as 192.0.2.7 or 192.0.2.0/24",
    )
    .also_in_templates()
}

fn at(field: &str) -> String {
    format!(".spec.network.firewall.firewallRules{field}")
}
