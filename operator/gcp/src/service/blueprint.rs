//! The graph that a Service asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use plimsoll_engine::{Outcome, Step, Wanted};
use plimsoll_service::{Host, IpFamily, Policy, Selection};

use super::address::Frontend;
use super::annotations::{ADDRESS, SUBNET};
use super::handover::{self, Handover};
use super::settings::Settings;
use super::site::Site;
use super::survey::Survey;
use super::{address, endpoints, families, firewall, load_balancer, probes};
use crate::compute::ErrorKind;
use crate::kinds::{Address, BackendService, Firewall};
use crate::{Bodies, Graphs, Id, Kind, Plan, Problem, Progress, Reason};

#[derive(Debug)]
pub struct Blueprint {
    pub graphs: Graphs,
    /// The VMs that the endpoint groups will hold.
    pub subset: BTreeSet<Host>,
    /// What the Service's owner should know, though it stops nothing.
    pub remarks: Vec<String>,
    /// Those of the remarks that are about something that the Service asks for and does not get.
    pub warnings: Vec<String>,
    pub handover: Handover,
    /// One for each family that is served, the primary one first.
    addresses: Vec<Id>,
    firewalls: Vec<firewall::Rule>,
    /// The Service's own health check and probe rule, by the shared ones that are yet to replace them.
    own_probes: BTreeMap<Id, Id>,
}

/// How far a Service with a health check and a probe rule of its own has got in moving to the shared ones.
#[derive(Debug, Default)]
pub struct ProbeMigration {
    /// A shared one has been created, and the next pass can move to it.
    pub can_go_on: bool,
    /// Why it waits.
    pub warnings: Vec<String>,
}

impl Blueprint {
    pub fn build(settings: &Settings<'_>, survey: &Survey, selection: &Selection) -> Result<Self, Problem> {
        let layout = &settings.layout;
        check_subnets(settings, survey)?;
        let (families, missed_family) = families::served(settings, survey)?;
        let subset = endpoints::subset(survey, layout, selection);
        let groups = endpoints::groups(survey, layout, selection, &subset);

        let mut wanted = Wanted::default();
        for (group, subnet) in &groups {
            wanted.manage(group.clone(), load_balancer::endpoint_group(settings, subnet).into());
        }
        let frontends = address::add_all(&mut wanted, settings, survey, &families)?;
        let ipv4 = frontends.iter().find(|frontend| frontend.family == IpFamily::IPv4);
        Handover::check(settings, survey, selection, ipv4)?;
        let firewalls = frontends.iter().flat_map(|frontend| add_firewalls(&mut wanted, settings, survey, frontend));
        let firewalls: Vec<firewall::Rule> = firewalls.collect();
        probes::add_health_check(&mut wanted, settings);
        let own_probes = probes::keep_own(&mut wanted, settings, survey);
        let check = own_probes.get(&settings.probes().check).cloned().unwrap_or(settings.probes().check);
        let service = load_balancer::add_backend_service(&mut wanted, settings, survey, groups.into_keys(), &check);
        for frontend in &frontends {
            load_balancer::add_forwarding_rules(&mut wanted, settings, survey, &service, frontend)?;
        }
        families::begin_with_ipv6(&mut wanted, settings, &frontends);

        let mut graphs = Graphs { observed: survey.observed(layout, &wanted), wanted };
        probes::observe_shared(&mut graphs, survey, layout);
        let attaches = endpoints::add(&mut graphs, layout, survey, &subset);
        let handover = Handover::add(&mut graphs, settings, survey, ipv4, &service);
        handover.order_firewalls(&mut graphs, layout, &firewalls);
        handover::remove_checks_before_their_rules(&mut graphs, layout);
        put_new_before_old(&mut graphs, &attaches, settings, &own_probes, handover.rule.as_ref());
        attach_after(&mut graphs, ipv4.and_then(|frontend| frontend.first_rule.as_ref()).unwrap_or(&service));

        let warnings: Vec<String> = missed_family.into_iter().chain(settings.warnings.clone()).collect();
        let mut remarks = [warnings.clone(), remarks(settings, selection, &subset, &frontends)].concat();
        remarks.extend(handover.remark.clone());
        let addresses = frontends.into_iter().map(|frontend| frontend.id).collect();
        Ok(Self { graphs, subset, remarks, warnings, handover, addresses, firewalls, own_probes })
    }

    /// The load balancer's IPs, once nothing is left to do but remove things.
    pub fn ips(&self, plan: &Plan, progress: &Progress) -> Option<Vec<String>> {
        let mut actions = plan.actions.iter().zip(&progress.outcomes);
        let is_built =
            actions.all(|(action, outcome)| matches!(action.step, Step::Delete) || *outcome == Outcome::Done);
        is_built.then(|| self.reserved_ips(progress).map(|ip| ip.as_ref().map(IpAddr::to_string)).collect())?
    }

    fn reserved_ips(&self, progress: &Progress) -> impl Iterator<Item = Option<IpAddr>> {
        self.addresses.iter().map(|id| progress.resources.read::<Address>(id)?.ip_of_any_family())
    }

    /// Does not count it as a failure if a quota has no room for a shared resource that the Service can do without.
    pub fn probe_migration(&self, plan: &Plan, progress: &mut Progress) -> ProbeMigration {
        let mut migration = ProbeMigration::default();
        for (action, outcome) in plan.actions.iter().zip(&mut progress.outcomes) {
            let Some(own) = self.own_probes.get(&action.target) else { continue };
            match outcome {
                Outcome::Done => migration.can_go_on = true,
                Outcome::Failed(error) if error.kind == ErrorKind::Quota => {
                    migration.warnings.push(format!(
                        "The Service keeps {own} until the quota has room for the one that Services share. {error}"
                    ));
                    *outcome = Outcome::Done;
                }
                _ => {}
            }
        }
        migration
    }

    /// Does not count it as a failure if a host project refuses a firewall rule. Returns the commands that its
    /// administrators have yet to run.
    pub fn leave_firewalls_to_host(&self, plan: &Plan, progress: &mut Progress) -> Vec<String> {
        let mut refused = BTreeSet::new();
        for (action, outcome) in plan.actions.iter().zip(&mut progress.outcomes) {
            let is_in_host_project = self.addresses.iter().any(|address| address.project != action.target.project);
            if is_in_host_project && matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::Forbidden) {
                *outcome = Outcome::Done;
                refused.insert(&action.target);
            }
        }
        let ip = |family| self.reserved_ips(progress).flatten().find(|ip| IpFamily::of(*ip) == family);
        let left = self.firewalls.iter().filter(|rule| refused.contains(&rule.id) || !rule.is_writable);
        let mut commands: Vec<String> = left.filter_map(|rule| rule.command(ip(rule.family)?)).collect();
        if !commands.is_empty() || !refused.is_empty() {
            let old = self.handover.firewalls().filter(|id| progress.resources.contains_key(id));
            commands.extend(old.map(firewall::deletion_command));
        }
        commands
    }
}

fn add_firewalls(
    wanted: &mut Wanted<Id>,
    settings: &Settings<'_>,
    survey: &Survey,
    frontend: &Frontend,
) -> [firewall::Rule; 2] {
    let rules = firewall::rules(settings, survey, frontend.family);
    for rule in rules.iter().filter(|rule| rule.is_writable && rule.should_exist()) {
        let node = wanted.manage(rule.id.clone(), rule.body.clone().into());
        if rule.is_for_the_ip {
            node.take(Firewall::DESTINATION_RANGES, frontend.ip());
        }
    }
    rules
}

fn remarks(
    settings: &Settings<'_>,
    selection: &Selection,
    subset: &BTreeSet<Host>,
    frontends: &[Frontend],
) -> Vec<String> {
    let Settings { layout, request, .. } = settings;
    let unserved = selection.candidates(subset).len().saturating_sub(selection.subset(subset).len());
    let mut remarks = Vec::new();
    if selection.nodes.is_empty() {
        let Site { project, region, .. } = layout.site;
        remarks.push(format!("No eligible node has a providerID in project {project} and region {region}."));
    }
    if request.policy == Policy::Local && unserved > 0 {
        remarks.push(format!("The pods on {unserved} nodes get no traffic: the load balancer is full."));
    }
    for Frontend { family, .. } in frontends.iter().filter(|it| request.sources_of(it.family).next().is_none()) {
        remarks.push(format!("No {family} client is let in: none of the source ranges is {family}."));
    }
    if request.ip.is_some_and(|ip| frontends.iter().all(|frontend| frontend.address.ip() != Some(ip))) {
        remarks.push(format!("{ADDRESS} outranks spec.loadBalancerIP."));
    }
    remarks
}

fn check_subnets(settings: &Settings<'_>, survey: &Survey) -> Result<(), Problem> {
    let site = settings.layout.site;
    let own = settings.subnet.clone().map(|id| (id, SUBNET));
    for (id, source) in [(site.node_subnet(), "the controller's --subnet")].into_iter().chain(own) {
        if !survey.subnet(&id, site, source)?.can_hold_vms() {
            let message = format!("{id} is not a subnet for VMs. Correct {source}.");
            return Err(Problem::new(Reason::SubnetMismatch, message));
        }
    }
    Ok(())
}

/// A new load balancer gets its endpoints only after `step`, as its forwarding rule takes longer anyway. If a rate
/// quota runs out, it then stops the last step of the youngest Services, and not the slow steps of all.
fn attach_after(Graphs { wanted, observed }: &mut Graphs, step: &Id) {
    if observed.ours().all(|(id, _)| id.kind != Kind::BackendService) {
        for endpoint in wanted.ids().filter(|id| id.member.is_some()).cloned().collect::<Vec<_>>() {
            wanted.postpone(&endpoint, [step.clone()]);
        }
    }
}

/// Nothing that carries traffic is removed before its replacement exists.
fn put_new_before_old(
    Graphs { wanted, observed }: &mut Graphs,
    attaches: &[Id],
    settings: &Settings<'_>,
    own_probes: &BTreeMap<Id, Id>,
    inherited_rule: Option<&Id>,
) {
    let needed = || wanted.ids().filter(|id| !own_probes.contains_key(id));
    let of_kind = |kind: Kind| needed().filter(|id| id.kind == kind).cloned().collect::<Vec<_>>();
    let [services, addresses, rules] = [Kind::BackendService, Kind::Address, Kind::ForwardingRule].map(of_kind);
    // A host project may refuse its rules for good.
    let firewalls = if settings.layout.site.is_shared_vpc() { Vec::new() } else { of_kind(Kind::Firewall) };

    let probe_rule: Vec<Id> = firewalls.iter().filter(|id| **id == settings.probes().firewall).cloned().collect();
    let clients = IpFamily::BOTH.map(|family| settings.layout.client_firewall(settings.side, family));

    for (id, found) in observed.ours() {
        let changes_check = || BackendService::from_json(&found.body).health_checks != [settings.probes().check.into()];
        let earlier: &[&[Id]] = match (id.kind, wanted.contains(id)) {
            (Kind::BackendService, true) if changes_check() => &[attaches, &probe_rule],
            (Kind::BackendService, true) => &[attaches],
            (Kind::EndpointGroup, false) => &[attaches, &services],
            _ if inherited_rule == Some(id) => &[attaches, &services, &addresses, &firewalls],
            (Kind::ForwardingRule, true) => &[&services, &addresses],
            (Kind::ForwardingRule, false) => &[attaches, &rules, &firewalls],
            (Kind::Address, false) => &[&rules],
            // A client rule of the present side goes at once: its source ranges were withdrawn.
            (Kind::Firewall, false) if !clients.contains(id) => &[&services, &rules, &firewalls],
            _ => &[],
        };
        wanted.postpone(id, earlier.concat());
    }
}
