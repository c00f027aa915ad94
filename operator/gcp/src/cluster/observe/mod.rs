//! Reads a project. Lists find whatever bears a mark; direct reads confirm what lists lack, since those can lag.

mod features;
mod select;

use std::collections::BTreeSet;

use futures::future::{try_join, try_join_all};
use plimsoll_crds::{GCPClusterSpec, Scheme};
use strum::IntoEnumIterator;

use self::select::{Purpose, Selection, USERS_OF_A_KIND};
use super::external_firewall::ExternalRule;
use super::ports::Port;
use super::sharing::{Holder, NetworkUse, Sharing};
use super::survey::{Survey, unreachable};
use super::{InternalAddress, Layout, Location, Neighbour, Record, Settings, blueprint, firewall, network};
use crate::compute::{Compute, Error, SurveyScopes};
use crate::description::Category;
use crate::kinds::{Address, Network};
use crate::{Adopted, Bodies, Id, Kind, Mark, OwnerKind, Problem, Reason, Scope, names, subnets};

impl Survey {
    /// Reads what is needed to build or repair a cluster.
    pub async fn take(compute: &Compute, settings: &Settings) -> Result<Self, Problem> {
        let Settings { layout, mark, .. } = settings;
        let location = &layout.location;
        let regions = settings.subnet_regions();
        let others =
            try_join_all(regions.iter().map(|region| zones(compute, location, region, "spec.network.subnets")));
        let (zones, _) =
            try_join(zones(compute, location, &location.region, "spec.region and spec.project"), others).await?;
        let mut survey = Self { zones, taken_at: chrono::Utc::now().timestamp(), ..Self::default() };
        let used = &settings.used_features().with(&settings.record.used);
        let mut domains = blueprint::failure_domains(settings, &survey)?;
        domains.retain(|_| !settings.schemes.is_empty());

        let scopes =
            survey.scopes(location, regions, &settings.record).needing_only_zones(|zone| domains.contains(zone));
        let selection = &survey.selection(settings);
        if used.host_project_rules {
            Box::pin(survey.add_host_rules(compute, selection)).await?;
        }
        let compute = &survey.list(compute, selection, scopes).await?;
        survey.confirm(compute, [location.network()].into()).await?;
        survey.adopt(compute, mark, &settings.record.adopted).await?;

        let has_nat =
            !location.is_shared_vpc() && survey.get(&location.network()).is_none_or(|n| Mark::on(n).is_some());
        let expected = (settings.schemes.iter().flat_map(|scheme| layout.balancer_ids(*scheme)))
            .chain(settings.ports.iter().flat_map(|port| layout.port_ids(port)))
            .chain(domains.iter().map(|zone| layout.group(zone)))
            .chain(firewall::managed_ids(settings))
            .chain(ExternalRule::ids(layout).filter(|_| settings.manages_built_in_rules()))
            .chain(settings.subnets.iter().map(|(id, _)| id.clone()))
            .chain(settings.nat_addresses.iter().cloned())
            .chain((has_nat && settings.has_allow_list()).then(|| location.nat_address()))
            .chain(has_nat.then(|| layout.router()));
        survey.confirm(compute, expected.collect()).await?;
        Box::pin(survey.add_features(compute, settings, used)).await?;
        if settings.has_load_balancer(Scheme::Internal) {
            survey.confirm(compute, survey.balancer_subnets(settings)).await?;
        }

        let address = layout.balancer_id(Scheme::Internal, Kind::Address);
        let remembered = settings.record.internal_address.as_ref().filter(|_| survey.get(&address).is_none());
        let to_reserve = settings
            .internal_ip
            .or(remembered.map(|known| known.address))
            .filter(|_| settings.has_load_balancer(Scheme::Internal));
        let drops_a_subnet =
            survey.ours(mark).any(|(id, _)| id.kind == Kind::Subnet && settings.declared_subnet(id).is_none());
        if drops_a_subnet || to_reserve.is_some_and(|ip| !survey.holds(&address, ip)) {
            survey.add_users(compute, selection).await?;
        }
        Ok(survey)
    }

    /// Reads what is needed to delete a cluster, whose spec may be invalid. What is known to be `gone` needs no direct
    /// read to confirm that lists are right to lack it.
    pub async fn take_for_teardown(
        compute: &Compute,
        spec: &GCPClusterSpec,
        layout: &Layout,
        mark: &Mark,
        record: &Record,
        neighbours: &[Neighbour],
        gone: &BTreeSet<Id>,
    ) -> Result<Self, Problem> {
        let (location, adopted) = (&layout.location, &record.adopted);
        let zones = compute.zones(&location.project, &location.region).await?.unwrap_or_default();
        let mut survey = Self { zones, expected: gone.clone(), ..Self::default() };
        let network_use = NetworkUse::of(location, spec);
        let regions = existing(compute, location, other_regions(location, &network_use.named)).await?;

        let mut expected = survey.balancer_names(layout);
        expected.extend(Port::possible(spec).flat_map(|port| layout.port_ids(&port)));
        // Losing access to a host project that holds nothing of ours must not block a deletion.
        if !location.is_shared_vpc() || record.used.host_project_rules {
            expected.extend(firewall::ids(layout, &spec.network.clone().unwrap_or_default()));
            expected.extend(ExternalRule::ids(layout));
        }
        if !location.is_shared_vpc() {
            let may_exist = |id: &&Id| {
                let is_elsewhere =
                    matches!(&id.scope, Scope::Region(its) if *its != location.region && !regions.contains(its));
                names::is_legal(&id.name) && !is_elsewhere
            };
            expected.extend(network_use.named.iter().filter(may_exist).cloned());
            expected.insert(layout.router());
        }
        let named = expected.iter().cloned().chain([location.nat_address(), layout.security_policy()]).collect();
        let selection =
            &Selection { location, mark, adopted, named, ips: Vec::new(), purpose: Purpose::Teardown(&network_use) };
        if record.used.host_project_rules {
            Box::pin(survey.add_host_rules(compute, selection)).await?;
        }
        let compute = &survey.list(compute, selection, survey.scopes(location, regions, record)).await?;
        survey.adopt(compute, mark, adopted).await?;
        survey.confirm(compute, expected).await?;
        Box::pin(survey.add_unlisted(compute, layout, &record.used)).await?;
        survey.check_subnets_were_seen(location)?;

        if (Sharing { location, mark, survey: &survey, neighbours }).marked().next().is_some() {
            survey.add_users(compute, selection).await?;
            // The rules were picked before it was known whose the network is, and so only the first few were.
            if survey.resources.keys().filter(|id| id.kind == Kind::Firewall).count() >= USERS_OF_A_KIND {
                survey.add_lists(compute, selection, &[Kind::Firewall]).await?;
            }
        }
        survey.resources.retain(|id, _| !gone.contains(id));
        // A user that only a lagging list still shows would leave the network behind for good. One that exists is
        // enough to keep it.
        loop {
            let release = Sharing { location, mark, survey: &survey, neighbours }.on_deletion(&network_use);
            let users = release.kept.into_values().filter_map(|holders| match holders.into_iter().next()? {
                Holder::Resource(id) => Some(id),
                Holder::Cluster(_) | Holder::Peering(_) => None,
            });
            if survey.confirm_users(compute, location, users.collect()).await? {
                return Ok(survey);
            }
        }
    }

    /// `regions` are the others in which the spec has subnets.
    fn scopes(&self, location: &Location, regions: BTreeSet<String>, record: &Record) -> SurveyScopes {
        let is_ours = |region: &String| !location.is_shared_vpc() && names::is_legal(region);
        let [named, earlier] =
            [regions, record.subnet_regions.clone()].map(|all| all.into_iter().filter(is_ours).map(Scope::Region));
        SurveyScopes::of_region(&location.region, &self.zones).with_needed(named).with_optional(earlier)
    }

    /// The names of both load balancers, and of a group in every zone.
    fn balancer_names(&self, layout: &Layout) -> BTreeSet<Id> {
        let balancers = Scheme::ALL.into_iter().flat_map(|scheme| layout.balancer_ids(scheme));
        balancers.chain(self.zones.iter().map(|zone| layout.group(zone))).collect()
    }

    fn selection<'a>(&self, settings: &'a Settings) -> Selection<'a> {
        let Settings { layout, mark, record, .. } = settings;
        let location = &layout.location;
        let mut named = self.balancer_names(layout);
        named.extend(settings.ports.iter().flat_map(|port| layout.port_ids(port)));
        named.extend(firewall::ids(layout, &settings.network).into_iter().chain(ExternalRule::ids(layout)));
        named.extend(settings.subnets.iter().map(|(id, _)| id.clone()));
        named.extend([location.network(), layout.router(), location.nat_address(), layout.security_policy()]);
        named.extend(settings.nat_addresses.iter().cloned());
        let remembered = record.internal_address.as_ref().map(|known| known.address);
        let ips = Scheme::ALL.map(|scheme| settings.required_ip(scheme)).into_iter();
        let ips = ips.chain([settings.internal_ip, remembered, record.endpoint.as_ref().map(|its| its.address)]);
        let ips = ips.flatten().collect();
        Selection { location, mark, adopted: &record.adopted, named, ips, purpose: Purpose::Provision }
    }

    /// Returns the client for the survey's further reads. No list is held during those, which a quota can slow down.
    async fn list(
        &mut self,
        compute: &Compute,
        selection: &Selection<'_>,
        scopes: SurveyScopes,
    ) -> Result<Compute, Error> {
        let location = selection.location;
        let (operations, compute) = compute.begin_survey(&location.project, scopes).await?;
        // A host project holds nothing of ours but what `add_host_rules` reads.
        let kinds = Kind::made_by(OwnerKind::GCPCluster);
        let kinds = kinds.filter(|kind| !(location.is_shared_vpc() && kind.belongs_to_network()));
        // Firewall rules are tied to nothing else, so their list, often the longest, need not wait for the others.
        let (rules, kinds): (Vec<_>, Vec<_>) = kinds.partition(|kind| kind.category() == Category::NetworkRule);
        let mut of_rules = Self::default();
        try_join(self.add_lists(&compute, selection, &kinds), of_rules.add_lists(&compute, selection, &rules)).await?;
        self.resources.append(&mut of_rules.resources);

        let ours = operations.started_by(selection.mark);
        let mut unfinished = operations.on_each(self.resources.keys().chain(&selection.named).chain(ours));
        self.unfinished.0.append(&mut unfinished.0);
        Ok(compute)
    }

    async fn add_lists(&mut self, compute: &Compute, selection: &Selection<'_>, kinds: &[Kind]) -> Result<(), Error> {
        let lists = try_join_all(kinds.iter().map(|kind| compute.list(&selection.location.project, *kind))).await?;
        selection.pick(&lists, self);
        self.unreachable.extend(lists.iter().flat_map(|list| list.unreachable.iter().cloned()));
        Ok(())
    }

    /// A VM in a zone that is down goes unseen. Its subnet or network then refuses to be deleted.
    async fn add_users(&mut self, compute: &Compute, selection: &Selection<'_>) -> Result<(), Error> {
        let kinds: Vec<Kind> = Kind::iter().filter(|kind| kind.category() == Category::NetworkUser).collect();
        self.add_lists(&compute.within(SurveyScopes::default()), selection, &kinds).await
    }

    /// Learns which of `users` are busy, and drops those that have gone. Returns whether all exist.
    async fn confirm_users(&mut self, compute: &Compute, at: &Location, users: BTreeSet<Id>) -> Result<bool, Error> {
        let scopes = SurveyScopes::default().with_optional(users.iter().map(|user| user.scope.clone()));
        let (operations, compute) = compute.begin_survey(&at.project, scopes).await?;
        self.unfinished.0.append(&mut operations.on_each(&users).0);
        let confirmed = compute.get_all(users.iter().cloned()).await?;
        self.resources.retain(|id, _| confirmed.contains_key(id) || !users.contains(id));
        Ok(confirmed.len() == users.len())
    }

    /// A network names its subnets even in a region that is down, and an earlier spec may have left one there.
    fn check_subnets_were_seen(&self, location: &Location) -> Result<(), Problem> {
        let Some(network) = self.read::<Network>(&location.network()) else { return Ok(()) };
        let is_automatic = |id: &Id| id.name == location.network && network.is_auto_mode();
        let mut subnets = network.subnetworks.iter().filter_map(|link| Id::parse(link));
        let unseen = subnets.find(|id| self.unreachable.contains(&id.scope) && !is_automatic(id));
        unseen.map_or(Ok(()), |id| Err(unreachable(&id.scope)))
    }

    /// From here on, what was adopted from CAPG looks as if we had built it.
    async fn adopt(&mut self, compute: &Compute, mark: &Mark, adopted: &Adopted) -> Result<(), Error> {
        self.confirm(compute, adopted.ids().collect()).await?;
        for id in adopted.ids() {
            self.resources.entry(id.clone()).and_modify(|body| adopted.show_as_marked(mark, &id, body));
        }
        Ok(())
    }

    async fn confirm(&mut self, compute: &Compute, ids: BTreeSet<Id>) -> Result<(), Error> {
        compute.confirm(&mut self.resources, &ids - &self.expected).await?;
        self.expected.extend(ids);
        Ok(())
    }

    /// The subnets that the internal load balancer might be placed in. A host project may let us read no others.
    fn balancer_subnets(&self, settings: &Settings) -> BTreeSet<Id> {
        let location = settings.location();
        let is_borrowed = settings.layout.borrowed_address(Scheme::Internal).is_some();
        let address = self
            .read::<Address>(&settings.layout.balancer_id(Scheme::Internal, Kind::Address))
            .filter(|a| is_borrowed || settings.mark.is_on(a));
        let known = address.as_ref().and_then(InternalAddress::of).or_else(|| settings.record.internal_address.clone());
        match settings.internal.subnet.clone().or(known.map(|known| known.subnet)) {
            Some(name) => [location.subnet(&name, None)].into(),
            None if network::first_declared_for_vms(settings, self).is_some() => BTreeSet::new(),
            None => {
                let network = self.read::<Network>(&location.network());
                network.iter().flat_map(|network| subnets::in_region(network, &location.regional())).collect()
            }
        }
    }
}

fn other_regions<'a>(location: &Location, ids: impl IntoIterator<Item = &'a Id>) -> BTreeSet<String> {
    let other = |id: &Id| match &id.scope {
        Scope::Region(region) if *region != location.region => Some(region.clone()),
        _ => None,
    };
    ids.into_iter().filter_map(other).collect()
}

/// Those of `regions` that Google knows.
async fn existing(
    compute: &Compute,
    location: &Location,
    regions: BTreeSet<String>,
) -> Result<BTreeSet<String>, Error> {
    let reads = regions
        .into_iter()
        .filter(|region| names::is_legal(region))
        .map(|region| async { Ok::<_, Error>(compute.zones(&location.project, &region).await?.map(|_| region)) });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

async fn zones(
    compute: &Compute,
    location: &Location,
    region: &str,
    fields: &str,
) -> Result<BTreeSet<String>, Problem> {
    compute.zones(&location.project, region).await?.ok_or_else(|| {
        let message = format!("Google Cloud knows no region {region} in project {}. Check {fields}.", location.project);
        Problem::new(Reason::UnknownRegion, message)
    })
}
