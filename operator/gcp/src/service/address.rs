//! The load balancer's address. An IP is published only once it is reserved, and stays reserved, so it outlives any
//! change to the forwarding rules.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use plimsoll_engine::{Output, Wanted};
use plimsoll_service::Side;
use serde_json::{Value, json};

use super::annotations::{ADDRESS, SUBNET, TIER};
use super::settings::PREMIUM;
use super::survey::has_ip_of;
use super::{BuildOrder, Settings, Survey};
use crate::{Id, Kind, Mark, Problem, Reason, subnets};

/// The address that a load balancer has or will have.
pub(super) struct Frontend {
    pub id: Id,
    pub body: Value,
    /// The forwarding rule that is created first, with an ephemeral IP which the address then reserves.
    pub first_rule: Option<Id>,
}

impl Frontend {
    /// Where the IP is first known.
    pub fn ip(&self) -> Output<Id> {
        match &self.first_rule {
            Some(rule) => Output { of: rule.clone(), path: "IPAddress" },
            None => Output { of: self.id.clone(), path: "address" },
        }
    }
}

pub(super) fn add(wanted: &mut Wanted<Id>, settings: &Settings<'_>, survey: &Survey) -> Result<Frontend, Problem> {
    if let Some((id, body)) = borrowed(settings, survey)? {
        wanted.borrow(id.clone());
        return Ok(Frontend { id: id.clone(), body: body.clone(), first_rule: None });
    }
    let mut body = json!({
        "description": settings.layout.mark.to_string(),
        "addressType": settings.scheme(),
    });
    if let Some(subnet) = subnet(settings) {
        body["subnetwork"] = subnet.link().into();
    }
    if let Some(tier) = settings.tier {
        body["networkTier"] = tier.into();
    }
    if let Some(ip) = settings.request.ip {
        body["address"] = ip.to_string().into();
    }

    // Keep the one that fits. Else take a free name, and as a last resort replace the one that does not serve.
    let rank = |id: &Id| {
        let Some(found) = survey.resources.get(id) else { return 2 };
        let serves = survey.ours(&settings.layout.mark).any(|(_, rule)| has_ip_of(rule, found));
        match (plimsoll_engine::changed_fields(id, found, &body).is_empty(), serves) {
            (true, true) => 0,
            (true, false) => 1,
            (false, false) => 3,
            (false, true) => 4,
        }
    };
    let [first, second] = settings.layout.addresses(settings.side);
    let id = if rank(&first) <= rank(&second) { first } else { second };
    let kept = survey.resources.get(&id).filter(|_| rank(&id) < 2);
    if let Some(kept) = kept {
        wanted.manage(id.clone(), body);
        return Ok(Frontend { id, body: kept.clone(), first_rule: None });
    }
    let fits = |promoted: &Value| plimsoll_engine::changed_fields(&id, promoted, &body).is_empty();
    if let Some(body) = survey.rules_without_address(settings).map(|rule| promotion(rule, settings)).find(fits) {
        wanted.manage(id.clone(), body.clone());
        return Ok(Frontend { id, body, first_rule: None });
    }

    if let Some(ip) = settings.request.ip {
        check_can_reserve(ip, settings, survey)?;
    }
    // Left unsaid, the tier would be the project's default. An internal address must not name one.
    if settings.side == Side::External {
        body["networkTier"] = settings.tier.unwrap_or(PREMIUM).into();
    }
    let frontend = Frontend { id, body, first_rule: first_rule(settings, survey) };
    let node = wanted.manage(frontend.id.clone(), frontend.body.clone());
    if frontend.first_rule.is_some() {
        node.take("address", frontend.ip());
    }
    Ok(frontend)
}

/// The address that makes a rule's ephemeral IP a static one.
fn promotion(rule: &Value, settings: &Settings<'_>) -> Value {
    let mut body = json!({
        "description": settings.layout.mark.to_string(),
        "addressType": settings.scheme(),
        "address": rule["IPAddress"],
    });
    match settings.side {
        Side::Internal => body["subnetwork"] = rule["subnetwork"].clone(),
        Side::External => body["networkTier"] = tier(rule).into(),
    }
    body
}

/// The rule that goes before the address, because the build order says so or because an earlier pass has begun it.
/// Two rules can share an IP only once it is reserved, so they always follow the address.
fn first_rule(settings: &Settings<'_>, survey: &Survey) -> Option<Id> {
    let Settings { layout, side, request, order, .. } = settings;
    let rules: BTreeSet<Id> = request.ports.keys().map(|protocol| layout.rule(*side, *protocol)).collect();
    let rule = rules.first().filter(|rule| rules.len() == 1 && !survey.resources.contains_key(rule))?;
    let is_begun = |id: &Id| survey.resources.contains_key(id) || survey.unfinished.has(id);
    let is_any_ip_fine = request.ip.is_none() && !layout.addresses(*side).iter().any(is_begun);
    (is_any_ip_fine && (*order == BuildOrder::SlowStepsFirst || is_begun(rule))).then(|| rule.clone())
}

pub(super) fn tier(address: &Value) -> &str {
    address["networkTier"].as_str().unwrap_or(PREMIUM)
}

/// The subnet that an internal IP comes from, unless a named address brings its own.
fn subnet(settings: &Settings<'_>) -> Option<Id> {
    (settings.side == Side::Internal).then(|| settings.subnet.clone().unwrap_or_else(|| settings.node_subnet()))
}

/// The user's address: the one that the annotation names, else the one that has `spec.loadBalancerIP`.
fn borrowed<'a>(settings: &Settings<'_>, survey: &'a Survey) -> Result<Option<(&'a Id, &'a Value)>, Problem> {
    let Settings { layout, request, side, .. } = settings;
    let has_the_ip = |(id, body): &(&Id, &Value)| {
        **id == layout.site.regional(Kind::Address, &id.name)
            && request.ip.is_some_and(|ip| body["address"] == ip.to_string())
            && Id::from_link(&body["subnetwork"]) == subnet(settings)
            && !layout.mark.is_on(body)
    };
    let found = named(settings, survey)?.or_else(|| survey.resources.iter().find(has_the_ip));
    let Some((id, body)) = found else { return Ok(None) };
    let fault = if let Some(Mark { kind, namespace, name, .. }) = Mark::on(body).filter(|mark| *mark != layout.mark) {
        format!("belongs to {kind} {namespace}/{name}")
    } else if !is_ipv4(body) {
        "is not an IPv4 address".to_owned()
    } else if body["addressType"].as_str().unwrap_or("EXTERNAL") != settings.scheme() {
        format!("is not an {side} address")
    } else if settings.tier.is_some_and(|wanted| wanted != tier(body)) {
        format!("is in the tier {}, which is not what {TIER} says", tier(body))
    } else if settings.subnet.is_some() && settings.subnet != Id::from_link(&body["subnetwork"]) {
        format!("is in {}, not in the subnet that {SUBNET} names", subnet_of(body))
    } else {
        return Ok(Some((id, body)));
    };
    Err(unavailable(format!("{id} {fault}. Choose another address.")))
}

/// Of an address for each IP family, the IPv4 one. Failing that, the first to find fault with.
fn named<'a>(settings: &Settings<'_>, survey: &'a Survey) -> Result<Option<(&'a Id, &'a Value)>, Problem> {
    let found = || settings.addresses.iter().filter_map(|id| survey.resources.get_key_value(id));
    let missing = settings.addresses.iter().find(|id| !survey.resources.contains_key(id));
    match (found().find(|(_, body)| is_ipv4(body)), missing) {
        (None, Some(id)) => Err(unavailable(format!(
            "{id} does not exist in project {}.{} Reserve it, or correct {ADDRESS}.",
            id.project,
            survey.whereabouts(id).unwrap_or_default()
        ))),
        (ipv4, _) => Ok(ipv4.or_else(|| found().next())),
    }
}

/// One that is still being reserved shows no IP yet.
fn is_ipv4(address: &Value) -> bool {
    address["address"].as_str().is_none_or(|ip| ip.parse::<Ipv4Addr>().is_ok())
}

fn subnet_of(address: &Value) -> String {
    Id::from_link(&address["subnetwork"]).map_or_else(|| "no subnet".to_owned(), |subnet| subnet.to_string())
}

fn check_can_reserve(ip: Ipv4Addr, settings: &Settings<'_>, survey: &Survey) -> Result<(), Problem> {
    let holder =
        survey.resources.iter().find(|(id, body)| id.kind == Kind::Address && body["address"] == ip.to_string());
    let whereabouts = holder.map(|(id, body)| match body["addressType"].as_str() {
        Some("INTERNAL") => format!(" It is reserved as {id}, in {}.", subnet_of(body)),
        _ => format!(" It is reserved as {id}, an external address in the tier {}.", tier(body)),
    });
    let whereabouts = whereabouts.unwrap_or_default();
    let Some(subnet) = subnet(settings) else {
        return Err(unavailable(format!(
            "spec.loadBalancerIP {ip} is not an external address that is reserved in {}, in the Service's tier.\
             {whereabouts} Reserve one and use its IP, or clear the field.",
            settings.layout.site.region
        )));
    };
    match survey.resources.get(&subnet).and_then(subnets::primary_range) {
        Some(range) if !subnets::is_usable(range, ip) => Err(unavailable(format!(
            "spec.loadBalancerIP {ip} is outside the usable part of {subnet}, {range}.{whereabouts} Correct it, or \
             set {SUBNET}."
        ))),
        _ => Ok(()),
    }
}

fn unavailable(message: String) -> Problem {
    Problem::new(Reason::AddressUnavailable, message)
}
