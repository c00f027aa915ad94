//! Where a workload cluster is, and which VMs its nodes are.

use k8s_openapi::api::core::v1::Node;
use plimsoll_service::{Host, is_eligible};

use crate::{Id, Kind, Problem, Reason, Scope, names};

/// Has the value `drain` while a node is emptied for an upgrade.
const OPERATION_LABEL: &str = "operation.gke.io/type";

#[derive(Clone, Debug)]
pub struct Site {
    /// The UID of `kube-system`.
    pub cluster_id: String,
    pub project: String,
    pub region: String,
    /// The project of the network, which differs from `project` in a shared VPC.
    pub host_project: String,
    pub network: String,
    /// The subnet of the nodes.
    pub subnet: String,
    /// Empty for all VMs of the network.
    pub node_tags: Vec<String>,
}

impl Site {
    pub fn check(&self) -> Result<(), Problem> {
        names::check_project("--project", &self.project)?;
        names::check_project("--host-project", &self.host_project)?;
        let named = [("--region", &self.region), ("--network", &self.network), ("--subnet", &self.subnet)];
        let tags = self.node_tags.iter().map(|tag| ("--node-tag", tag));
        named.into_iter().chain(tags).try_for_each(|(flag, name)| names::check(flag, name))
    }

    /// The VM of a node that may take traffic. A regional load balancer reaches none in another project or region.
    pub fn host_of(&self, node: &Node) -> Option<Host> {
        let Vm { project, region, zone, name } = Vm::of(node)?;
        let is_here = project == self.project && region == self.region;
        let is_draining = node.metadata.labels.iter().any(|all| all.get(OPERATION_LABEL).is_some_and(|v| v == "drain"));
        (is_here && !is_draining && names::is_legal(zone) && names::is_legal(name) && is_eligible(node))
            .then(|| Host { zone: zone.to_owned(), name: name.to_owned() })
    }

    /// In another project nothing of a Service is found, so it would get a new address, or be let go too early.
    pub fn check_project<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> Result<(), Problem> {
        check_flag("project", &self.project, nodes.filter_map(Vm::of).map(|vm| vm.project))
    }

    pub fn check_region<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> Result<(), Problem> {
        check_flag("region", &self.region, nodes.filter_map(Vm::of).map(|vm| vm.region))
    }

    pub(super) fn is_shared_vpc(&self) -> bool {
        self.host_project != self.project
    }

    pub(super) fn network_id(&self) -> Id {
        Id::new(Kind::Network, &self.host_project, Scope::Global, &self.network)
    }

    pub(super) fn subnet_id(&self, name: &str) -> Id {
        Id::new(Kind::Subnet, &self.host_project, Scope::Region(self.region.clone()), name)
    }

    pub(super) fn node_subnet(&self) -> Id {
        self.subnet_id(&self.subnet)
    }

    pub(super) fn firewall_id(&self, name: String) -> Id {
        Id::new(Kind::Firewall, &self.host_project, Scope::Global, name)
    }

    pub(super) fn regional(&self, kind: Kind, name: impl Into<String>) -> Id {
        Id::new(kind, &self.project, Scope::Region(self.region.clone()), name)
    }

    pub(super) fn instance(&self, host: &Host) -> Id {
        Id::new(Kind::Instance, &self.project, Scope::Zone(host.zone.clone()), &host.name)
    }
}

/// The parts of a `providerID`.
struct Vm<'a> {
    project: &'a str,
    region: &'a str,
    zone: &'a str,
    name: &'a str,
}

impl<'a> Vm<'a> {
    fn of(node: &'a Node) -> Option<Self> {
        let provider_id = node.spec.as_ref()?.provider_id.as_ref()?.strip_prefix("gce://")?;
        let [project, zone, name] = provider_id.split('/').collect::<Vec<_>>()[..] else { return None };
        Some(Self { project, region: names::region_of(zone)?, zone, name })
    }
}

/// Refuses a flag that no node bears out, unless there is none to ask.
fn check_flag<'a>(flag: &str, value: &str, mut of_nodes: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    match of_nodes.next() {
        Some(first) if first != value && !of_nodes.any(|other| other == value) => Err(Problem::new(
            Reason::LocationLocked,
            format!("No node is in the {flag} {value}, and one is in {first:?}. Correct the controller's --{flag}."),
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, json};

    use super::*;

    pub fn site() -> Site {
        let [cluster_id, project, region, network, subnet] =
            ["kubesystem-uid1", "p", "us-east1", "n", "s"].map(String::from);
        Site { cluster_id, host_project: project.clone(), project, region, network, subnet, node_tags: Vec::new() }
    }

    fn host(provider_id: &str, labels: &Value) -> Option<Host> {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"metadata": {"labels": labels}, "spec": {"providerID": provider_id}, "status": status});
        site().host_of(&serde_json::from_value(node).unwrap())
    }

    #[test]
    fn only_a_vm_of_this_project_and_region_is_a_host() {
        assert_eq!(
            host("gce://p/us-east1-b/vm", &json!({})),
            Some(Host { zone: "us-east1-b".into(), name: "vm".into() })
        );
        assert_eq!(host("gce://p/us-east1-b/vm", &json!({OPERATION_LABEL: "drain"})), None);
        for other in
            ["", "aws:///us-east1-b/vm", "gce://q/us-east1-b/vm", "gce://p/us-east10-b/vm", "gce://p/us-east1-b/.."]
        {
            assert_eq!(host(other, &json!({})), None, "{other}");
        }
    }
}
