//! Azure refuses a shared document whole. Whoever is not to blame gets through.

use std::time::{Duration, Instant};

use plimsoll_azure::service::{NamePrefix, Phase};
use serde_json::json;

use crate::plans::INTERNAL;
use crate::world::{World, annotate, service};

fn failing(world: &World) -> Vec<u8> {
    let failing = (1..=16).filter(|number| world.phase(*number) != &Phase::Ready);
    failing.inspect(|number| assert!(matches!(world.phase(*number), Phase::Failed(_)), "{number}")).collect()
}

fn crowd() -> World {
    let mut world = World::new("nodeIP");
    world.services.extend((1..=16).map(|number| service(number, &[INTERNAL])));
    world
}

#[test]
fn a_refusal_that_names_a_part_costs_one_write() {
    let mut world = crowd();
    let name_prefix = NamePrefix::of_uid(world.services[6]["metadata"]["uid"].as_str().unwrap());
    world
        .store
        .refusals
        .push((":30007".to_owned(), format!("Probe /PROBES/{}-TCP is bad", name_prefix.to_string().to_uppercase())));
    world.settle();
    assert_eq!((failing(&world), *world.store.refused.lock().unwrap()), (vec![7], 1));
}

#[test]
fn refusals_that_name_nothing_are_found_by_halving() {
    let mut world = crowd();
    world.store.refusals.extend([":30003", ":30012"].map(|port| (port.to_owned(), "No".to_owned())));
    world.settle();
    assert_eq!(failing(&world), [3, 12]);
}

#[test]
fn a_refused_edit_keeps_what_there_was_and_the_next_edit_is_tried_at_once() {
    let mut world = crowd();
    world.settle();
    let before = world.document(&world.site.internal_balancer);
    world.store.refusals.push((":666".to_owned(), "No".to_owned()));
    world.services[0]["spec"]["ports"].as_array_mut().unwrap().push(json!({"port": 666, "nodePort": 31000}));
    world.settle();
    assert_eq!((failing(&world), world.document(&world.site.internal_balancer)), (vec![1], before));

    world.services[0]["spec"]["ports"][1]["port"] = 81.into();
    world.settle();
    assert_eq!(failing(&world), [0; 0]);
}

#[test]
fn a_public_ip_that_cannot_be_made_holds_up_no_other() {
    let mut world = World::new("nodeIP");
    world.services.extend((1..=16).map(|number| service(number, &[])));
    world.store.refusals.push(("shop/web-5\"".to_owned(), "No".to_owned()));
    world.settle();
    assert_eq!(failing(&world), [5]);
}

#[test]
fn rules_beyond_a_nodes_limit_are_refused_before_azure_refuses_the_nodes() {
    let mut world = crowd();
    for service in &mut world.services {
        service["spec"]["ports"] = (1..=20).map(|port| json!({"port": port, "protocol": "UDP"})).collect();
    }
    world.settle();
    let rules = world.document(&world.site.internal_balancer)["properties"]["loadBalancingRules"].take();
    assert_eq!((failing(&world).len(), rules.as_array().unwrap().len()), (1, 300));
}

#[test]
fn a_service_that_shuts_the_network_out_gets_no_rule_while_the_security_group_does_not() {
    let mut world = World::new("nodeIP");
    let deny = ("azure-deny-all-except-load-balancer-source-ranges", "true");
    world.services.push(service(1, &[INTERNAL, deny, ("azure-allowed-service-tags", "Unknown")]));
    world.store.refusals.push(("Unknown".to_owned(), "No such tag".to_owned()));
    world.settle();
    let rules =
        |world: &World| world.document(&world.site.internal_balancer)["properties"]["loadBalancingRules"].take();
    assert!(matches!(world.phase(1), Phase::Failed(_)));
    assert_eq!(rules(&world), json!([]));

    world.services[0] = service(1, &[INTERNAL, deny, ("azure-allowed-service-tags", "Known")]);
    world.settle();
    assert_eq!((world.phase(1), rules(&world).as_array().unwrap().len()), (&Phase::Ready, 1));
}

#[test]
fn a_refused_services_security_rules_follow_its_pool() {
    let mut world = World::new("nodeIP");
    world.services.push(service(1, &[("azure-disable-load-balancer-floating-ip", "true")]));
    world.settle();
    annotate(&mut world.services[0], "azure-pls-create", "true");
    world.nodes[0]["status"]["addresses"][0]["address"] = "10.0.2.5".into();
    world.settle();
    let rule = world.document(&world.site.security_group)["properties"]["securityRules"][0].take();
    assert!(matches!(world.phase(1), Phase::Failed(_)));
    assert_eq!(rule["properties"]["destinationAddressPrefix"], "10.0.2.5");
}

#[test]
fn an_edit_starts_the_backoff_afresh() {
    let mut world = World::new("nodeIP");
    world.services.push(service(1, &[]));
    world.store.refusals.push(("Static".to_owned(), "The quota is used up".to_owned()));
    let mut wait_after_another_failure = |edit: Option<&str>| {
        if let Some(label) = edit {
            annotate(&mut world.services[0], "azure-dns-label-name", label);
        }
        world.failures.retry_now(Instant::now());
        world.settle();
        world.failures.next_retry().unwrap() - Instant::now()
    };
    assert!((0..9).map(|_| wait_after_another_failure(None)).max() > Some(Duration::from_mins(1)));
    assert!(wait_after_another_failure(Some("shop")) <= Duration::from_secs(1));
}
