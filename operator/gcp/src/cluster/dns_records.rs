//! The records of the endpoint's name. They move to another load balancer only once that serves.

use plimsoll_crds::Scheme;
use plimsoll_engine::{Output, Wanted};

use super::{Settings, Survey};
use crate::kinds::{Address, DnsRecords, ForwardingRule};
use crate::{Bodies, Id, Kind};

/// Adds the records to a graph that has the load balancers. Returns a load balancer that some of them wait for.
pub(super) fn add(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Option<Scheme> {
    let Settings { layout, mark, dns, .. } = settings;
    let is_built = wanted.ids().all(|id| survey.get(id).is_some());
    let mut awaited = None;
    for (id, &target) in &dns.records {
        let [service, rule] = [Kind::BackendService, Kind::ForwardingRule].map(|kind| layout.balancer_id(target, kind));
        // Where nothing is healthy, there is nothing to lose.
        let is_healthy = survey.serving.is_empty() || survey.serving.contains(&service);
        if leads_elsewhere(settings, survey, id, target) && !(is_built && survey.get(&rule).is_some() && is_healthy) {
            wanted.borrow(id.clone());
            awaited = Some(target);
            continue;
        }

        let body = DnsRecords { description: mark.to_string(), ttl: Some(dns.ttl_seconds), ..DnsRecords::default() };
        let node = wanted.manage(id.clone(), body.into());
        node.take(DnsRecords::IPV4, Output { of: layout.balancer_id(target, Kind::Address), path: Address::IP });
        if target == Scheme::External && layout.has_ipv6 {
            node.take(DnsRecords::IPV6, Output { of: layout.ipv6_address(), path: Address::IP });
        }
        // Nobody uses the name of a new cluster yet, so its records need only the address.
        if settings.record.endpoint.is_some() || survey.get(id).is_some() {
            let rules = layout.with_ipv6(target, rule);
            wanted.require(id, rules.into_iter().filter(|rule| survey.get(rule).is_none()));
        }
    }
    awaited
}

/// Whether these records are ours, and lead to another of our load balancers than `target`.
pub(super) fn leads_elsewhere(settings: &Settings, survey: &Survey, records: &Id, target: Scheme) -> bool {
    let Some(found) = survey.read::<DnsRecords>(records).filter(|found| settings.mark.is_on(found)) else {
        return false;
    };
    let theirs = settings.layout.balancer_id(target, Kind::ForwardingRule);
    survey.marked::<ForwardingRule>(&settings.mark).any(|(id, rule)| {
        let is_another = id.scope != theirs.scope || rule.is_internal() != (target == Scheme::Internal);
        is_another && found.ipv4.contains(&rule.ip_address)
    })
}
