//! Adopting a GCPMachinePool that CAPG provisioned.

use std::collections::BTreeSet;

use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::{FailureDomains, GCPCluster, GCPMachinePool};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::machine::Placement;
use plimsoll_gcp::pool::{Record, Settings, takeover};
use plimsoll_gcp::{Id, Mark};

use super::related::{Related, Scope, demand_of};
use crate::capi::{self, MachinePool};
use crate::google::Access;
use crate::kubernetes::{Handle, decoded};
use crate::reconciler::PassError;
use crate::record::pool::{self as record, PoolLocation};
use crate::record::{Ownership, adoption, restored};

/// A GCPMachinePool with the objects that say where CAPG has built for it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub object: &'a GCPMachinePool,
    pub machine_pool: Option<&'a MachinePool>,
    pub cluster_name: &'a str,
    pub infrastructure: Option<&'a GCPCluster>,
}

/// Does nothing unless the object is still CAPG's. Nothing is written to the cloud.
pub(super) async fn adopt(scope: Scope<'_>, handle: &mut Handle<GCPMachinePool>) -> Result<(), PassError> {
    if handle.object.is_from_capg() {
        let Related { machine_pool, infrastructure, cluster_name, .. } = scope.related;
        let (machine_pool, infrastructure) = (machine_pool.as_ref(), infrastructure.as_ref());
        let candidate = Candidate { object: &handle.object, machine_pool, cluster_name, infrastructure };
        let all = scope.caches.gcp_pools.store.state();
        let all: Vec<&GCPMachinePool> = all.iter().filter_map(|other| decoded(other)).collect();
        let (mark, site, record) = candidate.examine(&scope.context.access, &all).await?;
        adoption::claim(handle, &mark, &record.adopted, record::annotations(&site, &record), None).await?;
    }
    // Its VMs count as up to date, so there is nothing to approve.
    Ok(adoption::end_takeover(handle).await?)
}

/// Checks the object's list, unless that has passed already.
pub(super) async fn verify(
    scope: Scope<'_>,
    handle: &mut Handle<GCPMachinePool>,
    compute: &Compute,
    site: &PoolLocation,
) -> Result<(), PassError> {
    let Some(listed) = adoption::begin_verification(handle)? else { return Ok(()) };
    let (object, cluster) = (&handle.object, &scope.related.cluster_name);
    let verified = takeover::verify(compute, &site.project, cluster, &object.name_any(), &listed).await?;
    let all = scope.caches.gcp_pools.store.state();
    let all: Vec<&GCPMachinePool> = all.iter().filter_map(|other| decoded(other)).collect();
    verified.ids().try_for_each(|group| check_claim(object, &group, &all))?;
    Ok(adoption::save_verified(handle, &listed, &verified).await?)
}

impl Candidate<'_> {
    /// The mark and the record that a takeover would give the object. It only reads.
    pub async fn examine(
        self,
        access: &Access,
        all: &[&GCPMachinePool],
    ) -> Result<(Mark, PoolLocation, Record), Problem> {
        let Some(infrastructure) = self.infrastructure else {
            let message = format!(
                "Only its GCPCluster can say where CAPG built this pool, and that is missing. Restore it, or delete the \
                 group by hand and remove the finalizer {}.",
                GCPMachinePool::FINALIZER
            );
            return Err(Problem::new(Reason::ProvisionedByCapg, message));
        };
        Location::of(&infrastructure.spec).check()?;
        let (mark, site) = (self.object.new_mark(), PoolLocation::of(&infrastructure.spec));
        let compute = access.compute(&mark.namespace, &site.connection, &site.project).await?;
        let groups =
            takeover::possible_groups(&site.project, self.cluster_name, &mark.name, &self.zones(infrastructure));
        let adopted = takeover::take_over(&compute, &mark, self.cluster_name, groups).await?;
        adopted.ids().try_for_each(|group| check_claim(self.object, &group, all))?;

        let lineage = |pool| {
            Settings::new(&self.object.spec, demand_of(pool), self.cluster_name, infrastructure, &mark).lineage()
        };
        let adopted_lineage = self.machine_pool.filter(|_| !adopted.is_empty()).map(lineage);
        let record = Record { resources: adopted.ids().collect(), adopted, adopted_lineage };
        Ok((mark, site, record))
    }

    /// Where its VMs are, where they should be, and where they may have been before an edit to the zone.
    fn zones(self, infrastructure: &GCPCluster) -> BTreeSet<String> {
        let of_vms = self.object.spec.provider_id_list.iter().filter_map(|id| Placement::from_provider_id(id).ok());
        let named = self.machine_pool.into_iter().flat_map(|pool| pool.spec.failure_domains.clone());
        let reported = infrastructure.status.as_ref().and_then(|status| status.failure_domains.as_ref());
        let of_cluster = reported.map(FailureDomains::by_name).unwrap_or_default().into_keys();
        let in_region = format!("{}-", infrastructure.spec.region);
        of_vms.map(|vm| vm.zone).chain(named).chain(of_cluster).filter(|zone| zone.starts_with(&in_region)).collect()
    }
}

/// CAPG's names leave out the namespace, so a namesake elsewhere may have been using the same group.
fn check_claim(object: &GCPMachinePool, group: &Id, all: &[&GCPMachinePool]) -> Result<(), Problem> {
    let has_vms_there = |other: &GCPMachinePool| {
        let mut vms = other.spec.provider_id_list.iter().filter_map(|id| Placement::from_provider_id(id).ok());
        vms.any(|vm| vm.project == group.project && vm.instance().scope == group.scope)
    };
    let claims_it_too = |other: &&&GCPMachinePool| {
        let other = &*restored(**other);
        let is_namesake = other.metadata.name == object.metadata.name
            && capi::cluster_name(other.meta()) == capi::cluster_name(object.meta());
        other.metadata.uid != object.metadata.uid
            && ((other.is_from_capg() && is_namesake && has_vms_there(other))
                || adoption::claims(other).ids().any(|id| id == *group))
    };
    let rival = all.iter().find(claims_it_too);
    rival.map_or(Ok(()), |other| Err(plimsoll_gcp::contested(group, GCPMachinePool::KIND, other.meta())))
}
