//! The endpoint groups, backend service and forwarding rules.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::Wanted;
use plimsoll_service::{Affinity, IpFamily, Protocol, Side};

use super::address::{self, Frontend, IPV6, IPV6_PREFIX_LENGTH};
use super::address_users;
use super::settings::{PREMIUM, Settings};
use super::survey::Survey;
use crate::kinds::backend_service::{Backend, ConnectionDraining};
use crate::kinds::{BackendService, EndpointGroup, ForwardingRule};
use crate::{Bodies, Id, Problem};

const MAX_LISTED_PORTS: usize = 5;
const TCP_DRAINING_SECONDS: i64 = 30;
/// Compute's default. A passthrough makes no use of it.
const TIMEOUT_SECONDS: i64 = 30;

pub(super) fn endpoint_group(settings: &Settings<'_>, subnet: &Id) -> EndpointGroup {
    EndpointGroup {
        description: settings.layout.mark.to_string(),
        network_endpoint_type: "GCE_VM_IP".into(),
        network: settings.layout.site.network_id().into(),
        subnetwork: subnet.into(),
        ..EndpointGroup::default()
    }
}

pub(super) fn add_backend_service(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    groups: impl Iterator<Item = Id>,
    check: &Id,
) -> Id {
    let Settings { layout, side, request, .. } = settings;
    let protocol = settings.only_protocol();
    let id = layout.backend_service(*side, protocol);
    let backends = groups.map(|group| Backend::new(group.into(), Backend::CONNECTION));
    let draining = if protocol == Some(Protocol::Tcp) { TCP_DRAINING_SECONDS } else { 0 };
    let mut service = BackendService {
        description: layout.mark.to_string(),
        load_balancing_scheme: settings.scheme(),
        protocol: protocol.map_or_else(|| "UNSPECIFIED".to_owned(), |protocol| protocol.to_string()),
        backends: backends.chain(foreign_backends(&id, settings, survey)).collect(),
        health_checks: vec![check.into()],
        session_affinity: if request.affinity == Affinity::ClientIp { "CLIENT_IP" } else { "NONE" }.into(),
        locality_lb_policy: settings.weighting.unwrap_or_default().into(),
        connection_draining: ConnectionDraining { draining_timeout_sec: Some(draining) },
        timeout_sec: Some(TIMEOUT_SECONDS),
        ..BackendService::default()
    };
    if *side == Side::Internal {
        service.network = layout.site.network_id().into();
    }
    let attached = survey.resources.read::<BackendService>(&id).unwrap_or_default().backends;
    let owned = attached.iter().filter_map(|backend| backend.group.id()).filter(|group| layout.could_name(group));
    wanted.manage(id.clone(), service.into()).own(BackendService::BACKENDS, owned.map(|group| group.link()));
    id
}

/// The groups that others have attached. They follow a change of protocol, but are never put on another side.
fn foreign_backends(service: &Id, settings: &Settings<'_>, survey: &Survey) -> Vec<Backend> {
    let layout = &settings.layout;
    let ours = survey.resources.marked::<BackendService>(&layout.mark).filter(|(id, _)| layout.could_name(id));
    let on_this_side = ours.filter(|(_, found)| found.load_balancing_scheme == settings.scheme());
    let Some((_, mut found)) = on_this_side.max_by_key(|(id, _)| *id == service) else { return Vec::new() };
    found.backends.retain(|backend| !backend.group.id().is_some_and(|group| layout.could_name(&group)));
    found.backends
}

pub(super) fn add_forwarding_rules(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    service: &Id,
    frontend: &Frontend,
) -> Result<(), Problem> {
    let rules = forwarding_rules(settings, service, frontend);
    address_users::check_room(frontend, &rules, &settings.layout, survey)?;
    for (id, rule) in rules {
        let node = wanted.manage(id.clone(), rule.into());
        if frontend.family == IpFamily::IPv6 {
            wanted.require(&id, [frontend.id.clone()]);
        } else if frontend.first_rule.is_none() {
            node.take(ForwardingRule::IP, frontend.ip());
        }
    }
    Ok(())
}

/// An external rule has to be given the whole range, and not the IP that its address shows. So until that is known,
/// the rule links to the address.
fn ipv6_of(Frontend { id, address, .. }: &Frontend) -> String {
    match address.ip_of_any_family() {
        Some(ip) if address.is_internal() => ip.to_string(),
        Some(ip) => format!("{ip}/{IPV6_PREFIX_LENGTH}"),
        None => id.link(),
    }
}

/// Where a rule takes more ports than the Service has, the firewall keeps the others shut.
fn forwarding_rules(settings: &Settings<'_>, service: &Id, frontend: &Frontend) -> BTreeMap<Id, ForwardingRule> {
    let (Settings { layout, side, request, .. }, Frontend { family, address, .. }) = (settings, frontend);
    let has_one_rule = settings.rules(*family).len() == 1;
    let rule = |(protocol, ports): (&Protocol, &BTreeSet<u16>)| {
        let mut rule = ForwardingRule {
            description: layout.mark.to_string(),
            load_balancing_scheme: settings.scheme(),
            protocol: protocol.to_string(),
            backend_service: service.into(),
            subnetwork: address.subnetwork.clone(),
            ..ForwardingRule::default()
        };
        let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
        match (side, &ports[..]) {
            _ if has_one_rule && settings.only_protocol().is_none() => {
                rule.protocol = "L3_DEFAULT".into();
                rule.all_ports = true;
            }
            (Side::External, [first, .., last]) if ports.len() > MAX_LISTED_PORTS => {
                rule.port_range = format!("{first}-{last}");
            }
            _ if ports.len() > MAX_LISTED_PORTS => rule.all_ports = true,
            _ => rule.ports = ports,
        }
        if *side == Side::Internal {
            rule.network = layout.site.network_id().into();
            rule.allow_global_access = Some(settings.global_access);
            rule.network_tier = PREMIUM.into();
        } else {
            rule.network_tier = address::tier(address).into();
        }
        if *family == IpFamily::IPv6 {
            rule.ip_version = IPV6.into();
            rule.ip_address = ipv6_of(frontend);
        }
        (layout.rule(*side, *family, *protocol), rule)
    };
    request.ports.iter().map(rule).collect()
}
