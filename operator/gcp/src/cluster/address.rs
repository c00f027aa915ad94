//! The load balancers' addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use plimsoll_crds::Scheme;
use plimsoll_engine::Wanted;

use super::external::IPV6_ADDRESS_FIELD;
use super::layout::address_field;
use super::placement::{Placement, SUBNET_FIELD, choose_subnet, place};
use super::sharing::Release;
use super::{InternalAddress, Settings, Survey, endpoint, reserved};
use crate::kinds::{Address, ForwardingRule};
use crate::{Bodies, Id, Kind, Mark, Problem, Reason, subnets};

/// A project's default may be STANDARD, which no global or internal load balancer can have. What exists keeps its own.
pub(super) fn network_tier(existing: Option<String>) -> String {
    existing.unwrap_or_else(|| "PREMIUM".to_owned())
}

fn new_address(settings: &Settings, address_type: &str) -> Address {
    Address {
        description: settings.mark.to_string(),
        address_type: address_type.into(),
        ip_version: "IPV4".into(),
        ..Address::default()
    }
}

/// `tier` is that of the address so far.
pub(super) fn external(settings: &Settings, tier: Option<String>) -> Address {
    Address { network_tier: network_tier(tier), ..new_address(settings, "EXTERNAL") }
}

pub(super) fn add_ipv6(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    let id = settings.layout.ipv6_address();
    if settings.layout.borrowed_ipv6_address.is_none() {
        wanted.manage(id, Address { ip_version: "IPV6".into(), ..external(settings, None) }.into()).pin();
        return Ok(());
    }
    let is_fit = |address: Address| {
        address.address.parse::<Ipv6Addr>().is_ok()
            && Mark::on(&address).is_none_or(|mark| mark.is_namesake_of(&settings.mark))
    };
    if !survey.read(&id).is_some_and(is_fit) {
        let message = format!(
            "{id} is missing from project {}, is not an IPv6 address, or belongs to another cluster. Reserve it with \
             --ip-version IPV6, or correct {IPV6_ADDRESS_FIELD}.",
            id.project
        );
        return Err(Problem::new(Reason::AddressUnavailable, message));
    }
    wanted.borrow(id);
    Ok(())
}

pub(super) fn add_external(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    if let Some((id, _)) = reserved::find(settings, survey, Scheme::External)? {
        wanted.borrow(id.clone());
        return Ok(());
    }
    let id = settings.layout.balancer_id(Scheme::External, Kind::Address);
    check_endpoint_stays(settings, survey, Scheme::External)?;
    let chosen_tier = settings.layout.regional.map(|regional| regional.tier.to_string());
    let mut body = external(settings, chosen_tier.or_else(|| Some(survey.read::<Address>(&id)?.network_tier)));
    let required = settings.required_ip(Scheme::External);
    let is_taken = survey.get(&id).is_some_and(|found| !settings.mark.is_on(found));
    if let Some(ip) = required.filter(|ip| !is_taken && !survey.holds(&id, *ip)) {
        let rule = survey.read::<ForwardingRule>(&settings.layout.balancer_id(Scheme::External, Kind::ForwardingRule));
        if !rule.is_some_and(|rule| settings.mark.is_on(&rule) && rule.ip() == Some(ip)) {
            return Err(not_our_address(settings, &id, ip));
        }
        // Our rule still has the IP, so it can be reserved again.
        body.address = ip.to_string();
    }
    let node = wanted.manage(id, body.into());
    // Another tier takes another address.
    if settings.layout.regional.is_none() || settings.published_on(Scheme::External).is_some() {
        node.pin();
    }
    Ok(())
}

fn not_our_address(settings: &Settings, id: &Id, ip: Ipv4Addr) -> Problem {
    if settings.published_on(Scheme::External).is_some() {
        let message = format!(
            "{id} no longer holds the endpoint's IP {ip}, and Google does not give a released external IP back. \
             Nothing is changed, since another IP would match no certificate or kubeconfig. Replace the cluster."
        );
        return Problem::new(Reason::EndpointLost, message);
    }
    Problem::invalid(format!(
        "spec.controlPlaneEndpoint.host is {ip}, which is not the load balancer's address. Clear it, use a DNS name, or \
         name its reserved address in {}.",
        address_field(Scheme::External)
    ))
}

/// Refuses an edit to a name that would take the endpoint's IP, or its port, from the resource that has it now.
fn check_endpoint_stays(settings: &Settings, survey: &Survey, scheme: Scheme) -> Result<(), Problem> {
    let Some(endpoint) = settings.published_on(scheme) else { return Ok(()) };
    let [address, rule] = [Kind::Address, Kind::ForwardingRule].map(|kind| settings.layout.balancer_id(scheme, kind));
    let is_in_our_use =
        |address: &Address| survey.marked::<ForwardingRule>(&settings.mark).any(|(_, rule)| rule.is_on(address));
    let addresses = survey.all::<Address>().filter(|(id, found)| {
        **id != address
            && found.ip() == Some(endpoint.address)
            && (scheme == Scheme::External || settings.mark.is_on(found) || is_in_our_use(found))
    });
    let rules = survey
        .marked::<ForwardingRule>(&settings.mark)
        .filter(|(id, found)| **id != rule && found.ip() == Some(endpoint.address) && found.listens_on(endpoint.port));
    let Some(other) = addresses.map(|(id, _)| id).chain(rules.map(|(id, _)| id)).next() else { return Ok(()) };
    let fix = if scheme == Scheme::Internal && survey.bears(other, &settings.mark) {
        format!("Restore spec.loadBalancer.internalLoadBalancer.name, which named {other}")
    } else {
        format!("Set {} to {}, which has its IP", address_field(scheme), other.name)
    };
    Err(endpoint::locked(endpoint, &fix))
}

pub(super) fn add_internal(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    release: &Release,
) -> Result<Placement, Problem> {
    let borrowed = reserved::find(settings, survey, Scheme::Internal)?;
    check_endpoint_stays(settings, survey, Scheme::Internal)?;
    let id = settings.layout.balancer_id(Scheme::Internal, Kind::Address);
    let found = survey.read::<Address>(&id).filter(|found| borrowed.is_some() || settings.mark.is_on(found));
    if let Some(port) = settings.ports_on(Scheme::Internal).next().filter(|_| found.is_some_and(|a| !a.is_shareable()))
    {
        let message = format!(
            "The internal port {} needs a forwarding rule of its own, and {id} can carry only one: its purpose is not \
             {}, and Google cannot change that. Remove the port from spec.loadBalancer.additionalPorts, \
             or expose it as External.",
            port.number,
            Address::SHARED_PURPOSE
        );
        return Err(Problem::new(Reason::AddressUnavailable, message));
    }
    match borrowed {
        Some((id, address)) => borrow_internal(wanted, settings, survey, id, &address),
        None => manage_internal(wanted, settings, survey, release, id),
    }
}

fn borrow_internal(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    id: &Id,
    address: &Address,
) -> Result<Placement, Problem> {
    let location = settings.location();
    let is_right =
        |subnet: &Id| *subnet == location.subnet(settings.internal.subnet.as_ref().unwrap_or(&subnet.name), None);
    let Some(subnet) = address.subnetwork.id().filter(is_right) else {
        let message = format!(
            "{id} is not in the subnet that {SUBNET_FIELD} names, or not in the network {}. Remove that field, or name \
             another address.",
            location.network
        );
        return Err(Problem::new(Reason::SubnetMismatch, message));
    };
    wanted.borrow(id.clone());
    place(wanted, settings, survey, subnet)
}

fn manage_internal(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    release: &Release,
    id: Id,
) -> Result<Placement, Problem> {
    let existing = survey.read::<Address>(&id).filter(|found| settings.mark.is_on(found));
    let existing = existing.as_ref().and_then(InternalAddress::of);
    let known = existing.as_ref().or(settings.record.internal_address.as_ref());
    let placement = place(wanted, settings, survey, choose_subnet(settings, survey, release, known)?)?;
    let same_subnet = known.filter(|known| known.subnet == placement.subnet.name);

    if let Some((endpoint, known)) =
        settings.published_on(Scheme::Internal).zip(known).filter(|_| same_subnet.is_none())
    {
        return Err(endpoint::locked(endpoint, &format!("Set {SUBNET_FIELD} back to {}", known.subnet)));
    }

    let mut body = Address {
        purpose: Address::SHARED_PURPOSE.into(),
        subnetwork: (&placement.subnet).into(),
        ..new_address(settings, "INTERNAL")
    };
    let holder = |ip: Ipv4Addr| holder_of(ip, &placement.subnet, survey).filter(|id| !survey.bears(id, &settings.mark));
    if let Some(ip) = settings.internal_ip {
        let unavailable =
            |why: String| Err(Problem::new(Reason::AddressUnavailable, format!("The internal IP {ip} {why}")));
        if let Some(range) = placement.range.filter(|range| !subnets::is_usable(*range, ip)) {
            return unavailable(format!(
                "is outside the usable part of {}, {range}, whose first two and last two addresses are Google's. \
                 Correct ipAddress or subnet in spec.loadBalancer.internalLoadBalancer.",
                placement.subnet
            ));
        }
        if let Some(holder) = holder(ip).filter(|holder| **holder != id && !survey.holds(&id, ip)) {
            return unavailable(format!("is taken by {holder}. Free it, or choose another ipAddress."));
        }
        body.address = ip.to_string();
    } else if let Some(lost) = same_subnet.filter(|lost| existing.is_none() && holder(lost.address).is_none()) {
        body.address = lost.address.to_string();
    }
    let node = wanted.manage(id, body.into());
    if settings.published_on(Scheme::Internal).is_some() {
        node.pin();
    }
    Ok(placement)
}

/// The address, forwarding rule or VM that has this IP in the subnet.
fn holder_of<'a>(ip: Ipv4Addr, subnet: &Id, survey: &'a Survey) -> Option<&'a Id> {
    let place = (ip.to_string(), Some(subnet.clone()));
    survey.resources.iter().find(|(id, body)| id.ips(body).any(|its| its == place)).map(|(id, _)| id)
}
