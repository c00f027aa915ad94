//! A VM goes with its GCPMachine, whatever else has gone first.

use plimsoll_scenarios::{MachineManifest, Object, Result, Scenario, Setup, ZONE, json, scenario};

use super::{INSERT, cluster, expect_members, expect_no_vm, members_become, small_cluster, vm};
use crate::fixtures::NETWORK;

/// Removes an object without letting any controller finish with it.
async fn force_away(object: &Object) -> Result<()> {
    // The pause keeps the finalizers from being added again.
    object.annotate("cluster.x-k8s.io/paused", Some("")).await?;
    object.delete().await?;
    object.patch(json!({"metadata": {"finalizers": null}})).await?;
    object.gone().await
}

async fn delete_leaves_no_vm(s: &Scenario, machine: &Object) -> Result<()> {
    machine.delete().await?;
    machine.gone().await?;
    expect_no_vm(s).await
}

#[test]
fn the_finalizer_stays_until_the_vm_has_gone() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let machine = s.running(&MachineManifest::worker("worker")).await?;
        s.cloud.fault(json!({"call": "compute.instances.delete", "effect": {"type": "holdOperation"}})).await?;

        machine.owner.delete().await?;
        s.cloud.faults_hit().await?;
        machine.condition("Deleting", "True").await?;
        machine.condition("Ready", "False").await?;

        s.cloud.clear_faults().await?;
        machine.gone().await?;
        expect_no_vm(s).await
    })
}

#[test]
fn a_running_vm_needs_no_bootstrap_secret() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let machine = s.running(&MachineManifest::worker("worker")).await?;
        machine.secret.delete().await?;

        machine.patch_spec(json!({"additionalLabels": {"team": "blue"}})).await?;
        s.cloud.comes_to_have(&vm("worker"), json!({"labels": {"team": "blue"}})).await?;
        machine.ready().await?;
        machine.remove().await?;
        expect_no_vm(s).await
    })
}

#[test]
fn the_machine_went_first() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let machine = s.running(&MachineManifest::control_plane("master")).await?;
        members_become(s, ZONE, &["master"]).await?;

        force_away(&machine.owner).await?;
        delete_leaves_no_vm(s, &machine).await?;
        expect_members(s, ZONE, &[]).await
    })
}

#[test]
fn the_cluster_and_the_gcpcluster_went_first() -> Result<()> {
    scenario(async |s| {
        let cluster = cluster(s).await?;
        let first = s.running(&MachineManifest::worker("first")).await?;
        let second = s.running(&MachineManifest::worker("second")).await?;

        force_away(&cluster.owner).await?;
        first.remove().await?;
        assert_eq!(s.cloud.find(&vm("first")).await?, None);

        force_away(&cluster).await?;
        delete_leaves_no_vm(s, &second).await
    })
}

#[test]
fn deletion_says_that_it_waits_for_credentials_that_went_first() -> Result<()> {
    scenario(async |s| {
        let key = s.cloud.emulator.mint_key("tenant@demo-project.iam.gserviceaccount.com").await?.to_string();
        let secret = s.namespace.secret("google", "credentials", &key).await?;
        let reference = json!({"namespace": s.namespace.name, "name": "google"});
        s.ready(&small_cluster().spec(json!({"credentialsRef": reference}))).await?;
        let machine = s.running(&MachineManifest::worker("worker")).await?;

        secret.patch(json!({"data": null})).await?;
        machine.owner.delete().await?;
        machine.condition_saying("Deleting", "True", &["Secret", "google"]).await?;
        s.cloud.get(&vm("worker")).await?;

        s.namespace.secret("google", "credentials", &key).await?;
        machine.gone().await?;
        expect_no_vm(s).await
    })
}

#[test]
fn a_gcpcluster_waits_for_its_machines() -> Result<()> {
    scenario(async |s| {
        let cluster = cluster(s).await?;
        let machine = s.running(&MachineManifest::control_plane("master")).await?;
        members_become(s, ZONE, &["master"]).await?;
        let writes = s.cloud.writes().await?.len();

        cluster.delete().await?;
        cluster.condition_saying("Deleting", "True", &["machine"]).await?;
        s.cloud.expect_no_writes_after(writes).await?;
        s.cloud.get(NETWORK).await?;

        machine.remove().await?;
        cluster.gone().await?;
        s.cloud.expect_empty().await
    })
}

#[test]
fn a_gcpcluster_waits_for_a_machine_of_another_shard() -> Result<()> {
    Setup::default().watch_filter().run(async |s| {
        let in_shard = |shard: &str| json!({"metadata": {"labels": {"cluster.x-k8s.io/watch-filter": shard}}});
        // This operator sees other scenarios' clusters too, and would leave the network to those of the same project.
        let manifest = small_cluster().spec(json!({"project": "sharded"})).watched_by(&s.namespace.name);
        let cluster = s.ready(&manifest).await?;
        let machine = s.apply_machine(&MachineManifest::worker("worker")).await?;
        machine.patch(in_shard(&s.namespace.name)).await?;
        machine.ready().await?;
        machine.patch(in_shard("other")).await?;

        cluster.delete().await?;
        cluster.condition_saying("Deleting", "True", &["GCPMachine worker"]).await?;

        machine.patch(in_shard(&s.namespace.name)).await?;
        machine.remove().await?;
        cluster.gone().await?;
        s.cloud.expect_empty().await
    })
}

#[test]
fn deleting_during_an_invisible_insert_after_a_restart_leaks_nothing() -> Result<()> {
    Setup::default().switches(cloudsim::Switches::opposite()).run(async |s| {
        cluster(s).await?;
        s.cloud.fault(json!({"call": INSERT, "effect": {"type": "holdOperation"}})).await?;
        let machine = s.apply_machine(&MachineManifest::worker("worker")).await?;
        s.cloud.faults_hit().await?;

        s.kill_operator();
        machine.delete().await?;
        s.start_operator().await?;
        machine.condition("Deleting", "True").await?;
        s.cloud.clear_faults().await?;

        machine.gone().await?;
        expect_no_vm(s).await
    })
}

#[test]
fn the_provider_id_finds_a_vm_whose_recorded_location_is_lost() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let machine = s.running(&MachineManifest::worker("worker")).await?;
        s.kill_operator();
        machine.annotate("plimsoll.dev/location", None).await?;
        machine.delete().await?;

        s.start_operator().await?;

        machine.gone().await?;
        expect_no_vm(s).await
    })
}
