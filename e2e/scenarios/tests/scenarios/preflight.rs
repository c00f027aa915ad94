//! What the GCPCluster and its Cluster already show is refused before the first write, with advice that works.

use plimsoll_scenarios::{Manifest, Result, ZONE, json, scenario};

use crate::bad_input::refused;
use crate::fixtures::{NETWORK, SUBNET, internal};

fn one_zone() -> Manifest {
    Manifest::external("demo").spec(json!({"failureDomains": [ZONE]}))
}

#[test]
fn an_endpoint_on_the_cluster_that_no_load_balancer_would_serve() -> Result<()> {
    scenario(async |s| {
        let ip = s.cloud.address(0, 10);
        let manifest = one_zone()
            .subnets(&[("nodes", &s.cloud.range(0))])
            .cluster_spec(json!({"controlPlaneEndpoint": {"host": ip, "port": 6443}}));
        let fields = ["Cluster's spec.controlPlaneEndpoint", "loadBalancerType to Internal", "ipAddress"];
        let cluster = refused(s, &manifest, "InvalidSpec", &fields).await?;
        cluster.condition_saying("Stalled", "True", &fields).await?;

        let balancer = json!({"loadBalancerType": "Internal", "internalLoadBalancer": {"ipAddress": ip}});
        cluster.patch_spec(json!({"loadBalancer": balancer})).await?;

        cluster.ready().await?;
        cluster.lacks_condition("Stalled").await?;
        s.cloud.expect(internal::RULE, json!({"IPAddress": ip})).await.map(drop)
    })
}

#[test]
fn pod_or_service_ranges_that_overlap_the_nodes() -> Result<()> {
    scenario(async |s| {
        for field in ["pods", "services"] {
            let ranges = json!({"clusterNetwork": {field: {"cidrBlocks": ["10.0.0.0/12"]}}});
            let manifest = one_zone().subnets(&[("nodes", "10.1.0.0/24")]).cluster_spec(ranges);
            let cluster = refused(s, &manifest, "InvalidSpec", &[field, "10.0.0.0/12", "10.1.0.0/24"]).await?;

            let moved = json!({"clusterNetwork": {field: {"cidrBlocks": ["192.168.0.0/16"]}}});
            cluster.owner.patch_spec(moved).await?;
            cluster.ready().await?;
            s.delete_leaves_nothing(&cluster).await?;
        }
        Ok(())
    })
}

#[test]
fn an_ipv6_subnet_gets_a_custom_mode_network_and_is_refused_in_any_other() -> Result<()> {
    scenario(async |s| {
        let subnets = json!([{"name": "nodes", "cidrBlock": s.cloud.range(0), "stackType": "IPV4_IPV6"}]);
        let manifest = one_zone().network(json!({"subnets": subnets}));

        let refusal = s.apply(&manifest.clone().network(json!({"autoCreateSubnetworks": true}))).await.err().unwrap();
        assert!(format!("{refusal:#}").contains("auto-mode network cannot have a subnet with IPv6"), "{refusal:#}");
        let in_default = manifest.clone().network(json!({"name": "default"}));
        refused(s, &in_default, "InvalidSpec", &["--switch-to-custom-subnet-mode"]).await?.remove().await?;

        s.ready(&manifest).await?;
        s.cloud.expect(NETWORK, json!({"autoCreateSubnetworks": false})).await?;
        s.cloud.expect(SUBNET, json!({"stackType": "IPV4_IPV6"})).await.map(drop)
    })
}
