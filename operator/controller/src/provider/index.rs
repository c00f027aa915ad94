//! Finds a Cluster's objects without going through those of the whole fleet. kube's store has no indexes.

use std::collections::HashMap;
use std::sync::Arc;

use kube::api::ObjectMeta;
use parking_lot::RwLock;

use crate::kubernetes::{Watch, Watched};

/// A namespace, and a Cluster's name.
type Key = (Option<String>, String);

#[derive(Clone)]
pub struct ByCluster<K>(Arc<RwLock<HashMap<Key, Vec<Arc<K>>>>>);

impl<K: Watched> ByCluster<K> {
    pub fn new(watch: &Watch<K>, cluster_of: fn(&K) -> Option<&str>) -> Self {
        let index = Self(Arc::default());
        let shared = index.clone();
        watch.on_change(move |old, new| shared.update(old, new, cluster_of));
        index
    }

    fn update(&self, old: Option<&Arc<K>>, new: Option<&Arc<K>>, cluster_of: fn(&K) -> Option<&str>) {
        let key = |object: &K| Some((object.meta().namespace.clone(), cluster_of(object)?.to_owned()));
        let mut all = self.0.write();
        if let Some((old, key)) = old.and_then(|old| Some((old, key(old)?)))
            && let Some(objects) = all.get_mut(&key)
        {
            objects.retain(|object| !Arc::ptr_eq(object, old));
            if objects.is_empty() {
                all.remove(&key);
            }
        }
        if let Some((new, key)) = new.and_then(|new| Some((new, key(new)?))) {
            let objects = all.entry(key).or_default();
            objects.insert(objects.partition_point(|other| other.meta().name < new.meta().name), new.clone());
        }
    }

    /// The objects of a Cluster in the namespace of `near`, in the order of their names.
    pub fn of(&self, near: &ObjectMeta, cluster: &str) -> Vec<Arc<K>> {
        let all = self.0.read();
        all.get(&(near.namespace.clone(), cluster.to_owned())).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;
    use crate::capi;

    #[test]
    fn it_follows_objects_that_come_move_and_go() {
        let [in_a, in_b] = ["a", "b"].map(|cluster| {
            let metadata = json!({"namespace": "ns", "name": "m", "labels": {capi::CLUSTER_NAME_LABEL: cluster}});
            Arc::new(serde_json::from_value::<ConfigMap>(json!({"metadata": metadata})).unwrap())
        });
        let index = ByCluster(Arc::default());
        let after = |old, new| {
            index.update(old, new, |object: &ConfigMap| capi::cluster_name(&object.metadata));
            ["a", "b"].map(|cluster| index.of(&in_a.metadata, cluster).len())
        };
        assert_eq!(after(None, Some(&in_a)), [1, 0]);
        assert_eq!(after(Some(&in_a), Some(&in_b)), [0, 1]);
        assert_eq!(after(Some(&in_b), None), [0, 0]);
    }
}
