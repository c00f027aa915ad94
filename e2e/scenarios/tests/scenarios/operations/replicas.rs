//! However the leader goes in mid-creation, its successor ends with exactly one set of resources.

use std::collections::BTreeSet;

use anyhow::Context;
use plimsoll_sandbox::Relay;
use plimsoll_scenarios::{Call, Cluster, Object, Result, Scenario, capi_scenario, eventually, json, scenario, text};
use rustix::process::Signal;
use tokio::net::TcpListener;

use super::replica::{Replica, launch, prepare_election};
use super::{exits_with, reroute};
use crate::fixtures::{every_kind, external, internal};
use crate::machines::next_call;

#[test]
fn the_leader_is_killed() -> Result<()> {
    scenario(killed)
}

#[test]
fn the_leader_is_killed_under_the_real_cluster_api() -> Result<()> {
    capi_scenario(killed)
}

#[test]
fn the_leader_is_cut_off() -> Result<()> {
    scenario(cut_off)
}

#[test]
fn the_leader_is_cut_off_under_the_real_cluster_api() -> Result<()> {
    capi_scenario(cut_off)
}

#[test]
fn sigterm_hands_the_lease_over() -> Result<()> {
    scenario(async |s| {
        let lease = prepare_election(s).await?;
        let mut leader = Replica::named(s, "first").await?;
        let (standby, cluster) = halfway(s, &lease, &leader).await?;

        leader.operator.process.signal(Signal::TERM)?;

        exits_with(&mut leader.operator.process, 0).await?;
        // The lease has an hour left, so it was given up.
        finishes(s, &lease, &standby, &cluster).await
    })
}

#[test]
fn shards_that_share_a_namespace_have_one_leader_each() -> Result<()> {
    scenario(async |s| {
        let usual = prepare_election(s).await?;
        let replica = async |name, shard| {
            let mut launch = launch(s, name).await?;
            launch.arguments.push(format!("--watch-filter={shard}"));
            Replica::start(s, launch).await
        };
        let first = replica("first", "a").await?;
        first.leads(&usual).await?;

        let second = replica("second", "b").await?;
        let name = eventually("a second Lease", async || {
            let leases = s.namespace.list("coordination.k8s.io/v1", "Lease").await?;
            let mut names = leases.iter().map(|lease| text(&lease["metadata"]["name"]).to_owned());
            names.find(|name| *name != usual.name).context("there is none")
        });
        second.leads(&s.namespace.object("coordination.k8s.io/v1", "Lease", &name.await?)).await?;
        first.leads(&usual).await?;

        // A free Lease of the usual name must not give the second shard two leaders.
        drop(first);
        usual.delete().await?;
        replica("third", "b").await?.stands_by(s).await
    })
}

async fn killed(s: &mut Scenario) -> Result<()> {
    let lease = prepare_election(s).await?;
    let leader = Replica::named(s, "first").await?;
    let (standby, cluster) = halfway(s, &lease, &leader).await?;

    drop(leader);

    runs_out(s, &lease, &standby).await?;
    finishes(s, &lease, &standby, &cluster).await
}

async fn cut_off(s: &mut Scenario) -> Result<()> {
    let lease = prepare_election(s).await?;
    let mut launch = launch(s, "first").await?;
    launch.arguments.push("--leader-elect-renew-deadline=10s".into());
    let address = reroute(s, &launch)?;
    let relay = Relay::start(address, s.plane().address()).await?;
    let mut leader = Replica::start(s, launch).await?;
    let (standby, cluster) = halfway(s, &lease, &leader).await?;

    // Connections then hang, which is harder to notice than a refusal.
    drop(relay);
    let _silent = eventually("the relay's port", async || Ok(TcpListener::bind(address).await?)).await?;

    exits_with(&mut leader.operator.process, 1).await?;
    assert!(s.operator_log()?.contains("was not renewed within 10s"));
    runs_out(s, &lease, &standby).await?;
    finishes(s, &lease, &standby, &cluster).await
}

/// Starts a standby and a cluster, and returns while the leader waits for an insert that others depend on.
async fn halfway(s: &Scenario, lease: &Object, leader: &Replica) -> Result<(Replica, Cluster)> {
    leader.leads(lease).await?;
    let standby = Replica::named(s, "second").await?;
    let hold = json!({"path": "/global/backendServices", "write": true, "effect": {"type": "holdOperation"}});
    s.cloud.fault(hold).await?;
    let cluster = s.apply(&every_kind(s)).await?;
    s.cloud.faults_hit().await?;
    standby.stands_by(s).await?;
    leader.has_worked(s).await?;
    Ok((standby, cluster))
}

/// Checks that the standby respects a lease that nobody renews, then cuts the rest of that lease to a second.
async fn runs_out(s: &Scenario, lease: &Object, standby: &Replica) -> Result<()> {
    standby.stands_by(s).await?;
    lease.patch_spec(json!({"leaseDurationSeconds": 1})).await
}

async fn finishes(s: &Scenario, lease: &Object, successor: &Replica, cluster: &Cluster) -> Result<()> {
    successor.leads(lease).await?;
    // It meets its predecessor's insert while that still runs.
    next_call(s, "/global/operations").await?;
    s.cloud.clear_faults().await?;
    cluster.ready().await?;
    successor.has_worked(s).await?;

    let writes = s.cloud.writes().await?;
    let resources = s.cloud.resources().await?;
    let inserts = writes.iter().filter(|call| call.method == "POST" && call.body["description"].is_string());
    let target = |call: &Call| format!("{}/{}", call.path, call.body["name"]);
    assert_eq!(inserts.clone().map(target).collect::<BTreeSet<_>>().len(), resources.len());
    let accepted: Vec<_> = inserts.filter(|call| call.status == 200).map(target).collect();
    assert_eq!(accepted.iter().collect::<BTreeSet<_>>().len(), accepted.len(), "{accepted:#?}");
    assert!(external::ALL.iter().chain(&internal::ALL).all(|path| resources.contains_key(*path)));
    assert!(writes.iter().all(|call| call.method != "DELETE"));
    assert_eq!(cluster.endpoint().await?["host"], resources[external::ADDRESS]["address"]);
    assert_eq!(lease.get().await?["spec"]["leaseTransitions"], 1);
    s.delete_leaves_nothing(cluster).await
}
