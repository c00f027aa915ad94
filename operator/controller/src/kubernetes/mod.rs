//! Reading, watching and writing Kubernetes objects. Nothing here knows a cloud.

mod client;
mod events;
mod handle;
mod object;
pub mod throttle;
mod watch;

pub use client::with_deadline;
pub use events::Event;
pub use handle::{Handle, Trigger, patch_params};
pub use object::{Guarded, Key, Object, annotation, decoded, hash_of, key, key_of, label, readiness, time_since};
pub use watch::{LAST_APPLIED_ANNOTATION, Watch, Watched, within};
