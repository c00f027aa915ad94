//! All `Cluster` Services share one health check, and one firewall rule for it.

use anyhow::ensure;
use futures::future::try_join_all;
use plimsoll_scenarios::{
    KubeProxy, PROJECT, Result, Scenario, Service, ServiceManifest, Value, eventually, has, json, services_scenario,
    text,
};

use super::MARKER;

#[test]
fn services_share_one_check_and_one_rule_and_the_last_removes_them() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        // The network comes with three rules, and each Service needs one for its clients.
        for (metric, limit) in [("HEALTH_CHECKS", 1), ("FIREWALLS", 3 + 4 + 1)] {
            s.cloud.control("quotas", json!({"project": PROJECT, "metric": metric, "limit": limit})).await?;
        }
        let (internal, external) = (ServiceManifest::internal, ServiceManifest::external);
        let manifests = [internal("a"), internal("b"), external("c"), external("d")];
        let services = try_join_all(manifests.iter().map(|manifest| s.namespace.expose(manifest))).await?;
        let inserts = s.cloud.writes().await?.into_iter().filter(|call| text(&call.body["name"]).contains("-shared-"));
        assert_eq!(inserts.count(), 2);

        services[0].delete().await?;
        services[0].gone().await?;
        assert!(s.cloud.writes().await?.iter().all(|call| !call.path.contains("-shared-")));
        try_join_all(services[1..].iter().map(|service| service.delete())).await?;
        try_join_all(services[1..].iter().map(|service| service.gone())).await?;
        s.cloud.expect_no_balancer().await
    })
}

#[test]
fn a_service_that_comes_while_the_last_one_removes_them_gets_them_back() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        let last = s.namespace.expose(&ServiceManifest::internal("last")).await?;
        s.cloud
            .fault(json!({"method": "DELETE", "path": "/firewalls/k8s2-shared", "effect": {"type": "holdOperation"}}))
            .await?;
        last.delete().await?;
        s.cloud.faults_hit().await?;
        let next = s.namespace.apply_service(&ServiceManifest::internal("next")).await?;
        eventually("its first resources", async || has(&s.balancer(&next).await?, &json!({"addresses": [{}]}))).await?;
        s.cloud.clear_faults().await?;

        next.ip().await?;
        last.gone().await?;
        s.comes_to_build(&next, super::only("INTERNAL")).await.map(drop)
    })
}

/// Leaves the Service as version 0.1.0 built it: with a check and a rule of its own, and without the marker.
async fn give_its_own_probes(s: &Scenario, service: &Service) -> Result<()> {
    let balancer = s.balancer(service).await?;
    let (address, check) = (&balancer["addresses"][0], &balancer["healthChecks"][0]);
    let rule = s.cloud.get(&format!("global/firewalls/{}", text(&check["name"]))).await?;
    let copy = |shared: &Value, name: &str, fields: &[&str]| {
        let mut own: Value = fields.iter().map(|field| (*field, shared[field].clone())).collect();
        (own["name"], own["description"]) = (name.into(), address["description"].clone());
        own
    };
    let name = text(&address["name"]);
    let of_the_check =
        ["type", "httpHealthCheck", "checkIntervalSec", "timeoutSec", "healthyThreshold", "unhealthyThreshold"];
    s.cloud.post("regions/us-central1/healthChecks", copy(check, name, &of_the_check)).await?;
    let of_the_rule = ["network", "allowed", "sourceRanges", "targetTags"];
    s.cloud.post("global/firewalls", copy(&rule, &name.replacen("-ext-", "-ext-hc-", 1), &of_the_rule)).await?;
    let own_check = json!({"healthChecks": [format!("regions/us-central1/healthChecks/{name}")]});
    s.cloud.patch(text(&balancer["backendServices"][0]["selfLink"]), own_check).await?;
    s.cloud.delete(text(&check["selfLink"])).await?;
    s.cloud.delete(text(&rule["selfLink"])).await?;
    service.annotate(MARKER, None).await
}

async fn comes_to_have_parts(s: &Scenario, parts: &[String]) -> Result<()> {
    eventually("the move to the shared probes", async || {
        let found = s.cloud.balancer_parts().await?;
        ensure!(found == parts, "the cloud has {found:#?}");
        Ok(())
    })
    .await
}

#[test]
fn a_service_with_probes_of_its_own_moves_to_the_shared_ones_without_a_failed_connection() -> Result<()> {
    services_scenario(async |s| {
        // Nothing listens on the second node, so a connection fails as soon as the probes no longer tell them apart.
        let nodes = s.add_nodes("aa").await?;
        let _proxy = KubeProxy::start(&nodes[0], 8080).await?;
        let service = s.namespace.expose(&ServiceManifest::external("web")).await?;
        let as_new = s.cloud.balancer_parts().await?;
        s.kill_operator();
        give_its_own_probes(s, &service).await?;
        s.comes_to_be_healthy(&service, &nodes[..1]).await?;

        let client = s.service_client(&service, 8080, &s.cloud.address(0, 1)).await?;
        let upgrade = async {
            s.start_operator().await?;
            comes_to_have_parts(s, &as_new).await
        };
        assert!(client.never_fails_during(upgrade).await? > 0);
        service.comes_to_have(json!({"metadata": {"annotations": {MARKER: "gcp"}}})).await.map(drop)
    })
}

#[test]
fn a_full_quota_holds_up_only_the_move_to_the_shared_probes() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        let service = s.namespace.expose(&ServiceManifest::external("web")).await?;
        let as_new = s.cloud.balancer_parts().await?;
        s.kill_operator();
        give_its_own_probes(s, &service).await?;
        let set_quota = async |s: &Scenario, metric: &str, limit: u8| {
            s.cloud.control("quotas", json!({"project": PROJECT, "metric": metric, "limit": limit})).await
        };
        set_quota(s, "HEALTH_CHECKS", 1).await?;
        set_quota(s, "FIREWALLS", 3 + 2).await?;
        s.start_operator().await?;

        service.condition_saying("LoadBalancerReady", "True", &["keeps", "HEALTH_CHECKS", "FIREWALLS"]).await?;
        service.event("Warning", "until the quota has room").await?;
        service.patch_spec(json!({"sessionAffinity": "ClientIP", "ports": [{"port": 9090}]})).await?;
        let edited =
            json!({"backendServices": [{"sessionAffinity": "CLIENT_IP"}], "forwardingRules": [{"ports": ["9090"]}]});
        s.comes_to_build(&service, edited).await?;

        set_quota(s, "HEALTH_CHECKS", 2).await?;
        set_quota(s, "FIREWALLS", 3 + 3).await?;
        service.touch().await?;
        comes_to_have_parts(s, &as_new).await
    })
}
