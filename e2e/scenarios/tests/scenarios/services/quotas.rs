//! A quota that is used up delays as little as it can.

use anyhow::ensure;
use futures::future::try_join_all;
use plimsoll_scenarios::{Result, ServiceManifest, Setup, assert_has, eventually, json, services_scenario};

use super::rule_ip;

#[test]
fn an_edit_starts_the_backoff_afresh() -> Result<()> {
    Setup::services().flag("--max-backoff", "5m").run(async |s| {
        s.add_nodes("a").await?;
        let effect = json!({"type": "error", "reason": "quotaExceeded"});
        s.cloud.fault(json!({"call": "compute.forwardingRules.insert", "effect": effect})).await?;
        let service = s.namespace.apply_service(&ServiceManifest::internal("web")).await?;
        service.refused(&["quotaExceeded"]).await?;
        // Had these counted as one streak of failures, the next try would be minutes away.
        for _ in 0..10 {
            s.pass(&service).await?;
        }
        service.patch_spec(json!({"ports": [{"port": 9090}]})).await?;
        eventually("the edit to be tried twice", async || {
            let writes = s.cloud.writes().await?;
            let tries = writes.iter().filter(|call| call.body["ports"] == json!(["9090"])).count();
            ensure!(tries >= 2, "it was tried {tries} times");
            Ok(())
        })
        .await
    })
}

/// Nine writes each and one for all. Their order is what lets a rate quota spare the oldest Services.
#[test]
fn new_services_write_nothing_twice_and_get_their_endpoints_last() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("abc").await?;
        s.start_operator().await?;
        let manifests =
            [ServiceManifest::internal("a"), ServiceManifest::external("b"), ServiceManifest::internal("c")];
        try_join_all(manifests.iter().map(|manifest| s.namespace.expose(manifest))).await?;

        let mut writes = s.cloud.writes().await?;
        writes.retain(|call| !call.path.contains("/global/"));
        assert_eq!(writes.len(), manifests.len() * 9 + 1, "{writes:#?}");
        let first = |end: &str| writes.iter().position(|call| call.path.ends_with(end));
        assert!(first("/backendServices") < first("/attachNetworkEndpoints"));
        Ok(())
    })
}

#[test]
fn late_in_a_burst_the_rule_comes_first_and_its_ip_is_published_only_once_it_is_reserved() -> Result<()> {
    Setup::services().flag("--fast-builds", "0").run(async |s| {
        s.add_nodes("a").await?;
        let standard = ServiceManifest::external("outside").annotation("cloud.google.com/network-tier", "Standard");
        for manifest in [ServiceManifest::internal("inside"), standard] {
            let effect = json!({"type": "error", "reason": "quotaExceeded"});
            s.cloud.fault(json!({"call": "compute.addresses.insert", "effect": effect})).await?;
            let service = s.namespace.apply_service(&manifest).await?;
            service.refused(&["quotaExceeded"]).await?;
            assert!(service.get().await?["status"]["loadBalancer"]["ingress"].is_null());
            let ip = rule_ip(s, &service).await?;

            // This edit replaces the rule, which would give the ephemeral IP up.
            service.patch_spec(json!({"ports": [{"port": 9090}]})).await?;
            s.pass(&service).await?;
            s.cloud.clear_faults().await?;
            service.touch().await?;
            assert_eq!(service.ip().await?, ip);
            let built = json!({
                "addresses": [{"address": ip}],
                "forwardingRules": [{"IPAddress": ip, "ports": ["9090"]}],
                "firewalls": [{}, {"destinationRanges": [ip]}],
            });
            assert_has(&s.balancer(&service).await?, built);
        }
        Ok(())
    })
}
