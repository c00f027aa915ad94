//! Gathers a GCPCluster and the objects around it, from files and from the API server.

use std::net::IpAddr;

use anyhow::{Context as _, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Api, Resource, ResourceExt};
use plimsoll_controller::capi::{self, CLUSTER_NAME_LABEL, Cluster};
use plimsoll_controller::cluster::{ClusterScope, takeover};
use plimsoll_controller::record::restored;
use plimsoll_crds::{GCPCluster, GCPMachine};
use serde_json::{Value, json};

use super::kubectl::is_object_name;
use super::live::{Forbidden, Live, list, unless_forbidden};
use super::manifest::Manifests;
use super::target::{Kind, Target};

/// The situation once the files are applied, and notes on it.
pub async fn gather(live: &Live<'_>, files: &Manifests, target: &Target) -> Result<(ClusterScope, Vec<String>)> {
    let (mut object, mut notes) = admit(live, files, target).await?;
    let owner = match (capi::owner(object.meta(), "Cluster"), files.cluster_of(target)) {
        (Some(name), _) => Some(Target { kind: Kind::Cluster, name: name.to_owned(), ..target.clone() }),
        (None, Some(in_file)) => Some(in_file.clone()),
        (None, None) => referrer(live, target).await?,
    };
    let stored = match &owner {
        Some(owner) => live.get(owner).await?,
        None => None,
    };
    let cluster = owning_cluster(&mut object, files, owner, stored.as_ref(), &mut notes)?;

    let name = capi::cluster_name(object.meta()).filter(|name| is_object_name(name)).unwrap_or(&target.name);
    let selector = format!("{CLUSTER_NAME_LABEL}={name}");
    let machines: Vec<GCPMachine> = list(&Api::namespaced(live.client.clone(), &target.namespace), &selector).await?;
    let pool_machines =
        unless_forbidden(list(&Api::namespaced(live.client.clone(), &target.namespace), &selector).await)?;
    let fleet = match list(&Api::all(live.client.clone()), "").await {
        Err(error) if error.is::<Forbidden>() => {
            notes.push("You may not list other namespaces, whose clusters could keep a network in use.".to_owned());
            list(&Api::namespaced(live.client.clone(), &target.namespace), "").await?
        }
        fleet => fleet?,
    };
    let object = takeover::verified(&live.access()?, &object, &fleet).await.unwrap_or_else(|problem| {
        notes.push(format!("What it has adopted could not be checked, and is left out: {problem}"));
        restored(&object).into_owned()
    });
    let machines = machines.iter().map(|machine| restored(machine).into_owned()).collect();
    Ok((ClusterScope { object, cluster, fleet, machines, pool_machines }, notes))
}

/// The GCPCluster once the files are applied. Under `--own-credentials` it names no Secret.
pub async fn admit(live: &Live<'_>, files: &Manifests, target: &Target) -> Result<(GCPCluster, Vec<String>)> {
    let (mut object, notes) = files.admit::<GCPCluster>(target, live.get(target).await?.as_ref())?;
    if live.flags.own_credentials {
        object.spec.credentials_ref = None;
    }
    Ok((object, notes))
}

/// The situation in a management cluster that has only the files.
pub fn gather_offline(files: &Manifests, target: &Target) -> Result<(ClusterScope, Vec<String>)> {
    let (mut object, mut notes) = files.admit::<GCPCluster>(target, None)?;
    let was_saved_from_a_server = !object.finalizers().is_empty();
    if let Some(endpoint) = object.spec.control_plane_endpoint.as_mut()
        && was_saved_from_a_server
        && endpoint.host.parse::<IpAddr>().is_ok()
    {
        notes.push(format!("It is planned as a new cluster, without its endpoint {}.", endpoint.host));
        endpoint.host.clear();
    }
    let cluster = owning_cluster(&mut object, files, files.cluster_of(target).cloned(), None, &mut notes)?;
    Ok((ClusterScope { object, cluster, fleet: Vec::new(), machines: Vec::new(), pool_machines: Vec::new() }, notes))
}

/// Makes the Cluster the object's owner, as Cluster API will. Its name goes into the names of the resources.
fn owning_cluster(
    object: &mut GCPCluster,
    files: &Manifests,
    owner: Option<Target>,
    stored: Option<&Value>,
    notes: &mut Vec<String>,
) -> Result<Cluster> {
    let Some(owner) = owner.filter(|owner| stored.is_some() || files.get(owner).is_some()) else {
        let name = capi::cluster_name(object.meta()).map_or_else(|| object.name_any(), str::to_owned);
        if !capi::is_externally_managed(object.meta()) {
            notes.push(format!(
            "Nothing is built until a Cluster owns it. The plan takes that to be named {name}, with no apiServerPort."
        ));
        }
        return Ok(Cluster::default());
    };
    if capi::owner(object.meta(), "Cluster").is_none() {
        let (api_version, kind) = (format!("{}/v1beta2", capi::GROUP), owner.kind.to_string());
        let reference = OwnerReference { api_version, kind, name: owner.name.clone(), ..OwnerReference::default() };
        object.owner_references_mut().push(reference);
    }
    Ok(files.admit(&owner, stored).with_context(|| format!("its {owner}"))?.0)
}

/// The live Cluster that names a GCPCluster which it does not own yet.
async fn referrer(live: &Live<'_>, target: &Target) -> Result<Option<Target>> {
    let Some(api) = live.api(Kind::Cluster, &target.namespace).await? else { return Ok(None) };
    let clusters = api.list(&kube::api::ListParams::default()).await.map_err(super::live::plain);
    Ok(clusters.context("cannot list the Clusters")?.iter().find_map(|cluster| {
        let candidate = Target { kind: Kind::Cluster, name: cluster.name_any(), ..target.clone() };
        (candidate.infrastructure(&json!(cluster)).as_ref() == Some(target)).then_some(candidate)
    }))
}
