//! Where only our default differs from CAPG's, an adopted load balancer keeps CAPG's until the spec asks for more.

use std::collections::BTreeSet;

use plimsoll_crds::Scheme;
use plimsoll_engine::Wanted;

use super::capg::api_port;
use crate::cluster::firewall::BuiltIn;
use crate::cluster::ports::MACHINE_CONFIG_PORT;
use crate::cluster::{Settings, Survey};
use crate::kinds::backend_service::Backend;
use crate::kinds::{Address, BackendService, Body, ForwardingRule};
use crate::{Bodies, Id, Kind, Problem, Reason, bodies};

pub(in crate::cluster) fn keep_capgs_defaults(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) {
    // A group can serve several backend services only in one mode.
    let has_one_service = wanted.ids().filter(|id| id.kind == Kind::BackendService).count() == 1;
    for &scheme in settings.schemes {
        let Some((id, found)) = adopted_part::<BackendService>(settings, survey, scheme) else { continue };
        let planned = survey.get(&id).and_then(|json| wanted.body_over(&id, json)).unwrap_or_default();
        let has_same_groups = groups(&found) == groups(&BackendService::from_json(&planned));
        bodies::edit(wanted, &id, |body: &mut BackendService| {
            if !settings.sets_draining {
                body.connection_draining = found.connection_draining;
            }
            if has_one_service && has_same_groups && found.backends.iter().all(Backend::balances_by_utilization) {
                body.backends = found.backends;
            }
        });
    }

    if let Some((id, mut found)) = rule_on_capgs_port(settings, survey) {
        found.ports.retain(|port| settings.has_machine_config_port() || port.parse() != Ok(MACHINE_CONFIG_PORT));
        bodies::edit(wanted, &id, |body: &mut ForwardingRule| body.ports = found.ports);
    }

    // Whoever reaches CAPG's internal load balancer today has a firewall rule already.
    let clients = BuiltIn::ApiClients.id(&settings.layout);
    let is_asked_for = !settings.internal.allowed_source_ranges.is_empty();
    let is_ours = survey.bears(&clients, &settings.mark);
    if adopted_part::<Address>(settings, survey, Scheme::Internal).is_some() && !is_asked_for && !is_ours {
        wanted.forget(&clients);
    }
}

/// The port on which the internal load balancer is to offer the API.
pub(in crate::cluster) fn internal_port(settings: &Settings, survey: &Survey) -> u16 {
    rule_on_capgs_port(settings, survey).and_then(|(_, rule)| api_port(&rule)).unwrap_or(settings.passthrough_port)
}

/// A group that someone else's backend service uses in `UTILIZATION` mode can serve ours in no other.
pub(in crate::cluster) fn keep_a_shared_mode(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    our_groups: &BTreeSet<Id>,
) -> Result<(), Problem> {
    let binds_us = |backend: &Backend| {
        backend.balances_by_utilization() && backend.group.id().is_some_and(|group| our_groups.contains(&group))
    };
    let foreign = survey.all::<BackendService>().find(|(id, service)| {
        !settings.mark.is_on(service) && !wanted.contains(id) && service.backends.iter().any(binds_us)
    });
    let Some((foreign, _)) = foreign else { return Ok(()) };
    if settings.has_load_balancer(Scheme::Internal) || !settings.ports.is_empty() {
        let message = format!(
            "{foreign} uses the cluster's instance groups in UTILIZATION mode, and an internal load balancer or an \
             additional port needs them in CONNECTION mode. Take the groups out of it, or undo the edit."
        );
        return Err(Problem::new(Reason::ResourceInUse, message));
    }
    let id = settings.layout.balancer_id(Scheme::External, Kind::BackendService);
    let found = survey.read::<BackendService>(&id).unwrap_or_default().backends;
    bodies::edit(wanted, &id, |body: &mut BackendService| {
        for backend in &mut body.backends {
            let present = found.iter().find(|other| other.group == backend.group).cloned();
            *backend = present.unwrap_or_else(|| Backend::new(backend.group.clone(), Backend::UTILIZATION));
        }
    });
    Ok(())
}

/// CAPG's internal rule has the external one's port, and ours has the backend port.
fn rule_on_capgs_port(settings: &Settings, survey: &Survey) -> Option<(Id, ForwardingRule)> {
    adopted_part::<ForwardingRule>(settings, survey, Scheme::Internal).filter(|(_, rule)| {
        settings.network.load_balancer_backend_port.is_none()
            && api_port(rule) == settings.frontend.as_ref().map(|frontend| frontend.port)
    })
}

fn adopted_part<T: Body>(settings: &Settings, survey: &Survey, scheme: Scheme) -> Option<(Id, T)> {
    let id = settings.layout.balancer_id(scheme, T::KIND);
    survey.get(&id).filter(|found| settings.record.adopted.covers(&id, found))?;
    survey.read(&id).map(|found| (id, found))
}

fn groups(service: &BackendService) -> BTreeSet<Option<Id>> {
    service.backends.iter().map(|backend| backend.group.id()).collect()
}
