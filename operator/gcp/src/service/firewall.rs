//! The firewall rules that let clients and health checks reach the nodes.

use std::collections::BTreeSet;
use std::net::IpAddr;

use plimsoll_service::{IpFamily, Protocol, Side};

use super::settings::{Probes, Settings};
use super::survey::Survey;
use crate::kinds::Firewall;
use crate::kinds::firewall::Traffic;
use crate::{Bodies, Id, Mark, ranges};

const PROBE_SOURCES: [&str; 4] = ["35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"];
const INTERNAL_IPV6_PROBE_SOURCE: &str = "2600:2d00:1:b029::/64";
const EXTERNAL_IPV6_PROBE_SOURCE: &str = "2600:1901:8001::/48";

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub family: IpFamily,
    pub id: Id,
    pub body: Firewall,
    /// Whether it opens only the load balancer's IP, which `body` does not hold yet.
    pub is_for_the_ip: bool,
    pub is_writable: bool,
    /// The rule of this name that exists, whoever made it.
    found: Option<Firewall>,
}

/// The rules of one family, for probes and for clients.
pub(super) fn rules(settings: &Settings<'_>, survey: &Survey, family: IpFamily) -> [Rule; 2] {
    let Settings { layout, side, request, .. } = settings;
    let rule = |id: Id, mark: &Mark, allowed, source_ranges| {
        let body = Firewall {
            description: mark.to_string(),
            network: layout.site.network_id().into(),
            direction: "INGRESS".into(),
            allowed,
            source_ranges,
            target_tags: layout.site.node_tags.clone(),
            ..Firewall::default()
        };
        let found = survey.resources.read(&id);
        // In a host project, a rule of our name without our mark is one that its administrators made for us.
        let is_theirs = layout.site.is_shared_vpc() && found.as_ref().is_some_and(|found| !mark.is_on(found));
        Rule { is_writable: !(is_theirs || survey.firewalls_are_hidden), is_for_the_ip: false, family, id, body, found }
    };
    let health_port = allowed([(Protocol::Tcp, request.health_port)]);
    let probes = if family == IpFamily::IPv4 {
        let Probes { firewall, mark, .. } = settings.probes();
        rule(firewall, mark, health_port, PROBE_SOURCES.map(String::from).into())
    } else {
        let source = if *side == Side::Internal { INTERNAL_IPV6_PROBE_SOURCE } else { EXTERNAL_IPV6_PROBE_SOURCE };
        rule(layout.probe_firewall(*side, family), &layout.mark, health_port, vec![source.to_owned()])
    };
    let ports = request.ports.iter().flat_map(|(protocol, ports)| ports.iter().map(|port| (*protocol, *port)));
    let sources = request.sources_of(family).map(ToString::to_string).collect();
    let clients = rule(layout.client_firewall(*side, family), &layout.mark, allowed(ports), sources);
    [probes, Rule { is_for_the_ip: true, ..clients }]
}

/// What a rule has to allow for these sorted ports.
pub(super) fn allowed(ports: impl IntoIterator<Item = (Protocol, u16)>) -> Vec<Traffic> {
    let ports: Vec<_> = ports.into_iter().collect();
    let entry = |ports: &[(Protocol, u16)]| {
        let numbers: Vec<u16> = ports.iter().map(|(_, number)| *number).collect();
        Some(Traffic { protocol: ports.first()?.0.to_string().to_lowercase(), ports: Some(runs(&numbers)) })
    };
    ports.chunk_by(|a, b| a.0 == b.0).filter_map(entry).collect()
}

impl Rule {
    /// A rule without sources would let everyone in, so there must be none.
    pub fn should_exist(&self) -> bool {
        !self.body.source_ranges.is_empty()
    }

    pub fn is_missing(&self) -> bool {
        self.should_exist() && self.found.is_none()
    }

    /// What an administrator of the host project would run, unless the rule is as it should be.
    pub fn command(&self, ip: IpAddr) -> Option<String> {
        let mut body = self.body.clone();
        if self.is_for_the_ip {
            body.destination_ranges = vec![ip.to_string()];
        }
        let (project, name) = (&self.id.project, &self.id.name);
        if !self.should_exist() {
            return self.found.as_ref().map(|_| deletion_command(&self.id));
        }
        let (wanted, found) = (flags(&body), self.found.as_ref().map(flags));
        // An empty value clears a list.
        let is_needed = |(index, (_, value)): &(usize, &(&str, String))| {
            !value.is_empty() || found.as_ref().is_some_and(|found| !found[*index].1.is_empty())
        };
        let flags = wanted.iter().enumerate().filter(is_needed).map(|(_, (flag, value))| format!("--{flag}={value}"));
        let flags = flags.collect::<Vec<_>>().join(" ");
        match found {
            Some(found) if found == wanted => None,
            Some(_) => Some(format!("gcloud compute firewall-rules update {name} --project={project} {flags}")),
            None => {
                let network = &body.network.id()?.name;
                Some(format!(
                    "gcloud compute firewall-rules create {name} --project={project} --network={network} {flags}"
                ))
            }
        }
    }
}

pub(super) fn deletion_command(rule: &Id) -> String {
    format!("gcloud compute firewall-rules delete {} --project={}", rule.name, rule.project)
}

/// A rule as gcloud's flags, which also evens out the ways to write one.
fn flags(rule: &Firewall) -> [(&'static str, String); 4] {
    fn joined(texts: &[String]) -> String {
        let spell = |text: &String| match ranges::parse_ips(text) {
            Some(range) if range.prefix_len() == range.max_prefix_len() => range.addr().to_string(),
            Some(range) => range.to_string(),
            None => text.clone(),
        };
        Vec::from_iter(texts.iter().map(spell).collect::<BTreeSet<_>>()).join(",")
    }
    let allowed = rule.allowed.iter();
    let traffic = allowed.flat_map(|entry| entry.ports().iter().map(|ports| format!("{}:{ports}", entry.protocol)));
    [
        ("allow", joined(&traffic.collect::<Vec<_>>())),
        ("source-ranges", joined(&rule.source_ranges)),
        ("destination-ranges", joined(&rule.destination_ranges)),
        ("target-tags", joined(&rule.target_tags)),
    ]
}

/// The ports, with consecutive ones as a range.
fn runs(ports: &[u16]) -> Vec<String> {
    let text = |run: &[u16]| match run {
        [first, .., last] => format!("{first}-{last}"),
        single => single.iter().map(u16::to_string).collect(),
    };
    ports.chunk_by(|a, b| b - a == 1).map(text).collect()
}
