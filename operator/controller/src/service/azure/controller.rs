//! All Services share two load balancers and a security group, so one key and one pass serve the whole cluster.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube::runtime::controller::Action;
use plimsoll_azure::service::{FINALIZER, Host, Scope, revision};

use super::context::Context;
use super::pass::{self, State};
use crate::kubernetes::{Guarded, Object, decoded};
use crate::reconciler::{Failure, Periods, debounce, singleton, with_timeout};
use crate::service::object::ServiceObject;
use crate::service::workload::service_of;

struct Reconciler {
    context: Context,
    state: Mutex<State>,
    /// Set at once by each change, since a requeue may come before the debounced trigger.
    has_changed: AtomicBool,
}

/// Runs until the manager stops, and the last pass has ended.
pub async fn run(context: Context) {
    let (edits, others) = (edits(&context), other_changes(&context));
    let reconciler = Arc::new(Reconciler { context, state: Mutex::default(), has_changed: AtomicBool::default() });
    let note = |this: Arc<Reconciler>| move |()| this.has_changed.store(true, Ordering::Relaxed);
    let triggers = debounce(edits.map(note(reconciler.clone())), others.map(note(reconciler.clone())));
    singleton(&reconciler.context.manager, triggers)
        .run(|_, this| reconcile(this), |_, failure, this| error_policy(failure, &this), reconciler.clone())
        .for_each(async |_| {})
        .await;
}

async fn reconcile(this: Arc<Reconciler>) -> Result<Action, Failure> {
    let (manager, mut state) = (&this.context.manager, std::mem::take(&mut *this.state()));
    if this.has_changed.swap(false, Ordering::Relaxed) {
        state.note_change();
    }
    let outcome = with_timeout(manager, Box::pin(pass::run(&this.context, &mut state))).await;
    manager.metrics.count_pass(&ServiceObject::controller_name(), outcome.into());
    tracing::debug!(?outcome, version = state.version.take(), "Pass finished");

    let periods = Periods::of(&manager.options);
    let action = outcome
        .failure(periods)
        .map_or_else(|| Ok(state.requeue(|retries| retries.after(outcome, periods).unwrap_or(periods.resync))), Err);
    *this.state() = state;
    action
}

fn error_policy(failure: &Failure, this: &Reconciler) -> Action {
    this.state().requeue(|retries| retries.after_failure(failure))
}

impl Reconciler {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn edits(context: &Context) -> impl Stream<Item = ()> + use<> {
    let scope = context.scope;
    let is_edit = move |old: Option<&_>, new: Option<&_>| {
        managed(scope, new).is_some_and(|new| managed(scope, old).map(revision) != Some(revision(new)))
    };
    context.services.filtered(is_edit).map(drop)
}

/// A Service that has gone or has lost our finalizer, a node other than by its heartbeat, and the pods of a Service.
fn other_changes(context: &Context) -> impl Stream<Item = ()> + use<> {
    let (scope, site, services) = (context.scope, context.site.clone(), context.services.store.clone());
    let is_claimed = |service: &Service| service.finalizers().iter().any(|held| held == FINALIZER);
    let lost = context.services.filtered(move |old, new| {
        managed(scope, old).is_some_and(|old| managed(scope, new).is_none_or(|new| is_claimed(old) && !is_claimed(new)))
    });
    let nodes = context.nodes.changes(move |node| Some(Host::of(node, &site)));
    let pods = context.slices.filtered(move |old, new| {
        new.or(old).is_some_and(|slice| managed(scope, services.get(&service_of(slice)).as_deref()).is_some())
    });
    stream::select_all([lost.map(drop).boxed(), nodes.map(drop).boxed(), pods.map(drop).boxed()])
}

fn managed(scope: Scope, service: Option<&Guarded<ServiceObject>>) -> Option<&Service> {
    Some(&decoded(service?)?.0).filter(|service| scope.attends(service))
}
