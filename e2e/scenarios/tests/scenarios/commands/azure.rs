//! Services on Azure, where a plan spans several passes.

use anyhow::ensure;
use plimsoll_scenarios::{Result, Scenario, ServiceManifest, Setup, Value, azure_id, eventually, has, json, text};

use super::offline::offline;
use super::{Viewer, items};

/// Plans with the controller stopped, applies `input`, and checks that the controller then makes just those writes.
async fn predict(s: &mut Scenario, viewer: &Viewer, words: &str, input: &str) -> Result<Vec<Value>> {
    let before = s.cloud.writes().await?.len();
    viewer.run(s, &format!("plan {words}"), input).await?.expect(1, &["Plan: "])?;
    let report = viewer.run(s, &format!("plan {words} -o json"), input).await?.json()?;
    s.cloud.expect_no_writes_after(before).await?;
    let steps = items(&report["plans"][0]["steps"]).to_vec();
    let planned = steps.iter().map(|step| {
        let name = text(&step["resource"]).rsplit([' ', '/']).next().unwrap_or_default();
        format!("{} {name}", if step["action"] == "delete" { "DELETE" } else { "PUT" }).to_lowercase()
    });
    let mut planned: Vec<String> = planned.collect();
    planned.sort();

    if !input.is_empty() {
        s.kubectl(&["apply", "-f", "-"], input).await?;
    }
    s.start_operator().await?;
    eventually("the planned writes, and then an empty plan", async || {
        let now = viewer.run(s, "plan svc/web", "").await?;
        ensure!(now.status == 0 || now.err.contains("found no Service"), "{now:?}");
        let writes = s.cloud.writes().await?.split_off(before);
        let accepted = writes.iter().filter(|call| call.status < 300);
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut made: Vec<_> =
            accepted.map(|call| format!("{} {}", call.method, name(&call.path)).to_lowercase()).collect();
        made.sort();
        ensure!(made == planned, "the writes are {made:?}, and the plan was {planned:?}");
        Ok(())
    })
    .await?;
    s.kill_operator();
    Ok(steps)
}

fn a_services_life(pool_type: &str, member: &str) -> Result<()> {
    Setup::azure().pool_type(pool_type).run(async |s| {
        let (viewer, azure) = (Viewer::new(s).await?, s.azure());
        let nodes = azure.add_vms(2).await?;
        s.kill_operator();
        s.kubectl(&["apply", "-f", "-"], &ServiceManifest::azure_public("web").0.to_string()).await?;
        predict(s, &viewer, "web", "").await?;

        let service = s.namespace.apply_service(&ServiceManifest::azure_public("web")).await?;
        let _proxy = azure.kube_proxy(&nodes[0], &[&service]).await?;
        let description = viewer.run(s, "describe web -o json", "").await?.expect(0, &[])?.json()?;
        let ip = azure.all("publicIPAddresses").await?[0]["properties"]["ipAddress"].clone();
        let [frontend, probe] = ["frontend", "probe"].map(|kind| json!({"kind": kind, "state": "InSync"}));
        let members = ["Healthy", "Unhealthy"].map(|state| json!({"kind": member, "state": state}));
        let rule = json!({"children": [frontend, probe, {"facts": ["1 of 2 healthy"], "children": members}]});
        has(&description, &json!({"endpoints": [{"name": format!("{}:8080", text(&ip)), "children": [rule]}]}))?;

        let group = format!("networkSecurityGroups/{}", cloudsim::azure::SECURITY_GROUP);
        azure.edit(&group, |group| group["properties"]["securityRules"] = json!([])).await?;
        viewer
            .run(s, "describe web", "")
            .await?
            .expect(0, &["security rule", "[missing]", "Nothing answers the probe"])?;
        s.cloud
            .fault(json!({"method": "POST", "count": 1, "effect": {"type": "error", "reason": "forbidden"}}))
            .await?;
        viewer.run(s, "describe web", "").await?.expect(0, &["Note:", "loadBalancingRules/health/action"])?;
        assert_eq!(predict(s, &viewer, "web", "").await?.len(), 1);

        let edit = predict(s, &viewer, "-f -", &ServiceManifest::azure_internal("web").0.to_string()).await?;
        assert!(edit.iter().any(|step| text(&step["interruption"]).contains("8080")), "{edit:#?}");

        s.namespace.object("v1", "Service", "web").delete().await?;
        predict(s, &viewer, "svc/web", "").await?;
        azure.expect_no_balancer().await?;
        viewer.expect_only_reads(s)
    })
}

#[test]
fn creation_drift_an_edit_and_deletion_with_a_pool_of_machines() -> Result<()> {
    a_services_life("nodeIPConfiguration", "network interface")
}

#[test]
fn creation_drift_an_edit_and_deletion_with_a_pool_of_addresses() -> Result<()> {
    a_services_life("nodeIP", "address")
}

#[test]
fn a_private_link_service_is_planned_and_described_with_its_consumers() -> Result<()> {
    Setup::azure().run(async |s| {
        let (viewer, azure) = (Viewer::new(s).await?, s.azure());
        s.kill_operator();
        let plain = ServiceManifest::azure_internal("web");
        s.kubectl(&["apply", "-f", "-"], &plain.0.to_string()).await?;
        predict(s, &viewer, "web", "").await?;
        let linked =
            plain.clone().azure_annotation("azure-pls-create", "true").azure_annotation("azure-pls-name", "shop");
        offline("-f -", &linked.0.to_string()).await?.expect(1, &["create Private Link service shop"])?;
        predict(s, &viewer, "-f -", &linked.0.to_string()).await?;

        let consumer =
            json!({"id": azure_id("privateLinkServices/shop"), "subscription": cloudsim::azure::SUBSCRIPTION});
        azure.control("connections", consumer).await?;
        let shown = [".azure.privatelinkservice", "visible by role only", "NAT address nat-0", "(Pending, "];
        viewer.run(s, "describe web", "").await?.expect(0, &shown)?;

        let removal = predict(s, &viewer, "-f -", &plain.0.to_string()).await?;
        assert!(removal.len() == 2 && removal.iter().all(|step| step["interruption"].is_string()), "{removal:#?}");
        Ok(())
    })
}

#[test]
fn an_ipv6_address_is_set_apart_from_its_port() -> Result<()> {
    Setup::azure().run(async |s| {
        s.azure().add_vms(1).await?;
        let manifest = ServiceManifest::azure_public("web").spec(json!({"ipFamilies": ["IPv6"]}));
        let service = s.namespace.apply_service(&manifest).await?;
        service.condition("LoadBalancerReady", "True").await?;
        let ip = service.get().await?["status"]["loadBalancer"]["ingress"][0]["ip"].take();
        let endpoint = format!("[{}]:8080", text(&ip));
        Viewer::new(s).await?.run(s, "describe web", "").await?.expect(0, &[&endpoint]).map(drop)
    })
}

#[tokio::test]
async fn offline_it_needs_no_azure_json() -> Result<()> {
    let input = ServiceManifest::azure_public("web").0.to_string();
    offline("-f -", &input).await?.expect(1, &["create public IP", "create load balancer", "update security group"])?;
    offline("-f -", input.replace("8080", "0")).await?.expect(2, &["spec.ports[0].port"]).map(drop)
}
