//! What we put on a credentials Secret. `config/policy/secret-marks.yaml` lets the operator change nothing else.

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use crate::capi;
use crate::kubernetes::label;

/// One finalizer for each namespace of users, since an operator with `--namespace` knows of no others.
const FINALIZER_PREFIX: &str = "credentials.plimsoll.dev/";
const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
/// clusterctl heeds the label whatever its value, which so can tell ours from the user's own.
const MOVE_VALUE: &str = "plimsoll";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Begins,
    Ends,
}

pub fn finalizer(namespace: &str) -> String {
    format!("{FINALIZER_PREFIX}{namespace}")
}

pub fn is_held_for(secret: &ObjectMeta, namespace: &str) -> bool {
    holders(secret).any(|holder| holder == namespace)
}

/// The merge patch for a change in the use by objects of `namespace`, if there is anything to change.
pub fn patch(secret: &ObjectMeta, namespace: &str, change: Use) -> Option<Value> {
    let mut wanted = secret.clone();
    let finalizers = wanted.finalizers.get_or_insert_default();
    match change {
        Use::Ends => finalizers.retain(|other| *other != finalizer(namespace)),
        // The API server lets nothing new hold an object that is being deleted.
        Use::Begins if is_held_for(secret, namespace) || secret.deletion_timestamp.is_some() => {}
        Use::Begins => finalizers.push(finalizer(namespace)),
    }
    // A move deletes the Secret at the source, where other namespaces would miss it.
    let can_move = holders(&wanted).eq(secret.namespace.as_deref()) && foreign_owner(secret).is_none();
    let labels = match label(secret, MOVE_LABEL) {
        None if can_move => json!({MOVE_LABEL: MOVE_VALUE}),
        Some(MOVE_VALUE) if !can_move => json!({MOVE_LABEL: null}),
        _ if holders(&wanted).eq(holders(secret)) => return None,
        _ => json!({}),
    };
    let version = &secret.resource_version;
    Some(json!({"metadata": {"resourceVersion": version, "finalizers": wanted.finalizers, "labels": labels}}))
}

/// Why `clusterctl move` of `namespace` would leave the Secret behind, if it would.
pub fn why_it_stays(secret: &ObjectMeta, namespace: &str) -> Option<String> {
    if secret.namespace.as_deref() != Some(namespace) {
        return Some("it is in another namespace".to_owned());
    }
    if let Some(kind) = foreign_owner(secret) {
        return Some(format!("clusterctl does not move the {kind} that owns it"));
    }
    let moves = label(secret, MOVE_LABEL).is_some() || secret.owner_references.iter().flatten().next().is_some();
    (!moves).then(|| "clusters of other namespaces use it".to_owned())
}

fn holders(secret: &ObjectMeta) -> impl Iterator<Item = &str> {
    secret.finalizers.iter().flatten().filter_map(|finalizer| finalizer.strip_prefix(FINALIZER_PREFIX))
}

/// clusterctl moves an object only after all of its owners.
fn foreign_owner(secret: &ObjectMeta) -> Option<&str> {
    let is_moved = |version: &str| version.split('/').next().is_some_and(|group| group.ends_with(capi::GROUP));
    secret.owner_references.iter().flatten().find(|owner| !is_moved(&owner.api_version)).map(|owner| &*owner.kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(mut metadata: Value) -> ObjectMeta {
        metadata["namespace"] = "own".into();
        serde_json::from_value(metadata).unwrap()
    }

    fn changed(metadata: Value, namespace: &str, change: Use) -> Option<Value> {
        let patch = patch(&secret(metadata), namespace, change)?;
        Some(json!([patch["metadata"]["finalizers"], patch["metadata"]["labels"]]))
    }

    #[test]
    fn it_moves_only_while_its_own_namespace_alone_uses_it() {
        let [own, other] = ["own", "other"].map(finalizer);
        assert_eq!(changed(json!({}), "own", Use::Begins), Some(json!([[own], {MOVE_LABEL: MOVE_VALUE}])));
        assert_eq!(changed(json!({}), "other", Use::Begins), Some(json!([[other], {}])));

        let held = json!({"finalizers": ["theirs", own], "labels": {MOVE_LABEL: MOVE_VALUE}});
        assert_eq!(changed(held.clone(), "own", Use::Begins), None);
        assert_eq!(changed(held.clone(), "own", Use::Ends), Some(json!([["theirs"], {MOVE_LABEL: null}])));
        assert_eq!(changed(held, "other", Use::Begins), Some(json!([["theirs", own, other], {MOVE_LABEL: null}])));
    }

    #[test]
    fn the_users_own_label_stays() {
        let labelled = json!({"finalizers": [finalizer("own")], "labels": {MOVE_LABEL: ""}});
        assert_eq!(changed(labelled, "own", Use::Ends), Some(json!([[], {}])));
    }

    #[test]
    fn one_that_another_controller_owns_stays_behind() {
        let owner = json!({"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "n", "uid": "1"});
        let managed = json!({"ownerReferences": [owner]});
        assert_eq!(changed(managed.clone(), "own", Use::Begins), Some(json!([[finalizer("own")], {}])));
        assert!(why_it_stays(&secret(managed), "own").unwrap().contains("ExternalSecret"));
    }
}
