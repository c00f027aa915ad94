//! A GCPCluster's network and load balancers.
//!
//! [`Settings`] is the validated spec, [`Survey`] is what the cloud holds, and [`Blueprint`] and [`Teardown`] turn the
//! two into graphs.

mod address;
mod advertised;
mod applied;
mod assumed;
mod blueprint;
mod dns;
mod endpoint;
mod firewall;
mod hand_edits;
mod layout;
mod links;
mod load_balancer;
mod needed_rule;
mod network;
mod observe;
mod owner;
mod ownership;
mod placement;
mod ports;
mod probe;
mod provided;
mod record;
mod reserved;
mod settings;
mod sharing;
mod subnet_rules;
mod survey;
mod takeover;
mod teardown;
mod transition;
mod validation;

pub use blueprint::Blueprint;
pub use dns::{IpRelease, RELEASE_IPS_ANNOTATION};
pub use endpoint::Endpoint;
pub use layout::{Layout, Location};
pub use links::links;
pub use needed_rule::NeededRule;
pub use record::{AppliedSettings, InternalAddress, Record};
pub use settings::{ClusterRanges, Settings};
pub use sharing::{Holder, Neighbour};
pub use survey::Survey;
pub use takeover::{Approval, CapgCluster};
pub use teardown::Teardown;

pub(crate) use layout::declared_subnets;
