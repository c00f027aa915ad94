//! Reads a machine's VM and its group.

use futures::future::try_join;
use serde_json::Value;

use super::Placement;
use crate::compute::{Compute, Error, SurveyScopes, Unfinished};
use crate::kinds::{Group, Instance};
use crate::{Id, Kind, Mark};

const MARKED_AS_A_MACHINE: &str = ".*plimsoll:v1.GCPMachine.*";

#[derive(Debug, Default)]
pub struct Survey {
    pub(super) instance: Option<Value>,
    pub(super) group: Option<Value>,
    pub is_member: bool,
    pub unfinished: Unfinished,
}

impl Survey {
    pub async fn take(compute: &Compute, placement: &Placement) -> Result<Self, Error> {
        let instance = placement.instance();
        let scopes = SurveyScopes::default().with_needed([instance.scope.clone()]);
        let (operations, _) = compute.begin_survey(&placement.project, scopes).await?;
        let unfinished = operations.on_each(placement.group().iter().chain([&instance]));
        Ok(Self { unfinished, ..Self::without_operations(compute, placement).await? })
    }

    /// Leaves out operations. That is enough for a running VM as long as nothing is to be written.
    pub async fn without_operations(compute: &Compute, placement: &Placement) -> Result<Self, Error> {
        let instance = placement.instance();
        Self::of(compute, placement, compute.get(&instance), |group| async move { compute.get(&group).await }).await
    }

    /// The same for a VM that was running, through lists that serve all machines of the project. Lists can lag or lack
    /// a zone, so anything but a running VM and an existing group is read directly.
    pub async fn from_lists(compute: &Compute, placement: &Placement) -> Result<Self, Error> {
        let instance = async {
            let id = placement.instance();
            let all = compute.list_where(&id.project, Kind::Instance, "description", MARKED_AS_A_MACHINE).await?;
            let running = all.get(&id).filter(|instance| Instance::from_json(instance).is_running());
            if running.is_some() { Ok(running) } else { compute.get(&id).await }
        };
        let group = |id: Id| async move {
            let listed = compute.list(&id.project, Kind::Group).await?.get(&id);
            if listed.is_some() { Ok(listed) } else { compute.get(&id).await }
        };
        Self::of(compute, placement, instance, group).await
    }

    async fn of<Read: Future<Output = Result<Option<Value>, Error>>>(
        compute: &Compute,
        placement: &Placement,
        instance: impl Future<Output = Result<Option<Value>, Error>>,
        read_group: impl FnOnce(Id) -> Read,
    ) -> Result<Self, Error> {
        let group = async {
            let Some(group_id) = placement.group() else { return Ok((None, false)) };
            let Some(group) = read_group(group_id.clone()).await? else { return Ok((None, false)) };
            let is_member = Group::from_json(&group).size != Some(0)
                && compute.members(&group_id).await?.contains(&placement.instance());
            Ok((Some(group), is_member))
        };
        let (instance, (group, is_member)) = try_join(instance, group).await?;
        Ok(Self { instance, group, is_member, unfinished: Unfinished::default() })
    }

    /// The VM, unless its name belongs to someone else.
    pub fn our_instance(&self, mark: &Mark) -> Option<Instance> {
        self.instance.as_ref().filter(|instance| mark.is_on(instance)).map(Instance::from_json)
    }

    /// Whether the VM's name is free, and no operation is about to take it.
    pub fn is_vacant(&self, placement: &Placement) -> bool {
        self.instance.is_none() && !self.unfinished.has(&placement.instance())
    }

    /// The mark on the group, if a cluster of ours made it.
    pub fn group_owner(&self) -> Option<Mark> {
        Mark::on(self.group.as_ref()?)
    }

    pub fn has_group(&self) -> bool {
        self.group.is_some()
    }
}
