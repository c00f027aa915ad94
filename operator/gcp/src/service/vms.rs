//! Checks of the nodes' VMs, before a change relies on them.

use std::collections::BTreeSet;

use plimsoll_service::{Host, Selection};

use super::layout::Layout;
use super::site::Site;
use super::survey::Survey;
use crate::compute::{Compute, Error};
use crate::kinds::{EndpointGroup, Firewall, Instance};
use crate::{Bodies, Id, Kind, Problem, Reason};

/// For more VMs than this, one list of the project is cheaper than a read of each.
const FEW_VMS: usize = 8;

impl Survey {
    /// Drops the nodes that would be attached although their VM has gone or is in another subnet, since one of them
    /// fails a whole call. Returns their names.
    pub async fn drop_unusable_nodes(
        &self,
        compute: &Compute,
        site: &Site,
        selection: &mut Selection,
    ) -> Result<Vec<String>, Error> {
        let subnet = Some(site.subnet_id(&site.subnet));
        let fits = |vm: Option<&Instance>| vm.and_then(subnet_of) == subnet;
        let (mut read, mut dropped) = (self.attached.clone(), Vec::new());
        loop {
            let new_hosts = &selection.subset(&self.attached) - &read;
            if new_hosts.is_empty() {
                return Ok(dropped);
            }
            let unusable = failing(compute, site, &new_hosts, fits).await?;
            let is_unusable = |host: &Host| new_hosts.contains(host) && unusable.contains(&site.instance(host));
            dropped.extend(selection.nodes.extract_if(.., |_, host| is_unusable(host)).map(|(node, _)| node));
            read.extend(new_hosts);
        }
    }

    /// A mistyped subnet must not move a load balancer, even one that has no endpoints just now.
    pub async fn check_subnet(
        &self,
        compute: &Compute,
        layout: &Layout<'_>,
        nodes: &BTreeSet<Host>,
    ) -> Result<(), Problem> {
        let wanted = layout.site.subnet_id(&layout.site.subnet);
        let subnets = self.marked::<EndpointGroup>(&layout.mark).map(|(_, group)| group.subnetwork.id());
        let Some(present) = subnets.flatten().find(|subnet| *subnet != wanted) else { return Ok(()) };
        let is_elsewhere = |vm: Option<&Instance>| vm.and_then(subnet_of).as_ref() != Some(&present);
        if self.attached.is_empty() && failing(compute, layout.site, nodes, is_elsewhere).await?.is_empty() {
            return Ok(());
        }
        let message = format!(
            "The load balancer serves nodes in {present} of project {}, and cannot move. Change the controller's \
             --region, --host-project and --subnet back, or create the Service anew.",
            present.project
        );
        Err(Problem::new(Reason::LocationLocked, message))
    }

    /// A mistyped tag must not turn the firewall rules away from the nodes that they serve.
    pub async fn check_tags(
        &self,
        compute: &Compute,
        layout: &Layout<'_>,
        nodes: &BTreeSet<Host>,
    ) -> Result<(), Problem> {
        let new: BTreeSet<String> = layout.site.node_tags.iter().cloned().collect();
        let rules = self.marked::<Firewall>(&layout.mark).chain(self.marked(&layout.shared_mark));
        let targets = rules.map(|(_, rule)| BTreeSet::from_iter(rule.target_tags));
        let old: BTreeSet<_> = targets.filter(|old| *old != new).collect();
        if old.is_empty() {
            return Ok(());
        }
        let stays_covered = |vm: Option<&Instance>| {
            let Some(vm) = vm else { return true };
            let covers =
                |tags: &BTreeSet<String>| tags.is_empty() || vm.tags.items.iter().any(|tag| tags.contains(tag));
            covers(&new) || !old.iter().any(covers)
        };
        let Some(vm) = failing(compute, layout.site, nodes, stays_covered).await?.pop_first() else { return Ok(()) };
        let message = format!(
            "{vm} has none of the tags {}, so the firewall rules would stop admitting its traffic. Correct the \
             controller's --node-tag, or tag the VM.",
            layout.site.node_tags.join(", ")
        );
        Err(Problem::new(Reason::LocationLocked, message))
    }
}

fn subnet_of(vm: &Instance) -> Option<Id> {
    vm.network_interfaces.first()?.subnetwork.id()
}

/// The VMs that fail a test, by a direct read. The test gets nothing for a VM that has gone.
async fn failing(
    compute: &Compute,
    site: &Site,
    hosts: &BTreeSet<Host>,
    passes: impl Fn(Option<&Instance>) -> bool,
) -> Result<BTreeSet<Id>, Error> {
    let mut suspects: BTreeSet<Id> = hosts.iter().map(|host| site.instance(host)).collect();
    if suspects.len() > FEW_VMS {
        let listed = compute.list(&site.project, Kind::Instance).await?;
        suspects.retain(|id| !listed.get(id).is_some_and(|vm| passes(Some(&Instance::from_json(&vm)))));
    }
    let vms = compute.get_all(suspects.clone()).await?;
    suspects.retain(|id| !passes(vms.read(id).as_ref()));
    Ok(suspects)
}
