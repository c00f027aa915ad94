//! The firewall rules of a regional external load balancer.
//!
//! A passthrough's rules match its IP as the destination, so they open and close nothing else on the VMs.

use std::collections::BTreeSet;

use ipnet::IpNet;
use plimsoll_crds::Scheme;
use plimsoll_engine::{Output, Wanted};

use super::sharing::Release;
use super::{Layout, NeededRule, Settings, Survey, advertised, firewall};
use crate::kinds::firewall::Traffic;
use crate::kinds::{Address, Firewall, ForwardingRule, Subnet};
use crate::{Bodies, Id, Kind, Problem, Reason};

/// Where the health checks of an external passthrough come from.
const PROBES: [&str; 2] = ["35.191.0.0/16", "209.85.204.0/22"];
/// Rules add up, so an allow-list needs one that denies everyone else, and that no rule of the user's outranks.
const LISTED_PRIORITY: i64 = 0;
const UNLISTED_PRIORITY: i64 = 1;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum ExternalRule {
    Proxies,
    Healthchecks,
    Clients,
    Others,
}

impl ExternalRule {
    pub const ALL: [Self; 4] = [Self::Proxies, Self::Healthchecks, Self::Clients, Self::Others];

    /// Every rule that a spec with this layout may have.
    pub fn ids(layout: &Layout) -> impl Iterator<Item = Id> {
        Self::ALL.into_iter().filter(|_| layout.regional.is_some()).map(|rule| rule.id(layout))
    }

    pub fn id(self, layout: &Layout) -> Id {
        let verb = if matches!(self, Self::Others) { "deny" } else { "allow" };
        layout.firewall(&format!("{verb}-{}-external-{self}", layout.cluster))
    }
}

/// Lets the proxies reach the VMs. Returns their subnet, and the rule if someone else has to create it.
pub(super) fn add_for_proxy(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    release: &Release,
) -> Result<(Id, Option<NeededRule>), Problem> {
    let location = settings.location();
    let is_fit = |(id, subnet): &(&Id, Subnet)| {
        id.scope == location.regional()
            && subnet.holds_proxies()
            && subnet.network.is(&location.network())
            && !release.released.contains(id)
    };
    let found = wanted.all::<Subnet>().chain(survey.all()).find(is_fit).map(|(id, subnet)| (id.clone(), subnet));
    let Some((id, subnet)) = found else {
        let message = format!(
            "A regional proxy needs a proxy-only subnet, and none is known in network {} and region {}. Add one with \
             the purpose REGIONAL_MANAGED_PROXY to spec.network.subnets, or set \
             spec.loadBalancer.externalLoadBalancer.mode to Passthrough.",
            location.network, location.region
        );
        return Err(Problem::new(Reason::SubnetNotFound, message));
    };
    wanted.borrow(id.clone());
    // The spec may leave out the range of a subnet that exists.
    let range = survey.read::<Subnet>(&id).unwrap_or(subnet).ip_cidr_range;
    let (rule, body) = (ExternalRule::Proxies.id(&settings.layout), allowing(settings, vec![range]));
    if !settings.manages_built_in_rules() {
        return Ok((id, Some(NeededRule { name: rule.name.clone(), body, source_subnet: None })));
    }
    wanted.manage(rule, firewall::marked(settings, body, None));
    Ok((id, None))
}

/// Lets the `admitted` clients in, or everyone. Returns the rules that someone else has to create.
pub(super) fn add_for_passthrough(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    admitted: Option<&BTreeSet<IpNet>>,
) -> Vec<NeededRule> {
    let layout = &settings.layout;
    let address = layout.balancer_id(Scheme::External, Kind::Address);
    let everyone = allowing(settings, vec![firewall::EVERYWHERE.into()]);
    let listed = |sources| Firewall { priority: Some(LISTED_PRIORITY), ..allowing(settings, sources) };
    let mut rules = vec![(ExternalRule::Healthchecks, listed(PROBES.map(String::from).into()))];
    match admitted {
        None => rules.push((ExternalRule::Clients, everyone)),
        Some(ranges) => {
            let denied = vec![Traffic { protocol: "tcp".into(), ports: None }];
            let others = Firewall { priority: Some(UNLISTED_PRIORITY), allowed: Vec::new(), denied, ..everyone };
            let clients = listed(ranges.iter().map(IpNet::to_string).collect());
            rules.extend([(ExternalRule::Clients, clients), (ExternalRule::Others, others)]);
        }
    }
    if !settings.manages_built_in_rules() {
        let destination_ranges = Vec::from_iter(survey.ip_of(&address).map(|ip| ip.to_string()));
        let needed = |(rule, body): (ExternalRule, _)| NeededRule {
            name: rule.id(layout).name.clone(),
            body: Firewall { destination_ranges: destination_ranges.clone(), ..body },
            source_subnet: None,
        };
        return rules.into_iter().map(needed).collect();
    }

    for (rule, body) in rules {
        let destination = Output { of: address.clone(), path: Address::IP };
        wanted
            .manage(rule.id(layout), firewall::marked(settings, body, None))
            .take(Firewall::DESTINATION_RANGES, destination);
    }
    // The denying rule may be there only while the others outrank it.
    let [probes, clients, others] =
        [ExternalRule::Healthchecks, ExternalRule::Clients, ExternalRule::Others].map(|rule| rule.id(layout));
    if admitted.is_some() {
        wanted.require(&others, [probes, clients]);
    } else if survey.bears(&others, &settings.mark) {
        wanted.postpone(&clients, [others]);
    }
    Vec::new()
}

/// A restricted passthrough that gets another IP stops listening before the denying rule leaves the old one. Returns
/// whether it does, and so whether the next plan has to bring it back.
pub(super) fn close_before_the_ip_changes(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> bool {
    let Settings { layout, mark, .. } = settings;
    let others = ExternalRule::Others.id(layout);
    if layout.regional.is_none() || !survey.bears(&others, mark) {
        return false;
    }
    let loses_its_ip = |(id, rule): &(&Id, ForwardingRule)| {
        let is_ours = id.scope == layout.location.regional() && mark.is_on(rule) && !rule.is_internal();
        is_ours && rule.ip().is_some_and(|ip| !advertised::keeps_ip(wanted, settings, survey, Scheme::External, ip))
    };
    let leaving: Vec<Id> = survey.all().filter(loses_its_ip).map(|(id, _)| id.clone()).collect();
    for rule in &leaving {
        wanted.forget(rule);
        wanted.postpone(&others, [rule.clone()]);
    }
    !leaving.is_empty()
}

/// The only ranges that reach a passthrough at this IP. None unless everyone else is denied.
pub(super) fn admitted(layout: &Layout, ip: &str, resources: &impl Bodies) -> Option<BTreeSet<IpNet>> {
    let in_force = |rule: ExternalRule| {
        let covers_ip = |range: &String| range.split('/').next() == Some(ip);
        resources
            .read::<Firewall>(&rule.id(layout))
            .filter(|it| !it.disabled && it.destination_ranges.iter().any(covers_ip))
    };
    in_force(ExternalRule::Others)
        .filter(|rule| !rule.denied.is_empty() && rule.priority == Some(UNLISTED_PRIORITY))?;
    let sources = in_force(ExternalRule::Clients).unwrap_or_default().source_ranges;
    Some(sources.iter().filter_map(|text| crate::ranges::parse_ips(text)).collect())
}

fn allowing(settings: &Settings, sources: Vec<String>) -> Firewall {
    firewall::to_control_plane(settings, sources, settings.backend_port, settings.ports_on(Scheme::External))
}
