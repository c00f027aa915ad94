//! The steps that cut traffic on Azure, where one step writes a whole document.

use plimsoll_azure::resources::{
    BackendPool, Entry, Frontend, Instance, Interface, LoadBalancer, Named, PrivateLink, Probe, PublicIp, Reference,
    Resource, Rule, ScaleSet, SecurityGroup, SecurityRule,
};
use plimsoll_azure::{Id, Kind};
use plimsoll_engine::{Action, Observed};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{BACKENDS_LEAVE, PROBE_MOVES, SHUT_OUT, holds_addresses, holds_ports, loses};

pub fn of(action: &Action<Id>, observed: &Observed<Id>) -> Option<String> {
    let before = observed.body(&action.target)?;
    between(action.target.kind, before, &action.outcome(before))
}

fn between(kind: Kind, before: &Value, after: &Value) -> Option<String> {
    let bodies = [before, after];
    match kind {
        Kind::LoadBalancer => compare(bodies, load_balancer),
        Kind::SecurityGroup => compare(bodies, |old, new| said(admits_less(old, new), SHUT_OUT)),
        Kind::Pool => compare(bodies, |old, new| said(loses_an_address(old, new), BACKENDS_LEAVE)),
        Kind::Interface => machine(bodies, |it: &Interface| it.pools().collect()),
        Kind::ScaleSet => {
            machine(bodies, |it: &ScaleSet| pools(&it.virtual_machine_profile.network_profile.interfaces))
        }
        Kind::Instance => machine(bodies, |it: &Instance| pools(&it.network_profile_configuration.interfaces)),
        Kind::PublicIp => compare(bodies, |old: &PublicIp, new| match old.label() {
            _ if after.is_null() => old.address().map(|ip| format!("{ip} is released, and its clients lose it")),
            Some(label) => said(!is_same(label, new.label().unwrap_or_default()), "its DNS name stops resolving"),
            None => None,
        }),
        Kind::PrivateLink => compare(bodies, |old: &PrivateLink, new| {
            if after.is_null() {
                return said(true, "its alias is lost, and no consumer can connect");
            }
            let [old, new] = [old, new].map(|link| link.enable_proxy_protocol.unwrap_or_default());
            said(old != new, "connections fail unless the backends change their use of the PROXY protocol too")
        }),
        Kind::Connection => said(true, "the consumer is cut off, and needs a new private endpoint"),
        Kind::Prefix | Kind::Network | Kind::Subnet | Kind::Vm => None,
    }
}

/// A resource that is gone compares as an empty one.
fn compare<P: DeserializeOwned + Default>(
    bodies: [&Value; 2],
    cut: impl Fn(&P, &P) -> Option<String>,
) -> Option<String> {
    match bodies.map(|body| if body.is_null() { Ok(Resource::default()) } else { Resource::<P>::read(body) }) {
        [Ok(before), Ok(after)] => cut(&before.properties, &after.properties),
        _ => said(true, "traffic may be cut, since the resource has an unexpected shape"),
    }
}

fn said(happens: bool, what: &str) -> Option<String> {
    happens.then(|| what.to_owned())
}

fn load_balancer(before: &LoadBalancer, after: &LoadBalancer) -> Option<String> {
    let listens_like = |old: &Rule, new: &Rule| {
        is_same(id(old.frontend.as_ref()), id(new.frontend.as_ref()))
            && is_same(&old.protocol, &new.protocol)
            && old.frontend_port == new.frontend_port
    };
    let rules = before.rules.iter().map(|rule| &rule.properties);
    let successor = |old| after.rules.iter().map(|rule| &rule.properties).find(|new| listens_like(old, new));
    let gone = rules.clone().filter(|old| successor(old).is_none());
    let ports: Vec<String> = gone.map(|rule| rule.frontend_port.unwrap_or_default().to_string()).collect();
    if !ports.is_empty() {
        return Some(format!("nothing answers on port {} of the present address", ports.join(", ")));
    }
    let holding =
        |it: Frontend| (id(it.public_ip.as_ref()).to_lowercase(), id(it.subnet.as_ref()).to_lowercase(), it.private_ip);
    let delivery = |it: &Rule| (it.backend_port, it.enable_floating_ip, id(it.pool.as_ref()).to_lowercase());
    let target = |it: Probe| (it.protocol.to_lowercase(), it.port, it.request_path);
    let mut pairs = rules.filter_map(|old| Some((old, successor(old)?)));
    let cut = pairs.find_map(|(old, new)| {
        if holding(part(&before.frontends, old.frontend.as_ref()))
            != holding(part(&after.frontends, new.frontend.as_ref()))
        {
            Some("clients of the present address need the new one")
        } else if delivery(old) != delivery(new) {
            Some("open connections break, since their backends change")
        } else if target(part(&before.probes, old.probe.as_ref())) != target(part(&after.probes, new.probe.as_ref())) {
            Some(PROBE_MOVES)
        } else {
            let (old, new) = (part(&before.pools, old.pool.as_ref()), part(&after.pools, new.pool.as_ref()));
            loses_an_address(&old, &new).then_some(BACKENDS_LEAVE)
        }
    });
    cut.map(str::to_owned)
}

/// The part that `link` leads to, or an empty one.
fn part<P: Clone + Default>(parts: &[Entry<P>], link: Option<&Reference>) -> P {
    let found = parts.iter().find(|part| link.is_some_and(|link| is_same(&part.name, link.name())));
    found.map(|part| part.properties.clone()).unwrap_or_default()
}

fn id(link: Option<&Reference>) -> &str {
    link.map_or("", |link| &link.id)
}

/// Azure keeps no letter case.
fn is_same(first: &str, second: &str) -> bool {
    first.eq_ignore_ascii_case(second)
}

fn loses_an_address(before: &BackendPool, after: &BackendPool) -> bool {
    let staying = after.addresses();
    before.addresses().keys().any(|address| !staying.contains_key(address))
}

fn machine<P: DeserializeOwned + Default>(bodies: [&Value; 2], pools: fn(&P) -> Vec<&Reference>) -> Option<String> {
    compare(bodies, |old, new| said(loses(&pools(old), &pools(new), |a, b| a.is(b)), BACKENDS_LEAVE))
}

fn pools(interfaces: &[Named<Interface>]) -> Vec<&Reference> {
    interfaces.iter().flat_map(|interface| interface.properties.pools()).collect()
}

/// Whether something that a rule allowed is allowed by none afterwards, or a rule denies something new.
fn admits_less(before: &SecurityGroup, after: &SecurityGroup) -> bool {
    let lacks = |outer: &SecurityGroup, inner: &SecurityGroup, access: &str| {
        let with_access = |rule: &&Entry<SecurityRule>| is_same(&rule.properties.access, access);
        let is_matched = |rule: &Entry<SecurityRule>| {
            let is_covered = |inner: &SecurityRule| {
                outer.security_rules.iter().filter(with_access).any(|other| covers(&other.properties, inner))
            };
            // A takeover splits a rule that several Services share.
            is_covered(&rule.properties) || pieces(&rule.properties).iter().all(is_covered)
        };
        !inner.security_rules.iter().filter(with_access).all(is_matched)
    };
    lacks(after, before, "Allow") || lacks(before, after, "Deny")
}

/// One for each destination and port.
fn pieces(rule: &SecurityRule) -> Vec<SecurityRule> {
    let each =
        |list: Vec<String>| if list.is_empty() { vec![list] } else { list.chunks(1).map(<[_]>::to_vec).collect() };
    let (destinations, ports) = (each(rule.destinations()), each(rule.ports()));
    let to = |destination: &Vec<String>| {
        let rule = rule.clone().with_destinations(destination);
        ports.iter().map(move |port| rule.clone().with_ports(port))
    };
    destinations.iter().flat_map(to).collect()
}

/// Whether the rule `outer` matches every packet that `inner` does.
fn covers(outer: &SecurityRule, inner: &SecurityRule) -> bool {
    let holds_all = |list: fn(&SecurityRule) -> Vec<String>, holds: fn(&str, &str) -> bool| {
        let outer = list(outer);
        list(inner).iter().all(|inner| outer.iter().any(|outer| holds(outer, inner)))
    };
    is_same(&outer.direction, &inner.direction)
        && (outer.protocol == "*" || is_same(&outer.protocol, &inner.protocol))
        && holds_all(SecurityRule::sources, holds_addresses)
        && holds_all(SecurityRule::destinations, holds_addresses)
        && holds_all(SecurityRule::ports, holds_ports)
}

#[cfg(test)]
mod tests {
    use plimsoll_engine::parts::patched;
    use serde_json::json;

    use super::*;

    const POOL_MEMBERS: &str = "loadBalancerBackendAddresses";

    /// A document with one part, called `a`, in each list. `edit` is merged into the settings of those that it names.
    fn document(settings: &Value, edit: &Value) -> Value {
        let lists = patched(settings.clone(), edit);
        let lists = lists.as_object().into_iter().flatten();
        json!({"properties": lists.map(|(list, part)| (list, json!([{"name": "a", "properties": part}]))).collect::<Value>()})
    }

    fn check(kind: Kind, settings: &Value, cutting: &Value, harmless: &Value) {
        for (edits, expected) in [(cutting, true), (harmless, false)] {
            for edit in edits.as_array().unwrap() {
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
    fn a_shared_security_rule_can_be_split_without_an_interruption() {
        let group = |rules: &[&[&str]]| {
            let rule = |to: &&[&str]| json!({"properties": {"access": "Allow", "destinationAddressPrefixes": to, "destinationPortRange": "80"}});
            json!({"properties": {"securityRules": rules.iter().map(rule).collect::<Value>()}})
        };
        let shared = group(&[&["10.0.0.1", "10.0.0.2"]]);
        assert_eq!(between(Kind::SecurityGroup, &shared, &group(&[&["10.0.0.1"], &["10.0.0.2"]])), None);
        assert!(between(Kind::SecurityGroup, &shared, &group(&[&["10.0.0.1"], &["10.0.0.3"]])).is_some());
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
