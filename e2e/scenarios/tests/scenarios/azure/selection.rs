//! Which Services are taken on, and what is left to others.

use plimsoll_sandbox::tools::repository;
use plimsoll_scenarios::{
    Result, ServiceManifest, Value, assert_has, azure_id, azure_scenario, eventually, json, text,
};

const FINALIZER: &str = "plimsoll.dev/azure-load-balancer";
const UPSTREAM_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
const BALANCER: &str = "loadBalancers/kubernetes";

#[test]
fn classless_services_need_the_flag_and_other_classes_are_never_touched() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let classless = s.namespace.apply_service(&ServiceManifest::plain("old").finalizer(UPSTREAM_FINALIZER)).await?;
        let foreign = s.namespace.apply_service(&ServiceManifest::plain("other").class("example.com/lb")).await?;
        let ours = s.namespace.expose(&ServiceManifest::azure_internal("ours")).await?;
        assert_has(&ours.get().await?, json!({"metadata": {"finalizers": [FINALIZER]}}));
        let untouched = json!({"metadata": {"finalizers": [UPSTREAM_FINALIZER]}, "status": {"conditions": null}});
        assert_has(&classless.get().await?, untouched);

        s.launch.arguments.push("--default-class".into());
        s.start_operator().await?;
        classless.ip().await?;
        assert_has(&foreign.get().await?, json!({"metadata": {"finalizers": null}, "status": {"conditions": null}}));

        ours.patch_spec(json!({"type": "ClusterIP"})).await?;
        ours.event("Normal", "is removed").await?;
        let released = json!({"conditions": null, "loadBalancer": {"ingress": null}});
        assert_has(&ours.get().await?, json!({"metadata": {"finalizers": null}, "status": released}));
        azure.unexpose_leaves_nothing(&classless).await
    })
}

#[test]
fn what_others_keep_in_the_load_balancer_and_the_security_group_survives() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        azure.add_vms(1).await?;
        azure.add_public_ip("publicIPAddresses/egress").await?;
        let part = |rest: &str| json!({"id": azure_id(&format!("{BALANCER}/{rest}"))});
        let (frontend, pool) = (part("frontendIPConfigurations/egress"), part("backendAddressPools/egress"));
        // As cloud-provider-azure names the parts of a Service that is its own.
        let upstream = "a0123456789abcdef0123456789abcde-TCP-443";
        let foreign = json!({"tags": {"team": "net"}, "sku": {"name": "Standard"}, "properties": {
            "frontendIPConfigurations": [
                {"name": "egress", "properties": {"publicIPAddress": {"id": azure_id("publicIPAddresses/egress")}}},
            ],
            "backendAddressPools": [{"name": "egress"}],
            "probes": [{"name": upstream, "properties": {"protocol": "Tcp", "port": 30443}}],
            "outboundRules": [{"name": "egress", "properties": {
                "protocol": "All", "frontendIPConfigurations": [frontend], "backendAddressPool": pool,
            }}],
        }});
        let before = azure.put(BALANCER, foreign).await?;
        let rule = json!({"properties": {
            "priority": 500, "direction": "Inbound", "access": "Allow", "protocol": "Tcp", "sourceAddressPrefix": "*",
            "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "22",
        }});
        azure.put("networkSecurityGroups/nsg/securityRules/ssh", rule).await?;

        let service = s.namespace.expose(&ServiceManifest::azure_public("web")).await?;
        assert_has(&azure.security_rules().await?, json!([{"name": "ssh", "priority": 500}, {"priority": 501}]));
        let borrower = ServiceManifest::azure_public("borrower").azure_annotation("azure-pip-name", "egress");
        let borrower = s.namespace.expose(&borrower).await?;
        assert_has(&azure.balancer(&borrower).await?, json!({"frontend": {"name": "egress"}}));
        for service in [service, borrower] {
            service.delete().await?;
            service.gone().await?;
        }

        let names = |balancer: &Value| {
            let lists =
                ["frontendIPConfigurations", "backendAddressPools", "probes", "loadBalancingRules", "outboundRules"];
            let parts = lists.iter().filter_map(|list| balancer["properties"][list].as_array()).flatten();
            (parts.map(|part| part["name"].clone()).collect::<Vec<_>>(), balancer["tags"].clone())
        };
        assert_eq!(names(&azure.get(BALANCER).await?), names(&before));
        assert_has(&azure.security_rules().await?, json!([{"name": "ssh"}]));
        assert_has(&azure.all("publicIPAddresses").await?.into(), json!([{"name": "egress"}]));
        Ok(())
    })
}

#[test]
fn drift_is_repaired_and_what_a_vanished_service_left_is_swept() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        azure.add_vms(1).await?;
        s.launch.arguments.push("--sync-period=1s".into());
        s.start_operator().await?;
        let service = s.namespace.expose(&ServiceManifest::azure_public("web")).await?;
        azure.edit(BALANCER, |balancer| balancer["properties"]["loadBalancingRules"] = json!([])).await?;
        azure.comes_to_build(&service, json!({"rules": [{"frontendPort": 8080}]})).await?;
        service.event("Normal", "Repaired the load balancer kubernetes").await?;

        s.delete_unseen(&service).await?;
        eventually("the sweep", async || azure.expect_no_balancer().await).await
    })
}

#[test]
fn the_deployments_arguments_work_under_its_role() -> Result<()> {
    azure_scenario(async |s| {
        let folder = repository().join("config/services-azure").display().to_string();
        let apply = ["apply", "--dry-run=client", "-o=json", "--kustomize", &folder];
        let objects: Value = serde_json::from_str(&s.plane().kubectl(&apply, "").await?)?;
        let deployment =
            objects["items"].as_array().into_iter().flatten().find(|object| object["kind"] == "Deployment");
        let pod = &deployment.unwrap_or(&Value::Null)["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let settings = json!([{"configMapRef": {"name": "plimsoll-services", "optional": null}}]);
        assert_has(container, json!({"command": ["/plimsoll", "services", "--cloud=azure"], "envFrom": settings}));
        assert_has(pod, json!({"nodeSelector": {"node-role.kubernetes.io/control-plane": ""}}));

        let config = s.launch.variables.remove("PLIMSOLL_AZURE_CONFIG").unwrap_or_default();
        let arguments = container["args"].as_array().into_iter().flatten();
        s.launch.arguments = arguments
            .map(|word| text(word).replace("/credentials/azure.json", &config).replace("$(CLUSTER_NAME)", "shop"))
            .collect();
        s.launch.variables.insert("POD_NAMESPACE".into(), "kube-system".into());
        s.start_operator().await?;
        let service = s.namespace.expose(&ServiceManifest::azure_internal("web")).await?;
        s.azure().comes_to_build(&service, json!({"balancer": "shop-internal"})).await?;
        s.azure().unexpose_leaves_nothing(&service).await?;
        // Another scenario may get this API server, and should not have to wait for the Lease.
        s.kill_operator();
        s.plane().kubectl(&["-n", "kube-system", "delete", "lease", "plimsoll-services"], "").await?;
        s.launch.arguments.retain(|flag| flag != "--leader-elect");
        s.start_operator().await
    })
}
