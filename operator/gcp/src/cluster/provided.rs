//! Looks for what a cluster needs and others have to provide: firewall rules, and NAT.

use ipnet::IpNet;

use super::{Blueprint, Settings};
use crate::compute::{Compute, Error, SurveyScopes};
use crate::kinds::router::Nat;
use crate::kinds::{Firewall, Router, Subnet};
use crate::{Bodies, Id, Kind};

impl Blueprint {
    /// The commands that create those of [`Self::unmanaged_rules`] which the network lacks. `resources` are the
    /// cluster's, as its plan left them.
    pub async fn missing_rules(
        &self,
        compute: &Compute,
        settings: &Settings,
        resources: &(impl Bodies + Sync),
    ) -> Result<Vec<String>, Error> {
        let network = settings.location().network();
        let listed = compute.list(&network.project, Kind::Firewall).await?;
        let rules: Vec<Firewall> = listed.users_of(&network).map(|rule| Firewall::from_json(&rule.body())).collect();
        let mut vm_ranges = self.vm_ranges(resources);
        if vm_ranges.is_none() {
            vm_ranges = self.vm_ranges(&compute.get_all(self.vm_subnets.iter().cloned()).await?);
        }
        let vm_ranges = vm_ranges.unwrap_or_default();
        let needed = self.unmanaged_rules.iter().map(|rule| rule.resolved(resources));
        Ok(needed.filter(|rule| !rule.is_met_by(&rules, &vm_ranges)).map(|rule| rule.command(&network)).collect())
    }

    /// None unless `found` has them all.
    fn vm_ranges(&self, found: &impl Bodies) -> Option<Vec<IpNet>> {
        self.vm_subnets.iter().map(|id| Some(found.read::<Subnet>(id)?.primary_range()?.into())).collect()
    }

    /// What no NAT serves: a subnet for VMs or, if it is open which they will use, the network.
    pub async fn without_nat(&self, compute: &Compute, settings: &Settings) -> Result<Option<Id>, Error> {
        let (network, region) = (settings.location().network(), settings.location().regional());
        let listed = compute
            .within(SurveyScopes::default().with_needed([region.clone()]))
            .list(&network.project, Kind::Router)
            .await?;
        let routers = listed.users_of(&network).filter(|router| router.id.scope == region);
        let nats = routers.flat_map(|router| Router::from_json(&router.body()).nats);
        let nats: Vec<Nat> = nats.filter(Nat::is_public).collect();
        let serves = |nat: &Nat, id: &Id| nat.serves_all_subnets() || nat.subnetworks.iter().any(|it| it.name.is(id));
        let unserved = self.vm_subnets.iter().find(|subnet| !nats.iter().any(|nat| serves(nat, subnet)));
        Ok(unserved.cloned().or(nats.is_empty().then_some(network)))
    }
}
