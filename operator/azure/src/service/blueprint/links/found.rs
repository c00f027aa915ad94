//! The Private Link services on the cluster's load balancers, and whose each is.

use crate::Id;
use crate::resources::{Key, PrivateLink, Resource};
use crate::service::blueprint::balancer::Balancer;
use crate::service::cluster::Cluster;
use crate::service::managed::ManagedService;
use crate::service::names::{CLUSTER_TAG, OWNER_TAG};

/// cloud-provider-azure's. It names the Service whose annotations the link follows.
pub const SERVICE_TAG: &str = "k8s-azure-owner-service";

/// A load balancer, and one of its frontends.
pub type Place = (Id, Key);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Ours,
    /// cloud-provider-azure made it for a Service that is ours now. It is marked once a Service asks for it.
    Inherited,
    Foreign,
}

pub struct FoundLink<'a> {
    pub id: &'a Id,
    pub body: &'a PrivateLink,
    balancer: &'a Balancer<'a>,
    pub place: Place,
    pub origin: Origin,
    /// The Service that its tag names.
    pub keeper: Option<&'a ManagedService>,
}

impl<'a> FoundLink<'a> {
    pub fn all(cluster: &'a Cluster, balancer: &'a Balancer<'a>) -> impl Iterator<Item = Self> {
        balancer.links.iter().map(move |(frontend, &(id, link))| {
            let title = link.tag(SERVICE_TAG).unwrap_or_default();
            let named = cluster.services.values().find(|service| service.title.eq_ignore_ascii_case(title));
            // The tag outlives its Service, and a later one may have the same name.
            let keeper = named.filter(|service| has_used(service, id, balancer, frontend));
            let origin = match link.tag(OWNER_TAG) {
                Some(mark) if mark == cluster.owner.mark => Origin::Ours,
                None if is_inherited(cluster, balancer, (frontend, link), keeper) => Origin::Inherited,
                _ => Origin::Foreign,
            };
            let keeper = keeper.filter(|_| origin != Origin::Foreign);
            Self {
                id,
                body: &link.properties,
                balancer,
                place: (balancer.id.clone(), frontend.clone()),
                origin,
                keeper,
            }
        })
    }

    pub fn is_kept_by(&self, service: &ManagedService) -> bool {
        self.keeper.is_some_and(|keeper| keeper.name_prefix == service.name_prefix)
    }

    /// Whether the Service has used it, or may have.
    pub fn concerns(&self, service: &ManagedService) -> bool {
        has_used(service, self.id, self.balancer, &self.place.1)
    }
}

fn has_used(service: &ManagedService, link: &Id, balancer: &Balancer, frontend: &Key) -> bool {
    service.records.links.contains(link)
        || balancer.published_by(service).any(|published| published == frontend)
        || balancer.used_by(&service.name_prefix).contains(frontend)
}

/// If its keeper is none of ours, the rules on the frontend tell whether the old controller still serves anyone there.
fn is_inherited(
    cluster: &Cluster,
    balancer: &Balancer,
    (frontend, link): (&Key, &Resource<PrivateLink>),
    keeper: Option<&ManagedService>,
) -> bool {
    link.tag(CLUSTER_TAG).is_some_and(|name| name.eq_ignore_ascii_case(&cluster.site.cluster_name))
        && link.tag(SERVICE_TAG).is_some()
        && link.properties.frontends.len() == 1
        && balancer.name_prefixes.contains_key(frontend)
        && (keeper.is_some() || balancer.foreign_listeners().all(|(_, rule)| rule.frontend != *frontend))
}
