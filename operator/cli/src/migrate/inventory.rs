//! One reading of a management cluster, under CAPG's CRDs or ours.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use futures::future::try_join3;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta};
use kube::{Api, Client, Resource, ResourceExt};
use plimsoll_controller::capi::{self, Cluster, Machine, MachinePool};
use plimsoll_controller::pool::takeover::Candidate;
use plimsoll_crds::{GCPCluster, GCPMachine, GCPMachinePool};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::live::{Forbidden, PAGE_SIZE, plain};

type ByName<K> = BTreeMap<(Option<String>, String), K>;

pub struct Inventory {
    /// The CRDs of every kind that CAPG has.
    pub definitions: Vec<CustomResourceDefinition>,
    /// Their objects as they are stored, each with its kind.
    pub stored: Vec<(String, DynamicObject)>,
    /// Those that decode.
    pub gcp_clusters: Vec<GCPCluster>,
    pub gcp_machines: Vec<GCPMachine>,
    pub gcp_pools: Vec<GCPMachinePool>,
    pub machines: ByName<Machine>,
    machine_pools: ByName<MachinePool>,
    clusters: ByName<Cluster>,
}

/// The objects that may claim the same cloud resources as those under check.
pub struct Rivals {
    pub clusters: Vec<GCPCluster>,
    pub machines: Vec<GCPMachine>,
    pub pools: Vec<GCPMachinePool>,
}

impl Inventory {
    /// Reads one namespace, or all.
    pub async fn read(client: &Client, namespace: Option<&str>) -> Result<Self> {
        let api = Api::<CustomResourceDefinition>::all(client.clone());
        let names = api.list_metadata(&ListParams::default()).await.map_err(plain).context("cannot list the CRDs")?;
        let (mut definitions, mut core) = (Vec::new(), BTreeMap::new());
        let mut stored: Vec<(String, DynamicObject)> = Vec::new();
        for name in names.iter().map(ResourceExt::name_any) {
            let Some((plural, group)) = name.split_once('.') else { continue };
            let is_capgs = group.ends_with(".cluster.x-k8s.io") && ["gcp", "gke"].iter().any(|p| plural.starts_with(p));
            // The names are sorted, so pools are known by now. Without any, no right to their owners is needed.
            let has_pools = || stored.iter().any(|(kind, _)| kind == "GCPMachinePool");
            let is_core = group == capi::GROUP
                && (matches!(plural, "clusters" | "machines") || (plural == "machinepools" && has_pools()));
            if !is_capgs && !is_core {
                continue;
            }
            let definition =
                api.get(&name).await.map_err(plain).with_context(|| format!("cannot read the CRD {name}"))?;
            let objects = list(client, namespace, &definition).await.with_context(|| format!("cannot list {name}"))?;
            if is_capgs {
                stored.extend(objects.into_iter().map(|object| (definition.spec.names.kind.clone(), object)));
                definitions.push(definition);
            } else {
                core.insert(plural.to_owned(), objects);
            }
        }
        ensure!(!definitions.is_empty(), "this cluster has no CRD of CAPG's or Plimsoll's; choose another --context");
        let of_kind = |wanted: &'static str| stored.iter().filter(move |(kind, _)| kind == wanted).map(|(_, o)| o);
        Ok(Self {
            gcp_clusters: of_kind("GCPCluster").filter_map(decode).collect(),
            gcp_machines: of_kind("GCPMachine").filter_map(decode).collect(),
            gcp_pools: of_kind("GCPMachinePool").filter_map(decode).collect(),
            machines: by_name(core.get("machines")),
            machine_pools: by_name(core.get("machinepools")),
            clusters: by_name(core.get("clusters")),
            definitions,
            stored,
        })
    }

    pub fn own_rivals(&self) -> Rivals {
        Rivals {
            clusters: self.gcp_clusters.clone(),
            machines: self.gcp_machines.clone(),
            pools: self.gcp_pools.clone(),
        }
    }

    /// Those of all namespaces, unless the user may not list them.
    pub async fn all_rivals(&self, client: &Client) -> Result<Option<Rivals>> {
        match try_join3(self.everywhere(client), self.everywhere(client), self.everywhere(client)).await {
            Ok((clusters, machines, pools)) => Ok(Some(Rivals { clusters, machines, pools })),
            Err(error) if error.is::<Forbidden>() => Ok(None),
            Err(error) => Err(error.context("cannot list the objects of other namespaces")),
        }
    }

    async fn everywhere<K: Resource<DynamicType = ()> + DeserializeOwned>(&self, client: &Client) -> Result<Vec<K>> {
        let Some(crd) = self.definitions.iter().find(|crd| crd.spec.names.kind == K::kind(&())) else {
            return Ok(Vec::new());
        };
        Ok(list(client, None, crd).await?.iter().filter_map(decode).collect())
    }

    /// The Cluster that owns an object, or that its label names.
    pub fn cluster_of(&self, object: &ObjectMeta) -> Option<&Cluster> {
        self.clusters.get(&(object.namespace.clone(), capi::cluster_name(object)?.to_owned()))
    }

    pub fn machine_of(&self, object: &GCPMachine) -> Option<&Machine> {
        self.machines.get(&(object.namespace(), capi::owner(object.meta(), "Machine")?.to_owned()))
    }

    pub fn around<'a>(&'a self, object: &'a GCPMachinePool) -> Candidate<'a> {
        let owner = capi::owner(object.meta(), "MachinePool");
        let machine_pool = owner.and_then(|name| self.machine_pools.get(&(object.namespace(), name.to_owned())));
        let cluster_name = capi::cluster_name(object.meta()).unwrap_or_default();
        Candidate { object, machine_pool, cluster_name, infrastructure: self.infrastructure_of(object) }
    }

    pub fn infrastructure_of(&self, object: &impl Resource) -> Option<&GCPCluster> {
        let name = self.cluster_of(object.meta())?.spec.infrastructure_ref.name_if::<GCPCluster>()?;
        let is_it = |other: &&GCPCluster| {
            other.metadata.namespace == object.meta().namespace && other.metadata.name.as_deref() == Some(name)
        };
        self.gcp_clusters.iter().find(is_it)
    }
}

/// In the stored version, which needs no conversion webhook.
async fn list(client: &Client, namespace: Option<&str>, crd: &CustomResourceDefinition) -> Result<Vec<DynamicObject>> {
    let served = crd.spec.versions.iter().filter(|version| version.served);
    let Some(version) = served.max_by_key(|version| version.storage) else { return Ok(Vec::new()) };
    let kind = GroupVersionKind::gvk(&crd.spec.group, &version.name, &crd.spec.names.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &crd.spec.names.plural);
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let (mut all, mut params) = (Vec::new(), ListParams::default().limit(PAGE_SIZE));
    loop {
        let page = api.list(&params).await.map_err(plain)?;
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

fn decode<K: DeserializeOwned>(object: &DynamicObject) -> Option<K> {
    serde_json::from_value(json!(object)).ok()
}

fn by_name<K: DeserializeOwned>(objects: Option<&Vec<DynamicObject>>) -> ByName<K> {
    let entry = |object: &DynamicObject| Some(((object.namespace(), object.name_any()), decode(object)?));
    objects.into_iter().flatten().filter_map(entry).collect()
}
