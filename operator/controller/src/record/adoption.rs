//! What clusters and machines share of the takeover from CAPG: the list of adopted resources, and the approval.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use plimsoll_cloud::{Problem, Reason};
use plimsoll_gcp::{Adopted, Mark, OWNER_ID_ANNOTATION};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::annotations::{ADOPTED, TAKEOVER, read_json, write_json};
use super::restore::Recorded;
use crate::conditions::{self, ConditionState, HasConditions, Type};
use crate::kubernetes::{Event, Handle, Object, annotation};

pub const PENDING: &str = "pending";
const APPROVED: &str = "approved";

pub type Annotations = Vec<(&'static str, Option<String>)>;

/// Names its owner, since a copy of the object under another name must not own the same resources.
#[derive(Serialize, Deserialize)]
struct Stored {
    owner: String,
    #[serde(flatten)]
    adopted: Adopted,
}

/// What the object has adopted: the entries of its list that have been verified.
pub fn adopted(object: &impl Recorded) -> Result<Adopted, Problem> {
    let verified = object.saved_record().map(|saved| &saved.adopted);
    Ok(listed(object.meta())?.among(verified.unwrap_or(&BTreeMap::new())))
}

/// The object's list, if it has entries that have not been verified.
pub fn unverified(object: &impl Recorded) -> Result<Option<Adopted>, Problem> {
    let listed = listed(object.meta())?;
    Ok((listed != adopted(object)?).then_some(listed))
}

/// Like [`unverified`]. With nothing to verify, the condition that tells of refused entries goes.
pub fn begin_verification<K: Recorded>(handle: &mut Handle<K>) -> Result<Option<Adopted>, Problem> {
    let listed = unverified(&handle.object)?;
    if listed.is_none() {
        handle.set_condition(Type::AdoptionVerified, None);
    }
    Ok(listed)
}

/// Whether the list has yet to get its first check, as after a move.
pub fn awaits_verification(object: &impl Recorded) -> bool {
    matches!(unverified(object), Ok(Some(_))) && conditions::find(object.conditions(), Type::AdoptionVerified).is_none()
}

/// What it disputes with other objects. A list that was checked claims only what has passed, so that a false one
/// cannot hold up the true owner.
pub fn claims(object: &impl Recorded) -> Adopted {
    if awaits_verification(object) { listed(object.meta()) } else { adopted(object) }.unwrap_or_default()
}

/// Notes the `verified` entries in a status.
pub fn set_verified<K: Recorded>(status: &mut K::Status, verified: &Adopted) {
    K::record_mut(status).get_or_insert_default().adopted.clone_from(verified.entries());
}

/// Saves which of the `listed` entries count, and tells of the others.
pub async fn save_verified<K: Recorded>(
    handle: &mut Handle<K>,
    listed: &Adopted,
    verified: &Adopted,
) -> kube::Result<()> {
    let refused = listed.entries().keys().filter(|path| !verified.entries().contains_key(*path));
    let refused: Vec<&str> = refused.map(String::as_str).collect();
    let condition = (!refused.is_empty()).then(|| {
        ConditionState::no(conditions::Reason::NotAdopted).saying(format!(
            "The annotation {ADOPTED} lists resources that CAPG cannot have built for this object, or that another \
             object claims. They are left alone, also when this one is deleted. Take them out of the list: {}",
            refused.join(", ")
        ))
    });
    let was_told = conditions::find(handle.object.conditions(), Type::AdoptionVerified).is_some();
    if let Some(condition) = condition.as_ref().filter(|_| !was_told) {
        handle.publish(Event::Warning(condition.reason, condition.message.clone())).await;
    }
    handle
        .report(|status, generation| {
            set_verified::<K>(status, verified);
            status.conditions_for(generation).set_or_remove(Type::AdoptionVerified, condition);
        })
        .await
}

/// What the object says it has adopted. Anyone who can write the object can write that.
fn listed(object: &ObjectMeta) -> Result<Adopted, Problem> {
    let stored: Option<Stored> = read_json(object, ADOPTED)?;
    Ok(stored.filter(|stored| stored.owner == qualified_name(object)).map(|stored| stored.adopted).unwrap_or_default())
}

/// The annotations that make an object ours, added to the rest of its `record`.
pub fn annotations(object: &ObjectMeta, mark: &Mark, adopted: &Adopted, mut record: Annotations) -> Annotations {
    record.push((OWNER_ID_ANNOTATION, Some(mark.owner_id.clone())));
    if adopted.is_empty() {
        return record;
    }
    record.push((ADOPTED, write_json(Some(&Stored { owner: qualified_name(object), adopted: adopted.clone() }))));
    record.extend((!is_approved(object)).then(|| (TAKEOVER, Some(PENDING.to_owned()))));
    record
}

/// Saves those annotations in one write, with a patch to the `spec`.
pub async fn claim<K: Recorded>(
    handle: &mut Handle<K>,
    mark: &Mark,
    adopted: &Adopted,
    record: Annotations,
    spec: Option<Value>,
) -> kube::Result<()> {
    handle.record(&annotations(handle.object.meta(), mark, adopted, record), spec).await?;
    handle.report(|status, _| set_verified::<K>(status, adopted)).await?;
    let names: Vec<String> = adopted.ids().map(|id| id.to_string()).collect();
    if !names.is_empty() {
        handle.publish(Event::Normal("Adopted", format!("Adopted from CAPG: {}", names.join(", ")))).await;
    }
    Ok(())
}

/// Whether the cloud has not matched the spec since the takeover, and nobody has agreed to a change.
pub fn needs_approval(object: &ObjectMeta) -> bool {
    annotation(object, TAKEOVER).is_some() && !is_approved(object)
}

pub fn is_approved(object: &ObjectMeta) -> bool {
    annotation(object, TAKEOVER) == Some(APPROVED)
}

/// From here on, a difference is an edit or drift like any other.
pub async fn end_takeover<K: Object>(handle: &mut Handle<K>) -> kube::Result<()> {
    if needs_approval(handle.object.meta()) { handle.record(&[(TAKEOVER, None)], None).await } else { Ok(()) }
}

/// The advice comes first, since a long message is cut at its end.
pub fn awaiting_approval(mark: &Mark, differences: &[String]) -> Problem {
    Problem::new(Reason::AwaitingApproval, format!("{} The differences: {}", advice(mark), differences.join("; ")))
}

pub fn advice(mark: &Mark) -> String {
    format!(
        "What CAPG built differs from the spec, and is not changed without approval. Make the spec match, or run `{}`.",
        approval_command(mark)
    )
}

pub fn approval_command(Mark { kind, namespace, name, .. }: &Mark) -> String {
    format!("kubectl annotate {kind} -n {namespace} {name} --overwrite {TAKEOVER}={APPROVED}")
}

fn qualified_name(object: &ObjectMeta) -> String {
    format!("{}/{}", object.namespace.as_deref().unwrap_or_default(), object.name.as_deref().unwrap_or_default())
}
