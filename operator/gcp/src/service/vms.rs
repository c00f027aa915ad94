//! Checks of the nodes' VMs, before a change relies on them.

use std::collections::BTreeSet;

use plimsoll_service::{Host, Selection};
use serde_json::Value;

use super::{Layout, Site, Survey};
use crate::compute::{Compute, Error};
use crate::{Id, Kind, Problem, Reason, items};

/// For more VMs than this, one list of the project is cheaper than a read of each.
const FEW_VMS: usize = 8;

impl Survey {
    /// Drops the nodes that would be attached although their VM has gone or is in another subnet, since one of them
    /// fails a whole call. Returns their names.
    pub async fn vet(&self, compute: &Compute, site: &Site, selection: &mut Selection) -> Result<Vec<String>, Error> {
        let subnet = Some(site.subnet_id(&site.subnet));
        let fits = |vm: Option<&Value>| vm.and_then(subnet_of) == subnet;
        let (mut read, mut dropped) = (self.attached.clone(), Vec::new());
        loop {
            let newcomers = &selection.subset(&self.attached) - &read;
            if newcomers.is_empty() {
                return Ok(dropped);
            }
            let unfit = failing(compute, site, &newcomers, fits).await?;
            let is_unfit = |host: &Host| newcomers.contains(host) && unfit.contains(&site.instance(host));
            dropped.extend(selection.nodes.extract_if(.., |_, host| is_unfit(host)).map(|(node, _)| node));
            read.extend(newcomers);
        }
    }

    /// A mistyped subnet must not move a load balancer, even one that has no endpoints just now.
    pub async fn check_subnet(
        &self,
        compute: &Compute,
        layout: &Layout<'_>,
        nodes: &BTreeSet<Host>,
    ) -> Result<(), Problem> {
        let wanted = Some(layout.site.subnet_id(&layout.site.subnet));
        let groups = self.ours(&layout.mark).filter(|(id, _)| id.kind == Kind::EndpointGroup);
        let mut subnets = groups.map(|(_, group)| Id::from_link(&group["subnetwork"]));
        let Some(present) = subnets.find(|subnet| *subnet != wanted).flatten() else { return Ok(()) };
        let is_elsewhere = |vm: Option<&Value>| vm.and_then(subnet_of).as_ref() != Some(&present);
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
        let new: BTreeSet<&str> = layout.site.node_tags.iter().map(String::as_str).collect();
        let rules = self.ours(&layout.mark).chain(self.ours(&layout.shared_mark));
        let targets = rules.filter(|(id, _)| id.kind == Kind::Firewall).map(|(_, rule)| tags(&rule["targetTags"]));
        let old: BTreeSet<_> = targets.filter(|old| *old != new).collect();
        if old.is_empty() {
            return Ok(());
        }
        let stays_covered = |vm: Option<&Value>| {
            let Some(held) = vm.map(|vm| tags(&vm["tags"]["items"])) else { return true };
            let covers = |targets: &BTreeSet<&str>| targets.is_empty() || !targets.is_disjoint(&held);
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

fn subnet_of(vm: &Value) -> Option<Id> {
    Id::from_link(&vm["networkInterfaces"][0]["subnetwork"])
}

fn tags(list: &Value) -> BTreeSet<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

/// The VMs that fail a test, by a direct read. The test gets nothing for a VM that has gone.
async fn failing(
    compute: &Compute,
    site: &Site,
    hosts: &BTreeSet<Host>,
    passes: impl Fn(Option<&Value>) -> bool,
) -> Result<BTreeSet<Id>, Error> {
    let mut doubtful: BTreeSet<Id> = hosts.iter().map(|host| site.instance(host)).collect();
    if doubtful.len() > FEW_VMS {
        let listed = compute.list(&site.project, Kind::Instance).await?;
        doubtful.retain(|id| !listed.get(id).is_some_and(|vm| passes(Some(&vm))));
    }
    let vms = compute.get_all(doubtful.clone()).await?;
    doubtful.retain(|id| !passes(vms.get(id)));
    Ok(doubtful)
}
