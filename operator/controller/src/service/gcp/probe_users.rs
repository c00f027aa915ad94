//! Keeps one Service from removing the shared health check and its firewall rule just as another comes to rely on them.
//!
//! A removal is announced before it starts, and starts no call once there is a user. A user signs up first, and then
//! waits for the removals to end before it reads the cloud. So either the removal sees the user, or the user its result.

use std::collections::HashSet;

use plimsoll_engine::Step;
use plimsoll_gcp::Plan;
use plimsoll_gcp::service::Layout;
use tokio::sync::watch;

use crate::kubernetes;
use crate::service::object::ServiceObject;

type Key = kubernetes::Key<ServiceObject>;

#[derive(Default)]
pub struct ProbeUsers(watch::Sender<State>);

#[derive(Default)]
struct State {
    users: HashSet<Key>,
    removers: HashSet<Key>,
}

/// A removal under way, until this is dropped.
pub struct Removal<'a> {
    users: &'a ProbeUsers,
    remover: Key,
}

impl ProbeUsers {
    pub async fn join(&self, service: Key) {
        self.0.send_if_modified(|state| state.users.insert(service));
        let _ = self.0.subscribe().wait_for(|state| state.removers.is_empty()).await;
    }

    pub fn leave(&self, service: &Key) {
        self.0.send_if_modified(|state| state.users.remove(service));
    }

    pub fn exist(&self) -> bool {
        !self.0.borrow().users.is_empty()
    }

    /// Announces the plan, if it removes a shared resource.
    pub fn announce(&self, remover: Key, plan: &Plan, layout: &Layout<'_>) -> Option<Removal<'_>> {
        let shared = layout.shared();
        plan.actions.iter().find(|action| matches!(action.step, Step::Delete) && shared.contains(&action.target))?;
        self.0.send_if_modified(|state| state.removers.insert(remover.clone()));
        Some(Removal { users: self, remover })
    }

    /// Whether the Service's plan removes what another has come to need.
    pub fn must_stop(&self, remover: &Key) -> bool {
        let state = self.0.borrow();
        state.removers.contains(remover) && !state.users.is_empty()
    }
}

impl Drop for Removal<'_> {
    fn drop(&mut self) {
        self.users.0.send_if_modified(|state| state.removers.remove(&self.remover));
    }
}
