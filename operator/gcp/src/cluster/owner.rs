//! What the owning Cluster says, read against the GCPCluster before anything is built.

use std::net::IpAddr;

use ipnet::Ipv4Net;
use plimsoll_crds::{ApiEndpoint, Scheme};

use super::layout::address_field;
use super::{ClusterRanges, Settings, Survey, network};
use crate::kinds::Subnet;
use crate::{Bodies, Kind, Problem, subnets};

/// A cluster that was built is never refused for these: it evidently works, and can no longer change them.
pub(super) fn check_before_first_write(settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    if settings.record.location.is_some() {
        return Ok(());
    }
    check_endpoint(settings, survey)?;
    check_ranges(settings, survey)
}

/// Cluster API keeps an endpoint that the Cluster has, whatever we publish.
fn check_endpoint(settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    let advertised = settings.advertised.as_ref().filter(|endpoint| !endpoint.host.is_empty() && endpoint.port != 0);
    let (Some(ApiEndpoint { host, port }), Some(frontend)) = (advertised, &settings.frontend) else { return Ok(()) };
    let refuse = |why: String| {
        Err(Problem::invalid(format!(
            "The Cluster's spec.controlPlaneEndpoint is {host}:{port}, which nothing here would serve: {why}. Or remove \
             the Cluster's endpoint, or set spec.loadBalancer.loadBalancerType to None."
        )))
    };

    let mut sides = settings.schemes.to_vec();
    if let Ok(ip) = host.parse::<IpAddr>() {
        let existing = |side| survey.ip_of(&settings.layout.balancer_id(side, Kind::Address));
        sides.retain(|side| settings.required_ip(*side).or(existing(*side)).is_some_and(|ours| ip == ours));
        if sides.is_empty() {
            return refuse(format!(
                "no load balancer of this spec would have that IP. For a private IP, set \
                 spec.loadBalancer.loadBalancerType to Internal and spec.loadBalancer.internalLoadBalancer.ipAddress to \
                 {host}; for a public one, name its reserved address in {}",
                address_field(Scheme::External)
            ));
        }
    } else if frontend.is_port_given {
        // The name leads to a proxy of the user's, since they chose both ports.
        return Ok(());
    }

    let port_of = |side| if side == Scheme::External { frontend.port } else { settings.passthrough_port };
    match sides.first() {
        _ if sides.iter().any(|side| i32::from(port_of(*side)) == *port) => Ok(()),
        Some(Scheme::Internal) => refuse(format!(
            "the Internal load balancer listens on the backend port {}. Use that port in the Cluster",
            settings.passthrough_port
        )),
        _ => refuse(format!(
            "the External load balancer would listen on {}. Set the GCPCluster's spec.controlPlaneEndpoint.port to {port}",
            frontend.port
        )),
    }
}

/// Pods and Services may take a subnet's secondary ranges, but not the addresses of the nodes.
fn check_ranges(settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    let ClusterRanges { pods, services } = &settings.cluster_ranges;
    for id in network::vm_subnets(settings, survey) {
        let declared = || settings.declared_subnet(&id)?.cidr_block.as_ref()?.parse().ok();
        let Some(nodes) = survey.read::<Subnet>(&id).and_then(|subnet| subnet.primary_range()).or_else(declared) else {
            continue;
        };
        for (field, ranges) in [("pods", pods), ("services", services)] {
            let mut ranges = ranges.iter().filter_map(|range| range.parse::<Ipv4Net>().ok());
            if let Some(range) = ranges.find(|range| subnets::overlap(*range, nodes)) {
                return Err(Problem::invalid(format!(
                    "The Cluster's spec.clusterNetwork.{field}.cidrBlocks has {range}, which overlaps {nodes}, the \
                     range of the nodes in {id}. Change that, or the subnet in spec.network.subnets."
                )));
            }
        }
    }
    Ok(())
}
