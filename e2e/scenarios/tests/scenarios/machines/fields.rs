//! Each field of a GCPMachine, as it shows on the VM. Disks, images and Resource Manager tags have their own files.

use plimsoll_scenarios::{MachineManifest, Result, Value, assert_has, json, link, scenario, text};

use super::{becomes, cluster, small_cluster, vm};
use crate::fixtures::{NETWORK, OWNER_ID, SUBNET, foreign_network};

const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";

#[test]
fn the_defaults() -> Result<()> {
    scenario(async |s| {
        let cluster = cluster(s).await?;
        let expected = json!({
            "machineType": link("zones/us-central1-a/machineTypes/n2-standard-2"),
            "labels": {"capg-cluster-demo": "owned", "capg-role": "node"},
            "tags": {"items": ["demo-node", "demo"]},
            "metadata": {"items": [{"key": "user-data", "value": "#cloud-config\nhostname: worker\n"}]},
            "canIpForward": true,
            "networkInterfaces": [{"network": link(NETWORK), "accessConfigs": null, "aliasIpRanges": null}],
            "serviceAccounts": [{"scopes": [CLOUD_PLATFORM]}],
            "scheduling": {"preemptible": false, "provisioningModel": "STANDARD", "onHostMaintenance": "MIGRATE"},
            "shieldedInstanceConfig": {"enableSecureBoot": false, "enableVtpm": true, "enableIntegrityMonitoring": true},
            "guestAccelerators": null,
            "confidentialInstanceConfig": null,
        });
        let machine = becomes(s, "worker", json!({}), expected).await?;

        let instance = s.cloud.get(&vm("worker")).await?;
        assert!(text(&instance["serviceAccounts"][0]["email"]).ends_with("-compute@developer.gserviceaccount.com"));
        let owner_id = machine.get().await?["metadata"]["annotations"][OWNER_ID].take();
        let mark = format!("[plimsoll:v1 GCPMachine {}/worker {}]", s.namespace.name, text(&owner_id));
        assert_eq!(instance["description"], mark);

        s.expect_at_rest(&machine).await?;
        s.delete_leaves_nothing(&cluster).await
    })
}

#[test]
fn labels_network_tags_and_metadata() -> Result<()> {
    scenario(async |s| {
        s.ready(&small_cluster().spec(json!({"additionalLabels": {"team": "blue", "tier": "gold"}}))).await?;
        let data = "#cloud-config\nruncmd: ['echo \"grüß\" \\ $HOME']\n";
        let manifest = MachineManifest::control_plane("master").bootstrap_data(Some(data)).spec(json!({
            "additionalLabels": {"team": "red", "Rack": "North", "capg-role": "impostor"},
            "additionalNetworkTags": ["web", "demo"],
            "additionalMetadata": [{"key": "enable-oslogin", "value": "TRUE"}, {"key": "bare"}],
        }));
        let machine = s.running(&manifest).await?;

        let metadata = json!([
            {"key": "enable-oslogin", "value": "TRUE"}, {"key": "bare"}, {"key": "user-data", "value": data},
        ]);
        let expected =
            json!({"tags": {"items": ["web", "demo-control-plane", "demo"]}, "metadata": {"items": metadata}});
        let labels = json!({
            "team": "red", "tier": "gold", "rack": "north", "capg-cluster-demo": "owned", "capg-role": "control-plane",
        });
        assert_eq!(s.cloud.expect(&vm("master"), expected).await?["labels"], labels);
        machine.condition("LoadBalancerMember", "True").await?;
        s.expect_at_rest(&machine).await
    })
}

#[test]
fn bootstrap_data_that_is_not_text_is_sent_in_base64() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let gzip = "H4sIAP8=";
        let data = json!({"value": gzip});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "worker"}, "data": data});
        s.namespace.apply(&secret).await?;
        s.running(&MachineManifest::worker("worker").bootstrap_data(None)).await?;

        // The second key is the one by which cloud-init knows.
        let items = json!([{"key": "user-data", "value": gzip}, {"key": "user-data-encoding", "value": "base64"}]);
        s.cloud.expect(&vm("worker"), json!({"metadata": {"items": items}})).await.map(drop)
    })
}

#[test]
fn the_network_interface() -> Result<()> {
    scenario(async |s| {
        let subnets = json!([
            {"name": "proxies", "cidrBlock": s.cloud.range(4), "purpose": "REGIONAL_MANAGED_PROXY"},
            {"name": "nodes", "cidrBlock": s.cloud.range(0)},
            {"name": "edge", "cidrBlock": s.cloud.range(1), "secondaryCidrBlocks": {"pods": s.cloud.range(2)}},
        ]);
        s.ready(&small_cluster().network(json!({"autoCreateSubnetworks": false, "subnets": subnets}))).await?;

        let spec = json!({"publicIP": false, "ipForwarding": "Enabled"});
        let interface = json!({"subnetwork": link(SUBNET), "accessConfigs": null});
        becomes(s, "plain", spec, json!({"networkInterfaces": [interface], "canIpForward": true})).await?;

        let alias = s.cloud.address(1, 100);
        let aliases = json!([{"ipCidrRange": "/28", "subnetworkRangeName": "pods"}, {"ipCidrRange": alias}]);
        let spec = json!({"subnet": "edge", "publicIP": true, "ipForwarding": "Disabled", "aliasIPRanges": aliases});
        let interface = json!({
            "network": link(NETWORK),
            "subnetwork": link("regions/us-central1/subnetworks/edge"),
            "accessConfigs": [{"type": "ONE_TO_ONE_NAT", "name": "External NAT"}],
            "aliasIpRanges": [
                {"ipCidrRange": format!("{}/28", s.cloud.address(2, 0)), "subnetworkRangeName": "pods"},
                {"ipCidrRange": format!("{alias}/32"), "subnetworkRangeName": null},
            ],
        });
        let edge = becomes(s, "edge", spec, json!({"networkInterfaces": [interface], "canIpForward": false})).await?;
        s.expect_at_rest(&edge).await
    })
}

#[test]
fn a_dual_stack_subnet_gives_a_dual_stack_interface() -> Result<()> {
    scenario(async |s| {
        let subnets = json!([{"name": "nodes", "cidrBlock": s.cloud.range(0), "stackType": "IPV4_IPV6"}]);
        s.ready(&small_cluster().network(json!({"autoCreateSubnetworks": false, "subnets": subnets}))).await?;
        becomes(s, "worker", json!({}), json!({"networkInterfaces": [{"stackType": "IPV4_IPV6"}]})).await.map(drop)
    })
}

#[test]
fn a_subnet_in_a_host_project() -> Result<()> {
    scenario(async |s| {
        foreign_network(&s.cloud, "host", "shared", &[("tenants", &s.cloud.range(0))]).await?;
        s.ready(&small_cluster().network(json!({"name": "shared", "hostProject": "host"}))).await?;
        let interface = json!({
            "network": link("projects/host/global/networks/shared"),
            "subnetwork": link("projects/host/regions/us-central1/subnetworks/tenants"),
        });
        becomes(s, "worker", json!({"subnet": "tenants"}), json!({"networkInterfaces": [interface]})).await.map(drop)
    })
}

/// Runs a machine for each pair of a spec and what its VM must have, and checks that all of them come to rest.
fn each_becomes<const N: usize>(cases: [(Value, Value); N]) -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        for (index, (spec, expected)) in cases.into_iter().enumerate() {
            let machine = becomes(s, &format!("case-{index}"), spec, expected).await?;
            s.expect_at_rest(&machine).await?;
        }
        Ok(())
    })
}

#[test]
fn scheduling() -> Result<()> {
    let becomes = |model, preemptible, maintenance| json!({"scheduling": {"provisioningModel": model, "preemptible": preemptible, "onHostMaintenance": maintenance}});
    each_becomes([
        (json!({"preemptible": true}), becomes("STANDARD", true, "TERMINATE")),
        (json!({"provisioningModel": "Spot"}), becomes("SPOT", true, "TERMINATE")),
        (json!({"provisioningModel": "Spot", "preemptible": false}), becomes("SPOT", true, "TERMINATE")),
        (
            json!({"provisioningModel": "Standard", "onHostMaintenance": "Migrate"}),
            becomes("STANDARD", false, "MIGRATE"),
        ),
        (json!({"onHostMaintenance": "Terminate"}), becomes("STANDARD", false, "TERMINATE")),
    ])
}

#[test]
fn an_account_accelerators_and_shielding() -> Result<()> {
    let account = json!({
        "email": "nodes@demo-project.iam.gserviceaccount.com",
        "scopes": ["https://www.googleapis.com/auth/compute", "https://www.googleapis.com/auth/logging.write"],
    });
    let gpu = "projects/demo-project/zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4";
    each_becomes([(
        json!({
            "serviceAccounts": account,
            "instanceType": "n1-standard-4",
            "guestAccelerators": [{"type": gpu, "count": 2}],
            "onHostMaintenance": "Migrate",
            "shieldedInstanceConfig": {"secureBoot": "Enabled", "integrityMonitoring": "Disabled"},
        }),
        json!({
            "serviceAccounts": [account],
            "machineType": link("zones/us-central1-a/machineTypes/n1-standard-4"),
            "guestAccelerators": [{"acceleratorType": link(gpu), "acceleratorCount": 2}],
            "scheduling": {"onHostMaintenance": "TERMINATE"},
            "shieldedInstanceConfig": {"enableSecureBoot": true, "enableVtpm": true, "enableIntegrityMonitoring": false},
        }),
    )])
}

#[test]
fn confidential_computing() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        for (name, choice, machine_type, technology) in [
            ("any", "Enabled", "n2d-standard-2", None),
            ("sev", "AMDEncryptedVirtualization", "c2d-standard-2", Some("SEV")),
            ("snp", "AMDEncryptedVirtualizationNestedPaging", "n2d-standard-2", Some("SEV_SNP")),
            ("tdx", "IntelTrustedDomainExtensions", "c3-standard-4", Some("TDX")),
        ] {
            let spec = json!({
                "confidentialCompute": choice,
                "instanceType": machine_type,
                "onHostMaintenance": "Terminate",
                "rootDeviceType": "pd-balanced",
            });
            let config = json!({"enableConfidentialCompute": true, "confidentialInstanceType": technology});
            becomes(s, name, spec, json!({"confidentialInstanceConfig": config})).await?;
        }

        s.running(&MachineManifest::worker("off").spec(json!({"confidentialCompute": "Disabled"}))).await?;
        let instance = s.cloud.get(&vm("off")).await?;
        assert_has(&instance["confidentialInstanceConfig"]["enableConfidentialCompute"], json!(false));
        Ok(())
    })
}

#[test]
fn a_name_that_google_refuses_is_made_legal() -> Result<()> {
    scenario(async |s| {
        let cluster = cluster(s).await?;
        let long = "a".repeat(63);
        for name in ["1st.pool", &format!("{long}-x"), &format!("{long}-y")] {
            let machine = s.running(&MachineManifest::worker(name)).await?;
            let object = machine.get().await?;
            let vm_name = text(&object["spec"]["providerID"]).rsplit('/').next().unwrap_or_default();
            let mark = s.cloud.get(&vm(vm_name)).await?["description"].take();
            assert!(text(&mark).contains(&format!("/{name} ")), "{mark}");
        }
        s.delete_leaves_nothing(&cluster).await
    })
}
