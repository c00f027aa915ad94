//! The cloud as a cluster's spec implies it.

use std::collections::BTreeSet;

use plimsoll_crds::{Scheme, StackType, SubnetSpec};

use super::{Settings, Survey, network};
use crate::assumed::{self, Assumed, PLACEHOLDER_IP};
use crate::kinds::router::Nat;
use crate::kinds::{Address, Network, Router};
use crate::{Id, Link, names};

/// Google makes it with each project.
const DEFAULT_NETWORK: &str = "default";
const PLACEHOLDER_IPV6: &str = "2001:db8::10";

impl Survey {
    pub fn assume(settings: &Settings) -> Assumed<Self> {
        let location = settings.location();
        let (mut survey, mut assumptions) = (Self::default(), Vec::new());
        survey.zones = assumed::zones(&location.region);
        if settings.failure_domains.is_empty() {
            let zones = Vec::from_iter(survey.zones.clone()).join(", ");
            assumptions.push(format!("The region's zones are taken to be {zones}."));
        }
        let is_in_region = |zone: &&String| names::region_of(zone) == Some(&location.region);
        survey.zones.extend(settings.failure_domains.iter().filter(is_in_region).cloned());

        let (network, subnets) = (location.network(), existing_subnets(settings));
        for id in &subnets {
            let mut body = assumed::subnet(&network, settings.internal_ip);
            let spec = settings.declared_subnet(id);
            body.purpose = spec.map(|spec| spec.purpose.to_string()).unwrap_or_default();
            match spec.and_then(|spec| spec.cidr_block.as_deref()) {
                Some(range) => body.ip_cidr_range = range.into(),
                None if settings.has_load_balancer(Scheme::Internal) => {
                    assumptions.push(format!("{:?} stands in for the range of {id}.", body.ip_cidr_range));
                }
                None => {}
            }
            survey.resources.insert(id.clone(), body.into());
        }
        for &scheme in settings.schemes {
            let Some(id) = settings.layout.borrowed_address(scheme) else { continue };
            let ip = settings.required_ip(scheme).unwrap_or_else(|| {
                assumptions.push(format!("{PLACEHOLDER_IP} stands in for the IP of {id}."));
                PLACEHOLDER_IP
            });
            let address_type = scheme.to_string().to_uppercase();
            let mut body = Address { address: ip.to_string(), address_type, ..Address::default() };
            body.network_tier = settings.layout.regional.map(|regional| regional.tier.to_string()).unwrap_or_default();
            if scheme == Scheme::Internal {
                body.purpose = Address::SHARED_PURPOSE.into();
                body.subnetwork = balancer_subnet(settings).into();
            }
            survey.resources.insert(id.clone(), body.into());
        }
        let ipv6 = settings.layout.borrowed_ipv6_address.iter().map(|id| (id, PLACEHOLDER_IPV6.to_owned()));
        for (id, address) in ipv6.chain(settings.nat_addresses.iter().map(|id| (id, PLACEHOLDER_IP.to_string()))) {
            assumptions.push(format!("{address} stands in for the IP of {id}."));
            survey.resources.insert(id.clone(), Address { address, ..Address::default() }.into());
        }
        if is_someone_elses(settings) || !subnets.is_empty() {
            if !settings.nat_addresses.is_empty() {
                let nat = Nat { nat_ips: settings.nat_addresses.iter().map(Link::from).collect(), ..Nat::default() };
                let router = Router { network: (&network).into(), nats: vec![nat], ..Router::default() };
                survey.resources.insert(settings.layout.router(), router.into());
            }
            let subnetworks = subnets.iter().map(Id::link).collect();
            survey.resources.insert(network, Network { subnetworks, ..Network::default() }.into());
        }
        assumptions.insert(0, assumed::emptiness(&survey.resources));
        Assumed { survey, assumptions }
    }
}

fn is_someone_elses(settings: &Settings) -> bool {
    settings.location().is_shared_vpc() || settings.location().network == DEFAULT_NETWORK
}

fn balancer_subnet(settings: &Settings) -> Id {
    let named = settings.internal.subnet.as_ref().map(|name| settings.location().subnet(name, None));
    let declared = network::first_declared_for_vms(settings, &Survey::default()).cloned();
    named.or(declared).unwrap_or_else(|| settings.location().auto_subnet())
}

/// The subnets that the spec relies on, and that we could not create.
fn existing_subnets(settings: &Settings) -> BTreeSet<Id> {
    let location = settings.location();
    let can_be_created = |spec: &SubnetSpec| {
        !location.is_shared_vpc() && (spec.cidr_block.is_some() || spec.stack_type == StackType::Ipv6Only)
    };
    let declared = settings.subnets.iter().filter(|(_, spec)| !can_be_created(spec)).map(|(id, _)| id.clone());
    let named = settings.internal.subnet.iter().filter(|_| settings.has_load_balancer(Scheme::Internal));
    let undeclared = named.map(|name| location.subnet(name, None)).filter(|id| settings.declared_subnet(id).is_none());
    let mut subnets: BTreeSet<Id> = declared.chain(undeclared).collect();

    let nothing = Survey::default();
    if settings.has_load_balancer(Scheme::Internal) && settings.layout.borrowed_address(Scheme::Internal).is_some() {
        subnets.insert(balancer_subnet(settings));
    } else if !is_someone_elses(settings) {
        let comes_with_the_network = |id: &Id| id.name == location.network && network::is_auto_mode(settings, &nothing);
        if subnets.iter().all(comes_with_the_network) {
            subnets.clear();
        }
    } else if subnets.is_empty() && network::first_declared_for_vms(settings, &nothing).is_none() {
        subnets.insert(location.auto_subnet());
    }
    subnets
}
