//! An endpoint that the user set on the Cluster, and that leads to one of our load balancers.

use std::net::Ipv4Addr;

use plimsoll_crds::{ApiEndpoint, Scheme};
use plimsoll_engine::Wanted;

use super::{Settings, Survey};
use crate::kinds::{Address, ForwardingRule};
use crate::{Bodies, Id, Kind, Problem, Reason};

/// Refuses a graph in which that endpoint's IP or port would be lost.
pub(super) fn check_stays(wanted: &Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    let Some(ApiEndpoint { host, port }) = &settings.advertised else { return Ok(()) };
    // What we published is guarded already, with more exact advice.
    let is_published = settings.record.endpoint.as_ref().is_some_and(|published| published.host == *host);
    let Some(ip) = host.parse::<Ipv4Addr>().ok().filter(|_| !is_published) else { return Ok(()) };
    let listens = |rule: &ForwardingRule| u16::try_from(*port).is_ok_and(|number| rule.listens_on(number));
    let loses_ip = |id: &Id| !keeps_ip(wanted, settings, survey, survey.side_of(id), ip);

    let is_lost = |id: &&Id| match survey.read::<ForwardingRule>(id) {
        Some(found) => {
            let loses_port = || listens(&found) && !wanted.read(id).is_some_and(|rule| listens(&rule));
            found.ip() == Some(ip) && (loses_ip(id) || loses_port())
        }
        None => survey.holds(id, ip) && (!wanted.contains(id) || loses_ip(id)),
    };
    let Some(id) = survey.ours(&settings.mark).map(|(id, _)| id).find(is_lost) else { return Ok(()) };
    let message = format!(
        "The Cluster's spec.controlPlaneEndpoint is {host}:{port}, on the {} load balancer, and this spec would remove \
         or change {id}. Restore that load balancer's type, name, address, subnet and port.",
        survey.side_of(id)
    );
    Err(Problem::new(Reason::EndpointLocked, message))
}

pub(super) fn keeps_ip(wanted: &Wanted<Id>, settings: &Settings, survey: &Survey, side: Scheme, ip: Ipv4Addr) -> bool {
    let id = settings.layout.balancer_id(side, Kind::Address);
    match (wanted.read::<Address>(&id), survey.read::<Address>(&id)) {
        (Some(body), Some(found)) => {
            let keeps_tier = body.network_tier.is_empty() || body.network_tier == found.network_tier;
            body.ip().or(found.ip()) == Some(ip) && body.subnetwork == found.subnetwork && keeps_tier
        }
        (Some(body), None) => body.ip() == Some(ip),
        (None, _) => wanted.contains(&id) && survey.holds(&id, ip),
    }
}
