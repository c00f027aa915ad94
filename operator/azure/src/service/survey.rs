//! Reads all that a pass needs to know of the cloud.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use futures::{TryFutureExt, try_join};
use plimsoll_engine::path;
use serde_json::Value;

use super::addresses::IpSettings;
use super::names::Family;
use super::settings::Place;
use super::{Cluster, addresses, backend, pools, whereabouts};
use crate::arm::{Arm, Error};
use crate::kinds::{FRONTENDS, MEMBERSHIPS, POOLS, named_under};
use crate::{Group, Id, Kind, PoolType, Problem, Reason, is, items, text};

pub(super) type Resources = Vec<(Id, Value)>;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub resources: BTreeMap<Id, Value>,
    /// Groups of public IPs that could not be read. That stops only the Services that use them.
    pub unreadable: BTreeMap<Group, Problem>,
    /// Why the machines could not be read. That stops no write to a load balancer or the security group.
    pub unread_machines: Option<Problem>,
    /// The load balancers, or the security group, that could not be read. Only [`Self::partial`] has any.
    pub unread: BTreeSet<Id>,
    /// What was seen while looking for something that is not in its place. None of it is ever written.
    pub elsewhere: BTreeMap<Id, Value>,
}

impl Survey {
    pub async fn take(arm: &Arm, cluster: &Cluster<'_>) -> Result<Self, Problem> {
        let site = cluster.site;
        let documents = [&site.public_balancer, &site.internal_balancer, &site.security_group];
        let mut survey = Self::default();
        survey.resources.extend(get_all(arm, documents.into_iter().cloned()).await?);

        let groups = survey.ip_groups(cluster);
        let ips = join_all(groups.iter().map(|(group, expected)| list(arm, group, Kind::PublicIp, expected)));
        let others = whereabouts::other_balancers(arm, cluster, &survey);
        let (ips, machines, others) = futures::join!(ips, survey.read_machines(arm, cluster), others);
        survey.elsewhere.extend(others?);
        match machines {
            Ok(machines) => survey.resources.extend(machines),
            Err(error) => survey.unread_machines = Some(error.into()),
        }
        for (group, found) in groups.into_keys().zip(ips) {
            match found {
                Ok(found) => survey.resources.extend(found),
                Err(error) if group == site.ip_group => return Err(error.into()),
                Err(error) => drop(survey.unreadable.insert(group, error.into())),
            }
        }
        // Without its prefix, a public IP may get the wrong zones. Azure then refuses that one, and says why.
        let prefixes: BTreeSet<&Id> = ip_settings(cluster).flat_map(|settings| settings.prefixes.values()).collect();
        let prefixes = join_all(prefixes.into_iter().map(|id| get_all(arm, [id.clone()]))).await;
        survey.resources.extend(prefixes.into_iter().flatten().flatten());
        let candidates = whereabouts::candidates(arm, cluster, &survey).await;
        survey.elsewhere.extend(candidates);
        Ok(survey)
    }

    /// Whichever of the shared documents can be read, for [`Blueprint::narrowing`](super::Blueprint::narrowing).
    pub async fn partial(arm: &Arm, cluster: &Cluster<'_>) -> Self {
        let site = cluster.site;
        let documents = [&site.public_balancer, &site.internal_balancer, &site.security_group];
        let mut survey = Self::default();
        for (id, found) in documents.into_iter().zip(join_all(documents.map(|id| arm.get(id))).await) {
            match found {
                Ok(found) => survey.resources.extend(found.map(|body| (id.clone(), body))),
                Err(_) => drop(survey.unread.insert(id.clone())),
            }
        }
        survey
    }

    pub(super) fn get(&self, id: &Id) -> Option<&Value> {
        self.resources.get(id)
    }

    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = (&Id, &Value)> {
        self.resources.iter().filter(move |(id, _)| id.kind == kind)
    }

    fn parts(&self, document: &Id, list: &str) -> &[Value] {
        self.get(document).map_or(&[], |body| items(path::get(body, list)))
    }

    /// Where to look for public IPs, and those whose absence has to be certain.
    fn ip_groups(&self, cluster: &Cluster) -> BTreeMap<Group, BTreeSet<Id>> {
        let site = cluster.site;
        let mut groups = BTreeMap::from([(site.ip_group.clone(), BTreeSet::new())]);
        groups.extend(ip_settings(cluster).map(|settings| (settings.group.clone(), BTreeSet::new())));
        for tenant in cluster.tenants.values() {
            for group in tenant.records.ip_groups.iter().chain([&site.ip_group]) {
                let own = tenant.families.iter().map(|family| addresses::own_id(cluster, tenant, group, *family, None));
                groups.entry(group.clone()).or_default().extend(own.filter(|_| tenant.is_leaving()));
            }
        }
        let frontends = self.parts(&site.public_balancer, FRONTENDS).iter();
        let ours = frontends.filter(|frontend| cluster.stem_of(text(&frontend["name"])).is_some());
        for ip in ours.flat_map(|frontend| named_under("publicIPAddress", frontend)) {
            groups.entry(ip.group()).or_default().insert(ip);
        }
        groups
    }

    /// The nodes' machines and the pools' members. Pools of addresses need none, unless they are being migrated.
    async fn read_machines(&self, arm: &Arm, cluster: &Cluster<'_>) -> Result<Resources, Error> {
        let site = cluster.site;
        let is_node_pool =
            |pool: &&Value| Family::BOTH.iter().any(|f| is(&pool["name"], &backend::node_pool(site, *f)));
        let balancers = [&site.public_balancer, &site.internal_balancer];
        let node_pools = balancers.into_iter().flat_map(|id| self.parts(id, POOLS)).filter(is_node_pool);
        let node_pools: Vec<&Value> = node_pools.collect();
        let mut machines: BTreeSet<Id> = node_pools.iter().flat_map(|pool| pools::machines_in(pool)).collect();
        let is_used = site.pool_type == PoolType::NodeIpConfiguration && (node_pools.len() + cluster.tenants.len()) > 0;
        if !is_used && machines.is_empty() {
            // Before a pool gets its first address or goes, a scale set without instances may still name it.
            if node_pools.iter().all(|pool| !pools::addresses_in(pool).is_empty()) {
                return Ok(Vec::new());
            }
            return match read_scale_sets(arm, cluster, &machines).await {
                Err(error) if error.reason == Reason::PermissionDenied => Ok(Vec::new()),
                sets => sets,
            };
        }
        if is_used {
            let of_nodes = cluster.eligible_hosts().filter_map(|host| host.machine.clone());
            machines.extend(of_nodes.filter(|machine| machine.group() == site.node_group));
        }
        let (plain, sets) = try_join!(read_vms(arm, &machines), read_scale_sets(arm, cluster, &machines))?;
        Ok([plain, sets].concat())
    }
}

fn ip_settings<'a>(cluster: &'a Cluster) -> impl Iterator<Item = &'a IpSettings> {
    cluster.tenants.values().filter_map(|tenant| match &tenant.settings()?.place {
        Place::Public(settings) => Some(settings),
        Place::Subnet(_) => None,
    })
}

async fn read_vms(arm: &Arm, machines: &BTreeSet<Id>) -> Result<Resources, Error> {
    let of_kind = |kind: Kind| machines.iter().filter(move |id| id.kind == kind).cloned();
    let mut vms = find(arm, Kind::Vm, of_kind(Kind::Vm).collect()).await?;
    vms.retain(|(id, _)| machines.contains(id));
    let interfaces = vms.iter().flat_map(|(_, vm)| named_under("networkInterfaces", vm));
    let interfaces: BTreeSet<Id> = interfaces.chain(of_kind(Kind::Interface)).collect();
    let mut found = find(arm, Kind::Interface, interfaces.clone()).await?;
    found.retain(|(id, _)| interfaces.contains(id));
    Ok([vms, found].concat())
}

/// A scale set without instances can hold a pool too, through its model.
async fn read_scale_sets(arm: &Arm, cluster: &Cluster<'_>, machines: &BTreeSet<Id>) -> Result<Resources, Error> {
    let named: BTreeSet<Id> = machines.iter().filter_map(Id::container).collect();
    let mut groups = by_group(named.clone());
    if cluster.site.may_have_scale_sets {
        groups.entry(cluster.site.node_group.clone()).or_default();
    }
    let sets = try_join_all(groups.iter().map(|(group, expected)| list(arm, group, Kind::ScaleSet, expected))).await?;
    let mut sets = sets.concat();
    let balancers = [&cluster.site.public_balancer, &cluster.site.internal_balancer];
    let is_on_ours = |pool: &Id| pool.container().is_some_and(|balancer| balancers.contains(&&balancer));
    sets.retain(|(id, set)| named.contains(id) || named_under(MEMBERSHIPS, set).iter().any(is_on_ours));
    // The VMs of a flexible scale set are plain ones.
    let uniform = sets.iter().filter(|(_, set)| !is(&set["properties"]["orchestrationMode"], "Flexible"));
    let collections: Vec<String> = uniform.map(|(id, _)| format!("{}/virtualMachines", id.path())).collect();
    let instances = try_join_all(collections.iter().map(|path| arm.list(Kind::Instance, path))).await?;
    Ok([sets, instances.concat()].concat())
}

fn by_group(ids: BTreeSet<Id>) -> BTreeMap<Group, BTreeSet<Id>> {
    let mut groups: BTreeMap<Group, BTreeSet<Id>> = BTreeMap::new();
    for id in ids {
        groups.entry(id.group()).or_default().insert(id);
    }
    groups
}

/// One list for each group costs fewer calls than one read for each resource.
async fn find(arm: &Arm, kind: Kind, ids: BTreeSet<Id>) -> Result<Resources, Error> {
    let groups = by_group(ids);
    try_join_all(groups.iter().map(|(group, expected)| list(arm, group, kind, expected)))
        .map_ok(|all| all.concat())
        .await
}

/// Lists can lag, so a direct read confirms the absence of what is `expected`.
async fn list(arm: &Arm, group: &Group, kind: Kind, expected: &BTreeSet<Id>) -> Result<Resources, Error> {
    let mut found = arm.list(kind, &group.collection(kind)).await?;
    let listed: BTreeSet<Id> = found.iter().map(|(id, _)| id.clone()).collect();
    found.extend(get_all(arm, expected - &listed).await?);
    Ok(found)
}

async fn get_all(arm: &Arm, ids: impl IntoIterator<Item = Id>) -> Result<Resources, Error> {
    let reads = ids.into_iter().map(|id| async move { Ok::<_, Error>(arm.get(&id).await?.map(|body| (id, body))) });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}
