//! Adopting a GCPMachine that CAPG provisioned.

use kube::{Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::{GCPCluster, GCPMachine};
use plimsoll_gcp::cluster::{Layout, Location};
use plimsoll_gcp::machine::{self, Membership, Placement, Settings, Survey};
use plimsoll_gcp::{Adopted, Mark, Role};

use super::related::{Related, cluster_name};
use crate::capi::Machine;
use crate::google::{Access, Connection};
use crate::kubernetes::{Handle, decoded};
use crate::provider::Context;
use crate::reconciler::PassError;
use crate::record::machine::{Record, VmLocation};
use crate::record::{Ownership, adoption, machine as record, restored};

/// A GCPMachine with those of its related that exist.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub object: &'a GCPMachine,
    pub machine: Option<&'a Machine>,
    pub infrastructure: Option<&'a GCPCluster>,
}

/// Does nothing unless the object is still CAPG's. Nothing is written to the cloud.
pub(super) async fn adopt(
    context: &Context,
    handle: &mut Handle<GCPMachine>,
    related: &Related,
) -> Result<(), PassError> {
    if !handle.object.is_from_capg() {
        return Ok(());
    }
    let Related { machine, infrastructure, .. } = related;
    let candidate =
        Candidate { object: &handle.object, machine: machine.as_ref(), infrastructure: infrastructure.as_ref() };
    let all = context.caches.gcp_machines.store.state();
    let all: Vec<&GCPMachine> = all.iter().filter_map(|other| decoded(other)).collect();
    let (mark, record) = candidate.examine(&context.access, &all).await?;
    Ok(adoption::claim(handle, &mark, &record.adopted, record::annotations(&record), None).await?)
}

/// Checks the object's list, unless that has passed already.
pub(super) async fn verify(
    context: &Context,
    handle: &mut Handle<GCPMachine>,
    machine: Option<&Machine>,
    infrastructure: Option<&GCPCluster>,
) -> Result<(), PassError> {
    let Some(listed) = adoption::begin_verification(handle)? else { return Ok(()) };
    let all = context.caches.gcp_machines.store.state();
    let all: Vec<&GCPMachine> = all.iter().filter_map(|other| decoded(other)).collect();
    let verified =
        Candidate { object: &handle.object, machine, infrastructure }.verify(&context.access, &listed, &all).await?;
    Ok(adoption::save_verified(handle, &listed, &verified).await?)
}

impl Candidate<'_> {
    /// Those of the `listed` resources that a takeover could have given the object. It only reads.
    pub async fn verify(self, access: &Access, listed: &Adopted, all: &[&GCPMachine]) -> Result<Adopted, Problem> {
        let mut passed = adoption::adopted(self.object)?.entries().clone();
        let is_claimed = |placement: &Placement| self.check_claim(placement, all).is_ok();
        if let Some(placement) = self.placement()?.filter(is_claimed) {
            let recorded = record::site(self.object.meta())?.map(|site| site.connection);
            let connection = self.infrastructure.map(|cluster| Connection::of(&cluster.spec)).or(recorded);
            let namespace = self.object.namespace().unwrap_or_default();
            let compute = access.compute(&namespace, &connection.unwrap_or_default(), &placement.project).await?;
            let survey = Survey::without_operations(&compute, &placement).await?;
            passed.extend(survey.verify(listed, &placement, self.cluster_name()).entries().clone());
        }
        Ok(listed.clone().among(&passed))
    }

    /// The mark and the record that a takeover would give the object. It only reads.
    pub async fn examine(self, access: &Access, all: &[&GCPMachine]) -> Result<(Mark, Record), Problem> {
        let (mark, mut record) = (self.object.new_mark(), record::read(self.object)?);
        let Some(placement) = self.placement()? else { return Ok((mark, record)) };
        let connection = self.infrastructure.map(|cluster| Connection::of(&cluster.spec)).unwrap_or_default();
        let compute = access.compute(&mark.namespace, &connection, &placement.project).await?;
        let survey = Survey::take(&compute, &placement).await?;
        // A VM that is not provably this machine's must not hold up its deletion, or keep a new one from a free zone.
        let can_do_without = self.object.metadata.deletion_timestamp.is_some() || record.provider_id.is_none();
        record.adopted = match survey.take_over(&placement, &mark, self.cluster_name()) {
            Err(problem) if problem.reason == Reason::Conflict && can_do_without => Adopted::default(),
            outcome => outcome?,
        };
        if record.adopted.is_empty() {
            return Ok((mark, record));
        }
        self.check_claim(&placement, all)?;
        record.site = Some(VmLocation { placement, connection });
        Ok((mark, record))
    }

    /// How the VM's labels and tags differ from the spec, given what [`Self::examine`] found.
    pub async fn differences(self, access: &Access, mark: &Mark, record: &Record) -> Result<Vec<String>, Problem> {
        let (Some(VmLocation { placement, connection }), Some(GCPCluster { spec, .. })) =
            (&record.site, self.infrastructure)
        else {
            return Ok(Vec::new());
        };
        let role = if placement.group.is_some() { Role::ControlPlane } else { Role::Node };
        let layout = Layout::new(Location::of(spec), self.cluster_name(), spec);
        let settings = Settings::new(&self.object.spec, role, spec, &layout, placement, mark)?;
        let compute = access.compute(&mark.namespace, connection, &placement.project).await?;
        let survey = Survey::without_operations(&compute, placement).await?;
        let mut graphs = machine::build(&settings, &survey, None, &record.applied, Membership::Out)?;
        Ok(machine::withhold_edits(&mut graphs, placement))
    }

    fn check_claim(self, placement: &Placement, all: &[&GCPMachine]) -> Result<(), Problem> {
        let (vm, provider_id) = (placement.instance(), placement.provider_id());
        if self.object.spec.provider_id.is_none() {
            let message = format!(
                "CAPG seems to have created {vm}, and stopped before it recorded that. If the VM is this machine's, set \
                 spec.providerID to {provider_id}; otherwise remove the finalizer {}.",
                GCPMachine::FINALIZER
            );
            return Err(Problem::new(Reason::ProvisionedByCapg, message));
        }
        let claims_it_too = |other: &&&GCPMachine| {
            let other = &*restored(**other);
            let has_adopted_it = || adoption::claims(other).ids().any(|id| id == vm);
            other.spec.provider_id.as_ref() == Some(&provider_id)
                && other.metadata.name == self.object.metadata.name
                && other.metadata.uid != self.object.metadata.uid
                && (other.is_from_capg() || has_adopted_it())
        };
        let rival = all.iter().find(claims_it_too);
        rival.map_or(Ok(()), |other| Err(plimsoll_gcp::contested(&vm, GCPMachine::KIND, other.meta())))
    }

    /// Where CAPG has put the VM, or was about to. It names a VM after the object, in the cluster's project.
    fn placement(self) -> Result<Option<Placement>, Problem> {
        let cluster = self.infrastructure.map(|cluster| &cluster.spec);
        let named = self.machine.and_then(|machine| machine.spec.failure_domain.as_deref());
        let zone = machine::capgs_zone(named, self.infrastructure);
        let placement = match &self.object.spec.provider_id {
            Some(provider_id) => Some(Placement::from_provider_id(provider_id)?),
            None => cluster.zip(zone).map(|(c, zone)| Placement::new(&c.project, &zone, &self.object.name_any())),
        };
        let is_capgs = |placement: &Placement| {
            placement.name == self.object.name_any() && cluster.is_none_or(|c| c.project == placement.project)
        };
        let Some(mut placement) = placement.filter(|p| is_capgs(p) && p.check().is_ok()) else { return Ok(None) };
        placement.group = cluster
            .filter(|_| self.machine.is_some_and(Machine::is_control_plane))
            .map(|spec| Layout::new(Location::of(spec), self.cluster_name(), spec).group(&placement.zone).name.clone());
        Ok(Some(placement))
    }

    fn cluster_name(&self) -> &str {
        cluster_name(self.machine, self.object).unwrap_or_default()
    }
}
