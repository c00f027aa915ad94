//! A test's own place in the API server.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch};
use kube::{Api, Client};
use plimsoll_sandbox::ControlPlane;
use serde_json::{Value, json};

use crate::object::strict;
use crate::{Manifest, Object, text};

#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub client: Client,
}

/// A GCPCluster, which it dereferences to, and the Cluster that owns it.
#[derive(Clone)]
pub struct Cluster {
    pub owner: Object,
    infrastructure: Object,
}

impl Namespace {
    /// Creates a namespace that no other test uses.
    pub async fn create(plane: &ControlPlane) -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        Self::named(plane, format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed))).await
    }

    pub(crate) async fn named(plane: &ControlPlane, name: String) -> Result<Self> {
        let client = plane.client().await?;
        let namespaces = Api::<DynamicObject>::all_with(client.clone(), &resource("v1", "Namespace"));
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        namespaces.patch(&name, &strict(), &Patch::Apply(body)).await?;
        Ok(Self { name, client })
    }

    /// A handle on an object that may or may not exist.
    pub fn object(&self, api_version: &str, kind: &str, name: &str) -> Object {
        let resource = resource(api_version, kind);
        Object { client: self.client.clone(), resource, namespace: self.name.clone(), name: name.to_owned() }
    }

    /// Every object of a kind.
    pub async fn list(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.name, &resource(api_version, kind));
        Ok(api.list(&ListParams::default()).await?.iter().map(|object| json!(object)).collect())
    }

    /// Applies an object on the server side, as a deployment tool would.
    pub async fn apply(&self, body: &Value) -> Result<Object> {
        let object = self.object(text(&body["apiVersion"]), text(&body["kind"]), text(&body["metadata"]["name"]));
        let applied = object.api().patch(&object.name, &strict().force(), &Patch::Apply(body)).await;
        applied.with_context(|| format!("cannot apply {object}"))?;
        Ok(object)
    }

    /// Applies both objects of a cluster, and waits for nothing.
    pub async fn apply_cluster(&self, manifest: &Manifest) -> Result<Cluster> {
        let infrastructure = self.apply(&manifest.gcp_cluster).await?;
        Ok(Cluster { infrastructure, owner: self.apply(&manifest.cluster).await? })
    }

    /// Creates or replaces a Secret with one key.
    pub async fn secret(&self, name: &str, key: &str, value: &str) -> Result<Object> {
        let metadata = json!({"name": name});
        self.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: value}}))
            .await
    }
}

pub(crate) fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

impl Cluster {
    /// Deletes the Cluster, as a user does, and waits until both objects have gone.
    pub async fn remove(&self) -> Result<()> {
        self.infrastructure.remove_through(&self.owner).await
    }

    /// `spec.controlPlaneEndpoint` as it is now.
    pub async fn endpoint(&self) -> Result<Value> {
        Ok(self.get().await?["spec"]["controlPlaneEndpoint"].take())
    }
}

impl Deref for Cluster {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.infrastructure
    }
}
