//! The form of an external load balancer that stays in the cluster's region.

use plimsoll_crds::{ExternalMode, GCPClusterSpec, LoadBalancerType, NetworkTier, Scheme};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Regional {
    pub mode: ExternalMode,
    pub tier: NetworkTier,
}

impl Regional {
    /// None unless the spec has one of the regional types. `Layout::new` keeps it as `layout.regional`, from which the
    /// blueprint picks a proxy or a passthrough, and global or regional URLs.
    pub fn of(spec: &GCPClusterSpec) -> Option<Self> {
        let balancer = spec.load_balancer.as_ref()?;
        let external = balancer.external_load_balancer.as_ref();
        let mode = external.and_then(|external| external.mode).unwrap_or_default();
        let tier = external.and_then(|external| external.network_tier).unwrap_or_default();
        let is_regional = matches!(
            balancer.load_balancer_type?,
            LoadBalancerType::RegionalExternal | LoadBalancerType::RegionalInternalExternal
        );
        is_regional.then_some(Self { mode, tier })
    }
}

/// Whether a load balancer keeps the client's address and port, given the form of the external one.
pub(super) fn is_passthrough(scheme: Scheme, external: Option<Regional>) -> bool {
    scheme == Scheme::Internal || external.is_some_and(|regional| regional.mode == ExternalMode::Passthrough)
}
