//! The subnet of the internal load balancer.

use ipnet::Ipv4Net;
use plimsoll_crds::StackType;
use plimsoll_engine::Wanted;

use super::sharing::Release;
use super::{InternalAddress, Settings, Survey, network};
use crate::kinds::{Network, Subnet};
use crate::{Bodies, Id, Problem, Reason, subnets};

pub(super) const SUBNET_FIELD: &str = "spec.loadBalancer.internalLoadBalancer.subnet";

pub(super) struct Placement {
    pub subnet: Id,
    /// Unknown for the subnet of an auto-mode network that does not exist yet.
    pub range: Option<Ipv4Net>,
}

/// The named subnet; else that of the address so far; else the first declared one for VMs; else the only one.
pub(super) fn choose_subnet(
    settings: &Settings,
    survey: &Survey,
    release: &Release,
    known: Option<&InternalAddress>,
) -> Result<Id, Problem> {
    let location = settings.location();
    if let Some(name) = settings.internal.subnet.as_ref().or(known.map(|known| &known.subnet)) {
        return Ok(location.subnet(name, None));
    }
    if let Some(id) = network::first_declared_for_vms(settings, survey) {
        return Ok(id.clone());
    }
    let Some(network) = survey.read::<Network>(&location.network()) else { return Ok(location.auto_subnet()) };
    let mut candidates = subnets::in_region(&network, &location.regional());
    candidates.retain(|id| !release.released.contains(id) && survey.can_hold_vms(id) == Some(true));
    match &candidates[..] {
        [only] => Ok(only.clone()),
        several => Err(Problem::new(
            Reason::SubnetNotFound,
            format!(
                "The network {} has {} subnets for VMs in {}. Name the load balancer's in {SUBNET_FIELD}.",
                location.network,
                several.len(),
                location.region
            ),
        )),
    }
}

pub(super) fn place(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    subnet: Id,
) -> Result<Placement, Problem> {
    let network = settings.location().network();
    let comes_with_network =
        subnet.name == network.name && survey.get(&network).is_none() && network::is_auto_mode(settings, survey);
    let (suitable, range) = match (survey.read::<Subnet>(&subnet), settings.declared_subnet(&subnet)) {
        (Some(found), _) => {
            subnets::check_network(&subnet, &found, &network)?;
            wanted.borrow(subnet.clone());
            let range = found.primary_range();
            // A range that this pass expands counts as expanded.
            let planned = wanted.read::<Subnet>(&subnet).and_then(|planned| planned.primary_range());
            let planned = planned.filter(|p| range.is_some_and(|r| p.contains(&r)));
            (found.can_hold_vms() && range.is_some(), planned.or(range))
        }
        (None, _) if comes_with_network => {
            wanted.borrow_by_product(subnet.clone(), network);
            (true, None)
        }
        (None, Some(spec)) => {
            let range = spec.cidr_block.as_ref().and_then(|range| range.parse().ok());
            (subnets::is_declared_for_vms(spec) && spec.stack_type != StackType::Ipv6Only, range)
        }
        (None, None) => {
            let message = format!(
                "{subnet} does not exist in project {}. Correct {SUBNET_FIELD}, or declare it in spec.network.subnets.",
                subnet.project
            );
            return Err(Problem::new(Reason::SubnetNotFound, message));
        }
    };
    if !suitable {
        let message = format!("{subnet} cannot hold an IPv4 load balancer. Name a subnet for VMs in {SUBNET_FIELD}.");
        return Err(Problem::new(Reason::SubnetMismatch, message));
    }
    Ok(Placement { subnet, range })
}
