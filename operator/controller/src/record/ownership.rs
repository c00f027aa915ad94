//! Finalizers, and the ownership marks that go with them.

use kube::ResourceExt;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::{GCPCluster, GCPMachine, GCPMachinePool};
use plimsoll_gcp::{Mark, OWNER_ID_ANNOTATION, OwnerKind};
use serde_json::json;

use super::annotations::LOCATION;
use crate::kubernetes::{Handle, Object, annotation};
use crate::reconciler::PassError;

/// A kind whose objects own cloud resources.
pub trait Ownership: ResourceExt {
    const KIND: OwnerKind;
    const FINALIZER: &str;

    /// Whether the status tells of cloud resources, as that of CAPG's objects does without a record.
    fn shows_resources(&self) -> bool;

    fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == Self::FINALIZER)
    }

    /// We save the finalizer and the id together, so the finalizer alone is CAPG's.
    fn is_from_capg(&self) -> bool {
        self.has_finalizer() && annotation(self.meta(), OWNER_ID_ANNOTATION).is_none()
    }

    /// The object's mark, or none if it has not been claimed yet.
    fn mark(&self) -> Result<Option<Mark>, Problem> {
        match annotation(self.meta(), OWNER_ID_ANNOTATION) {
            Some(id) if Mark::is_owner_id(id) => Ok(Some(self.mark_with(id))),
            Some(_) => Err(Problem::invalid(format!(
                "The annotation {OWNER_ID_ANNOTATION} is damaged. Restore it from the end of a resource's description."
            ))),
            None if self.is_from_capg() => {
                let Mark { kind, name, .. } = self.mark_with("");
                let message = format!("Waiting for {kind} {name} to be taken over from CAPG. See its conditions.");
                Err(Problem::new(Reason::ProvisionedByCapg, message))
            }
            None => Ok(None),
        }
    }

    fn new_mark(&self) -> Mark {
        self.mark_with(&uuid::Uuid::new_v4().simple().to_string())
    }

    /// For the preview of an object that has not been claimed yet.
    fn stand_in_mark(&self) -> Mark {
        self.mark_with("OWNER-ID")
    }

    fn mark_with(&self, owner_id: &str) -> Mark {
        let (namespace, name) = (self.namespace().unwrap_or_default(), self.meta().name.clone().unwrap_or_default());
        Mark { kind: Self::KIND, namespace, name, owner_id: owner_id.to_owned() }
    }
}

impl Ownership for GCPCluster {
    const KIND: OwnerKind = OwnerKind::GCPCluster;
    const FINALIZER: &str = "gcpcluster.infrastructure.cluster.x-k8s.io";

    fn shows_resources(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.network.is_some())
    }
}

impl Ownership for GCPMachine {
    const KIND: OwnerKind = OwnerKind::GCPMachine;
    const FINALIZER: &str = "gcpmachine.infrastructure.cluster.x-k8s.io";

    fn shows_resources(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.instance_state.is_some() || status.failure_domain.is_some())
    }
}

impl Ownership for GCPMachinePool {
    const KIND: OwnerKind = OwnerKind::GCPMachinePool;
    const FINALIZER: &str = "gcpmachinepool.infrastructure.cluster.x-k8s.io";

    fn shows_resources(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.ready)
    }
}

impl<K: Object + Ownership> Handle<K> {
    /// Saves the finalizer together with the owner id, which is new unless the object has one.
    ///
    /// Nothing is built before a location has been recorded, so a new object's claim can share that write.
    pub async fn claim(&mut self) -> Result<Mark, PassError> {
        let mark = self.object.mark()?.unwrap_or_else(|| self.object.new_mark());
        if !self.object.has_finalizer() {
            let finalizers = [self.object.finalizers(), &[K::FINALIZER.to_owned()]].concat();
            let annotations = json!({OWNER_ID_ANNOTATION: mark.owner_id});
            self.patch_later(json!({"metadata": {"finalizers": finalizers, "annotations": annotations}}));
            if annotation(self.object.meta(), LOCATION).is_some() {
                self.send_patch().await?;
            }
        }
        Ok(mark)
    }
}
