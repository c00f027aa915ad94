//! Turns the planner's refusals into problems.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_engine::{Observed, Refusal};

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
