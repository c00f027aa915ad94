//! Input that was meant to restrict, and cannot be read.

use plimsoll_azure::Reason;
use serde_json::Value;

use crate::world::{World, service};

const PREFIX: &str = "service.beta.kubernetes.io/";
const OUTSIDER: &str = "198.51.100.1";

/// A new Service gets nothing, and one that was public admits no one from outside until the input goes.
fn closes(key: &str, value: &str, advice: &str) {
    let mut world = World::serving("nodeIP", service(1, &[]));
    let address = world.address(1);
    world.services.push(service(2, &[]));
    world.services.iter_mut().for_each(|service| service["metadata"]["annotations"][key] = value.into());
    let story = world.settle();
    for problem in [world.problem(1), world.problem(2)] {
        assert!(problem.reason == Reason::InvalidSpec && problem.message.contains(advice), "{key}: {problem}");
    }
    assert!(!world.admits(1, OUTSIDER, 80) && world.address(2).is_none() && !story.contains("public IP"), "{key}");

    world.services[0]["metadata"]["annotations"].as_object_mut().unwrap().remove(key);
    world.settle();
    assert!(world.address(1) == address && world.admits(1, OUTSIDER, 80), "{key}");
}

#[test]
fn an_empty_list_lets_no_one_in() {
    for key in ["azure-allowed-ip-ranges", "load-balancer-source-ranges", "azure-allowed-service-tags"] {
        for value in ["", " ", ","] {
            closes(&format!("{PREFIX}{key}"), value, "is empty, which lets no one in");
        }
    }
}

#[test]
fn a_near_miss_closes_and_names_the_right_key() {
    for (key, value, right) in [
        ("service.kubernetes.io/azure-load-balancer-internal", "true", "azure-load-balancer-internal"),
        ("service.beta.kubernetes.io/Azure-Load-Balancer-Internal", "true", "azure-load-balancer-internal"),
        ("service.beta.kubernetes.io/azure-load-balancer-intrenal", "true", "azure-load-balancer-internal"),
        ("networking.gke.io/load-balancer-type", "Internal", "azure-load-balancer-internal"),
        ("service.beta.kubernetes.io/azure-allowed-ip-range", "10.0.2.0/24", "azure-allowed-ip-ranges"),
        ("service.kubernetes.io/azure-allowed-service-tags", "AzureCloud", "azure-allowed-service-tags"),
        ("service.beta.kubernetes.io/port-80-no-lb-rules", "true", "port_80_no_lb_rule"),
    ] {
        closes(key, value, &format!("Set {PREFIX}{right}"));
    }
}

#[test]
fn false_under_the_right_key_settles_the_doubt() {
    let mut public = service(1, &[("azure-load-balancer-internal", "false")]);
    public["metadata"]["annotations"]["networking.gke.io/load-balancer-type"] = "Internal".into();
    let world = World::serving("nodeIP", public);
    assert!(world.admits(1, OUTSIDER, 80));
    assert_eq!(world.document(&world.site.internal_balancer), Value::Null);
}

#[test]
fn an_empty_list_beside_another_adds_no_one() {
    let lists = [("azure-allowed-ip-ranges", "198.51.100.0/28"), ("azure-allowed-service-tags", "")];
    let world = World::serving("nodeIP", service(1, &lists));
    assert_eq!([OUTSIDER, "198.51.100.99"].map(|source| world.admits(1, source, 80)), [true, false]);
    assert!(world.summaries["shop/web-1"].warnings[0].contains("azure-allowed-service-tags is empty"));
}

#[test]
fn an_empty_list_of_tags_beside_ranges_does_not_shut_the_virtual_network_out() {
    let lists = [("azure-allowed-ip-ranges", "198.51.100.0/28"), ("azure-allowed-service-tags", "")];
    let world = World::serving("nodeIP", service(1, &lists));
    let group = world.document(&world.site.security_group);
    let rules = group["properties"]["securityRules"].as_array().unwrap();
    assert_eq!(rules.iter().map(|rule| &rule["properties"]["access"]).collect::<Vec<_>>(), ["Allow"]);
}
