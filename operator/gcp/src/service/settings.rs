//! A Service's spec and annotations, validated.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use plimsoll_service::{Cloud, IpFamily, NearMiss, Policy, Protocol, Request, Restriction, Side};

use super::annotations::{
    self, ADDRESS, ADOPT, GLOBAL_ACCESS, OLD_SUBNET, REPLACE, SUBNET, TIER, TYPES, WEIGHTED, text,
};
use super::layout::Layout;
use super::scope::{annotated_side, asked_side};
use crate::kinds::BackendService;
use crate::{Id, Kind, Mark, Problem, names};

pub(super) const PREMIUM: &str = "PREMIUM";
const TIERS: [&str; 2] = [PREMIUM, "STANDARD"];
const NETWORK_SELECTOR: &str = "networking.gke.io/network";
const PODS_PER_NODE: &str = "pods-per-node";
/// One for each IP family.
const MOST_ADDRESSES: usize = 2;

/// The order of the writes that build a new load balancer. Both orders end in the same resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildOrder {
    /// The address comes first, so that the firewall rule need not wait for the forwarding rule.
    Fastest,
    /// The address and the endpoints follow the forwarding rule. That takes a few seconds longer, but if the rate quota
    /// runs out, only quick writes are left for its next minute.
    SlowStepsFirst,
}

#[derive(Clone, Debug)]
pub struct Settings<'a> {
    pub layout: Layout<'a>,
    pub side: Side,
    pub request: Request,
    pub order: BuildOrder,
    /// What the Service asks for and does not get, though that stops nothing.
    pub warnings: Vec<String>,
    /// Reserved addresses, of which one is borrowed for each family.
    pub(super) addresses: Vec<Id>,
    /// For the internal side.
    pub(super) subnet: Option<Id>,
    /// Where an IPv6 address comes from, on either side. A bad name matters only to a Service that gets one.
    pub(super) ipv6_subnet: Result<Id, Problem>,
    /// For the internal side.
    pub(super) global_access: bool,
    /// For the external side, as Compute spells it.
    pub(super) tier: Option<&'static str>,
    /// The policy that gives nodes traffic in proportion to their pods, as Compute spells it.
    pub(super) weighting: Option<&'static str>,
    /// The families of the IPs in its status.
    pub(super) published: BTreeSet<IpFamily>,
    /// For an adoption on the external side.
    pub(super) may_keep_old_rule: bool,
    /// Whether no pass has reported on it yet.
    pub(super) is_new: bool,
}

/// The health check of a Service, and the firewall rule that admits its IPv4 probes.
pub(super) struct Probes<'a> {
    pub check: Id,
    pub firewall: Id,
    pub mark: &'a Mark,
}

impl<'a> Settings<'a> {
    pub fn new(service: &Service, side: Side, layout: Layout<'a>) -> Result<Self, Problem> {
        check_is_unambiguous(service)?;
        let request = Request::of(service)?;
        let keys: &[&str] = if side == Side::Internal { &[SUBNET, OLD_SUBNET] } else { &[SUBNET] };
        let subnet = keys.iter().find_map(|key| Some((key, text(service, key)?)));
        let subnet = subnet.map(|(key, name)| names::check(key, name).map(|()| layout.site.subnet_id(name)));
        let ingress = service.status.iter().filter_map(|status| status.load_balancer.as_ref()?.ingress.as_ref());
        let addresses = text(service, ADDRESS).into_iter().flat_map(|names| names.split(',').map(str::trim));
        let addresses = addresses.filter(|name| !name.is_empty()).take(MOST_ADDRESSES);
        let address = |name| names::check(ADDRESS, name).map(|()| layout.site.regional(Kind::Address, name));
        let tier =
            text(service, TIER).and_then(|tier| TIERS.into_iter().find(|known| known.eq_ignore_ascii_case(tier)));
        Ok(Self {
            addresses: addresses.map(address).collect::<Result<_, _>>()?,
            ipv6_subnet: subnet.clone().unwrap_or_else(|| Ok(layout.site.node_subnet())),
            subnet: subnet.filter(|_| side == Side::Internal).transpose()?,
            weighting: (asks_for_weights(service) && request.policy == Policy::Local).then_some(match side {
                Side::Internal => BackendService::WEIGHTED_INTERNAL,
                Side::External => BackendService::WEIGHTED_EXTERNAL,
            }),
            published: ingress
                .flatten()
                .filter_map(|entry| entry.ip.as_ref()?.parse().ok())
                .map(IpFamily::of)
                .collect(),
            global_access: annotations::allows_global_access(service),
            tier: tier.filter(|_| side == Side::External),
            may_keep_old_rule: text(service, ADOPT) != Some(REPLACE),
            is_new: layout.predecessor.is_none()
                && service.status.iter().all(|status| status.conditions.as_ref().is_none_or(Vec::is_empty)),
            warnings: warnings(service, side, &request),
            order: BuildOrder::Fastest,
            layout,
            side,
            request,
        })
    }

    /// None if the Service has both.
    pub(super) fn only_protocol(&self) -> Option<Protocol> {
        self.request.ports.keys().next().copied().filter(|_| self.request.ports.len() == 1)
    }

    pub(super) fn probes(&self) -> Probes<'_> {
        let Self { layout, side, .. } = self;
        let ([check, firewall], mark) = match self.request.policy {
            Policy::Cluster => (layout.shared(), &layout.shared_mark),
            Policy::Local => ([layout.health_check(*side), layout.probe_firewall(*side, IpFamily::IPv4)], &layout.mark),
        };
        Probes { check, firewall, mark }
    }

    /// The forwarding rules of one family.
    pub(super) fn rules(&self, family: IpFamily) -> BTreeSet<Id> {
        self.request.ports.keys().map(|protocol| self.layout.rule(self.side, family, *protocol)).collect()
    }

    /// The side as a load balancing scheme, and as a type of address.
    pub(super) fn scheme(&self) -> String {
        self.side.to_string().to_uppercase()
    }
}

/// Refuses a Service that leaves it unclear who may connect, or would send the traffic elsewhere.
fn check_is_unambiguous(service: &Service) -> Result<(), Problem> {
    asked_side(service)?;
    if let Some(near_miss) = NearMiss::of(Restriction::Sources, service, Cloud::Google) {
        return Err(Problem::invalid(near_miss.to_string()));
    }
    let network = service.spec.as_ref().and_then(|spec| spec.selector.as_ref()?.get(NETWORK_SELECTOR));
    if network.is_some_and(|name| name != "default") {
        let message =
            format!("Choosing another network with the selector {NETWORK_SELECTOR} is not supported. Remove it.");
        return Err(Problem::unsupported(message));
    }
    Ok(())
}

fn asks_for_weights(service: &Service) -> bool {
    text(service, WEIGHTED).is_some_and(|value| value.eq_ignore_ascii_case(PODS_PER_NODE))
}

fn warnings(service: &Service, side: Side, request: &Request) -> Vec<String> {
    let is_outranked = side == Side::External && annotated_side(service) == Ok(Side::Internal);
    let warnings = [
        (asks_for_weights(service) && request.policy == Policy::Cluster)
            .then(|| format!("{WEIGHTED} has no effect unless spec.externalTrafficPolicy is Local.")),
        is_outranked.then(|| format!("spec.loadBalancerClass outranks {}, so the address is public.", TYPES[0])),
        annotations::without_effect(service),
        annotations::unclear(service, TIER, &["Premium", "Standard"]),
        annotations::unclear(service, WEIGHTED, &[PODS_PER_NODE]),
        annotations::unclear(service, GLOBAL_ACCESS, &["true", "false"]),
    ];
    warnings.into_iter().flatten().collect()
}
