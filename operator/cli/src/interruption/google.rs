//! The steps that cut traffic on Google Cloud.

use plimsoll_engine::{Action, Observed, ResourceId, Step};
use plimsoll_gcp::{Id, Kind};
use serde_json::Value;

use super::{BACKENDS_LEAVE, PROBE_MOVES, SHUT_OUT, holds_addresses, holds_ports, outcome};
use crate::google::listener;
use crate::json::{items, text};
use crate::plan::is_replacement;

/// For a kind that has no rule here.
const NO_RULE: &str = "traffic that depends on it may be cut";
const DEFAULT_PRIORITY: u64 = 1000;
const DEFAULT_NAT_PORTS: u64 = 64;

pub fn of(action: &Action<Id>, observed: &Observed<Id>) -> Option<String> {
    let before = observed.body(&action.target).unwrap_or(&Value::Null);
    let after = outcome(action, before);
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
            Some(format!("clients of {} need the new IP", text(&body["address"])))
        }
        Kind::Address => {
            let is_listened_on = observed.resources.values().any(|rule| rule.body["IPAddress"] == body["address"]);
            is_listened_on.then(|| format!("{} is released, and its clients lose it", text(&body["address"])))
        }
        Kind::BackendService | Kind::TargetTcpProxy => {
            is_behind_a_rule(target, observed).then(|| format!("no traffic passes through it {until}"))
        }
        Kind::Firewall if is_replacement(cause) => Some(format!("the rule has no effect {until}")),
        Kind::Firewall => firewall_admits_less(body, &Value::Null).then(|| SHUT_OUT.to_owned()),
        Kind::Router => Some(format!("VMs without a public IP cannot reach the internet {until}")),
        Kind::Instance => Some("the VM stops, with all that runs on it".to_owned()),
        // These go only once nothing uses them, and the step that ends their use has the mark.
        Kind::Network | Kind::Subnet | Kind::Route | Kind::Group | Kind::EndpointGroup | Kind::HealthCheck => None,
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
    let changes = |field: &str| before[field] != after[field];
    let ends = |field: &str| before[field] == true && after[field] != true;
    let first = |cuts: &[(bool, &'static str)]| cuts.iter().find(|(happens, _)| *happens).map(|(_, what)| *what);
    match id.kind {
        Kind::ForwardingRule => first(&[
            (ends("allowGlobalAccess"), "clients in other regions are cut off"),
            (changes("target"), "clients are sent to other backends"),
        ]),
        Kind::TargetTcpProxy => first(&[
            (changes("service"), "clients are sent to other backends"),
            (changes("proxyHeader"), "connections fail unless the backends expect the new proxy header"),
        ]),
        Kind::BackendService => first(&[
            (loses_a_backend(before, after, observed), BACKENDS_LEAVE),
            (changes("protocol") || changes("portName"), "new connections fail unless the VMs listen there"),
            (changes("healthChecks"), PROBE_MOVES),
            (after["timeoutSec"].as_u64() < before["timeoutSec"].as_u64(), "idle connections are closed sooner"),
        ]),
        Kind::HealthCheck => first(&[(probe(before) != probe(after), PROBE_MOVES)]),
        Kind::Group => first(&[(
            before["size"] != 0 && loses(&before["namedPorts"], &after["namedPorts"], PartialEq::eq),
            "new connections to a port that moves or goes fail",
        )]),
        Kind::Firewall => first(&[(firewall_admits_less(before, after), SHUT_OUT)]),
        Kind::Router => first(&[(
            loses(&before["nats"], &after["nats"], nat_stays),
            "outgoing connections may break, and come from another IP or not at all",
        )]),
        Kind::Subnet => first(&[
            (ends("privateIpGoogleAccess"), "VMs without a public IP or NAT lose Google's APIs"),
            (before["stackType"] == "IPV4_IPV6" && changes("stackType"), "IPv6 traffic ends"),
            (
                loses(&before["secondaryIpRanges"], &after["secondaryIpRanges"], |a, b| {
                    a["rangeName"] == b["rangeName"]
                }),
                "addresses in the range that goes are no longer routed",
            ),
        ]),
        Kind::Instance => first(&[(
            loses(&before["tags"]["items"], &after["tags"]["items"], PartialEq::eq),
            "firewall rules and routes for the tags that go no longer apply",
        )]),
        Kind::Network | Kind::Route | Kind::EndpointGroup | Kind::Address => None,
        _ => Some(NO_RULE),
    }
}

/// Whether some item of the list `before` has no item in `after` that `keeps` it.
fn loses(before: &Value, after: &Value, keeps: impl Fn(&Value, &Value) -> bool) -> bool {
    items(before).iter().any(|old| !items(after).iter().any(|new| keeps(old, new)))
}

/// An empty group carries no traffic.
fn loses_a_backend(before: &Value, after: &Value, observed: &Observed<Id>) -> bool {
    let groups = |service: &Value| -> Vec<Id> {
        items(&service["backends"]).iter().filter_map(|backend| Id::parse(text(&backend["group"]))).collect()
    };
    let staying = groups(after);
    let is_empty = |group: &Id| observed.body(group).is_some_and(|group| group["size"] == 0);
    groups(before).iter().any(|group| !staying.contains(group) && !is_empty(group))
}

/// What a health check asks for, apart from how often.
fn probe(check: &Value) -> [&Value; 4] {
    let target = &check[format!("{}HealthCheck", text(&check["type"]).to_lowercase())];
    [&check["type"], &target["port"], &target["portName"], &target["requestPath"]]
}

/// Whether a NAT keeps its addresses, its subnets and its ports.
fn nat_stays(old: &Value, new: &Value) -> bool {
    const SUBNETS: &str = "sourceSubnetworkIpRangesToNat";
    let ports = |nat: &Value| nat["minPortsPerVm"].as_u64().unwrap_or(DEFAULT_NAT_PORTS);
    let keeps_subnets = new[SUBNETS] == "ALL_SUBNETWORKS_ALL_IP_RANGES"
        || (old[SUBNETS] == new[SUBNETS] && !loses(&old["subnetworks"], &new["subnetworks"], PartialEq::eq));
    (&old["name"], &old["natIpAllocateOption"]) == (&new["name"], &new["natIpAllocateOption"])
        && !loses(&old["natIps"], &new["natIps"], PartialEq::eq)
        && keeps_subnets
        && ports(new) >= ports(old)
}

/// An allowing rule has to go on matching all that it did, and a denying one may match nothing new. Null is no rule.
fn firewall_admits_less(before: &Value, after: &Value) -> bool {
    !outdoes(after, before, "allowed") || !outdoes(before, after, "denied")
}

/// Whether `outer` gives the `verdict` to every packet that `inner` gives it to, and ranks no lower.
fn outdoes(outer: &Value, inner: &Value, verdict: &str) -> bool {
    let is_in_force = |rule: &Value| rule["disabled"] != true && !items(&rule[verdict]).is_empty();
    let priority = |rule: &Value| rule["priority"].as_u64().unwrap_or(DEFAULT_PRIORITY);
    // Within each of these sets a packet needs to match one field, and an empty set matches all.
    let selectors: [&[&str]; 3] = [
        &["sourceRanges", "sourceTags", "sourceServiceAccounts"],
        &["targetTags", "targetServiceAccounts"],
        &["destinationRanges"],
    ];
    let selects_as_much = |fields: &[&str]| {
        let matches_all = |rule: &Value| {
            fields.iter().all(|field| items(&rule[field]).is_empty())
                || items(&rule[fields[0]]).iter().any(|range| range == "0.0.0.0/0")
        };
        let keeps = |field: &&str| !loses(&inner[field], &outer[field], |a, b| holds_addresses(text(b), text(a)));
        matches_all(outer) || (!matches_all(inner) && fields.iter().all(keeps))
    };
    !is_in_force(inner)
        || (is_in_force(outer)
            && priority(outer) <= priority(inner)
            && selectors.into_iter().all(selects_as_much)
            && traffic(&inner[verdict]).all(|(protocol, ports)| {
                traffic(&outer[verdict]).any(|(its_protocol, its_ports)| {
                    (its_protocol == "all" || its_protocol == protocol) && holds_ports(its_ports, ports)
                })
            }))
}

/// Each protocol with each of its port ranges.
fn traffic(entries: &Value) -> impl Iterator<Item = (String, &str)> {
    items(entries).iter().flat_map(|entry| {
        let listed = items(&entry["ports"]);
        let ports = listed.iter().map(text).chain(listed.is_empty().then_some("*"));
        ports.map(|ports| (text(&entry["IPProtocol"]).to_lowercase(), ports))
    })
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
            for edit in items(edits) {
                assert_eq!(cuts(path, before, edit), expected, "{path}: {edit}");
            }
        }
    }

    #[test]
    fn an_allowing_rule_cuts_when_it_narrows_and_a_denying_one_when_it_widens() {
        for verdict in ["allowed", "denied"] {
            let ports = |ports: &[&str]| json!({verdict: [{"IPProtocol": "tcp", "ports": ports}]});
            let rule =
                parts::patched(ports(&["80-90"]), &json!({"sourceRanges": ["10.0.0.0/16"], "targetTags": ["a", "b"]}));
            let narrower = json!([
                ports(&["80"]), {"sourceRanges": ["10.0.0.0/24"]}, {"targetTags": ["a"]},
                {"destinationRanges": ["10.1.0.0/16"]}, {"disabled": true}, {"priority": 2000},
            ]);
            let wider = json!([
                ports(&["1-100"]), ports(&[]), {verdict: [{"IPProtocol": "all"}]}, {"sourceRanges": ["10.0.0.0/8"]},
                {"sourceTags": ["c"]}, {"targetTags": null}, {"priority": 10},
            ]);
            let (cutting, harmless) = if verdict == "allowed" { (narrower, wider) } else { (wider, narrower) };
            check("global/firewalls/f", &rule, &cutting, &harmless);
            assert_eq!(firewall_admits_less(&Value::Null, &rule), verdict == "denied");
            assert_eq!(firewall_admits_less(&rule, &Value::Null), verdict == "allowed");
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
        assert!(!nat_stays(&before, &edited(json!({"natIpAllocateOption": "AUTO_ONLY", "natIps": null}))["nats"][0]));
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
