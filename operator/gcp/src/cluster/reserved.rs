//! An address that the user reserved and named in `addressName`. It is borrowed: never written, and never deleted.

use std::net::Ipv4Addr;

use plimsoll_crds::Scheme;

use super::layout::address_field;
use super::{Settings, Survey, endpoint};
use crate::kinds::{Address, ForwardingRule};
use crate::{Bodies, Id, Kind, Mark, Problem, Reason};

/// The address that the spec names for this load balancer, if it names one, checked to be fit for it.
pub(super) fn find<'a>(
    settings: &'a Settings,
    survey: &Survey,
    scheme: Scheme,
) -> Result<Option<(&'a Id, Address)>, Problem> {
    let Some(id) = settings.layout.borrowed_address(scheme) else { return Ok(None) };
    let field = address_field(scheme);
    let unavailable = |message: String| Err(Problem::new(Reason::AddressUnavailable, message));
    let Some(body) = survey.read::<Address>(id) else {
        return unavailable(format!("{id} does not exist in project {}. Reserve it, or correct {field}.", id.project));
    };
    let Some(ip) = body.ip() else {
        return unavailable(format!("{id} has no IPv4 address. Wait until it is reserved, or correct {field}."));
    };
    if let Some(fault) = fault(settings, survey, scheme, &body) {
        return unavailable(format!("{id} {fault}. Name another address in {field}."));
    }
    check_ip(settings, scheme, id, ip)?;
    Ok(Some((id, body)))
}

fn fault(settings: &Settings, survey: &Survey, scheme: Scheme, address: &Address) -> Option<String> {
    // A cluster can leave its own address behind for a successor of its name.
    let ours = &settings.mark;
    if let Some(Mark { kind, namespace, name, .. }) = Mark::on(address).filter(|mark| !mark.is_namesake_of(ours)) {
        return Some(format!("belongs to {kind} {namespace}/{name}"));
    }
    if address.is_internal() != (scheme == Scheme::Internal) {
        return Some(format!("is not an {scheme} address"));
    }
    let tier = settings.layout.regional.filter(|_| scheme == Scheme::External).map(|regional| regional.tier);
    if let Some(tier) = tier.filter(|tier| address.network_tier != tier.to_string()) {
        return Some(format!("is in the network tier {}, and networkTier is {tier}", address.network_tier));
    }
    if !matches!(&*address.purpose, "" | "GCE_ENDPOINT") && !address.is_shareable() {
        return Some(format!("is reserved for {}", address.purpose));
    }
    let additional = settings.ports_on(scheme).map(|port| port.number);
    let ports: Vec<u16> = settings.api_ports(scheme).into_iter().chain(additional).collect();
    let is_in_the_way = |(_, rule): &(&Id, ForwardingRule)| {
        rule.is_on(address)
            && !ours.is_on(rule)
            && (!address.is_shareable() || ports.iter().any(|port| rule.listens_on(*port)))
    };
    let vm = address.user_ids().find(|user| user.kind == Kind::Instance);
    let user = survey.all().find(is_in_the_way).map(|(id, _)| id).or(vm.as_ref())?;
    Some(format!("is in use by {user}"))
}

/// The endpoint, or `ipAddress`, may already have settled the IP.
fn check_ip(settings: &Settings, scheme: Scheme, id: &Id, ip: Ipv4Addr) -> Result<(), Problem> {
    let Some(required) = settings.required_ip(scheme).filter(|required| *required != ip) else { return Ok(()) };
    let field = address_field(scheme);
    Err(match settings.published_on(scheme) {
        Some(published) => endpoint::locked(published, &format!("{id} has {ip} and not {required}. Restore {field}")),
        None => Problem::invalid(format!(
            "{field} names {id}, whose IP is {ip}, but spec.controlPlaneEndpoint.host or ipAddress asks for \
             {required}. Remove one of the two."
        )),
    })
}
