//! What the reports need to know of a cloud.

use plimsoll_engine::{Action, Observed, Plan, ResourceId};

/// What a cloud adds to its resources' ids, so that their plans can be shown.
pub trait Shown: ResourceId {
    /// The kind of resource, in words.
    fn noun(&self) -> &'static str;

    fn name(&self) -> &str;

    /// A link in one of this resource's fields, without what the two have in common.
    fn shorten(&self, link: &str) -> Option<String>;

    /// What clients will notice of an action, if anything. The rest of its plan may make up for it.
    fn interruption(plan: &Plan<Self>, action: &Action<Self>, observed: &Observed<Self>) -> Option<String>;
}
