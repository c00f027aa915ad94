//! The graph that a cluster's spec asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use plimsoll_crds::Scheme;
use plimsoll_engine::{Observed, Wanted};
use serde_json::Value;

use super::nat::Egress;
use super::sharing::{Release, Sharing};
use super::{CachedAnswer, Endpoint, InternalAddress, IpRelease, NeededRule, Neighbour, Settings, Survey, Waiting};
use super::{
    address, advertised, allow_list, dns_move, dns_records, external_firewall, firewall, hand_edits, load_balancer,
    nat, network, owner, ownership, takeover, transition,
};
use crate::kinds::router::Nat;
use crate::kinds::{Address, DnsRecords, ForwardingRule, Group, Router};
use crate::{Bodies, Graphs, Id, Kind, Mark, Plan, Problem, Reason};

#[derive(Debug)]
pub struct Blueprint {
    pub graphs: Graphs,
    pub failure_domains: BTreeSet<String>,
    /// The published endpoint, to be recorded before the work starts: the plan may take down its present holder.
    pub published: Option<Endpoint>,
    /// Firewall rules that the cluster needs and that we may not create.
    pub unmanaged_rules: Vec<NeededRule>,
    /// Ways in which the network will still differ from the spec.
    pub remarks: Vec<String>,
    /// Changes made by hand that stay, though the spec does not ask for them.
    pub hand_edits: Vec<String>,
    /// What has to be checked before the plan may run.
    pub ip_release: Option<IpRelease>,
    /// Whether the router that we keep has a NAT for every subnet.
    pub has_own_nat: bool,
    /// Whether an address that the nodes call from may change at any time.
    pub follows_nat: bool,
    /// Whether the plan brings an address that only the next plan can take into account.
    pub is_partial: bool,
    /// What a move of the DNS records waits for.
    pub waiting: Option<Waiting>,
    /// To be recorded before the work starts, which may change the records.
    pub cached_answers: BTreeMap<IpAddr, CachedAnswer>,
    built: Built,
    egress_ips: BTreeSet<Ipv4Addr>,
    pub(super) vm_subnets: Vec<Id>,
}

/// What the survey found of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Built {
    Nothing,
    WithoutMembers,
    WithMembers,
}

impl Built {
    fn of(observed: &Observed<Id>) -> Self {
        if observed.ours().any(|(id, found)| id.kind == Kind::Group && Group::from_json(&found.body).has_members()) {
            Self::WithMembers
        } else {
            observed.ours().next().map_or(Self::Nothing, |_| Self::WithoutMembers)
        }
    }
}

impl Blueprint {
    /// `promised` are the groups that machines have been placed in, whether or not they have joined yet.
    pub fn build(
        settings: &Settings,
        survey: &Survey,
        neighbours: &[Neighbour],
        promised: &BTreeSet<Id>,
    ) -> Result<Self, Problem> {
        let published = settings.record.endpoint.as_ref();
        let settings = &*transition::hand_over(settings, survey)?;
        let Settings { mark, layout, .. } = settings;
        let failure_domains = failure_domains(settings, survey)?;
        let sharing = Sharing { location: &layout.location, mark, survey, neighbours };
        let release = sharing.after_edit(|id| settings.declared_subnet(id).is_some());

        let mut wanted = Wanted::default();
        let mut remarks = network::add(&mut wanted, settings, survey)?;
        network::check_room_for_vms(settings, survey, &release)?;
        let egress = nat::add(&mut wanted, settings, survey)?;
        let groups = load_balancer::add_groups(&mut wanted, settings, survey, &failure_domains, promised);
        let (mut external_rules, mut is_list_complete) = (Vec::new(), true);
        if settings.has_load_balancer(Scheme::External) {
            external_rules = add_external(&mut wanted, settings, survey, &groups, &egress, &release)?;
            is_list_complete = allow_list::enforce(&mut wanted, settings, survey, &egress)?;
        }
        let mut placement = None;
        if settings.has_load_balancer(Scheme::Internal) {
            let placed = placement.insert(address::add_internal(&mut wanted, settings, survey, &release)?);
            load_balancer::add_internal(&mut wanted, settings, survey, &groups, &placed.subnet);
        }
        let internal_port = takeover::internal_port(settings, survey);
        let mut unmanaged_rules = firewall::add(&mut wanted, settings, placement.as_ref(), internal_port);
        unmanaged_rules.append(&mut external_rules);
        takeover::keep_capgs_defaults(&mut wanted, settings, survey);
        takeover::keep_a_shared_mode(&mut wanted, settings, survey, &groups)?;
        owner::check_before_first_write(settings, survey)?;
        advertised::check_stays(&wanted, settings, survey)?;
        let hand_edits = hand_edits::keep(&mut wanted, settings, survey);

        published.map_or(Ok(()), |_| dns_move::check_ips_stay(&wanted, settings, survey))?;
        let awaited = dns_records::add(&mut wanted, settings, survey);
        let cached_answers = dns_move::cached_answers(&wanted, settings, survey);
        let is_moved_by_us = |ip: Ipv4Addr| {
            let is_in_our_records = || survey.all::<DnsRecords>().any(|(_, it)| it.addresses().any(|its| its == ip));
            !settings.dns.records.is_empty() && (cached_answers.contains_key(&ip.into()) || is_in_our_records())
        };
        let ip_release = published.and_then(|it| IpRelease::of(&wanted, settings, survey, &it.host, is_moved_by_us));
        let waiting = dns_move::hold(&mut wanted, settings, survey, &cached_answers, awaited);
        allow_list::keep_up_during_a_move(&mut wanted, settings, survey, &egress);
        let is_closed_meanwhile = external_firewall::close_before_the_ip_changes(&mut wanted, settings, survey);
        transition::order(&mut wanted, settings, survey);

        remarks.extend(egress.remarks.iter().chain(&survey.remarks).cloned());
        let in_our_use = release.released.iter().filter(|id| wanted.contains(id));
        remarks.extend(in_our_use.map(|id| format!("{id} has left the spec, but holds the internal load balancer")));
        for (id, holders) in &release.kept {
            remarks
                .extend(holders.first().map(|holder| format!("{id} has left the spec, but is still used by {holder}")));
            wanted.borrow(id.clone());
        }
        // Every cluster on a network looks after its router, whichever of them made it.
        let router = layout.router();
        let observed = ownership::observed(survey, &settings.mark, &wanted, |id, body| match id.kind {
            Kind::Router => *id == router && wanted.contains(id) && Mark::on(body).is_some(),
            _ => mark.is_on(body),
        });
        let planned_router = wanted.body_over(&router, survey.get(&router).unwrap_or(&Value::Null)).unwrap_or_default();
        Ok(Self {
            built: Built::of(&observed),
            has_own_nat: Router::from_json(&planned_router).nats.iter().any(Nat::serves_all_subnets),
            graphs: Graphs { wanted, observed },
            published: settings.record.endpoint.as_ref().or(published).filter(|_| settings.frontend.is_some()).cloned(),
            follows_nat: settings.has_allow_list() && egress.is_foreign && !egress.present.is_empty()
                || survey.nats.iter().any(|nat| nat.user_allocated_nat_ips.is_empty()),
            is_partial: egress.is_changing || !is_list_complete || is_closed_meanwhile,
            egress_ips: egress.present,
            waiting,
            cached_answers,
            vm_subnets: network::vm_subnets(settings, survey),
            failure_domains,
            unmanaged_rules,
            remarks,
            hand_edits,
            ip_release,
        })
    }

    /// Plans, and then keeps only the ids of the wanted graph. The plan has its own copy of each body that it needs,
    /// and a pass holds both for as long as its operations run.
    pub fn into_plan(mut self, mark: &Mark) -> Result<(Self, Plan), Problem> {
        let plan = self.graphs.plan(mark)?;
        let wanted = std::mem::take(&mut self.graphs.wanted);
        wanted.ids().for_each(|id| self.graphs.wanted.borrow(id.clone()));
        Ok((self, plan))
    }

    /// The NATs' IPs, with those that the plan has given to ours so far.
    pub fn egress_ips(&self, settings: &Settings, resources: &impl Bodies) -> BTreeSet<Ipv4Addr> {
        &self.egress_ips | &nat::ips(settings.location(), resources)
    }

    /// Whether the survey found anything of ours.
    pub fn has_resources(&self) -> bool {
        self.built != Built::Nothing
    }

    /// Whether any of our groups has a VM in it.
    pub fn has_members(&self) -> bool {
        self.built == Built::WithMembers
    }
}

/// Returns the firewall rules for it that someone else has to create.
fn add_external(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    groups: &BTreeSet<Id>,
    egress: &Egress,
    release: &Release,
) -> Result<Vec<NeededRule>, Problem> {
    let layout = &settings.layout;
    address::add_external(wanted, settings, survey)?;
    if layout.has_ipv6 {
        address::add_ipv6(wanted, settings, survey)?;
    }
    if layout.is_passthrough(Scheme::External) {
        load_balancer::add_passthrough(wanted, settings, survey, groups);
        let admitted = allow_list::admitted(settings, egress);
        return Ok(external_firewall::add_for_passthrough(wanted, settings, survey, admitted.as_ref()));
    }
    load_balancer::add_proxy(wanted, settings, survey, groups);
    if layout.regional.is_none() {
        return Ok(Vec::new());
    }
    let (subnet, needed) = external_firewall::add_for_proxy(wanted, settings, survey, release)?;
    for rule in settings.listener_ids(Scheme::External).iter().flat_map(|(_, rules)| rules) {
        wanted.require(rule, [subnet.clone()]);
    }
    Ok(needed.into_iter().collect())
}

/// What the resources say, once a plan has run.
impl Settings {
    /// The IP and the ports on which a load balancer listens, whether or not the spec still asks for them.
    pub fn listener(&self, scheme: Scheme, resources: &impl Bodies) -> Option<(Ipv4Addr, BTreeSet<u16>)> {
        let found = |id: Id| {
            let rule = resources.read::<ForwardingRule>(&id);
            rule.filter(|rule| rule.is_internal() == (scheme == Scheme::Internal)).map(|rule| (id, rule))
        };
        let (api_id, api_rule) = self.layout.in_any_scope(scheme, Kind::ForwardingRule).into_iter().find_map(found)?;
        let ip = api_rule.ip()?;
        let is_beside = |(id, rule): &(&Id, ForwardingRule)| id.scope == api_id.scope && rule.ip() == Some(ip);
        let rules = resources.marked(&self.mark).filter(is_beside).map(|(_, rule)| rule).chain([api_rule]);
        Some((ip, rules.flat_map(|rule| rule.port_ranges()).map(|range| *range.start()).collect()))
    }

    pub fn ipv6_address(&self, resources: &impl Bodies) -> Option<IpAddr> {
        let id = self.layout.for_ipv6(&self.layout.balancer_id(Scheme::External, Kind::ForwardingRule));
        resources.read::<ForwardingRule>(&id)?.ip_of_any_family()
    }

    /// Whether the load balancers that listen are those of the spec's type, and no other.
    pub fn is_type_in_effect(&self, resources: &impl Bodies) -> bool {
        Scheme::ALL.into_iter().all(|scheme| {
            let is_built = |id: &Id| {
                resources.read::<ForwardingRule>(id).is_some_and(|it| it.is_internal() == (scheme == Scheme::Internal))
            };
            let ids = self.layout.in_any_scope(scheme, Kind::ForwardingRule);
            ids.iter().enumerate().all(|(place, id)| is_built(id) == (place == 0 && self.has_load_balancer(scheme)))
        })
    }

    pub fn endpoint(&self, resources: &impl Bodies) -> Option<Endpoint> {
        let frontend = self.frontend.as_ref()?;
        Some(frontend.at(self.listener(frontend.side, resources)?.0))
    }

    pub fn internal_address(&self, resources: &impl Bodies) -> Option<InternalAddress> {
        let address = resources.read::<Address>(&self.layout.balancer_id(Scheme::Internal, Kind::Address));
        InternalAddress::of(&address.filter(|_| self.has_load_balancer(Scheme::Internal))?)
    }
}

pub(super) fn failure_domains(settings: &Settings, survey: &Survey) -> Result<BTreeSet<String>, Problem> {
    if settings.failure_domains.is_empty() {
        return Ok(crate::names::ordinary_zones(&survey.zones));
    }
    let Some(unknown) = settings.failure_domains.difference(&survey.zones).next() else {
        return Ok(settings.failure_domains.clone());
    };
    let zones = survey.zones.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let region = &settings.location().region;
    Err(Problem::new(
        Reason::UnknownZone,
        format!("spec.failureDomains has {unknown:?}, which is not a zone of {region}. Choose from {zones}."),
    ))
}
