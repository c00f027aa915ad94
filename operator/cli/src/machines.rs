//! Gathers a GCPMachine or a GCPMachinePool and the objects around it, from files and from the API server.

use anyhow::{Context as _, Result};
use futures::future::try_join_all;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, ResourceExt};
use plimsoll_controller::capi::{self, CLUSTER_NAME_LABEL, MachinePool};
use plimsoll_controller::google::{Access, Preview};
use plimsoll_controller::pool::preview::{self, PoolPreview};
use plimsoll_controller::pool::takeover::Candidate;
use plimsoll_controller::record::restored;
use plimsoll_crds::{GCPCluster, GCPMachine, GCPMachinePool};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::pool::Vm;
use serde_json::{Value, json};

use super::kubectl::is_object_name;
use super::live::{Live, explain, list, plain, unless_forbidden};
use super::manifest::{Manifests, apply};
use super::target::{Kind, Target};
use crate::report::{Entry, Field, Verb};

/// An object that has VMs, once the files are applied.
pub struct Gathered<K> {
    pub object: K,
    pub cluster_name: String,
    pub infrastructure: GCPCluster,
    /// Of a GCPMachinePool.
    machine_pool: Option<MachinePool>,
    pub notes: Vec<String>,
}

impl<K> Gathered<K> {
    pub fn location(&self) -> String {
        Location::of(&self.infrastructure.spec).to_string()
    }
}

impl Gathered<GCPMachinePool> {
    pub fn candidate(&self) -> Candidate<'_> {
        let (machine_pool, infrastructure) = (self.machine_pool.as_ref(), Some(&self.infrastructure));
        Candidate { object: &self.object, machine_pool, cluster_name: &self.cluster_name, infrastructure }
    }
}

pub async fn machine(live: &Live<'_>, files: &Manifests, target: &Target) -> Result<Gathered<GCPMachine>> {
    let (object, notes) = files.admit::<GCPMachine>(target, live.get(target).await?.as_ref())?;
    let cluster_name = capi::cluster_name(&object.metadata).context("no Machine owns it yet")?.to_owned();
    let infrastructure = infrastructure_of(live, files, target, &cluster_name).await?;
    Ok(Gathered { object: restored(&object).into_owned(), cluster_name, infrastructure, machine_pool: None, notes })
}

pub async fn pool(live: &Live<'_>, files: &Manifests, target: &Target) -> Result<Gathered<GCPMachinePool>> {
    let (object, notes) = files.admit::<GCPMachinePool>(target, live.get(target).await?.as_ref())?;
    let machine_pool = machine_pool_of(live, files, target).await?;
    let by_owner = machine_pool.as_ref().map(|pool| pool.spec.cluster_name.as_str());
    let cluster_name = by_owner.or(capi::cluster_name(&object.metadata)).context("no MachinePool names it")?.to_owned();
    let infrastructure = infrastructure_of(live, files, target, &cluster_name).await?;
    Ok(Gathered { object: restored(&object).into_owned(), cluster_name, infrastructure, machine_pool, notes })
}

/// The GCPMachinePool that a MachinePool's `body` names.
pub fn pool_named_by(body: &Value, default_namespace: &str) -> Option<Target> {
    let reference = &body["spec"]["template"]["spec"]["infrastructureRef"];
    let name = reference["name"]
        .as_str()
        .filter(|_| body["kind"] == "MachinePool" && reference["kind"] == "GCPMachinePool")?;
    let namespace = body["metadata"]["namespace"].as_str().unwrap_or(default_namespace);
    Some(Target { kind: Kind::GCPMachinePool, namespace: namespace.to_owned(), name: name.to_owned() })
}

async fn machine_pool_of(live: &Live<'_>, files: &Manifests, target: &Target) -> Result<Option<MachinePool>> {
    let Some(kind) = live.core_resource("MachinePool").await? else { return Ok(None) };
    let api: Api<DynamicObject> = Api::namespaced_with(live.client.clone(), &target.namespace, &kind);
    let stored = api.list(&ListParams::default()).await.map_err(plain).context("cannot list the MachinePools")?;
    let names_it = |body: &Value| pool_named_by(body, live.client.default_namespace()).as_ref() == Some(target);
    let stored = stored.iter().map(|pool| json!(pool)).find(names_it);
    let edited = files.other_objects().iter().find(|body| names_it(body)).map(|body| apply(body, stored.as_ref()));
    edited.or(stored).map(serde_json::from_value).transpose().context("its MachinePool cannot be read")
}

async fn infrastructure_of(live: &Live<'_>, files: &Manifests, near: &Target, cluster: &str) -> Result<GCPCluster> {
    let cluster = Target { kind: Kind::Cluster, name: cluster.to_owned(), ..near.clone() };
    let stored = live.get(&cluster).await?.with_context(|| format!("its {cluster} does not exist yet"))?;
    let target = cluster.infrastructure(&stored).with_context(|| format!("{cluster} has no GCPCluster"))?;
    let (object, _) = super::cluster::admit(live, files, &target).await?;
    Ok(object)
}

/// What deleting the pools of a GCPCluster's Cluster would do.
pub async fn pool_deletions(live: &Live<'_>, access: &Access, cluster: &GCPCluster) -> Result<Vec<Preview>> {
    let Some(cluster_name) = capi::cluster_name(&cluster.metadata).filter(|name| is_object_name(name)) else {
        return Ok(Vec::new());
    };
    let api = Api::namespaced(live.client.clone(), &cluster.namespace().unwrap_or_default());
    let pools: Vec<GCPMachinePool> =
        unless_forbidden(list(&api, &format!("{CLUSTER_NAME_LABEL}={cluster_name}")).await)?;
    let deletions = pools.iter().map(|object| async move {
        let object = &restored(object);
        preview::deletion(access, Candidate { object, machine_pool: None, cluster_name, infrastructure: Some(cluster) })
            .await
    });
    try_join_all(deletions).await.map_err(explain)
}

/// What happens to the VMs once the `earlier` steps are done. Each entry stands for many calls.
pub fn vm_steps(PoolPreview { group, goal, up_to_date, outdated, .. }: &PoolPreview, earlier: usize) -> Vec<Entry> {
    let entry = |action, reason: String| Entry {
        step: 0,
        action,
        resource: group.to_string(),
        call: None,
        replaces: false,
        reason,
        after: (1..=earlier).collect(),
        interruption: None,
        members: Vec::new(),
        fields: Vec::new(),
    };
    let (from, to) = (up_to_date.len(), goal.replicas);
    let resizing = (from != to).then(|| {
        let field = Field { path: "upToDateReplicas".into(), from: from.into(), to: to.into(), known_after: None };
        Entry { fields: vec![field], ..entry(Verb::Update, "the MachinePool asks for so many VMs".into()) }
    });
    let rolling = (!outdated.is_empty()).then(|| {
        let (surge, unavailable) = (goal.max_surge, goal.max_unavailable);
        let reason = format!("outdated; each is drained, within maxSurge {surge} and maxUnavailable {unavailable}");
        Entry { members: outdated.iter().map(|vm: &Vm| vm.id.name.clone()).collect(), ..entry(Verb::Remove, reason) }
    });
    (earlier + 1..).zip(resizing.into_iter().chain(rolling)).map(|(step, entry)| Entry { step, ..entry }).collect()
}
