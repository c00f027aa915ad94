//! Manifests that were written for CAPG run unchanged, but for their namespaces and foreign finalizers.
//!
//! Those left out cannot run: `04` and the topology templates need a ClusterClass controller, and `08` describes a
//! cluster that CAPG has already built.

use std::fs;

use anyhow::Context;
use plimsoll_scenarios::{Manifest, Result, Scenario, Value, json, reference, scenario, text};

use crate::fixtures::foreign_network;

/// Reads the Cluster, if there is one, and the GCPCluster.
fn load(source: &str, namespace: &str) -> Result<Vec<Value>> {
    let variables = [
        ("CLUSTER_NAME", "demo"),
        ("GCP_PROJECT", "demo-project"),
        ("GCP_REGION", "us-east4"),
        ("GCP_NETWORK_NAME", "default"),
    ];
    let filled =
        variables.iter().fold(source.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value));
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&filled)?;
    objects.retain(|object| object["kind"] == "Cluster" || object["kind"] == "GCPCluster");
    for object in &mut objects {
        object["metadata"]["namespace"] = namespace.into();
        object["metadata"]["finalizers"] = json!([]);
        if let Some(secret_namespace) = object.pointer_mut("/spec/credentialsRef/namespace") {
            *secret_namespace = namespace.into();
        }
    }
    Ok(objects)
}

/// Applies a manifest's cluster objects, runs `check` on the GCPCluster's, and does nothing without the reference.
fn with_manifest(file: &str, check: impl AsyncFnOnce(&Scenario, &Value) -> Result<()>) -> Result<()> {
    let Some(path) = reference(&format!("manifests/{file}.yaml")) else {
        return Ok(());
    };
    scenario(async |s| {
        let objects = load(&fs::read_to_string(path)?, &s.namespace.name)?;
        // One of them has a field that CAPG never knew, which its users' tools dropped.
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        s.kubectl(&["apply", "--validate=warn", "--filename=-"], &list.to_string()).await?;
        check(s, objects.iter().find(|object| object["kind"] == "GCPCluster").context("it has no GCPCluster")?).await
    })
}

/// Checks that the cluster gets ready on `port`, comes to rest, and leaves the cloud as it found it.
fn runs(file: &str, port: u16) -> Result<()> {
    with_manifest(file, async |s, manifest| {
        let (name, spec) = (text(&manifest["metadata"]["name"]), &manifest["spec"]);
        if let Some(secret) = spec["credentialsRef"]["name"].as_str() {
            let key = s.cloud.emulator.mint_key("capg@example-project.iam.gserviceaccount.com").await?;
            s.namespace.secret(secret, "credentials", &key.to_string()).await?;
        }
        let mut foreign = Vec::new();
        if let Some(host) = spec["network"]["hostProject"].as_str() {
            let subnets = spec["network"]["subnets"].as_array().into_iter().flatten();
            let subnets: Vec<_> = subnets.map(|subnet| (text(&subnet["name"]), text(&subnet["cidrBlock"]))).collect();
            foreign_network(&s.cloud, host, text(&spec["network"]["name"]), &subnets).await?;
            foreign.extend(s.cloud.resources().await?.into_keys().filter(|path| path.contains(host)));
        }

        let gcp_cluster = s.namespace.object(text(&manifest["apiVersion"]), "GCPCluster", name);
        let cluster = s.namespace.object("cluster.x-k8s.io/v1beta2", "Cluster", name);
        gcp_cluster.ready().await?;
        cluster.comes_to_have(json!({"spec": {"controlPlaneEndpoint": {"port": port}}})).await?;
        s.expect_at_rest(&gcp_cluster).await?;

        cluster.delete().await?;
        cluster.gone().await?;
        s.cloud.expect_only(&foreign).await
    })
}

fn is_left_alone(file: &str) -> Result<()> {
    with_manifest(file, async |s, manifest| {
        let name = text(&manifest["metadata"]["name"]);
        s.namespace.apply(&Manifest::external(name).cluster).await?;
        let gcp_cluster = s.namespace.object(text(&manifest["apiVersion"]), "GCPCluster", name);
        let adopted = gcp_cluster.comes_to_have(json!({"metadata": {"ownerReferences": [{}]}})).await?;

        s.ready(&Manifest::external("witness")).await?;

        assert_eq!(gcp_cluster.get().await?, adopted);
        assert!(s.cloud.calls().await?.iter().all(|call| !call.path.contains("example-project")));
        Ok(())
    })
}

macro_rules! tests {
    ($($name:ident: $body:expr,)*) => {
        $(#[test]
        fn $name() -> Result<()> {
            $body
        })*
    };
}

tests! {
    capg_template: runs("capg-cluster-template", 443),
    k0rdent_standalone: runs("01-k0rdent-standalone", 6443),
    k0rdent_hosted: runs("02-k0rdent-hosted-control-plane", 6443),
    k0rdent_2025: runs("03-k0rdent-2025-null-fields", 6443),
    giantswarm: runs("06-giantswarm-chart", 443),
    giantswarm_proxy_subnet: runs("07-giantswarm-2022-proxy-subnet", 443),
    openshift_public: runs("09-openshift-installer-public", 6443),
    openshift_shared_vpc: runs("10-openshift-installer-private-shared-vpc", 6443),
    openshift_script: runs("11-openshift-operator-script", 443),
    openshift_externally_managed: is_left_alone("12-openshift-operator-externally-managed"),
    hypershift_externally_managed: is_left_alone("14-hypershift-externally-managed"),
    kops: runs("15-kops-workers-only", 443),
}
