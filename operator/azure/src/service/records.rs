//! What is noted on a Service before the cloud is written to, so that a restart knows where to look.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use plimsoll_service::Side;

use super::Tenant;
use super::access::Access;
use super::annotations::Annotations;
use super::draft::Draft;
use super::ports::{Forwarding, Protocol};
use super::settings::Place;
use super::sheet::Sheet;
use super::tenant::{FINALIZER, has_finalizer, published};
use crate::id::is_name;
use crate::{Group, Id, Site, State};

/// The resource groups, besides the cluster's, in which the Service may have a public IP of ours.
const IP_GROUPS: &str = "plimsoll.dev/azure-ip-groups";
/// The shared documents that the Service uses, or to which a change for it was sent that may not be in force.
const WRITTEN_TO: &str = "plimsoll.dev/azure-written-to";
/// The ports for which the internal load balancer may have a rule in force, for a time when it cannot be read.
const INTERNAL_PORTS: &str = "plimsoll.dev/azure-internal-ports";
pub const RECORDS: [&str; 3] = [IP_GROUPS, WRITTEN_TO, INTERNAL_PORTS];
/// Stands for a rule that takes every port.
pub(super) const ALL_PORTS: u16 = 0;

/// An annotation and its value.
pub type Record = (&'static str, String);

#[derive(Clone, Debug)]
pub(super) struct Records {
    pub ip_groups: BTreeSet<Group>,
    /// None if the annotation is missing, so that it could be any.
    written_to: Option<BTreeSet<Id>>,
    pub internal_ports: BTreeSet<(Protocol, u16)>,
}

impl Records {
    pub fn of(service: &Service, site: &Site) -> Self {
        let list = |key| Some(service.metadata.annotations.as_ref()?.get(key)?.split(','));
        let groups = list(IP_GROUPS).into_iter().flatten().filter(|name| is_name(name));
        let named = |word| documents(site).into_iter().find(|(name, _)| *name == word).map(|(_, id)| id.clone());
        let port = |word: &str| {
            let (protocol, number) = word.split_once('/')?;
            Some((protocol.parse().ok()?, number.parse().ok()?))
        };
        Self {
            internal_ports: list(INTERNAL_PORTS).into_iter().flatten().filter_map(port).collect(),
            ip_groups: groups.map(|name| Group::new(&site.network_subscription, name)).collect(),
            written_to: list(WRITTEN_TO).and_then(|words| words.map(named).collect()),
        }
    }

    pub fn may_be_in(&self, document: &Id) -> bool {
        self.written_to.as_ref().is_none_or(|documents| documents.contains(document))
    }
}

/// What to save along with the finalizer of a Service that has had nothing yet. That spares a write later.
pub fn first_records(service: &Service, site: &Site) -> Vec<Record> {
    if has_finalizer(service, FINALIZER) || !published(service).is_empty() {
        return Vec::new();
    }
    let (access, _) = Access::read(service, &Annotations::of(service), site);
    let ports = port_record(&Records::of(service, site), &asked_ports(&access));
    ports.into_iter().chain([written_to(site, |id| is_needed(id, &access, site))]).collect()
}

/// The records that have to be saved before the plan runs.
pub(super) fn due(draft: &Draft, internal: &Sheet, tenant: &Tenant) -> Vec<Record> {
    let all = [ip_groups(draft, tenant), changed_documents(draft, tenant), internal_ports(draft, internal, tenant)];
    all.into_iter().flatten().collect()
}

fn internal_ports(draft: &Draft, internal: &Sheet, tenant: &Tenant) -> Option<Record> {
    let mut ports = BTreeSet::new();
    for (_, rule) in internal.listeners_of(&tenant.stem) {
        let protocols = Protocol::FILTERED.into_iter().filter(|protocol| rule.carries(*protocol));
        ports.extend(protocols.map(|protocol| (protocol, *rule.ports.start())));
    }
    if tenant.settings().is_some() && !draft.holds(&tenant.stem) {
        ports.extend(asked_ports(&tenant.access));
    }
    // Nothing is gained by telling a Service that leaves of each port that it loses.
    if draft.may_hide(internal.id, tenant) || tenant.is_leaving() {
        ports.extend(&tenant.records.internal_ports);
    }
    port_record(&tenant.records, &ports)
}

fn asked_ports(access: &Access) -> BTreeSet<(Protocol, u16)> {
    match (access.side, access.forwarding) {
        (Side::External, _) => BTreeSet::new(),
        (Side::Internal, Forwarding::AllPorts) => Protocol::FILTERED.map(|protocol| (protocol, ALL_PORTS)).into(),
        (Side::Internal, Forwarding::ListedPorts) => {
            access.ports.iter().map(|port| (port.protocol, port.number)).collect()
        }
    }
}

fn port_record(records: &Records, ports: &BTreeSet<(Protocol, u16)>) -> Option<Record> {
    let words = ports.iter().map(|(protocol, number)| format!("{protocol}/{number}").to_uppercase());
    (*ports != records.internal_ports).then(|| (INTERNAL_PORTS, words.collect::<Vec<_>>().join(",")))
}

fn ip_groups(draft: &Draft, tenant: &Tenant) -> Option<Record> {
    let Place::Public(settings) = &tenant.settings()?.place else { return None };
    let (group, known) = (&settings.group, &tenant.records.ip_groups);
    let is_known = *group == draft.cluster.site.ip_group || known.contains(group);
    let names = || known.iter().chain([group]).map(Group::name).collect::<Vec<_>>().join(",");
    (!draft.holds(&tenant.stem) && !is_known).then(|| (IP_GROUPS, names()))
}

fn changed_documents(draft: &Draft, tenant: &Tenant) -> Option<Record> {
    let (site, stem, records) = (draft.cluster.site, &tenant.stem, &tenant.records);
    let is_served = tenant.settings().is_some() && !draft.holds(stem);
    let is_at_rest = is_served && draft.notes.get(stem).is_none_or(|n| n.needs.is_empty() && n.leftovers.is_empty());
    let is_wanted = |id: &Id| {
        let is_sent = draft.affected.get(id).is_some_and(|stems| stems.contains(stem));
        // A sound document hides nothing, so an earlier write to it needs no record.
        let stays = records.may_be_in(id) && (!is_at_rest || draft.state(id) != State::Succeeded);
        is_sent || stays || is_served && is_needed(id, &tenant.access, site)
    };
    let differs = documents(site).iter().any(|(_, id)| is_wanted(id) != records.may_be_in(id));
    differs.then(|| written_to(site, is_wanted))
}

fn is_needed(document: &Id, access: &Access, site: &Site) -> bool {
    document == site.balancer(access.side) || *document == site.security_group && access.clients.need_rules(access.side)
}

fn written_to(site: &Site, is_among: impl Fn(&Id) -> bool) -> Record {
    let names: Vec<&str> = documents(site).into_iter().filter(|(_, id)| is_among(id)).map(|(name, _)| name).collect();
    (WRITTEN_TO, names.join(","))
}

fn documents(site: &Site) -> [(&'static str, &Id); 3] {
    [
        ("external", site.balancer(Side::External)),
        ("internal", site.balancer(Side::Internal)),
        ("security-group", &site.security_group),
    ]
}
