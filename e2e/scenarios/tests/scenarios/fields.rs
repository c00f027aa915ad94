//! Every field of a GCPCluster reaches the cloud. Shared VPC, credentials and the endpoint have modules of their own.

use plimsoll_scenarios::{Manifest, Result, assert_has, json, link, scenario, text};

use crate::fixtures::{CLUSTER_FIREWALL, NETWORK, PROBE_FIREWALL, ROUTER, SUBNET, ZONES, external, internal};

#[test]
fn network_and_subnets() -> Result<()> {
    scenario(async |s| {
        let range = |index| s.cloud.range(index);
        let subnets = json!([
            {
                "name": "nodes",
                "cidrBlock": range(0),
                "description": "Our \"nodes\" & more",
                "secondaryCidrBlocks": {"pods": range(1), "services": range(2)},
                "privateGoogleAccess": true,
                "enableFlowLogs": true,
            },
            {"name": "plain", "cidrBlock": range(3), "region": "europe-west1"},
            {"name": "proxies", "cidrBlock": range(4), "purpose": "REGIONAL_MANAGED_PROXY"},
            {"name": "published", "cidrBlock": range(5), "purpose": "PRIVATE_SERVICE_CONNECT"},
            {"name": "dual", "cidrBlock": range(6), "stackType": "IPV4_IPV6"},
        ]);
        let network = json!({"autoCreateSubnetworks": false, "mtu": 8896, "minPortsPerVm": 128, "subnets": subnets});
        let cluster = s.ready(&Manifest::external("demo").network(network)).await?;

        s.cloud.expect(NETWORK, json!({"autoCreateSubnetworks": false, "mtu": 8896})).await?;
        s.cloud.expect(ROUTER, json!({"nats": [{"minPortsPerVm": 128}]})).await?;
        let nodes = json!({
            "network": link(NETWORK),
            "ipCidrRange": range(0),
            "secondaryIpRanges": [
                {"rangeName": "pods", "ipCidrRange": range(1)},
                {"rangeName": "services", "ipCidrRange": range(2)},
            ],
            "privateIpGoogleAccess": true,
            "stackType": "IPV4_ONLY",
            "role": null,
        });
        let nodes = s.cloud.expect(SUBNET, nodes).await?;
        assert!(text(&nodes["description"]).starts_with("Our \"nodes\" & more"), "{nodes}");
        assert!(nodes["enableFlowLogs"] == true || nodes["logConfig"]["enable"] == true, "{nodes}");

        let plain = json!({"ipCidrRange": range(3), "privateIpGoogleAccess": false, "enableFlowLogs": false});
        s.cloud.expect("regions/europe-west1/subnetworks/plain", plain).await?;
        for (name, expected) in [
            ("proxies", json!({"purpose": "REGIONAL_MANAGED_PROXY", "role": "ACTIVE"})),
            ("published", json!({"purpose": "PRIVATE_SERVICE_CONNECT"})),
            ("dual", json!({"stackType": "IPV4_IPV6"})),
        ] {
            s.cloud.expect(&format!("regions/us-central1/subnetworks/{name}"), expected).await?;
        }

        s.expect_at_rest(&cluster).await?;
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn firewall_rules() -> Result<()> {
    scenario(async |s| {
        let rules = json!([
            {
                "name": "ssh",
                "description": "From the office",
                "priority": 900,
                "allowed": [{"IPProtocol": "TCP", "ports": ["22", "2200-2299"]}, {"IPProtocol": "ICMP"}],
                "sourceRanges": ["192.0.2.0/24", "198.51.100.7"],
                "sourceTags": ["bastion"],
                "targetTags": ["demo-node"],
            },
            {"name": "demo-prefixed", "allowed": [{"IPProtocol": "ESP"}], "sourceTags": ["vpn"]},
            {"direction": "Egress", "denied": [{"IPProtocol": "UDP", "ports": ["53"]}], "destinationRanges": ["203.0.113.0/24"]},
            {"direction": "Egress", "denied": [{"IPProtocol": "SCTP"}], "destinationRanges": ["198.51.100.0/24"]},
        ]);
        let cluster =
            s.ready(&Manifest::external("demo").network(json!({"firewall": {"firewallRules": rules}}))).await?;

        let ssh = json!({
            "network": link(NETWORK),
            "direction": "INGRESS",
            "priority": 900,
            "allowed": [{"IPProtocol": "tcp", "ports": ["22", "2200-2299"]}, {"IPProtocol": "icmp", "ports": null}],
            "sourceRanges": ["192.0.2.0/24", "198.51.100.7"],
            "sourceTags": ["bastion"],
            "targetTags": ["demo-node"],
        });
        let ssh = s.cloud.expect("global/firewalls/demo-ssh", ssh).await?;
        assert!(text(&ssh["description"]).starts_with("From the office"), "{ssh}");
        let prefixed = json!({"priority": 1000, "allowed": [{"IPProtocol": "esp"}], "sourceRanges": null});
        s.cloud.expect("global/firewalls/demo-prefixed", prefixed).await?;

        // CAPG drops destinationRanges, and creates only the first unnamed rule of a direction.
        let dns = json!({"denied": [{"IPProtocol": "udp", "ports": ["53"]}], "destinationRanges": ["203.0.113.0/24"]});
        s.cloud.expect("global/firewalls/demo-egress", dns.clone()).await?;
        let egress = s.cloud.resources().await?.into_values().filter(|rule| rule["direction"] == "EGRESS").collect();
        assert_has(
            &egress,
            json!([dns, {"denied": [{"IPProtocol": "sctp"}], "destinationRanges": ["198.51.100.0/24"]}]),
        );

        s.expect_at_rest(&cluster).await?;
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn unmanaged_default_rules_are_listed_and_not_created() -> Result<()> {
    scenario(async |s| {
        let own = json!({"name": "ping", "allowed": [{"IPProtocol": "ICMP"}], "sourceRanges": ["192.0.2.0/24"]});
        let firewall = json!({"defaultRulesManagement": "Unmanaged", "firewallRules": [own]});
        let cluster = s.ready(&Manifest::internal("demo").network(json!({"firewall": firewall}))).await?;

        let paths: Vec<_> =
            s.cloud.resources().await?.into_keys().filter(|path| path.contains("/firewalls/")).collect();
        assert_eq!(paths, ["global/firewalls/demo-ping"]);
        let needed = ["allow-demo-healthchecks", "allow-demo-cluster"];
        cluster.condition_saying("FirewallRulesManaged", "False", &needed).await?;

        cluster.patch_spec(json!({"network": {"firewall": {"defaultRulesManagement": "Managed"}}})).await?;
        cluster.condition("FirewallRulesManaged", "True").await?;
        s.cloud.comes_to_have(PROBE_FIREWALL, json!({})).await?;

        cluster.patch_spec(json!({"network": {"firewall": {"defaultRulesManagement": "Unmanaged"}}})).await?;
        s.cloud.gone(PROBE_FIREWALL).await?;
        s.cloud.gone(CLUSTER_FIREWALL).await
    })
}

#[test]
fn load_balancer_settings() -> Result<()> {
    scenario(async |s| {
        let ip = s.cloud.address(1, 77);
        // CAPG matches a subnet by its suffix, so "a" would pick "data".
        let manifest = Manifest::internal_external("demo")
            .subnets(&[("data", &s.cloud.range(0)), ("a", &s.cloud.range(1))])
            .spec(json!({"failureDomains": [ZONES[1]], "additionalLabels": {"team": "blue"}}))
            .load_balancer(json!({
                "apiServerInstanceGroupTagOverride": "master",
                "drainingTimeoutSeconds": 120,
                "internalLoadBalancer": {
                    "name": "private",
                    "subnet": "a",
                    "ipAddress": ip,
                    "internalAccess": "Global",
                    "allowedSourceRanges": ["192.0.2.0/24"],
                },
            }));
        let cluster = s.ready(&manifest).await?;

        let named = |collection: &str| format!("regions/us-central1/{collection}/demo-private");
        let subnet = link("regions/us-central1/subnetworks/a");
        s.cloud.expect(&named("addresses"), json!({"address": ip, "subnetwork": subnet})).await?;
        let rule =
            json!({"IPAddress": ip, "subnetwork": subnet, "allowGlobalAccess": true, "labels": {"team": "blue"}});
        s.cloud.expect(&named("forwardingRules"), rule).await?;
        s.cloud.expect(external::RULE, json!({"labels": {"team": "blue"}})).await?;

        let backends = json!([{"group": link("zones/us-central1-b/instanceGroups/demo-master-us-central1-b")}]);
        let service = json!({"backends": backends, "connectionDraining": {"drainingTimeoutSec": 120}});
        s.cloud.expect(&named("backendServices"), service.clone()).await?;
        s.cloud.expect(external::BACKEND_SERVICE, service).await?;
        let resources = s.cloud.resources().await?;
        assert!(resources.values().any(|firewall| firewall["sourceRanges"] == json!(["192.0.2.0/24"])));
        assert_has(&cluster.get().await?["status"]["failureDomains"], json!([{"name": ZONES[1]}]));

        s.expect_at_rest(&cluster).await?;
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn without_a_network_the_default_one_is_borrowed() -> Result<()> {
    scenario(async |s| {
        let default = "global/networks/default";
        let before = s.cloud.get(default).await?;
        let cluster = s.ready(&Manifest::internal("demo").spec(json!({"network": null}))).await?;

        s.cloud.expect(PROBE_FIREWALL, json!({"network": link(default)})).await?;
        s.cloud
            .expect(internal::ADDRESS, json!({"subnetwork": link("regions/us-central1/subnetworks/default")}))
            .await?;
        assert_eq!(s.cloud.find("regions/us-central1/routers/default-router").await?, None);

        s.delete_leaves_nothing(&cluster).await?;
        assert_eq!(s.cloud.get(default).await?, before);
        Ok(())
    })
}

#[test]
fn names_follow_the_cluster_and_are_made_legal() -> Result<()> {
    scenario(async |s| {
        for name in ["demo", "9.dotted", &"x".repeat(63)] {
            let mut manifest = Manifest::internal_external("infrastructure");
            manifest.cluster["metadata"]["name"] = name.into();
            let cluster = s.ready(&manifest).await?;

            assert_eq!(s.cloud.find(external::RULE).await?.is_some(), name == "demo");
            s.expect_at_rest(&cluster).await?;
            s.delete_leaves_nothing(&cluster).await?;
        }
        Ok(())
    })
}

#[test]
fn a_compute_endpoint_that_is_not_allowed_gets_no_call() -> Result<()> {
    scenario(async |s| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let host = listener.local_addr()?.to_string();
        let endpoints = json!({"serviceEndpoints": {"compute": format!("https://{host}/compute/v1/")}});
        let cluster = s.apply(&Manifest::external("demo").spec(endpoints)).await?;

        cluster.fails_with("NotAllowed", &["--allow-host"]).await?;
        assert!(listener.accept().is_err(), "the endpoint was dialled");
        s.delete_leaves_nothing(&cluster).await
    })
}
