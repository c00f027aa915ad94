//! Machines that are booting, stopped, going away, or cannot be read.

use plimsoll_azure::service::Phase;
use plimsoll_azure::{Id, Kind, Problem, Reason};
use plimsoll_engine::parts::patched;
use serde_json::json;

use crate::world::{World, annotate, service};

fn is_in_the_pool(world: &World, id: &Id) -> bool {
    world.document(id).to_string().contains("/backendAddressPools/")
}

fn serving() -> World {
    World::serving("nodeIPConfiguration", service(1, &[]))
}

#[test]
fn an_interface_leaves_the_pool_only_once_its_node_has_come_and_gone() {
    let mut world = serving();
    let [first, booting] = ["nic", "booting"].map(|name| world.site.node_group.id(Kind::Interface, name));
    world.store.put(&booting, world.document(&first)).unwrap();
    assert_eq!(world.settle(), "");

    world.nodes.clear();
    world.settle();
    assert_eq!([&first, &booting].map(|id| is_in_the_pool(&world, id)), [false, true]);
}

/// Adds a scale set with one instance that has yet to join, and its Node.
fn add_instance(world: &mut World) -> (Id, Id) {
    let set = world.site.node_group.id(Kind::ScaleSet, "set");
    let instance = Id::within(&format!("{}/virtualMachines/0", set.path())).unwrap();
    let interface = json!({"name": "nic", "properties": {"ipConfigurations": [{"name": "first", "properties": {}}]}});
    let profile = json!({"networkInterfaceConfigurations": [interface]});
    world.store.put(&set, json!({"properties": {"virtualMachineProfile": {"networkProfile": profile}}})).unwrap();
    world
        .store
        .put(&instance, json!({"name": "set_0", "properties": {"networkProfileConfiguration": profile}}))
        .unwrap();
    world
        .nodes
        .push(json!({"metadata": {"name": "set0"}, "spec": {"providerID": format!("azure://{}", instance.path())}}));
    (set, instance)
}

fn expect_ready_without_a_remark(world: &World) {
    let summary = &world.summaries["shop/web-1"];
    assert_eq!((&summary.phase, summary.remarks.len(), world.failures.next_retry()), (&Phase::Ready, 0, None));
}

#[test]
fn an_instance_joins_only_while_it_runs() {
    let mut world = serving();
    let (_, instance) = add_instance(&mut world);
    for state in ["stopping", "stopped", "deallocating", "deallocated", "running"] {
        let view = json!({"statuses": [{"code": format!("PowerState/{state}")}]});
        world.edit(&instance, |instance| instance["properties"]["instanceView"] = view);
        world.settle();
        assert_eq!(is_in_the_pool(&world, &instance), state == "running", "{state}");
        expect_ready_without_a_remark(&world);
    }
}

#[test]
fn an_instance_that_is_about_to_go_gets_no_write() {
    let mut world = serving();
    let (set, _) = add_instance(&mut world);
    let documents = world.store.documents.get_mut().unwrap();
    documents.get_mut(&set).unwrap()["properties"]["provisioningState"] = "Deleting".into();
    assert_eq!(world.settle(), "");
    expect_ready_without_a_remark(&world);

    let mut world = serving();
    add_instance(&mut world);
    world.settle();
    let taint = json!({"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}});
    world.nodes[1] = patched(world.nodes[1].clone(), &taint);
    assert_eq!(world.settle(), "");
}

#[test]
fn an_instance_that_azure_calls_inactive_counts_as_gone() {
    let mut world = serving();
    add_instance(&mut world);
    let inactive = "The provided instanceId 0 is not an active Virtual Machine Scale Set VM instanceId.";
    world.store.refusals.push(("set_0".to_owned(), inactive.to_owned()));
    world.settle();
    assert_eq!(*world.store.refused.lock().unwrap(), 1);
    expect_ready_without_a_remark(&world);
}

#[test]
fn machines_that_cannot_be_read_hold_up_no_other_write() {
    let mut world = serving();
    world.snapshot.unread_machines = Some(Problem::new(Reason::RateLimited, "Later."));
    world.services[0]["spec"]["ports"][0]["port"] = 81.into();
    annotate(&mut world.services[0], "azure-allowed-ip-ranges", "198.51.100.0/28");
    world.settle();
    assert_eq!(["198.51.100.1", "198.51.100.99"].map(|source| world.admits(1, source, 81)), [true, false]);
    assert_eq!((world.problem(1).reason, world.summaries["shop/web-1"].is_unchecked), (Reason::RateLimited, true));
}
