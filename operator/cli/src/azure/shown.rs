//! How Azure's resources are shown.

use plimsoll_azure::{Id, Kind};
use plimsoll_engine::{Action, Observed};

use crate::interruption;
use crate::plan::Shown;

pub const RULES: &str = "properties.loadBalancingRules";

impl Shown for Id {
    fn noun(&self) -> &'static str {
        match self.kind {
            Kind::PublicIp => "public IP",
            Kind::Prefix => "public IP prefix",
            Kind::Pool => "backend pool",
            Kind::LoadBalancer => "load balancer",
            Kind::SecurityGroup => "security group",
            Kind::Network => "virtual network",
            Kind::Interface => "network interface",
            Kind::Vm => "VM",
            Kind::Instance => "scale set instance",
            Kind::ScaleSet => "scale set",
        }
    }

    fn name(&self) -> &str {
        Self::name(self)
    }

    fn shorten(&self, link: &str) -> Option<String> {
        let below = |prefix: &str| {
            let (start, rest) = link.split_at_checked(prefix.len())?;
            rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(prefix))
        };
        let (group, _) = self.path().split_once("/providers/")?;
        let in_the_group = || below(group)?.splitn(3, '/').nth(2);
        below(self.path()).or_else(in_the_group).map(str::to_owned)
    }

    fn interruption(action: &Action<Self>, observed: &Observed<Self>) -> Option<String> {
        interruption::azure::of(action, observed)
    }
}
