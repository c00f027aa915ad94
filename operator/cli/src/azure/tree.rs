//! A Service's share of the load balancers and the security group, as trees.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_azure::resources::{
    self, BackendPool, Connection, LoadBalancer, NatAddress, PrivateLink, PublicIp, Reference, Rule, RuleHealth,
    SecurityGroup, SecurityRule, Subscriptions,
};
use plimsoll_azure::{Id, Kind};

use super::Forecast;
use super::health::judged;
use crate::report::{Branch, Entry, Shown, State, socket, tally};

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

        let is_borrowed =
            |id: &&Id| matches!(id.kind, Kind::Interface | Kind::Instance | Kind::ScaleSet | Kind::Subnet);
        let borrowed = self.before.ids().filter(is_borrowed).map(|id| self.whole(id));
        others.extend(borrowed.filter(|resource| !resource.steps.is_empty()));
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

        let holder = public_ip.map(|ip| self.whole(&ip)).into_iter().chain(self.links_on(rule)).collect();
        let mut children = vec![Branch { children: holder, ..self.branch("frontend", id, frontend, Vec::new()) }];
        if let Some(it) = properties(probe) {
            let target = format!("{} :{}{}", it.protocol, it.port, it.request_path.as_deref().unwrap_or_default());
            children.push(self.branch("probe", id, probe, vec![target]));
        }
        let members =
            self.members(id, pool, part[0].and_then(|rule| self.health.get(&(id.clone(), rule.name.clone()))));
        let facts = tally(members.iter()).into_iter().collect();
        children.push(Branch { children: members, ..self.branch("backend pool", id, pool, facts) });
        let name = socket(address, rule.frontend_port.unwrap_or_default());
        let children =
            vec![Branch { children, ..self.branch("rule", id, part, vec![id.to_string(), rule.protocol.clone()]) }];
        Some(Branch { kind: "endpoint", name, children, ..Branch::default() })
    }

    fn links_on(&self, rule: &Rule) -> Vec<Branch> {
        let is_its = |frontend: &Reference| rule.frontend.as_ref().is_some_and(|own| own.is(frontend));
        let all = [&self.before, &self.after].into_iter().flat_map(plimsoll_azure::Documents::all::<PrivateLink>);
        let own = all.filter(|(_, link)| link.properties.frontends.iter().any(is_its));
        own.map(|(id, _)| id).collect::<BTreeSet<_>>().into_iter().filter_map(|id| self.link(id)).collect()
    }

    fn link(&self, id: &Id) -> Option<Branch> {
        let versions = self.versions::<PrivateLink>(id);
        let link = versions[0].or(versions[1])?;
        let listed = |what, list: &Subscriptions| {
            (!list.subscriptions.is_empty()).then(|| format!("{what} {}", list.subscriptions.join(" ")))
        };
        let visibility = listed("visible to", &link.visibility).or_else(|| Some("visible by role only".to_owned()));
        let facts = [link.alias.clone(), visibility, listed("approves", &link.auto_approval)].into_iter().flatten();
        let nat = |part: Part<NatAddress>| {
            let address = properties(part).and_then(|nat| nat.address).map(|address| address.to_string());
            self.branch("NAT address", id, part, vec![address.unwrap_or_else(|| "dynamic".to_owned())])
        };
        let connection = |part: Part<Connection>| {
            let about =
                properties(part).map(|it| [Some(it.state.status.clone()), it.private_endpoint.clone().map(|to| to.id)]);
            self.branch("connection", id, part, about.into_iter().flatten().flatten().collect())
        };
        let mut children: Vec<Branch> = parts(versions, |it| &it.nat_addresses).into_values().map(nat).collect();
        children.extend(parts(versions, |it| &it.connections).into_values().map(connection));
        Some(Branch { facts: facts.collect(), children, ..self.whole(id) })
    }

    fn members(&self, id: &Id, pool: Part<BackendPool>, health: Option<&RuleHealth>) -> Vec<Branch> {
        let entries = parts(pool.map(|pool| pool.map(|pool| &pool.properties)), |it| &it.entries).into_values();
        let addresses = entries.filter_map(|entry| {
            let address = properties(entry)?.ip_address.as_ref()?;
            let member = self.branch("address", id, entry, vec![address.clone()]);
            Some(judged(member, health, |backend| backend.address() == address.parse().ok()))
        });
        let members: Vec<Branch> = addresses.collect();
        if !members.is_empty() {
            return members;
        }
        let machines = properties(pool).into_iter().flat_map(BackendPool::machines).filter_map(Id::of);
        let member = |machine: Id| {
            judged(self.whole(&machine), health, |it| {
                it.ip_configuration().and_then(Id::within).as_ref() == Some(&machine)
            })
        };
        machines.map(member).collect()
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
