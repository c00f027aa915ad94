//! Google Cloud for the engine: the client, the kinds of resource, and the blueprints that turn specs into graphs.
//!
//! Only [`auth`], [`compute`] and the `survey` modules do I/O. The rest is pure.

mod adopted;
pub mod assumed;
pub mod auth;
mod bodies;
mod body;
pub mod cluster;
pub mod compute;
pub mod description;
mod id;
pub mod kinds;
mod labels;
pub mod machine;
mod mark;
mod names;
mod problem;
mod ranges;
pub mod service;
mod subnets;

pub use adopted::Adopted;
pub use bodies::Bodies;
pub use body::Link;
pub use description::Call;
pub use id::{Id, Scope};
pub use kinds::Kind;
pub use mark::{Mark, OWNER_ID_ANNOTATION, OwnerKind};
pub use names::Role;
pub use plimsoll_cloud::{Problem, Reason};
pub use problem::contested;

pub type Plan = plimsoll_engine::Plan<Id>;
pub type Progress = plimsoll_engine::Progress<Id, compute::Error>;

/// The two graphs that a plan is made from.
#[derive(Debug, Default)]
pub struct Graphs {
    pub wanted: plimsoll_engine::Wanted<Id>,
    pub observed: plimsoll_engine::Observed<Id>,
}

impl Graphs {
    /// The graphs that delete all that is ours. An insert that is still invisible may use any of it, so that is awaited
    /// first.
    fn removing(observed: plimsoll_engine::Observed<Id>) -> Self {
        let mut wanted = plimsoll_engine::Wanted::default();
        let unseen = observed.busy.iter().filter(|id| !observed.resources.contains_key(id));
        for (id, _) in observed.ours() {
            wanted.postpone(id, unseen.clone().cloned());
        }
        Self { wanted, observed }
    }

    pub fn plan(&self, mark: &Mark) -> Result<Plan, Problem> {
        let is_listed = |id: &Id| id.member.is_some() || id.kind.description().owners.contains(&mark.kind);
        debug_assert!(self.wanted.entries().all(|(id, _)| is_listed(id)), "a kind lacks {} in its owners", mark.kind);
        plimsoll_engine::plan(&self.wanted, &self.observed)
            .map_err(|refusal| problem::refused(&refusal, &self.observed, mark))
    }
}

/// The items of a JSON list. Compute leaves empty lists out.
fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use plimsoll_engine::{Found, Observed, Owner, Step};
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_is_deleted_while_an_insert_is_invisible() {
        let [network, rule] = [Kind::Network, Kind::Firewall].map(|kind| Id::new(kind, "p", Scope::Global, "n"));
        let resources = [(network, Found::new(json!({}), Owner::Us))].into();
        let Graphs { wanted, observed } = Graphs::removing(Observed { resources, busy: [rule].into() });
        let actions = plimsoll_engine::plan(&wanted, &observed).unwrap().actions;
        assert!(matches!(actions[1].step, Step::Delete) && actions[1].after.contains(&0), "{actions:?}");
    }
}
