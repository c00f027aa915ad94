//! A Service's share of the load balancers and the security group, as trees.

use std::collections::BTreeMap;

use plimsoll_azure::resources::{
    self, BackendPool, LoadBalancer, PublicIp, Reference, Rule, SecurityGroup, SecurityRule,
};
use plimsoll_azure::{Id, Kind};

use super::Forecast;
use crate::report::{Branch, Entry, Shown, State};

/// Something as it is, and as the plan leaves it.
type Versions<'a, T> = [Option<&'a T>; 2];
type Part<'a, P> = Versions<'a, resources::Entry<P>>;

impl Forecast {
    /// A tree for each endpoint, and the resources that are in none of them.
    pub fn grow(&self) -> (Vec<Branch>, Vec<Branch>) {
        let prefix = self.name_prefix.to_string();
        let mut endpoints = Vec::new();
        for id in [&self.site.public_balancer, &self.site.internal_balancer] {
            let mut rules = parts(self.versions(id), |it: &LoadBalancer| &it.rules);
            rules.retain(|name, _| name.contains(&prefix));
            endpoints.extend(rules.into_values().filter_map(|rule| self.endpoint(id, rule)));
        }
        let group = &self.site.security_group;
        let mut rules = parts(self.versions(group), |it: &SecurityGroup| &it.security_rules);
        rules.retain(|name, _| name.contains(&prefix));
        let rule =
            |rule| self.branch("security rule", group, rule, properties(rule).map(traffic).into_iter().collect());
        let mut others: Vec<Branch> = rules.into_values().map(rule).collect();

        let is_machine = |id: &&Id| matches!(id.kind, Kind::Interface | Kind::Instance | Kind::ScaleSet);
        let machines = self.before.ids().filter(is_machine).map(|id| self.whole(id));
        others.extend(machines.filter(|machine| !machine.steps.is_empty()));
        (endpoints, others)
    }

    fn endpoint(&self, id: &Id, part: Part<Rule>) -> Option<Branch> {
        let (rule, balancer) = (properties(part)?, self.versions::<LoadBalancer>(id));
        let frontend = linked(balancer, |it| &it.frontends, rule.frontend.as_ref());
        let probe = linked(balancer, |it| &it.probes, rule.probe.as_ref());
        let pool = linked(balancer, |it| &it.pools, rule.pool.as_ref());
        let public_ip = properties(frontend).and_then(|frontend| Id::of(frontend.public_ip.as_ref()?));
        let address = match &public_ip {
            Some(ip) => self.before.get::<PublicIp>(ip).and_then(|ip| ip.properties.address()),
            None => frontend[0].and_then(|frontend| frontend.properties.private_address()),
        };

        let holder = public_ip.map(|ip| self.whole(&ip)).into_iter().collect();
        let mut children = vec![Branch { children: holder, ..self.branch("frontend", id, frontend, Vec::new()) }];
        if let Some(it) = properties(probe) {
            let target = format!("{} :{}{}", it.protocol, it.port, it.request_path.as_deref().unwrap_or_default());
            children.push(self.branch("probe", id, probe, vec![target]));
        }
        children.push(Branch { children: self.members(id, pool), ..self.branch("backend pool", id, pool, Vec::new()) });
        let address = address.map_or("(no IP yet)".to_owned(), |address| address.to_string());
        let name = format!("{address}:{}", rule.frontend_port.unwrap_or_default());
        let children =
            vec![Branch { children, ..self.branch("rule", id, part, vec![id.to_string(), rule.protocol.clone()]) }];
        Some(Branch { kind: "endpoint", name, children, ..Branch::default() })
    }

    fn members(&self, id: &Id, pool: Part<BackendPool>) -> Vec<Branch> {
        let entries = parts(pool.map(|pool| pool.map(|pool| &pool.properties)), |it| &it.entries).into_values();
        let addresses = entries
            .filter_map(|entry| Some(self.branch("address", id, entry, vec![properties(entry)?.ip_address.clone()?])));
        let members: Vec<Branch> = addresses.collect();
        if !members.is_empty() {
            return members;
        }
        let machines = properties(pool).into_iter().flat_map(BackendPool::machines).filter_map(Id::of);
        machines.map(|machine| self.whole(&machine)).collect()
    }

    fn versions<P: 'static>(&self, id: &Id) -> Versions<'_, P> {
        [&self.before, &self.after].map(|resources| resources.get(id).map(|found| &found.properties))
    }

    fn steps_on(&self, id: &Id) -> impl Iterator<Item = Entry> {
        let resource = id.to_string();
        self.plan.steps.iter().filter(move |entry| entry.resource == resource).cloned()
    }

    fn whole(&self, id: &Id) -> Branch {
        let steps: Vec<Entry> = self.steps_on(id).collect();
        let exists = [&self.before, &self.after].map(|resources| resources.contains(id));
        let (state, resource) = (Some(state(exists, &steps)), Some(id.to_string()));
        Branch { kind: id.noun(), name: id.name().to_owned(), resource, state, steps, ..Branch::default() }
    }

    fn branch<P>(&self, kind: &'static str, document: &Id, part: Part<P>, facts: Vec<String>) -> Branch {
        let name = part[0].or(part[1]).map(|part| part.name.clone()).unwrap_or_default();
        let key = format!("[{}]", name.to_lowercase());
        let mut steps: Vec<Entry> = self.steps_on(document).collect();
        steps.retain_mut(|entry| {
            entry.fields.retain(|field| field.path.to_lowercase().contains(&key));
            !entry.fields.is_empty()
        });
        let (state, resource) = (Some(state(part.map(|it| it.is_some()), &steps)), Some(document.to_string()));
        Branch { kind, name, resource, state, facts, steps, ..Branch::default() }
    }
}

type ListOf<T, P> = fn(&T) -> &Vec<resources::Entry<P>>;

/// By name in lower case.
fn parts<T, P>(holder: Versions<'_, T>, list: ListOf<T, P>) -> BTreeMap<String, Part<'_, P>> {
    let mut parts: BTreeMap<String, Part<P>> = BTreeMap::new();
    for (when, version) in holder.into_iter().enumerate() {
        for part in version.into_iter().flat_map(list) {
            parts.entry(part.name.to_lowercase()).or_default()[when] = Some(part);
        }
    }
    parts
}

fn linked<'a, T, P>(holder: Versions<'a, T>, list: ListOf<T, P>, link: Option<&Reference>) -> Part<'a, P> {
    link.and_then(|link| parts(holder, list).remove(&link.name().to_lowercase())).unwrap_or_default()
}

/// As they are, or else as they will be.
fn properties<P>([before, after]: Part<'_, P>) -> Option<&P> {
    before.or(after).map(|part| &part.properties)
}

fn state(exists: [bool; 2], steps: &[Entry]) -> State {
    match exists {
        [false, true] => State::Missing,
        [true, false] => State::Unwanted,
        _ if steps.is_empty() => State::InSync,
        _ => State::Drifted,
    }
}

fn traffic(rule: &SecurityRule) -> String {
    format!("{} {}:{} from {}", rule.access, rule.protocol, rule.ports().join(","), rule.sources().join(","))
}
