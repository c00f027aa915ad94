//! The endpoint groups, backend service and forwarding rules.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::Wanted;
use plimsoll_service::{Affinity, Protocol, Side};
use serde_json::{Value, json};

use super::settings::PREMIUM;
use super::{Settings, Survey, address};
use crate::kinds::BackendService;
use crate::{Bodies, Id, Kind, items};

const MAX_LISTED_PORTS: usize = 5;
const TCP_DRAINING_SECONDS: u32 = 30;
/// Compute's default. A passthrough makes no use of it.
const TIMEOUT_SECONDS: u32 = 30;

pub(super) fn group_body(settings: &Settings<'_>) -> Value {
    json!({
        "description": settings.layout.mark.to_string(),
        "networkEndpointType": "GCE_VM_IP",
        "network": settings.layout.site.network_id().link(),
        "subnetwork": settings.node_subnet().link(),
    })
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
    let backends = groups.iter().map(|group| json!({"group": group.link(), "balancingMode": "CONNECTION"}));
    let mut body = json!({
        "description": layout.mark.to_string(),
        "loadBalancingScheme": settings.scheme(),
        "protocol": protocol.map_or_else(|| "UNSPECIFIED".to_owned(), |protocol| protocol.to_string()),
        "backends": backends.chain(foreign_backends(&id, settings, survey)).collect::<Value>(),
        "healthChecks": [check.link()],
        "sessionAffinity": if request.affinity == Affinity::ClientIp { "CLIENT_IP" } else { "NONE" },
        "connectionDraining": {"drainingTimeoutSec": if protocol == Some(Protocol::Tcp) { TCP_DRAINING_SECONDS } else { 0 }},
        "timeoutSec": TIMEOUT_SECONDS,
    });
    if *side == Side::Internal {
        body["network"] = layout.site.network_id().link().into();
    }
    let attached = survey.resources.read::<BackendService>(&id).unwrap_or_default().backends;
    let owned = attached.iter().filter_map(|backend| backend.group.id()).filter(|group| layout.could_name(group));
    wanted.manage(id.clone(), body).own(BackendService::BACKENDS, owned.map(|group| group.link()));
    id
}

/// The groups that others have attached. They follow a change of protocol, but are never put on another side.
fn foreign_backends(service: &Id, settings: &Settings<'_>, survey: &Survey) -> Vec<Value> {
    let layout = &settings.layout;
    let on_this_side = survey
        .ours(&layout.mark)
        .filter(|(id, body)| id.kind == Kind::BackendService && body["loadBalancingScheme"] == settings.scheme());
    let Some((_, found)) = on_this_side.max_by_key(|(id, _)| *id == service) else { return Vec::new() };
    let is_ours = |backend: &Value| Id::from_link(&backend["group"]).is_some_and(|group| layout.could_name(&group));
    items(&found["backends"]).iter().filter(|backend| !is_ours(backend)).cloned().collect()
}

/// Where a rule takes more ports than the Service has, the firewall keeps the others shut.
pub(super) fn forwarding_rules(settings: &Settings<'_>, service: &Id, address: &Value) -> BTreeMap<Id, Value> {
    let Settings { layout, side, request, .. } = settings;
    let rule = |(protocol, ports): (&Protocol, &BTreeSet<u16>)| {
        let mut body = json!({
            "description": layout.mark.to_string(),
            "loadBalancingScheme": settings.scheme(),
            "IPProtocol": protocol.to_string(),
            "backendService": service.link(),
        });
        let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
        match (side, &ports[..]) {
            (Side::Internal, _) if settings.only_protocol().is_none() => {
                body["IPProtocol"] = "L3_DEFAULT".into();
                body["allPorts"] = true.into();
            }
            (Side::External, [first, .., last]) if ports.len() > MAX_LISTED_PORTS => {
                body["portRange"] = format!("{first}-{last}").into();
            }
            _ if ports.len() > MAX_LISTED_PORTS => body["allPorts"] = true.into(),
            _ => body["ports"] = json!(ports),
        }
        if *side == Side::Internal {
            body["network"] = layout.site.network_id().link().into();
            body["subnetwork"] = address["subnetwork"].clone();
            body["allowGlobalAccess"] = settings.global_access.into();
            body["networkTier"] = PREMIUM.into();
        } else {
            body["networkTier"] = address::tier(address).into();
        }
        (layout.rule(*side, *protocol), body)
    };
    request.ports.iter().map(rule).collect()
}
