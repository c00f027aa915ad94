//! What the API server cannot judge becomes a condition that names the cause. Such a cluster can be deleted, and it
//! recovers when the cause is removed.

use plimsoll_scenarios::{Cluster, Manifest, PROJECT, Result, Scenario, Value, json, link, scenario};

use crate::fixtures::{SUBNET, external, foreign_network, internal};

/// Checks that `manifest` is refused before any write and can be deleted. Then it applies it again, and returns the
/// refused cluster.
pub async fn refused(s: &Scenario, manifest: &Manifest, reason: &str, phrases: &[&str]) -> Result<Cluster> {
    let writes = s.cloud.writes().await?.len();
    let cluster = s.apply(manifest).await?;
    cluster.fails_with(reason, phrases).await?;
    assert_ne!(cluster.get().await?["status"]["ready"], true);
    cluster.remove().await?;

    let cluster = s.apply(manifest).await?;
    cluster.fails_with(reason, phrases).await?;
    s.cloud.expect_no_writes_after(writes).await?;
    Ok(cluster)
}

async fn recovers_with(cluster: &Cluster, correction: Value) -> Result<()> {
    cluster.patch_spec(correction).await?;
    cluster.ready().await.map(drop)
}

fn internal_settings(settings: Value) -> Value {
    let mut spec = json!({});
    spec["loadBalancer"]["internalLoadBalancer"] = settings;
    spec
}

#[test]
fn an_unknown_region() -> Result<()> {
    scenario(async |s| {
        let manifest = Manifest::external("demo").spec(json!({"region": "us-centrel1"}));
        let cluster = refused(s, &manifest, "UnknownRegion", &["us-centrel1"]).await?;
        recovers_with(&cluster, json!({"region": "us-central1"})).await
    })
}

#[test]
fn an_ip_that_is_taken() -> Result<()> {
    scenario(async |s| {
        let (taken, free) = (s.cloud.address(0, 10), s.cloud.address(0, 11));
        foreign_network(&s.cloud, PROJECT, "demo", &[("nodes", &s.cloud.range(0))]).await?;
        let theirs =
            json!({"name": "database", "addressType": "INTERNAL", "address": taken, "subnetwork": link(SUBNET)});
        s.cloud.post("regions/us-central1/addresses", theirs).await?;

        let manifest = Manifest::internal("demo").spec(internal_settings(json!({"ipAddress": taken})));
        let cluster = refused(s, &manifest, "AddressUnavailable", &[&taken]).await?;

        recovers_with(&cluster, internal_settings(json!({"ipAddress": free}))).await?;
        s.cloud.expect(internal::RULE, json!({"IPAddress": free})).await.map(drop)
    })
}

#[test]
fn an_api_server_port_that_a_passthrough_cannot_translate() -> Result<()> {
    scenario(async |s| {
        let manifest = Manifest::internal("demo").cluster_spec(json!({"clusterNetwork": {"apiServerPort": 443}}));
        let cluster = refused(s, &manifest, "InvalidSpec", &["apiServerPort", "6443"]).await?;

        cluster.owner.patch_spec(json!({"clusterNetwork": {"apiServerPort": 6443}})).await?;
        cluster.ready().await.map(drop)
    })
}

#[test]
fn a_project_that_may_not_be_read() -> Result<()> {
    scenario(async |s| {
        s.cloud
            .fault(json!({"path": "/projects/typo-project/", "effect": {"type": "error", "reason": "forbidden"}}))
            .await?;
        let manifest = Manifest::external("demo").spec(json!({"project": "typo-project"}));
        let cluster = refused(s, &manifest, "PermissionDenied", &["compute.", "typo-project"]).await?;
        recovers_with(&cluster, json!({"project": PROJECT})).await
    })
}

/// Checks a cause that shows only once something has been built, and that `remedy` removes it.
async fn stuck_until(s: &Scenario, reason: &str, phrases: &[&str], remedy: impl AsyncFn() -> Result<()>) -> Result<()> {
    let manifest = Manifest::external("demo");
    let cluster = s.apply(&manifest).await?;
    cluster.fails_with(reason, phrases).await?;
    // A failure holds up only what depends on it.
    s.cloud.comes_to_have(external::HEALTH_CHECK, json!({})).await?;
    s.delete_leaves_nothing(&cluster).await?;

    let cluster = s.apply(&manifest).await?;
    cluster.fails_with(reason, phrases).await?;
    remedy().await?;
    cluster.ready().await.map(drop)
}

#[test]
fn a_denied_permission() -> Result<()> {
    scenario(async |s| {
        let forbidden = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"call": "compute.firewalls.insert", "effect": forbidden})).await?;
        stuck_until(s, "PermissionDenied", &["compute.firewalls.create"], async || s.cloud.clear_faults().await).await
    })
}

#[test]
fn an_organisation_policy() -> Result<()> {
    scenario(async |s| {
        let denied = json!({"type": "error", "reason": "orgPolicy"});
        s.cloud.fault(json!({"call": "compute.globalForwardingRules.insert", "effect": denied})).await?;
        stuck_until(s, "PermissionDenied", &["constraint", "demo-apiserver"], async || s.cloud.clear_faults().await)
            .await
    })
}

#[test]
fn a_quota() -> Result<()> {
    scenario(async |s| {
        let allow = async |limit: u32| {
            s.cloud.control("quotas", json!({"project": PROJECT, "metric": "NETWORKS", "limit": limit})).await.map(drop)
        };
        allow(0).await?;
        stuck_until(s, "QuotaExceeded", &["NETWORKS"], async || allow(5).await).await
    })
}

#[test]
fn bad_objects_do_not_disturb_a_good_one() -> Result<()> {
    scenario(async |s| {
        s.cloud.fault(json!({"body": "stalled", "effect": {"type": "holdOperation"}})).await?;
        let missing = json!({"credentialsRef": {"namespace": s.namespace.name, "name": "missing"}});
        for bad in [
            Manifest::external("nowhere").spec(json!({"region": "nowhere1"})),
            Manifest::external("locked-out").spec(missing),
            Manifest::external("stalled"),
        ] {
            s.apply(&bad).await?.not_ready(&[]).await?;
        }

        let good = s.ready(&Manifest::external("demo")).await?;
        good.remove().await?;
        assert_eq!(s.cloud.find(external::ADDRESS).await?, None);
        Ok(())
    })
}
