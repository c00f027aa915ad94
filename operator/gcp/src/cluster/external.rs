//! Checks `spec.loadBalancer.externalLoadBalancer`.

use std::collections::BTreeSet;

use ipnet::IpNet;
use plimsoll_crds::{ExternalLoadBalancerSpec, GCPClusterSpec, IpFamily, Scheme};

use super::Layout;
use crate::{Kind, Problem, names};

pub(super) const RANGES_FIELD: &str = "spec.loadBalancer.externalLoadBalancer.allowedSourceRanges";
pub(super) const IPV6_ADDRESS_FIELD: &str = "spec.loadBalancer.externalLoadBalancer.ipv6AddressName";

/// Refuses what the type cannot honour. Returns the allow-list, if there is one.
pub(super) fn resolve(
    spec: &GCPClusterSpec,
    layout: &Layout,
    schemes: &[Scheme],
) -> Result<Option<BTreeSet<IpNet>>, Problem> {
    let refuse = |field: &str, why: &str| Err(Problem::invalid(format!("spec.loadBalancer.{field} {why}.")));
    let [outer, inner] = Scheme::ALL.map(|scheme| layout.balancer_id(scheme, Kind::ForwardingRule));
    if outer == inner && schemes.contains(&Scheme::Internal) {
        return refuse("internalLoadBalancer.name", "gives both load balancers the same name. Choose another");
    }
    let Some(external) = spec.load_balancer.as_ref().and_then(|lb| lb.external_load_balancer.as_ref()) else {
        return Ok(None);
    };
    let ExternalLoadBalancerSpec { allowed_source_ranges, mode, network_tier, ip_families, .. } = external;
    if layout.regional.is_none() && (mode.is_some() || network_tier.is_some()) {
        return refuse(
            "externalLoadBalancer",
            "has a mode or networkTier, which only the regional types take. Remove that, or change loadBalancerType",
        );
    }
    if !schemes.contains(&Scheme::External) && (allowed_source_ranges.is_some() || !ip_families.is_empty()) {
        return refuse(
            "externalLoadBalancer",
            "has no effect with this loadBalancerType. Remove it, or change the type",
        );
    }
    if ip_families.contains(&IpFamily::IPv6) && (layout.regional.is_some() || !ip_families.contains(&IpFamily::IPv4)) {
        return refuse(
            "externalLoadBalancer.ipFamilies",
            "can have IPv6 only beside IPv4, and on the global load balancer. Remove it, or use [IPv4, IPv6] there",
        );
    }
    if let Some(name) = &external.ipv6_address_name {
        names::check(IPV6_ADDRESS_FIELD, name)?;
        if !layout.has_ipv6 {
            return refuse(
                "externalLoadBalancer.ipv6AddressName",
                "has no effect. Remove it, or add IPv6 to ipFamilies",
            );
        }
    }
    allowed_source_ranges.as_deref().map(|ranges| allow_list(ranges, layout)).transpose()
}

/// One bad entry refuses the whole list. To skip it would shut out whoever it was meant for.
fn allow_list(texts: &[String], layout: &Layout) -> Result<BTreeSet<IpNet>, Problem> {
    let invalid = |why: &str| Problem::invalid(format!("{RANGES_FIELD} {why}."));
    if texts.is_empty() {
        return Err(invalid("is empty. List the management cluster's range, or remove the field to admit everyone"));
    }
    if layout.regional.is_some() && !layout.is_passthrough(Scheme::External) {
        return Err(invalid("cannot restrict a regional proxy. Set mode to Passthrough, or use a global type"));
    }
    let parse = |text: &String| match text.parse::<IpNet>() {
        Err(_) => Err(invalid(&format!("has {text:?}, which is no CIDR range. Write it like 203.0.113.0/24"))),
        Ok(range) if range != range.trunc() => {
            Err(invalid(&format!("has {range}, with host bits set. Write {} for the whole range", range.trunc())))
        }
        Ok(IpNet::V6(range)) if !layout.has_ipv6 => {
            Err(invalid(&format!("has {range}, and there is no IPv6 frontend. Remove it, or add IPv6 to ipFamilies")))
        }
        Ok(range) => Ok(range),
    };
    texts.iter().map(parse).collect()
}
