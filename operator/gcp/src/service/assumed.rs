//! The cloud as a Service implies it.

use plimsoll_service::Side;
use serde_json::json;

use super::{Settings, Survey};
use crate::Kind;
use crate::assumed::{self, Assumed};

const STAND_IN_ADDRESS: &str = "the-one-with-that-ip";

impl Survey {
    pub fn assume(settings: &Settings<'_>) -> Assumed<Self> {
        let Settings { layout, side, request, .. } = settings;
        let mut survey = Self::default();
        for id in settings.subnet.iter().cloned().chain([settings.node_subnet()]) {
            survey.resources.insert(id, assumed::subnet(&layout.site.network_id(), request.ip).into());
        }
        // Only Google chooses an external IP, so someone has reserved this one.
        let reserved = (*side == Side::External && request.ip.is_some())
            .then(|| layout.site.regional(Kind::Address, STAND_IN_ADDRESS));
        if let Some(id) = settings.addresses.first().cloned().or(reserved) {
            let subnet = (*side == Side::Internal).then(|| settings.subnet.clone().unwrap_or(settings.node_subnet()));
            let body = json!({
                "address": request.ip,
                "addressType": settings.scheme(),
                "networkTier": settings.tier,
                "subnetwork": subnet.map(|subnet| subnet.link()),
            });
            survey.resources.insert(id, body);
        }
        Assumed { assumptions: vec![assumed::emptiness(&survey.resources)], survey }
    }
}
