//! Checks of the nodes' VMs, before a change relies on them.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_service::{Host, Selection};

use super::layout::Layout;
use super::site::Site;
use super::survey::Survey;
use crate::compute::{Compute, Error};
use crate::kinds::{EndpointGroup, Firewall, Instance};
use crate::{Bodies, Id, Kind, Problem, Reason, Scope};

/// For more VMs than this, one list of the project is cheaper than a read of each.
const FEW_VMS: usize = 8;

impl Survey {
    /// Finds the subnets of the nodes that would be attached. Drops those whose VM has gone or is in another network,
    /// since one of them fails a whole call, and returns their names.
    pub async fn locate_nodes(
        &mut self,
        compute: &Compute,
        layout: &Layout<'_>,
        selection: &mut Selection,
    ) -> Result<Vec<String>, Error> {
        let (mut read, mut dropped) = (self.attached.clone(), Vec::new());
        loop {
            let subset = selection.subset(&self.attached);
            let mut hosts = &subset - &read;
            if hosts.is_empty() {
                hosts = &self.near_idle_groups(layout, selection, &subset) - &read;
            }
            if hosts.is_empty() {
                return Ok(dropped);
            }
            dropped.extend(self.locate(compute, layout.site, &hosts, selection).await?);
            read.extend(hosts);
        }
    }

    /// The same for every node, where any of them may have to stand in for one that has no group.
    pub async fn locate_all_nodes(
        &mut self,
        compute: &Compute,
        site: &Site,
        selection: &mut Selection,
    ) -> Result<Vec<String>, Error> {
        let hosts = selection.nodes.values().filter(|host| !self.attached.contains(host)).cloned().collect();
        self.locate(compute, site, &hosts, selection).await
    }

    async fn locate(
        &mut self,
        compute: &Compute,
        site: &Site,
        hosts: &BTreeSet<Host>,
        selection: &mut Selection,
    ) -> Result<Vec<String>, Error> {
        let (network, first_subnet) = (site.network_id(), site.node_subnet());
        let is_in_network = |vm: &Instance| vm.network_interfaces.first().is_some_and(|nic| nic.network.is(&network));
        let mut vms = read_vms(compute, site, hosts, is_in_network).await?;
        vms.retain(|_, vm| is_in_network(vm));
        let subnets = vms.iter().filter_map(|(host, vm)| Some((host.clone(), subnet_of(vm)?)));
        self.further_subnets.extend(subnets.filter(|(_, subnet)| *subnet != first_subnet));
        let unusable = selection.nodes.extract_if(.., |_, host| hosts.contains(host) && !vms.contains_key(host));
        Ok(unusable.map(|(node, _)| node).collect())
    }

    /// The nodes in each zone where the group of a further subnet would be empty. They decide whether it stays.
    fn near_idle_groups(&self, layout: &Layout<'_>, selection: &Selection, subset: &BTreeSet<Host>) -> BTreeSet<Host> {
        let further = subset.iter().filter(|host| self.further_subnets.contains_key(host));
        let used: BTreeSet<Id> = further.map(|host| self.group_of(layout, host)).collect();
        let idle = self.resources.keys().filter(|id| layout.is_further_group(id) && !used.contains(id));
        let zones: BTreeSet<&Scope> = idle.map(|id| &id.scope).collect();
        selection.nodes.values().filter(|host| zones.contains(&Scope::Zone(host.zone.clone()))).cloned().collect()
    }

    /// A mistyped subnet must not move a load balancer, even one that has no endpoints just now.
    pub async fn check_subnet(
        &self,
        compute: &Compute,
        layout: &Layout<'_>,
        nodes: &BTreeSet<Host>,
    ) -> Result<(), Problem> {
        let wanted = layout.site.node_subnet();
        let groups =
            self.resources.marked::<EndpointGroup>(&layout.mark).filter(|(id, _)| !layout.is_further_group(id));
        let subnets = groups.map(|(_, group)| group.subnetwork.id());
        let Some(present) = subnets.flatten().find(|subnet| *subnet != wanted) else { return Ok(()) };
        let is_elsewhere = |vm: &Instance| subnet_of(vm).as_ref() != Some(&present);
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
        let rules = self.resources.marked::<Firewall>(&layout.mark).chain(self.resources.marked(&layout.shared_mark));
        let targets = rules.map(|(_, rule)| BTreeSet::from_iter(rule.target_tags));
        let old: BTreeSet<_> = targets.filter(|old| *old != new).collect();
        if old.is_empty() {
            return Ok(());
        }
        let stays_covered = |vm: &Instance| {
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

/// The VMs that exist and fail a test.
async fn failing(
    compute: &Compute,
    site: &Site,
    hosts: &BTreeSet<Host>,
    passes: impl Fn(&Instance) -> bool,
) -> Result<BTreeSet<Id>, Error> {
    let vms = read_vms(compute, site, hosts, &passes).await?;
    Ok(vms.iter().filter(|(_, vm)| !passes(vm)).map(|(host, _)| site.instance(host)).collect())
}

/// The VMs that exist. A list may lag, so it is believed only about those that are as `expected`.
async fn read_vms(
    compute: &Compute,
    site: &Site,
    hosts: &BTreeSet<Host>,
    expected: impl Fn(&Instance) -> bool,
) -> Result<BTreeMap<Host, Instance>, Error> {
    let mut vms = BTreeMap::new();
    if hosts.len() > FEW_VMS {
        let listed = compute.list(&site.project, Kind::Instance).await?;
        let find = |host: &Host| Some((host.clone(), Instance::from_json(&listed.get(&site.instance(host))?)));
        vms.extend(hosts.iter().filter_map(find).filter(|(_, vm)| expected(vm)));
    }
    let doubtful: Vec<&Host> = hosts.iter().filter(|host| !vms.contains_key(*host)).collect();
    let read = compute.get_all(doubtful.iter().map(|host| site.instance(host)).collect::<Vec<_>>()).await?;
    vms.extend(doubtful.into_iter().filter_map(|host| Some((host.clone(), read.read(&site.instance(host))?))));
    Ok(vms)
}
