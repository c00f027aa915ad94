//! The annotations in which a pass writes things down for later ones. Their formats are in `docs/contributor/architecture.md`.

use plimsoll_gcp::OWNER_ID_ANNOTATION;

pub const ADMITTED: &str = "plimsoll.dev/admitted";
pub const ADOPTED: &str = "plimsoll.dev/adopted";
pub const APPLIED_LABELS: &str = "plimsoll.dev/applied-labels";
pub const APPLIED_RANGES: &str = "plimsoll.dev/applied-ranges";
pub const APPLIED_SETTINGS: &str = "plimsoll.dev/applied-settings";
pub const APPLIED_TAGS: &str = "plimsoll.dev/applied-tags";
pub const CLEANED_UP: &str = "plimsoll.dev/cleaned-up";
pub const DRAINING_SINCE: &str = "plimsoll.dev/draining-since";
pub const ENDPOINT: &str = "plimsoll.dev/endpoint";
pub const HELD_SECRETS: &str = "plimsoll.dev/held-secrets";
pub const INTERNAL_ADDRESS: &str = "plimsoll.dev/internal-address";
pub const LABELS_HASH: &str = "plimsoll.dev/labels-hash";
pub const LOCATION: &str = "plimsoll.dev/location";
pub const PROVIDER_ID: &str = "plimsoll.dev/provider-id";
pub const SUBNET_REGIONS: &str = "plimsoll.dev/subnet-regions";
pub const TAKEOVER: &str = "plimsoll.dev/takeover";

/// Those of which the status keeps a copy.
pub const RECORD: [&str; 17] = [
    OWNER_ID_ANNOTATION,
    ADMITTED,
    ADOPTED,
    APPLIED_LABELS,
    APPLIED_RANGES,
    APPLIED_SETTINGS,
    APPLIED_TAGS,
    CLEANED_UP,
    DRAINING_SINCE,
    ENDPOINT,
    HELD_SECRETS,
    INTERNAL_ADDRESS,
    LABELS_HASH,
    LOCATION,
    PROVIDER_ID,
    SUBNET_REGIONS,
    TAKEOVER,
];
