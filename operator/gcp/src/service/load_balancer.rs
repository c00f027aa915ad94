//! The endpoint groups, backend service and forwarding rules.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::Wanted;
use plimsoll_service::{Affinity, Protocol, Side};

use super::address;
use super::settings::{PREMIUM, Settings};
use super::survey::Survey;
use crate::kinds::backend_service::{Backend, ConnectionDraining};
use crate::kinds::{Address, BackendService, EndpointGroup, ForwardingRule};
use crate::{Bodies, Id};

const MAX_LISTED_PORTS: usize = 5;
const TCP_DRAINING_SECONDS: i64 = 30;
/// Compute's default. A passthrough makes no use of it.
const TIMEOUT_SECONDS: i64 = 30;

pub(super) fn endpoint_group(settings: &Settings<'_>) -> EndpointGroup {
    EndpointGroup {
        description: settings.layout.mark.to_string(),
        network_endpoint_type: "GCE_VM_IP".into(),
        network: settings.layout.site.network_id().into(),
        subnetwork: settings.node_subnet().into(),
        ..EndpointGroup::default()
    }
}

pub(super) fn add_backend_service(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    groups: &BTreeSet<Id>,
    check: &Id,
) -> Id {
    let Settings { layout, side, request, .. } = settings;
    let protocol = settings.only_protocol();
    let id = layout.backend_service(*side, protocol);
    let backends = groups.iter().map(|group| Backend::new(group.into(), Backend::CONNECTION));
    let draining = if protocol == Some(Protocol::Tcp) { TCP_DRAINING_SECONDS } else { 0 };
    let mut service = BackendService {
        description: layout.mark.to_string(),
        load_balancing_scheme: settings.scheme(),
        protocol: protocol.map_or_else(|| "UNSPECIFIED".to_owned(), |protocol| protocol.to_string()),
        backends: backends.chain(foreign_backends(&id, settings, survey)).collect(),
        health_checks: vec![check.into()],
        session_affinity: if request.affinity == Affinity::ClientIp { "CLIENT_IP" } else { "NONE" }.into(),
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
    let ours = survey.marked::<BackendService>(&settings.layout.mark);
    let on_this_side = ours.filter(|(_, found)| found.load_balancing_scheme == settings.scheme());
    let Some((_, mut found)) = on_this_side.max_by_key(|(id, _)| *id == service) else { return Vec::new() };
    found.backends.retain(|backend| !backend.group.id().is_some_and(|group| settings.layout.could_name(&group)));
    found.backends
}

/// Where a rule takes more ports than the Service has, the firewall keeps the others shut.
pub(super) fn forwarding_rules(
    settings: &Settings<'_>,
    service: &Id,
    address: &Address,
) -> BTreeMap<Id, ForwardingRule> {
    let Settings { layout, side, request, .. } = settings;
    let rule = |(protocol, ports): (&Protocol, &BTreeSet<u16>)| {
        let mut rule = ForwardingRule {
            description: layout.mark.to_string(),
            load_balancing_scheme: settings.scheme(),
            protocol: protocol.to_string(),
            backend_service: service.into(),
            ..ForwardingRule::default()
        };
        let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
        match (side, &ports[..]) {
            (Side::Internal, _) if settings.only_protocol().is_none() => {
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
            rule.subnetwork = address.subnetwork.clone();
            rule.allow_global_access = Some(settings.global_access);
            rule.network_tier = PREMIUM.into();
        } else {
            rule.network_tier = address::tier(address).into();
        }
        (layout.rule(*side, *protocol), rule)
    };
    request.ports.iter().map(rule).collect()
}
