//! Reports on what others have to provide: firewall rules that we may not create, and NAT. Neither holds anything up.

use plimsoll_cloud::{Problem, Reason as Fault};
use plimsoll_crds::GCPCluster;
use plimsoll_gcp::Progress;
use plimsoll_gcp::cluster::{Blueprint, Settings};
use plimsoll_gcp::compute::Compute;

use crate::conditions::{self, ConditionState, Reason, Status, Type};
use crate::google::reader;
use crate::kubernetes::{Event, Handle, Object};

/// Sets both conditions. Returns why one is unknown, if another try could change that.
pub async fn check(
    handle: &mut Handle<GCPCluster>,
    compute: &Compute,
    settings: &Settings,
    blueprint: &Blueprint,
    progress: &Progress,
) -> Option<Fault> {
    let compute = &reader(compute, handle.trigger);
    let (rules, nat) = tokio::join!(rules(compute, settings, blueprint, progress), nat(compute, settings, blueprint));
    let failures = [&rules, &nat].into_iter().filter_map(|outcome| outcome.as_ref().err());
    let passing = failures.map(|problem| problem.reason).find(|reason| *reason != Fault::PermissionDenied);
    let [rules, nat] =
        [rules, nat].map(|it| it.unwrap_or_else(|problem| Some(ConditionState::of(&problem, false).unknown())));

    let was_told =
        conditions::find(handle.object.conditions(), Type::NatConfigured).is_some_and(|c| c.status == "False");
    if let Some(missing) = nat.as_ref().filter(|nat| nat.status == Status::False && !was_told) {
        handle.publish(Event::Warning(missing.reason, missing.message.clone())).await;
    }
    handle.set_condition(Type::NatConfigured, nat);
    if rules.is_some() {
        handle.set_condition(Type::FirewallRulesManaged, rules);
    }
    passing
}

/// Lists the addresses of a host project's NAT on the status. Returns why it could not, if another try could change
/// that. `NatConfigured` tells why its routers cannot be read.
pub async fn show_host_egress(
    handle: &mut Handle<GCPCluster>,
    compute: &Compute,
    settings: &Settings,
) -> kube::Result<Option<Fault>> {
    if !settings.has_unsurveyed_nat() {
        return Ok(None);
    }
    let ips = match settings.host_egress_ips(&reader(compute, handle.trigger)).await.map_err(Problem::from) {
        Ok(ips) => ips.iter().map(ToString::to_string).collect(),
        Err(problem) if problem.reason == Fault::PermissionDenied => Vec::new(),
        // The last reading is the best there is.
        Err(problem) => return Ok(Some(problem.reason)),
    };
    handle.report(|status, _| status.egress_ips = ips).await?;
    Ok(None)
}

async fn rules(
    compute: &Compute,
    settings: &Settings,
    blueprint: &Blueprint,
    progress: &Progress,
) -> Result<Option<ConditionState>, Problem> {
    if blueprint.unmanaged_rules.is_empty() {
        return Ok(None);
    }
    let missing = blueprint.missing_rules(compute, settings, &progress.resources).await.map_err(|error| {
        let Problem { reason, message } = error.into();
        let needed: Vec<String> = blueprint.unmanaged_rules.iter().map(ToString::to_string).collect();
        Problem::new(reason, format!("{message} Plimsoll does not create these rules: {}", needed.join("; ")))
    })?;
    Ok(Some(if missing.is_empty() {
        ConditionState::yes(Reason::Provided).saying("The network has the rules that Plimsoll does not create.")
    } else {
        ConditionState::no(Reason::Unmanaged).saying(format!(
            "The network lacks rules that Plimsoll does not create, and looks for at each resync. Have its \
             administrator run: {}",
            missing.join("; ")
        ))
    }))
}

async fn nat(compute: &Compute, settings: &Settings, blueprint: &Blueprint) -> Result<Option<ConditionState>, Problem> {
    if blueprint.has_own_nat {
        return Ok(None);
    }
    Ok(Some(match blueprint.without_nat(compute, settings).await? {
        None => ConditionState::yes(Reason::Provided),
        Some(id) => ConditionState::no(Reason::NoNat).saying(format!(
            "No Cloud NAT in {} serves {id} of project {}, so a VM without publicIP can neither pull images nor reach \
             a public endpoint. Add one, unless a proxy or a route is the way out. Nothing is held up.",
            settings.layout.location.region, id.project
        )),
    }))
}
