//! What Plimsoll would not serve: other kinds, objects that its rules refuse, and an API server that is too old.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use kube::Client;
use kube::api::{DynamicObject, ObjectMeta};
use plimsoll_controller::capi;
use plimsoll_crds::validation::{Validation, validate_create};
use serde_json::{Value, json};

use super::inventory::Inventory;
use super::report::{Findings, Severity};
use crate::live::plain;

const OLDEST_MINOR_VERSION: u32 = 30;
const API_VERSION: &str = "v1beta1";

pub async fn findings(client: &Client, inventory: &Inventory) -> Result<Vec<Findings>> {
    let mut rules = Rules::new();
    let mut all: Vec<Findings> = inventory.stored.iter().map(|(kind, object)| rules.on(kind, object)).collect();
    for crd in inventory.definitions.iter().filter(|crd| rules.schemas.contains_key(&crd.spec.names.kind)) {
        let stored = crd.status.iter().flat_map(|status| status.stored_versions.iter().flatten());
        all.extend(stored.filter(|version| *version != API_VERSION).map(|version| {
            let message = format!(
                "It has stored objects as {version}. Migrate them to {API_VERSION}, which is all that Plimsoll serves."
            );
            Findings::on(crd).with(Severity::Breaks, message)
        }));
    }
    let version = client.apiserver_version().await.map_err(plain).context("cannot read the API server's version")?;
    // Hosted clusters add a "+".
    if version.minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor < OLDEST_MINOR_VERSION) {
        let server = ObjectMeta { name: Some(version.git_version), ..ObjectMeta::default() };
        let message =
            format!("Plimsoll needs 1.{OLDEST_MINOR_VERSION} or newer. Upgrade the management cluster first.");
        all.push(Findings::about("Kubernetes", &server).with(Severity::Breaks, message));
    }
    Ok(all)
}

struct Rules {
    /// By kind.
    schemas: HashMap<String, Value>,
    /// By kind and spec. Most machines share theirs with many others.
    known: HashMap<(String, String), Validation>,
}

impl Rules {
    fn new() -> Self {
        let schemas = plimsoll_crds::definitions()
            .map(|crd| (crd.spec.names.kind, json!(crd.spec.versions)[0]["schema"]["openAPIV3Schema"].take()));
        Self { schemas: schemas.into(), known: HashMap::new() }
    }

    fn on(&mut self, kind: &str, object: &DynamicObject) -> Findings {
        let mut findings = Findings::about(kind, &object.metadata);
        if !self.schemas.contains_key(kind) {
            let message = "Plimsoll has no controller for this kind. Move it to a management cluster that keeps CAPG.";
            return findings.with(Severity::Breaks, message);
        }
        let spec = &object.data["spec"];
        // A ClusterClass patches its own templates before anything is made from them.
        let is_used_as_it_is = kind == "GCPMachineTemplate" && capi::owner(&object.metadata, "ClusterClass").is_none();
        let (kind, spec, consequence) = if is_used_as_it_is {
            ("GCPMachine", &spec["template"]["spec"], "New machines from it would be refused")
        } else {
            (kind, spec, "It could not be created again, as clusterctl move does")
        };
        let Validation { errors, unchecked } = self.validate(kind, spec.clone());
        findings.add_all(Severity::Breaks, errors.iter().map(|error| format!("{consequence}: {error}")));
        findings
            .add_all(Severity::Unchecked, unchecked.iter().map(|path| format!("A rule on {path} could not be run.")));
        findings
    }

    fn validate(&mut self, kind: &str, mut spec: Value) -> &Validation {
        if let Some(fields) = spec.as_object_mut() {
            fields.remove("providerID");
        }
        let schema = self.schemas.get(kind).unwrap_or(&Value::Null);
        let key = (kind.to_owned(), spec.to_string());
        self.known.entry(key).or_insert_with(|| validate_create(schema, json!({"spec": spec})))
    }
}
