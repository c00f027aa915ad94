//! What others have on the load balancers: their trouble, their frontends and their Services.

use plimsoll_azure::service::{Failures, Phase, Scope, UPSTREAM_FINALIZER};
use plimsoll_azure::{Kind, PoolType};
use serde_json::{Value, json};

use crate::plans::INTERNAL;
use crate::world::{World, delete, service};

/// Without the record of where it was written to, so that it could have been on either load balancer.
fn with_a_public_service_that_leaves() -> World {
    let mut world = World::serving("nodeIP", service(1, &[]));
    world.services[0]["metadata"]["annotations"] = json!({});
    delete(&mut world.services[0]);
    world
}

fn plant_internal_balancer(world: &World, frontends: &Value, state: &str) -> Value {
    let document = json!({"properties": {"frontendIPConfigurations": frontends, "provisioningState": state}});
    world.store.documents.lock().unwrap().insert(world.site.internal_balancer.clone(), document.clone());
    document
}

#[test]
fn a_write_that_fails_while_a_service_leaves_is_neither_repeated_nor_waited_for() {
    let (mut world, frontends) = (with_a_public_service_that_leaves(), json!([{"name": "theirs"}]));
    plant_internal_balancer(&world, &frontends, "Updating");
    world.settle();
    assert_eq!(world.phase(1), &Phase::Deleting);

    let broken = plant_internal_balancer(&world, &frontends, "Failed");
    world.settle();

    assert_eq!((world.phase(1), world.document(&world.site.internal_balancer)), (&Phase::Gone, broken));
}

#[test]
fn an_empty_load_balancer_that_is_broken_at_a_start_is_left_alone() {
    let mut world = with_a_public_service_that_leaves();
    let broken = plant_internal_balancer(&world, &json!([]), "Failed");
    world.failures = Failures::default();

    world.settle();

    assert_eq!((world.phase(1), world.document(&world.site.internal_balancer)), (&Phase::Gone, broken));
}

#[test]
fn a_load_balancer_that_stays_broken_across_a_start_holds_up_only_those_that_were_on_it() {
    let mut world = World::new("nodeIP");
    world.services.extend([service(1, &[]), service(2, &[INTERNAL]), service(3, &[INTERNAL])]);
    world.settle();
    world.store.break_down(&world.site.internal_balancer);
    delete(&mut world.services[1]);
    world.settle();

    world.failures = Failures::default();
    delete(&mut world.services[0]);
    world.settle();

    assert_eq!(world.phase(1), &Phase::Gone);
    assert!(world.problem(2).message.contains("InternalServerError"));
}

#[test]
fn a_foreign_frontend_is_borrowed_as_it_is_and_its_ports_count_as_taken() {
    let mut world = World::new("nodeIP");
    let (id, ip) = (world.site.public_balancer.clone(), world.site.ip_group.id(Kind::PublicIp, "egress"));
    world.store.put(&ip, json!({})).unwrap();
    let frontend = json!({"id": format!("{}/frontendIPConfigurations/Theirs", id.path())});
    let on_it = |name: &str, mut properties: Value| {
        properties["frontendIPConfiguration"] = frontend.clone();
        json!([{"name": name, "properties": properties}])
    };
    let theirs = json!({
        "frontendIPConfigurations": [{"name": "Theirs", "properties": {"publicIPAddress": {"id": ip.path()}}}],
        "outboundRules": [{"name": "out", "properties": {"frontendIPConfigurations": [frontend]}}],
        "loadBalancingRules": on_it("https", json!({"protocol": "Tcp", "frontendPort": 443})),
        "inboundNatRules": on_it("ssh", json!({"protocol": "Tcp", "frontendPort": 22})),
        "inboundNatPools": on_it("range", json!({"protocol": "All", "frontendPortRangeStart": 50, "frontendPortRangeEnd": 59})),
    });
    world.store.put(&id, json!({"properties": theirs})).unwrap();
    for (number, port) in (1..).zip([80, 443, 22, 55]) {
        world.services.push(service(number, &[("azure-pip-name", "egress")]));
        world.services.last_mut().unwrap()["spec"]["ports"][0]["port"] = port.into();
    }
    world.settle();

    let ours = world.document(&id)["properties"]["loadBalancingRules"][1]["properties"].take();
    assert_eq!(world.phase(1), &Phase::Ready);
    assert_eq!((&ours["frontendIPConfiguration"], &ours["disableOutboundSnat"]), (&frontend, &json!(true)));
    for (number, rule) in (2..).zip(["rule https", "rule ssh", "rule range"]) {
        assert!(world.problem(number).message.contains(rule), "{}", world.problem(number));
    }
    world.services.clear();
    world.settle();
    for (list, parts) in theirs.as_object().unwrap() {
        assert_eq!(&world.document(&id)["properties"][list], parts);
    }
}

#[test]
fn the_other_controllers_finalizer_is_ours_only_in_its_place() {
    for (class, scope, is_managed) in [
        (None, Scope::OwnClass, false),
        (Some("example.com/other"), Scope::AlsoClassless, false),
        (None, Scope::AlsoClassless, true),
    ] {
        let mut theirs = service(1, &[]);
        theirs["spec"]["loadBalancerClass"] = json!(class);
        theirs["metadata"]["finalizers"] = json!([UPSTREAM_FINALIZER]);
        delete(&mut theirs);
        let theirs = serde_json::from_value(theirs).unwrap();
        assert_eq!([scope.manages(&theirs), scope.inherits(&theirs)], [is_managed; 2], "{class:?} {scope:?}");
    }
}

const MEMBERS: &str = "/properties/backendAddressPools/0/properties/loadBalancerBackendAddresses";

fn members(world: &World) -> Value {
    world.document(&world.site.public_balancer).pointer(MEMBERS).unwrap().clone()
}

fn set_members(world: &World, members: Value) {
    world.edit(&world.site.public_balancer, |balancer| *balancer.pointer_mut(MEMBERS).unwrap() = members);
}

#[test]
fn a_foreign_address_stays_in_the_pool_and_that_of_a_node_that_went_unseen_does_not() {
    for pool_type in ["nodeIP", "podIP"] {
        let mut world = World::serving(pool_type, service(1, &[("azure-disable-load-balancer-floating-ip", "true")]));
        let theirs = json!({"name": "appliance", "properties": {"ipAddress": "10.0.2.9"}});
        set_members(&world, json!([theirs, members(&world)[0]]));
        assert_eq!(world.settle(), "");
        if pool_type == "nodeIP" {
            (world.nodes, world.failures) = (Vec::new(), Failures::default());
            world.settle();
            assert_eq!(members(&world), json!([theirs]));
        }
    }
}

#[test]
fn a_nodes_address_without_the_mark_is_taken_over_in_one_write() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    set_members(&world, json!([{"name": "node", "properties": {"ipAddress": "10.0.2.4", "adminState": "Down"}}]));
    assert_eq!(world.settle().matches("-- pass").count(), 1);
    let members = members(&world);
    let [member] = members.as_array().unwrap().as_slice() else { panic!("{members}") };
    let (name, properties) = (&member["name"], &member["properties"]);
    assert_eq!([name, &properties["ipAddress"], &properties["adminState"]], ["plimsoll-node", "10.0.2.4", "Down"]);
}

#[test]
fn a_foreign_address_holds_up_the_move_to_interfaces_and_the_nodes_go_on_serving() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    set_members(&world, json!([{"name": "appliance", "properties": {"ipAddress": "10.0.2.9"}}, members(&world)[0]]));
    world.site.pool_type = PoolType::NodeIpConfiguration;
    assert_eq!(world.settle(), "");
    assert!(world.summaries["shop/web-1"].remarks.concat().contains("10.0.2.9"));
}

#[test]
fn what_an_earlier_release_listed_is_ours_even_if_its_node_has_gone() {
    for nodes in [1, 0] {
        let mut world = World::serving("nodeIP", service(1, &[]));
        let entry = |name: &str, address: &str| json!({"name": name, "properties": {"ipAddress": address}});
        set_members(&world, json!([entry("node", "10.0.2.4"), entry("gone", "10.0.2.5")]));
        world.edit(&world.site.public_balancer, |old| old["tags"] = json!({"plimsoll-pool-kubernetes": "cluster"}));
        world.nodes.truncate(nodes);
        world.settle();
        assert_eq!(members(&world).as_array().unwrap().len(), nodes);

        let theirs = entry("appliance", "10.0.2.9");
        set_members(&world, json!([theirs]));
        world.settle();
        assert_eq!(members(&world)[0], theirs);
    }
}

#[test]
fn a_cluster_that_is_named_like_a_uid_has_a_pool_of_nodes() {
    let mut world = World::new("nodeIP");
    world.site.cluster_name = "12345678-aaaa-bbbb-cccc-123456789abc".to_owned();
    world.services.push(service(1, &[]));
    world.settle();
    world.nodes.clear();
    world.settle();
    assert_eq!(members(&world), json!([]));
    assert!(world.summaries["shop/web-1"].remarks.concat().contains("no eligible node"));
}

#[test]
fn a_foreign_address_keeps_the_pool_after_the_last_service() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    let (id, theirs) =
        (world.site.internal_balancer.clone(), json!({"name": "x", "properties": {"ipAddress": "10.0.2.9"}}));
    world.edit(&id, |balancer| balancer.pointer_mut(MEMBERS).unwrap()[0] = theirs.clone());
    delete(&mut world.services[0]);
    world.settle();
    let left = world.document(&id);
    assert_eq!((world.phase(1), &left["properties"]["loadBalancingRules"]), (&Phase::Gone, &json!([])));
    assert_eq!(left.pointer(MEMBERS).unwrap()[0], theirs);

    world.edit(&id, |balancer| *balancer.pointer_mut(MEMBERS).unwrap() = json!([]));
    world.settle();
    assert_eq!(world.document(&id), Value::Null);
}
