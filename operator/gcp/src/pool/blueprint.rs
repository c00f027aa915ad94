//! The graph of one pool: the template and the group of its spec, and the older ones that VMs still need.

use plimsoll_engine::{Found, Owner};
use serde_json::json;

use super::{Launch, Settings, Survey};
use crate::kinds::managed_group::{
    AllInstancesConfig, DistributionPolicy, DistributionZone, LifecyclePolicy, UpdatePolicy,
};
use crate::kinds::{InstanceTemplate, ManagedGroup};
use crate::{Graphs, Id, Kind};

/// `launch` is needed where the survey [lacks resources](Survey::lacks_resources).
pub fn build(settings: &Settings<'_>, survey: &Survey, launch: Option<&Launch>) -> Graphs {
    // Google may yet refuse the new group, and the pool then has to grow in the last one.
    let growing = survey.growing_group(settings).map(|(id, _)| id);
    let mut graphs =
        in_use(survey, |id| *id != settings.group && (survey.is_in_use(id) || growing.as_ref() == Some(id)));
    let properties = launch.map(|launch| launch.properties.clone()).unwrap_or_default();
    let template = InstanceTemplate { description: settings.mark.to_string(), properties };
    graphs.wanted.manage(settings.template.clone(), template.into());
    graphs.wanted.manage(settings.group.clone(), group(settings, survey, launch).into());
    graphs
}

/// Builds nothing, and deletes what neither a VM nor the `growing` group needs. It serves a pool through a bad edit,
/// and takes one down.
pub fn keep_in_use(survey: &Survey, growing: Option<&Id>) -> Graphs {
    in_use(survey, |id| Some(id) == growing || survey.is_in_use(id))
}

/// A whole deletion as one plan, to be shown. The controller takes it in steps, and drains each Node on the way.
pub fn teardown(survey: &Survey) -> Graphs {
    let mut graphs = observed(survey);
    for vm in survey.vms.values().filter(|vm| !vm.status.is_empty()) {
        let holds = vm.group.iter().chain(&vm.template).cloned().collect();
        graphs.observed.resources.insert(vm.id.clone(), Found { holds, ..Found::new(json!({}), Owner::Us) });
    }
    graphs
}

fn observed(survey: &Survey) -> Graphs {
    let mut graphs = Graphs::default();
    for (id, body) in &survey.resources {
        let owner = if survey.ours.contains(id) { Owner::Us } else { Owner::Other };
        graphs.observed.resources.insert(id.clone(), Found::new(body.clone(), owner));
    }
    graphs
}

fn in_use(survey: &Survey, stays: impl Fn(&Id) -> bool) -> Graphs {
    let mut graphs = observed(survey);
    let groups = survey.groups().filter(|(id, _)| stays(id));
    let groups = groups.flat_map(|(id, group)| [Some(id.clone()), group.instance_template.id()]).flatten();
    let templates = survey.vms.values().filter_map(|vm| vm.template.clone());
    // A VM that is not listed yet may be of any template.
    let in_doubt = survey.ours.iter().filter(|id| id.kind == Kind::InstanceTemplate && survey.unlisted > 0).cloned();
    for id in groups.chain(templates).chain(in_doubt).filter(|id| survey.ours.contains(id)) {
        graphs.wanted.borrow(id);
    }
    graphs
}

/// The policies keep the group from deleting, moving or recreating a VM by itself, which would drain no Node.
fn group(settings: &Settings<'_>, survey: &Survey, launch: Option<&Launch>) -> ManagedGroup {
    let project = &settings.group.project;
    let zones = launch.iter().flat_map(|launch| &launch.zones);
    // A pool that has VMs grows only as far as its roll allows.
    let is_first = survey.vms.is_empty() && survey.unlisted == 0;
    ManagedGroup {
        description: settings.mark.to_string(),
        base_instance_name: settings.group.name.clone(),
        instance_template: (&settings.template).into(),
        target_size: Some(if is_first { settings.demand.replicas.try_into().unwrap_or(0) } else { 0 }),
        distribution_policy: DistributionPolicy {
            target_shape: settings.spec.distribution_shape.unwrap_or_default().to_string().to_uppercase(),
            zones: zones.map(|zone| DistributionZone { zone: format!("projects/{project}/zones/{zone}") }).collect(),
        },
        update_policy: UpdatePolicy { type_: "OPPORTUNISTIC".into(), instance_redistribution_type: "NONE".into() },
        instance_lifecycle_policy: LifecyclePolicy { default_action_on_failure: "DO_NOTHING".into() },
        list_managed_instances_results: "PAGINATED".into(),
        all_instances_config: launch
            .map(|launch| AllInstancesConfig::with_bootstrap_data(&launch.bootstrap_data))
            .unwrap_or_default(),
        ..ManagedGroup::default()
    }
}
