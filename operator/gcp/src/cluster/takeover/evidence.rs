//! Which resources CAPG built for a cluster. Its name for one is necessary, and never enough.

use std::collections::BTreeSet;

use plimsoll_crds::{RulesManagement, Scheme};
use plimsoll_engine::ResourceId;
use serde_json::{Value, json};

use super::CapgCluster;
use crate::adopted::capg_mark;
use crate::body::Described;
use crate::cluster::{Settings, Survey, declared_subnets, firewall, ownership};
use crate::kinds::{ForwardingRule, Subnet};
use crate::{Bodies, Id, Kind, Mark};

const BALANCER_KINDS: [Kind; 5] =
    [Kind::Address, Kind::ForwardingRule, Kind::TargetTcpProxy, Kind::BackendService, Kind::HealthCheck];

pub(super) const INTERNAL_KINDS: [Kind; 4] =
    [Kind::Address, Kind::ForwardingRule, Kind::BackendService, Kind::HealthCheck];

/// Every id that CAPG may have used.
pub(super) fn named(capg: &CapgCluster<'_>, survey: &Survey) -> BTreeSet<Id> {
    let mut ids = balancer_names(capg, survey);
    if !capg.layout.location.is_shared_vpc() {
        ids.extend(firewall_names(capg));
        ids.extend([capg.layout.location.network(), capg.layout.router()]);
        ids.extend(declared_subnets(&capg.layout.location, &capg.object.spec).into_iter().map(|(id, _)| id));
    }
    ids
}

/// The ids for which there is evidence.
pub(super) fn proven(capg: &CapgCluster<'_>, survey: &Survey) -> BTreeSet<Id> {
    let mut ids = balancers(capg, survey);
    if !capg.layout.location.is_shared_vpc() {
        let network = capg.layout.location.network();
        let is_in_network = |id: &Id| unmarked(survey, id).is_some_and(|body| id.references(body).contains(&network));
        ids.extend(firewall_names(capg).into_iter().chain(network_parts(capg, survey)).filter(is_in_network));
        ids.extend(bears_capgs_mark(capg, survey, &network).then_some(network));
    }
    ids
}

/// The parts that status links to or that have the endpoint's IP, and all that are connected with those.
fn balancers(capg: &CapgCluster<'_>, survey: &Survey) -> BTreeSet<Id> {
    let names = balancer_names(capg, survey);
    let parts: Vec<(&Id, &Value)> = names.iter().filter_map(|id| Some((id, unmarked(survey, id)?))).collect();
    let linked = links_in(&json!(capg.object.status.as_ref().map(|status| &status.network)));
    let has_the_endpoint = |id: &Id, body: &Value| {
        id.ips(body).any(|(ip, subnet)| {
            // An internal IP means nothing outside its network.
            let network = subnet.and_then(|subnet| survey.read::<Subnet>(&subnet)?.network.id());
            network.is_none_or(|network| network == capg.layout.location.network()) && capg.is_known_by(&ip)
        })
    };
    let uses = |(user, body): (&Id, &Value), (used, _): (&Id, &Value)| {
        user.references(body).contains(used)
            || survey.read::<ForwardingRule>(user).is_some_and(|rule| ownership::has_address(survey, user, &rule, used))
    };

    let (mut pending, mut rest): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|(id, body)| linked.contains(id) || has_the_endpoint(id, body));
    let mut proven = BTreeSet::new();
    while let Some(part) = pending.pop() {
        pending.extend(rest.extract_if(.., |other| uses(part, *other) || uses(*other, part)));
        proven.insert(part.0.clone());
    }
    proven
}

/// The load balancer parts that CAPG would have made for the spec, and for which there is only their name.
pub(super) fn unproven(capg: &CapgCluster<'_>, survey: &Survey, proven: &BTreeSet<Id>) -> BTreeSet<Id> {
    let CapgCluster { object, layout, .. } = capg;
    let sides = Settings::schemes(&object.spec).unwrap_or_default();
    let parts = sides.iter().flat_map(|side| BALANCER_KINDS.map(|kind| layout.balancer_id(*side, kind)));
    let is_in_use =
        |zone: &&String| object.spec.failure_domains.is_empty() || object.spec.failure_domains.contains(zone);
    let groups = survey.zones.iter().filter(is_in_use).map(|zone| layout.group(zone));
    let names = balancer_names(capg, survey);
    parts
        .chain(groups)
        .filter(|id| names.contains(id) && !proven.contains(id) && unmarked(survey, id).is_some())
        .collect()
}

/// Whether a takeover could have adopted this resource. What tied a load balancer's parts together may since have been
/// deleted or moved, so for those the name has to do.
pub(super) fn could_be_proven(capg: &CapgCluster<'_>, survey: &Survey, proven: &BTreeSet<Id>, id: &Id) -> bool {
    let layout = &capg.layout;
    let is_capgs_address = Scheme::ALL.iter().any(|side| layout.own_address(*side) == *id);
    // These the spec may have declared at the time, and dropped or described anew since.
    let network = layout.location.network();
    let is_in_network = unmarked(survey, id).is_some_and(|body| id.references(body).contains(&network));
    let was_declared = match id.kind {
        Kind::Subnet => bears_capgs_mark(capg, survey, &network),
        Kind::Firewall => !layout.location.is_shared_vpc() && id.name.starts_with(&format!("{}-", layout.cluster)),
        _ => false,
    };
    proven.contains(id)
        || is_capgs_address
        || balancer_names(capg, survey).contains(id)
        || is_in_network && was_declared
}

/// The router and the subnets. CAPG puts a subnet's own description in place of its mark, so that counts too, but only
/// in a network that it made.
fn network_parts(capg: &CapgCluster<'_>, survey: &Survey) -> Vec<Id> {
    let CapgCluster { layout, object, .. } = capg;
    let candidates = survey.resources.keys().filter(|id| id.kind == Kind::Subnet).cloned().chain([layout.router()]);
    let marked = candidates.filter(|id| bears_capgs_mark(capg, survey, id));
    let made_the_network = bears_capgs_mark(capg, survey, &layout.location.network());
    let described = declared_subnets(&layout.location, &object.spec).into_iter().filter_map(|(id, spec)| {
        (made_the_network && survey.get(&id)?.description() == spec.description?).then_some(id)
    });
    marked.chain(described).collect()
}

fn balancer_names(capg: &CapgCluster<'_>, survey: &Survey) -> BTreeSet<Id> {
    let layout = &capg.layout;
    let sides = Scheme::ALL.map(|side| BALANCER_KINDS.map(|kind| layout.balancer_id(side, kind)));
    let is_borrowed = |id: &Id| Scheme::ALL.iter().any(|side| layout.borrowed_address(*side) == Some(id));
    sides
        .into_iter()
        .flatten()
        .filter(|id| !is_borrowed(id))
        .chain(survey.zones.iter().map(|zone| layout.group(zone)))
        .collect()
}

/// Under `Unmanaged`, a rule with a built-in name is someone else's.
fn firewall_names(capg: &CapgCluster<'_>) -> Vec<Id> {
    let network = capg.object.spec.network.clone().unwrap_or_default();
    let is_managed = network.firewall.as_ref().is_none_or(|f| f.default_rules_management == RulesManagement::Managed);
    let built_in = format!("allow-{}-", capg.layout.cluster);
    let mut ids = firewall::ids(&capg.layout, &network);
    ids.retain(|id| {
        id.name.strip_prefix(&built_in).is_none_or(|rule| is_managed && matches!(rule, "healthchecks" | "cluster"))
    });
    ids
}

fn bears_capgs_mark(capg: &CapgCluster<'_>, survey: &Survey, id: &Id) -> bool {
    survey.get(id).is_some_and(|body| body.description() == capg_mark(&capg.layout.cluster))
}

fn unmarked<'a>(survey: &'a Survey, id: &Id) -> Option<&'a Value> {
    survey.get(id).filter(|body| Mark::on(body).is_none())
}

fn links_in(status: &Value) -> BTreeSet<Id> {
    match status {
        Value::Object(fields) => fields.values().flat_map(links_in).collect(),
        link => link.as_str().and_then(Id::parse).into_iter().collect(),
    }
}
