//! The security group's rules, derived from all Services together. Each rule is one Service's, so that one that is
//! refused changes no other's rules, and one that shares an address cannot undo another's limits.

mod closing;
mod fields;
mod inherited;
mod ledger;
mod narrowing;
mod rules;

use std::collections::BTreeSet;

use plimsoll_engine::parts::fate;
use plimsoll_service::Side;
use serde_json::{Value, json};

use self::fields::{DESTINATIONS, PORTS, addresses, denies, values};
use self::ledger::Ledger;
use self::rules::{Rule, clients, is_stand_in, receivers, rules};
use super::backend::backend;
use super::draft::{Draft, Notes};
use super::names::Family;
use super::order::{Lane, Order};
use super::sheet::{Key, Sheet, uses};
use super::{Stem, Tenant};
use crate::kinds::{POOLS, RULES, canonical};
use crate::{PoolType, Problem, Reason, State};

pub struct Security<'a> {
    ledger: Ledger<'a>,
    /// The rules that stay, by name in lower case.
    asked: BTreeSet<String>,
    /// The Services that have all the rules that they ask for, once this pass's write is done.
    served: BTreeSet<Stem>,
}

impl<'a> Security<'a> {
    pub fn new(draft: &Draft<'a>) -> Self {
        let ledger = Ledger::new(draft.survey.get(&draft.cluster.site.security_group));
        Self { ledger, asked: BTreeSet::new(), served: BTreeSet::new() }
    }

    /// For a Service whose load balancer parts stand. Before that, its address might still prove to be another's.
    pub fn add(&mut self, draft: &mut Draft, sheet: &Sheet, order: &Order) {
        let (id, stem) = (&draft.cluster.site.security_group, &order.tenant.stem);
        let rules: Vec<Rule> = order.lanes.iter().flat_map(|lane| rules(draft, sheet, order.tenant, lane)).collect();
        if !rules.is_empty() && draft.survey.get(id).is_none() {
            let advice = "Create it, or correct securityGroupName and securityGroupResourceGroup in azure.json.";
            let message = format!("The {id} does not exist. {advice}");
            draft.notes(stem).refusal = Some(Problem::new(Reason::ResourceNotFound, message));
            return;
        }
        self.served.insert(stem.clone());
        let is_held_back = |lane: &Lane| {
            let admitted = clients(draft, sheet, order.tenant, lane.delivery).sources(lane.family, sheet.side);
            admitted != order.tenant.access.clients.sources(lane.family, sheet.side)
        };
        if order.lanes.iter().any(is_held_back) {
            let public = draft.cluster.site.public_balancer.clone();
            draft.notes(stem).leftovers.insert(public);
        }
        for rule in rules {
            let rule = self.with_hidden_ports(draft, order.tenant, rule);
            self.asked.insert(rule.name.to_lowercase());
            let differs = self.ledger.set(&rule.name, rule.properties);
            if differs || draft.state(id) != State::Succeeded {
                draft.notes(stem).needs.insert(id.clone());
            }
            if differs {
                draft.credit(id, stem);
            }
        }
    }

    /// Whether the rules that the order calls for stand.
    pub fn guards(&self, draft: &Draft, sheet: &Sheet, order: &Order) -> bool {
        let is_settled = draft.state(&draft.cluster.site.security_group) == State::Succeeded;
        let mut wanted = order.lanes.iter().flat_map(|lane| rules(draft, sheet, order.tenant, lane));
        let stands = |rule: Rule| {
            is_settled
                && fate(self.ledger.found(&rule.name), &json!({"properties": rule.properties}), canonical).is_none()
        };
        order.addresses().is_some() && wanted.all(stands)
    }

    /// A Service that keeps what it has still has its pool follow the nodes or pods, so rules that name those must too.
    pub fn follow(&mut self, draft: &mut Draft, sheet: &Sheet, tenant: &Tenant) {
        let (site, stem) = (draft.cluster.site, &tenant.stem);
        if draft.setbacks.keeps_from(stem, &site.security_group) {
            return;
        }
        for family in tenant.families.iter().copied() {
            let pool = Key::new(POOLS, &backend(site.pool_type).pool(site, tenant, family));
            let is_direct =
                |rule: &Value| rule["properties"]["enableFloatingIP"] != true && uses(rule).any(|used| used == pool);
            if !sheet.of(stem, RULES).any(|(_, rule)| is_direct(rule)) {
                continue;
            }
            let receivers = receivers(draft, sheet, tenant, family);
            for (name, found) in self.rules_of(tenant, sheet.side) {
                let extra = addresses(found).filter(|address| tenant.published.contains(address));
                let all: BTreeSet<_> = receivers.iter().copied().chain(extra).collect();
                let all: Vec<String> = all.iter().map(ToString::to_string).collect();
                let mut properties = json!({});
                fields::set(&mut properties, DESTINATIONS, &all);
                let follows = !is_stand_in(&name) && addresses(found).any(|ip| Family::of(ip) == family);
                if follows && !all.is_empty() && self.ledger.set(&name, properties) {
                    draft.credit(&site.security_group, stem);
                }
            }
        }
    }

    /// Removes our other rules, except those of the Services that are `kept` on each side.
    pub fn ask(mut self, draft: &mut Draft, kept: &[BTreeSet<Stem>; 2]) {
        let id = &draft.cluster.site.security_group;
        for (name, rule) in self.ledger.starting_with("").into_iter().filter(|(name, _)| !self.asked.contains(name)) {
            let Some(stem) = draft.cluster.stem_of(&name) else { continue };
            // A side's rules change after its load balancer, except that a Service that leaves closes at once.
            let (side, balancer) = (side_of(&name), draft.cluster.site.balancer(side_of(&name)));
            let may_serve = draft.cluster.tenants.get(&stem).is_some_and(|tenant| draft.may_hide(balancer, tenant));
            let is_behind = |notes: &Notes| {
                notes.needs.contains(balancer) || denies(rule) && (may_serve || notes.leftovers.contains(balancer))
            };
            let is_kept = kept[usize::from(side == Side::Internal)].contains(&stem);
            let is_attended = draft.cluster.tenants.contains_key(&stem) && !draft.cluster.is_held_still(&stem);
            if is_stand_in(&name) && is_attended || !is_kept && !draft.notes.get(&stem).is_some_and(is_behind) {
                self.ledger.remove(&name);
                if is_kept || draft.holds(&stem) {
                    draft.affect(id, &stem);
                } else {
                    draft.credit(id, &stem);
                }
                draft.notes(&stem).leftovers.insert(id.clone());
            }
        }
        for tenant in draft.cluster.tenants.values() {
            if draft.may_hide_leftovers(id, tenant) {
                draft.notes(&tenant.stem).leftovers.insert(id.clone());
            }
        }
        let patches = self.ledger.into_patches();
        if !self.asked.is_empty() || !patches.is_empty() || draft.owes_a_repair(id) {
            let tags = if self.asked.is_empty() { json!({}) } else { draft.tags(id, []) };
            draft.ask(id, json!({"tags": tags, "properties": {"securityRules": patches}}));
        }
    }

    /// A pod's port stays denied for as long as a load balancing rule that was removed may be in force.
    fn with_hidden_ports(&self, draft: &Draft, tenant: &Tenant, mut rule: Rule) -> Rule {
        let site = draft.cluster.site;
        if let Some(found) = self.ledger.found(&rule.name).filter(|found| denies(found))
            && site.pool_type == PoolType::PodIp
            && draft.may_hide(site.balancer(side_of(&rule.name)), tenant)
        {
            let asked = values(&json!({"properties": rule.properties}), PORTS);
            let ports: BTreeSet<String> = values(found, PORTS).into_iter().chain(asked).collect();
            fields::set(&mut rule.properties, PORTS, &Vec::from_iter(ports));
        }
        rule
    }

    fn rules_of(&self, tenant: &Tenant, side: Side) -> Vec<(String, &'a Value)> {
        let own = self.ledger.starting_with(&tenant.stem.to_string());
        own.into_iter().filter(|(name, _)| side_of(name) == side).collect()
    }
}

fn side_of(name: &str) -> Side {
    if name.contains(&format!("-{}-", Side::Internal)) { Side::Internal } else { Side::External }
}
