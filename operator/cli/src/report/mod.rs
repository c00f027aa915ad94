//! Plans and load balancers as they are shown, on either cloud. Every output format is made from these values.

mod fields;
mod object;
mod shown;
mod steps;
mod tree;

pub use fields::Field;
pub use object::{ObjectPlan, Vertex, uses};
pub use shown::Shown;
pub use steps::{Entry, Verb, is_replacement};
pub use tree::{Branch, State, socket, tally};
