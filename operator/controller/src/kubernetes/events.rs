//! Events. kube's recorder is not used, since it folds Events that differ only in their text into one.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1 as events;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use super::throttle::throttled;
use crate::text::printable;

const MAX_NOTE_BYTES: usize = 1024;
static INSTANCE: LazyLock<String> =
    LazyLock::new(|| std::env::var("POD_NAME").unwrap_or_else(|_| "plimsoll".to_owned()));

/// A reason and a message.
#[derive(Clone, Debug)]
pub enum Event {
    Normal(&'static str, String),
    Warning(&'static str, String),
}

/// Logs the Event and records it. Losing it is no reason to fail a pass.
pub(super) async fn publish(client: &Client, regarding: ObjectReference, event: Event) {
    let (Event::Normal(reason, text) | Event::Warning(reason, text)) = &event;
    let (reason, text) = (*reason, printable(text));
    let kind = match event {
        Event::Normal(..) => {
            tracing::info!(reason, "{text}");
            "Normal"
        }
        Event::Warning(..) => {
            tracing::warn!(reason, "{text}");
            "Warning"
        }
    };
    let api: Api<events::Event> = Api::namespaced(client.clone(), regarding.namespace.as_deref().unwrap_or_default());
    let event = events::Event {
        metadata: ObjectMeta { generate_name: Some("plimsoll-".to_owned()), ..ObjectMeta::default() },
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(kind.to_owned()),
        reason: Some(reason.to_owned()),
        action: Some("Reconcile".to_owned()),
        note: Some(text[..text.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
        regarding: Some(regarding),
        reporting_controller: Some("plimsoll".to_owned()),
        reporting_instance: Some(INSTANCE.clone()),
        ..events::Event::default()
    };
    if let Err(error) = throttled(api.create(&PostParams::default(), &event)).await {
        tracing::debug!(%error, "Cannot record an Event");
    }
}
