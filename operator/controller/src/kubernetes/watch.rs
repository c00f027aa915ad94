//! One watch for each kind, which fills a store and feeds any number of controllers.
//!
//! kube's shared streams would stall behind a standby's idle controllers, and its predicate filter drops deletions.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::unbounded;
use futures::{Stream, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use plimsoll_cloud::Backoff;
use serde::de::DeserializeOwned;

use crate::manager::Manager;

/// A restart of the API server costs two delays, as the watch then expires. kube's own reach a minute each.
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(10) };
/// A page is held three times over while it is decoded.
const PAGE_SIZE: u32 = 100;
pub const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub trait Watched:
    Resource<DynamicType: Clone + Eq + Hash + Send + Sync> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Watched for K where
    K: Resource<DynamicType: Clone + Eq + Hash + Send + Sync>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Gets an object before and after a change. A new object has no before, and a deleted one no after.
type Handler<K> = Box<dyn Fn(Option<&Arc<K>>, Option<&Arc<K>>) + Send>;

#[derive(Clone)]
pub struct Watch<K: Watched> {
    pub store: Store<K>,
    pub kind: K::DynamicType,
    handlers: Arc<Mutex<Vec<Handler<K>>>>,
}

impl<K: Watched> Watch<K> {
    /// Returns once the store is filled. It holds only the objects to `keep`.
    pub async fn start(
        manager: &Manager,
        api: Api<K>,
        config: watcher::Config,
        kind: K::DynamicType,
        keep: impl Fn(&K) -> bool + Send + 'static,
    ) -> Self {
        let path = api.resource_url().to_owned();
        let events = watcher(api, config.page_size(PAGE_SIZE)).modify(drop_bulky_metadata);
        Self::follow(manager, events, path, kind, keep).await
    }

    async fn follow(
        manager: &Manager,
        events: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
        path: String,
        kind: K::DynamicType,
        keep: impl Fn(&K) -> bool + Send + 'static,
    ) -> Self {
        let mut writer = Writer::new(kind.clone());
        let watch = Self { store: writer.as_reader(), kind, handlers: Arc::default() };
        let (shared, fails_the_probe) = (watch.clone(), manager.watch_failed.clone().drop_guard());
        manager.watch_runtime.spawn(async move {
            let (mut events, mut failures, _on_panic) = (pin!(events), 0, fails_the_probe);
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::InitApply(object)) if !keep(&object) => {}
                    Ok(event @ (Event::Init | Event::InitApply(_))) => writer.apply_watcher_event(&event),
                    Ok(event) => {
                        failures = 0;
                        shared.apply(
                            &mut writer,
                            match event {
                                Event::Apply(object) if !keep(&object) => Event::Delete(object),
                                event => event,
                            },
                        );
                    }
                    Err(error) => {
                        tracing::warn!(%error, "Cannot watch {path}");
                        tokio::time::sleep(BACKOFF.delay(failures)).await;
                        failures = failures.saturating_add(1);
                    }
                }
            }
        });
        // It fails only if the task has ended, and the liveness probe tells of that.
        let _ = watch.store.wait_until_ready().await;
        watch
    }

    /// These objects for good, as the commands that watch nothing have them.
    pub fn of(objects: impl IntoIterator<Item = K>) -> Self
    where
        K::DynamicType: Default,
    {
        let mut writer = Writer::default();
        let events = [Event::Init].into_iter().chain(objects.into_iter().map(Event::InitApply));
        events.chain([Event::InitDone]).for_each(|event| writer.apply_watcher_event(&event));
        Self { store: writer.as_reader(), kind: Default::default(), handlers: Arc::default() }
    }

    /// Every object as it is now, and then again after each change. For the kind that a controller reconciles.
    pub fn objects(&self) -> impl Stream<Item = Arc<K>> + use<K> {
        let changes = self.filtered(|_, _| true);
        stream::iter(self.store.state()).chain(changes)
    }

    /// The objects in which what the `predicate` picks has changed. Of an absent object it picks nothing.
    pub fn changes<T: PartialEq, P: Fn(&K) -> Option<T> + Send + 'static>(
        &self,
        predicate: P,
    ) -> impl Stream<Item = Arc<K>> + use<K, T, P> {
        self.filtered(move |old, new| old.and_then(&predicate) != new.and_then(&predicate))
    }

    /// The objects whose change, from the first argument to the second, `matters`. A deleted one is as it last was.
    pub fn filtered<F: Fn(Option<&K>, Option<&K>) -> bool + Send + 'static>(
        &self,
        matters: F,
    ) -> impl Stream<Item = Arc<K>> + use<K, F> {
        let (sender, receiver) = unbounded();
        self.handlers.lock().push(Box::new(move |old, new| {
            if let Some(object) = new.or(old).filter(|_| matters(old.map(AsRef::as_ref), new.map(AsRef::as_ref))) {
                // Sending fails only once the controller has stopped.
                let _ = sender.unbounded_send(object.clone());
            }
        }));
        receiver
    }

    /// Calls `handler` for every object as if it were new, and then for each change.
    pub fn on_change(&self, handler: impl Fn(Option<&Arc<K>>, Option<&Arc<K>>) + Send + 'static) {
        let mut handlers = self.handlers.lock();
        self.store.state().iter().for_each(|object| handler(None, Some(object)));
        handlers.push(Box::new(handler));
    }

    fn apply(&self, writer: &mut Writer<K>, event: Event<K>) {
        let handlers = self.handlers.lock();
        let tell = |old: Option<&Arc<K>>, new: Option<&Arc<K>>| handlers.iter().for_each(|handler| handler(old, new));
        let key = |object: &K| ObjectRef::from_obj_with(object, self.kind.clone());
        if let Event::Apply(object) | Event::Delete(object) = &event {
            let (key, old) = (key(object), self.store.get(&key(object)));
            writer.apply_watcher_event(&event);
            drop(event);
            return tell(old.as_ref(), self.store.get(&key).as_ref());
        }
        // A new list takes the place of the old one.
        let mut before: HashMap<_, _> = self.store.state().into_iter().map(|old| (key(&old), old)).collect();
        writer.apply_watcher_event(&event);
        self.store.state().iter().for_each(|new| tell(before.remove(&key(new)).as_ref(), Some(new)));
        for old in before.values() {
            tell(Some(old), None);
        }
    }
}

/// An empty `namespace` means all.
pub fn within<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: &str,
) -> Api<K> {
    if namespace.is_empty() { Api::all(client.clone()) } else { Api::namespaced(client.clone(), namespace) }
}

fn drop_bulky_metadata<K: Resource>(object: &mut K) {
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED_ANNOTATION);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::channel::mpsc::UnboundedSender;
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::ResourceExt;
    use kube::client::Body;
    use serde_json::json;

    use super::*;
    use crate::manager::ManagerOptions;

    fn map(name: &str, colour: &str) -> ConfigMap {
        serde_json::from_value(json!({"metadata": {"name": name, "labels": {"colour": colour}}})).unwrap()
    }

    /// It keeps all but the black ones, and has listed none.
    async fn watch() -> (Manager, Watch<ConfigMap>, UnboundedSender<Event<ConfigMap>>) {
        let nobody = tower::service_fn(async |_| Err::<http::Response<Body>, _>("there is no API server"));
        let manager = Manager::new(Client::new(nobody, "default"), ManagerOptions::default());
        let (sender, events) = unbounded();
        let events = stream::iter([Event::<ConfigMap>::Init, Event::InitDone]).chain(events).map(Ok);
        let watch = Watch::follow(&manager, events, String::new(), (), |map| map.labels()["colour"] != "black").await;
        (manager, watch, sender)
    }

    #[tokio::test]
    async fn a_predicate_sees_what_comes_changes_and_goes_even_across_a_relist() {
        let (_manager, watch, sender) = watch().await;
        let changes = watch.changes(|map| Some(map.labels()["colour"].clone()));
        let relist = [map("a", "blue"), map("d", "black")].map(Event::InitApply);
        let events = [map("a", "red"), map("a", "red"), map("a", "blue"), map("b", "red"), map("c", "red")];
        let events = events.into_iter().chain([map("c", "black")]).map(Event::Apply).chain([Event::Init]).chain(relist);
        events.chain([Event::InitDone]).for_each(|event| sender.unbounded_send(event).unwrap());

        let seen: Vec<_> = changes.take(6).map(|map| map.name_any() + " " + &map.labels()["colour"]).collect().await;
        assert_eq!(seen, ["a red", "a blue", "b red", "c red", "c red", "b red"]);
        assert_eq!(watch.store.state().iter().map(|map| map.name_any()).collect::<Vec<_>>(), ["a"]);
    }

    /// A standby fills its stores, and starts its controllers only once it leads.
    #[tokio::test]
    async fn nothing_queues_up_before_a_controller_starts() {
        let (_manager, watch, sender) = watch().await;
        let mut last = watch.changes(|map| (map.labels()["colour"] == "blue").then_some(()));
        for colour in ["red", "green", "red", "blue"] {
            sender.unbounded_send(Event::Apply(map("a", colour))).unwrap();
        }
        last.next().await;

        let mut objects = watch.objects().map(|map| map.labels()["colour"].clone());
        assert_eq!(objects.next().await.as_deref(), Some("blue"));
        assert_eq!(objects.next().now_or_never(), None);
    }

    #[tokio::test]
    async fn a_panic_in_the_task_fails_the_probe() {
        let (manager, watch, sender) = watch().await;
        watch.on_change(|_, _| panic!("a handler has a fault"));
        assert!(manager.watch_failed.cancelled().now_or_never().is_none());
        sender.unbounded_send(Event::Apply(map("a", "red"))).unwrap();
        manager.watch_failed.cancelled().await;
    }
}
