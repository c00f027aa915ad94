//! What is written, and in which order.

use insta::assert_snapshot;
use plimsoll_azure::service::{Owner, Phase};
use plimsoll_azure::{PoolType, Reason};
use serde_json::{Value, json};

use crate::world::{GROUP, World, delete, service};

pub const INTERNAL: (&str, &str) = ("azure-load-balancer-internal", "true");

#[test]
fn a_public_service_comes_and_goes() {
    let mut world = World::new("nodeIPConfiguration");
    world.services.push(service(1, &[]));
    let coming = world.settle();
    assert_eq!(world.phase(1), &Phase::Ready);
    delete(&mut world.services[0]);
    assert_snapshot!(format!("{coming}== deleted\n{}", world.settle()));
    assert_eq!(world.phase(1), &Phase::Gone);
}

#[test]
fn the_new_side_comes_before_the_old_goes() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    let fixed = service(1, &[INTERNAL, ("azure-load-balancer-ipv4", "10.0.2.9")]);
    world.services[0]["metadata"] = fixed["metadata"].clone();
    assert_snapshot!(world.settle());
    assert_eq!(world.services[0]["status"]["loadBalancer"]["ingress"], json!([{"ip": "10.0.2.9"}]));
}

#[test]
fn a_pool_is_emptied_before_it_takes_the_other_kind_of_member() {
    let mut world = World::serving("nodeIPConfiguration", service(1, &[INTERNAL]));
    world.site.pool_type = PoolType::NodeIp;
    let there = world.settle();
    world.site.pool_type = PoolType::NodeIpConfiguration;
    assert_snapshot!(format!("{there}== and back\n{}", world.settle()));
}

#[test]
fn any_number_of_services_share_one_write_to_each_document() {
    for pool_type in ["nodeIPConfiguration", "nodeIP"] {
        let mut world = World::new(pool_type);
        world.services.extend((1..=40).map(|number| service(number, &[])));
        let story = world.settle();
        let writes = |document: &str| story.matches(&format!("ate {document} ")).count();
        assert_eq!((writes("public IP"), writes("load balancer"), writes("security group")), (40, 1, 1));
        assert!(world.summaries.values().all(|summary| summary.phase == Phase::Ready));
    }
}

#[test]
fn a_lost_internal_frontend_gets_its_address_back() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    world.services[0]["status"]["loadBalancer"]["ingress"][0]["ip"] = "10.0.2.77".into();
    world.store.documents.lock().unwrap().remove(&world.site.internal_balancer);
    world.settle();
    assert_eq!(world.services[0]["status"]["loadBalancer"]["ingress"], json!([{"ip": "10.0.2.77"}]));
}

#[test]
fn what_cloud_provider_azure_built_is_taken_over_with_its_address() {
    let mut world = World::new("nodeIP");
    let (name_prefix, balancer) = ("a0000000100000000000000000000000", world.site.public_balancer.clone());
    let ip = world.site.ip_group.id(plimsoll_azure::Kind::PublicIp, &format!("kubernetes-{name_prefix}"));
    let tagged = json!({"tags": {"k8s-azure-service": "shop/web-1"}, "properties": {"ipAddress": "203.0.113.99"}});
    world.store.put(&ip, tagged).unwrap();
    let part = |list: &str, name: &str| json!({"id": format!("{}/{list}/{name}", balancer.path())});
    let rule = json!({
        "protocol": "Tcp", "frontendPort": 80,
        "frontendIPConfiguration": part("frontendIPConfigurations", name_prefix),
        "backendAddressPool": part("backendAddressPools", "kubernetes"),
    });
    let properties = json!({
        "frontendIPConfigurations": [{"name": name_prefix, "properties": {"publicIPAddress": {"id": ip.path()}}}],
        "backendAddressPools": [{"name": "kubernetes"}],
        "loadBalancingRules": [{"name": format!("{name_prefix}-TCP-80"), "properties": rule}],
    });
    world.store.put(&balancer, json!({"properties": properties})).unwrap();

    world.services.push(service(1, &[]));
    world.services[0]["spec"]["loadBalancerClass"] = Value::Null;
    assert_snapshot!(world.settle());
    assert_eq!(world.services[0]["status"]["loadBalancer"]["ingress"], json!([{"ip": "203.0.113.99"}]));
}

#[test]
fn a_second_cluster_of_the_same_name_writes_nothing() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    (world.owner, world.services, world.nodes) = (Owner::new("another", ""), vec![service(2, &[])], Vec::new());
    assert_eq!(world.settle(), "");
    assert!(matches!(world.phase(2), Phase::Failed(problem) if problem.reason == Reason::Conflict));
}

#[test]
fn the_sweep_spares_foreign_parts_and_what_they_use() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    let id = world.site.internal_balancer.clone();
    let mut balancer = world.document(&id);
    let name = balancer["properties"]["frontendIPConfigurations"][0]["name"].as_str().unwrap().to_owned();
    let frontend = format!("{GROUP}/Microsoft.Network/loadBalancers/{}/frontendIPConfigurations/{name}", id.name());
    let foreign = json!([{"name": "ssh", "properties": {"frontendIPConfiguration": {"id": frontend.to_uppercase()}}}]);
    balancer["properties"]["inboundNatRules"] = foreign.clone();
    world.store.put(&id, balancer).unwrap();

    world.services.clear();
    world.settle();
    let left = world.document(&id)["properties"].take();
    assert_eq!((&left["inboundNatRules"], &left["frontendIPConfigurations"][0]["name"]), (&foreign, &json!(name)));
    assert_eq!([&left["loadBalancingRules"], &left["probes"], &left["backendAddressPools"]], [&json!([]); 3]);
}

#[test]
fn an_edit_that_goes_well_writes_each_document_once() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    world.services[0]["spec"]["ports"][0]["port"] = 81.into();
    world.services[0]["spec"]["loadBalancerSourceRanges"] = json!(["198.51.100.0/24"]);
    let story = world.settle();
    assert_eq!(["update load balancer", "update security group"].map(|write| story.matches(write).count()), [1, 1]);
}

#[test]
fn a_service_that_prefers_dual_stack_gets_the_families_that_its_backends_have() {
    for pool_type in ["nodeIP", "podIP"] {
        let mut both = service(1, &[]);
        both["spec"]["ipFamilyPolicy"] = "PreferDualStack".into();
        both["spec"]["ipFamilies"] = json!(["IPv4", "IPv6"]);
        let summary = &World::serving(pool_type, both).summaries["shop/web-1"];
        assert_eq!(summary.addresses.as_ref().map(Vec::len), Some(1));
        assert!(summary.remarks.concat().contains("cannot serve IPv6"), "{summary:?}");
    }
}
