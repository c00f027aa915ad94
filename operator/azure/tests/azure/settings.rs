//! What a Service may not say, and which Nodes count.

use plimsoll_azure::{ProbeMode, Reason};
use plimsoll_engine::parts::patched;
use serde_json::{Value, json};

use crate::plans::INTERNAL;
use crate::world::{World, service};

fn refusal(pool_type: &str, service: Value) -> (Reason, String) {
    let mut world = World::new(pool_type);
    world.services.push(service);
    assert_eq!(world.settle(), "");
    (world.problem(1).reason, world.problem(1).message.clone())
}

#[test]
fn a_bad_value_is_refused_by_name_and_builds_nothing() {
    for (key, value) in [
        ("azure-load-balancer-internal", "yes"),
        ("azure-load-balancer-internal", "1"),
        ("azure-load-balancer-internal", ""),
        ("azure-load-balancer-ipv4", "fd00::1"),
        ("azure-load-balancer-ipv4", "192.0.2"),
        ("azure-load-balancer-resource-group", "../other"),
        ("port_80_no_lb_rule", "yes"),
        ("port_80_health-probe_port", "absent"),
        ("azure-pip-name", "a?b"),
        ("azure-pip-prefix-id", "short"),
        ("azure-allowed-ip-ranges", "10.0.2.0/24, 10.0.2.1"),
        ("azure-allowed-service-tags", "*"),
        ("azure-additional-public-ips", "example.com"),
    ] {
        let (reason, message) = refusal("nodeIP", service(1, &[(key, value)]));
        assert!(reason == Reason::InvalidSpec && message.contains(key), "{key}={value}: {reason:?} {message}");
    }
}

#[test]
fn what_is_not_built_is_refused() {
    let (reason, message) = refusal("nodeIP", service(1, &[("azure-pls-create", "true")]));
    assert!(reason == Reason::Unsupported && message.contains("azure-pls-create"), "{reason:?} {message}");
    let with = |spec: Value| patched(service(1, &[]), &json!({"spec": spec}));
    assert!(refusal("podIP", with(json!({"ipFamilies": ["IPv4", "IPv6"]}))).1.starts_with("Dual stack"));
    assert!(refusal("nodeIP", with(json!({"ports": [{"port": 80, "protocol": "SCTP"}]}))).1.contains("SCTP"));
}

#[test]
fn what_decides_neither_who_connects_nor_where_to_gets_a_warning_and_changes_nothing() {
    let balancer = |world: &World| world.document(&world.site.public_balancer);
    let plain = balancer(&World::serving("nodeIP", service(1, &[])));
    for (key, value) in [
        ("azure-load-balancer-mode", "__auto__"),
        ("azure-load-balancer-configurations", "second"),
        ("azure-shared-securityrule", "true"),
        ("azure-pls-name", "link"),
        ("azure-load-balancer-internal-subnet", "front"),
        ("azure-load-balancer-enable-high-availability-ports", "true"),
        ("azure-deny-all-except-load-balancer-source-ranges", "true"),
        ("azure-load-balancer-disable-tcp-reset", "yes"),
        ("azure-load-balancer-tcp-idle-timeout", "101"),
        ("azure-load-balancer-health-probe-protocol", "grpc"),
        ("azure-load-balancer-health-probe-interval", "4"),
        ("port_80_health-probe_num-of-probe", "1"),
        ("port_80_health-probe_timeout", "5"),
        ("port_81_no_lb_rule", "true"),
        ("azure-pip-tags", "team"),
        ("azure-pip-tags", "Plimsoll-Owner=me"),
        ("azure-dns-label-name", "Not_One"),
    ] {
        let world = World::serving("nodeIP", service(1, &[(key, value)]));
        let warnings = &world.summaries["shop/web-1"].warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(key), "{key}={value}: {warnings:?}");
        assert_eq!(balancer(&world), plain, "{key}={value}");
    }
}

#[test]
fn a_message_is_short_and_plain_whatever_the_value() {
    let value = format!("\u{202e}\u{1b}{}", "x".repeat(200_000));
    let (_, message) = refusal("nodeIP", service(1, &[("azure-pip-name", &value)]));
    assert!(message.len() < 400 && message.chars().all(|c| c == ' ' || c.is_ascii_graphic()), "{message}");
}

fn probe(world: &World) -> Value {
    let probe = world.document(&world.site.public_balancer)["properties"]["probes"][0]["properties"].take();
    json!([probe["protocol"], probe["port"], probe["requestPath"]])
}

#[test]
fn the_shared_probe_has_the_port_and_path_of_azure_json() {
    let mut world = World::new("nodeIP");
    world.site.probe_mode = ProbeMode::Shared { port: 10356, path: "/ready".to_owned() };
    world.services.push(service(1, &[]));
    world.settle();
    assert_eq!(probe(&world), json!(["Http", 10356, "/ready"]));
}

#[test]
fn a_ports_own_probe_outranks_that_of_the_local_policy() {
    let local = json!({"spec": {"externalTrafficPolicy": "Local", "healthCheckNodePort": 31000}});
    let service = patched(service(1, &[("port_80_health-probe_port", "15021")]), &local);
    assert_eq!(probe(&World::serving("nodeIP", service)), json!(["Tcp", 15021, null]));
}

#[test]
fn labels_and_taints_exclude_nodes() {
    let label = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    for (change, members) in [
        (label("node.kubernetes.io/exclude-from-external-load-balancers", "false"), 1),
        (label("node.kubernetes.io/exclude-from-external-load-balancers", ""), 0),
        (label("node-role.kubernetes.io/control-plane", ""), 0),
        (label("kubernetes.io/role", "master"), 0),
        (label("kubernetes.azure.com/managed", "false"), 0),
        (label("kubernetes.azure.com/resource-group", "G"), 1),
        (label("kubernetes.azure.com/resource-group", "other"), 0),
        (json!({"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}}), 0),
        (json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}), 1),
    ] {
        let mut world = World::new("nodeIP");
        world.services.push(service(1, &[INTERNAL]));
        world.settle();
        world.nodes[0] = patched(world.nodes[0].clone(), &change);
        world.settle();
        let pool = world.document(&world.site.internal_balancer)["properties"]["backendAddressPools"][0].take();
        assert_eq!(pool["properties"]["loadBalancerBackendAddresses"].as_array().unwrap().len(), members, "{change}");
    }
}
