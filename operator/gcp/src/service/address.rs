//! The load balancer's address in each family. An IP is published only once it is reserved, and stays reserved, so it outlives any
//! change to the forwarding rules.

use std::net::Ipv4Addr;

use plimsoll_engine::{Output, Wanted, changed_fields};
use plimsoll_service::{IpFamily, Side};

use super::annotations::{ADDRESS, SUBNET, TIER};
use super::settings::{BuildOrder, PREMIUM, Settings};
use super::survey::Survey;
use crate::kinds::{Address, ForwardingRule, Subnet};
use crate::{Bodies, Id, Kind, Link, Mark, Problem, Reason, subnets};

/// A regional IPv6 address is a range of this length.
pub(super) const IPV6_PREFIX_LENGTH: i64 = 96;
pub(super) const IPV6: &str = "IPV6";
/// What an external IPv6 address has to be reserved for.
const ENDPOINT_TYPE: &str = "NETLB";

/// The address that a load balancer has or will have.
pub(super) struct Frontend {
    pub family: IpFamily,
    pub id: Id,
    pub address: Address,
    /// The forwarding rule that is created first, with an ephemeral IP which the address then reserves.
    pub first_rule: Option<Id>,
}

impl Frontend {
    /// Where the IP is first known.
    pub fn ip(&self) -> Output<Id> {
        match &self.first_rule {
            Some(rule) => Output { of: rule.clone(), path: ForwardingRule::IP },
            None => Output { of: self.id.clone(), path: Address::IP },
        }
    }
}

/// Adds an address for each of the families.
pub(super) fn add_all(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    families: &[IpFamily],
) -> Result<Vec<Frontend>, Problem> {
    check_names(settings, survey, families)?;
    families.iter().map(|family| add(wanted, settings, survey, *family)).collect()
}

/// Takes the user's address, else ours if it fits, else reserves the ephemeral IP of our rule, else a new IP.
fn add(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    family: IpFamily,
) -> Result<Frontend, Problem> {
    if let Some((id, address)) = borrowed(settings, survey, family)? {
        wanted.borrow(id.clone());
        return Ok(Frontend { family, id: id.clone(), address, first_rule: None });
    }
    let mut asked = Address { description: settings.layout.mark.to_string(), ..asked_for(settings, family) };
    let id = choose_name(&asked, settings, survey, family);
    if let Some(address) = survey.resources.read(&id).filter(|found| fits(&id, found, &asked)) {
        wanted.manage(id.clone(), asked.into());
        return Ok(Frontend { family, id, address, first_rule: None });
    }
    let mut promotions = survey.rules_without_address(settings).filter_map(|rule| promotion(rule, settings, family));
    if let Some(address) = promotions.find(|promoted| fits(&id, promoted, &asked)) {
        // Google refuses the subnet when an external IP is promoted.
        let subnetwork = if address.is_internal() { address.subnetwork.clone() } else { Link::default() };
        wanted.manage(id.clone(), Address { subnetwork, ..address.clone() }.into());
        return Ok(Frontend { family, id, address, first_rule: None });
    }

    if let Some(ip) = asked.ip() {
        check_can_reserve(ip, settings, survey)?;
    }
    // Without a tier it would get the project's default. An internal address must not name one.
    if settings.side == Side::External {
        asked.network_tier = settings.tier.unwrap_or(PREMIUM).into();
    }
    let node = wanted.manage(id.clone(), asked.clone().into());
    let first_rule = first_rule(settings, survey).filter(|_| family == IpFamily::IPv4);
    let frontend = Frontend { family, id, address: asked, first_rule };
    if frontend.first_rule.is_some() {
        node.take(Address::IP, frontend.ip());
    }
    Ok(frontend)
}

/// What the Service says of its address.
pub(super) fn asked_for(settings: &Settings<'_>, family: IpFamily) -> Address {
    let address = Address {
        address_type: settings.scheme(),
        network_tier: settings.tier.unwrap_or_default().into(),
        ..Address::default()
    };
    match family {
        IpFamily::IPv4 => Address {
            subnetwork: subnet(settings).map(Link::from).unwrap_or_default(),
            address: settings.request.ip.map(|ip| ip.to_string()).unwrap_or_default(),
            ..address
        },
        IpFamily::IPv6 => Address {
            subnetwork: settings.ipv6_subnet.as_ref().map(Link::from).unwrap_or_default(),
            ip_version: IPV6.into(),
            ipv6_endpoint_type: if settings.side == Side::External { ENDPOINT_TYPE } else { "" }.into(),
            ..address
        },
    }
}

pub(super) fn tier(address: &Address) -> &str {
    if address.network_tier.is_empty() { PREMIUM } else { &address.network_tier }
}

fn fits(id: &Id, address: &Address, asked: &Address) -> bool {
    changed_fields(id, &address.clone().into(), &asked.clone().into()).is_empty()
}

/// Of our two names, the one whose address fits. Else a free one, and as a last resort the one that is not in use.
fn choose_name(asked: &Address, settings: &Settings<'_>, survey: &Survey, family: IpFamily) -> Id {
    let rank = |id: &Id| {
        let Some(found) = survey.resources.read(id) else { return 2 };
        let is_in_use =
            survey.resources.marked::<ForwardingRule>(&settings.layout.mark).any(|(_, rule)| rule.is_on(&found));
        match (fits(id, &found, asked), is_in_use) {
            (true, true) => 0,
            (true, false) => 1,
            (false, false) => 3,
            (false, true) => 4,
        }
    };
    let [first, second] = settings.layout.addresses(settings.side, family);
    if rank(&first) <= rank(&second) { first } else { second }
}

/// The address that makes a rule's ephemeral IP a static one, if that is of this family.
fn promotion(rule: ForwardingRule, settings: &Settings<'_>, family: IpFamily) -> Option<Address> {
    let ip = rule.ip_of_any_family().filter(|ip| IpFamily::of(*ip) == family)?;
    Some(Address {
        description: settings.layout.mark.to_string(),
        address_type: settings.scheme(),
        address: ip.to_string(),
        prefix_length: ip.is_ipv6().then_some(IPV6_PREFIX_LENGTH),
        subnetwork: rule.subnetwork,
        network_tier: if settings.side == Side::External { rule.network_tier } else { String::new() },
        ..Address::default()
    })
}

/// The IPv4 rule that goes before the address, because the build order says so or because an earlier pass has begun it.
/// Two rules can share an IP only once it is reserved, so they always follow the address.
fn first_rule(settings: &Settings<'_>, survey: &Survey) -> Option<Id> {
    let Settings { layout, side, request, order, .. } = settings;
    let rules = settings.rules(IpFamily::IPv4);
    let rule = rules.first().filter(|rule| rules.len() == 1 && !survey.resources.contains_key(rule))?;
    let is_begun = |id: &Id| survey.resources.contains_key(id) || survey.unfinished.has(id);
    let is_any_ip_fine = request.ip.is_none() && !layout.addresses(*side, IpFamily::IPv4).iter().any(is_begun);
    (is_any_ip_fine && (*order == BuildOrder::SlowStepsFirst || is_begun(rule))).then(|| rule.clone())
}

/// The subnet that an internal IPv4 address comes from, unless a named address brings its own.
fn subnet(Settings { layout, side, subnet, .. }: &Settings<'_>) -> Option<Id> {
    (*side == Side::Internal).then(|| subnet.clone().unwrap_or_else(|| layout.site.node_subnet()))
}

/// The user's address: the one that the annotation names, else the one that has `spec.loadBalancerIP`.
fn borrowed<'a>(
    settings: &'a Settings<'_>,
    survey: &'a Survey,
    family: IpFamily,
) -> Result<Option<(&'a Id, Address)>, Problem> {
    let Settings { layout, request, side, .. } = settings;
    let has_the_ip = |(id, address): &(&Id, Address)| {
        **id == layout.site.regional(Kind::Address, &id.name)
            && request.ip.is_some_and(|ip| family == IpFamily::IPv4 && address.ip() == Some(ip))
            && address.subnetwork.id() == subnet(settings)
            && !layout.mark.is_on(address)
    };
    let found = named(settings, survey, family).or_else(|| survey.resources.all().find(has_the_ip));
    let Some((id, address)) = found else { return Ok(None) };
    let other_owner = Mark::on(&address).filter(|mark| *mark != layout.mark);
    let fault = if let Some(Mark { kind, namespace, name, .. }) = other_owner {
        format!("belongs to {kind} {namespace}/{name}")
    } else if !["", ENDPOINT_TYPE].contains(&address.ipv6_endpoint_type.as_str()) {
        format!("does not have the endpoint type {ENDPOINT_TYPE}")
    } else if address.is_internal() != (*side == Side::Internal) {
        format!("is not an {side} address")
    } else if settings.tier.is_some_and(|wanted| wanted != tier(&address)) {
        format!("is in the tier {}, which is not what {TIER} says", tier(&address))
    } else if settings.subnet.as_ref().is_some_and(|subnet| !address.subnetwork.is(subnet)) {
        format!("is in {}, not in the subnet that {SUBNET} names", subnet_of(&address))
    } else {
        return Ok(Some((id, address)));
    };
    Err(unavailable(format!("{id} {fault}. Choose another address.")))
}

/// The named address of this family.
pub(super) fn named<'a>(settings: &'a Settings<'_>, survey: &Survey, family: IpFamily) -> Option<(&'a Id, Address)> {
    let mut found = settings.addresses.iter().filter_map(|id| Some((id, survey.resources.read::<Address>(id)?)));
    found.find(|(_, address)| family_of(address) == Some(family))
}

/// None while it is being reserved. One that a plan only assumes has no IP either.
fn family_of(address: &Address) -> Option<IpFamily> {
    let assumed = if address.ip_version == IPV6 { IpFamily::IPv6 } else { IpFamily::IPv4 };
    address.ip_of_any_family().map(IpFamily::of).or((address.status != "RESERVING").then_some(assumed))
}

/// A family gets an IP of its own only if no name can have been meant for it.
fn check_names(settings: &Settings<'_>, survey: &Survey, families: &[IpFamily]) -> Result<(), Problem> {
    let unnamed: Vec<_> = families.iter().filter(|family| named(settings, survey, **family).is_none()).collect();
    let Some(family) = unnamed.first() else { return Ok(()) };
    for id in &settings.addresses {
        let Some(address) = survey.resources.read(id) else {
            return Err(unavailable(format!(
                "{id} does not exist in project {}.{} Reserve it, or correct {ADDRESS}.",
                id.project,
                survey.location_hint(id)
            )));
        };
        if family_of(&address).is_none() {
            return Err(Problem::new(Reason::CloudBusy, format!("{id} is still being reserved.")));
        }
    }
    match settings.addresses.first().filter(|_| unnamed.len() == families.len()) {
        Some(id) => Err(unavailable(format!("{id} is not an {family} address. Choose another address."))),
        None => Ok(()),
    }
}

fn subnet_of(address: &Address) -> String {
    address.subnetwork.id().map_or_else(|| "no subnet".to_owned(), |subnet| subnet.to_string())
}

fn check_can_reserve(ip: Ipv4Addr, settings: &Settings<'_>, survey: &Survey) -> Result<(), Problem> {
    let hint = match survey.resources.all::<Address>().find(|(_, address)| address.ip() == Some(ip)) {
        Some((id, address)) if address.is_internal() => format!(" It is reserved as {id}, in {}.", subnet_of(&address)),
        Some((id, address)) => format!(" It is reserved as {id}, an external address in the tier {}.", tier(&address)),
        None => String::new(),
    };
    let Some(subnet) = subnet(settings) else {
        return Err(unavailable(format!(
            "spec.loadBalancerIP {ip} is not an external address that is reserved in {}, in the Service's tier.\
             {hint} Reserve one and use its IP, or clear the field.",
            settings.layout.site.region
        )));
    };
    match survey.resources.read::<Subnet>(&subnet).and_then(|subnet| subnet.primary_range()) {
        Some(range) if !subnets::is_usable(range, ip) => Err(unavailable(format!(
            "spec.loadBalancerIP {ip} is outside the usable part of {subnet}, {range}.{hint} Correct it, or set \
             {SUBNET}."
        ))),
        _ => Ok(()),
    }
}

fn unavailable(message: String) -> Problem {
    Problem::new(Reason::AddressUnavailable, message)
}
