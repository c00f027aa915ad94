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
    // What a pass has updated was read back as it is, without the mark that the survey lent it.
    let is_ours = |(id, body): &(&Id, &Value)| mark.is_on(body) || record.adopted.covers(id, body);
    let ours = || resources.entries().filter(is_ours);
    let balancer = |scheme, kind| {
        let id = layout.balancer(scheme, kind);
        self_link(
            resources.json(&id).filter(|body| is_ours(&(&id, body)) || layout.borrowed_address(scheme) == Some(&id))?,
        )
    };
    let group = |(id, body): (&Id, &Value)| match (id.kind, &id.scope) {
        (Kind::Group, Scope::Zone(zone)) => Some((zone.clone(), self_link(body)?)),
        _ => None,
    };
    let firewall_rules = ours().filter(|(id, _)| id.kind == Kind::Firewall);

    ours().next()?;
    Some(NetworkStatus {
        self_link: resources.json(&layout.location.network()).and_then(self_link),
        router: resources.json(&layout.router()).and_then(self_link),
        firewall_rules: firewall_rules.filter_map(|(id, body)| Some((id.name.clone(), self_link(body)?))).collect(),
        api_server_instance_groups: ours().filter_map(group).collect(),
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
