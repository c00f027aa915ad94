//! What a takeover adopts, and the record with which the cluster goes on.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use plimsoll_crds::{ApiEndpoint, Scheme};

use super::capg::{CapgCluster, api_port};
use super::evidence;
use crate::cluster::{Endpoint, Record, Settings, Survey};
use crate::kinds::ForwardingRule;
use crate::{Adopted, Bodies, Id, Kind, Mark, Problem, Reason, Scope, names};

const CAPG_BACKEND_PORT: i32 = 6443;

/// The user's word on a takeover.
#[derive(Clone, Copy, Debug)]
pub enum Approval<'a> {
    Given,
    /// With the command that gives it.
    Pending(&'a str),
}

impl CapgCluster<'_> {
    /// The record with which this cluster goes on as one of ours. `survey` is one for a teardown.
    pub fn take_over(
        &self,
        mark: &Mark,
        survey: &Survey,
        others: &[CapgCluster<'_>],
        approval: Approval<'_>,
    ) -> Result<Record, Problem> {
        let named = evidence::named(self, survey);
        survey.unfinished.check_idle(&named)?;
        named.iter().filter_map(|id| survey.get(id)).try_for_each(|body| mark.check_is_first_of_its_name(body))?;
        let mut claims = self.claims(survey);
        let mut unproven = evidence::unproven(self, survey, &claims);
        if let Approval::Given = approval {
            claims.append(&mut unproven);
        }
        for other in others.iter().filter(|other| self.is_near(other)) {
            let theirs = other.claims(survey);
            if let Some(id) = theirs.intersection(&claims).next() {
                return Err(crate::contested(id, mark.kind, &other.object.metadata));
            }
            unproven.retain(|id| !theirs.contains(id));
        }
        // A claim is made once, so what it left out could never be adopted, or deleted with the cluster.
        if let (Approval::Pending(command), false) = (approval, unproven.is_empty()) {
            return Err(ask_about(&unproven, survey, command));
        }
        if claims.is_empty() {
            return Ok(Record::default());
        }

        let rule = |scheme| {
            let id = self.layout.balancer_id(scheme, Kind::ForwardingRule);
            survey.read::<ForwardingRule>(&id).filter(|_| claims.contains(&id))
        };
        let endpoint = Scheme::ALL.into_iter().find_map(|s| self.endpoint_at(s, &rule(s)?));
        let endpoint = endpoint.or_else(|| self.endpoint_without_a_rule(survey, &claims));
        // CAPG writes the endpoint as soon as one side listens, which does not make a cluster provisioned.
        let has_all_sides =
            Settings::schemes(&self.object.spec).is_ok_and(|all| all.iter().all(|s| rule(*s).is_some()));
        let endpoint = endpoint.filter(|endpoint| has_all_sides || self.was_provisioned_at(endpoint));
        let mut adopted = Adopted::of(claims.iter().filter_map(|id| Some((id, survey.get(id)?))));
        let backend_port = self.object.spec.network.as_ref().and_then(|network| network.load_balancer_backend_port);
        // CAPG publishes a passthrough on port 443 unless told otherwise, whatever the backend port.
        adopted.internal_port = (endpoint.as_ref())
            .filter(|endpoint| endpoint.side == Scheme::Internal)
            .map(|endpoint| endpoint.port)
            .filter(|port| i32::from(*port) != backend_port.unwrap_or(CAPG_BACKEND_PORT));
        Ok(Record { location: Some(self.layout.location.clone()), endpoint, adopted, ..Record::default() })
    }

    /// Those of the `listed` resources that a takeover could have found, and that none of the `others` claims. One that
    /// has gone passes, since nothing can take its unique id. `survey` is one for a teardown, with nothing adopted,
    /// that also has whatever exists of [`Self::unseen`].
    pub fn verify(&self, listed: &Adopted, survey: &Survey, others: &[CapgCluster<'_>]) -> Adopted {
        let proven = evidence::proven(self, survey);
        let near = others.iter().filter(|other| self.is_near(other));
        let contested: BTreeSet<Id> = near.flat_map(|other| other.claims(survey)).collect();
        let named = evidence::named(self, survey);
        listed.filtered(|id| match survey.get(id) {
            Some(body) if listed.covers(id, body) => {
                evidence::could_be_proven(self, survey, &proven, id) && !contested.contains(id)
            }
            Some(_) => true,
            None => named.contains(id) || self.is_in_scope(id, survey),
        })
    }

    /// The `listed` resources of the cluster's own project and region that the survey has not looked at.
    pub fn unseen(&self, listed: &Adopted, survey: &Survey) -> Vec<Id> {
        listed.ids().filter(|id| survey.get(id).is_none() && self.is_in_scope(id, survey)).collect()
    }

    fn is_in_scope(&self, id: &Id, survey: &Survey) -> bool {
        let location = &self.layout.location;
        let is_nearby = match &id.scope {
            Scope::Global => matches!(id.kind, Kind::Firewall | Kind::Network),
            Scope::Region(region) => {
                *region == location.region && (id.kind == Kind::Subnet || evidence::INTERNAL_KINDS.contains(&id.kind))
            }
            Scope::Zone(zone) => id.kind == Kind::Group && survey.zones.contains(zone),
        };
        id.project == location.project && is_nearby && names::is_legal(&id.name)
    }

    /// Each of CAPG's names and marks starts with the cluster's, so few others need a closer look.
    pub fn is_near(&self, other: &CapgCluster<'_>) -> bool {
        let (ours, theirs) = (&self.layout, &other.layout);
        ours.location.project == theirs.location.project
            && (ours.cluster.starts_with(&theirs.cluster) || theirs.cluster.starts_with(&ours.cluster))
    }

    /// Cluster API copies the endpoint to the Cluster only once the infrastructure is ready.
    fn was_provisioned_at(&self, endpoint: &Endpoint) -> bool {
        self.object.status.as_ref().is_some_and(|status| status.ready)
            || self.advertised.as_ref().is_some_and(|its| its.host == endpoint.address.to_string())
    }

    fn claims(&self, survey: &Survey) -> BTreeSet<Id> {
        match &self.adopted {
            Some(adopted) => adopted.ids().filter(|id| survey.get(id).is_some_and(|b| adopted.covers(id, b))).collect(),
            None => evidence::proven(self, survey),
        }
    }

    fn published_ip(&self) -> Option<Ipv4Addr> {
        self.object.spec.control_plane_endpoint.as_ref()?.host.parse().ok()
    }

    /// The endpoint, if this rule serves it. A manifest may have blanked the spec's copy, or put a DNS name there.
    fn endpoint_at(&self, side: Scheme, rule: &ForwardingRule) -> Option<Endpoint> {
        let given = self.given_port().filter(|port| rule.listens_on(*port));
        self.endpoint(side, rule.ip()?, given.or_else(|| api_port(rule)))
    }

    fn endpoint_without_a_rule(&self, survey: &Survey, claims: &BTreeSet<Id>) -> Option<Endpoint> {
        Scheme::ALL.into_iter().find_map(|side| {
            let address = claims.get(&self.layout.balancer_id(side, Kind::Address))?;
            let ip = survey.ip_of(address).filter(|ip| self.is_known_by(&ip.to_string()))?;
            self.endpoint(side, ip, self.advertised.as_ref().filter(|its| its.host == ip.to_string()).and_then(port_of))
        })
    }

    fn given_port(&self) -> Option<u16> {
        self.object.spec.control_plane_endpoint.as_ref().and_then(port_of)
    }

    /// The port `in_use` comes before the spec's, which CAPG rewrites from `apiServerPort` without changing the rule.
    fn endpoint(&self, side: Scheme, address: Ipv4Addr, in_use: Option<u16>) -> Option<Endpoint> {
        let given = self.object.spec.control_plane_endpoint.clone().unwrap_or_default();
        let port = in_use.or_else(|| self.given_port())?;
        let host = if given.host.is_empty() { address.to_string() } else { given.host };
        let regional = self.layout.regional.filter(|_| side == Scheme::External);
        self.published_ip().is_none_or(|ip| ip == address).then_some(Endpoint { side, host, port, address, regional })
    }
}

fn ask_about(unproven: &BTreeSet<Id>, survey: &Survey, command: &str) -> Problem {
    let names = unproven.iter().map(Id::to_string).collect::<Vec<_>>().join(", ");
    let ip = unproven.iter().find_map(|id| id.ips(survey.get(id)?).next());
    let or_host =
        ip.as_ref().map(|(ip, _)| format!(", or set spec.controlPlaneEndpoint.host to {ip}")).unwrap_or_default();
    let message = format!(
        "Some resources have CAPG's names, but neither the status nor an endpoint shows that they are this cluster's, so \
         nothing is adopted, changed or deleted. If they are, run `{command}`{or_host}. If not, delete this object and \
         remove its finalizer. They are: {names}"
    );
    Problem::new(if ip.is_some() { Reason::ProvisionedByCapg } else { Reason::AwaitingApproval }, message)
}

fn port_of(endpoint: &ApiEndpoint) -> Option<u16> {
    u16::try_from(endpoint.port).ok().filter(|port| *port != 0)
}
