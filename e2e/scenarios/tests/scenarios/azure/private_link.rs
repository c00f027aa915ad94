//! Private Link services.

use plimsoll_scenarios::{Result, ServiceManifest, assert_has, azure_id, azure_scenario, eventually, json, text};

const PARTNER: &str = "aaaaaaaa-0000-0000-0000-000000000000";
const STRANGER: &str = "bbbbbbbb-0000-0000-0000-000000000000";
const DENY: &str = "azure-deny-all-except-load-balancer-source-ranges";

fn linked(name: &str) -> ServiceManifest {
    ServiceManifest::azure_internal(name).azure_annotation("azure-pls-create", "true")
}

#[test]
fn a_link_opens_to_those_listed_follows_edits_and_goes_with_its_connections() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        let node = azure.add_vms(1).await?.remove(0);
        let id = format!("{}/providers/Microsoft.Network/privateLinkServices/shop", azure.add_group("links").await?);
        let nat = azure.address(1, 20);
        let closed = linked("web")
            .azure_annotation("azure-pls-name", "shop")
            .azure_annotation("azure-pls-resource-group", "links")
            .azure_annotation("azure-pls-ip-configuration-ip-address", &nat)
            .azure_annotation("azure-allowed-ip-ranges", &format!("{nat}/32"))
            .azure_annotation(DENY, "true");
        let service = s.namespace.expose(&closed).await?;
        let alias = azure.get(&id).await?["properties"]["alias"].take();
        service.condition_saying("LoadBalancerReady", "True", &[text(&alias)]).await?;
        let connect =
            async |subscription| azure.control("connections", json!({"id": id, "subscription": subscription})).await;
        assert!(connect(PARTNER).await.is_err());
        let _proxy = azure.kube_proxy(&node, &[&service]).await?;
        s.service_client(&service, 8080, &nat).await?.comes_to_reach([&node.vm]).await?;

        let open = closed
            .azure_annotation("azure-pls-visibility", "*")
            .azure_annotation("azure-pls-auto-approval", PARTNER)
            .azure_annotation("azure-pls-fqdns", "shop.example.com")
            .azure_annotation("azure-pls-ip-configuration-ip-address-count", "2");
        s.namespace.apply_service(&open).await?;
        let edited = json!({"alias": alias, "fqdns": ["shop.example.com"], "ipConfigurations": [{}, {}]});
        azure.comes_to_have(&id, json!({"properties": edited})).await?;
        connect(PARTNER).await?;
        connect(STRANGER).await?;
        let states = ["Approved", "Pending"]
            .map(|it| json!({"properties": {"privateLinkServiceConnectionState": {"status": it}}}));
        assert_has(&azure.get(&id).await?, json!({"properties": {"privateEndpointConnections": states}}));
        s.expect_at_rest(&service).await?;

        // Only the record on the Service still tells where the link is.
        s.kill_operator();
        s.namespace.apply_service(&ServiceManifest::azure_internal("web")).await?;
        s.start_operator().await?;
        azure.gone(&id).await?;
        azure.unexpose_leaves_nothing(&service).await
    })
}

#[test]
fn a_missing_permission_stops_only_the_link_and_a_vanished_services_link_is_swept() -> Result<()> {
    azure_scenario(async |s| {
        let azure = s.azure();
        azure.add_vms(1).await?;
        s.cloud
            .fault(json!({"path": "/privateLinkServices", "effect": {"type": "error", "reason": "forbidden"}}))
            .await?;
        let public = ServiceManifest::azure_public("web")
            .azure_annotation("azure-disable-load-balancer-floating-ip", "true")
            .azure_annotation("azure-pls-create", "true")
            .azure_annotation("azure-pls-name", "shop");
        let service = s.namespace.apply_service(&public).await?;
        service.condition_saying("LoadBalancerReady", "False", &["privateLinkServices/read"]).await?;
        let plain = s.namespace.expose(&ServiceManifest::azure_internal("plain")).await?;
        azure.unexpose_leaves_nothing(&plain).await?;

        s.cloud.clear_faults().await?;
        service.touch().await?;
        service.condition("LoadBalancerReady", "True").await?;
        let consumer =
            json!({"id": azure_id("privateLinkServices/shop"), "subscription": cloudsim::azure::SUBSCRIPTION});
        azure.control("connections", consumer).await?;
        s.delete_unseen(&service).await?;
        eventually("the sweep", async || azure.expect_no_balancer().await).await
    })
}

#[test]
fn machines_stay_in_their_pool_while_a_link_made_by_hand_is_there_or_may_be() -> Result<()> {
    const SUBNET: &str = "virtualNetworks/vnet/subnets/nodes";
    azure_scenario(async |s| {
        let azure = s.azure();
        let node = azure.add_vms(1).await?.remove(0);
        let service = s.namespace.expose(&ServiceManifest::azure_internal("web")).await?;
        let frontend = azure.balancer(&service).await?["frontend"]["id"].take();
        azure
            .edit(SUBNET, |subnet| subnet["properties"]["privateLinkServiceNetworkPolicies"] = "Disabled".into())
            .await?;
        let nat = json!({"name": "nat", "properties": {"subnet": {"id": azure_id(SUBNET)}}});
        let link = json!({"loadBalancerFrontendIpConfigurations": [{"id": frontend}], "ipConfigurations": [nat]});
        azure.put("privateLinkServices/theirs", json!({"properties": link})).await?;

        let writes = s.writes_to("/networkInterfaces/").await?.len();
        s.cloud
            .fault(json!({"path": "/privateLinkServices", "effect": {"type": "error", "reason": "backendError"}}))
            .await?;
        s.restart_with_azure_json(json!({"loadBalancerBackendPoolConfigurationType": "nodeIP"})).await?;
        service.condition_saying("LoadBalancerReady", "Unknown", &["privateLinkServices"]).await?;
        s.cloud.clear_faults().await?;
        service.condition_saying("LoadBalancerReady", "True", &["keeps the nodes' interfaces"]).await?;
        assert_eq!(s.writes_to("/networkInterfaces/").await?.len(), writes);
        let second = azure.add_vms(1).await?.remove(0);
        azure.comes_to_pool(&service, [node.ip, second.ip]).await
    })
}
