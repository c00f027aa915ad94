//! Every call has a deadline. Here an answer never comes, the fault is never cleared, and the work gets done all the same.

use plimsoll_scenarios::faults::{ApiFault, Gate, Google};
use plimsoll_scenarios::{Result, Setup, json};

use super::small_cluster;

fn impatient() -> Setup {
    Setup::default().flag("--call-timeout", "2s")
}

fn outlives_a_silent(call: &str) -> Result<()> {
    impatient().run(async |s| {
        s.cloud.fault(json!({"call": call, "count": 1, "effect": {"type": "holdReply"}})).await?;
        s.ready(&small_cluster("demo")).await?;
        s.cloud.faults_hit().await
    })
}

#[test]
fn a_token_call() -> Result<()> {
    outlives_a_silent("token")
}

#[test]
fn a_list() -> Result<()> {
    outlives_a_silent("compute.firewalls.list")
}

#[test]
fn a_write() -> Result<()> {
    outlives_a_silent("compute.globalAddresses.insert")
}

#[test]
fn a_wait_for_an_operation() -> Result<()> {
    outlives_a_silent("compute.globalOperations.wait")
}

#[test]
fn calls_to_the_api_server() -> Result<()> {
    impatient().run(async |s| {
        let gate = Gate::install(s, &Google).await?;
        let silence = |skip| Some(ApiFault { skip, count: 1, answer: None });
        let has_struck = |api_fault: Option<ApiFault>| api_fault.is_some_and(|left| left.count == 0);

        // A list that fills a cache.
        gate.set_api_fault(silence(1));
        s.start_operator().await?;
        // The read with which a pass begins, then the write with which it reports.
        for (skip, name) in [(0, "first"), (1, "second")] {
            assert!(has_struck(gate.set_api_fault(silence(skip))));
            s.ready(&small_cluster(name)).await?;
        }
        assert!(has_struck(gate.set_api_fault(None)));
        Ok(())
    })
}
