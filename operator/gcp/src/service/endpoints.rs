//! The VMs in a Service's endpoint groups.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Found, Owner, Wanted};
use plimsoll_service::{Host, Policy, Selection, Side};
use serde_json::json;

use super::layout::Layout;
use super::survey::Survey;
use crate::kinds::{BackendService, ForwardingRule, HealthCheck};
use crate::{Bodies, Graphs, Id, Kind};

impl Survey {
    /// The group that holds the VM, or would.
    pub(super) fn group_of(&self, layout: &Layout<'_>, host: &Host) -> Id {
        let further = self.further_subnets.get(host).map(|subnet| layout.further_group(&host.zone, subnet));
        further.unwrap_or_else(|| layout.group(&host.zone))
    }

    /// The side and the policy of the existing load balancer, whatever its Service says by now.
    pub fn current_side_and_policy(&self, layout: &Layout<'_>) -> Option<(Side, Policy)> {
        let (_, rule) = self.resources.marked::<ForwardingRule>(&layout.mark).next()?;
        let side = if rule.load_balancing_scheme == "INTERNAL" { Side::Internal } else { Side::External };
        let service: BackendService = self.resources.read(&rule.backend_service.id()?)?;
        let check: HealthCheck = self.resources.read(&service.health_checks.first()?.id()?)?;
        Some((side, Policy::probed_on(check.http_health_check?.port?)))
    }

    /// The graphs that only move the endpoints in the existing groups, and change nothing else.
    pub fn move_endpoints(&self, layout: &Layout<'_>, mut selection: Selection) -> Graphs {
        let mut wanted = Wanted::default();
        self.ours(&layout.mark).for_each(|(id, _)| wanted.borrow(id.clone()));
        selection.nodes.retain(|_, host| wanted.contains(&self.group_of(layout, host)));
        let mut graphs = Graphs { observed: self.observed(layout, &wanted), wanted };
        add(&mut graphs, layout, self, &subset(self, layout, &selection));
        graphs
    }
}

/// While a call on a group is still running, its endpoints may be about to change, so it is left alone. Other groups may
/// gain endpoints meanwhile, since a detach lasts as long as its connections drain.
pub(super) fn subset(survey: &Survey, layout: &Layout<'_>, selection: &Selection) -> BTreeSet<Host> {
    let mut subset = selection.subset(&survey.attached);
    if survey.unfinished.0.keys().any(|id| id.kind == Kind::EndpointGroup) {
        subset.retain(|host| !survey.unfinished.has(&survey.group_of(layout, host)));
        subset.extend(survey.attached.iter().cloned());
    }
    subset
}

/// The groups to have, each with its subnet. A further subnet gets one when a node in it is first attached, and keeps
/// it while it has a node in that zone.
pub(super) fn groups(
    survey: &Survey,
    layout: &Layout<'_>,
    selection: &Selection,
    subset: &BTreeSet<Host>,
) -> BTreeMap<Id, Id> {
    let first_subnet = layout.site.node_subnet();
    let zones = selection.zones().into_iter().chain(subset.iter().map(|host| host.zone.as_str()));
    let first = zones.map(|zone| (layout.group(zone), first_subnet.clone()));
    let further = selection.nodes.values().chain(subset).filter_map(|host| {
        let its_subnet = survey.further_subnets.get(host)?;
        let group = layout.further_group(&host.zone, its_subnet);
        (subset.contains(host) || survey.resources.contains_key(&group)).then(|| (group, its_subnet.clone()))
    });
    first.chain(further).collect()
}

/// Adds the endpoints of the wanted groups to both graphs, attaching before detaching. Returns what to wait for to
/// know that all are attached: a group's new endpoints go in together, so waiting for one of them is enough.
pub(super) fn add(graphs: &mut Graphs, layout: &Layout<'_>, survey: &Survey, subset: &BTreeSet<Host>) -> Vec<Id> {
    let Graphs { wanted, observed } = graphs;
    let endpoint = |host: &Host| survey.group_of(layout, host).with_member(&layout.site.instance(host));
    let new_hosts: BTreeMap<Id, &Host> =
        subset.difference(&survey.attached).map(|host| (survey.group_of(layout, host), host)).collect();
    let attaches: Vec<Id> = new_hosts.into_values().map(endpoint).collect();
    for host in subset {
        wanted.manage(endpoint(host), json!({}));
    }
    for host in &survey.attached {
        if wanted.contains(&survey.group_of(layout, host)) {
            observed.resources.insert(endpoint(host), Found::new(json!({}), Owner::Us));
        }
        if !subset.contains(host) {
            wanted.postpone(&endpoint(host), attaches.clone());
        }
    }
    attaches
}
