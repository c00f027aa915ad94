//! The steps that cut traffic on Azure, where one step writes a whole document.

use plimsoll_azure::{Id, Kind};
use plimsoll_engine::{Action, Observed, path};
use serde_json::Value;

use super::{BACKENDS_LEAVE, PROBE_MOVES, SHUT_OUT, holds_addresses, holds_ports, outcome};
use crate::json::{items, text};

const POOL_MEMBERS: &str = "loadBalancerBackendAddresses";

pub fn of(action: &Action<Id>, observed: &Observed<Id>) -> Option<String> {
    let before = observed.body(&action.target)?;
    between(action.target.kind, before, &outcome(action, before))
}

fn between(kind: Kind, before: &Value, after: &Value) -> Option<String> {
    let found = |happens: bool, what: &str| happens.then(|| what.to_owned());
    match kind {
        Kind::LoadBalancer => load_balancer(before, after),
        Kind::SecurityGroup => found(admits_less(before, after), SHUT_OUT),
        Kind::Pool => found(loses_an_address(before, after), BACKENDS_LEAVE),
        Kind::Interface | Kind::ScaleSet | Kind::Instance => {
            let staying = pools_of(after);
            found(pools_of(before).iter().any(|pool| !staying.contains(pool)), BACKENDS_LEAVE)
        }
        Kind::PublicIp if after.is_null() => {
            before["properties"]["ipAddress"].as_str().map(|ip| format!("{ip} is released, and its clients lose it"))
        }
        Kind::PublicIp => {
            const LABEL: &str = "dnsSettings.domainNameLabel";
            found(!setting(before, LABEL).is_null() && differs(before, after, &[LABEL]), "its DNS name stops resolving")
        }
        Kind::Prefix | Kind::Network | Kind::Vm => None,
    }
}

fn load_balancer(before: &Value, after: &Value) -> Option<String> {
    let listener = ["frontendIPConfiguration.id", "protocol", "frontendPort"];
    let rules = parts(before, "loadBalancingRules").iter();
    let successor = |old| parts(after, "loadBalancingRules").iter().find(|new| !differs(old, new, &listener));
    let gone = rules.clone().filter(|old| successor(old).is_none());
    let ports: Vec<String> = gone.map(|rule| setting(rule, "frontendPort").to_string()).collect();
    if !ports.is_empty() {
        return Some(format!("nothing answers on port {} of the present address", ports.join(", ")));
    }
    let mut pairs = rules.filter_map(|old| Some((old, successor(old)?)));
    let cut = pairs.find_map(|(old, new)| {
        let used = |list, link| (part(before, list, setting(old, link)), part(after, list, setting(new, link)));
        let changes = |(old, new): (&Value, &Value), fields: &[&str]| differs(old, new, fields);
        let (old_pool, new_pool) = used("backendAddressPools", "backendAddressPool.id");
        let frontend = used("frontendIPConfigurations", "frontendIPConfiguration.id");
        if changes(frontend, &["publicIPAddress.id", "privateIPAddress", "subnet.id"]) {
            Some("clients of the present address need the new one")
        } else if differs(old, new, &["backendPort", "enableFloatingIP", "backendAddressPool.id"]) {
            Some("open connections break, since their backends change")
        } else if changes(used("probes", "probe.id"), &["protocol", "port", "requestPath"]) {
            Some(PROBE_MOVES)
        } else {
            loses_an_address(old_pool, new_pool).then_some(BACKENDS_LEAVE)
        }
    });
    cut.map(str::to_owned)
}

fn setting<'a>(part: &'a Value, field: &str) -> &'a Value {
    path::get(&part["properties"], field)
}

fn parts<'a>(document: &'a Value, list: &str) -> &'a [Value] {
    items(setting(document, list))
}

/// The part that `link` leads to, or null.
fn part<'a>(document: &'a Value, list: &str, link: &Value) -> &'a Value {
    let name = text(link).rsplit('/').next().unwrap_or_default();
    parts(document, list).iter().find(|part| text(&part["name"]).eq_ignore_ascii_case(name)).unwrap_or(&Value::Null)
}

/// Azure keeps no letter case.
fn differs(old: &Value, new: &Value, fields: &[&str]) -> bool {
    fields.iter().any(|field| !setting(old, field).to_string().eq_ignore_ascii_case(&setting(new, field).to_string()))
}

fn loses_an_address(before: &Value, after: &Value) -> bool {
    let stays = |old: &Value| parts(after, POOL_MEMBERS).iter().any(|new| !differs(old, new, &["ipAddress"]));
    parts(before, POOL_MEMBERS).iter().any(|old| !setting(old, "ipAddress").is_null() && !stays(old))
}

/// The pools that a machine's IP configurations have joined, at whatever depth its kind keeps them.
fn pools_of(value: &Value) -> Vec<String> {
    match value {
        Value::Array(list) => list.iter().flat_map(pools_of).collect(),
        Value::Object(fields) => match fields.get("loadBalancerBackendAddressPools") {
            Some(pools) => items(pools).iter().map(|pool| text(&pool["id"]).to_lowercase()).collect(),
            None => fields.values().flat_map(pools_of).collect(),
        },
        _ => Vec::new(),
    }
}

/// Whether something that a rule allowed is allowed by none afterwards, or a rule denies something new.
fn admits_less(before: &Value, after: &Value) -> bool {
    let lacks = |outer: &Value, inner: &Value, access: &str| {
        let with_access = |rule: &&Value| text(setting(rule, "access")).eq_ignore_ascii_case(access);
        let is_matched =
            |rule| parts(outer, "securityRules").iter().filter(with_access).any(|other| covers(other, rule));
        !parts(inner, "securityRules").iter().filter(with_access).all(is_matched)
    };
    lacks(after, before, "Allow") || lacks(before, after, "Deny")
}

/// Whether the rule `outer` matches every packet that `inner` does.
fn covers(outer: &Value, inner: &Value) -> bool {
    let holds_all = |fields: [&str; 2], holds: fn(&str, &str) -> bool| {
        one_or_many(inner, fields).all(|inner| one_or_many(outer, fields).any(|outer| holds(outer, inner)))
    };
    !differs(outer, inner, &["direction"])
        && (setting(outer, "protocol") == "*" || !differs(outer, inner, &["protocol"]))
        && holds_all(["sourceAddressPrefix", "sourceAddressPrefixes"], holds_addresses)
        && holds_all(["destinationAddressPrefix", "destinationAddressPrefixes"], holds_addresses)
        && holds_all(["destinationPortRange", "destinationPortRanges"], holds_ports)
}

fn one_or_many<'a>(rule: &'a Value, [singular, plural]: [&str; 2]) -> impl Iterator<Item = &'a str> + use<'a> {
    std::iter::once(setting(rule, singular)).chain(parts(rule, plural)).filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use plimsoll_engine::parts::patched;
    use serde_json::json;

    use super::*;

    /// A document with one part, called `a`, in each list. `edit` is merged into the settings of those that it names.
    fn document(settings: &Value, edit: &Value) -> Value {
        let lists = patched(settings.clone(), edit);
        let lists = lists.as_object().into_iter().flatten();
        json!({"properties": lists.map(|(list, part)| (list, json!([{"name": "a", "properties": part}]))).collect::<Value>()})
    }

    fn check(kind: Kind, settings: &Value, cutting: &Value, harmless: &Value) {
        for (edits, expected) in [(cutting, true), (harmless, false)] {
            for edit in items(edits) {
                let cut = between(kind, &document(settings, &json!({})), &document(settings, edit));
                assert_eq!(cut.is_some(), expected, "{edit}");
            }
        }
    }

    #[test]
    fn edits_to_a_load_balancer() {
        let members =
            |ips: &[&str]| -> Value { ips.iter().map(|ip| json!({"properties": {"ipAddress": ip}})).collect() };
        let link = json!({"id": "/parts/A"});
        let settings = json!({
            "loadBalancingRules": {"frontendIPConfiguration": link, "probe": link, "backendAddressPool": link, "frontendPort": 80},
            "frontendIPConfigurations": {"privateIPAddress": "10.0.0.1"},
            "probes": {"port": 1},
            "backendAddressPools": {POOL_MEMBERS: members(&["10.0.0.2"])},
        });
        let cutting = json!([
            {"loadBalancingRules": null}, {"loadBalancingRules": {"enableFloatingIP": true}}, {"probes": {"port": 2}},
            {"frontendIPConfigurations": {"privateIPAddress": "10.0.0.9"}}, {"backendAddressPools": {POOL_MEMBERS: []}},
        ]);
        let more = members(&["10.0.0.2", "10.0.0.3"]);
        let harmless = json!([{"probes": {"intervalInSeconds": 9}}, {"backendAddressPools": {POOL_MEMBERS: more}}]);
        check(Kind::LoadBalancer, &settings, &cutting, &harmless);
    }

    #[test]
    fn edits_to_security_rules_and_machines() {
        let rule = |fields: Value| json!({"securityRules": fields});
        let settings =
            rule(json!({"access": "Allow", "sourceAddressPrefix": "10.0.0.0/16", "destinationPortRange": "80"}));
        let cutting = json!([
            rule(Value::Null),
            rule(json!({"access": "Deny"})),
            rule(json!({"sourceAddressPrefix": "10.0.0.0/24"})),
            rule(json!({"destinationPortRange": "81"})),
        ]);
        let more_ports = rule(json!({"destinationPortRange": null, "destinationPortRanges": ["80", "81"]}));
        check(
            Kind::SecurityGroup,
            &settings,
            &cutting,
            &json!([more_ports, rule(json!({"sourceAddressPrefix": "*"}))]),
        );

        let pools = |ids: &[&str]| {
            let pools: Value = ids.iter().map(|id| json!({"id": id})).collect();
            json!({"ipConfigurations": {"loadBalancerBackendAddressPools": pools}})
        };
        check(Kind::Interface, &pools(&["a"]), &json!([pools(&["b"])]), &json!([pools(&["A", "b"])]));
    }
}
