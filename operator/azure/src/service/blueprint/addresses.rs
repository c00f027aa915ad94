//! Public IPs: which one a Service uses, what it asks of it, and which of ours are no longer needed.

use std::collections::{BTreeMap, BTreeSet};

use super::balancer::Balancer;
use super::builder::Builder;
use crate::resources::{DnsSettings, Family, IpTag, PublicIp, Resource, Sku, State};
use crate::service::cluster::Cluster;
use crate::service::managed::ManagedService;
use crate::service::named::{FoundIp, NamedIp, why_unusable};
use crate::service::names::{CLUSTER_TAG, NamePrefix, OWNER_TAG};
use crate::service::snapshot::Snapshot;
use crate::service::spec::public_ip::IpSettings;
use crate::{Id, Problem, Reason};

/// cloud-provider-azure's, which other tools look for.
const SERVICE_TAG: &str = "k8s-azure-service";

/// What the Services that use one public IP ask of it.
#[derive(Default)]
struct Request {
    users: BTreeSet<NamePrefix>,
    /// The rest of the body, if the public IP has to be created.
    creation: Option<Resource<PublicIp>>,
    /// Empty for none.
    label: Option<String>,
    tags: BTreeMap<String, String>,
}

pub struct Addresses<'a> {
    /// By the Service that each was made for.
    ours: BTreeMap<NamePrefix, Vec<FoundIp<'a>>>,
    requests: BTreeMap<Id, Request>,
}

impl<'a> Addresses<'a> {
    pub fn new(cluster: &Cluster, snapshot: &'a Snapshot) -> Self {
        let mut ours: BTreeMap<NamePrefix, Vec<_>> = BTreeMap::new();
        for (id, ip) in snapshot.resources.all::<PublicIp>() {
            let Some(name_prefix) = NamePrefix::within(id.name()) else { continue };
            // The Service that it was made for may have gone, and left it to one that shared the address.
            let is_heir = |service: &ManagedService| !service.has_class && publishes(service, ip) && lists(ip, service);
            let is_inherited = listed_services(ip).is_some()
                && (cluster.services.contains_key(&name_prefix)
                    || ip.tag(OWNER_TAG).is_none() && cluster.services.values().any(is_heir));
            if is_inherited || ip.tag(OWNER_TAG) == Some(&cluster.owner.mark) {
                ours.entry(name_prefix).or_default().push((id, ip));
            }
        }
        Self { ours, requests: BTreeMap::new() }
    }

    /// The public IP that the Service names, or else its own, which need not exist yet.
    pub fn choose(
        &self,
        builder: &Builder,
        service: &ManagedService,
        settings: &IpSettings,
        family: Family,
    ) -> Result<Id, Problem> {
        let (group, prefix) = (&settings.group, settings.prefixes.get(&family));
        if let Some(problem) = builder.snapshot.unread_groups.get(group) {
            return Err(problem.clone());
        }
        let is_from_prefix = |ip: &PublicIp| ip.prefix.as_ref().and_then(Id::of).as_ref() == prefix;
        let (id, ip) = if let Some((group, named)) = NamedIp::by(service, family) {
            let (id, ip) = named.find(builder.snapshot, group, family)?;
            if let Some(cause) = why_unusable((id, ip), family, builder.cluster.site) {
                return Err(Problem::new(Reason::AddressUnavailable, format!("{cause} Name another public IP.")));
            }
            (id, ip)
        } else {
            let mut own = self.ours.get(&service.name_prefix).into_iter().flatten();
            match own.find(|(id, ip)| {
                id.group() == *group && ip.properties.family() == family && is_from_prefix(&ip.properties)
            }) {
                Some(own) => *own,
                None => return Ok(builder.cluster.own_ip(service, group, family, prefix)),
            }
        };
        self.check(id, &ip.properties, settings, prefix.is_none() || is_from_prefix(&ip.properties))
            .map(|()| id.clone())
    }

    fn check(&self, id: &Id, ip: &PublicIp, settings: &IpSettings, prefix_fits: bool) -> Result<(), Problem> {
        let ip_tags: BTreeSet<&IpTag> = ip.ip_tags.iter().flatten().collect();
        if !prefix_fits || settings.ip_tags.as_ref().is_some_and(|wanted| BTreeSet::from_iter(wanted) != ip_tags) {
            return Err(Problem::unsupported(format!(
                "The {id} has another prefix or other IP tags than the annotations ask for, and those cannot change \
                 without a new address. Undo the edit, or create the Service again."
            )));
        }
        match (self.requests.get(id).and_then(|request| request.label.as_ref()), &settings.label) {
            (Some(theirs), Some(ours)) if theirs != ours => Err(Problem::new(
                Reason::Conflict,
                format!("An older Service gives the {id} the DNS label {theirs:?}. Set the label on one Service only."),
            )),
            _ => Ok(()),
        }
    }

    pub fn request(
        &mut self,
        builder: &Builder,
        service: &ManagedService,
        settings: &IpSettings,
        family: Family,
        id: Id,
    ) {
        let creation = (!builder.found.contains(&id)).then(|| new_ip(builder, settings, family));
        let request = self.requests.entry(id).or_default();
        request.users.insert(service.name_prefix.clone());
        request.creation = creation;
        request.label = request.label.take().or_else(|| settings.label.clone());
        for (key, value) in &settings.tags {
            request.tags.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }

    pub fn ask(&self, builder: &mut Builder) {
        for (id, request) in &self.requests {
            if builder.ask(id, &self.body(builder, id, request)) {
                for user in &request.users {
                    builder.notes(user).needs.insert(id.clone());
                }
            }
        }
        // One that has failed blocks every write to its load balancer, even while its Service is refused.
        for (id, ip) in self.ours.values().flatten().filter(|(id, _)| !self.requests.contains_key(id)) {
            if builder.state(id) == State::Failed && ip.properties.ip_configuration.is_some() {
                builder.ask(id, &self.body(builder, id, &Request::default()));
            }
        }
    }

    /// A user's public IP gets only what an annotation asks for.
    fn body(&self, builder: &Builder, id: &Id, request: &Request) -> Resource<PublicIp> {
        let mut body = request.creation.clone().unwrap_or_default();
        let asked = request.tags.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        let name_prefix = NamePrefix::within(id.name());
        let made_for_it = name_prefix.as_ref().and_then(|name_prefix| self.ours.get(name_prefix));
        let own = made_for_it.into_iter().flatten().find(|(own, _)| *own == id);
        body.tags = Some(if own.is_some() || request.creation.is_some() {
            let cluster = builder.cluster;
            let maker = name_prefix
                .and_then(|name_prefix| cluster.services.get(&name_prefix))
                // cloud-provider-azure adds its own Services that share the address.
                .filter(|service| own.is_none_or(|(_, ip)| ip.tag(SERVICE_TAG).is_none() || !lists(ip, service)))
                .map(|service| (SERVICE_TAG, &service.title));
            let marks = [(OWNER_TAG, &cluster.owner.mark), (CLUSTER_TAG, &cluster.site.cluster_name)];
            builder.tags(id, asked.chain(marks.into_iter().chain(maker).map(|(k, v)| (k.to_owned(), Some(v.clone())))))
        } else {
            builder.only_tags(id, asked)
        });
        let found = builder.found.get::<PublicIp>(id).and_then(|ip| ip.properties.dns_settings.clone());
        body.properties.dns_settings = match request.label.as_deref() {
            None => found,
            Some(label) if self.is_passing_on(label, request) => found,
            Some("") => None,
            Some(label) => {
                Some(DnsSettings { domain_name_label: Some(label.to_owned()), fqdn: None, ..found.unwrap_or_default() })
            }
        };
        body
    }

    /// Whether the label is still on a public IP that one of the users is leaving. Azure allows it once.
    fn is_passing_on(&self, label: &str, request: &Request) -> bool {
        let own = request.users.iter().filter_map(|user| self.ours.get(user)).flatten();
        let mut old = own.filter(|(id, _)| !self.requests.contains_key(id));
        !label.is_empty()
            && old.any(|(_, ip)| ip.properties.label().is_some_and(|held| held.eq_ignore_ascii_case(label)))
    }

    /// Discards our public IPs that no one wants. `is_stuck` tells those that stay attached to something.
    pub fn release(
        &self,
        builder: &mut Builder,
        keeps: impl Fn(&NamePrefix) -> bool,
        is_stuck: impl Fn(&PublicIp) -> bool,
    ) {
        for (name_prefix, ips) in &self.ours {
            for (id, ip) in ips.iter().filter(|(id, _)| !self.requests.contains_key(id)) {
                if keeps(name_prefix) {
                    // It goes in a later pass, once the Service's new address is published.
                    if !builder.is_on_hold(name_prefix) {
                        builder.notes(name_prefix).leftovers.insert((*id).clone());
                    }
                    continue;
                }
                let had_it = |service: &&ManagedService| publishes(service, ip);
                let services = &builder.cluster.services;
                let sharers = || services.values().filter(|_| !services.contains_key(name_prefix)).filter(had_it);
                if sharers().any(|sharer| !sharer.is_leaving() && builder.is_on_hold(&sharer.name_prefix)) {
                    continue;
                }
                if is_stuck(&ip.properties) {
                    builder
                        .notes(name_prefix)
                        .remarks
                        .push(format!("The {id} is left standing, since something else uses it."));
                    continue;
                }
                builder.discard(id);
                builder.notes(name_prefix).leftovers.insert((*id).clone());
                // The last to leave a shared address waits for it, although it was made for a Service that has gone.
                for service in sharers() {
                    builder.notes(&service.name_prefix).leftovers.insert((*id).clone());
                }
            }
        }
    }
}

/// cloud-provider-azure's list of the Services that use a public IP. A user's has none.
fn listed_services(ip: &Resource<PublicIp>) -> Option<&str> {
    ip.tag(SERVICE_TAG).or(ip.tag("service"))
}

fn lists(ip: &Resource<PublicIp>, service: &ManagedService) -> bool {
    listed_services(ip).unwrap_or_default().split(',').any(|title| title.trim() == service.title)
}

fn publishes(service: &ManagedService, ip: &Resource<PublicIp>) -> bool {
    ip.properties.address().is_some_and(|address| service.published.contains(&address))
}

/// Azure refuses a write to a load balancer or its pools while one of its public IPs is changing.
pub fn write_attached_ips_first(builder: &mut Builder, public: &Balancer) {
    let attached = public.frontends.values().filter_map(|frontend| Id::of(frontend.properties.public_ip.as_ref()?));
    let changing: Vec<Id> = attached.filter(|ip| builder.wanted.body(ip).is_some()).collect();
    let writes = builder.wanted.ids().filter(|id| *id == public.id || id.container().as_ref() == Some(public.id));
    for id in writes.cloned().collect::<Vec<_>>() {
        builder.wanted.require(&id, changing.iter().cloned());
    }
}

/// The fields of a new public IP that never change.
fn new_ip(builder: &Builder, settings: &IpSettings, family: Family) -> Resource<PublicIp> {
    let prefix = settings.prefixes.get(&family);
    let properties = PublicIp {
        allocation_method: Some("Static".to_owned()),
        version: Some(family.to_string()),
        prefix: prefix.map(Id::reference),
        ip_tags: settings.ip_tags.clone(),
        ..PublicIp::default()
    };
    // Azure refuses an address whose zones are not its prefix's.
    let zones = prefix.map_or_else(|| builder.cluster.zones(), |prefix| builder.found.common(prefix)?.zones.clone());
    let location = Some(builder.cluster.site.location.clone());
    Resource { location, sku: Some(Sku::standard()), zones, ..Resource::new(properties) }
}
