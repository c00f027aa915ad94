//! What has to be looked up to create a pool's template and group. The template is a machine's VM without a zone.

use std::collections::BTreeSet;

use plimsoll_crds::GCPMachineSpec;

use super::{Settings, Survey};
use crate::compute::Compute;
use crate::kinds::instance_template::Properties;
use crate::kinds::{Instance, InstanceTemplate};
use crate::machine::{self, Placement, TemplateCheck, fitting_zones, short_name, zones_of};
use crate::{Bodies, Problem, Reason, Role};

/// Has no `Debug`, since it holds the bootstrap data.
pub struct Launch {
    pub(super) properties: Properties,
    pub(super) zones: BTreeSet<String>,
    pub(super) bootstrap_data: Vec<u8>,
}

impl Launch {
    /// Makes the checks that a GCPMachine gets before its VM is created.
    pub async fn prepare(
        compute: &Compute,
        settings: &Settings<'_>,
        survey: &Survey,
        bootstrap_data: Vec<u8>,
    ) -> Result<Self, Problem> {
        let Settings { cluster, layout, mark, demand, .. } = settings;
        let spec = &settings.spec.machine;
        let spec =
            GCPMachineSpec { subnet: spec.subnet.clone().or_else(|| subnet_in_use(settings, survey)), ..spec.clone() };
        let offered = zones(compute, settings).await?;
        let fitting = fitting_zones(compute, &layout.location.project, offered.clone(), &spec).await?;

        let placement =
            Placement::new(&layout.location.project, fitting.first().map_or("", String::as_str), &mark.name);
        let machine = machine::Settings::new(&spec, Role::Node, &cluster.spec, layout, &placement, mark)?;
        let launch = machine::Launch::look_up(compute, &machine, demand.version.as_deref(), bootstrap_data).await?;
        let mut vm = machine::instance_body(&machine, &launch)?;
        (vm.labels, vm.tags.items) = (machine.labels, machine.tags);
        // The group has these, so that a new token needs no new template.
        let bootstrap = Instance::bootstrap_entries(&launch.bootstrap_data);
        vm.metadata.items.retain(|item| bootstrap.iter().all(|(key, _)| item.key != *key));

        let zones = if demand.zones.is_empty() { fitting } else { offered };
        Ok(Self { properties: without_a_zone(vm), zones, bootstrap_data: launch.bootstrap_data })
    }
}

impl Settings<'_> {
    /// What a new Node would offer, as far as that can be read.
    pub async fn describe_node(&self, compute: &Compute) -> TemplateCheck {
        let zones = zones(compute, self).await.unwrap_or_default();
        TemplateCheck::run(compute, &self.cluster.spec, zones, &self.spec.machine).await
    }
}

async fn zones(compute: &Compute, settings: &Settings<'_>) -> Result<BTreeSet<String>, Problem> {
    let (named, location) = (&settings.demand.zones, &settings.layout.location);
    if named.is_empty() {
        return zones_of(compute, settings.cluster, None).await;
    }
    let existing = compute.zones(&location.project, &location.region).await?.unwrap_or_default();
    match named.difference(&existing).next() {
        Some(zone) => Err(Problem::new(
            Reason::UnknownZone,
            format!(
                "{} has no zone {zone:?}. Choose the MachinePool's spec.failureDomains from {existing:?}.",
                location.region
            ),
        )),
        None => Ok(named.clone()),
    }
}

/// A group's next template has to keep the subnet, even if the cluster's default has become another.
fn subnet_in_use(settings: &Settings<'_>, survey: &Survey) -> Option<String> {
    let (_, group) = survey.groups().find(|(id, _)| **id == settings.group)?;
    let template = survey.resources.read::<InstanceTemplate>(&group.instance_template.id()?)?;
    Some(template.properties.network_interfaces.first()?.subnetwork.id()?.name.clone())
}

fn without_a_zone(mut vm: Instance) -> Properties {
    let disk_types = vm.disks.iter_mut().map(|disk| &mut disk.initialize_params.disk_type);
    let gpu_types = vm.guest_accelerators.iter_mut().map(|gpu| &mut gpu.accelerator_type);
    for link in disk_types.chain(gpu_types).chain([&mut vm.machine_type]) {
        *link = short_name(link).to_owned();
    }
    // Every field is named, so that a new one of machines cannot miss pools.
    let Instance {
        description,
        labels,
        tags,
        network_interfaces,
        scheduling,
        service_accounts,
        machine_type,
        can_ip_forward,
        disks,
        metadata,
        guest_accelerators,
        shielded_instance_config,
        confidential_instance_config,
        min_cpu_platform,
        reservation_affinity,
        params,
        status: _,
        creation_timestamp: _,
        label_fingerprint: _,
    } = vm;
    Properties {
        description,
        labels,
        tags,
        network_interfaces,
        scheduling,
        service_accounts,
        machine_type,
        can_ip_forward,
        disks,
        metadata,
        guest_accelerators,
        shielded_instance_config,
        confidential_instance_config,
        min_cpu_platform,
        reservation_affinity,
        resource_manager_tags: params.resource_manager_tags,
    }
}
