//! `azure.json`, the file that every Kubernetes component on Azure reads.

mod file;
mod login;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use plimsoll_service::Side;
use serde_json::Value;

use self::file::File;
pub(crate) use self::login::{Identity, Place, secure_url};
use crate::{Group, Id, Kind};

pub(crate) const KUBE_PROXY_PORT: u16 = 10256;
pub(crate) const HEALTH_PATH: &str = "/healthz";
/// As much as a Secret can hold.
const MOST_BYTES: u64 = 1 << 20;

/// Keys that ask for something that is not built, each with what to do.
const UNSUPPORTED: [(&str, &str); 2] = [
    ("multipleStandardLoadBalancerConfigurations", "Plimsoll uses one public and one internal load balancer"),
    ("preConfiguredBackendPoolLoadBalancerTypes", "Plimsoll manages the members of its backend pools"),
];
/// Keys that change nothing here, each with the reason.
const INERT: [(&str, &str); 2] = [
    ("systemTags", "tags that others set are always kept"),
    ("enableMigrateToIPBasedBackendPoolAPI", "a pool is migrated by emptying and filling it"),
];

#[derive(Clone, Debug)]
pub struct Config {
    pub site: Site,
    /// Says which keys have no effect.
    pub warnings: Vec<String>,
    pub(crate) place: Place,
    pub(crate) identity: Identity,
    pub(crate) path: PathBuf,
}

/// Where a cluster's load balancers are, and how they are built.
#[derive(Clone, Debug)]
pub struct Site {
    pub cluster_name: String,
    pub location: String,
    /// Of the nodes.
    pub node_group: Group,
    /// Of public IPs, unless a Service names another.
    pub ip_group: Group,
    /// Of Private Link services, unless a Service names another.
    pub link_group: Group,
    pub network_subscription: String,
    pub public_balancer: Id,
    pub internal_balancer: Id,
    pub security_group: Id,
    pub network: Id,
    pub subnet: String,
    pub pool_type: PoolType,
    pub may_have_scale_sets: bool,
    pub excludes_control_plane: bool,
    pub disables_outbound_snat: bool,
    pub probe_mode: ProbeMode,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolType {
    NodeIpConfiguration,
    NodeIp,
    PodIp,
}

/// For Services with the traffic policy `Cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProbeMode {
    NodePorts,
    /// One probe for all, normally of kube-proxy.
    Shared {
        port: u16,
        path: String,
    },
}

impl Config {
    /// The error names the cause and the fix.
    pub fn load(path: &Path, cluster_name: &str) -> Result<Self, String> {
        let bytes = read_small_file(path).map_err(|error| format!("cannot read it ({error})"))?;
        let config = Self::parse(&bytes, cluster_name, |name| std::env::var(name).ok())?;
        Ok(Self { path: path.to_owned(), ..config })
    }

    /// `variable` looks up the environment, which wins over the file.
    pub fn parse(bytes: &[u8], cluster_name: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let file = File::parse(bytes)?;
        if let Some((key, reason)) = UNSUPPORTED.iter().find(|(key, _)| file.sets(key)) {
            return Err(format!("{key} is not supported: {reason}; remove it"));
        }
        let inert = INERT.iter().filter(|(key, _)| file.sets(key));
        Ok(Self {
            site: Site::read(&file, cluster_name)?,
            warnings: inert.map(|(key, reason)| format!("{key} has no effect: {reason}")).collect(),
            place: login::place(&file)?,
            identity: login::identity(&file, variable)?,
            path: PathBuf::new(),
        })
    }
}

/// Refuses a file of more than [`MOST_BYTES`], without reading the rest.
pub(crate) fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other("it is larger than the limit of 1 MiB; check that it is the right file"));
    }
    Ok(bytes)
}

impl Site {
    pub fn balancer(&self, side: Side) -> &Id {
        match side {
            Side::External => &self.public_balancer,
            Side::Internal => &self.internal_balancer,
        }
    }

    /// The documents that all Services share.
    pub(crate) fn shared_documents(&self) -> [&Id; 3] {
        [&self.public_balancer, &self.internal_balancer, &self.security_group]
    }

    fn read(file: &File, cluster_name: &str) -> Result<Self, String> {
        file.choice("loadBalancerSku", &[("standard", ())])?;
        let (subscription, group) = (file.required("subscriptionId")?, file.required("resourceGroup")?);
        let network_subscription = file.name("networkResourceSubscriptionID")?.unwrap_or(subscription);
        let group_in = |key| Ok::<_, String>(Group::new(network_subscription, file.name(key)?.unwrap_or(group)));
        let (balancers, balancer) =
            (group_in("loadBalancerResourceGroup")?, file.name("loadBalancerName")?.unwrap_or(cluster_name));
        let pool_types = [
            ("nodeIPConfiguration", PoolType::NodeIpConfiguration),
            ("nodeIP", PoolType::NodeIp),
            ("podIP", PoolType::PodIp),
        ];
        let location = file.text("location")?.ok_or("location is missing; add it")?;
        Ok(Self {
            cluster_name: cluster_name.to_owned(),
            location: location.to_lowercase().replace(' ', ""),
            node_group: Group::new(subscription, group),
            ip_group: Group::new(network_subscription, group),
            link_group: group_in("privateLinkServiceResourceGroup")?,
            network_subscription: network_subscription.to_owned(),
            public_balancer: balancers.id(Kind::LoadBalancer, balancer),
            internal_balancer: balancers.id(Kind::LoadBalancer, &format!("{balancer}-internal")),
            security_group: group_in("securityGroupResourceGroup")?
                .id(Kind::SecurityGroup, file.required("securityGroupName")?),
            network: group_in("vnetResourceGroup")?.id(Kind::Network, file.required("vnetName")?),
            subnet: file.required("subnetName")?.to_owned(),
            pool_type: file.choice("loadBalancerBackendPoolConfigurationType", &pool_types)?,
            may_have_scale_sets: file.choice("vmType", &[("vmss", true), ("vmssflex", true), ("standard", false)])?,
            excludes_control_plane: file.switch("excludeMasterFromStandardLB")?.unwrap_or(true),
            disables_outbound_snat: file.switch("disableOutboundSNAT")?.unwrap_or(false),
            probe_mode: probe_mode(file)?,
            tags: tags(file)?,
        })
    }
}

fn probe_mode(file: &File) -> Result<ProbeMode, String> {
    if !file.choice("clusterServiceLoadBalancerHealthProbeMode", &[("servicenodeport", false), ("shared", true)])? {
        return Ok(ProbeMode::NodePorts);
    }
    let port = file.port("clusterServiceSharedLoadBalancerHealthProbePort")?.unwrap_or(KUBE_PROXY_PORT);
    let path = file.text("clusterServiceSharedLoadBalancerHealthProbePath")?.unwrap_or(HEALTH_PATH);
    Ok(ProbeMode::Shared { port, path: format!("/{}", path.strip_prefix('/').unwrap_or(path)) })
}

fn tags(file: &File) -> Result<BTreeMap<String, String>, String> {
    let listed = parse_tags(file.text("tags")?.unwrap_or_default());
    let mut tags = listed.map_err(|item| format!("tags has {item:?}; write them as a=b,c=d"))?;
    let map = file.value("tagsMap");
    if !map.is_null() {
        let map: BTreeMap<String, String> =
            serde_json::from_value(Value::clone(map)).map_err(|_| "tagsMap must be an object of strings")?;
        tags.extend(map);
    }
    Ok(tags)
}

/// Reads `a=b,c=d`. The error is the item that is not a pair.
pub(crate) fn parse_tags(list: &str) -> Result<BTreeMap<String, String>, &str> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    items
        .map(|item| match item.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
            _ => Err(item),
        })
        .collect()
}
