//! Facts about subnets and address ranges that clusters and machines both need.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use plimsoll_crds::{SubnetPurpose, SubnetSpec};

use crate::kinds::{Network, Subnet};
use crate::{Id, Problem, Reason, Scope};

pub(crate) fn overlap(a: Ipv4Net, b: Ipv4Net) -> bool {
    a.contains(&b) || b.contains(&a)
}

pub(crate) fn is_declared_for_vms(subnet: &SubnetSpec) -> bool {
    matches!(subnet.purpose, SubnetPurpose::Private | SubnetPurpose::PrivateRfc1918)
}

/// Subnet names are unique per region, not per network, so a name may lead into another network.
pub(crate) fn check_network(id: &Id, subnet: &Subnet, network: &Id) -> Result<(), Problem> {
    match subnet.network.id() {
        Some(actual) if actual != *network => Err(Problem::new(
            Reason::SubnetMismatch,
            format!("{id} belongs to the network {}, not to {}. Use another subnet name.", actual.name, network.name),
        )),
        _ => Ok(()),
    }
}

/// Google keeps the first two and the last two addresses of a primary range.
pub(crate) fn is_usable(range: Ipv4Net, address: Ipv4Addr) -> bool {
    let (first, last) = (range.network().to_bits(), range.broadcast().to_bits());
    (first.saturating_add(2)..=last.saturating_sub(2)).contains(&address.to_bits())
}

/// The subnets that a network lists in one region.
pub(crate) fn in_region(network: &Network, region: &Scope) -> Vec<Id> {
    network.subnetworks.iter().filter_map(|link| Id::parse(link)).filter(|id| id.scope == *region).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_addresses_of_a_range_are_unusable() {
        let range = "10.0.0.0/29".parse().unwrap();
        let usable: Vec<u8> = (0..=9).filter(|last| is_usable(range, Ipv4Addr::new(10, 0, 0, *last))).collect();
        assert_eq!(usable, [2, 3, 4, 5]);
    }
}
