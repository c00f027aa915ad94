//! Manifests that others wrote for CAPG, read from `PLIMSOLL_REFERENCE`.

use std::fs;
use std::path::Path;

use plimsoll_crds::{GCPClusterSpec, GCPMachineSpec};
use plimsoll_scenarios::reference;
use serde_json::{Value, from_value, json};

use super::server::{Server, in_group, wait_for_answer};
use super::{cluster, machine, object, template_of, yaml};

const CAPG_GROUP: &str = "capg.example.com";

/// The variables that occur in the GCP objects of CAPG's templates.
const VARIABLES: [(&str, &str); 8] = [
    ("CLUSTER_NAME", "demo"),
    ("CLUSTER_CLASS_NAME", "quick-start"),
    ("GCP_PROJECT", "my-project"),
    ("GCP_REGION", "us-central1"),
    ("GCP_NETWORK_NAME", "default"),
    ("GCP_CONTROL_PLANE_MACHINE_TYPE", "n2-standard-4"),
    ("GCP_NODE_MACHINE_TYPE", "n2-standard-2"),
    ("IMAGE_ID", "projects/images/global/images/node"),
];

#[tokio::test]
async fn what_capgs_crds_accept_ours_store_identically() {
    let Some(folder) = reference("") else { return };
    let server = Server::connect().await;
    for probe in [template_of(&cluster()), template_of(&machine()), cluster(), machine()] {
        server.install_in_group(&capg_crd(&folder, probe["kind"].as_str().unwrap()), CAPG_GROUP).await;
        wait_for_answer(async || server.try_create(&in_group(&probe, CAPG_GROUP)).await, Result::is_ok).await;
    }

    let mut compared = 0;
    for (file, manifest) in gcp_objects(&folder.join("manifests")) {
        let Ok(theirs) = server.try_create(&in_group(&manifest, CAPG_GROUP)).await else { continue };
        let accept = async |object| server.try_create(&object).await.unwrap_or_else(|why| panic!("{file}: {why}"));
        let ours = accept(manifest.clone()).await;
        assert_eq!(ours["spec"], theirs["spec"], "{file}");

        let kind = manifest["kind"].as_str().unwrap();
        let spec = ours["spec"].pointer("/template/spec").unwrap_or(&ours["spec"]);
        if kind.starts_with("GCPCluster") {
            from_value::<GCPClusterSpec>(spec.clone()).unwrap();
        } else {
            from_value::<GCPMachineSpec>(spec.clone()).unwrap();
        }
        // A finished template is of no use unless the objects made from it are accepted too.
        if let Some(made) = kind.strip_suffix("Template").filter(|_| !spec.to_string().contains("REPLACEME")) {
            accept(object(made, spec)).await;
        }
        compared += 1;
    }
    assert!(compared > 0, "CAPG's CRDs accepted nothing in {}", folder.display());
    println!("compared {compared} objects");
}

pub fn capg_crd(folder: &Path, kind: &str) -> Value {
    yaml(&fs::read_to_string(folder.join(format!("crds/capg-{}s.yaml", kind.to_lowercase()))).unwrap())
}

/// Each GCP object in the folder's manifests, with the path of its file.
fn gcp_objects(folder: &Path) -> Vec<(String, Value)> {
    let mut objects = Vec::new();
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")) {
        let fill = |text: String, (name, value): (&str, &str)| text.replace(&format!("${{{name}}}"), value);
        let text = VARIABLES.into_iter().fold(fs::read_to_string(&file).unwrap(), fill);
        for mut object in serde_saphyr::from_multiple::<Value>(&text).unwrap() {
            if object["kind"].as_str().is_some_and(|kind| kind.starts_with("GCP")) {
                assert!(!object.to_string().contains("${"), "a variable has no value in {object}");
                object["metadata"]["namespace"] = json!(null);
                objects.push((file.display().to_string(), object));
            }
        }
    }
    objects
}
