//! What the cloud is assumed to hold when a Service is planned offline.

use plimsoll_service::{IpFamily, Side};

use super::address::{asked_for, named};
use super::settings::Settings;
use super::survey::Survey;
use crate::Kind;
use crate::assumed::{self, Assumed};
use crate::kinds::Subnet;

const PLACEHOLDER_ADDRESS: &str = "the-one-with-that-ip";

impl Survey {
    pub fn assume(settings: &Settings<'_>) -> Assumed<Self> {
        let Settings { layout, side, request, .. } = settings;
        let mut survey = Self::default();
        let has_ipv6 = request.families.contains(&IpFamily::IPv6);
        let ipv6_subnet = settings.ipv6_subnet.iter().filter(|_| has_ipv6);
        for id in settings.subnet.iter().chain(ipv6_subnet).cloned().chain([layout.site.node_subnet()]) {
            let subnet = Subnet {
                stack_type: if has_ipv6 { "IPV4_IPV6" } else { "IPV4_ONLY" }.into(),
                ipv6_access_type: settings.scheme(),
                ..assumed::subnet(&layout.site.network_id(), request.ip)
            };
            survey.resources.insert(id, subnet.into());
        }
        for (id, family) in settings.addresses.iter().zip(&request.families) {
            survey.resources.insert(id.clone(), asked_for(settings, *family).into());
        }
        // Only Google chooses an external IP, so someone has reserved this one.
        if *side == Side::External && request.ip.is_some() && named(settings, &survey, IpFamily::IPv4).is_none() {
            let id = layout.site.regional(Kind::Address, PLACEHOLDER_ADDRESS);
            survey.resources.insert(id, asked_for(settings, IpFamily::IPv4).into());
        }
        Assumed { assumptions: vec![assumed::emptiness(&survey.resources)], survey }
    }
}
