//! The existing resources that a Service or `azure.json` names, and where Azure shows those that are not in their place.

use std::net::IpAddr;

use super::managed::ManagedService;
use super::snapshot::Snapshot;
use super::spec::annotations::PREFIX;
use super::spec::public_ip::GROUP;
use super::spec::settings::Place;
use crate::resources::{Family, Network, PublicIp, Resource};
use crate::{Documents, Group, Id, Kind, Problem, Reason, Site};

/// An existing public IP, as a Service names it.
#[derive(Clone, Copy)]
pub enum NamedIp<'a> {
    Name(&'a str),
    Address(IpAddr),
}

pub type FoundIp<'a> = (&'a Id, &'a Resource<PublicIp>);

impl<'a> NamedIp<'a> {
    pub fn by(service: &'a ManagedService, family: Family) -> Option<(&'a Group, Self)> {
        let (settings, public) = (service.settings()?, service.ip_settings()?);
        let name = public.names.get(&family).map(|name| Self::Name(name));
        Some((&public.group, name.or_else(|| settings.fixed_ips.get(&family).copied().map(Self::Address))?))
    }

    /// The first match, in `group` if there is one.
    fn among<'s>(self, all: &'s Documents, group: Option<&Group>) -> Option<FoundIp<'s>> {
        let matches = |id: &Id, ip: &PublicIp| match self {
            Self::Name(name) => id.name().eq_ignore_ascii_case(name),
            Self::Address(address) => ip.address() == Some(address),
        };
        all.all::<PublicIp>().find(|(id, ip)| matches(id, &ip.properties) && group.is_none_or(|g| id.group() == *g))
    }

    pub fn find<'s>(self, snapshot: &'s Snapshot, group: &Group, family: Family) -> Result<FoundIp<'s>, Problem> {
        self.among(&snapshot.resources, Some(group)).ok_or_else(|| {
            // One that cannot be read may be the very one.
            let mut unread = snapshot.resources.unread.iter();
            if let Some((_, problem)) = unread.find(|(id, _)| id.kind == Kind::PublicIp && id.group() == *group) {
                return problem.clone();
            }
            let what = match self {
                Self::Name(name) => format!("{family} public IP {name}"),
                Self::Address(address) => format!("public IP with the address {address}"),
            };
            let advice = match self.among(&snapshot.elsewhere, None).filter(|(id, _)| id.group() != *group) {
                Some((id, _)) => format!("The {id} is in {}. Name that group in {PREFIX}{GROUP}.", id.group().name()),
                None => "Create it, or correct the Service.".to_owned(),
            };
            Problem::new(
                Reason::AddressUnavailable,
                format!("The resource group {} has no {what}. {advice}", group.name()),
            )
        })
    }
}

pub fn named_ips_are_missing(snapshot: &Snapshot, service: &ManagedService) -> bool {
    let mut named = service.families.iter().filter_map(|family| NamedIp::by(service, *family));
    named.any(|(group, named)| named.among(&snapshot.resources, Some(group)).is_none())
}

/// Why the cluster's load balancer cannot use a public IP.
pub fn why_unusable((id, ip): FoundIp, family: Family, site: &Site) -> Option<String> {
    let sku = ip.sku.clone().unwrap_or_default();
    let holder = ip.properties.ip_configuration.as_ref().and_then(Id::of);
    if ip.properties.family() != family {
        Some(format!("The {id} is {}, not {family}.", ip.properties.family()))
    } else if sku.name.eq_ignore_ascii_case("Basic") {
        Some(format!("The {id} has the SKU Basic, and the load balancer needs Standard."))
    } else if let Some(tier) = sku.tier.filter(|tier| !tier.eq_ignore_ascii_case("Regional")) {
        Some(format!("The {id} has the tier {tier}, and the load balancer needs Regional."))
    } else if let Some(holder) = holder.filter(|holder| *holder != site.public_balancer) {
        Some(format!("The {holder} in the resource group {} holds the {id}.", holder.group().name()))
    } else {
        other_region(id, ip, site)
    }
}

/// What a Service relies on besides public IPs. The network is not read until Azure has missed something.
pub fn relied_on<'a>(service: &'a ManagedService, site: &'a Site) -> Vec<&'a Id> {
    if service.settings().is_none() {
        return Vec::new();
    }
    let mut named: Vec<&Id> = service.lacks_a_resource.then_some(&site.network).into_iter().collect();
    named.extend(service.access.clients.need_rules(service.access.side).then_some(&site.security_group));
    named.extend(service.ip_settings().into_iter().flat_map(|public| public.prefixes.values()));
    named
}

/// Sentences to add to a message that says that something was not found.
pub fn hints(snapshot: &Snapshot, service: &ManagedService, site: &Site) -> Vec<String> {
    let hint = |id: &Id| {
        let Some(seen) = [&snapshot.resources, &snapshot.elsewhere].into_iter().find(|seen| seen.contains(id)) else {
            let is_namesake = |other: &&Id| other.kind == id.kind && other.name().eq_ignore_ascii_case(id.name());
            let group = snapshot.elsewhere.ids().find(is_namesake)?.group();
            return Some(format!("The {id} is in the resource group {}, not {}.", group.name(), id.group().name()));
        };
        other_region(id, seen.common(id)?, site).or_else(|| missing_subnet(id, &seen.get(id)?.properties, service))
    };
    relied_on(service, site).into_iter().filter_map(hint).collect()
}

fn other_region<P>(id: &Id, found: &Resource<P>, site: &Site) -> Option<String> {
    let region = found.location.as_ref()?.to_lowercase().replace(' ', "");
    (region != site.location).then(|| format!("The {id} is in {region}, and the cluster is in {}.", site.location))
}

fn missing_subnet(id: &Id, network: &Network, service: &ManagedService) -> Option<String> {
    let Place::Subnet(name) = &service.settings()?.place else { return None };
    let names = || network.subnets.iter().map(|subnet| subnet.name.as_str());
    let is_missing = !names().any(|subnet| subnet.eq_ignore_ascii_case(name));
    is_missing
        .then(|| format!("The {id} has no subnet {name}; it has {}.", names().take(20).collect::<Vec<_>>().join(", ")))
}
