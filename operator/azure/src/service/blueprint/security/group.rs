//! The rules that Services ask for, and the one write that a pass makes to the security group.

use std::collections::BTreeSet;

use plimsoll_service::Side;

use super::rule_set::RuleSet;
use super::rules::{OwnRule, clients, is_temporary, receivers, rules};
use crate::resources::{Family, Key, PartKind, Resource, SecurityRule, State};
use crate::service::backend::pool_name;
use crate::service::blueprint::balancer::Balancer;
use crate::service::blueprint::builder::{Builder, Notes};
use crate::service::blueprint::desired::{Desired, Route};
use crate::service::managed::ManagedService;
use crate::service::names::NamePrefix;
use crate::{PoolType, Problem, Reason};

pub struct Security<'a> {
    pub(super) rules: RuleSet<'a>,
    /// The rules that stay, by name in lower case.
    pub(super) asked: BTreeSet<String>,
    /// The Services that have all the rules that they ask for, once this pass's write is done.
    pub(super) served: BTreeSet<NamePrefix>,
}

impl<'a> Security<'a> {
    pub fn new(builder: &Builder<'a>) -> Self {
        let rules = RuleSet::new(builder.found.get(&builder.cluster.site.security_group));
        Self { rules, asked: BTreeSet::new(), served: BTreeSet::new() }
    }

    /// For a Service whose load balancer parts stand. Before that, its address might still prove to be another's.
    pub fn add(&mut self, builder: &mut Builder, balancer: &Balancer, desired: &Desired) {
        let (id, name_prefix) = (&builder.cluster.site.security_group, &desired.service.name_prefix);
        let rules: Vec<OwnRule> =
            desired.routes.iter().flat_map(|route| rules(builder, balancer, desired.service, route)).collect();
        if !rules.is_empty() && !builder.found.contains(id) {
            let advice = "Create it, or correct securityGroupName and securityGroupResourceGroup in azure.json.";
            let message = format!("The {id} does not exist. {advice}");
            builder.notes(name_prefix).refusal = Some(Problem::new(Reason::ResourceNotFound, message));
            return;
        }
        self.served.insert(name_prefix.clone());
        let is_held_back = |route: &Route| {
            let admitted =
                clients(builder, balancer, desired.service, route.delivery).sources(route.family, balancer.side);
            admitted != desired.service.access.clients.sources(route.family, balancer.side)
        };
        if desired.routes.iter().any(is_held_back) {
            let public = builder.cluster.site.public_balancer.clone();
            builder.notes(name_prefix).leftovers.insert(public);
        }
        for rule in rules {
            let rule = self.with_hidden_ports(builder, desired.service, rule);
            self.asked.insert(rule.name.to_lowercase());
            let differs = self.rules.set(&rule.name, rule.properties);
            if differs || builder.state(id) != State::Succeeded {
                builder.notes(name_prefix).needs.insert(id.clone());
            }
            if differs {
                builder.mark_author(id, name_prefix);
            }
        }
    }

    /// Whether the rules that the Service calls for stand.
    pub fn guards(&self, builder: &Builder, balancer: &Balancer, desired: &Desired) -> bool {
        let is_settled = builder.state(&builder.cluster.site.security_group) == State::Succeeded;
        let mut wanted = desired.routes.iter().flat_map(|route| rules(builder, balancer, desired.service, route));
        is_settled && desired.addresses().is_some() && wanted.all(|rule| self.rules.has(&rule.name, &rule.properties))
    }

    /// A Service that keeps what it has still has its pool follow the nodes or pods, so rules that name those must too.
    pub fn follow(&mut self, builder: &mut Builder, balancer: &Balancer, service: &ManagedService) {
        let (site, name_prefix) = (builder.cluster.site, &service.name_prefix);
        if builder.failures.keeps_from(name_prefix, &site.security_group) {
            return;
        }
        for family in service.families.iter().copied() {
            let pool = Key::new(PartKind::Pool, &pool_name(site, service, family));
            if !balancer.rules_of(name_prefix).any(|(_, rule)| !rule.enable_floating_ip && rule.refers_to(&pool)) {
                continue;
            }
            let receivers = receivers(builder, balancer, service, family);
            for (name, found) in self.rules_of(service, balancer.side) {
                let extra = found.addresses().filter(|address| service.published.contains(address));
                let all: BTreeSet<_> = receivers.iter().copied().chain(extra).collect();
                let all: Vec<String> = all.iter().map(ToString::to_string).collect();
                let Some(current) = self.rules.current(&name).cloned() else { continue };
                let follows = !is_temporary(&name) && found.addresses().any(|ip| Family::of(ip) == family);
                if follows && !all.is_empty() && self.rules.set(&name, current.with_destinations(&all)) {
                    builder.mark_author(&site.security_group, name_prefix);
                }
            }
        }
    }

    /// Removes our other rules, except those of the Services that are `kept` on each side.
    pub fn ask(mut self, builder: &mut Builder, kept: &[BTreeSet<NamePrefix>; 2]) {
        let id = &builder.cluster.site.security_group;
        for (name, rule) in self.rules.starting_with("").into_iter().filter(|(name, _)| !self.asked.contains(name)) {
            let Some(name_prefix) = builder.cluster.name_prefix_of(&name) else { continue };
            // A side's rules change after its load balancer, except that a Service that leaves closes at once.
            let (side, balancer) = (side_of(&name), builder.cluster.site.balancer(side_of(&name)));
            let service = builder.cluster.services.get(&name_prefix);
            let may_serve = builder.found.unread.contains_key(balancer)
                || service.is_some_and(|service| builder.may_hide(balancer, service));
            let waits =
                |notes: &Notes| notes.needs.contains(balancer) || rule.denies() && notes.leftovers.contains(balancer);
            let is_behind = rule.denies() && may_serve || builder.notes.get(&name_prefix).is_some_and(waits);
            let is_kept = kept[usize::from(side == Side::Internal)].contains(&name_prefix);
            let is_managed = service.is_some() && !builder.cluster.is_held_still(&name_prefix);
            if is_temporary(&name) && is_managed || !is_kept && !is_behind {
                self.rules.remove(&name);
                if is_kept || builder.is_on_hold(&name_prefix) {
                    builder.mark_affected(id, &name_prefix);
                } else {
                    builder.mark_author(id, &name_prefix);
                }
                builder.notes(&name_prefix).leftovers.insert(id.clone());
            }
        }
        for service in builder.cluster.services.values() {
            if builder.may_hide_leftovers(id, service) {
                builder.notes(&service.name_prefix).leftovers.insert(id.clone());
            }
        }
        let patch = self.rules.into_patch();
        if !self.asked.is_empty() || !patch.security_rules.is_empty() || builder.needs_repair(id) {
            let tags = (!self.asked.is_empty()).then(|| builder.tags(id, []));
            builder.ask(id, &Resource { tags, ..Resource::new(patch) });
        }
    }

    /// A pod's port stays denied for as long as a load balancing rule that was removed may be in force.
    pub(super) fn with_hidden_ports(&self, builder: &Builder, service: &ManagedService, mut rule: OwnRule) -> OwnRule {
        let site = builder.cluster.site;
        if let Some(found) = self.rules.found(&rule.name).filter(|found| found.properties.denies())
            && site.pool_type == PoolType::PodIp
            && builder.may_hide(site.balancer(side_of(&rule.name)), service)
        {
            let ports: BTreeSet<String> = found.properties.ports().into_iter().chain(rule.properties.ports()).collect();
            rule.properties = rule.properties.with_ports(&Vec::from_iter(ports));
        }
        rule
    }

    pub(super) fn rules_of(&self, service: &ManagedService, side: Side) -> Vec<(String, &'a SecurityRule)> {
        let own = self.rules.starting_with(&service.name_prefix.to_string());
        own.into_iter().filter(|(name, _)| side_of(name) == side).collect()
    }
}

fn side_of(name: &str) -> Side {
    if name.contains(&format!("-{}-", Side::Internal)) { Side::Internal } else { Side::External }
}
