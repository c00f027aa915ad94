//! Changes to load balancers that are in service: moving a named endpoint to the other one, and the order of the work.

use std::borrow::Cow;

use plimsoll_engine::Wanted;

use super::{Endpoint, Settings, Survey, endpoint};
use crate::kinds::backend_service::Backend;
use crate::kinds::{Address, BackendService, DnsRecords, ForwardingRule};
use crate::{Bodies, Id, Kind, Problem};

/// The settings with a published DNS name moved off a load balancer that the spec drops. The other one must listen
/// already, or the user could not have pointed the name at it. If we point the name, it is left unpublished until then.
pub(super) fn hand_over<'a>(settings: &'a Settings, survey: &Survey) -> Result<Cow<'a, Settings>, Problem> {
    let Some(published) =
        settings.record.endpoint.as_ref().filter(|it| !it.stays_under(settings.schemes, settings.layout.regional))
    else {
        return Ok(Cow::Borrowed(settings));
    };
    let mut moved = settings.clone();
    moved.record.endpoint = None;
    if let Some(frontend) = &mut moved.frontend {
        let rule = survey.read::<ForwardingRule>(&settings.layout.balancer_id(frontend.side, Kind::ForwardingRule));
        let rule = rule.filter(|rule| settings.mark.is_on(rule) && rule.listens_on(frontend.port));
        let Some(ip) = rule.and_then(|rule| rule.ip()) else {
            if can_move_the_name(settings, survey, published) {
                return Ok(Cow::Owned(moved));
            }
            let fix = if frontend.side == published.side {
                format!(
                    "Set spec.loadBalancer.loadBalancerType to {}, and first put the name in spec.loadBalancer.dns",
                    published.types()
                )
            } else {
                let is_regional = published.regional.or(settings.layout.regional).is_some();
                format!(
                    "Set spec.loadBalancer.loadBalancerType to {}InternalExternal, point the name at the {} IP in \
                     status.loadBalancers, and only then set {}",
                    if is_regional { "Regional" } else { "" },
                    frontend.side,
                    settings.load_balancer_type
                )
            };
            return Err(endpoint::locked(published, &fix));
        };
        frontend.address = Some(ip);
        moved.record.endpoint = Some(frontend.at(ip));
        moved.internal_ip = frontend.internal_ip(settings.internal.ip_address.as_deref())?;
    }
    Ok(Cow::Owned(moved))
}

/// The old side then stays untouched, so it must already be able to share its groups with the new one.
fn can_move_the_name(settings: &Settings, survey: &Survey, published: &Endpoint) -> bool {
    let Settings { mark, dns, .. } = settings;
    let has_the_ip = |found: &DnsRecords| found.addresses().any(|ip| ip == published.address);
    let binds_groups = |found: &BackendService| found.backends.iter().any(Backend::balances_by_utilization);
    !dns.records.is_empty()
        && survey.marked(mark).any(|(_, found)| has_the_ip(&found))
        && !survey.marked(mark).any(|(_, found)| binds_groups(&found))
}

/// Adds the prerequisites that no reference between resources shows.
pub(super) fn order(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) {
    let of_kind = |kind| wanted.ids().filter(|id| id.kind == kind).cloned().collect::<Vec<_>>();
    let [services, rules, addresses] = [Kind::BackendService, Kind::ForwardingRule, Kind::Address].map(of_kind);

    for (id, found) in survey.ours(&settings.mark) {
        let is_leaving = !wanted.contains(id);
        let loses_its_side = || {
            let side = survey.side_of(id);
            !settings.has_load_balancer(side) || settings.layout.balancer_id(side, id.kind).scope != id.scope
        };
        match id.kind {
            // A group in this mode can serve no backend service in another.
            Kind::BackendService
                if BackendService::from_json(found).backends.iter().any(Backend::balances_by_utilization) =>
            {
                for new in services.iter().filter(|other| survey.get(other).is_none()) {
                    wanted.postpone(new, [id.clone()]);
                }
            }
            // An external IP cannot be had back, so a side goes only once the other is complete.
            Kind::ForwardingRule if is_leaving && loses_its_side() => wanted.postpone(id, rules.clone()),
            // A rule or an address under a new name may need the port or the IP of the old one.
            Kind::ForwardingRule if is_leaving => {
                for new in rules.iter().filter(|other| other.scope == id.scope && survey.get(other).is_none()) {
                    wanted.postpone(new, [id.clone()]);
                }
            }
            Kind::Address if is_leaving => {
                let ip = Address::from_json(found).address;
                let has_its_ip = |new: &&Id| wanted.read::<Address>(new).is_some_and(|body| body.address == ip);
                if let Some(new) = addresses.iter().find(has_its_ip) {
                    wanted.postpone(new, [id.clone()]);
                }
            }
            _ => {}
        }
    }
}
