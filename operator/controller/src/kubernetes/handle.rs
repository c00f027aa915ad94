//! The object of a pass. Every write is conditional on the version that the pass has seen, and none is sent when
//! nothing changes. kube's `finalizer` helper is not used, since it cannot save annotations in the same write.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use plimsoll_cloud::{Problem, Reason};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::events::{self, Event};
use super::object::{Object, annotation, readiness, time_since};
use super::throttle::{self, throttled};
use crate::conditions::{self, ConditionState, HasConditions, Type};
use crate::metrics::Metrics;

/// Why a pass runs, which decides how fresh its reads of the cloud have to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The object has changed, or its last pass did not settle. Lists may not show our own recent writes yet.
    Change,
    /// The object had settled, and a related object has changed.
    Related,
    /// The object had settled, and its resync was due at this moment. It comes from the cache.
    Resync(Instant),
}

impl Trigger {
    pub fn resync(self) -> Option<Instant> {
        if let Self::Resync(moment) = self { Some(moment) } else { None }
    }
}

pub struct Handle<K: Object> {
    client: Client,
    api: Api<K>,
    pub object: K,
    /// Whether several passes in a row have ended unfinished.
    pub is_stuck: bool,
    pub trigger: Trigger,
    /// The `Ready` condition when the pass began, if it was about the present spec.
    ready_before: Option<Condition>,
    /// Set once the metadata has changed under the pass. Only the status may be written after that.
    newer_version: Option<String>,
    /// The status with edits that have yet to be written.
    unsent: Option<K::Status>,
    /// A patch that goes along with the next write.
    unsent_patch: Option<Value>,
}

impl<K: Object> Handle<K> {
    /// Reads the object from the API server, since the cache may not show our own last write yet.
    pub async fn read(client: &Client, cached: &ObjectMeta) -> kube::Result<Option<Self>> {
        let api: Api<K> = Api::namespaced(client.clone(), cached.namespace.as_deref().unwrap_or_default());
        let object = throttle::throttled_first_call(api.get_opt(cached.name.as_deref().unwrap_or_default())).await?;
        Ok(object.map(|object| Self::of(client, object)))
    }

    pub fn of(client: &Client, mut object: K) -> Self {
        object.meta_mut().managed_fields = None;
        let api = Api::namespaced(client.clone(), object.meta().namespace.as_deref().unwrap_or_default());
        let ready_before = readiness(&object).cloned();
        Self {
            client: client.clone(),
            api,
            object,
            is_stuck: false,
            trigger: Trigger::Change,
            ready_before,
            newer_version: None,
            unsent: None,
            unsent_patch: None,
        }
    }

    /// Whether the API server has the object as the pass sees it. A cache whose watch has broken does not know.
    pub async fn is_up_to_date(&self) -> bool {
        let stored = throttled(self.api.get(&self.object.name_any())).await;
        stored.is_ok_and(|stored| stored.meta().resource_version == self.object.meta().resource_version)
    }

    pub fn namespace(&self) -> &str {
        self.object.meta().namespace.as_deref().unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.object.meta().deletion_timestamp.is_some()
    }

    /// Whether this very spec was reached before.
    pub fn was_ready(&self) -> bool {
        self.ready_before.as_ref().is_some_and(|ready| ready.status == "True")
    }

    /// Whether this pass is a retry after a problem.
    pub fn was_failing(&self) -> bool {
        // A machine that stays ready through a failed edit tells of that in its message.
        let tells_of_one = |ready: &Condition| {
            ready.reason.parse::<Reason>().is_ok() || ready.status == "True" && !ready.message.is_empty()
        };
        self.ready_before.as_ref().is_some_and(tells_of_one)
    }

    pub fn observe_time_to_ready(&self, metrics: &Metrics) {
        let age = self.object.creation_timestamp().map(|created| time_since(created.0));
        metrics.became_ready(&K::controller_name(), age.unwrap_or_default());
    }

    /// Holds a merge patch back until the next write, which it may then share.
    pub fn patch_later(&mut self, patch: Value) {
        self.unsent_patch = Some(patch);
    }

    pub async fn send_patch(&mut self) -> kube::Result<()> {
        match self.unsent_patch.take() {
            Some(patch) => self.patch(patch).await,
            None => Ok(()),
        }
    }

    /// Ends a deletion. The object may be gone at once, so no status is written afterwards.
    pub async fn remove_last_finalizer(&mut self, finalizer: &str) -> kube::Result<()> {
        self.change_finalizers(None, &[finalizer]).await?;
        self.unsent = None;
        Ok(())
    }

    pub async fn change_finalizers(&mut self, add: Option<&str>, remove: &[&str]) -> kube::Result<()> {
        self.change_claim(add, remove, &[]).await
    }

    /// Changes finalizers, and in the same write sets annotations, or removes those without a value.
    pub async fn change_claim(
        &mut self,
        add: Option<&str>,
        remove: &[&str],
        annotations: &[(&str, Option<&str>)],
    ) -> kube::Result<()> {
        let held: Vec<&str> = self.object.finalizers().iter().map(String::as_str).collect();
        let kept = held.iter().copied().filter(|finalizer| !remove.contains(finalizer));
        let wanted: Vec<&str> = kept.chain(add.filter(|finalizer| !held.contains(finalizer))).collect();
        let mut patch = json!({"metadata": {"finalizers": wanted}});
        for (key, value) in annotations.iter().filter(|(key, value)| annotation(self.object.meta(), key) != *value) {
            patch["metadata"]["annotations"][*key] = json!(value);
        }
        if wanted == held && patch["metadata"]["annotations"].is_null() {
            return Ok(());
        }
        self.patch(patch).await
    }

    /// Sets annotations, or removes those without a value, and in the same write merges `spec` into the spec.
    pub async fn record(&mut self, annotations: &[(&str, Option<String>)], spec: Option<Value>) -> kube::Result<()> {
        let changed = annotations.iter().filter(|(key, value)| annotation(self.object.meta(), key) != value.as_deref());
        let changed: Map<String, Value> = changed.map(|(key, value)| ((*key).to_owned(), json!(value))).collect();
        if changed.is_empty() && spec.is_none() {
            return Ok(());
        }
        let mut patch = json!({"metadata": {"annotations": changed}, "spec": spec.unwrap_or_else(|| json!({}))});
        json_patch::merge(&mut patch, &self.unsent_patch.take().unwrap_or_else(|| json!({})));
        self.patch(patch).await
    }

    /// Like [`Self::report`], but the edit goes along with the next one, or at the end of the pass.
    pub fn report_later(&mut self, edit: impl FnOnce(&mut K::Status, Option<i64>)) {
        let status = self.edited(edit);
        let is_news = self.object.status().map_or(status != K::Status::default(), |stored| *stored != status);
        self.unsent = is_news.then_some(status);
    }

    /// Sets or removes a condition, like [`Self::report_later`].
    pub fn set_condition(&mut self, kind: Type, state: Option<ConditionState>) {
        self.report_later(|status, generation| status.conditions_for(generation).set_or_remove(kind, state));
    }

    /// Like [`Self::report`], but on a busy API server the edit goes along with the next one.
    pub async fn report_soon(&mut self, edit: impl FnOnce(&mut K::Status, Option<i64>)) -> kube::Result<()> {
        self.report_later(edit);
        if self.unsent.is_some() && throttle::admits_optional_write() { self.flush().await } else { Ok(()) }
    }

    /// Whether the status has yet to get its copy of the record as it is now. Until then, the cloud must not be written.
    pub fn has_unsaved_record(&self) -> bool {
        let saved = self.object.status().and_then(K::record_in);
        self.unsent.as_ref().is_some_and(|unsent| K::record_in(unsent) != saved)
    }

    pub async fn flush(&mut self) -> kube::Result<()> {
        if self.unsent.is_some() { self.report(|_, _| {}).await } else { self.send_patch().await }
    }

    fn edited(&mut self, edit: impl FnOnce(&mut K::Status, Option<i64>)) -> K::Status {
        let mut status = self.unsent.take().or_else(|| self.object.status().cloned()).unwrap_or_default();
        edit(&mut status, self.object.meta().generation);
        status
    }

    /// Edits the status. `edit` also gets the object's generation.
    pub async fn report(&mut self, edit: impl FnOnce(&mut K::Status, Option<i64>)) -> kube::Result<()> {
        self.send_patch().await?;
        let status = self.edited(edit);
        if self.object.status() == Some(&status) {
            return Ok(());
        }
        match self.patch_status(&status).await {
            // Someone's new label or annotation does not make the status untrue. It still causes another pass.
            Err(kube::Error::Api(conflict)) if conflict.code == 409 => {
                let fresh = throttled(self.api.get(&self.object.name_any())).await?;
                let essence = |object: &K| (object.uid(), object.meta().generation, object.status().cloned());
                if essence(&fresh) != essence(&self.object) {
                    return Err(kube::Error::Api(conflict));
                }
                self.newer_version = fresh.resource_version();
                self.patch_status(&status).await
            }
            result => result,
        }
    }

    async fn patch_status(&mut self, status: &K::Status) -> kube::Result<()> {
        let version = self.newer_version.clone().or_else(|| self.object.resource_version());
        let set = |path: &[&str], value| {
            PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
        };
        // The patch is several times the size of the status, so it is made only when the call's turn has come.
        let call = async {
            let version = set(&["metadata", "resourceVersion"], json!(version));
            let patch = Patch::<()>::Json(json_patch::Patch(vec![version, set(&["status"], json!(status))]));
            self.api.patch_status(&self.object.name_any(), &patch_params(), &patch).await
        };
        let mut patched = throttled(call).await?;
        if self.newer_version.is_some() {
            self.newer_version = patched.resource_version();
            *self.object.status_mut() = patched.status_mut().take();
        } else {
            self.set(patched);
        }
        Ok(())
    }

    /// Edits the status, and records a Warning if `Ready` did not tell of the problem already.
    pub async fn report_problem(
        &mut self,
        problem: &Problem,
        edit: impl FnOnce(&mut K::Status, Option<i64>),
    ) -> kube::Result<()> {
        self.report(edit).await?;
        let message = |ready: Option<&Condition>| ready.map(|ready| ready.message.clone());
        if message(conditions::find(self.object.conditions(), K::READY)) != message(self.ready_before.as_ref()) {
            self.publish(Event::Warning(problem.reason.into(), problem.message.clone())).await;
        }
        Ok(())
    }

    pub async fn publish(&self, event: Event) {
        events::publish(&self.client, self.object.object_ref(&()), event).await;
    }

    pub async fn patch(&mut self, mut patch: Value) -> kube::Result<()> {
        patch["metadata"]["resourceVersion"] = json!(self.object.resource_version());
        let before = self.object.meta().generation;
        self.set(throttled(self.api.patch(&self.object.name_any(), &patch_params(), &Patch::Merge(patch))).await?);
        let patched = self.object.meta().clone();
        self.report_later(|status, _| K::follow_patch(status, &patched, before));
        Ok(())
    }

    /// `managedFields` would take more memory than all the rest, for as long as the pass runs.
    fn set(&mut self, object: K) {
        self.object = object;
        self.object.meta_mut().managed_fields = None;
    }
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some("plimsoll".to_owned()), ..PatchParams::default() }
}
