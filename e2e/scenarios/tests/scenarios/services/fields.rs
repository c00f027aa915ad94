//! What each field of a Service becomes in the cloud.

use plimsoll_scenarios::{
    BOTH_SIDES, NODE_TAG, Result, ServiceManifest, Setup, Value, assert_has, json, link, services_scenario, text,
};

use super::{Side, add_subnet, comes_to_publish, rule_ip};

const SUBNET: &str = "regions/us-central1/subnetworks/default";
const PROBERS: [&str; 4] = ["130.211.0.0/22", "35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22"];

fn group(zone: &str) -> Value {
    json!({
        "zone": link(&format!("zones/us-central1-{zone}")),
        "networkEndpointType": "GCE_VM_IP",
        "network": link("global/networks/default"),
        "subnetwork": link(SUBNET),
        "size": 1,
    })
}

fn allows(protocol: &str, ports: &[&str]) -> Value {
    json!({"IPProtocol": protocol, "ports": ports})
}

fn builds(side: Side, rule: &Value) -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("ab").await?;
        let service = s.namespace.expose(&side("web").ports(&[8080, 8443], &[])).await?;

        let (balancer, ip) = (s.balancer(&service).await?, service.ip().await?);
        let backend = |index: usize| json!({"group": balancer["networkEndpointGroups"][index]["selfLink"], "balancingMode": "CONNECTION"});
        assert_has(&balancer["forwardingRules"], json!([rule]));
        assert_has(
            &balancer,
            json!({
                "networkEndpointGroups": [group("a"), group("b")],
                "healthChecks": [{
                    "httpHealthCheck": {"port": 10256, "requestPath": "/healthz"},
                    "checkIntervalSec": 8, "timeoutSec": 1, "healthyThreshold": 1, "unhealthyThreshold": 3,
                }],
                "backendServices": [{
                    "protocol": "TCP",
                    "sessionAffinity": "NONE",
                    "connectionDraining": {"drainingTimeoutSec": 30},
                    "backends": [backend(0), backend(1)],
                }],
                "forwardingRules": [{"IPAddress": ip, "IPProtocol": "TCP", "ports": ["8080", "8443"]}],
                "firewalls": [
                    {"allowed": [allows("tcp", &["10256"])], "targetTags": [NODE_TAG]},
                    {
                        "allowed": [allows("tcp", &["8080", "8443"])],
                        "sourceRanges": ["0.0.0.0/0"],
                        "destinationRanges": [ip],
                        "targetTags": [NODE_TAG],
                    },
                ],
            }),
        );
        let sources = balancer["firewalls"].as_array().into_iter().flatten().map(|rule| &rule["sourceRanges"]);
        let mut sources = sources.filter_map(Value::as_array).flatten().map(text);
        assert!(sources.all(|range| range == "0.0.0.0/0" || PROBERS.contains(&range)), "{balancer:#}");

        service.event("Normal", &ip).await?;
        s.expect_at_rest(&service).await?;
        s.unexpose_leaves_nothing(&service).await
    })
}

#[test]
fn an_internal_load_balancer_is_built_whole() -> Result<()> {
    let rule = json!({"loadBalancingScheme": "INTERNAL", "subnetwork": link(SUBNET), "allowGlobalAccess": false});
    builds(ServiceManifest::internal, &rule)
}

#[test]
fn an_external_load_balancer_is_built_whole() -> Result<()> {
    builds(ServiceManifest::external, &json!({"loadBalancingScheme": "EXTERNAL", "networkTier": "PREMIUM"}))
}

/// Takes one Service through UDP, many ports and both protocols, which must give `many` and `mixed` as its rules.
fn follows_ports(side: Side, many: &Value, mixed: &Value) -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        let ip = s.namespace.expose(&side("web")).await?.ip().await?;
        let udp = json!([{"IPProtocol": "UDP", "ports": ["5353"]}]);
        let six = [8080, 8081, 8082, 8090, 8100, 8110];
        for (manifest, rules, protocol, allowed) in [
            (side("web").ports(&[], &[5353]), &udp, "UDP", json!([allows("udp", &["5353"])])),
            (side("web").ports(&six, &[]), many, "TCP", json!([allows("tcp", &["8080-8082", "8090", "8100", "8110"])])),
            (
                side("web").ports(&[8080], &[5353]),
                mixed,
                "UNSPECIFIED",
                json!([allows("tcp", &["8080"]), allows("udp", &["5353"])]),
            ),
        ] {
            let service = s.namespace.apply_service(&manifest).await?;
            let draining = json!({"drainingTimeoutSec": if protocol == "TCP" { 30 } else { 0 }});
            let expected = json!({
                "forwardingRules": rules,
                "backendServices": [{"protocol": protocol, "connectionDraining": draining}],
                "firewalls": [{}, {"allowed": allowed}],
            });
            let balancer = s.comes_to_build(&service, expected).await?;
            assert!(balancer["forwardingRules"].as_array().into_iter().flatten().all(|rule| rule["IPAddress"] == ip));
            assert_eq!(service.ip().await?, ip);
            s.expect_at_rest(&service).await?;
        }
        Ok(())
    })
}

#[test]
fn an_internal_rule_follows_ports_and_protocols() -> Result<()> {
    let all = |protocol| json!([{"IPProtocol": protocol, "allPorts": true}]);
    follows_ports(ServiceManifest::internal, &all("TCP"), &all("L3_DEFAULT"))
}

#[test]
fn external_rules_follow_ports_and_protocols() -> Result<()> {
    let mixed = json!([{"IPProtocol": "TCP", "ports": ["8080"]}, {"IPProtocol": "UDP", "ports": ["5353"]}]);
    follows_ports(ServiceManifest::external, &json!([{"IPProtocol": "TCP", "portRange": "8080-8110"}]), &mixed)
}

#[test]
fn global_access_affinity_and_ranges_change_in_place() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        let plain = ServiceManifest::internal("web");
        let service = s.namespace.expose(&plain).await?;
        let rule = s.balancer(&service).await?["forwardingRules"][0]["id"].take();
        let annotated = (plain.clone().spec(json!({"sessionAffinity": "ClientIP"})))
            .annotation("networking.gke.io/internal-load-balancer-allow-global-access", "true")
            .annotation("service.beta.kubernetes.io/load-balancer-source-ranges", "192.0.2.0/25,198.51.100.0/24");
        let field_wins = annotated.clone().spec(json!({"loadBalancerSourceRanges": ["203.0.113.0/24"]}));
        for (manifest, global, affinity, ranges) in [
            (annotated, true, "CLIENT_IP", json!(["192.0.2.0/25", "198.51.100.0/24"])),
            (field_wins, true, "CLIENT_IP", json!(["203.0.113.0/24"])),
            (plain, false, "NONE", json!(["0.0.0.0/0"])),
        ] {
            s.namespace.apply_service(&manifest).await?;
            let expected = json!({
                "forwardingRules": [{"id": rule, "allowGlobalAccess": global}],
                "backendServices": [{"sessionAffinity": affinity}],
                "firewalls": [{}, {"sourceRanges": ranges}],
            });
            s.comes_to_build(&service, expected).await?;
        }
        Ok(())
    })
}

#[test]
fn an_internal_rule_moves_to_the_subnet_that_is_named() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        let subnet = add_subnet(s, "balancers", &s.cloud.range(0)).await?;
        let service = s.namespace.expose(&ServiceManifest::internal("web")).await?;

        service.annotate("networking.gke.io/load-balancer-subnet", Some("balancers")).await?;
        let moved = json!({"forwardingRules": [{"subnetwork": link(&subnet)}], "networkEndpointGroups": [group("a")]});
        s.comes_to_build(&service, moved).await?;
        comes_to_publish(&service, &rule_ip(s, &service).await?).await?;
        s.comes_to_build(&service, json!({"addresses": [{"subnetwork": link(&subnet)}]})).await?;
        s.expect_at_rest(&service).await?;
        s.unexpose_leaves_nothing(&service).await
    })
}

#[test]
fn an_external_rule_follows_the_network_tier() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        for tier in ["Standard", "Premium"] {
            let manifest = ServiceManifest::external("web").annotation("cloud.google.com/network-tier", tier);
            let service = s.namespace.apply_service(&manifest).await?;
            s.comes_to_build(&service, json!({"forwardingRules": [{"networkTier": tier.to_uppercase()}]})).await?;
            let ip = rule_ip(s, &service).await?;
            comes_to_publish(&service, &ip).await?;
            s.comes_to_build(&service, json!({"firewalls": [{}, {"destinationRanges": [ip]}]})).await?;
        }
        Ok(())
    })
}

#[test]
fn a_resync_repairs_what_was_changed_by_hand() -> Result<()> {
    Setup::services().flag("--sync-period", "500ms").run(async |s| {
        let nodes = s.add_nodes("a").await?;
        let service = s.namespace.expose(&ServiceManifest::external("web")).await?;
        let (balancer, ip) = (s.balancer(&service).await?, service.ip().await?);
        let path = |collection: &str| text(&balancer[collection][0]["selfLink"]);

        s.cloud
            .patch(path("backendServices"), json!({"logConfig": {"enable": true}, "sessionAffinity": "CLIENT_IP"}))
            .await?;
        let endpoints = json!({"networkEndpoints": [{"instance": nodes[0].vm}]});
        s.cloud.post(&format!("{}/detachNetworkEndpoints", path("networkEndpointGroups")), endpoints).await?;
        s.cloud.delete(path("firewalls")).await?;
        s.cloud.delete(path("forwardingRules")).await?;

        let repaired = json!({
            "backendServices": [{"logConfig": {"enable": true}, "sessionAffinity": "NONE"}],
            "networkEndpointGroups": [{"size": 1}],
            "firewalls": [{}, {}],
            "forwardingRules": [{"IPAddress": ip}],
        });
        s.comes_to_build(&service, repaired).await.map(drop)
    })
}

#[test]
fn the_advice_to_a_host_project_follows_what_its_administrators_did() -> Result<()> {
    services_scenario(async |s| {
        const FIREWALLS: &str = "projects/host/global/firewalls";
        crate::fixtures::foreign_network(&s.cloud, "host", "shared", &[("nodes", &s.cloud.range(0))]).await?;
        s.add_nodes_to("projects/host/regions/us-central1/subnetworks/nodes", "a").await?;
        s.restart_with(&[BOTH_SIDES[0], "--host-project=host", "--network=shared", "--subnet=nodes"]).await?;
        let forbidden = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"path": FIREWALLS, "write": true, "body": "plimsoll:v1", "effect": forbidden})).await?;
        let service = s.namespace.expose(&ServiceManifest::internal("web")).await?;
        service.event("Warning", "firewall-rules create").await?;

        let mut refused = s.cloud.writes().await?;
        refused.retain(|call| call.path.ends_with(FIREWALLS));
        for mut rule in refused.into_iter().take(2).map(|call| call.body) {
            rule["description"] = "by the network team".into();
            s.cloud.post(FIREWALLS, rule).await?;
        }
        service.touch().await?;
        service.comes_to_have(json!({"status": {"conditions": [{"type": "LoadBalancerReady"}]}})).await?;

        service.patch_spec(json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]})).await?;
        service.condition_saying("FirewallRulesManaged", "False", &["update", "192.0.2.0/24"]).await?;

        // A refused Service still says that their rule admits too much, and leaves it to them.
        let writes = s.cloud.writes().await?.len();
        service.annotate(super::NAMED, Some("missing")).await?;
        service.refused(&["missing", "More gets in than the Service allows", "Have project host narrow"]).await?;
        s.cloud.expect_no_writes_after(writes).await
    })
}

#[test]
fn a_shared_vpc_gets_its_firewall_rules_where_that_is_allowed() -> Result<()> {
    services_scenario(async |s| {
        crate::fixtures::foreign_network(&s.cloud, "host", "shared", &[("nodes", &s.cloud.range(0))]).await?;
        let subnet = "projects/host/regions/us-central1/subnetworks/nodes";
        s.add_nodes_to(subnet, "a").await?;
        s.restart_with(&[BOTH_SIDES[0], "--host-project=host", "--network=shared", "--subnet=nodes"]).await?;

        let service = s.namespace.expose(&ServiceManifest::internal("allowed")).await?;
        let in_host = json!({"network": link("projects/host/global/networks/shared")});
        let in_subnet = json!([{"subnetwork": link(subnet)}]);
        assert_has(
            &s.balancer(&service).await?,
            json!({"firewalls": [in_host, in_host], "forwardingRules": in_subnet, "networkEndpointGroups": in_subnet}),
        );
        s.unexpose_leaves_nothing(&service).await?;

        let forbidden = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"path": "/projects/host/global/firewalls", "effect": forbidden})).await?;
        let service = s.namespace.expose(&ServiceManifest::internal("forbidden")).await?;
        service.condition_saying("FirewallRulesManaged", "False", &["8080", "10256"]).await?;
        s.unexpose_leaves_nothing(&service).await
    })
}

#[test]
fn a_rule_that_a_host_project_no_longer_lets_us_narrow_is_reported() -> Result<()> {
    services_scenario(async |s| {
        crate::fixtures::foreign_network(&s.cloud, "host", "shared", &[("nodes", &s.cloud.range(0))]).await?;
        s.add_nodes_to("projects/host/regions/us-central1/subnetworks/nodes", "a").await?;
        s.restart_with(&[BOTH_SIDES[0], "--host-project=host", "--network=shared", "--subnet=nodes"]).await?;
        let service = s.namespace.expose(&ServiceManifest::internal("web").ports(&[8080, 8081], &[])).await?;
        let forbidden = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"path": "/projects/host/global/firewalls", "write": true, "effect": forbidden})).await?;

        let sources = json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]});
        let narrow = ServiceManifest::internal("web").spec(sources);
        s.namespace.apply_service(&narrow).await?;
        service.condition_saying("FirewallRulesManaged", "False", &["update", "192.0.2.0/24"]).await?;
        service.event("Warning", "--allow=tcp:8080 --source-ranges=192.0.2.0/24").await?;
        s.comes_to_build(&service, json!({"forwardingRules": [{"ports": ["8080"]}]})).await?;

        s.namespace.apply_service(&narrow.annotation(super::NAMED, "missing")).await?;
        service.refused(&["missing", "More gets in than the Service allows", "Cannot update"]).await?;
        s.cloud.clear_faults().await?;
        service.touch().await?;
        s.comes_to_build(&service, json!({"firewalls": [{}, {"sourceRanges": ["192.0.2.0/24"]}]})).await.map(drop)
    })
}
