//! Deleting a cluster is planning towards the empty graph.

use std::collections::BTreeMap;

use plimsoll_crds::{GCPClusterSpec, Scheme};
use plimsoll_engine::{ResourceId, Wanted};

use super::sharing::{NetworkUse, Sharing};
use super::{Holder, Location, Neighbour, Survey, ownership};
use crate::body::Json;
use crate::kinds::Router;
use crate::{Graphs, Id, Kind, Link, Mark, Problem, Progress, bodies};

#[derive(Debug)]
pub struct Teardown {
    pub graphs: Graphs,
    /// Shared resources that stay, and who holds each.
    pub kept: BTreeMap<Id, Vec<Holder>>,
    /// A user with an operation running on it, which may be its deletion.
    pub busy_user: Option<Id>,
    /// Set if a refusal to delete the network would not show that its user is foreign.
    pub outage: Option<Problem>,
}

impl Teardown {
    pub fn build(
        spec: &GCPClusterSpec,
        location: &Location,
        mark: &Mark,
        survey: &Survey,
        neighbours: &[Neighbour],
    ) -> Self {
        let release = Sharing { location, mark, survey, neighbours }.on_deletion(&NetworkUse::of(location, spec));
        // Naming an address keeps it, even one that we reserved.
        let mut named = location.named_nat_addresses(spec);
        named.extend(Scheme::ALL.into_iter().filter_map(|scheme| location.named_address(spec, scheme)));
        named.extend(location.named_ipv6_address(spec));
        // A NAT's address goes with its router, whichever cluster reserved it.
        let nat_address = location.nat_address().name.clone();
        let stays_in_use = |address: &Id| {
            let mut routers = survey.resources.iter().filter(|(id, _)| id.kind == Kind::Router);
            routers.any(|(id, router)| !release.released.contains(id) && id.references(router).contains(address))
        };
        let mut observed = ownership::observed(survey, mark, &Wanted::default(), |id, body| {
            if id.kind.is_shared() {
                release.released.contains(id)
            } else if id.kind == Kind::Address && id.name == nat_address && !location.is_shared_vpc() {
                Mark::on(body).is_some() && !stays_in_use(id) && !named.contains(id)
            } else {
                mark.is_on(body) && !named.contains(id)
            }
        });

        // A name must not lead to an IP that someone else may get.
        let addresses: Vec<Id> =
            observed.ours().map(|(id, _)| id.clone()).filter(|id| id.kind == Kind::Address).collect();
        for (_, records) in observed.resources.iter_mut().filter(|(id, _)| id.kind == Kind::DnsRecords) {
            records.holds.extend(addresses.iter().cloned());
        }

        // A subnet may have a user that no list shows. Its refusal to go then saves that user's NAT. Only a NAT that
        // names the subnet has to go first.
        let routers: Vec<&Id> = release.released.iter().filter(|id| id.kind == Kind::Router).collect();
        for (id, subnet) in observed.resources.iter_mut().filter(|(id, _)| id.kind == Kind::Subnet) {
            let can_wait = |router: &&Id| {
                router.scope == id.scope && survey.get(router).is_none_or(|body| !router.references(body).contains(id))
            };
            subnet.holds.extend(routers.iter().copied().filter(can_wait).cloned());
        }

        let busy_user = release.kept.values().flatten().find_map(|holder| match holder {
            Holder::Resource(id) if survey.unfinished.has(id) => Some(id.clone()),
            _ => None,
        });
        Self { graphs: Graphs::removing(observed), kept: release.kept, busy_user, outage: survey.outage() }
    }

    /// The graphs that put back the routers which `progress` deleted. An auto-mode network has no subnet of ours to
    /// delete first, so only its own refusal, after the routers have gone, reveals a user that no list shows.
    pub fn restoration(&self, progress: &Progress) -> Graphs {
        let mut graphs = Graphs::default();
        let routers = self.graphs.observed.ours().filter(|(id, _)| id.kind == Kind::Router);
        for (id, found) in routers.filter(|(id, _)| !progress.resources.contains_key(id)) {
            // Copied as JSON, so that each NAT comes back exactly as it was, unless its address went with it.
            let body = Router::TYPE.names().filter_map(|field| Some((field, found.body.get(field)?.clone()))).collect();
            graphs.wanted.manage(id.clone(), body);
            let has_gone =
                |used: &Id| self.graphs.observed.body(used).is_some() && !progress.resources.contains_key(used);
            if id.references(&found.body).iter().any(|used| used.kind == Kind::Address && has_gone(used)) {
                bodies::edit(&mut graphs.wanted, id, |router: &mut Router| {
                    for nat in router
                        .nats
                        .iter_mut()
                        .filter(|nat| nat.nat_ips.iter().filter_map(Link::id).any(|id| has_gone(&id)))
                    {
                        (nat.nat_ip_allocate_option, nat.nat_ips) = ("AUTO_ONLY".into(), Vec::new());
                    }
                });
            }
        }
        graphs
    }
}
