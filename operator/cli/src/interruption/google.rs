//! The steps that cut traffic on Google Cloud.

use plimsoll_engine::{Action, Observed, ResourceId, Step};
use plimsoll_gcp::kinds::firewall::Traffic;
use plimsoll_gcp::kinds::router::Nat;
use plimsoll_gcp::kinds::{
    Address, BackendService, EndpointGroup, Firewall, ForwardingRule, Group, Instance, Router, SecurityPolicy, Subnet,
    TargetTcpProxy,
};
use plimsoll_gcp::{Bodies, Id, Kind};
use serde_json::Value;

use super::{BACKENDS_LEAVE, PROBE_MOVES, SHUT_OUT, holds_addresses, holds_ports, loses};
use crate::report::{is_replacement, socket};

/// For a kind that has no rule here.
const NO_RULE: &str = "traffic that depends on it may be cut";

const DEFAULT_NAT_PORTS: i64 = 64;

pub fn of(action: &Action<Id>, observed: &Observed<Id>) -> Option<String> {
    let before = observed.body(&action.target).unwrap_or(&Value::Null);
    let after = action.outcome(before);
    match action.step {
        Step::Delete => deletion(action, before, observed),
        Step::Update { .. } => update(&action.target, before, &after, observed).map(str::to_owned),
        Step::Create { .. } if action.target.kind == Kind::Firewall => {
            firewall_admits_less(&Value::Null, &after).then(|| SHUT_OUT.to_owned())
        }
        Step::Create { .. } | Step::Await { .. } => None,
    }
}

fn deletion(Action { target, cause, .. }: &Action<Id>, body: &Value, observed: &Observed<Id>) -> Option<String> {
    let until = if is_replacement(cause) { "until it is created again" } else { "from then on" };
    match target.kind {
        _ if target.member.is_some() => Some(BACKENDS_LEAVE.to_owned()),
        Kind::ForwardingRule => Some(format!("nothing answers at {} {until}", listener(body))),
        Kind::Address if is_replacement(cause) => {
            Some(format!("clients of {} need the new IP", Address::from_json(body).address))
        }
        Kind::Address => {
            let ip = Address::from_json(body).ip_of_any_family()?;
            let is_listened_on = observed.all::<ForwardingRule>().any(|(_, rule)| rule.ip_of_any_family() == Some(ip));
            is_listened_on.then(|| format!("{ip} is released, and its clients lose it"))
        }
        Kind::BackendService | Kind::TargetPool | Kind::TargetTcpProxy => {
            is_behind_a_rule(target, observed).then(|| format!("no traffic passes through it {until}"))
        }
        Kind::Firewall if is_replacement(cause) => Some(format!("the rule has no effect {until}")),
        Kind::Firewall => firewall_admits_less(body, &Value::Null).then(|| SHUT_OUT.to_owned()),
        Kind::Router => Some(format!("VMs without a public IP cannot reach the internet {until}")),
        Kind::Instance => Some("the VM stops, with all that runs on it".to_owned()),
        Kind::DnsRecords => Some("the name no longer resolves through this zone".to_owned()),
        // These go only once nothing uses them, and the step that ends their use has the mark.
        Kind::Network
        | Kind::Subnet
        | Kind::Route
        | Kind::Group
        | Kind::EndpointGroup
        | Kind::HealthCheck
        | Kind::HttpHealthCheck
        | Kind::InstanceTemplate
        | Kind::ManagedGroup
        | Kind::SecurityPolicy => None,
        _ => Some(NO_RULE.to_owned()),
    }
}

fn is_behind_a_rule(id: &Id, observed: &Observed<Id>) -> bool {
    let mut users = observed.resources.iter().filter(|(user, found)| user.references(&found.body).contains(id));
    users.any(|(user, _)| {
        user.kind == Kind::ForwardingRule || (user.kind == Kind::TargetTcpProxy && is_behind_a_rule(user, observed))
    })
}

fn update(id: &Id, before: &Value, after: &Value, observed: &Observed<Id>) -> Option<&'static str> {
    let first = |cuts: &[(bool, &'static str)]| cuts.iter().find(|(happens, _)| *happens).map(|(_, what)| *what);
    let both = [before, after];
    match id.kind {
        Kind::ForwardingRule => {
            let [old, new] = both.map(ForwardingRule::from_json);
            first(&[
                (old.has_global_access() && !new.has_global_access(), "clients in other regions are cut off"),
                (old.target != new.target, "clients are sent to other backends"),
            ])
        }
        Kind::TargetTcpProxy => {
            let [old, new] = both.map(TargetTcpProxy::from_json);
            first(&[
                (old.service != new.service, "clients are sent to other backends"),
                (
                    old.proxy_header != new.proxy_header,
                    "connections fail unless the backends expect the new proxy header",
                ),
            ])
        }
        Kind::BackendService => {
            let [old, new] = both.map(BackendService::from_json);
            let moves = old.protocol != new.protocol || old.port_name != new.port_name;
            first(&[
                (loses_a_backend(&old, &new, observed), BACKENDS_LEAVE),
                (new.policy().is_some() && old.policy() != new.policy() && is_behind_a_rule(id, observed), SHUT_OUT),
                (moves, "new connections fail unless the VMs listen there"),
                (old.health_checks != new.health_checks, PROBE_MOVES),
                (new.timeout_sec < old.timeout_sec, "idle connections are closed sooner"),
            ])
        }
        // The summary has what a check asks for, and not how often.
        Kind::HealthCheck => (id.kind.summary(before) != id.kind.summary(after)).then_some(PROBE_MOVES),
        Kind::Group => {
            let [old, new] = both.map(Group::from_json);
            (old.size != Some(0) && loses(&old.named_ports, &new.named_ports, PartialEq::eq))
                .then_some("new connections to a port that moves or goes fail")
        }
        Kind::Firewall => firewall_admits_less(before, after).then_some(SHUT_OUT),
        Kind::SecurityPolicy => {
            let [old, new] = both.map(|policy| SecurityPolicy::from_json(policy).admitted().map(Vec::from_iter));
            old.zip(new).is_none_or(|(old, new)| loses(&old, &new, |old, new| new.contains(old))).then_some(SHUT_OUT)
        }
        Kind::Router => {
            let [old, new] = both.map(Router::from_json);
            loses(&old.nats, &new.nats, nat_stays)
                .then_some("outgoing connections may break, and come from another IP or not at all")
        }
        Kind::Subnet => {
            let [old, new] = both.map(Subnet::from_json);
            let loses_access = old.private_ip_google_access == Some(true) && new.private_ip_google_access != Some(true);
            let loses_range =
                loses(&old.secondary_ip_ranges, &new.secondary_ip_ranges, |a, b| a.range_name == b.range_name);
            first(&[
                (loses_access, "VMs without a public IP or NAT lose Google's APIs"),
                (old.stack_type == "IPV4_IPV6" && new.stack_type != old.stack_type, "IPv6 traffic ends"),
                (loses_range, "addresses in the range that goes are no longer routed"),
            ])
        }
        Kind::Instance => {
            let [old, new] = both.map(Instance::from_json);
            loses(&old.tags.items, &new.tags.items, PartialEq::eq)
                .then_some("firewall rules and routes for the tags that go no longer apply")
        }
        // Records move only to a load balancer that serves.
        Kind::Network | Kind::Route | Kind::EndpointGroup | Kind::Address | Kind::DnsRecords => None,
        _ => Some(NO_RULE),
    }
}

/// An empty group carries no traffic.
fn loses_a_backend(old: &BackendService, new: &BackendService, observed: &Observed<Id>) -> bool {
    let is_empty = |group: Id| {
        let size = observed.read::<Group>(&group).map(|group| group.size);
        size.or_else(|| observed.read::<EndpointGroup>(&group).map(|group| group.size)) == Some(Some(0))
    };
    let mut leaving = old.backends.iter().filter(|old| new.backends.iter().all(|new| new.group != old.group));
    leaving.any(|backend| !backend.group.id().is_some_and(is_empty))
}

/// Whether a NAT keeps its addresses, its subnets and its ports.
fn nat_stays(old: &Nat, new: &Nat) -> bool {
    let ports = |nat: &Nat| nat.min_ports_per_vm.unwrap_or(DEFAULT_NAT_PORTS);
    let keeps_subnets = new.source_subnetwork_ip_ranges_to_nat == Nat::ALL_RANGES
        || (old.source_subnetwork_ip_ranges_to_nat == new.source_subnetwork_ip_ranges_to_nat
            && !loses(&old.subnetworks, &new.subnetworks, PartialEq::eq));
    (&old.name, &old.nat_ip_allocate_option) == (&new.name, &new.nat_ip_allocate_option)
        && !loses(&old.nat_ips, &new.nat_ips, PartialEq::eq)
        && keeps_subnets
        && ports(new) >= ports(old)
}

/// An allowing rule has to go on matching all that it did, and a denying one may match nothing new. Null is no rule.
pub(super) fn firewall_admits_less(before: &Value, after: &Value) -> bool {
    let [old, new] = [before, after].map(Firewall::from_json);
    !covers(&new, &old, |rule| &rule.allowed) || !covers(&old, &new, |rule| &rule.denied)
}

/// Whether `outer` has every packet in its list of `traffic` that `inner` has in its own, and ranks no lower.
fn covers(outer: &Firewall, inner: &Firewall, traffic: fn(&Firewall) -> &[Traffic]) -> bool {
    let is_in_force = |rule: &Firewall| !rule.disabled && !traffic(rule).is_empty();
    let priority = |rule: &Firewall| rule.priority.unwrap_or(Firewall::DEFAULT_PRIORITY);
    let matches_all = |lists: &[&[String]]| {
        lists.iter().all(|list| list.is_empty()) || lists[0].iter().any(|range| range == "0.0.0.0/0")
    };
    let selects_as_much = |(outer, inner): (Vec<&[String]>, Vec<&[String]>)| {
        let keeps = |(outer, inner): (&&[String], &&[String])| !loses(inner, outer, |a, b| holds_addresses(b, a));
        matches_all(&outer) || (!matches_all(&inner) && outer.iter().zip(&inner).all(keeps))
    };
    let [outer_traffic, inner_traffic] =
        [outer, inner].map(|rule| traffic(rule).iter().flat_map(Traffic::by_port).collect::<Vec<_>>());
    let holds = |inner: &Traffic, outer: &Traffic| {
        let [inner_ports, outer_ports] = [inner, outer].map(|entry| entry.ports().first().map_or("*", String::as_str));
        (outer.protocol == "all" || outer.protocol == inner.protocol) && holds_ports(outer_ports, inner_ports)
    };
    !is_in_force(inner)
        || (is_in_force(outer)
            && priority(outer) <= priority(inner)
            && selectors(outer).into_iter().zip(selectors(inner)).all(selects_as_much)
            && !loses(&inner_traffic, &outer_traffic, holds))
}

/// Within each of these sets a packet needs to match one list, and a set of empty lists matches all.
fn selectors(rule: &Firewall) -> [Vec<&[String]>; 3] {
    [
        vec![&rule.source_ranges, &rule.source_tags, &rule.source_service_accounts],
        vec![&rule.target_tags, &rule.target_service_accounts],
        vec![&rule.destination_ranges],
    ]
}

/// A forwarding rule's IP and ports.
pub fn listener(rule: &Value) -> String {
    let rule = ForwardingRule::from_json(rule);
    let ports = match rule.port_range.split_once('-') {
        _ if rule.all_ports => "*".to_owned(),
        Some((first, last)) if first == last => first.to_owned(),
        Some((first, last)) => format!("{first}-{last}"),
        None => rule.ports.join(","),
    };
    socket(rule.ip_of_any_family(), ports)
}

#[cfg(test)]
mod tests {
    use plimsoll_engine::{Foreign, Found, Owner, Wanted, parts};
    use serde_json::json;

    use super::*;

    fn id(path: &str) -> Id {
        Id::parse(&format!("projects/p/{path}")).unwrap()
    }

    /// Whether the plan that merges `edit` into the resource at `path` has a marked step.
    fn cuts(path: &str, before: &Value, edit: &Value) -> bool {
        let (mut wanted, mut observed) = (Wanted::default(), Observed::default());
        for (name, size) in [("full", 2), ("empty", 0)] {
            let group = Found::new(json!({"size": size}), Owner::Other);
            observed.resources.insert(id(&format!("zones/z/instanceGroups/{name}")), group);
        }
        observed.resources.insert(id(path), Found::new(before.clone(), Owner::Us));
        let node = wanted.manage(id(path), parts::patched(before.clone(), edit));
        // No entry of a list is foreign here.
        let groups = observed.resources.keys().map(Id::link);
        let keys = groups.chain(["a", "api", "n"].map(String::from));
        for field in id(path).schema().fields.iter().filter(|field| field.foreign != Foreign::Removed) {
            node.own(field.path, keys.clone());
        }
        let actions = plimsoll_engine::plan(&wanted, &observed).unwrap().actions;
        assert!(!actions.is_empty(), "{edit} changes nothing");
        actions.iter().any(|action| of(action, &observed).is_some())
    }

    fn check(path: &str, before: &Value, cutting: &Value, harmless: &Value) {
        for (edits, expected) in [(cutting, true), (harmless, false)] {
            for edit in edits.as_array().into_iter().flatten() {
                assert_eq!(cuts(path, before, edit), expected, "{path}: {edit}");
            }
        }
    }

    #[test]
    fn an_allowing_rule_cuts_when_it_narrows_and_a_denying_one_when_it_widens() {
        for action in ["allowed", "denied"] {
            let ports = |ports: &[&str]| json!({action: [{"IPProtocol": "tcp", "ports": ports}]});
            let rule =
                parts::patched(ports(&["80-90"]), &json!({"sourceRanges": ["10.0.0.0/16"], "targetTags": ["a", "b"]}));
            let narrower = json!([
                ports(&["80"]), {"sourceRanges": ["10.0.0.0/24"]}, {"targetTags": ["a"]},
                {"destinationRanges": ["10.1.0.0/16"]}, {"disabled": true}, {"priority": 2000},
            ]);
            let wider = json!([
                ports(&["1-100"]), ports(&[]), {action: [{"IPProtocol": "all"}]}, {"sourceRanges": ["10.0.0.0/8"]},
                {"sourceTags": ["c"]}, {"targetTags": null}, {"priority": 10},
            ]);
            let (cutting, harmless) = if action == "allowed" { (narrower, wider) } else { (wider, narrower) };
            check("global/firewalls/f", &rule, &cutting, &harmless);
            assert_eq!(firewall_admits_less(&Value::Null, &rule), action == "denied");
            assert_eq!(firewall_admits_less(&rule, &Value::Null), action == "allowed");
        }
    }

    #[test]
    fn edits_to_a_load_balancer() {
        let backends = |names: &[&str]| -> Value {
            names.iter().map(|name| json!({"group": id(&format!("zones/z/instanceGroups/{name}")).link()})).collect()
        };
        check(
            "global/backendServices/b",
            &json!({"backends": backends(&["full", "empty"]), "protocol": "TCP", "portName": "a", "timeoutSec": 60}),
            &json!([
                {"backends": backends(&["empty"])}, {"protocol": "SSL"}, {"portName": "b"}, {"timeoutSec": 30},
                {"healthChecks": [id("global/healthChecks/other").link()]},
            ]),
            &json!([{"backends": backends(&["full"])}, {"timeoutSec": 600}]),
        );
        check(
            "global/healthChecks/h",
            &json!({"type": "HTTP", "httpHealthCheck": {"port": 80, "requestPath": "/"}, "checkIntervalSec": 5}),
            &json!([
                {"httpHealthCheck": {"port": 81}}, {"httpHealthCheck": {"requestPath": "/b"}},
                {"type": "TCP", "httpHealthCheck": null, "tcpHealthCheck": {"port": 80}},
            ]),
            &json!([{"checkIntervalSec": 10}]),
        );
        let [api, moved, other] =
            [("api", 1), ("api", 2), ("b", 3)].map(|(name, port)| json!({"name": name, "port": port}));
        let (group, edits) = ("zones/z/instanceGroups/g", json!([{"namedPorts": [moved]}, {"namedPorts": [other]}]));
        check(group, &json!({"size": 1, "namedPorts": [api]}), &edits, &json!([{"namedPorts": [api, other]}]));
        check(group, &json!({"size": 0, "namedPorts": [api]}), &Value::Null, &edits);
        let edits = json!([{"proxyHeader": "NONE"}, {"service": "other"}]);
        check("global/targetTcpProxies/t", &json!({"proxyHeader": "PROXY_V1"}), &edits, &Value::Null);
        check(
            "regions/r/forwardingRules/f",
            &json!({"allowGlobalAccess": true}),
            &json!([{"allowGlobalAccess": false}, {"target": "other"}, {"portRange": "1-1"}]),
            &json!([{"labels": {"a": "b"}}]),
        );
    }

    #[test]
    fn a_policy_cuts_when_it_loses_a_range() {
        use plimsoll_gcp::kinds::security_policy::Rule;
        let policy = |ranges: &[&str]| json!({"rules": [Rule::allowing(1, ranges), Rule::denying_the_rest()]});
        check(
            "global/securityPolicies/s",
            &policy(&["192.0.2.0/25"]),
            &json!([policy(&["192.0.2.0/26"]), policy(&["203.0.113.0/24"])]),
            &json!([policy(&["192.0.2.0/24"]), policy(&["192.0.2.0/25", "203.0.113.0/24"])]),
        );
    }

    #[test]
    fn edits_to_a_network_and_its_vms() {
        let before = json!({
            "name": "n", "natIpAllocateOption": "MANUAL_ONLY", "natIps": ["a"], "minPortsPerVm": 128,
            "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        });
        let edited = |fields: Value| json!({"nats": [parts::patched(before.clone(), &fields)]});
        check(
            "regions/r/routers/r",
            &edited(json!({})),
            &json!([
                {"nats": []}, edited(json!({"minPortsPerVm": 64})),
                edited(json!({"sourceSubnetworkIpRangesToNat": "LIST_OF_SUBNETWORKS"})),
            ]),
            &json!([edited(json!({"minPortsPerVm": 256}))]),
        );
        let old = Nat::from_json(&before);
        assert!(!nat_stays(
            &old,
            &Nat { nat_ip_allocate_option: "AUTO_ONLY".into(), nat_ips: Vec::new(), ..old.clone() }
        ));
        check(
            "regions/r/subnetworks/s",
            &json!({"privateIpGoogleAccess": true, "stackType": "IPV4_IPV6", "secondaryIpRanges": [{"rangeName": "a"}]}),
            &json!([{"privateIpGoogleAccess": false}, {"stackType": "IPV4_ONLY"}, {"secondaryIpRanges": []}]),
            &json!([{"logConfig": {"enable": true}}]),
        );
        let tags = |tags: &[&str]| json!({"tags": {"items": tags}});
        check("zones/z/instances/i", &tags(&["a"]), &json!([tags(&["b"])]), &json!([tags(&["a", "b"])]));
    }
}
