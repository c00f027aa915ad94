//! Finalizers, and the ownership marks that go with them.

use kube::ResourceExt;
use kube::api::ObjectMeta;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_gcp::{Mark, OWNER_ID_ANNOTATION, OwnerKind};
use serde_json::json;

use super::annotations::LOCATION;
use crate::kubernetes::{Handle, Object, annotation};
use crate::reconciler::PassError;

/// How a kind holds on to its objects.
#[derive(Clone, Copy)]
pub struct Claim {
    pub kind: OwnerKind,
    pub finalizer: &'static str,
}

impl Claim {
    pub fn is_on(self, object: &ObjectMeta) -> bool {
        object.finalizers.iter().flatten().any(|finalizer| finalizer == self.finalizer)
    }

    /// We save the finalizer and the id together, so the finalizer alone is CAPG's.
    pub fn is_from_capg(self, object: &ObjectMeta) -> bool {
        self.is_on(object) && annotation(object, OWNER_ID_ANNOTATION).is_none()
    }

    /// The object's mark, or none if it has not been claimed yet.
    pub fn mark(self, object: &ObjectMeta) -> Result<Option<Mark>, Problem> {
        match annotation(object, OWNER_ID_ANNOTATION) {
            Some(id) if Mark::is_owner_id(id) => Ok(Some(self.mark_with(object, id))),
            Some(_) => Err(Problem::invalid(format!(
                "The annotation {OWNER_ID_ANNOTATION} is damaged. Restore it from the end of a resource's description."
            ))),
            None if self.is_from_capg(object) => {
                let Mark { kind, name, .. } = self.mark_with(object, "");
                let message = format!("Waiting for {kind} {name} to be taken over from CAPG. See its conditions.");
                Err(Problem::new(Reason::ProvisionedByCapg, message))
            }
            None => Ok(None),
        }
    }

    /// Saves the finalizer together with the owner id, which is new unless the object has one.
    ///
    /// Nothing is built before a location has been recorded, so a new object's claim can share that write.
    pub async fn take<K: Object>(self, handle: &mut Handle<K>) -> Result<Mark, PassError> {
        let metadata = handle.object.meta();
        let mark = self.mark(metadata)?.unwrap_or_else(|| self.new_mark(metadata));
        if !self.is_on(metadata) {
            let finalizers = [handle.object.finalizers(), &[self.finalizer.to_owned()]].concat();
            let annotations = json!({OWNER_ID_ANNOTATION: mark.owner_id});
            handle.patch_later(json!({"metadata": {"finalizers": finalizers, "annotations": annotations}}));
            if annotation(handle.object.meta(), LOCATION).is_some() {
                handle.send_patch().await?;
            }
        }
        Ok(mark)
    }

    pub fn new_mark(self, object: &ObjectMeta) -> Mark {
        self.mark_with(object, &uuid::Uuid::new_v4().simple().to_string())
    }

    pub fn mark_with(self, object: &ObjectMeta, owner_id: &str) -> Mark {
        let (namespace, name) = (object.namespace.clone().unwrap_or_default(), object.name.clone().unwrap_or_default());
        Mark { kind: self.kind, namespace, name, owner_id: owner_id.to_owned() }
    }
}
