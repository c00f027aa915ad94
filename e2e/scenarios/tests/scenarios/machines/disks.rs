//! The boot disk, further disks, and their keys.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_scenarios::{MachineManifest, Result, Scenario, Value, assert_has, json, link, scenario, text};

use super::{cluster, expect_no_vm, inserts, vm};

/// A VM's attachments in order, each with the disk itself, if it has one, under `disk`.
pub async fn disks_of(s: &Scenario, name: &str) -> Result<Vec<Value>> {
    let mut attachments: Vec<Value> = serde_json::from_value(s.cloud.get(&vm(name)).await?["disks"].take())?;
    for attachment in attachments.iter_mut().filter(|attachment| attachment["type"] == "PERSISTENT") {
        attachment["disk"] = s.cloud.get(text(&attachment["source"])).await?;
    }
    Ok(attachments)
}

async fn expect_disks(s: &Scenario, name: &str, expected: &[Value]) -> Result<()> {
    let disks = disks_of(s, name).await?;
    assert_eq!(disks.len(), expected.len());
    for (disk, expected) in disks.iter().zip(expected) {
        assert_has(disk, expected.clone());
    }
    Ok(())
}

fn persistent(kind: &str, size: &str) -> Value {
    let kind = link(&format!("zones/us-central1-a/diskTypes/{kind}"));
    json!({"autoDelete": true, "disk": {"type": kind, "sizeGb": size}})
}

fn kms_name(key: &str) -> String {
    format!("projects/keys/locations/global/keyRings/disks/cryptoKeys/{key}")
}

fn managed(key: &str) -> Value {
    json!({"keyType": "Managed", "managedKey": {"kmsKeyName": kms_name(key)}})
}

pub fn supplied(field: &str, key: &str) -> Value {
    json!({"keyType": "Supplied", "suppliedKey": {field: key}})
}

#[test]
fn types_sizes_and_order() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let further = json!([{"deviceType": "pd-balanced", "size": 100}, {}, {"deviceType": "local-ssd", "size": 20}]);
        let spec = json!({"rootDeviceSize": 50, "rootDeviceType": "pd-ssd", "additionalDisks": further});
        let labels = json!({"additionalLabels": {"team": "red"}});
        let machine = s.running(&MachineManifest::worker("full").spec(spec).spec(labels)).await?;

        let local = json!({"type": "SCRATCH", "interface": "NVME", "diskSizeGb": "375", "autoDelete": true});
        let expected =
            [persistent("pd-ssd", "50"), persistent("pd-balanced", "100"), persistent("pd-standard", "30"), local];
        expect_disks(s, "full", &expected).await?;
        assert_has(&disks_of(s, "full").await?[0], json!({"disk": {"labels": {"team": "red"}}}));
        s.expect_at_rest(&machine).await?;
        machine.remove().await?;
        expect_no_vm(s).await?;

        // The image has 10 GB.
        s.running(&MachineManifest::worker("plain")).await?;
        expect_disks(s, "plain", &[persistent("pd-standard", "10")]).await
    })
}

#[test]
fn the_defaults_suit_every_series() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        for (name, kind, maintenance) in [
            ("e2-medium", "pd-standard", None),
            ("c3-standard-4", "pd-balanced", None),
            ("g2-standard-4", "pd-balanced", Some("TERMINATE")),
            ("c4-standard-4", "hyperdisk-balanced", None),
            ("n4-custom-2-4096", "hyperdisk-balanced", None),
        ] {
            s.running(&MachineManifest::worker(name).spec(json!({"instanceType": name, "additionalDisks": [{}]})))
                .await?;
            expect_disks(s, name, &[persistent(kind, "10"), persistent(kind, "30")]).await?;
            let sent = inserts(s).await?.pop().map(|call| call.body).unwrap_or_default();
            assert_eq!(sent["scheduling"]["onHostMaintenance"], json!(maintenance), "{name}");
        }

        let large = json!([{"deviceType": "hyperdisk-throughput"}, {"deviceType": "pd-extreme"}]);
        s.running(&MachineManifest::worker("large").spec(json!({"additionalDisks": large}))).await?;
        let sizes = [("pd-standard", "10"), ("hyperdisk-throughput", "2048"), ("pd-extreme", "500")];
        expect_disks(s, "large", &sizes.map(|(kind, size)| persistent(kind, size))).await
    })
}

#[test]
fn each_disk_has_its_own_key() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        let account = "disks@keys.iam.gserviceaccount.com";
        let mut data_key = managed("data");
        data_key["kmsKeyServiceAccount"] = account.into();
        let further = json!([{"encryptionKey": data_key}, {}]);
        let encrypted = |key, account: Option<&str>| {
            let version = format!("{}/cryptoKeyVersions/1", kms_name(key));
            json!({"disk": {"diskEncryptionKey": {"kmsKeyName": version, "kmsKeyServiceAccount": account}}})
        };
        let (data, open) = (encrypted("data", Some(account)), json!({"disk": {"diskEncryptionKey": null}}));

        let spec = json!({"rootDiskEncryptionKey": managed("root"), "additionalDisks": further});
        let machine = s.running(&MachineManifest::worker("both").spec(spec)).await?;
        expect_disks(s, "both", &[encrypted("root", None), data, open]).await?;
        s.expect_at_rest(&machine).await
    })
}

#[test]
fn supplied_keys_reach_the_cloud() -> Result<()> {
    scenario(async |s| {
        cluster(s).await?;
        // The first key has `+` and `/` in its base64. The second is also valid base64 before it is encoded.
        let keys = [("rawKey", vec![0xfb; 32]), ("rawKey", vec![b'A'; 32]), ("rsaEncryptedKey", vec![0x07; 256])];
        let keys = keys.map(|(field, bytes)| (field, BASE64_STANDARD.encode(bytes)));
        let [root, second, third] = keys.each_ref().map(|(field, key)| supplied(field, key));
        let further = json!([{"encryptionKey": second}, {"encryptionKey": third}]);
        let spec = json!({"rootDiskEncryptionKey": root, "additionalDisks": further});
        let machine = s.running(&MachineManifest::worker("worker").spec(spec)).await?;

        // A supplied key cannot be read back, so the request is the evidence.
        let sent = inserts(s).await?.pop().map(|call| call.body).unwrap_or_default();
        for (index, (field, key)) in keys.iter().enumerate() {
            assert_eq!(sent["disks"][index]["diskEncryptionKey"], json!({*field: key}));
        }
        s.expect_at_rest(&machine).await
    })
}
