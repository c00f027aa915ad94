//! Looks for what a cluster needs and others have to provide: firewall rules, and NAT.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde_json::Value;

use super::{Blueprint, Settings};
use crate::compute::{Compute, Error, Reach};
use crate::{Id, Kind, items, subnets};

const NATS_ALL_SUBNETS: [&str; 2] = ["ALL_SUBNETWORKS_ALL_IP_RANGES", "ALL_SUBNETWORKS_ALL_PRIMARY_IP_RANGES"];

impl Blueprint {
    /// The commands that create those of [`Self::unmanaged_rules`] which the network lacks. `resources` are the
    /// cluster's, as its plan left them.
    pub async fn missing_rules(
        &self,
        compute: &Compute,
        settings: &Settings,
        resources: &BTreeMap<Id, Value>,
    ) -> Result<Vec<String>, Error> {
        let network = settings.location().network();
        let listed = compute.list(&network.project, Kind::Firewall).await?;
        let rules: Vec<Value> = listed.users_of(&network).map(crate::compute::Listed::body).collect();
        let rules: Vec<&Value> = rules.iter().collect();
        let range_of = |id: &Id| subnets::primary_range(resources.get(id)?).map(IpNet::from);
        let mut vm_ranges: Option<Vec<IpNet>> = self.vm_subnets.iter().map(range_of).collect();
        if vm_ranges.is_none() {
            let found = compute.get_all(self.vm_subnets.iter().cloned()).await?;
            vm_ranges = self.vm_subnets.iter().map(|id| Some(subnets::primary_range(found.get(id)?)?.into())).collect();
        }
        let vm_ranges = vm_ranges.unwrap_or_default();
        let needed = self.unmanaged_rules.iter().map(|rule| rule.resolved(resources));
        Ok(needed.filter(|rule| !rule.is_met_by(&rules, &vm_ranges)).map(|rule| rule.command(&network)).collect())
    }

    /// Whether the NAT that we keep serves every subnet.
    pub fn has_own_nat(&self, settings: &Settings) -> bool {
        let router = self.graphs.wanted.body(&settings.layout.router());
        router.is_some_and(|router| items(&router["nats"]).iter().any(|nat| serves(nat, None)))
    }

    /// What no NAT serves: a subnet for VMs or, if it is open which they will use, the network.
    pub async fn without_nat(&self, compute: &Compute, settings: &Settings) -> Result<Option<Id>, Error> {
        let (network, region) = (settings.location().network(), settings.location().regional());
        let listed =
            compute.within(Reach::default().needing([region.clone()])).list(&network.project, Kind::Router).await?;
        let routers = listed.users_of(&network).filter(|router| router.id.scope == region);
        let routers: Vec<Value> = routers.map(crate::compute::Listed::body).collect();
        let nats = routers.iter().flat_map(|router| items(&router["nats"]));
        let nats: Vec<&Value> = nats.filter(|nat| nat["type"] != "PRIVATE").collect();
        let unserved = self.vm_subnets.iter().find(|subnet| !nats.iter().any(|nat| serves(nat, Some(subnet))));
        Ok(unserved.cloned().or(nats.is_empty().then_some(network)))
    }
}

/// Without a `subnet`, whether it serves them all.
fn serves(nat: &Value, subnet: Option<&Id>) -> bool {
    let mut listed = items(&nat["subnetworks"]).iter().filter_map(|entry| Id::from_link(&entry["name"]));
    NATS_ALL_SUBNETS.iter().any(|all| nat["sourceSubnetworkIpRangesToNat"] == *all)
        || listed.any(|id| Some(&id) == subnet)
}
