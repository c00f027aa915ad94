//! CAPG's `status.network`.

use plimsoll_crds::NetworkStatus;
use plimsoll_crds::Scheme::{External, Internal};
use serde_json::Value;

use super::Settings;
use crate::body::Common;
use crate::{Bodies, Id, Kind, Scope};

/// The links of a cluster's resources. There are none until something of its own exists, because a link freezes the
/// cluster's project, region and network.
pub fn links(settings: &Settings, resources: &impl Bodies) -> Option<NetworkStatus> {
    let Settings { layout, mark, record, .. } = settings;
    let self_link = |body: &Value| Some(Common::from_json(body).self_link).filter(|link| !link.is_empty());
    let any = |id: &Id| self_link(&*resources.json(id)?);
    // What a pass has updated was read back as it is, without the mark that the survey lent it.
    let ours = |id: &Id| resources.json(id).filter(|body| mark.is_on(&**body) || record.adopted.covers(id, body));
    let our_link = |id: &Id| self_link(&*ours(id)?);
    let balancer = |scheme, kind| {
        let id = layout.balancer_id(scheme, kind);
        if layout.borrowed_address(scheme) == Some(&id) { any(&id) } else { our_link(&id) }
    };
    let group = |id: &Id| match (id.kind, &id.scope) {
        (Kind::Group, Scope::Zone(zone)) => Some((zone.clone(), our_link(id)?)),
        _ => None,
    };
    let firewall_rules = resources.ids().filter(|id| id.kind == Kind::Firewall);

    resources.ids().find_map(ours)?;
    Some(NetworkStatus {
        self_link: any(&layout.location.network()),
        router: any(&layout.router()),
        firewall_rules: firewall_rules.filter_map(|id| Some((id.name.clone(), our_link(id)?))).collect(),
        api_server_instance_groups: resources.ids().filter_map(group).collect(),
        api_server_ip_address: balancer(External, Kind::Address),
        api_server_health_check: balancer(External, Kind::HealthCheck),
        api_server_backend_service: balancer(External, Kind::BackendService),
        api_server_target_proxy: balancer(External, Kind::TargetTcpProxy),
        api_server_forwarding_rule: balancer(External, Kind::ForwardingRule),
        api_internal_ip_address: balancer(Internal, Kind::Address),
        api_internal_health_check: balancer(Internal, Kind::HealthCheck),
        api_internal_backend_service: balancer(Internal, Kind::BackendService),
        api_internal_forwarding_rule: balancer(Internal, Kind::ForwardingRule),
    })
}
