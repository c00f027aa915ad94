//! Things that are not where a flag or a Service says.

use plimsoll_azure::{Config, Group, Kind, Reason};
use serde_json::json;

use crate::plans::INTERNAL;
use crate::world::{World, azure_json, delete, service};

#[test]
fn under_another_cluster_name_nothing_is_written_and_no_address_is_withdrawn() {
    for balancer_name in [None, Some("edge")] {
        let site = |cluster_name| {
            let file = azure_json(&json!({"loadBalancerName": balancer_name})).to_string();
            Config::parse(file.as_bytes(), cluster_name, |_| None).unwrap().site
        };
        let mut world = World::new("nodeIPConfiguration");
        world.site = site("right");
        world.services.extend([service(1, &[]), service(2, &[INTERNAL])]);
        world.settle();
        let addresses = [world.address(1), world.address(2), None];

        let built =
            [&world.site.public_balancer, &world.site.internal_balancer].map(|id| (id.clone(), world.document(id)));
        world.snapshot.elsewhere.extend(built.into_iter().filter(|_| balancer_name.is_none()));
        world.site = site("wrong");
        world.services.push(service(3, &[]));
        assert_eq!(world.settle(), "");
        assert_eq!([1, 2, 3].map(|number| world.address(number)), addresses);

        if balancer_name.is_none() {
            // Letting it go would leak what the other load balancer has of it.
            delete(&mut world.services[1]);
            world.settle();
        }
        for problem in [1, 2, 3].map(|number| world.problem(number)) {
            let names_both =
                ["right", "--cluster-name, which is wrong"].iter().all(|words| problem.message.contains(words));
            assert!(problem.reason == Reason::Conflict && names_both, "{problem}");
        }
    }
}

#[test]
fn a_public_ip_that_cannot_be_used_is_refused_with_the_cause() {
    let holder = Group::new("s", "other").id(Kind::LoadBalancer, "theirs");
    let held = json!({"ipConfiguration": {"id": format!("{}/frontendIPConfigurations/one", holder.path())}});
    for (ip, cause) in [
        (json!({"location": "westus"}), "is in westus, and the cluster is in eastus"),
        (json!({"sku": {"name": "Basic"}}), "SKU Basic"),
        (json!({"sku": {"name": "Standard", "tier": "Global"}}), "tier Global"),
        (json!({"properties": {"publicIPAddressVersion": "IPv6"}}), "is IPv6, not IPv4"),
        (json!({"properties": held}), "load balancer theirs in the resource group other holds"),
    ] {
        let mut world = World::new("nodeIP");
        world.store.put(&world.site.ip_group.id(Kind::PublicIp, "mine"), ip).unwrap();
        world.services.push(service(1, &[("azure-pip-name", "mine")]));
        assert_eq!(world.settle(), "");
        assert!(world.problem(1).message.contains(cause), "{}", world.problem(1));
    }
}

#[test]
fn what_is_missing_is_named_with_the_group_that_has_it() {
    let message = |(kind, name): (Kind, &str), annotations: &[(&str, &str)]| {
        let mut world = World::new("nodeIP");
        world.store.documents.get_mut().unwrap().remove(&world.site.security_group);
        let body = json!({"properties": {"ipAddress": "203.0.113.9"}});
        world.snapshot.elsewhere.insert(Group::new("s", "shared").id(kind, name), body);
        world.services.push(service(1, annotations));
        world.settle();
        world.problem(1).message.clone()
    };
    for annotation in [("azure-pip-name", "mine"), ("azure-load-balancer-ipv4", "203.0.113.9")] {
        let message = message((Kind::PublicIp, "mine"), &[annotation]);
        assert!(
            message.contains("is in shared") && message.contains("azure-load-balancer-resource-group"),
            "{message}"
        );
    }
    let message = message((Kind::SecurityGroup, "nsg"), &[]);
    assert!(message.contains("security group nsg is in the resource group shared, not g"), "{message}");
}

#[test]
fn another_load_balancer_that_cannot_be_understood_may_be_the_one_that_serves() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    let address = world.address(1);
    world.store.documents.get_mut().unwrap().remove(&world.site.internal_balancer);
    let odd = json!({"properties": {"loadBalancingRules": "surprise"}});
    world.snapshot.elsewhere.insert(Group::new("s", "g").id(Kind::LoadBalancer, "other"), odd);
    assert_eq!((world.settle(), world.address(1)), (String::new(), address));

    delete(&mut world.services[0]);
    world.settle();
    assert!(world.problem(1).message.contains("load balancer other in an unexpected shape"), "{}", world.problem(1));
}
