//! Picks what concerns one cluster out of a project's lists, by look-ups alone.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use plimsoll_engine::ResourceId;
use serde_json::Value;

use crate::cluster::sharing::NetworkUse;
use crate::cluster::{Location, Survey};
use crate::compute::{Listed, Listing};
use crate::kinds::Address;
use crate::{Adopted, Id, Kind, Mark};

/// One user keeps a network or subnet from being deleted. The others are in case a list shows some that have gone. A
/// deletion takes all users of what a cluster made, so that it can name them.
pub(super) const USERS_OF_A_KIND: usize = 10;

pub(super) struct Selection<'a> {
    pub location: &'a Location,
    pub mark: &'a Mark,
    pub adopted: &'a Adopted,
    /// The ids that the spec leads to, whoever has them.
    pub named: BTreeSet<Id>,
    /// The IPs that the spec or the record asks for.
    pub ips: Vec<Ipv4Addr>,
    pub purpose: Purpose<'a>,
}

/// Says which of the shared resources may be deleted, so that their users matter.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// Our subnets that have left the spec.
    Provision,
    /// The network, our subnets, and those of other clusters that the spec counts on.
    Teardown(&'a NetworkUse),
}

impl Selection<'_> {
    pub fn pick(&self, lists: &[Arc<Listing>], survey: &mut Survey) {
        let network = self.location.network();
        for list in lists.iter().filter(|list| list.iter().next().is_some_and(|first| first.id.kind.is_shared())) {
            survey.resources.extend(list.users_of(&network).map(Listed::parsed));
        }

        let is_near = |subnet: Option<&Id>| {
            subnet.is_none_or(|subnet| self.location.is_shared_vpc() || survey.resources.contains_key(subnet))
        };
        let mut roots: Vec<Id> = self.named.iter().cloned().chain(self.adopted.ids()).collect();
        let routers = survey.resources.iter().filter(|(id, _)| id.kind == Kind::Router);
        roots.extend(routers.flat_map(|(id, router)| id.references(router)).filter(|id| id.kind == Kind::Address));
        for list in lists {
            roots.extend(self.automatic_nat_addresses(list, survey));
            roots.extend(list.marked_like(self.mark).map(|found| found.id.clone()));
            for ip in &self.ips {
                roots.extend(list.holders_of(&ip.to_string(), is_near).map(|found| found.id.clone()));
            }
        }
        survey.resources.extend(connected(lists, roots));

        for held in self.deletable(survey) {
            for list in lists {
                let users = self.some_users(list, &held, survey);
                survey.resources.extend(users);
            }
        }
    }

    /// No link leads from a router to these. Going by Google's name for them first saves parsing every address.
    fn automatic_nat_addresses(&self, list: &Listing, survey: &Survey) -> Vec<Id> {
        let region = self.location.regional();
        let addresses = list.iter().take_while(|found| found.id.kind == Kind::Address);
        let candidates = addresses.filter(|found| found.id.scope == region && found.id.name.starts_with("nat-auto-ip"));
        let is_known = |router: Id| survey.get(&router).is_some();
        let used = candidates.filter(|found| Address::from_json(&found.body()).user_ids().any(is_known));
        used.map(|found| found.id.clone()).collect()
    }

    /// Each entry is a set of resources that any user of one of them keeps from being deleted.
    fn deletable(&self, survey: &Survey) -> Vec<Vec<Id>> {
        let subnets = || survey.resources.iter().filter(|(id, _)| id.kind == Kind::Subnet);
        let may_go = |(id, subnet): &(&Id, &Value)| {
            let is_ours = self.adopted.covers(id, subnet) || self.mark.is_on(subnet);
            match self.purpose {
                Purpose::Provision => is_ours && !self.named.contains(id),
                Purpose::Teardown(network_use) => {
                    is_ours || Mark::on(subnet).is_some() && network_use.covers(id, survey)
                }
            }
        };
        let network = || subnets().map(|(id, _)| id.clone()).chain([self.location.network()]).collect();
        let singly = subnets().filter(may_go).map(|(id, _)| vec![id.clone()]);
        singly.chain(matches!(self.purpose, Purpose::Teardown(_)).then(network)).collect()
    }

    /// The VMs of our own namespace come on top, since a preview takes the cluster's machines away.
    fn some_users(&self, list: &Listing, held: &[Id], survey: &Survey) -> Vec<(Id, Value)> {
        let users = || held.iter().flat_map(|held| list.users_of(held));
        let is_in_our_namespace = |(id, vm): &(Id, Value)| {
            id.kind == Kind::Instance && Mark::on(vm).is_some_and(|its| its.namespace == self.mark.namespace)
        };
        let our_vms =
            users().take_while(|user| user.id.kind == Kind::Instance).map(Listed::parsed).filter(is_in_our_namespace);
        let new = users().filter(|user| survey.get(&user.id).is_none()).map(Listed::parsed);
        let others = new.filter(|user| !survey.is_automatic(&user.0, &user.1) && !is_in_our_namespace(user));
        let is_ours = |id: &Id| survey.get(id).is_some_and(|it| Mark::on(it).is_some() || self.adopted.covers(id, it));
        let names_all = matches!(self.purpose, Purpose::Teardown(_)) && held.last().is_some_and(is_ours);
        others.take(if names_all { usize::MAX } else { USERS_OF_A_KIND }).chain(our_vms).collect()
    }
}

/// The `roots`, and all that is tied to one by links or by an IP. A network and its parts tie nothing together.
fn connected(lists: &[Arc<Listing>], mut pending: Vec<Id>) -> BTreeMap<Id, Value> {
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if !seen.insert(id.clone()) {
            continue;
        }
        if !id.kind.is_shared() {
            pending.extend(lists.iter().flat_map(|list| list.users_of(&id)).map(|user| user.id.clone()));
        }
        let Some(body) = lists.iter().find_map(|list| list.get(&id)) else { continue };
        pending.extend(id.references(&body));
        for (ip, subnet) in id.ips(&body) {
            let holders = lists.iter().flat_map(|list| list.holders_of(&ip, |other| other == subnet.as_ref()));
            pending.extend(holders.map(|holder| holder.id.clone()));
        }
        found.insert(id, body);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::OwnerKind;
    use crate::shared_reads::Unindexed;

    const NETWORK: &str = "projects/p/global/networks/net";
    const SUBNET: &str = "projects/p/regions/r/subnetworks/nodes";

    fn mark() -> Mark {
        Mark { kind: OwnerKind::GCPCluster, namespace: "ns".into(), name: "c".into(), owner_id: "1f".into() }
    }

    /// A cluster's subnet, address and group, with others' resources that are tied to those or only look so.
    fn project() -> Vec<Arc<Listing>> {
        let (ours, elsewhere) = (mark().to_string(), "projects/p/regions/r/subnetworks/elsewhere");
        let mut all = vec![
            ("global/networks/net", json!({"description": ours})),
            ("regions/r/subnetworks/nodes", json!({"description": ours, "network": NETWORK})),
            ("regions/r/subnetworks/elsewhere", json!({"network": "projects/p/global/networks/other"})),
            ("regions/r/addresses/ours", json!({"description": ours, "address": "10.0.0.2", "subnetwork": SUBNET})),
            ("regions/r/addresses/same-ip", json!({"address": "10.0.0.2", "subnetwork": elsewhere})),
            ("regions/r/addresses/asked-for", json!({"address": "10.0.0.9", "subnetwork": SUBNET})),
            ("regions/r/forwardingRules/on-our-ip", json!({"IPAddress": "10.0.0.2", "subnetwork": SUBNET})),
            ("zones/r-a/instanceGroups/group", json!({"description": ours})),
            (
                "global/backendServices/on-our-group",
                json!({"backends": [{"group": "projects/p/zones/r-a/instanceGroups/group"}]}),
            ),
            ("global/backendServices/unrelated", json!({})),
        ];
        let rules: Vec<String> = (0..500).map(|index| format!("global/firewalls/rule-{index}")).collect();
        all.extend(rules.iter().map(|path| (path.as_str(), json!({"network": NETWORK}))));
        let mut by_kind = BTreeMap::<Kind, Vec<_>>::new();
        for (path, body) in all {
            let id = Id::parse(&format!("projects/p/{path}")).unwrap();
            by_kind.entry(id.kind).or_default().push(Unindexed::new(id, &body));
        }
        by_kind.into_values().map(|resources| Arc::new(Listing::new(resources, BTreeSet::new()))).collect()
    }

    fn location() -> Location {
        Location { project: "p".into(), region: "r".into(), network: "net".into(), network_project: "p".into() }
    }

    fn picked(purpose: Purpose<'_>) -> Vec<String> {
        let named = [NETWORK, SUBNET].into_iter().filter_map(Id::parse).collect();
        let (mut survey, ips) = (Survey::default(), vec![Ipv4Addr::new(10, 0, 0, 9)]);
        Selection { location: &location(), mark: &mark(), adopted: &Adopted::default(), named, ips, purpose }
            .pick(&project(), &mut survey);
        survey.resources.into_keys().map(|id| id.name.clone()).collect()
    }

    #[test]
    fn a_survey_holds_what_is_tied_to_the_cluster_and_nothing_else() {
        let tied = ["net", "nodes", "group", "on-our-group", "asked-for", "ours", "on-our-ip"];
        assert_eq!(picked(Purpose::Provision), tied);
    }

    #[test]
    fn a_teardown_adds_every_user_of_a_network_that_a_cluster_made() {
        let spec = serde_json::from_value(json!({"project": "p", "region": "r"})).unwrap();
        let network_use = NetworkUse::of(&location(), &spec);
        let (rules, rest): (Vec<_>, Vec<_>) =
            picked(Purpose::Teardown(&network_use)).into_iter().partition(|name| name.starts_with("rule-"));
        assert_eq!((rules.len(), rest), (500, picked(Purpose::Provision)));
    }
}
