//! A Machine, its GCPMachine and its bootstrap Secret, in the cluster `demo`.

use std::net::Ipv4Addr;
use std::ops::Deref;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::json::merge;
use crate::{Object, Scenario, text};

/// The zone of a machine that was given no other.
pub const ZONE: &str = "us-central1-a";

/// All three objects have the same name.
#[derive(Clone, Debug)]
pub struct MachineManifest {
    pub machine: Value,
    pub gcp_machine: Value,
    /// Without it, no Secret is created.
    pub bootstrap_data: Option<String>,
}

impl MachineManifest {
    pub fn worker(name: &str) -> Self {
        Self {
            machine: json!({
                "apiVersion": "cluster.x-k8s.io/v1beta2",
                "kind": "Machine",
                "metadata": {"name": name, "labels": {"cluster.x-k8s.io/cluster-name": "demo"}},
                "spec": {
                    "clusterName": "demo",
                    "version": "v1.34.3",
                    "failureDomain": ZONE,
                    "bootstrap": {"dataSecretName": name},
                    "infrastructureRef": {
                        "apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "GCPMachine", "name": name,
                    },
                },
            }),
            gcp_machine: json!({
                "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
                "kind": "GCPMachine",
                "metadata": {"name": name},
                "spec": {"instanceType": "n2-standard-2", "image": "projects/images/global/images/node"},
            }),
            bootstrap_data: Some(format!("#cloud-config\nhostname: {name}\n")),
        }
    }

    pub fn control_plane(name: &str) -> Self {
        let mut manifest = Self::worker(name);
        manifest.machine["metadata"]["labels"]["cluster.x-k8s.io/control-plane"] = "".into();
        manifest
    }

    /// Merges `patch` into the GCPMachine's spec. `null` removes a field.
    pub fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.gcp_machine["spec"], patch);
        self
    }

    /// Merges `patch` into the Machine's spec.
    pub fn machine_spec(mut self, patch: Value) -> Self {
        merge(&mut self.machine["spec"], patch);
        self
    }

    pub fn zone(self, zone: &str) -> Self {
        self.machine_spec(json!({"failureDomain": zone}))
    }

    pub fn any_zone(self) -> Self {
        self.machine_spec(json!({"failureDomain": null}))
    }

    pub fn bootstrap_data(mut self, data: Option<&str>) -> Self {
        self.bootstrap_data = data.map(str::to_owned);
        self
    }
}

/// A GCPMachine, which it dereferences to, with the Machine that owns it and its bootstrap Secret.
#[derive(Clone)]
pub struct Machine {
    pub owner: Object,
    pub secret: Object,
    infrastructure: Object,
}

impl Scenario {
    /// Applies a machine's objects, and waits for nothing.
    pub async fn apply_machine(&self, manifest: &MachineManifest) -> Result<Machine> {
        let infrastructure = self.namespace.apply(&manifest.gcp_machine).await?;
        let secret = match &manifest.bootstrap_data {
            Some(data) => self.namespace.secret(&infrastructure.name, "value", data).await?,
            None => self.namespace.object("v1", "Secret", &infrastructure.name),
        };
        Ok(Machine { owner: self.namespace.apply(&manifest.machine).await?, secret, infrastructure })
    }

    /// Applies a machine and waits until it is provisioned. Joining a load balancer may come later.
    pub async fn running(&self, manifest: &MachineManifest) -> Result<Machine> {
        let machine = self.apply_machine(manifest).await?;
        machine.provisioned().await?;
        Ok(machine)
    }
}

impl Machine {
    /// Waits until Cluster API would go on with it.
    pub async fn provisioned(&self) -> Result<()> {
        self.comes_to_have(json!({"status": {"initialization": {"provisioned": true}}})).await.map(drop)
    }

    /// Deletes the Machine, as its controller does, and waits until both objects have gone.
    pub async fn remove(&self) -> Result<()> {
        self.infrastructure.remove_through(&self.owner).await
    }

    /// The internal address that its status gives.
    pub async fn ip(&self) -> Result<Ipv4Addr> {
        let object = self.get().await?;
        let mut addresses = object["status"]["addresses"].as_array().into_iter().flatten();
        let internal = addresses.find(|address| address["type"] == "InternalIP");
        Ok(text(&internal.with_context(|| format!("{} has no InternalIP", self.infrastructure))?["address"]).parse()?)
    }

    /// Replaces the Machine's conditions, each a type and a status, as a control plane provider reports on its Node.
    pub async fn report(&self, conditions: &[(&str, &str)]) -> Result<()> {
        let condition = |(kind, status): &(&str, &str)| json!({"type": kind, "status": status, "reason": "Test", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        self.owner.patch_status(json!({"conditions": conditions.iter().map(condition).collect::<Value>()})).await
    }
}

impl Deref for Machine {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.infrastructure
    }
}
