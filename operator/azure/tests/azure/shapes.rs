//! Bodies with fields that we do not know, or in a shape that we do not expect.

use plimsoll_azure::service::Phase;
use plimsoll_azure::{Id, Kind, Reason};
use serde_json::{Value, json};

use crate::plans::INTERNAL;
use crate::world::{World, delete, service};

fn set(world: &World, id: &Id, pointer: &str, value: Value) {
    world.edit(id, |document| *document.pointer_mut(pointer).unwrap() = value);
}

fn public_ip(world: &World) -> Id {
    world.store.documents.lock().unwrap().keys().find(|id| id.kind == Kind::PublicIp).unwrap().clone()
}

#[test]
fn a_resource_that_cannot_be_understood_is_not_absent_and_holds_up_only_its_users() {
    type Find = fn(&World) -> Id;
    let places: [(Find, &str); 3] = [
        (|world| world.site.public_balancer.clone(), "/properties/loadBalancingRules"),
        (|world| world.site.security_group.clone(), "/properties/securityRules"),
        (public_ip, "/tags"),
    ];
    for (id, pointer) in places {
        let mut world = World::serving("nodeIP", service(1, &[]));
        let (id, address) = (id(&world), world.address(1));
        set(&world, &id, pointer, json!("surprise"));
        let before = world.document(&id);
        world.services.push(service(2, &[INTERNAL]));
        world.settle();
        assert_eq!((world.address(1), world.phase(2)), (address, &Phase::Ready), "{id}");

        delete(&mut world.services[0]);
        world.settle();
        let problem = world.problem(1);
        assert!(problem.reason == Reason::CloudUnavailable && problem.message.contains(&id.to_string()), "{problem}");
        assert_eq!(world.document(&id), before);
    }
}

#[test]
fn foreign_entries_of_any_shape_go_back_unchanged() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    let odd = [json!({"name": "odd", "properties": {"priority": "first", "frontendPort": [1], "new": null}}), json!(7)];
    let lists = [
        (world.site.public_balancer.clone(), "loadBalancingRules"),
        (world.site.security_group.clone(), "securityRules"),
    ];
    for (id, list) in &lists {
        world.edit(id, |document| {
            document["properties"][list].as_array_mut().unwrap().extend(odd.clone());
            document["properties"]["outboundRules"] = Value::Null;
        });
    }
    world.services[0]["spec"]["ports"][0]["port"] = 81.into();
    world.settle();
    assert_eq!(world.phase(1), &Phase::Ready);
    for (id, list) in &lists {
        let entries = world.document(id)["properties"][list].take();
        assert!(odd.iter().all(|entry| entries.as_array().unwrap().contains(entry)), "{entries}");
        assert!(entries.to_string().contains("81"), "{entries}");
    }
}

#[test]
fn an_interface_keeps_the_pools_of_others() {
    let mut world = World::new("nodeIPConfiguration");
    let id = world.site.node_group.id(Kind::Interface, "nic");
    let theirs =
        json!({"loadBalancerBackendAddressPools": [{"id": "/somewhere/else", "new": 1}], "subnet": {"id": "s"}});
    set(&world, &id, "/properties/ipConfigurations/0/properties", theirs);
    let before = world.document(&id);
    world.services.push(service(1, &[]));
    world.settle();
    assert_ne!(world.document(&id), before);

    delete(&mut world.services[0]);
    world.settle();
    assert_eq!(world.document(&id), before);
}

#[test]
fn a_machine_that_cannot_be_understood_gets_no_write_and_is_named() {
    let mut world = World::new("nodeIPConfiguration");
    set(&world, &world.site.node_group.id(Kind::Interface, "nic"), "/properties/ipConfigurations/0", json!(true));
    world.services.push(service(1, &[]));
    let story = world.settle();
    assert!(!story.contains("network interface"), "{story}");
    assert!(world.summaries["shop/web-1"].remarks.concat().contains("network interface nic in an unexpected shape"));
}

#[test]
fn a_pool_that_cannot_be_understood_is_neither_written_nor_removed() {
    const MEMBERS: &str = "/properties/backendAddressPools/0/properties/loadBalancerBackendAddresses";
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    let id = world.site.internal_balancer.clone();
    set(&world, &id, MEMBERS, json!("surprise"));
    assert_eq!(world.settle(), "");
    assert!(world.summaries["shop/web-1"].remarks.concat().contains("unexpected shape"));

    delete(&mut world.services[0]);
    world.settle();
    assert_eq!((world.phase(1), world.document(&id).pointer(MEMBERS)), (&Phase::Gone, Some(&json!("surprise"))));
}

#[test]
fn a_foreign_rule_that_cannot_be_understood_keeps_what_it_may_use() {
    let mut world = World::serving("nodeIPConfiguration", service(1, &[INTERNAL]));
    let id = world.site.internal_balancer.clone();
    world.edit(&id, |balancer| {
        let rules = &mut balancer["properties"]["loadBalancingRules"];
        let pools = json!([rules[0]["properties"]["backendAddressPool"], 7]);
        rules.as_array_mut().unwrap().push(json!({"name": "theirs", "properties": {"backendAddressPools": pools}}));
    });
    delete(&mut world.services[0]);
    let story = world.settle();
    assert!(world.phase(1) == &Phase::Gone && !story.contains("network interface"), "{story}");
    assert_eq!(world.document(&id)["properties"]["backendAddressPools"][0]["name"], "kubernetes");
}
