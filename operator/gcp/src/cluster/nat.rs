//! The addresses of the NAT, from which the nodes call a public endpoint.
//!
//! A change of address breaks every connection through the NAT, so only `addressNames` changes a live one. A new NAT
//! behind an allow-list gets a reserved address, which then lasts as long as the router.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use plimsoll_engine::Wanted;

use super::{Location, Settings, Survey, address};
use crate::kinds::router::{Nat, NatStatus};
use crate::kinds::{Address, Router};
use crate::{Bodies, Id, Link, Mark, Problem, Reason, bodies};

pub(super) const NAMES_FIELD: &str = "spec.network.nat.addressNames";

#[derive(Debug, Default)]
pub(super) struct Egress {
    /// The IPs that the region's NATs have now.
    pub present: BTreeSet<Ipv4Addr>,
    /// Those that the plan gives to ours.
    pub planned: BTreeSet<Ipv4Addr>,
    /// An address for it that the plan reserves, so that its IP is not known yet.
    pub unreserved: Option<Id>,
    /// Whether a live NAT is on its way to other addresses.
    pub is_changing: bool,
    /// Whether someone else chooses the addresses.
    pub is_foreign: bool,
    pub remarks: Vec<String>,
}

/// Chooses the addresses of the NAT in `wanted`, if that has one.
pub(super) fn add(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<Egress, Problem> {
    let Settings { layout, mark, nat_addresses: named, .. } = settings;
    let (router_id, own) = (layout.router(), layout.location.nat_address());
    let router = survey.read::<Router>(&router_id);
    let found = router.iter().flat_map(|router| &router.nats).find(|nat| nat.name == layout.nat());
    let in_use: BTreeSet<Id> = found.iter().flat_map(|nat| &nat.nat_ips).filter_map(Link::id).collect();
    let mut egress = Egress { present: ips(&layout.location, survey), ..Egress::default() };
    egress.present.extend(survey.nats.iter().flat_map(NatStatus::ips));
    egress.remarks.extend(survey.nats.iter().filter(|nat| nat.min_extra_nat_ips_needed > 0).map(|nat| {
        let (name, lacking) = (&nat.name, nat.min_extra_nat_ips_needed);
        format!("the NAT {name} drops traffic for lack of {lacking} more addresses, which {NAMES_FIELD} can name")
    }));

    let is_kept = wanted.json(&router_id).is_some() && (found.is_some() || !has_public_nat(&layout.location, survey));
    // Every cluster on the network repairs the NAT, but only the router's maker chooses, or they would take turns.
    let may_choose = is_kept && router.as_ref().is_none_or(|router| mark.is_on(router));
    egress.is_foreign = !may_choose;
    if !may_choose && !named.is_empty() && *named != addresses_of_all(&layout.location, survey) {
        // Once the field has held, a change by the NAT's owner must not keep an allow-list from following it.
        if !settings.record.used.nat_addresses {
            let message = format!(
                "This cluster did not make the NAT of network {}, so it cannot give that the addresses in \
                 {NAMES_FIELD}. Have the NAT's owner set them, or remove the field.",
                layout.location.network
            );
            return Err(Problem::new(Reason::AddressUnavailable, message));
        }
        egress.remarks.push(format!("the network's NAT, which is not this cluster's, no longer matches {NAMES_FIELD}"));
    }
    let has_own = survey.get(&own).is_some_and(|address| Mark::on(address).is_some());
    let mut chosen = if may_choose && !named.is_empty() {
        named.iter().try_for_each(|id| check(id, &router_id, survey).map(|()| wanted.borrow(id.clone())))?;
        named.clone()
    } else if is_kept && found.is_none() || may_choose && settings.record.used.nat_addresses {
        (has_own || settings.allowed_ranges.is_some()).then(|| own.clone()).into_iter().collect()
    } else {
        in_use.clone()
    };

    let is_new = !has_own && !in_use.contains(&own);
    if chosen.contains(&own) && !wanted.contains(&own) && (is_new || survey.bears(&own, mark)) {
        let body = address::external(settings, survey.read::<Address>(&own).map(|found| found.network_tier));
        wanted.manage(own.clone(), body.into()).pin();
        egress.unreserved = survey.ip_of(&own).is_none().then_some(own);
    }
    egress.is_changing = found.is_some() && chosen != in_use;
    if found.is_some() && egress.unreserved.is_some() {
        // The allow-list has to admit the address before the nodes use it.
        chosen.clone_from(&in_use);
    }
    egress.planned = chosen.iter().filter_map(|id| survey.ip_of(id)).collect();

    let (option, links) = match found {
        Some(nat) if chosen == in_use && !nat.nat_ip_allocate_option.is_empty() => {
            (nat.nat_ip_allocate_option.clone(), nat.nat_ips.clone())
        }
        _ if chosen.is_empty() => ("AUTO_ONLY".to_owned(), Vec::new()),
        _ => ("MANUAL_ONLY".to_owned(), chosen.iter().map(Link::from).collect()),
    };
    bodies::edit(wanted, &router_id, |router: &mut Router| {
        if let Some(nat) = router.nats.first_mut() {
            (nat.nat_ip_allocate_option, nat.nat_ips) = (option, links);
        }
    });
    Ok(egress)
}

/// Google allows no NAT for all subnets beside another.
pub(super) fn has_public_nat(location: &Location, survey: &Survey) -> bool {
    routers(location, survey).iter().any(|(_, router)| router.nats.iter().any(Nat::is_public))
}

/// The IPs that the NATs of the cluster's network and region have, as far as `resources` show them.
pub(super) fn ips(location: &Location, resources: &impl Bodies) -> BTreeSet<Ipv4Addr> {
    let routers = routers(location, resources);
    let serves = |id: &Id, address: &Address, (router_id, router): &(&Id, Router)| {
        let is_named = router.nats.iter().flat_map(|nat| &nat.nat_ips).any(|link| link.is(id));
        is_named || address.is_automatic_nat() && address.user_ids().any(|user| user == **router_id)
    };
    let used = resources.all::<Address>().filter(|(id, address)| routers.iter().any(|it| serves(id, address, it)));
    used.filter_map(|(_, address)| address.ip()).collect()
}

/// The reserved addresses of every NAT in the cluster's network and region.
fn addresses_of_all(location: &Location, survey: &Survey) -> BTreeSet<Id> {
    let nats = routers(location, survey).into_iter().flat_map(|(_, router)| router.nats);
    nats.flat_map(|nat| nat.nat_ips).filter_map(|link| link.id()).collect()
}

fn routers<'a>(location: &Location, resources: &'a impl Bodies) -> Vec<(&'a Id, Router)> {
    let (network, region) = (location.network(), location.regional());
    resources.all::<Router>().filter(|(id, router)| id.scope == region && router.network.is(&network)).collect()
}

fn check(id: &Id, router: &Id, survey: &Survey) -> Result<(), Problem> {
    let fault = match survey.read::<Address>(id) {
        None => format!("does not exist in project {}. Reserve it, or correct", id.project),
        Some(address) if address.is_internal() || address.ip().is_none() || address.is_automatic_nat() => {
            "is not a reserved external IPv4 address. Name another in".to_owned()
        }
        Some(address) => match address.users.iter().find(|user| Id::parse(user).as_ref() != Some(router)) {
            Some(user) => format!("is in use by {user}. Name another in"),
            None => return Ok(()),
        },
    };
    Err(Problem::new(Reason::AddressUnavailable, format!("{id} {fault} {NAMES_FIELD}.")))
}
