//! Which Services are ours, and what a pass knows of each.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::jiff::Timestamp;
use plimsoll_service::ReadyPods;

use super::access::Access;
use super::annotations::Annotations;
use super::names::{Family, Stem};
use super::records::{RECORDS, Records};
use super::settings::{Settings, prefers_dual_stack};
use crate::{Problem, Site};

pub const CLASS: &str = "plimsoll.dev/azure";
pub const FINALIZER: &str = "plimsoll.dev/azure-load-balancer";
pub const UPSTREAM_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    OwnClass,
    /// In place of cloud-provider-azure's service controller.
    AlsoClassless,
}

impl Scope {
    /// Whether passes look after the Service.
    pub fn attends(self, service: &Service) -> bool {
        has_finalizer(service, FINALIZER) || self.inherits(service) || self.serves(service)
    }

    /// A classless Service that was taken on stays ours, whatever the flags become.
    pub fn serves(self, service: &Service) -> bool {
        let is_ours = match class(service) {
            Some(class) => class == CLASS,
            None => self == Self::AlsoClassless || has_finalizer(service, FINALIZER),
        };
        let wants_one = service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer"));
        is_ours && wants_one && service.metadata.deletion_timestamp.is_none()
    }

    /// Whether it bears the finalizer of the controller that we replace, which no one else would remove.
    pub fn inherits(self, service: &Service) -> bool {
        self == Self::AlsoClassless && class(service).is_none() && has_finalizer(service, UPSTREAM_FINALIZER)
    }
}

fn class(service: &Service) -> Option<&str> {
    service.spec.as_ref()?.load_balancer_class.as_deref()
}

/// The addresses in its status.
pub(super) fn published(service: &Service) -> Vec<IpAddr> {
    let ingress = service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
    ingress.into_iter().flatten().filter_map(|entry| entry.ip.as_ref()?.parse().ok()).collect()
}

pub(super) fn has_finalizer(service: &Service, finalizer: &str) -> bool {
    service.metadata.finalizers.iter().flatten().any(|held| held == finalizer)
}

/// A number that moves with a user's edits, and not with ours. A Service has no generation.
pub fn revision(service: &Service) -> u64 {
    let annotations = service.metadata.annotations.iter().flatten().filter(|(key, _)| !RECORDS.contains(&key.as_str()));
    let mut hasher = DefaultHasher::new();
    (&service.metadata.uid, service.metadata.deletion_timestamp.is_some()).hash(&mut hasher);
    (serde_json::to_string(&service.spec).ok(), annotations.collect::<Vec<_>>()).hash(&mut hasher);
    hasher.finish()
}

/// A Service with a share in the cluster's load balancers.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub stem: Stem,
    /// `namespace/name`.
    pub title: String,
    pub(super) uid: String,
    pub(super) created: Option<Timestamp>,
    /// Only one without a class can have been served by cloud-provider-azure.
    pub(super) has_class: bool,
    pub(super) revision: u64,
    pub(super) deleted: Option<Timestamp>,
    pub(super) intent: Intent,
    pub(super) access: Access,
    pub(super) families: Vec<Family>,
    prefers_dual_stack: bool,
    pub(super) node_ports: Vec<u16>,
    /// The addresses in its status.
    pub(super) published: Vec<IpAddr>,
    pub(super) pods: ReadyPods,
    pub(super) records: Records,
    /// Whether its status says that Azure could not find something.
    pub(super) lacks_a_resource: bool,
}

#[derive(Clone, Debug)]
pub enum Intent {
    Serve(Box<Settings>),
    /// It keeps what it has, as far as its spec allows.
    Refuse(Problem),
    /// The same, until the next pass.
    Wait,
    /// It keeps exactly what it has.
    Stay,
    Leave,
}

impl Tenant {
    pub fn of(service: &Service, slices: &[&EndpointSlice], site: &Site, scope: Scope) -> Self {
        let metadata = &service.metadata;
        let uid = metadata.uid.clone().unwrap_or_default();
        let named = service.spec.iter().flat_map(|spec| spec.ip_families.iter().flatten());
        let mut families: Vec<Family> = named.map(|name| Family::named(name)).collect();
        if families.is_empty() {
            families.push(Family::V4);
        }
        let annotations = Annotations::of(service);
        let (mut access, doubt) = Access::read(service, &annotations, site);
        let intent = if scope.serves(service) {
            let settings = doubt.map_or_else(|| Settings::of(service, annotations, &access, &families, site), Err);
            settings.map_or_else(Intent::Refuse, |settings| Intent::Serve(settings.into()))
        } else {
            access.close();
            Intent::Leave
        };
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let mut conditions = service.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let of_its_family = slices.iter().copied().filter(|slice| slice.address_type == families[0].to_string());
        let title = [&metadata.namespace, &metadata.name].map(|part| part.as_deref().unwrap_or_default()).join("/");
        Self {
            stem: Stem::of_uid(&uid),
            title,
            uid,
            created: metadata.creation_timestamp.as_ref().map(|time| time.0),
            has_class: class(service).is_some(),
            revision: revision(service),
            deleted: metadata.deletion_timestamp.as_ref().map(|time| time.0),
            intent,
            access,
            published: published(service),
            pods: ReadyPods::in_slices(of_its_family),
            families,
            prefers_dual_stack: service.spec.as_ref().is_some_and(prefers_dual_stack),
            node_ports: ports.filter_map(|port| port.node_port?.try_into().ok()).collect(),
            records: Records::of(service, site),
            lacks_a_resource: conditions.any(|condition| condition.reason == "ResourceNotFound"),
        }
    }

    /// Builds nothing for the Service in this pass, as when its finalizer could not be saved.
    pub fn postpone(&mut self) {
        self.intent = Intent::Wait;
    }

    /// Changes nothing at all for the Service, so that a plan is about the others alone.
    pub fn hold_still(&mut self) {
        self.intent = Intent::Stay;
    }

    /// With `PreferDualStack`, gives up a family that no backend has, unless the Service has an address of it.
    pub(super) fn prefer_families(&mut self, of_backends: &[Family]) {
        let is_served = |family: &Family| {
            of_backends.contains(family) || self.published.iter().any(|ip| Family::of(*ip) == *family)
        };
        let (served, idle): (Vec<Family>, Vec<Family>) = self.families.iter().copied().partition(is_served);
        if let (true, [_], [idle]) = (self.prefers_dual_stack, served.as_slice(), idle.as_slice()) {
            self.families = served;
            if let Intent::Serve(settings) = &mut self.intent {
                settings.remarks.push(format!("The Service prefers dual stack, but its backends cannot serve {idle}."));
            }
        }
    }

    pub(super) fn settings(&self) -> Option<&Settings> {
        if let Intent::Serve(settings) = &self.intent { Some(settings) } else { None }
    }

    pub(super) fn is_leaving(&self) -> bool {
        matches!(self.intent, Intent::Leave)
    }
}
