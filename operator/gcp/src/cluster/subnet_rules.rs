//! What Google would refuse of a new subnet. A network is never replaced, so this is said before one is made.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use ipnet::Ipv4Net;

use super::{Settings, Survey};
use crate::kinds::{Network, Subnet};
use crate::{Bodies, Id, Problem, subnets};

const PREFIX_LENGTHS: RangeInclusive<u8> = 4..=29;
/// An auto-mode network keeps this for its own subnets.
const AUTO_MODE_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 128, 0, 0), 9);
const RESTRICTED_RANGES: [Ipv4Net; 4] = [
    Ipv4Net::new_assert(Ipv4Addr::UNSPECIFIED, 8),
    Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(224, 0, 0, 0), 4),
    Ipv4Net::new_assert(Ipv4Addr::BROADCAST, 32),
];

/// `body` is what the subnet would be created with.
pub(super) fn check_new(
    settings: &Settings,
    survey: &Survey,
    id: &Id,
    body: &Subnet,
    is_auto_mode: bool,
) -> Result<(), Problem> {
    let network_id = settings.location().network();
    let refuse = |why: String| Err(Problem::invalid(format!("The subnet {} cannot be created: {why}.", id.name)));
    let update = format!("gcloud compute networks update {} --project {}", network_id.name, network_id.project);
    let network = survey.read::<Network>(&network_id);
    let to_custom_mode = match network {
        Some(_) => format!("convert the network with `{update} --switch-to-custom-subnet-mode`"),
        None => "set spec.network.autoCreateSubnetworks to false".to_owned(),
    };

    if body.stack_type != "IPV4_ONLY" {
        if is_auto_mode {
            return refuse(format!("IPv6 needs a custom-mode network. Remove its stackType, or {to_custom_mode}"));
        }
        if network.is_some_and(|found| !settings.mark.is_on(&found) && !found.enable_ula_internal_ipv6) {
            return refuse(format!(
                "the network has no internal IPv6 range. Remove its stackType, or run `{update} \
                 --enable-ula-internal-ipv6`"
            ));
        }
    }

    // One of ours may be making way for this one.
    let neighbours =
        survey.all::<Subnet>().filter(|(_, found)| !settings.mark.is_on(found) && found.network.is(&network_id));
    let neighbours: Vec<_> = neighbours.collect();
    for range in body.ranges() {
        let overlaps = |other: Ipv4Net| subnets::overlap(range, other);
        if !PREFIX_LENGTHS.contains(&range.prefix_len()) {
            return refuse(format!("{range} is too large or too small. Use a prefix length from 4 to 29"));
        }
        if let Some(restricted) = RESTRICTED_RANGES.into_iter().find(|other| overlaps(*other)) {
            return refuse(format!("{range} overlaps {restricted}, which Google does not allow. Use another range"));
        }
        if is_auto_mode && overlaps(AUTO_MODE_RANGE) {
            return refuse(format!(
                "{range} overlaps {AUTO_MODE_RANGE}, which an auto-mode network keeps for itself. Use another range, or \
                 {to_custom_mode}"
            ));
        }
        if let Some((other, _)) = neighbours.iter().find(|(_, found)| found.ranges().any(overlaps)) {
            return refuse(format!("{range} overlaps a range of {other}. Use another range"));
        }
    }
    Ok(())
}
