//! Turns Compute's errors and the planner's refusals into problems.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_engine::{Observed, Refusal};

use crate::compute::{Error, ErrorKind};
use crate::{Id, Mark, OWNER_ID_ANNOTATION, OwnerKind};

pub(crate) fn refused(refusal: &Refusal<Id>, observed: &Observed<Id>, ours: &Mark) -> Problem {
    match refusal {
        Refusal::Taken(ids) => {
            let marks = ids.iter().filter_map(|id| Mark::on(observed.body(id)?));
            conflict(ids, marks.max_by_key(|mark| mark.is_namesake_of(ours)), ours)
        }
        Refusal::Missing(id) => Problem::new(
            Reason::ResourceNotFound,
            format!("{id} does not exist in project {}. Create it, or correct the spec.", id.project),
        ),
        Refusal::Cycle(id) => Problem::invalid(format!("{id} would depend on itself. Correct the spec.")),
    }
}

/// CAPG goes by names, and lets objects in different namespaces share a resource.
pub fn contested(id: &Id, kind: OwnerKind, rival: &ObjectMeta) -> Problem {
    let [namespace, name] = [&rival.namespace, &rival.name].map(|text| text.as_deref().unwrap_or_default());
    let message = format!(
        "{kind} {namespace}/{name} claims {id} too, so nothing is adopted, changed or deleted for this object. \
         Delete the one that should not own it, and then remove that one's finalizer."
    );
    Problem::new(Reason::ProvisionedByCapg, message)
}

fn conflict(taken: &[Id], theirs: Option<Mark>, ours: &Mark) -> Problem {
    let names = taken.iter().map(Id::to_string).collect::<Vec<_>>().join(", ");
    let advice = match theirs {
        Some(theirs) if theirs.is_namesake_of(ours) => {
            let Mark { kind, namespace, name, owner_id } = theirs;
            format!(
                "The owner is a {kind} of this name with another owner id. If its management cluster is gone, \
                 reclaim it: kubectl annotate {kind} -n {namespace} {name} --overwrite \
                 {OWNER_ID_ANNOTATION}={owner_id}"
            )
        }
        Some(Mark { kind, namespace, name, .. }) => {
            format!("The owner is {kind} {namespace}/{name}. Use another name or project.")
        }
        None => "It bears no Plimsoll mark, so it is left alone. Use another name, or delete it if you know that \
                 nothing needs it."
            .to_owned(),
    };
    Problem::new(Reason::Conflict, format!("Already taken: {names}. {advice}"))
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (reason, advice) = match error.kind {
            ErrorKind::Unauthenticated => (Reason::CredentialsInvalid, "Replace the credentials."),
            ErrorKind::Forbidden => {
                (Reason::PermissionDenied, "Check the project, and grant the permission to the identity in use.")
            }
            ErrorKind::PolicyDenied => (Reason::PermissionDenied, "Change the spec, or have the policy relaxed."),
            ErrorKind::Quota => (Reason::QuotaExceeded, "Raise the quota, or free some of it."),
            ErrorKind::NoCapacity => (Reason::ZoneExhausted, "Wait, or use another zone or machine type."),
            ErrorKind::AddressTaken => (Reason::AddressUnavailable, "Free the address, or choose another."),
            ErrorKind::InUse => (Reason::ResourceInUse, "Remove what uses it."),
            ErrorKind::NotFound => (Reason::ResourceNotFound, "Create what is missing, or correct the spec."),
            ErrorKind::Invalid => (Reason::RequestRejected, "Correct the spec."),
            ErrorKind::RateLimited => (Reason::RateLimited, "It will be tried again."),
            ErrorKind::Unavailable => (Reason::CloudUnavailable, "It will be tried again."),
            ErrorKind::NotReady | ErrorKind::Stale | ErrorKind::AlreadyExists | ErrorKind::Abandoned => {
                (Reason::CloudBusy, "It will be read and tried again.")
            }
        };
        Self::new(reason, format!("{}. {advice}", error.to_string().trim_end_matches('.')))
    }
}
