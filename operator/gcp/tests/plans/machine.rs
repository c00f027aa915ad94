//! What the fields of a GCPMachine become in the request that creates its VM.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_gcp::cluster::{Layout, Location};
use plimsoll_gcp::machine::{self, Applied, Launch, Membership, Placement, Settings, Survey};
use plimsoll_gcp::{Mark, OwnerKind, Role};
use serde_json::{Value, json};

use crate::support::{Creations, id};

/// The request for a worker with this spec, in a cluster that has labels of its own.
fn request(mut spec: Value) -> Value {
    spec.as_object_mut().unwrap().entry("instanceType").or_insert("n2-standard-2".into());
    let spec = serde_json::from_value(spec).unwrap();
    let cluster =
        json!({"project": "p", "region": "us-central1", "additionalLabels": {"team": "blue", "tier": "gold"}});
    let cluster = serde_json::from_value(cluster).unwrap();
    let layout = Layout::new(Location::of(&cluster), "demo", &cluster);
    let placement = Placement::new("p", "us-central1-a", "worker");
    let mark =
        Mark { kind: OwnerKind::GCPMachine, namespace: "ns".into(), name: "worker".into(), owner_id: "2e".into() };
    let settings = Settings::new(&spec, Role::Node, &cluster, &layout, &placement, &mark).unwrap();
    let launch = Launch {
        bootstrap_data: b"#cloud-config\n".to_vec(),
        image: "projects/images/global/images/node".into(),
        subnet: id("regions/us-central1/subnetworks/default"),
        stack_type: "IPV4_ONLY".into(),
        tags: BTreeMap::new(),
    };
    let graphs =
        machine::build(&settings, &Survey::default(), Some(&launch), &Applied::default(), Membership::Out).unwrap();
    Creations::of(&graphs, &mark).unwrap().body("zones/us-central1-a/instances/worker").clone()
}

/// One field of each disk, in order.
fn of_each_disk(request: &Value, pointer: &str) -> Value {
    request["disks"].as_array().unwrap().iter().map(|disk| disk.pointer(pointer).cloned()).collect()
}

#[test]
fn a_service_account_gets_its_scopes_and_no_others() {
    let email = "nodes@p.iam.gserviceaccount.com";
    let scopes = ["https://www.googleapis.com/auth/compute", "https://www.googleapis.com/auth/logging.write"];
    for account in [json!({"email": email, "scopes": scopes}), json!({"email": email})] {
        assert_eq!(request(json!({"serviceAccounts": account}))["serviceAccounts"], json!([account]));
    }
}

#[test]
fn accelerators_rule_out_migration() {
    let gpu = "projects/p/zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4";
    let gpus = json!([{"type": gpu, "count": 2}]);
    let sent =
        request(json!({"instanceType": "n1-standard-4", "guestAccelerators": gpus, "onHostMaintenance": "Migrate"}));
    assert_eq!(sent["machineType"], "projects/p/zones/us-central1-a/machineTypes/n1-standard-4");
    assert_eq!(sent["guestAccelerators"], json!([{"acceleratorType": gpu, "acceleratorCount": 2}]));
    assert_eq!(sent["scheduling"]["onHostMaintenance"], "TERMINATE");
}

#[test]
fn shielded_features_can_be_turned_off_as_well_as_on() {
    for (config, [boot, tpm, monitoring]) in [
        (json!({}), [false, true, true]),
        (json!({"secureBoot": "Enabled", "integrityMonitoring": "Disabled"}), [true, true, false]),
        (json!({"virtualizedTrustedPlatformModule": "Disabled", "integrityMonitoring": "Disabled"}), [false; 3]),
    ] {
        let expected = json!({"enableSecureBoot": boot, "enableVtpm": tpm, "enableIntegrityMonitoring": monitoring});
        assert_eq!(request(json!({"shieldedInstanceConfig": config}))["shieldedInstanceConfig"], expected, "{config}");
    }
}

#[test]
fn every_persistent_disk_gets_the_users_labels() {
    let sent =
        request(json!({"additionalLabels": {"team": "Red"}, "additionalDisks": [{}, {"deviceType": "local-ssd"}]}));
    let labels = json!({"team": "red", "tier": "gold"});
    assert_eq!(of_each_disk(&sent, "/initializeParams/labels"), json!([labels, labels, null]));
    assert_eq!(sent["disks"][2]["type"], "SCRATCH");
}

#[test]
fn a_further_disk_has_its_key_though_the_root_disk_has_none() {
    let (name, account) =
        ("projects/keys/locations/global/keyRings/disks/cryptoKeys/data", "disks@keys.iam.gserviceaccount.com");
    let key = json!({"keyType": "Managed", "managedKey": {"kmsKeyName": name}, "kmsKeyServiceAccount": account});
    let sent = request(json!({"additionalDisks": [{"encryptionKey": key}, {}]}));
    let expected = json!({"kmsKeyName": name, "kmsKeyServiceAccount": account});
    assert_eq!(of_each_disk(&sent, "/diskEncryptionKey"), json!([null, expected, null]));
}

#[test]
fn supplied_keys_may_be_encoded_once_or_twice() {
    // The first key has `+` and `/` in its base64. The second is also valid base64 before it is encoded.
    let keys = [("rawKey", vec![0xfb; 32]), ("rawKey", vec![b'A'; 32]), ("rsaEncryptedKey", vec![0x07; 256])];
    let once = keys.clone().map(|(field, bytes)| json!({field: BASE64_STANDARD.encode(bytes)}));
    let twice = keys.map(|(field, bytes)| json!({field: BASE64_STANDARD.encode(BASE64_STANDARD.encode(bytes))}));
    for given in [&once, &twice] {
        let [root, second, third] = given.each_ref().map(|key| json!({"keyType": "Supplied", "suppliedKey": key}));
        let further = json!([{"encryptionKey": second}, {"encryptionKey": third}]);
        let sent = request(json!({"rootDiskEncryptionKey": root, "additionalDisks": further}));
        assert_eq!(of_each_disk(&sent, "/diskEncryptionKey"), json!(once));
    }
}
