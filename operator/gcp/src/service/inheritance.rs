//! Reads what a Service inherits from the cloud controller manager. None of it can be given a mark, so the survey
//! presents it as if it had one, and the later steps need few special cases.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Service;
use plimsoll_engine::ResourceId;
use plimsoll_service::{Protocol, Side};
use serde_json::Value;

use super::layout::Layout;
use super::predecessor::Predecessor;
use super::site::Site;
use super::survey::{Survey, present};
use crate::body::{Common, path};
use crate::ccm::{BuiltFor, ClusterId};
use crate::compute::{Compute, Error, Listing};
use crate::kinds::ForwardingRule;
use crate::{Bodies, Id, Kind, Scope};

/// The kinds that use what load balancers share.
const USERS: [Kind; 3] = [Kind::ForwardingRule, Kind::BackendService, Kind::TargetPool];
const RULE_NAMES: &str = "a[0-9a-f]+";

impl Predecessor {
    /// Follows the links of the Service's load balancer to what it shares.
    pub async fn find(compute: &Compute, site: &Site, service: &Service) -> Result<Self, Error> {
        let mut predecessor = Self::of(service);
        let own = compute.get_all(USERS.map(|kind| predecessor.regional(site, kind))).await?;
        predecessor.cluster = own.iter().flat_map(|(id, body)| id.references(body)).find_map(|used| cluster_in(&used));
        Ok(predecessor)
    }
}

impl Survey {
    /// The forwarding rule that the cloud controller manager made, wherever it leads by now.
    pub(super) fn inherited_rule<'a>(&'a self, layout: &'a Layout<'_>) -> Option<(&'a Id, ForwardingRule)> {
        self.resources.marked(&layout.mark).find(|(id, _)| BuiltFor::named(id).is_some())
    }

    /// Adds what an adoption has yet to deal with, and a forwarding rule that one has kept.
    pub(super) async fn add_inheritance(&mut self, compute: &Compute, layout: &Layout<'_>) -> Result<(), Error> {
        let Some(predecessor) = &layout.predecessor else { return self.add_kept_rule(compute, layout).await };
        for (id, body) in compute.get_all(self.readable(predecessor.parts(layout.site))).await? {
            // In a host project its administrators made the firewall rules, with any description.
            if id.kind == Kind::Firewall || BuiltFor::of(&id, &body).is_some() {
                self.inherit(id, body, layout);
            }
        }
        let Some(cluster) = &predecessor.cluster else { return Ok(()) };
        self.add_unused(compute, layout, cluster, predecessor.shared_probes(layout.site)).await
    }

    /// A backend service of ours that no IPv4 rule of ours leads to may have such a rule. Other Services cost no call.
    pub(super) async fn add_kept_rule(&mut self, compute: &Compute, layout: &Layout<'_>) -> Result<(), Error> {
        let rules = || self.resources.marked::<ForwardingRule>(&layout.mark).filter(|(_, rule)| rule.ip().is_some());
        let has_a_rule = |id: &Id| rules().any(|(_, rule)| rule.backend_service.is(id));
        let mut services = Vec::from(external_services(layout));
        services.retain(|id| self.resources.contains_key(id) && !has_a_rule(id));
        if services.is_empty() {
            return Ok(());
        }
        let name = const { path::<Common>("name") };
        let listed = compute.list_where(&layout.site.project, Kind::ForwardingRule, name, RULE_NAMES).await?;
        let users: Vec<Id> = services.iter().flat_map(|id| listed.users_of(id)).map(|rule| rule.id.clone()).collect();
        self.resources.extend(compute.get_all(users).await?);
        self.recognize_kept_rule(layout);
        Ok(())
    }

    /// Such a rule is known by where it leads, so that it needs no record.
    pub(super) fn recognize_kept_rule(&mut self, layout: &Layout<'_>) {
        let services = external_services(layout);
        for (id, body) in self.resources.iter_mut().filter(|(id, _)| id.kind == Kind::ForwardingRule) {
            if BuiltFor::of(id, body).is_some() && id.references(body).iter().any(|used| services.contains(used)) {
                present(body, layout);
            }
        }
    }

    /// Adds those of the shared resources that only this load balancer uses, or none.
    async fn add_unused(
        &mut self,
        compute: &Compute,
        layout: &Layout<'_>,
        cluster: &ClusterId,
        probes: Vec<(Id, Id)>,
    ) -> Result<(), Error> {
        let Site { project, region, .. } = layout.site;
        let lists = try_join_all(USERS.map(|kind| compute.list(project, kind))).await?;
        let listed = lists.iter().flat_map(|list| list.iter()).map(|found| found.id.clone());
        let services: Vec<Id> = listed.filter(|id| cluster_in(id).as_ref() == Some(cluster)).collect();
        let zones = compute.zones(project, region).await?.unwrap_or_default();
        let groups = zones.into_iter().map(|zone| Id::new(Kind::Group, project, Scope::Zone(zone), cluster.group()));
        let (checks, rules): (Vec<Id>, Vec<Id>) = probes.iter().cloned().unzip();

        // Each comes after its users.
        let ids: Vec<Id> = services.into_iter().chain(groups).chain(checks).chain(rules).collect();
        let (mut found, mut staying) = (compute.get_all(self.readable(ids.clone())).await?, BTreeSet::new());
        for id in ids {
            let Some(body) = found.remove(&id) else { continue };
            let is_probed = probes.iter().any(|(check, rule)| *rule == id && staying.contains(check));
            if is_probed || BuiltFor::of(&id, &body).is_none() || self.is_used(compute, layout, &lists, &id).await? {
                staying.insert(id);
            } else {
                self.inherit(id, body, layout);
            }
        }
        Ok(())
    }

    /// A list that lags may still show a user that another adoption has just removed, so a direct read decides.
    async fn is_used(
        &self,
        compute: &Compute,
        layout: &Layout<'_>,
        lists: &[Arc<Listing>],
        id: &Id,
    ) -> Result<bool, Error> {
        let users = lists.iter().flat_map(|list| list.users_of(id)).map(|user| user.id.clone());
        for user in users.filter(|user| !self.is_ours(user, layout)).collect::<Vec<_>>() {
            if compute.get(&user).await?.is_some_and(|body| user.references(&body).contains(id)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An address that the survey has already is one that the Service names. It stays the user's.
    fn inherit(&mut self, id: Id, mut body: Value, layout: &Layout<'_>) {
        present(&mut body, layout);
        self.resources.entry(id).or_insert(body);
    }

    fn readable(&self, mut ids: Vec<Id>) -> Vec<Id> {
        ids.retain(|id| !(id.kind == Kind::Firewall && self.firewalls_are_hidden));
        ids
    }
}

fn external_services(layout: &Layout<'_>) -> [Id; 2] {
    [Protocol::Tcp, Protocol::Udp].map(|protocol| layout.backend_service(Side::External, Some(protocol)))
}

fn cluster_in(id: &Id) -> Option<ClusterId> {
    if let Some(BuiltFor::Cluster(cluster)) = BuiltFor::named(id) { Some(cluster) } else { None }
}
