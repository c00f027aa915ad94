//! What the cloud holds of one Service. Lists find whatever bears its mark; direct reads confirm what lists lack.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use plimsoll_engine::{Found, Observed, Owner, Wanted};
use plimsoll_service::{Host, IpFamily, Side};
use serde_json::Value;

use super::layout::Layout;
use super::settings::{Probes, Settings};
use super::site::Site;
use crate::body::{Common, path};
use crate::ccm::{BuiltFor, LoadBalancerName};
use crate::compute::{Compute, Error, ErrorKind, Listed, Listing, SurveyScopes, Unfinished};
use crate::kinds::{Address, BackendService, EndpointGroup, ForwardingRule, Subnet};
use crate::{Bodies, Id, Kind, Mark, OwnerKind, Problem, Reason, Scope, names, subnets};

const NAME: &str = path::<Common>("name");

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub resources: BTreeMap<Id, Value>,
    pub unfinished: Unfinished,
    /// The VMs in the Service's endpoint groups.
    pub attached: BTreeSet<Host>,
    /// The subnets of the VMs that are not in that of `--subnet`, as far as they matter.
    pub further_subnets: BTreeMap<Host, Id>,
    /// Whether another Service uses the shared health check, or is about to.
    pub others_share_probes: bool,
    /// Resources with the name of one that is missing, in other regions, scopes or projects.
    pub elsewhere: BTreeSet<Id>,
    /// Whether a host project refuses to show its firewall rules.
    pub(super) firewalls_are_hidden: bool,
}

impl Survey {
    /// Reads what is needed to build or repair a load balancer with groups in `zones`.
    pub async fn take(compute: &Compute, settings: &Settings<'_>, zones: BTreeSet<&str>) -> Result<Self, Error> {
        let Settings { layout, side, request, .. } = settings;
        let scopes = scopes(compute, layout.site).await?.needing_only_zones(|zone| zones.contains(zone));
        let (mut survey, ref compute) = Self::list(compute, layout, scopes).await?;
        if let Some(ip) = request.ip {
            survey.find_addresses(compute, layout.site, ip.into()).await?;
        }
        let ipv6_subnet = settings.ipv6_subnet.iter().filter(|_| request.families.contains(&IpFamily::IPv6));
        let named = settings
            .addresses
            .iter()
            .chain(&settings.subnet)
            .chain(ipv6_subnet)
            .cloned()
            .chain([layout.site.node_subnet()]);
        let named: BTreeSet<Id> = named.collect();
        // Reading each name would be most of a new Service's calls. Should the lists lag, an insert fails, and the
        // next pass does read them.
        let trusts_the_lists = settings.is_new && !survey.has_any(layout);
        let Probes { check, firewall, .. } = settings.probes();
        let listed_rules = layout.access_rules().map(|(_, id)| id).filter(|id| survey.resources.contains_key(id));
        let addresses: Vec<Id> = request.families.iter().flat_map(|family| layout.addresses(*side, *family)).collect();
        let ipv6 = layout.ids_in(*side, IpFamily::IPv6).filter(|_| request.families.contains(&IpFamily::IPv6));
        let expected = (settings.rules(IpFamily::IPv4).into_iter().chain(ipv6))
            .chain([check, firewall, layout.client_firewall(*side, IpFamily::IPv4)])
            .chain([layout.backend_service(*side, settings.only_protocol())])
            .chain(addresses.iter().cloned().chain(listed_rules))
            .chain(zones.into_iter().map(|zone| layout.group(zone)))
            .filter(|_| !trusts_the_lists)
            .chain(named.iter().cloned().chain(layout.shared()))
            .collect();
        survey.confirm(compute, expected).await?;
        survey.confirm(compute, survey.further_groups(layout)).await?;
        survey.add_inheritance(compute, layout).await?;
        // An address or a rule may show no IP while it is being inserted, so nothing can be decided on it yet.
        let Self { resources, unfinished, .. } = &mut survey;
        resources.retain(|id, body| match id.kind {
            Kind::Address if unfinished.has(id) => !Address::from_json(body).address.is_empty(),
            Kind::ForwardingRule if unfinished.has(id) => ForwardingRule::from_json(body).ip_of_any_family().is_some(),
            _ => true,
        });
        let absent: Vec<Id> = addresses.into_iter().filter(|id| !resources.contains_key(id)).collect();
        // Such a rule's IP is either ephemeral, or that of an address which the Service no longer names.
        let ips = survey.rules_without_address(settings).filter_map(|rule| rule.ip_of_any_family());
        for ip in ips.collect::<BTreeSet<_>>() {
            survey.find_addresses(compute, layout.site, ip).await?;
        }
        // A list that lags must not bring back an address of ours that a direct read found gone.
        survey.resources.retain(|id, _| !absent.contains(id));
        survey.look_elsewhere(compute, layout.site, named).await;
        let users = survey.resources.all().flat_map(|(_, address)| survey.other_users(&address, layout));
        let rules = users.filter(|user| user.kind == Kind::ForwardingRule).collect();
        survey.confirm(compute, rules).await?;
        survey.recognize_kept_rule(layout);
        survey.with_endpoints(compute, layout).await
    }

    /// Reads what is needed to move the endpoints of a Service that is refused.
    pub async fn take_for_endpoints(compute: &Compute, layout: &Layout<'_>) -> Result<Self, Error> {
        let (mut survey, _) = Self::list(compute, layout, scopes(compute, layout.site).await?).await?;
        survey.add_kept_rule(compute, layout).await?;
        survey.with_endpoints(compute, layout).await
    }

    /// Reads the resources that let clients in, each by itself and without any list, so that little can get in the way.
    pub async fn take_for_revocation(compute: &Compute, layout: &Layout<'_>) -> Self {
        let reads = join_all(layout.access_rules().map(|(_, id)| compute.get_all([id]))).await;
        let warn = |error: &Error| tracing::warn!(%error, "Cannot check who is let in");
        let found = reads.into_iter().filter_map(|read| read.inspect_err(warn).ok());
        let mut resources: BTreeMap<Id, Value> = found.flatten().collect();
        for (_, body) in resources.iter_mut().filter(|(id, _)| BuiltFor::named(id).is_some()) {
            present(body, layout);
        }
        Self { resources, ..Self::default() }
    }

    /// Reads what is needed to delete a load balancer, whose Service may be invalid or gone.
    pub async fn take_for_teardown(compute: &Compute, layout: &Layout<'_>) -> Result<Self, Error> {
        let Site { project, region, .. } = layout.site;
        let zones = compute.zones(project, region).await?.unwrap_or_default();
        let (mut survey, ref compute) = Self::list(compute, layout, SurveyScopes::of_region(region, &zones)).await?;
        let groups = zones.iter().map(|zone| layout.group(zone));
        let expected = layout.ids_on(Side::Internal).chain(layout.ids_on(Side::External));
        survey.confirm(compute, expected.chain(groups).chain(layout.shared()).collect()).await?;
        survey.confirm(compute, survey.further_groups(layout)).await?;
        survey.add_inheritance(compute, layout).await?;
        Ok(survey)
    }

    /// Reads the shared health check and its firewall rule, for a cluster that has no Service left.
    pub async fn take_of_shared(compute: &Compute, layout: &Layout<'_>) -> Result<Self, Error> {
        let (mut survey, compute) = Self::list(compute, layout, scopes(compute, layout.site).await?).await?;
        let listed = layout.shared().into_iter().filter(|id| survey.resources.contains_key(id)).collect();
        survey.confirm(&compute.verifying_lists(), listed).await?;
        Ok(survey)
    }

    /// Whether lists show anything with the Service's mark.
    pub async fn finds_any(compute: &Compute, layout: &Layout<'_>) -> Result<bool, Error> {
        Ok(Self::matching(compute, layout.site, |id| layout.could_name(id)).await?.has_any(layout))
    }

    /// The namespaces and names of the cluster's Services that have anything in the cloud.
    pub async fn owners(compute: &Compute, site: &Site) -> Result<BTreeSet<(String, String)>, Error> {
        let survey = Self::matching(compute, site, |_| true).await?;
        let is_label = |text: &str| !text.is_empty() && text.chars().all(names::is_name_character);
        let marks = survey.resources.values().filter_map(Mark::on);
        let ours = marks.filter(|mark| mark.kind == OwnerKind::Service && mark.owner_id == site.cluster_id);
        Ok(ours.filter(|m| is_label(&m.namespace) && is_label(&m.name)).map(|m| (m.namespace, m.name)).collect())
    }

    /// Whether the cloud controller manager has a forwarding rule for the Service with this UID. One that an adoption
    /// has kept is no longer its own.
    pub async fn has_legacy_rule(compute: &Compute, layout: &Layout<'_>, uid: &str) -> Result<bool, Error> {
        let id = layout.site.regional(Kind::ForwardingRule, LoadBalancerName::of(uid).as_str());
        Ok(compute.read::<ForwardingRule>(&id).await?.is_some_and(|rule| !layout.is_behind(&rule)))
    }

    pub(super) fn ours<'a>(&'a self, mark: &'a Mark) -> impl Iterator<Item = (&'a Id, &'a Value)> {
        self.resources.iter().filter(|(_, body)| mark.is_on(body))
    }

    /// The forwarding rules on the Service's side whose IP is that of no known address.
    pub(super) fn rules_without_address<'a>(
        &'a self,
        settings: &'a Settings<'a>,
    ) -> impl Iterator<Item = ForwardingRule> {
        let rules = self.resources.marked::<ForwardingRule>(&settings.layout.mark).map(|(_, rule)| rule);
        rules
            .filter(|rule| rule.ip_of_any_family().is_some() && rule.load_balancing_scheme == settings.scheme())
            .filter(|rule| !self.resources.all().any(|(_, address)| rule.is_on(&address)))
    }

    pub(super) fn is_ours(&self, id: &Id, layout: &Layout<'_>) -> bool {
        self.resources.get(id).is_some_and(|body| layout.mark.is_on(body))
    }

    /// What uses an address, apart from the Service's own rules.
    pub(super) fn other_users(&self, address: &Address, layout: &Layout<'_>) -> BTreeSet<Id> {
        address.user_ids().filter(|user| !layout.could_name(user) && !self.is_ours(user, layout)).collect()
    }

    pub(super) fn has_any(&self, layout: &Layout<'_>) -> bool {
        self.ours(&layout.mark).next().is_some()
    }

    /// A subnet that has to be in the cluster's network. `source` says where it was named.
    pub(super) fn subnet(&self, id: &Id, site: &Site, source: &str) -> Result<Subnet, Problem> {
        let Some(subnet) = self.resources.read(id) else {
            let hint = self.location_hint(id);
            let message = format!("{id} does not exist in project {}.{hint} Correct {source}.", id.project);
            return Err(Problem::new(Reason::SubnetNotFound, message));
        };
        subnets::check_network(id, &subnet, &site.network_id())?;
        Ok(subnet)
    }

    /// Says where else the name of a missing resource is found, as a sentence with a leading space. May be empty.
    pub(super) fn location_hint(&self, missing: &Id) -> String {
        let found = self.elsewhere.iter().find(|id| (id.kind, &id.name) == (missing.kind, &missing.name));
        found
            .map(|id| format!(" Project {} has {id}, which this load balancer cannot use.", id.project))
            .unwrap_or_default()
    }

    /// What is the Service's own or wanted, without endpoints: a group can be deleted with those still in it.
    pub(super) fn observed(&self, layout: &Layout<'_>, wanted: &Wanted<Id>) -> Observed<Id> {
        let (mut observed, shared) = (Observed::default(), layout.shared());
        for (id, body) in self.resources.iter().filter(|(id, _)| !shared.contains(id)) {
            let owner = if layout.mark.is_on(body) { Owner::Us } else { Owner::Other };
            if owner == Owner::Us || wanted.contains(id) {
                let rule = self.resources.read::<ForwardingRule>(id);
                let held = rule
                    .iter()
                    .flat_map(|rule| self.resources.marked(&layout.mark).filter(|(_, address)| rule.is_on(address)));
                let holds = held.map(|(id, _)| id.clone()).collect();
                observed.resources.insert(id.clone(), Found { body: body.clone(), owner, holds });
            }
        }
        let busy = self.unfinished.0.keys().filter(|id| layout.could_name(id) || self.is_ours(id, layout));
        observed.busy = busy.cloned().collect();
        observed
    }

    /// Also returns the client for the survey's further reads.
    async fn list(compute: &Compute, layout: &Layout<'_>, scopes: SurveyScopes) -> Result<(Self, Compute), Error> {
        let (unfinished, compute) = compute.begin_survey(&layout.site.project, scopes).await?;
        let shared = layout.shared();
        let matters = |id: &Id| layout.could_name(id) || shared.contains(id);
        let (lists, firewalls_are_hidden) = lists(&compute, layout.site).await?;
        let all = || lists.iter().flat_map(|list| list.iter());
        let mut users = lists.iter().flat_map(|list| list.users_of(&shared[0]));
        let survey = Self {
            resources: all().filter(|found| matters(&found.id)).map(Listed::parsed).collect(),
            unfinished: unfinished.on(|id| matters(id) || BuiltFor::named(id).is_some()),
            others_share_probes: users.any(|user| user.id.kind == Kind::BackendService && !layout.could_name(&user.id)),
            firewalls_are_hidden,
            ..Self::default()
        };
        Ok((survey, compute))
    }

    async fn matching(compute: &Compute, site: &Site, matters: impl Fn(&Id) -> bool) -> Result<Self, Error> {
        let (lists, _) = lists(&compute.within(scopes(compute, site).await?), site).await?;
        let found = lists.iter().flat_map(|list| list.iter()).filter(|found| matters(&found.id));
        Ok(Self { resources: found.map(Listed::parsed).collect(), ..Self::default() })
    }

    /// The groups of further subnets. Their names follow from no spec, so a backend service makes up for a list that lags.
    fn further_groups(&self, layout: &Layout<'_>) -> BTreeSet<Id> {
        let backends = self.resources.marked::<BackendService>(&layout.mark).flat_map(|(_, service)| service.backends);
        let known = backends.filter_map(|backend| backend.group.id()).chain(self.resources.keys().cloned());
        known.filter(|id| layout.is_further_group(id)).collect()
    }

    /// Adds the project's addresses that have this IP.
    async fn find_addresses(&mut self, compute: &Compute, site: &Site, ip: IpAddr) -> Result<(), Error> {
        // An IPv6 address has too many spellings for a filter.
        let pattern = if ip.is_ipv4() { ip.to_string().replace('.', "[.]") } else { ".*:.*".to_owned() };
        let listed = compute.list_where(&site.project, Kind::Address, Address::IP, &pattern).await?;
        let has_the_ip = |(_, body): &(Id, Value)| Address::from_json(body).ip_of_any_family() == Some(ip);
        self.resources.extend(listed.iter().map(Listed::parsed).filter(has_the_ip));
        Ok(())
    }

    /// This only improves a message, so a list that fails is passed over.
    async fn look_elsewhere(&mut self, compute: &Compute, site: &Site, named: BTreeSet<Id>) {
        for id in named.into_iter().filter(|id| !self.resources.contains_key(id)) {
            for project in BTreeSet::from([&site.project, &site.host_project]) {
                let Ok(listed) = compute.list_where(project, id.kind, NAME, &id.name).await else { continue };
                self.elsewhere.extend(listed.iter().map(|found| &found.id).filter(|found| **found != id).cloned());
            }
        }
    }

    async fn with_endpoints(mut self, compute: &Compute, layout: &Layout<'_>) -> Result<Self, Error> {
        let groups: Vec<(Id, EndpointGroup)> =
            self.resources.marked(&layout.mark).map(|(id, group)| (id.clone(), group)).collect();
        let endpoints = try_join_all(groups.iter().map(|(id, _)| compute.endpoints(id)).collect::<Vec<_>>()).await?;
        for ((id, group), vms) in groups.iter().zip(endpoints) {
            let subnet = group.subnetwork.id().filter(|_| layout.is_further_group(id));
            for host in vms.iter().filter_map(host) {
                self.further_subnets.extend(subnet.clone().map(|subnet| (host.clone(), subnet)));
                self.attached.insert(host);
            }
        }
        Ok(self)
    }

    async fn confirm(&mut self, compute: &Compute, mut ids: BTreeSet<Id>) -> Result<(), Error> {
        ids.retain(|id| !(id.kind == Kind::Firewall && self.firewalls_are_hidden));
        compute.confirm(&mut self.resources, ids).await
    }
}

async fn scopes(compute: &Compute, site: &Site) -> Result<SurveyScopes, Error> {
    Ok(SurveyScopes::of_region(&site.region, &compute.zones(&site.project, &site.region).await?.unwrap_or_default()))
}

/// The lists cover the whole cluster, so that its Services can share them. Also says whether that of the firewall
/// rules is hidden.
async fn lists(compute: &Compute, site: &Site) -> Result<(Vec<Arc<Listing>>, bool), Error> {
    let pattern = &Layout::cluster_pattern(site);
    let list = |kind: Kind| async move {
        let is_in_host_project = kind.belongs_to_network() && site.is_shared_vpc();
        let project = if is_in_host_project { &site.host_project } else { &site.project };
        match compute.list_where(project, kind, NAME, pattern).await {
            Err(error) if error.kind == ErrorKind::Forbidden && is_in_host_project => Ok(None),
            listed => listed.map(Some),
        }
    };
    let lists = try_join_all(Kind::made_by(OwnerKind::Service).map(list).collect::<Vec<_>>()).await?;
    let are_hidden = lists.iter().any(Option::is_none);
    Ok((lists.into_iter().flatten().collect(), are_hidden))
}

/// Makes an inherited resource pass for one with the Service's mark. No call writes that description.
pub(super) fn present(body: &mut Value, layout: &Layout<'_>) {
    body[Common::DESCRIPTION] = layout.mark.to_string().into();
}

fn host(instance: &Id) -> Option<Host> {
    let Scope::Zone(zone) = &instance.scope else { return None };
    Some(Host { zone: zone.clone(), name: instance.name.clone() })
}
