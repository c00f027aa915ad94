//! Where a machine's VM is.

use std::collections::BTreeSet;

use futures::future::join_all;
use plimsoll_crds::{FailureDomains, GCPCluster, GCPMachineSpec};
use serde::{Deserialize, Serialize};

use super::zone_catalog::ZoneCatalog;
use crate::compute::Compute;
use crate::{Id, Kind, Problem, Reason, Scope, names};

/// Recorded before the insert, so that a restart looks for the VM in the same place and makes no second one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub project: String,
    pub zone: String,
    pub name: String,
    /// The instance group that a control-plane machine joins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl Placement {
    pub fn new(project: &str, zone: &str, machine_name: &str) -> Self {
        Self { project: project.to_owned(), zone: zone.to_owned(), name: names::legal(machine_name), group: None }
    }

    pub fn from_provider_id(provider_id: &str) -> Result<Self, Problem> {
        match provider_id.strip_prefix("gce://").map(|path| path.split('/').collect::<Vec<_>>()).as_deref() {
            Some([project, zone, name]) => Ok(Self::new(project, zone, name)),
            _ => Err(Problem::invalid(format!(
                "spec.providerID {provider_id:?} is not gce://PROJECT/ZONE/NAME. Leave it unset for a new machine."
            ))),
        }
    }

    pub fn provider_id(&self) -> String {
        format!("gce://{}/{}/{}", self.project, self.zone, self.name)
    }

    pub fn check(&self) -> Result<(), Problem> {
        names::check_project("The VM's project", &self.project)?;
        names::check("The VM's zone", &self.zone)?;
        [&self.name].into_iter().chain(&self.group).try_for_each(|name| names::check("The recorded name", name))
    }

    pub fn instance(&self) -> Id {
        self.id(Kind::Instance, &self.name)
    }

    pub fn group(&self) -> Option<Id> {
        self.group.as_ref().map(|group| self.id(Kind::Group, group))
    }

    fn id(&self, kind: Kind, name: &str) -> Id {
        Id::new(kind, &self.project, Scope::Zone(self.zone.clone()), name)
    }
}

/// The zones that a cluster's machines can be in: `named` if the Machine names one, else the cluster's failure domains.
pub async fn zones_of(
    compute: &Compute,
    cluster: &GCPCluster,
    named: Option<&str>,
) -> Result<BTreeSet<String>, Problem> {
    let (project, region) = (&cluster.spec.project, &cluster.spec.region);
    let unknown_region =
        || format!("Google Cloud knows no region {region} in project {project}. Correct the GCPCluster.");
    let zones =
        compute.zones(project, region).await?.ok_or_else(|| Problem::new(Reason::UnknownRegion, unknown_region()))?;
    // An externally managed cluster may have its zones in status alone.
    let reported =
        cluster.status.as_ref().and_then(|status| status.failure_domains.as_ref()).map(FailureDomains::by_name);
    let asked: BTreeSet<String> = match (named, &cluster.spec.failure_domains[..], reported) {
        (Some(zone), ..) => [zone.to_owned()].into(),
        (None, [], Some(reported)) if !reported.is_empty() => reported.into_keys().collect(),
        (None, [], _) => names::ordinary_zones(&zones),
        (None, listed, _) => listed.iter().cloned().collect(),
    };
    let usable: BTreeSet<String> = asked.intersection(&zones).cloned().collect();
    if usable.is_empty() {
        return Err(Problem::new(
            Reason::UnknownZone,
            format!("{region} has no zone among {asked:?}. Set the Machine's spec.failureDomain to one of {zones:?}."),
        ));
    }
    Ok(usable)
}

/// Those of `zones` that the spec's zonal links allow, and that were not seen to lack its machine or disk types. If
/// none is left, those that the links allow, so that the refusal in one of them can say why.
pub async fn fitting_zones(
    compute: &Compute,
    project: &str,
    zones: BTreeSet<String>,
    spec: &GCPMachineSpec,
) -> Result<BTreeSet<String>, Problem> {
    let zones = linked_zones(zones, spec);
    if zones.len() == 1 {
        return Ok(zones);
    }
    let catalogs = join_all(zones.iter().map(|zone| ZoneCatalog::read(compute, project, zone, spec))).await;
    // The choice is recorded, so it is worth waiting for an answer that will come.
    if let Some(failure) =
        catalogs.iter().flat_map(ZoneCatalog::unchecked).find(|problem| problem.reason.is_transient())
    {
        return Err(failure);
    }
    let fitting =
        zones.iter().zip(catalogs).filter(|(_, catalog)| catalog.check().is_ok()).map(|(zone, _)| zone.clone());
    let fitting: BTreeSet<String> = fitting.collect();
    Ok(if fitting.is_empty() { zones } else { fitting })
}

/// The one of `zones` that the spec's zonal links name, or else all of them.
pub(super) fn linked_zones(zones: BTreeSet<String>, spec: &GCPMachineSpec) -> BTreeSet<String> {
    let disk_types =
        spec.additional_disks.iter().filter_map(|disk| disk.device_type.as_ref()).chain(&spec.root_device_type);
    let links = spec.guest_accelerators.iter().map(|gpu| &gpu.type_).chain(disk_types).chain([&spec.instance_type]);
    let mut linked = links.filter_map(|link| link.split('/').skip_while(|part| *part != "zones").nth(1));
    linked.find(|zone| zones.contains(*zone)).map_or(zones, |zone| [zone.to_owned()].into())
}

/// The first of the zones that hold the fewest of `taken`.
pub fn emptiest_zone<'a>(zones: &'a BTreeSet<String>, taken: &[&str]) -> Option<&'a String> {
    zones.iter().min_by_key(|zone| taken.iter().filter(|other| *other == zone).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_id_leads_back_to_its_vm() {
        let placement = Placement::new("example.com:p", "z-a", "pool.1");
        assert_eq!(Placement::from_provider_id(&placement.provider_id()), Ok(placement));
        for malformed in ["", "aws:///z/i", "gce://p/z", "gce://p/z/n/x"] {
            assert!(Placement::from_provider_id(malformed).is_err(), "{malformed}");
        }
    }

    #[test]
    fn machines_fill_the_emptiest_zone() {
        let zones = ["a", "b", "c"].map(String::from).into();
        assert_eq!(emptiest_zone(&zones, &[]).unwrap(), "a");
        assert_eq!(emptiest_zone(&zones, &["a", "c", "elsewhere"]).unwrap(), "b");
    }
}
