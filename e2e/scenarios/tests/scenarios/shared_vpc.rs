//! A network in a host project is read and never written.

use plimsoll_scenarios::{Manifest, Result, Scenario, Value, json, link, scenario};

use crate::fixtures::{external, foreign_network, internal};

const HOST: &str = "host-project";

fn manifest() -> Manifest {
    let subnets = json!([{"name": "tenants"}]);
    Manifest::internal_external("demo").network(json!({"name": "shared", "hostProject": HOST, "subnets": subnets}))
}

async fn expect_host_untouched(s: &Scenario) -> Result<()> {
    let mut writes = s.cloud.writes().await?;
    writes.retain(|call| call.path.contains(HOST));
    assert_eq!(writes, []);
    Ok(())
}

#[test]
fn load_balancers_are_built_in_the_service_project() -> Result<()> {
    scenario(async |s| {
        foreign_network(&s.cloud, HOST, "shared", &[("others", &s.cloud.range(0)), ("tenants", &s.cloud.range(1))])
            .await?;
        let before = s.cloud.resources().await?;
        let rule = json!({"name": "ping", "allowed": [{"IPProtocol": "ICMP"}], "sourceTags": ["any"]});

        let cluster = s.ready(&manifest().network(json!({"firewall": {"firewallRules": [rule]}}))).await?;

        let network = link("projects/host-project/global/networks/shared");
        let subnet = link("projects/host-project/regions/us-central1/subnetworks/tenants");
        s.cloud.expect(internal::ADDRESS, json!({"subnetwork": subnet})).await?;
        s.cloud.expect(internal::RULE, json!({"subnetwork": subnet})).await?;
        s.cloud.expect(internal::BACKEND_SERVICE, json!({"network": network})).await?;
        s.cloud.get(external::RULE).await?;
        assert_eq!(cluster.get().await?["status"]["network"]["selfLink"], network);

        let paths = s.cloud.resources().await?.into_keys();
        assert_eq!(paths.filter(|path| path.contains("/firewalls/") || path.contains("/routers/")).count(), 0);
        let needed = ["allow-demo-healthchecks", "allow-demo-cluster", "demo-ping"];
        cluster.condition_saying("FirewallRulesManaged", "False", &needed).await?;

        s.expect_at_rest(&cluster).await?;
        cluster.remove().await?;
        assert_eq!(s.cloud.resources().await?, before);
        expect_host_untouched(s).await
    })
}

/// The rule that a `gcloud compute firewall-rules create` command makes.
fn made_by(command: &str) -> Value {
    let words: Vec<&str> = command.split(' ').collect();
    assert_eq!(words[..4], ["gcloud", "compute", "firewall-rules", "create"], "{command}");
    let flag = |name| words.iter().position(|word| *word == name).map(|at| words[at + 1]);
    let list = |name| flag(name).map(|list| list.split(',').collect::<Vec<_>>());
    let traffic = |rule: &str| match rule.split_once(':') {
        Some((protocol, port)) => json!({"IPProtocol": protocol, "ports": [port]}),
        None => json!({"IPProtocol": rule}),
    };
    assert_eq!(["--project", "--network", "--action"].map(flag), [HOST, "shared", "ALLOW"].map(Some));
    json!({
        "name": words[4],
        "network": "projects/host-project/global/networks/shared",
        "allowed": list("--rules").into_iter().flatten().map(traffic).collect::<Value>(),
        "sourceRanges": list("--source-ranges"),
        "sourceTags": list("--source-tags"),
        "targetTags": list("--target-tags"),
    })
}

#[test]
fn the_rules_that_the_host_has_to_create_are_given_as_commands_and_checked() -> Result<()> {
    scenario(async |s| {
        foreign_network(&s.cloud, HOST, "shared", &[("tenants", &s.cloud.range(0))]).await?;
        let cluster = s.ready(&manifest()).await?;

        for missing in [3, 2, 1] {
            s.pass(&cluster).await?;
            let message = cluster.condition("FirewallRulesManaged", "False").await?.message;
            let commands: Vec<&str> = message.split_once("run: ").unwrap_or_default().1.split("; ").collect();
            assert_eq!(commands.len(), missing, "{message}");
            s.cloud.post("projects/host-project/global/firewalls", made_by(commands[0])).await?;
        }
        s.pass(&cluster).await?;
        assert_eq!(cluster.condition("FirewallRulesManaged", "True").await?.reason, "Provided");

        let denial = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"path": "host-project/global/firewalls", "effect": denial})).await?;
        s.pass(&cluster).await?;
        cluster.condition_saying("FirewallRulesManaged", "Unknown", &[HOST, "allow-demo-healthchecks"]).await?;
        cluster.ready().await.map(drop)
    })
}

#[test]
fn a_missing_network_or_subnet_is_waited_for() -> Result<()> {
    scenario(async |s| {
        let cluster = s.apply(&manifest()).await?;
        cluster.fails_with("NetworkNotFound", &["shared", HOST]).await?;

        foreign_network(&s.cloud, HOST, "shared", &[]).await?;
        cluster.fails_with("SubnetNotFound", &["tenants"]).await?;
        s.cloud.expect_no_writes_after(0).await?;

        let network = "projects/host-project/global/networks/shared";
        let subnet = json!({"name": "tenants", "ipCidrRange": s.cloud.range(0), "network": network});
        s.cloud.post("projects/host-project/regions/us-central1/subnetworks", subnet).await?;
        cluster.ready().await?;
        expect_host_untouched(s).await
    })
}

#[test]
fn the_status_lists_the_addresses_of_the_hosts_nat_and_a_failed_read_holds_nothing_up() -> Result<()> {
    const REGION: &str = "projects/host-project/regions/us-central1";
    scenario(async |s| {
        foreign_network(&s.cloud, HOST, "shared", &[("tenants", &s.cloud.range(0))]).await?;
        let address = format!("{REGION}/addresses/egress");
        s.cloud.post(&format!("{REGION}/addresses"), json!({"name": "egress"})).await?;
        let nat = json!({
            "name": "nat",
            "natIpAllocateOption": "MANUAL_ONLY",
            "natIps": [address],
            "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        });
        let router = json!({"name": "nat", "network": "projects/host-project/global/networks/shared", "nats": [nat]});
        s.cloud.post(&format!("{REGION}/routers"), router).await?;
        let ips = json!([s.cloud.get(&address).await?["address"]]);

        let cluster = s.ready(&manifest()).await?;
        cluster.comes_to_have(json!({"status": {"egressIPs": ips}})).await?;
        s.expect_at_rest(&cluster).await?;

        let null = &Value::Null;
        for (reason, shown) in [("resourceNotReady", &ips), ("forbidden", null), ("resourceNotReady", null)] {
            let effect = json!({"type": "error", "reason": reason});
            s.cloud.fault(json!({"call": "compute.routers.getRouterStatus", "effect": effect})).await?;
            s.pass(&cluster).await?;
            s.cloud.faults_hit().await?;
            assert_eq!(&cluster.ready().await?["status"]["egressIPs"], shown, "{reason}");
            s.cloud.clear_faults().await?;
        }
        // A failure that passes is retried without waiting for a resync.
        cluster.comes_to_have(json!({"status": {"egressIPs": ips}})).await.map(drop)
    })
}
