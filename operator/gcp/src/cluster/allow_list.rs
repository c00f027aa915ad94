//! `externalLoadBalancer.allowedSourceRanges`: a security policy on the global proxy, and firewall rules on a
//! passthrough. Either way, no forwarding rule is created before its clients are restricted.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use plimsoll_crds::{Direction, FirewallRule, Protocol, Scheme};
use plimsoll_engine::{Output, Wanted};

use super::external::RANGES_FIELD;
use super::external_firewall::{self, ExternalRule};
use super::nat::Egress;
use super::validation::declared_rules;
use super::{Settings, Survey, firewall, policy_rules};
use crate::kinds::security_policy::Rule;
use crate::kinds::{Address, BackendService, Firewall, ForwardingRule, SecurityPolicy, TargetTcpProxy};
use crate::{Bodies, Id, Kind, Link, Problem, Reason, Role, Scope, bodies, ranges};

/// The rule of a new policy that admits a NAT address which is reserved in the same plan, and the place of its IP.
const NEW_NAT_PRIORITY: i64 = 999;
const NEW_NAT_IP: &str = "rules.0.match.config.srcIpRanges.0";

/// The spec's ranges, and every address from which a node may call.
pub(super) fn admitted(settings: &Settings, egress: &Egress) -> Option<BTreeSet<IpNet>> {
    Some(settings.allowed_ranges.as_ref()? | &of_nodes(settings, egress))
}

fn of_nodes(settings: &Settings, egress: &Egress) -> BTreeSet<IpNet> {
    let ips = egress.present.iter().chain(&egress.planned).chain(&settings.machine_ips);
    ips.map(|ip| IpNet::from(IpAddr::V4(*ip))).collect()
}

/// Keeps up the list of a load balancer that a move has yet to remove. If the spec has none, it only gains nodes.
pub(super) fn keep_up_during_a_move(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey, egress: &Egress) {
    let layout = &settings.layout;
    let is_held = |wanted: &Wanted<Id>, id: &Id| wanted.contains(id) && wanted.body(id).is_none();
    let updated =
        |had: Option<BTreeSet<IpNet>>| admitted(settings, egress).or_else(|| Some(&had? | &of_nodes(settings, egress)));

    let policy = layout.security_policy();
    if let Some(found) = survey.read::<SecurityPolicy>(&policy).filter(|_| is_held(wanted, &policy))
        && let Some(ranges) = updated(found.admitted())
    {
        let rules = policy_rules::admitting(&ranges, &found.rules);
        wanted.manage(policy.clone(), SecurityPolicy { rules, ..found }.into());
        admit_before_the_nat_changes(wanted, settings, egress, policy);
    }

    let [clients, others] = [ExternalRule::Clients, ExternalRule::Others].map(|rule| rule.id(layout));
    let is_restricted = is_held(wanted, &clients) && is_held(wanted, &others);
    if let Some(found) = survey.read::<Firewall>(&clients).filter(|_| is_restricted)
        && let Some(ranges) = updated(found.source_ranges.iter().map(|text| ranges::parse_ips(text)).collect())
    {
        let source_ranges: Vec<_> = ranges.iter().filter(|it| it.addr().is_ipv4()).map(IpNet::to_string).collect();
        // A rule without sources would admit everyone.
        let body = if source_ranges.is_empty() {
            Firewall { disabled: true, ..found }
        } else {
            Firewall { source_ranges, disabled: false, ..found }
        };
        wanted.manage(clients.clone(), body.into());
        admit_before_the_nat_changes(wanted, settings, egress, clients);
    }
}

/// Restricts the external load balancer in `wanted`. Returns whether one plan is enough for that.
pub(super) fn enforce(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    egress: &Egress,
) -> Result<bool, Problem> {
    let (layout, admitted) = (&settings.layout, admitted(settings, egress));
    let mut is_complete = admitted.is_none() || egress.unreserved.is_none();
    if layout.regional.is_some() {
        if admitted.is_some() {
            let [clients, others] = [ExternalRule::Clients, ExternalRule::Others].map(|rule| rule.id(layout));
            for (_, rules) in settings.listener_ids(Scheme::External) {
                for rule in &rules {
                    open_after(wanted, survey, rule, &others);
                }
            }
            admit_before_the_nat_changes(wanted, settings, egress, clients);
        } else {
            check_no_policy_is_left_behind(settings, survey)?;
        }
        return Ok(is_complete);
    }

    if let Some(ranges) = &admitted {
        let id = layout.security_policy();
        let found = survey.read::<SecurityPolicy>(&id);
        let mut rules = policy_rules::admitting(ranges, found.as_ref().map_or(&[], |policy| &policy.rules));
        let new_nat = egress.unreserved.clone().filter(|_| found.is_none());
        if new_nat.is_some() {
            rules.insert(0, Rule::allowing(NEW_NAT_PRIORITY, [""]));
        }
        let body = SecurityPolicy { description: settings.mark.to_string(), type_: "CLOUD_ARMOR".into(), rules };
        let node = wanted.manage(id.clone(), body.into());
        if let Some(address) = new_nat {
            node.take(NEW_NAT_IP, Output { of: address, path: Address::IP });
            is_complete = true;
        }
        admit_before_the_nat_changes(wanted, settings, egress, id);
    }
    Ok(attach_policies(wanted, settings, survey)? && is_complete)
}

/// A policy that was attached by hand cannot follow the endpoint from the global proxy into the region.
fn check_no_policy_is_left_behind(settings: &Settings, survey: &Survey) -> Result<(), Problem> {
    let Settings { layout, mark, .. } = settings;
    let has_begun = survey.get(&layout.balancer_id(Scheme::External, Kind::ForwardingRule)).is_some();
    let by_hand = |(id, service): (&Id, BackendService)| {
        let policy = service.policy().filter(|link| !link.is(&layout.security_policy()))?;
        (id.scope == Scope::Global && mark.is_on(&service))
            .then(|| format!("{id} has the security policy {}", policy.as_str()))
    };
    let Some(finding) = survey.all().find_map(by_hand).filter(|_| !has_begun) else { return Ok(()) };
    let message = format!(
        "{finding}, which a regional load balancer cannot take over, so that would be open to everyone. Set \
         {RANGES_FIELD} and the mode Passthrough, or detach the policy."
    );
    Err(Problem::new(Reason::Conflict, message))
}

fn admit_before_the_nat_changes(wanted: &mut Wanted<Id>, settings: &Settings, egress: &Egress, list: Id) {
    if egress.is_changing {
        wanted.require(&settings.layout.router(), [list]);
    }
}

/// Returns whether every backend service gets the policy that it should have.
fn attach_policies(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<bool, Problem> {
    let (ours, listeners) = (settings.layout.security_policy(), settings.listener_ids(Scheme::External));
    let attached = |service: &Id| survey.read::<BackendService>(service)?.policy().cloned();
    let is_ours = |link: &Link| link.is(&ours) && survey.bears(&ours, &settings.mark);
    let by_hand = listeners.first().and_then(|(api_server, _)| attached(api_server)).filter(|link| !is_ours(link));
    let mut is_complete = true;
    for (service, rules) in &listeners {
        let policy = match (attached(service), &settings.allowed_ranges) {
            // Ours is created first, so that the user can swap the two with no open moment.
            (Some(other), Some(_)) if !other.is(&ours) && survey.get(&ours).is_none() => {
                is_complete = false;
                None
            }
            (Some(other), Some(_)) if !other.is(&ours) => {
                let message = format!(
                    "{service} has the security policy {}, which is not this cluster's, and it can have only one. \
                     Remove {RANGES_FIELD}, or swap the policies with: gcloud compute backend-services update {} \
                     --global --project {} --security-policy {}",
                    other.as_str(),
                    service.name,
                    service.project,
                    ours.name
                );
                return Err(Problem::new(Reason::Conflict, message));
            }
            (_, Some(_)) => Some(Link::from(&ours)),
            (Some(link), None) => is_ours(&link).then(Link::default),
            // A new port is no more open than the API server.
            (None, None) => by_hand.clone().filter(|_| rules.iter().all(|rule| survey.get(rule).is_none())),
        };
        if policy.as_ref().is_some_and(|link| !link.is_empty()) {
            for rule in rules.iter().filter(|rule| survey.get(rule).is_none()) {
                open_after(wanted, survey, rule, service);
            }
        }
        bodies::edit(wanted, service, |body: &mut BackendService| body.security_policy = policy);
    }
    Ok(is_complete)
}

/// A plan only waits for a busy `guard`, and does not look at what it became. The rule is then left to the next plan.
fn open_after(wanted: &mut Wanted<Id>, survey: &Survey, rule: &Id, guard: &Id) {
    if survey.unfinished.has(guard) && survey.get(rule).is_none() {
        wanted.forget(rule);
    }
    wanted.require(rule, [guard.clone()]);
}

impl Settings {
    pub fn has_allow_list(&self) -> bool {
        self.allowed_ranges.is_some()
    }

    /// Whether a list may have to admit the nodes: the spec's, or that of a load balancer which a move has yet to remove.
    pub fn needs_node_ips(&self) -> bool {
        self.has_allow_list() || !self.record.cached_answers.is_empty()
    }

    /// Whether this resource is part of the allow-list.
    pub fn restricts_clients_by(&self, id: &Id) -> bool {
        *id == self.layout.security_policy() || ExternalRule::ids(&self.layout).any(|rule| rule == *id)
    }

    /// The ranges that can reach the external load balancers, as `resources` have them. None if any port is open.
    pub fn ranges_in_force(&self, resources: &impl Bodies) -> Option<BTreeSet<IpNet>> {
        let admitted = |(id, rule): (&Id, ForwardingRule)| {
            if id.scope != Scope::Global {
                return external_firewall::admitted(&self.layout, &rule.ip_address, resources);
            }
            let service = resources.read::<TargetTcpProxy>(&rule.target.id()?)?.service.id()?;
            let policy = resources.read::<BackendService>(&service)?.policy()?.id()?;
            resources.read::<SecurityPolicy>(&policy)?.admitted()
        };
        let is_ours = |id: &Id, rule: &ForwardingRule| {
            self.mark.is_on(rule) || resources.json(id).is_some_and(|body| self.record.adopted.covers(id, &body))
        };
        let public = resources.all::<ForwardingRule>().filter(|(id, rule)| !rule.is_internal() && is_ours(id, rule));
        Some(public.map(admitted).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The position of a firewall rule in the spec that seems meant to restrict the clients of a proxy. It cannot,
    /// since the VMs see only the proxy's addresses.
    pub fn ineffective_firewall_rule(&self) -> Option<usize> {
        if !self.has_load_balancer(Scheme::External) || self.layout.is_passthrough(Scheme::External) {
            return None;
        }
        let (tag, front) = (Role::ControlPlane.tag(&self.layout.cluster), self.api_ports(Scheme::External));
        declared_rules(&self.network).position(|rule| {
            // Without the tag, a rule for port 443 is more likely for an ingress controller.
            let is_aimed = rule.target_tags.contains(&tag);
            let mut ports = front.iter().filter(|_| is_aimed).chain([&self.backend_port]);
            (is_aimed || rule.target_tags.is_empty())
                && picks_clients(rule)
                && ports.any(|port| names_port(rule, *port))
        })
    }
}

/// Whether the rule tells some clients on the internet from others.
fn picks_clients(rule: &FirewallRule) -> bool {
    let is_clients = |text: &String| match ranges::parse_ips(text) {
        Some(IpNet::V4(range)) if range.prefix_len() == 0 => !rule.denied.is_empty(),
        Some(IpNet::V4(range)) => !range.addr().is_private() && !firewall::GOOGLE_FRONT_ENDS.contains(&text.as_str()),
        _ => false,
    };
    rule.direction == Direction::Ingress && rule.source_ranges.iter().any(is_clients)
}

fn names_port(rule: &FirewallRule, port: u16) -> bool {
    let tcp = rule.allowed.iter().chain(&rule.denied).filter(|traffic| traffic.protocol == Protocol::Tcp);
    tcp.flat_map(|traffic| &traffic.ports)
        .filter_map(|text| ranges::parse_ports(text))
        .any(|ports| ports.contains(&port))
}
