//! The records that a Service needs before the plan runs.

use std::collections::BTreeSet;

use super::balancer::Balancer;
use super::builder::Builder;
use crate::resources::{Protocol, State};
use crate::service::managed::ManagedService;
use crate::service::records::{IP_GROUPS, Record, asked_ports, is_needed, link_record, port_record, written_to};
use crate::{Group, Id};

pub fn due_records(builder: &Builder, internal: &Balancer, service: &ManagedService) -> Vec<Record> {
    let all = [
        ip_groups(builder, service),
        changed_documents(builder, service),
        internal_ports(builder, internal, service),
        links(builder, service),
    ];
    all.into_iter().flatten().collect()
}

/// An entry stays until its link is seen to be gone, or to be no concern of the Service's.
fn links(builder: &Builder, service: &ManagedService) -> Option<Record> {
    let mut links = builder.notes.get(&service.name_prefix).map(|notes| notes.links.clone()).unwrap_or_default();
    if builder.is_on_hold(&service.name_prefix) || service.is_leaving() {
        links.extend(service.records.links.iter().cloned());
    }
    link_record(&service.records, &links)
}

fn internal_ports(builder: &Builder, internal: &Balancer, service: &ManagedService) -> Option<Record> {
    let mut ports = BTreeSet::new();
    for (_, rule) in internal.listeners_of(&service.name_prefix) {
        let protocols = Protocol::FILTERED.into_iter().filter(|protocol| rule.carries(*protocol));
        ports.extend(protocols.map(|protocol| (protocol, *rule.ports.start())));
    }
    if builder.is_served(service) {
        ports.extend(asked_ports(&service.access));
    }
    // Nothing is gained by telling a Service that leaves of each port that it loses.
    if builder.may_hide(internal.id, service) || service.is_leaving() {
        ports.extend(&service.records.internal_ports);
    }
    port_record(&service.records, &ports)
}

fn ip_groups(builder: &Builder, service: &ManagedService) -> Option<Record> {
    let (group, known) = (&service.ip_settings()?.group, &service.records.ip_groups);
    let is_known = *group == builder.cluster.site.ip_group || known.contains(group);
    let names = || known.iter().chain([group]).map(Group::name).collect::<Vec<_>>().join(",");
    (!builder.is_on_hold(&service.name_prefix) && !is_known).then(|| (IP_GROUPS, names()))
}

fn changed_documents(builder: &Builder, service: &ManagedService) -> Option<Record> {
    let (site, name_prefix, records) = (builder.cluster.site, &service.name_prefix, &service.records);
    let is_served = builder.is_served(service);
    let is_at_rest =
        is_served && builder.notes.get(name_prefix).is_none_or(|n| n.needs.is_empty() && n.leftovers.is_empty());
    let is_wanted = |id: &Id| {
        let is_sent = builder.affected.get(id).is_some_and(|name_prefixes| name_prefixes.contains(name_prefix));
        // A sound document hides nothing, so an earlier write to it needs no record.
        let stays = records.may_be_in(id) && (!is_at_rest || builder.state(id) != State::Succeeded);
        is_sent || stays || is_served && is_needed(id, &service.access, site)
    };
    let differs = site.shared_documents().into_iter().any(|id| is_wanted(id) != records.may_be_in(id));
    differs.then(|| written_to(site, is_wanted))
}
