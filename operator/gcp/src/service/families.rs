//! The IP families that a load balancer serves.

use plimsoll_engine::Wanted;
use plimsoll_service::{IpFamily, Side};

use super::address::{self, Frontend};
use super::annotations::{SUBNET, TIER};
use super::settings::{PREMIUM, Settings};
use super::survey::Survey;
use crate::kinds::ForwardingRule;
use crate::{Bodies, Id, Problem, Reason};

/// Those of the Service's families that it gets, and a warning if it prefers one more.
pub(super) fn served(settings: &Settings<'_>, survey: &Survey) -> Result<(Vec<IpFamily>, Option<String>), Problem> {
    let request = &settings.request;
    if !request.families.contains(&IpFamily::IPv6) {
        return Ok((request.families.clone(), None));
    }
    let why = match check_can_serve_ipv6(settings, survey) {
        Err(problem) if request.can_do_without_ipv6 => format!("cannot serve IPv6. {}", problem.message),
        Err(problem) => return Err(problem),
        Ok(()) if request.can_do_without_ipv6 && was_built_without_ipv6(settings, survey) => {
            "was built without IPv6. To add it, set spec.ipFamilyPolicy to RequireDualStack.".to_owned()
        }
        Ok(()) => return Ok((request.families.clone(), None)),
    };
    Ok((vec![IpFamily::IPv4], Some(format!("The Service prefers dual stack, but its load balancer {why}"))))
}

/// A mere preference opens no second way into a running Service, such as when its subnet or its controller gains IPv6.
fn was_built_without_ipv6(Settings { layout, published, .. }: &Settings<'_>, survey: &Survey) -> bool {
    let mut of_ipv6 = [Side::Internal, Side::External].into_iter().flat_map(|side| layout.ids_in(side, IpFamily::IPv6));
    let has_ipv6 = published.contains(&IpFamily::IPv6)
        || of_ipv6.any(|id| survey.resources.contains_key(&id) || survey.unfinished.has(&id));
    let is_built = !published.is_empty() || survey.resources.marked::<ForwardingRule>(&layout.mark).next().is_some();
    is_built && !has_ipv6
}

/// Makes sure that a crash does not leave a new load balancer looking as if it was built without IPv6.
pub(super) fn begin_with_ipv6(wanted: &mut Wanted<Id>, settings: &Settings<'_>, frontends: &[Frontend]) {
    let Some(ipv6) = frontends.iter().find(|frontend| frontend.family == IpFamily::IPv6) else { return };
    if settings.request.can_do_without_ipv6 && settings.published.is_empty() {
        let is_ours = wanted.body(&ipv6.id).is_some();
        let first = if is_ours { [ipv6.id.clone()].into() } else { settings.rules(IpFamily::IPv6) };
        for rule in settings.rules(IpFamily::IPv4) {
            wanted.postpone(&rule, first.clone());
        }
    }
}

fn check_can_serve_ipv6(settings: &Settings<'_>, survey: &Survey) -> Result<(), Problem> {
    if settings.tier.is_some_and(|tier| tier != PREMIUM) {
        return Err(Problem::unsupported(format!("The Standard tier has no IPv6. Set {TIER} to Premium.")));
    }
    let id = settings.ipv6_subnet.as_ref().map_err(Problem::clone)?;
    if address::named(settings, survey, IpFamily::IPv6).is_some() {
        return Ok(());
    }
    let subnet = survey.subnet(id, settings.layout.site, SUBNET)?;
    let access = settings.scheme();
    if subnet.ipv6_access() == Some(access.as_str()) {
        return Ok(());
    }
    let message = format!(
        "{id} has no {} IPv6 range. Set {SUBNET} to a dual-stack subnet with the IPv6 access type {access}.",
        settings.side
    );
    Err(Problem::new(Reason::SubnetMismatch, message))
}
