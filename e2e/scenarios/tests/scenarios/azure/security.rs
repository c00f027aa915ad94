//! The rules in the security group.

use plimsoll_scenarios::{Azure, Result, ServiceManifest, Value, azure_scenario, eventually, has, json};

const DENY: &str = "azure-deny-all-except-load-balancer-source-ranges";

async fn comes_to_have_rules(azure: &Azure, expected: Value) -> Result<()> {
    eventually("the security rules", async || has(&azure.security_rules().await?, &expected)).await
}

#[test]
fn rules_follow_the_ranges_tags_and_addresses_of_a_public_service() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let plain = ServiceManifest::azure_public("web").ports(&[80, 443], &[]);
        let ip = s.namespace.expose(&plain).await?.ip().await?;
        let open = json!({
            "access": "Allow", "protocol": "Tcp", "sourceAddressPrefix": "Internet",
            "destinationAddressPrefix": ip, "destinationPortRanges": ["80", "443"],
        });
        has(&azure.security_rules().await?, &json!([open]))?;

        let limited = plain
            .clone()
            .azure_annotation("azure-allowed-ip-ranges", "198.51.100.0/24, 198.51.100.7/32")
            .azure_annotation("load-balancer-source-ranges", "203.0.113.9/28")
            .azure_annotation("azure-allowed-service-tags", "AzureFrontDoor.Backend")
            .azure_annotation("azure-additional-public-ips", "203.0.113.200");
        let service = s.namespace.apply_service(&limited).await?;
        let (both, ranges) = (json!([ip, "203.0.113.200"]), json!(["198.51.100.0/24", "203.0.113.0/28"]));
        let rules = json!([
            {"sourceAddressPrefixes": ranges, "sourceAddressPrefix": null, "destinationAddressPrefixes": both},
            {"sourceAddressPrefix": "AzureFrontDoor.Backend", "destinationAddressPrefixes": both},
        ]);
        comes_to_have_rules(&azure, rules).await?;
        service.comes_to_have(json!({"status": {"loadBalancer": {"ingress": [{"ip": ip}, {"ip": both[1]}]}}})).await?;

        s.namespace.apply_service(&limited.azure_annotation("azure-allowed-ip-ranges", "everyone")).await?;
        service.refused(&["everyone"]).await?;
        let from = |source| json!({"sourceAddressPrefix": source, "destinationAddressPrefixes": both});
        comes_to_have_rules(&azure, json!(["203.0.113.0/28", "AzureFrontDoor.Backend", "*"].map(from))).await?;

        s.namespace.apply_service(&plain.azure_annotation("azure-disable-load-balancer-nsg-rule", "true")).await?;
        comes_to_have_rules(&azure, json!([])).await
    })
}

#[test]
fn an_internal_service_shuts_out_the_network_on_its_own_ports_alone() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let nodes = azure.add_vms(1).await?;
        let (friend, stranger) = (azure.address(1, 20), azure.address(1, 21));
        let ranges = json!({"loadBalancerSourceRanges": [format!("{friend}/32")]});
        let closed = ServiceManifest::azure_internal("closed").spec(ranges).azure_annotation(DENY, "true");
        let closed = s.namespace.expose(&closed).await?;
        let sharing = json!({"loadBalancerIP": closed.ip().await?});
        let open =
            s.namespace.expose(&ServiceManifest::azure_internal("open").ports(&[9090], &[]).spec(sharing)).await?;
        let _proxy = azure.kube_proxy(&nodes[0], &[&closed, &open]).await?;

        s.service_client(&closed, 8080, &friend).await?.comes_to_reach([&nodes[0].vm]).await?;
        s.service_client(&closed, 8080, &stranger).await?.comes_to_be_shut_out().await?;
        s.service_client(&open, 9090, &stranger).await?.comes_to_reach([&nodes[0].vm]).await?;

        // Without floating IP, the rule that denies covers the port that is probed.
        let key = "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip";
        closed.annotate(key, Some("true")).await?;
        let to_node = |access, source: &str| json!({"access": access, "sourceAddressPrefix": source, "destinationAddressPrefix": nodes[0].ip});
        let rules =
            [to_node("Allow", &format!("{friend}/32")), to_node("Allow", "AzureLoadBalancer"), to_node("Deny", "*")];
        comes_to_have_rules(&azure, json!(rules)).await?;
        s.service_client(&closed, 8080, &friend).await?.comes_to_reach([&nodes[0].vm]).await?;
        s.service_client(&closed, 8080, &stranger).await?.comes_to_be_shut_out().await
    })
}

#[test]
fn an_annotation_without_effect_stops_no_edit_and_doubt_closes() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let node = azure.add_vms(1).await?.remove(0);
        let gateway = ServiceManifest::azure_public("gateway");
        let service = s.namespace.expose(&gateway.clone().ports(&[8080, 15021], &[])).await?;
        let _proxy = azure.kube_proxy(&node, &[&service]).await?;
        let friend = s.service_client(&service, 8080, &s.cloud.address(1, 9)).await?;
        let stranger = s.service_client(&service, 8080, &s.cloud.address(2, 9)).await?;
        let admin = s.service_client(&service, 15021, &s.cloud.address(1, 9)).await?;
        admin.comes_to_reach([&node.vm]).await?;

        let edited = gateway.azure_annotation("port_8080_health-probe_timeout", "5");
        s.namespace
            .apply_service(&edited.clone().azure_annotation("azure-allowed-ip-ranges", &s.cloud.range(1)))
            .await?;
        service.event("Warning", "port_8080_health-probe_timeout").await?;
        admin.comes_to_be_shut_out().await?;
        stranger.comes_to_be_shut_out().await?;
        friend.comes_to_reach([&node.vm]).await?;
        s.expect_at_rest(&service).await?;

        s.namespace.apply_service(&edited.azure_annotation("azure-allowed-ip-ranges", "")).await?;
        service.refused(&["lets no one in"]).await?;
        friend.comes_to_be_shut_out().await?;
        s.expect_at_rest(&service).await?;

        let near_miss = "service.kubernetes.io/azure-load-balancer-internal";
        let database = ServiceManifest::azure_public("database").annotation(near_miss, "true");
        let database = s.namespace.apply_service(&database).await?;
        database.refused(&["Set service.beta.kubernetes.io/azure-load-balancer-internal"]).await?;
        assert_eq!(azure.all("publicIPAddresses").await?.len(), 1);
        Ok(())
    })
}

#[test]
fn access_goes_while_a_load_balancer_stays_broken_and_the_other_holds_up_no_deletion() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let node = azure.add_vms(1).await?.remove(0);
        let public = s.namespace.expose(&ServiceManifest::azure_public("public")).await?;
        let internal = ServiceManifest::azure_internal("internal");
        let service = s.namespace.expose(&internal.clone().ports(&[8080, 15021], &[])).await?;
        let _proxy = azure.kube_proxy(&node, &[&service]).await?;
        let kept = s.service_client(&service, 8080, &azure.address(1, 20)).await?;
        let removed = s.service_client(&service, 15021, &azure.address(1, 20)).await?;
        removed.comes_to_reach([&node.vm]).await?;

        let failure = json!({"type": "failOperation", "code": "InternalServerError"});
        s.cloud
            .fault(json!({"method": "PUT", "path": "/loadBalancers/kubernetes-internal", "effect": failure}))
            .await?;
        s.namespace.apply_service(&internal).await?;
        removed.comes_to_be_shut_out().await?;
        kept.comes_to_reach([&node.vm]).await?;

        s.kill_operator();
        public.delete().await?;
        s.start_operator().await?;
        public.gone().await?;

        s.cloud.clear_faults().await?;
        comes_to_have_rules(&azure, json!([])).await?;
        removed.comes_to_be_shut_out().await
    })
}

#[test]
fn access_goes_while_the_load_balancers_or_the_public_ips_cannot_be_read() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let limited = |ports: &[u16], range| {
            ServiceManifest::azure_public("web").ports(ports, &[]).azure_annotation("azure-allowed-ip-ranges", range)
        };
        let service = s.namespace.expose(&limited(&[80, 443, 8080], "198.51.100.0/24")).await?;

        for (unreadable, ports, range) in [
            ("/loadBalancers", &[80, 443, 8080][..], "198.51.100.0/25"),
            ("/publicIPAddresses", &[80, 443], "198.51.100.0/26"),
        ] {
            s.cloud.clear_faults().await?;
            service.condition("LoadBalancerReady", "True").await?;
            let denial =
                json!({"type": "replaceReply", "status": 403, "body": r#"{"error": {"code": "AuthorizationFailed"}}"#});
            s.cloud.fault(json!({"method": "GET", "path": unreadable, "effect": denial})).await?;

            s.namespace.apply_service(&limited(ports, range)).await?;

            let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
            comes_to_have_rules(&azure, json!([{"sourceAddressPrefix": range, "destinationPortRanges": ports}]))
                .await?;
            service.condition("LoadBalancerReady", "Unknown").await?;
        }
        Ok(())
    })
}

#[test]
fn an_internal_port_closes_while_the_load_balancers_cannot_be_read() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let node = azure.add_vms(1).await?.remove(0);
        let internal = ServiceManifest::azure_internal("internal");
        let service = s.namespace.expose(&internal.clone().ports(&[8080, 15021], &[])).await?;
        let _proxy = azure.kube_proxy(&node, &[&service]).await?;
        let kept = s.service_client(&service, 8080, &azure.address(1, 20)).await?;
        let removed = s.service_client(&service, 15021, &azure.address(1, 20)).await?;
        removed.comes_to_reach([&node.vm]).await?;

        s.kill_operator();
        let denial =
            json!({"type": "replaceReply", "status": 403, "body": r#"{"error": {"code": "AuthorizationFailed"}}"#});
        s.cloud.fault(json!({"method": "GET", "path": "/loadBalancers", "effect": denial})).await?;
        s.namespace.apply_service(&internal).await?;
        s.start_operator().await?;
        removed.comes_to_be_shut_out().await?;
        kept.comes_to_reach([&node.vm]).await?;

        s.cloud.clear_faults().await?;
        comes_to_have_rules(&azure, json!([])).await?;
        removed.comes_to_be_shut_out().await
    })
}
