//! Manifests, and what the API server would make of them.

mod apply;
mod read;
mod schema;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use plimsoll_controller::capi;
use plimsoll_crds::validation::{self, Validation};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::apply::apply;
use super::kubectl::{self, KubeFlags, is_object_name};
use super::target::{Kind, Target};

#[derive(Debug)]
pub struct Manifest {
    target: Target,
    /// The file's name.
    origin: String,
    body: Value,
}

#[derive(Debug, Default)]
pub struct Manifests {
    known: Vec<Manifest>,
    /// The kinds of the objects that are not in `known`.
    other_kinds: BTreeSet<String>,
    other_objects: Vec<Value>,
}

/// The namespace of the objects that name none.
#[derive(Clone, Copy)]
enum Namespace<'a> {
    Default(&'a str),
    /// Given by `-n`, which no object may contradict.
    Required(&'a str),
}

impl Manifests {
    pub fn read(paths: &[PathBuf], flags: &KubeFlags, default_namespace: &str) -> Result<Self> {
        let namespace = flags.namespace.as_deref().map_or(Namespace::Default(default_namespace), Namespace::Required);
        let mut all = Self::default();
        for (origin, documents) in read::read(paths)? {
            for (number, document) in (1..).zip(documents) {
                all.add(&origin, document, namespace).with_context(|| format!("{origin}, document {number}"))?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, origin: &str, mut body: Value, namespace: Namespace<'_>) -> Result<()> {
        let is_list = body["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && body.get("items").is_some();
        let items = if is_list { Some(body["items"].take()) } else { body.is_array().then(|| body.take()) };
        match items {
            Some(Value::Array(items)) => {
                return (1..).zip(items).try_for_each(|(number, item)| {
                    self.add(origin, with_type_of_list(item, &body), namespace)
                        .with_context(|| format!("item {number}"))
                });
            }
            Some(Value::Null) => return Ok(()),
            Some(_) => bail!("items is not a list"),
            None => {}
        }
        ensure!(body.is_object(), "it is not a Kubernetes object");
        let (version, name) = (text(&body, "apiVersion")?, text(&body, "kind")?);
        let Some(kind) = recognise(version, name)? else {
            self.other_kinds.insert(name.to_owned());
            self.other_objects.push(body);
            return Ok(());
        };
        let target = identify(kind, &body, namespace)?;
        if let Some(first) = self.known.iter().find(|other| other.target == target) {
            bail!("{target} is already in {}; remove one of the two", first.origin);
        }
        self.known.push(Manifest { target, origin: origin.to_owned(), body });
        Ok(())
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.known.iter().map(|manifest| &manifest.target)
    }

    pub fn kinds(&self) -> Vec<String> {
        let known = self.targets().map(|target| target.kind.to_string());
        known.chain(self.other_kinds.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The kinds that the commands do not know.
    pub fn other_kinds(&self) -> &BTreeSet<String> {
        &self.other_kinds
    }

    /// The objects of those kinds.
    pub fn other_objects(&self) -> &[Value] {
        &self.other_objects
    }

    pub fn get(&self, target: &Target) -> Option<&Manifest> {
        self.known.iter().find(|manifest| manifest.target == *target)
    }

    /// The Cluster that names a GCPCluster as its infrastructure.
    pub fn cluster_of(&self, target: &Target) -> Option<&Target> {
        let names_it = |cluster: &&Manifest| cluster.target.infrastructure(&cluster.body).as_ref() == Some(target);
        self.known.iter().find(names_it).map(|cluster| &cluster.target)
    }

    /// The object itself, or for a Cluster its GCPCluster.
    pub fn planned_for(&self, target: &Target) -> Option<Target> {
        let manifest = self.get(target)?;
        if target.kind == Kind::Cluster { target.infrastructure(&manifest.body) } else { Some(target.clone()) }
    }

    /// False for a valid Service of another type than `LoadBalancer`. In any other, `type` itself may be mistyped.
    pub fn wants_one(&self, target: &Target) -> bool {
        let Some(manifest) = self.get(target).filter(|_| target.kind == Kind::Service) else { return true };
        manifest.admit::<Value>(None).map_or(true, |(service, _)| service["spec"]["type"] == "LoadBalancer")
    }

    /// The object that is stored once the files are applied, and notes on how it came about.
    pub fn admit<K: DeserializeOwned>(&self, target: &Target, stored: Option<&Value>) -> Result<(K, Vec<String>)> {
        match self.get(target) {
            Some(manifest) => manifest.admit(stored),
            None => Ok((K::deserialize(stored.with_context(|| format!("{target} does not exist"))?)?, Vec::new())),
        }
    }
}

impl Manifest {
    fn admit<K: DeserializeOwned>(&self, live: Option<&Value>) -> Result<(K, Vec<String>)> {
        let mut object = apply::apply(&self.body, live);
        object["metadata"]["namespace"] = self.target.namespace.as_str().into();
        let mut notes = Vec::new();
        let schema = schema::of(self.target.kind);
        let mut alone = apply::apply(&self.body, None);
        validation::apply_defaults(schema, &mut alone);
        validation::apply_defaults(schema, &mut object);
        let Validation { errors, unchecked } = validation::validate(schema, &object, live);
        ensure!(errors.is_empty(), "the API server would refuse {}:\n{}", self.origin, errors.join("\n"));
        notes.extend(unchecked.iter().map(|path| format!("A rule on {path} could not be checked here.")));
        notes.extend(apply::note_on_kept_fields(&alone, &object));
        Ok((serde_json::from_value(object).with_context(|| format!("{} in {}", self.target, self.origin))?, notes))
    }
}

/// The items of a `ServiceList`, as the API returns it, state no type of their own.
fn with_type_of_list(mut item: Value, list: &Value) -> Value {
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
    if let (Some(item), Some(kind)) = (item.as_object_mut(), kind) {
        item.entry("kind").or_insert(kind.into());
        item.entry("apiVersion").or_insert(list["apiVersion"].clone());
    }
    item
}

/// The text at a dotted path.
fn text<'a>(body: &'a Value, path: &str) -> Result<&'a str> {
    let (mut value, mut at) = (body, String::new());
    for key in path.split('.') {
        let mut keys = value.as_object().into_iter().flat_map(|fields| fields.keys());
        match (value.get(key), keys.find(|other| validation::is_typo_of(other, key))) {
            (Some(next), _) => value = next,
            (None, Some(typo)) => bail!("{at}{typo}: unknown field; the nearest valid name is {key}"),
            (None, None) => bail!("{path} is missing; add it"),
        }
        at = format!("{at}{key}.");
    }
    value.as_str().with_context(|| format!("{path} is {}; give it as text", validation::quoted(value)))
}

/// A mistyped kind or version must not pass for an object that is none of our business.
fn recognise(version: &str, name: &str) -> Result<Option<Kind>> {
    let group = |version: &str| version.rsplit_once('/').map_or("", |(group, _)| group).to_owned();
    let is_near = |given: &str, valid: &str| {
        strsim::damerau_levenshtein(&validation::normalised(given), &validation::normalised(valid)) <= 1
    };
    ensure!(
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'),
        "kind is {name:?}; use ASCII letters and digits"
    );
    if is_near(name, "Cluster") && is_near(&group(version), capi::GROUP) {
        ensure!(name == "Cluster", "kind {name:?} is unknown; the nearest valid name is Cluster");
        ensure!(group(version) == capi::GROUP, "apiVersion is {version:?}; the nearest valid group is {}", capi::GROUP);
        return Ok(Some(Kind::Cluster));
    }
    let templates = [Kind::GCPClusterTemplate, Kind::GCPMachineTemplate, Kind::GCPMachinePoolTemplate];
    for kind in [Kind::GCPCluster, Kind::Service, Kind::GCPMachine, Kind::GCPMachinePool].into_iter().chain(templates) {
        let Some(ours) = kind.resource() else { continue };
        let is_our_group = group(version) == ours.group;
        if name == ours.kind && (is_our_group || kind != Kind::Service) {
            ensure!(version == ours.api_version, "apiVersion is {version:?}; use {}", ours.api_version);
            return Ok(Some(kind));
        }
        // Other providers share our group, and AWSCluster is only three letters away.
        if is_our_group && is_near(name, &ours.kind) {
            bail!("kind {name:?} is unknown; the nearest valid name is {kind}");
        }
    }
    Ok(None)
}

fn identify(kind: Kind, body: &Value, namespace: Namespace<'_>) -> Result<Target> {
    let name = text(body, "metadata.name")?;
    ensure!(!name.contains("${"), "metadata.name is {name:?}; fill the template in first, as clusterctl generate does");
    ensure!(is_object_name(name), "metadata.name is {name:?}; use lower-case letters, digits, '-' and '.'");
    let stated = match &body["metadata"]["namespace"] {
        Value::Null => None,
        _ => Some(text(body, "metadata.namespace")?).filter(|stated| !stated.is_empty()),
    };
    let namespace = match (stated, namespace) {
        (Some(stated), Namespace::Required(required)) if stated != required => {
            bail!("metadata.namespace is {stated:?}, but --namespace is {required}; drop one of the two")
        }
        (Some(stated), _) => {
            kubectl::namespace(stated).map_err(|fix| anyhow!("metadata.namespace is {stated:?}; {fix}"))?
        }
        (None, Namespace::Default(namespace) | Namespace::Required(namespace)) => namespace.to_owned(),
    };
    Ok(Target { kind, namespace, name: name.to_owned() })
}
