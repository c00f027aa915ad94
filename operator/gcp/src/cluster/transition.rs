//! Changes to load balancers that are in service: moving a named endpoint to the other one, and the order of the work.

use std::borrow::Cow;

use plimsoll_crds::Scheme;
use plimsoll_engine::Wanted;

use super::{Settings, Survey, endpoint};
use crate::kinds::backend_service::Backend;
use crate::kinds::{Address, BackendService, ForwardingRule};
use crate::{Bodies, Id, Kind, Problem, Scope};

/// The settings with a published DNS name moved off a load balancer that the spec drops. The other one must listen
/// already, or the user could not have pointed the name at it.
pub(super) fn hand_over<'a>(settings: &'a Settings, survey: &Survey) -> Result<Cow<'a, Settings>, Problem> {
    let Some(published) = settings.record.endpoint.as_ref().filter(|endpoint| !settings.has(endpoint.side)) else {
        return Ok(Cow::Borrowed(settings));
    };
    let mut moved = settings.clone();
    moved.record.endpoint = None;
    if let Some(frontend) = &mut moved.frontend {
        let rule = survey.read::<ForwardingRule>(&settings.layout.balancer(frontend.side, Kind::ForwardingRule));
        let rule = rule.filter(|rule| settings.mark.is_on(rule) && rule.listens_on(frontend.port));
        let Some(ip) = rule.and_then(|rule| rule.ip()) else {
            let fix = format!(
                "Set spec.loadBalancer.loadBalancerType to InternalExternal, point the name at the {0} IP in \
                 status.loadBalancers, and only then set {0}",
                frontend.side
            );
            return Err(endpoint::locked(published, &fix));
        };
        frontend.address = Some(ip);
        moved.record.endpoint = Some(frontend.at(ip));
        moved.internal_ip = frontend.internal_ip(settings.internal.ip_address.as_deref())?;
    }
    Ok(Cow::Owned(moved))
}

/// Adds the prerequisites that no reference between resources shows.
pub(super) fn order(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) {
    let of_kind = |kind| wanted.ids().filter(|id| id.kind == kind).cloned().collect::<Vec<_>>();
    let [services, rules, addresses] = [Kind::BackendService, Kind::ForwardingRule, Kind::Address].map(of_kind);

    for (id, found) in survey.ours(&settings.mark) {
        let is_leaving = !wanted.contains(id);
        let scheme = if id.scope == Scope::Global { Scheme::External } else { Scheme::Internal };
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
            Kind::ForwardingRule if is_leaving && !settings.has(scheme) => wanted.postpone(id, rules.clone()),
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
