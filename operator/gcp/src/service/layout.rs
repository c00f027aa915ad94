//! The ids of a Service's resources, in GKE's form: `k8s2-[ROLE-]CLUSTER-NAMESPACE-NAME-HASH`.
//!
//! Only the endpoint groups are common to both sides. All else has the side in its role, so that one side can be built
//! while the other still serves. What serves IPv6 alone has `v6` in its role too.

use aws_lc_rs::digest::{SHA256, digest};
use plimsoll_service::{IpFamily, Protocol, Side};

use super::predecessor::Predecessor;
use super::site::Site;
use crate::kinds::ForwardingRule;
use crate::{Id, Kind, Mark, OwnerKind, Scope};

/// What a name without a role has left for the Service's namespace and name.
const ROOM: usize = 39;
/// The namespace and the name in the mark of what Services share.
const EVERY: &str = "*";

#[derive(Clone, Debug)]
pub struct Layout<'a> {
    pub site: &'a Site,
    pub mark: Mark,
    pub(super) shared_mark: Mark,
    pub(super) predecessor: Option<Predecessor>,
    cluster_hash: String,
    service_hash: String,
}

impl<'a> Layout<'a> {
    pub fn new(site: &'a Site, namespace: &str, name: &str) -> Self {
        let cluster_hash = short_hash(&site.cluster_id);
        let service_hash = short_hash(&format!("{cluster_hash};{namespace};{name}"));
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        let mark = Mark { kind: OwnerKind::Service, namespace, name, owner_id: site.cluster_id.clone() };
        let shared_mark = Mark { namespace: EVERY.into(), name: EVERY.into(), ..mark.clone() };
        Self { site, mark, shared_mark, predecessor: None, cluster_hash, service_hash }
    }

    /// The same for a Service that may be in the middle of an adoption.
    #[must_use]
    pub fn after(self, predecessor: Option<Predecessor>) -> Self {
        Self { predecessor, ..self }
    }

    /// The layout of no Service, which has only what they share.
    pub fn of_cluster(site: &'a Site) -> Self {
        Self::new(site, "", "")
    }

    /// The health check of all `Cluster` Services, and its firewall rule. GKE's have other names, as it may run too.
    pub fn shared(&self) -> [Id; 2] {
        let name = format!("k8s2-shared-{}-hc", self.cluster_hash);
        [self.site.regional(Kind::HealthCheck, &name), self.site.firewall_id(name)]
    }

    /// Matches the names of every Service's resources in this cluster.
    pub(super) fn cluster_pattern(site: &Site) -> String {
        format!("k8s2-.*{}-.*", short_hash(&site.cluster_id))
    }

    /// Whether a resource of the cluster with this id could have the name.
    pub(crate) fn is_name_in(cluster_id: &str, name: &str) -> bool {
        name.starts_with("k8s2-") && name.contains(&format!("-{}-", short_hash(cluster_id)))
    }

    pub(super) fn could_name(&self, id: &Id) -> bool {
        id.name.starts_with("k8s2-") && id.name.ends_with(&self.service_hash)
    }

    /// Whether the rule leads to a backend service of this Service.
    pub(super) fn is_behind(&self, rule: &ForwardingRule) -> bool {
        rule.backend_service.id().is_some_and(|service| self.could_name(&service))
    }

    /// The group for the VMs in the subnet of `--subnet`.
    pub(super) fn group(&self, zone: &str) -> Id {
        Id::new(Kind::EndpointGroup, &self.site.project, Scope::Zone(zone.to_owned()), self.name(""))
    }

    /// A group holds the VMs of only one subnet.
    pub(super) fn further_group(&self, zone: &str, subnet: &Id) -> Id {
        let name = self.name(&format!("{}-", short_hash(&subnet.name)));
        Id::new(Kind::EndpointGroup, &self.site.project, Scope::Zone(zone.to_owned()), name)
    }

    pub(super) fn is_further_group(&self, id: &Id) -> bool {
        id.kind == Kind::EndpointGroup && self.could_name(id) && id.name != self.name("")
    }

    pub(super) fn health_check(&self, side: Side) -> Id {
        self.site.regional(Kind::HealthCheck, self.name_on(side, ""))
    }

    /// There are two, so that a new IP is reserved before the old one is given up.
    pub(super) fn addresses(&self, side: Side, family: IpFamily) -> [Id; 2] {
        ["", "b-"].map(|role| self.site.regional(Kind::Address, self.name_in(side, family, role)))
    }

    /// One for each protocol and one for both, since the protocol cannot change under a forwarding rule.
    pub(super) fn backend_service(&self, side: Side, protocol: Option<Protocol>) -> Id {
        self.site.regional(Kind::BackendService, self.name_on(side, role_of(protocol)))
    }

    /// Only an external IPv4 address has a rule for each protocol.
    pub(super) fn rule(&self, side: Side, family: IpFamily, protocol: Protocol) -> Id {
        let role = if (side, family) == (Side::External, IpFamily::IPv4) { role_of(Some(protocol)) } else { "" };
        self.site.regional(Kind::ForwardingRule, self.name_in(side, family, role))
    }

    /// A firewall rule holds the ranges of only one family.
    pub(super) fn client_firewall(&self, side: Side, family: IpFamily) -> Id {
        self.site.firewall_id(self.name_in(side, family, ""))
    }

    pub(super) fn probe_firewall(&self, side: Side, family: IpFamily) -> Id {
        self.site.firewall_id(self.name_in(side, family, "hc-"))
    }

    /// The resources that decide which clients get in. An internal forwarding rule does so by its global access.
    pub(super) fn access_rules(&self) -> impl Iterator<Item = (Side, Id)> {
        let own = IpFamily::BOTH.into_iter().flat_map(|family| {
            let firewalls = [Side::Internal, Side::External].map(|side| (side, self.client_firewall(side, family)));
            firewalls.into_iter().chain([(Side::Internal, self.rule(Side::Internal, family, Protocol::Tcp))])
        });
        // Their side is not known, and an adoption never changes it.
        let old = self.predecessor.iter();
        let old = old.flat_map(|it| [it.client_firewall(self.site), it.regional(self.site, Kind::ForwardingRule)]);
        own.chain(old.map(|id| (Side::Internal, id)))
    }

    /// All that a side can have for one family alone.
    pub(super) fn ids_in(&self, side: Side, family: IpFamily) -> impl Iterator<Item = Id> + use<> {
        let rules = [Protocol::Tcp, Protocol::Udp].map(|protocol| self.rule(side, family, protocol));
        let firewalls = [self.client_firewall(side, family), self.probe_firewall(side, family)];
        [rules, self.addresses(side, family), firewalls].into_iter().flatten()
    }

    /// All that a side can have, apart from the endpoint groups.
    pub(super) fn ids_on(&self, side: Side) -> impl Iterator<Item = Id> {
        let services = [Some(Protocol::Tcp), Some(Protocol::Udp), None].map(|p| self.backend_service(side, p));
        let per_family = IpFamily::BOTH.map(|family| self.ids_in(side, family));
        per_family.into_iter().flatten().chain(services).chain([self.health_check(side)])
    }

    fn name_in(&self, side: Side, family: IpFamily, role: &str) -> String {
        self.name_on(side, &format!("{}{role}", if family == IpFamily::IPv6 { "v6-" } else { "" }))
    }

    fn name_on(&self, side: Side, role: &str) -> String {
        self.name(&format!("{}-{role}", if side == Side::Internal { "int" } else { "ext" }))
    }

    fn name(&self, role: &str) -> String {
        let [namespace, name] = shortened([&self.mark.namespace, &self.mark.name], ROOM - role.len());
        format!("k8s2-{role}{}-{namespace}-{name}-{}", self.cluster_hash, self.service_hash)
    }
}

fn role_of(protocol: Option<Protocol>) -> &'static str {
    match protocol {
        Some(Protocol::Tcp) => "tcp-",
        Some(Protocol::Udp) => "udp-",
        None => "l3-",
    }
}

fn short_hash(text: &str) -> String {
    let hash = digest(&SHA256, text.as_bytes());
    hash.as_ref().iter().take(8).filter_map(|byte| char::from_digit(u32::from(byte % 36), 36)).collect()
}

/// Cuts both parts in proportion until they fit `room` together.
fn shortened(parts: [&str; 2], room: usize) -> [String; 2] {
    let total = parts[0].len() + parts[1].len();
    if total <= room {
        return parts.map(str::to_owned);
    }
    let kept = parts.map(|part| part.len().saturating_sub(part.len() * (total - room) / total + 1));
    let spare = room.saturating_sub(kept[0] + kept[1]);
    [0, 1].map(|index| parts[index].chars().take(kept[index] + usize::from(index < spare)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::is_legal;
    use crate::service::site::tests::site;

    /// Resources are found again by these names, so they must never change.
    #[test]
    fn names_are_stable_and_groups_have_gkes() {
        let site = site();
        let layout = Layout::new(&site, "namespace", "name");
        assert_eq!(layout.group("z").name, "k8s2-7kpbhpki-namespace-name-956p2p7x");
        assert_eq!(layout.shared().map(|id| id.name.clone()), ["k8s2-shared-7kpbhpki-hc"; 2]);
        assert_eq!(
            IpFamily::BOTH.map(|family| layout.rule(Side::External, family, Protocol::Udp).name.clone()),
            ["k8s2-ext-udp-7kpbhpki-namespace-name-956p2p7x", "k8s2-ext-v6-7kpbhpki-namespace-name-956p2p7x"]
        );
        let further = layout.further_group("z", &site.subnet_id("kubesystem-uid1"));
        assert_eq!(further.name, "k8s2-7kpbhpki-7kpbhpki-namespace-name-956p2p7x");
    }

    #[test]
    fn names_of_any_length_are_legal_and_keep_their_hash() {
        let site = site();
        for (namespace, name) in (1..=63).flat_map(|a| [1, 20, 63].map(|b| ("1".repeat(a), "n".repeat(b)))) {
            let layout = Layout::new(&site, &namespace, &name);
            for id in layout
                .ids_on(Side::External)
                .chain([layout.group("z"), layout.further_group("z", &site.subnet_id("s"))])
            {
                assert!(is_legal(&id.name) && layout.could_name(&id), "{id}");
            }
        }
    }
}
