//! A load balancer that has left the spec stays until no resolver can have its IP from our records.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use plimsoll_crds::Scheme;
use plimsoll_engine::{ResourceId, Wanted};

use super::external_firewall::ExternalRule;
use super::firewall::BuiltIn;
use super::{CachedAnswer, Settings, Survey, advertised, ownership};
use crate::kinds::{Address, BackendService, DnsRecords, ForwardingRule, Group};
use crate::{Bodies, Id, Problem, Reason, bodies};

/// A change that is done may not have reached Google's name servers. They get as long again as the TTL, within these.
const SHORTEST_SPREAD_SECONDS: i64 = 5;
const LONGEST_SPREAD_SECONDS: i64 = 120;
const HEALTH_POLL: Duration = Duration::from_secs(5);

/// Why a move is not complete, even once its plan has run.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub message: String,
    /// How soon to look again.
    pub delay: Duration,
}

/// Refuses another IP for a forwarding rule that our records lead to. Nothing would serve the cached answers.
pub(super) fn check_ips_stay(wanted: &Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    for (rule, _, ip) in our_rules(settings, survey).filter(|(id, ..)| wanted.contains(id)) {
        let (side, has_it) = (survey.side_of(rule), |address: Address| address.address.parse() == Ok(ip));
        let (stays, fix) = match ip {
            IpAddr::V4(ip) => (
                advertised::keeps_ip(wanted, settings, survey, side, ip),
                "give that zone another target or take it out of spec.loadBalancer.dns, and wait for the TTL",
            ),
            IpAddr::V6(_) => (
                survey.read(&settings.layout.ipv6_address()).is_some_and(has_it),
                "take IPv6 out of ipFamilies, and wait until the cluster is Ready",
            ),
        };
        // An address that was deleted by hand is no edit that could be undone.
        let is_an_edit = !stays && survey.all().any(|(_, address)| has_it(address));
        let leads_there = |records: &DnsRecords| records.addresses().any(|it| it == ip);
        if let Some((records, _)) = survey.marked(&settings.mark).find(|(_, it)| is_an_edit && leads_there(it)) {
            let message = format!(
                "The DNS zone {} leads to {ip}, and this edit would take that IP from the {side} load balancer while \
                 clients have it cached. First {fix}.",
                records.zone_and_host().0
            );
            return Err(Problem::new(Reason::EndpointLocked, message));
        }
    }
    Ok(())
}

/// For each IP that the spec gives up and that our records have had, how long resolvers may still answer with it.
pub(super) fn cached_answers(
    wanted: &Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
) -> BTreeMap<IpAddr, CachedAnswer> {
    let records: Vec<DnsRecords> = survey.marked(&settings.mark).map(|(_, it)| it).collect();
    let rules: Vec<_> = our_rules(settings, survey).collect();
    let stays = |ip: IpAddr, side| {
        rules.iter().any(|(id, _, its)| *its == ip && wanted.contains(id))
            || matches!(ip, IpAddr::V4(ip) if advertised::keeps_ip(wanted, settings, survey, side, ip))
    };
    let answer = |ip: IpAddr| {
        let before = settings.record.cached_answers.get(&ip).copied();
        let ttls = records.iter().filter(|it| it.addresses().any(|its| its == ip)).filter_map(|it| it.ttl);
        let Some(ttl) = ttls.max() else {
            let CachedAnswer { ttl, until } = before?;
            let wait = ttl.saturating_add(ttl.clamp(SHORTEST_SPREAD_SECONDS, LONGEST_SPREAD_SECONDS));
            return Some((ip, CachedAnswer { ttl, until: until.or(Some(survey.taken_at.saturating_add(wait))) }));
        };
        Some((ip, CachedAnswer { ttl: before.map_or(ttl, |before| before.ttl.max(ttl)), until: None }))
    };
    rules.iter().filter(|(id, _, ip)| !stays(*ip, survey.side_of(id))).filter_map(|(_, _, ip)| answer(*ip)).collect()
}

/// Keeps what serves the IPs that may still be cached. `awaited` is a load balancer that records have yet to move to.
pub(super) fn hold(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    answers: &BTreeMap<IpAddr, CachedAnswer>,
    awaited: Option<Scheme>,
) -> Option<Waiting> {
    let seconds_left = |answer: &CachedAnswer| answer.until.map(|until| until.saturating_sub(survey.taken_at));
    let held: BTreeMap<IpAddr, Option<i64>> = answers
        .iter()
        .map(|(ip, it)| (*ip, seconds_left(it)))
        .filter(|(_, left)| left.is_none_or(|left| left > 0))
        .collect();
    if !held.is_empty() {
        keep(wanted, settings, survey, &held.keys().copied().collect());
    }
    if let Some(target) = awaited {
        let message = format!("The endpoint's DNS records move once the {target} load balancer has a healthy backend.");
        return Some(Waiting { message, delay: HEALTH_POLL });
    }
    let (ip, left) = held.into_iter().min_by_key(|(_, left)| *left)?;
    let ttl = answers.get(&ip)?.ttl;
    let message = format!(
        "The load balancer at {ip} is removed once the DNS records have left it, and answers that were cached for \
         {ttl} seconds have expired."
    );
    Some(Waiting { message, delay: left.map_or(HEALTH_POLL, |left| Duration::from_secs(left.unsigned_abs())) })
}

fn keep(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey, ips: &BTreeSet<IpAddr>) {
    let Settings { layout, mark, .. } = settings;
    let mut pending: Vec<Id> = BuiltIn::ALL.map(|rule| rule.id(layout)).into();
    if layout.regional.is_none() {
        pending.extend(ExternalRule::ALL.map(|rule| rule.id(layout)));
    }
    for (id, rule, _) in our_rules(settings, survey).filter(|(_, _, ip)| ips.contains(ip)) {
        pending.extend(survey.resources.keys().filter(|it| ownership::has_address(survey, id, &rule, it)).cloned());
        pending.push(id.clone());
    }
    while let Some(id) = pending.pop() {
        let Some(body) = survey.get(&id).filter(|body| mark.is_on(body) && !wanted.contains(&id)) else { continue };
        pending.extend(id.references(body).into_iter().chain(survey.indirect_uses(&id, body)));
        if let Some(service) = survey.read::<BackendService>(&id) {
            keep_named_port(wanted, survey, &service);
        }
        wanted.borrow(id);
    }
}

/// A proxy finds its port on the groups by name.
fn keep_named_port(wanted: &mut Wanted<Id>, survey: &Survey, service: &BackendService) {
    for id in service.backends.iter().filter_map(|backend| backend.group.id()) {
        let found = survey.read::<Group>(&id).unwrap_or_default().named_ports;
        bodies::edit(wanted, &id, |group: &mut Group| {
            if group.named_ports.iter().all(|port| port.name != service.port_name) {
                group.named_ports.extend(found.into_iter().filter(|port| port.name == service.port_name));
            }
        });
    }
}

fn our_rules<'a>(settings: &'a Settings, survey: &'a Survey) -> impl Iterator<Item = (&'a Id, ForwardingRule, IpAddr)> {
    let ours = survey.marked::<ForwardingRule>(&settings.mark);
    ours.filter_map(|(id, rule)| rule.ip_of_any_family().map(|ip| (id, rule, ip)))
}
