//! A failed or partial read is never taken for absence, where that would cost most.

use anyhow::ensure;
use cloudsim::Switches;
use plimsoll_scenarios::faults::{ApiFault, Gate, Google};
use plimsoll_scenarios::{MachineManifest, Result, Scenario, Setup, Value, ZONE, eventually, json, scenario, text};
use reqwest::StatusCode;

use super::small_cluster;
use crate::fixtures::external;
use crate::machines::{expect_members, polling};

fn spoilt_answers() -> [Value; 6] {
    let reply = |status: u16, body: &str| json!({"type": "replaceReply", "status": status, "body": body});
    let error = |reason| json!({"type": "error", "reason": reason});
    [
        error("forbidden"),
        error("backendError"),
        json!({"type": "truncateReply"}),
        reply(404, "Not Found"),
        reply(200, "{}"),
        reply(200, "[]"),
    ]
}

/// Starts an operator under this fault alone, and stops it once a pass has failed.
async fn fail_a_pass(s: &mut Scenario, fault: Value) -> Result<()> {
    s.cloud.fault(fault.clone()).await?;
    s.start_operator().await?;
    eventually(&format!("a pass to fail under {fault}"), async || {
        ensure!(s.metric("plimsoll_passes_total", "outcome=\"failed\"").await? > 0.0, "none has");
        Ok(())
    })
    .await?;
    s.cloud.faults_hit().await?;
    s.kill_operator();
    s.cloud.clear_faults().await
}

#[test]
fn a_vm_that_cannot_be_read_has_not_gone() -> Result<()> {
    scenario(async |s| {
        s.ready(&small_cluster("demo")).await?;
        let machine = s.running(&MachineManifest::worker("worker")).await?;
        machine.ready().await?;
        s.kill_operator();
        let writes = s.cloud.writes().await?.len();

        for effect in spoilt_answers() {
            fail_a_pass(s, json!({"path": "/instances", "effect": effect})).await?;
            let status = machine.get().await?["status"].take();
            assert!(!status.to_string().contains("InstanceNotFound"), "under {effect}: {status}");
        }
        s.cloud.expect_no_writes_after(writes).await
    })
}

#[test]
fn a_deletion_waits_for_a_whole_list() -> Result<()> {
    scenario(async |s| {
        let cluster = s.ready(&small_cluster("demo")).await?;
        // Only a list can find these two, as with what an earlier spec has left.
        let mark = s.cloud.get(external::ADDRESS).await?["description"].take();
        for name in ["leftover-1", "leftover-2"] {
            s.cloud.post("global/addresses", json!({"name": name, "description": text(&mark)})).await?;
        }
        s.kill_operator();
        cluster.owner.delete().await?;
        cluster.comes_to_have(json!({"metadata": {"deletionGracePeriodSeconds": 0}})).await?;

        let list = "/aggregated/addresses";
        for effect in spoilt_answers().into_iter().chain([json!({"type": "partialLists"})]) {
            fail_a_pass(s, json!({"path": list, "effect": effect})).await?;
        }
        s.cloud.fault(json!({"path": list, "effect": {"type": "smallPages", "size": 1}})).await?;
        fail_a_pass(s, json!({"path": list, "skip": 1, "effect": spoilt_answers()[0]})).await?;
        assert!(cluster.exists().await?);

        s.start_operator().await?;
        cluster.gone().await?;
        s.cloud.expect_empty().await
    })
}

#[test]
fn a_deletion_waits_for_an_invisible_subnet_in_a_region_that_has_left_the_spec() -> Result<()> {
    Setup::default().switches(Switches::opposite()).run(async |s| {
        let cluster = s.ready(&small_cluster("demo")).await?;
        s.cloud.fault(json!({"call": "compute.subnetworks.insert", "effect": {"type": "holdOperation"}})).await?;
        let far = json!({"name": "far", "region": "europe-west1", "cidrBlock": "10.9.0.0/24"});
        cluster.patch_spec(json!({"network": {"subnets": [far]}})).await?;
        s.cloud.faults_hit().await?;
        s.kill_operator();
        cluster.patch_spec(json!({"network": {"subnets": null}})).await?;

        cluster.owner.delete().await?;
        s.start_operator().await?;
        cluster.condition_saying("Deleting", "True", &["subnetworks/far"]).await?;
        s.cloud.clear_faults().await?;

        cluster.gone().await?;
        s.cloud.expect_empty().await
    })
}

#[test]
fn an_empty_answer_about_health_does_not_let_the_last_healthy_member_leave() -> Result<()> {
    polling().run(async |s| {
        s.ready(&small_cluster("demo")).await?;
        let old = s.running(&MachineManifest::control_plane("old")).await?;
        s.running(&MachineManifest::control_plane("new")).await?.condition("LoadBalancerMember", "True").await?;
        old.condition("LoadBalancerMember", "True").await?;

        s.cloud.fault(json!({"path": "/getHealth", "effect": spoilt_answers()[4]})).await?;
        old.owner.delete().await?;

        old.event("Warning", "read the health").await?;
        expect_members(s, ZONE, &["old", "new"]).await
    })
}

#[test]
fn an_object_has_not_gone_because_a_proxy_says_404() -> Result<()> {
    scenario(async |s| {
        let gate = Gate::install(s, &Google).await?;
        s.start_operator().await?;
        let cluster = s.ready(&small_cluster("demo")).await?;
        s.pass(&cluster).await?;

        gate.set_api_fault(Some(ApiFault {
            skip: 0,
            count: 3,
            answer: Some((StatusCode::NOT_FOUND, "404 page not found")),
        }));
        cluster.patch_spec(json!({"additionalLabels": {"team": "blue"}})).await?;

        s.cloud.comes_to_have(external::RULE, json!({"labels": {"team": "blue"}})).await.map(drop)
    })
}
