//! Which endpoint is published, and that it never changes.

use plimsoll_scenarios::{Manifest, PROJECT, Result, assert_has, json, link, scenario, text};

use crate::fixtures::{SUBNET, external, foreign_network, internal};

#[test]
fn the_proxy_listens_on_the_clusters_port_if_the_endpoint_has_none() -> Result<()> {
    scenario(async |s| {
        let manifest = Manifest::external("demo")
            .cluster_spec(json!({"clusterNetwork": {"apiServerPort": 8443}}))
            .spec(json!({"controlPlaneEndpoint": {"host": "", "port": 0}}));
        let cluster = s.ready(&manifest).await?;

        let rule = s.cloud.expect(external::RULE, json!({"portRange": "8443-8443"})).await?;
        assert_eq!(cluster.endpoint().await?, json!({"host": rule["IPAddress"], "port": 8443}));
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn a_dns_name_is_kept() -> Result<()> {
    scenario(async |s| {
        let endpoint = json!({"host": "api.demo.test", "port": 6443});
        let cluster = s.ready(&Manifest::external("demo").spec(json!({"controlPlaneEndpoint": endpoint}))).await?;

        let rule = s.cloud.expect(external::RULE, json!({"portRange": "6443-6443"})).await?;
        assert_eq!(cluster.endpoint().await?, endpoint);
        assert_has(&cluster.get().await?["status"]["loadBalancers"], json!([{"ipAddress": rule["IPAddress"]}]));
        s.expect_at_rest(&cluster).await
    })
}

#[test]
fn applying_an_empty_host_again_restores_it() -> Result<()> {
    scenario(async |s| {
        let manifest = Manifest::external("demo").spec(json!({"controlPlaneEndpoint": {"host": "", "port": 0}}));
        let cluster = s.ready(&manifest).await?;
        let (endpoint, writes) = (cluster.endpoint().await?, s.cloud.writes().await?.len());
        assert_ne!(endpoint["host"], "");

        for apply in [&["apply", "--filename=-"][..], &["apply", "--filename=-", "--server-side", "--force-conflicts"]]
        {
            let generation = cluster.get().await?["metadata"]["generation"].take();
            s.kubectl(apply, &manifest.gcp_cluster.to_string()).await?;

            let restored = cluster.comes_to_have(json!({"spec": {"controlPlaneEndpoint": endpoint}})).await?;
            assert_ne!(restored["metadata"]["generation"], generation, "{apply:?} did not empty the host");
            cluster.ready().await?;
        }
        s.cloud.expect_no_writes_after(writes).await
    })
}

#[test]
fn a_later_change_of_the_clusters_port_does_not_move_it() -> Result<()> {
    scenario(async |s| {
        let cluster = s.ready(&Manifest::external("demo")).await?;
        let (endpoint, writes) = (cluster.endpoint().await?, s.cloud.writes().await?.len());

        cluster.owner.patch_spec(json!({"clusterNetwork": {"apiServerPort": 8443}})).await?;
        s.pass(&cluster).await?;

        assert_eq!(cluster.endpoint().await?, endpoint);
        s.cloud.expect_no_writes_after(writes).await
    })
}

#[test]
fn an_edit_that_would_move_it_is_refused() -> Result<()> {
    scenario(async |s| {
        let cluster = s.ready(&Manifest::internal("demo").subnets(&[("nodes", &s.cloud.range(0))])).await?;
        let (spec, writes) = (cluster.get().await?["spec"].take(), s.cloud.writes().await?.len());

        for (edit, undo) in [
            (json!({"loadBalancer": {"loadBalancerType": "External"}}), json!({"loadBalancer": spec["loadBalancer"]})),
            (
                json!({"network": {"loadBalancerBackendPort": 7443}}),
                json!({"network": {"loadBalancerBackendPort": null}}),
            ),
            (
                json!({"loadBalancer": {"internalLoadBalancer": {"ipAddress": s.cloud.address(0, 99)}}}),
                json!({"loadBalancer": {"internalLoadBalancer": null}}),
            ),
        ] {
            // The API server refuses what it can judge, and the operator the rest.
            if let Err(refusal) = cluster.patch_spec(edit.clone()).await {
                assert!(format!("{refusal:#}").contains("endpoint"), "{edit}: {refusal:#}");
            } else {
                cluster.fails_with("EndpointLocked", &["endpoint"]).await?;
                cluster.patch_spec(undo).await?;
            }
            assert_eq!(cluster.ready().await?["spec"], spec);
        }
        s.cloud.expect_no_writes_after(writes).await
    })
}

#[test]
fn a_lost_internal_address_is_reserved_again() -> Result<()> {
    scenario(async |s| {
        // With the first free address taken at first, the cloud's own choice would differ the second time.
        foreign_network(&s.cloud, PROJECT, "demo", &[("nodes", &s.cloud.range(0))]).await?;
        let first = json!({"name": "first", "addressType": "INTERNAL", "subnetwork": link(SUBNET)});
        s.cloud.post("regions/us-central1/addresses", first).await?;
        let cluster = s.ready(&Manifest::internal("demo")).await?;
        let endpoint = cluster.endpoint().await?;
        s.kill_operator();

        for path in [internal::RULE, internal::ADDRESS, "regions/us-central1/addresses/first"] {
            s.cloud.delete(path).await?;
        }
        cluster.patch_status(json!(null)).await?;
        s.start_operator().await?;

        assert_eq!(cluster.ready().await?["spec"]["controlPlaneEndpoint"], endpoint);
        s.cloud.expect(internal::ADDRESS, json!({"address": endpoint["host"]})).await?;
        s.cloud.expect(internal::RULE, json!({"IPAddress": endpoint["host"]})).await.map(drop)
    })
}

#[test]
fn a_lost_external_address_stops_the_cluster() -> Result<()> {
    scenario(async |s| {
        let cluster = s.ready(&Manifest::external("demo")).await?;
        s.pass(&cluster).await?;
        let (endpoint, writes) = (cluster.endpoint().await?, s.cloud.writes().await?.len());

        s.cloud.delete(external::RULE).await?;
        s.cloud.delete(external::ADDRESS).await?;
        cluster.touch().await?;

        cluster.fails_with("EndpointLost", &[text(&endpoint["host"])]).await?;
        assert_eq!(cluster.endpoint().await?, endpoint);
        s.cloud.expect_no_writes_after(writes).await?;
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn a_manifest_that_keeps_blanking_the_endpoint_is_told_which_lines_to_remove() -> Result<()> {
    scenario(async |s| {
        let blank = Manifest::external("demo").spec(json!({"controlPlaneEndpoint": {"host": "", "port": 0}}));
        let cluster = s.ready(&blank).await?;
        let endpoint = cluster.endpoint().await?;

        s.apply(&blank).await?;
        cluster.condition_saying("EndpointStable", "False", &["`host: \"\"` or `port: 0`", "remove"]).await?;
        cluster.event("Warning", "GitOps").await?;

        s.apply(&Manifest::external("demo")).await?;
        let settled = cluster.ready().await?;
        s.apply(&Manifest::external("demo")).await?;
        s.pass(&cluster).await?;
        assert_eq!(cluster.get().await?["metadata"]["generation"], settled["metadata"]["generation"]);
        assert_eq!(cluster.endpoint().await?, endpoint);
        Ok(())
    })
}
