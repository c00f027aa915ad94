//! A Service's share of the load balancers and the security group, as trees.

use plimsoll_azure::{Id, Kind};
use plimsoll_engine::path;
use serde_json::Value;

use super::Forecast;
use super::shown::RULES;
use crate::describe::{Branch, State};
use crate::json::{items, text};
use crate::plan::{Entry, Shown};

const SECURITY_RULES: &str = "properties.securityRules";

/// A resource, or a part of one, as it is and as the plan leaves it.
#[derive(Clone, Copy)]
struct Versions<'a>([&'a Value; 2]);

impl<'a> Versions<'a> {
    fn body(self) -> &'a Value {
        if self.0[0].is_null() { self.0[1] } else { self.0[0] }
    }

    fn property(self, name: &str) -> &'a Value {
        path::get(&self.body()["properties"], name)
    }

    fn name(self) -> &'a str {
        text(&self.body()["name"])
    }

    /// The part that `name`, or the end of an id, names.
    fn part(self, list: &str, name: &str) -> Self {
        let name = name.rsplit('/').next().unwrap_or_default();
        let is_named = |part: &&Value| text(&part["name"]).eq_ignore_ascii_case(name);
        Self(self.0.map(|body| items(path::get(body, list)).iter().find(is_named).unwrap_or(&Value::Null)))
    }

    fn parts(self, list: &str) -> Vec<Self> {
        let mut names: Vec<&str> =
            self.0.iter().flat_map(|body| items(path::get(body, list))).map(|part| text(&part["name"])).collect();
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        names.into_iter().map(|name| self.part(list, name)).collect()
    }
}

impl Forecast {
    /// A tree for each endpoint, and the resources that are in none of them.
    pub fn grow(&self) -> (Vec<Branch>, Vec<Branch>) {
        let is_ours = |part: &Versions| part.name().to_lowercase().contains(&self.stem.to_string());
        let mut endpoints = Vec::new();
        for id in [&self.site.public_balancer, &self.site.internal_balancer] {
            let rules = self.versions(id).parts(RULES).into_iter().filter(is_ours);
            endpoints.extend(rules.map(|rule| self.endpoint(id, rule)));
        }
        let group = &self.site.security_group;
        let rules = self.versions(group).parts(SECURITY_RULES).into_iter().filter(is_ours);
        let mut others: Vec<Branch> =
            rules.map(|rule| self.branch("security rule", group, rule, traffic(rule))).collect();

        let is_machine = |id: &&Id| matches!(id.kind, Kind::Interface | Kind::Instance | Kind::ScaleSet);
        let machines = self.before.keys().filter(is_machine).map(|id| self.whole(id));
        others.extend(machines.filter(|machine| !machine.steps.is_empty()));
        (endpoints, others)
    }

    fn endpoint(&self, id: &Id, rule: Versions) -> Branch {
        let used = |list: &str, field: &str| {
            self.versions(id).part(&format!("properties.{list}"), text(&rule.property(field)["id"]))
        };
        let frontend = used("frontendIPConfigurations", "frontendIPConfiguration");
        let (probe, pool) = (used("probes", "probe"), used("backendAddressPools", "backendAddressPool"));
        let public_ip = Id::within(text(frontend.property("publicIPAddress.id")));
        let address = match &public_ip {
            Some(ip) => &self.versions(ip).0[0]["properties"]["ipAddress"],
            None => &frontend.0[0]["properties"]["privateIPAddress"],
        };

        let holder = public_ip.map(|ip| self.whole(&ip)).into_iter().collect();
        let mut children = vec![Branch { children: holder, ..self.branch("frontend", id, frontend, Vec::new()) }];
        if !probe.body().is_null() {
            let [protocol, path] = ["protocol", "requestPath"].map(|field| text(probe.property(field)));
            children.push(self.branch(
                "probe",
                id,
                probe,
                vec![format!("{protocol} :{}{path}", probe.property("port"))],
            ));
        }
        children.push(Branch { children: self.members(id, pool), ..self.branch("backend pool", id, pool, Vec::new()) });
        let facts = vec![id.to_string(), text(rule.property("protocol")).to_owned()];
        let name = format!("{}:{}", address.as_str().unwrap_or("(no IP yet)"), rule.property("frontendPort"));
        let children = vec![Branch { children, ..self.branch("rule", id, rule, facts) }];
        Branch { kind: "endpoint", name, children, ..Branch::default() }
    }

    fn members(&self, id: &Id, pool: Versions) -> Vec<Branch> {
        let addresses = pool.parts("properties.loadBalancerBackendAddresses").into_iter().filter_map(|member| {
            Some(self.branch("address", id, member, vec![member.property("ipAddress").as_str()?.to_owned()]))
        });
        let members: Vec<Branch> = addresses.collect();
        let machines = items(pool.property("backendIPConfigurations")).iter().filter(|_| members.is_empty());
        let machines = machines.filter_map(|machine| Id::within(text(&machine["id"])));
        let machines: Vec<Branch> = machines.map(|machine| self.whole(&machine)).collect();
        [members, machines].concat()
    }

    fn versions(&self, id: &Id) -> Versions<'_> {
        Versions([&self.before, &self.after].map(|resources| resources.get(id).unwrap_or(&Value::Null)))
    }

    fn steps_on(&self, id: &Id) -> impl Iterator<Item = Entry> {
        let resource = id.to_string();
        self.plan.steps.iter().filter(move |entry| entry.resource == resource).cloned()
    }

    fn whole(&self, id: &Id) -> Branch {
        let steps: Vec<Entry> = self.steps_on(id).collect();
        let (state, resource) = (Some(state(self.versions(id), &steps)), Some(id.to_string()));
        Branch { kind: id.noun(), name: id.name().to_owned(), resource, state, steps, ..Branch::default() }
    }

    fn branch(&self, kind: &'static str, document: &Id, part: Versions, facts: Vec<String>) -> Branch {
        let key = format!("[{}]", part.name().to_lowercase());
        let mut steps: Vec<Entry> = self.steps_on(document).collect();
        steps.retain_mut(|entry| {
            entry.fields.retain(|field| field.path.to_lowercase().contains(&key));
            !entry.fields.is_empty()
        });
        let (state, resource) = (Some(state(part, &steps)), Some(document.to_string()));
        Branch { kind, name: part.name().to_owned(), resource, state, facts, steps, ..Branch::default() }
    }
}

fn state(Versions([before, after]): Versions, steps: &[Entry]) -> State {
    match (before.is_null(), after.is_null()) {
        (true, false) => State::Missing,
        (false, true) => State::Unwanted,
        _ if steps.is_empty() => State::InSync,
        _ => State::Drifted,
    }
}

/// Azure has a singular and a plural form of each field.
fn traffic(rule: Versions) -> Vec<String> {
    let either = |one: &str, many: &str| {
        let all = items(rule.property(many)).iter().chain([rule.property(one)]).map(text);
        all.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(",")
    };
    let [access, protocol] = ["access", "protocol"].map(|field| text(rule.property(field)));
    let ports = either("destinationPortRange", "destinationPortRanges");
    vec![format!("{access} {protocol}:{ports} from {}", either("sourceAddressPrefix", "sourceAddressPrefixes"))]
}
