//! Adopting a GCPCluster that CAPG provisioned.

use kube::{Resource, ResourceExt};
use plimsoll_cloud::Problem;
use plimsoll_crds::GCPCluster;
use plimsoll_engine::Step;
use plimsoll_gcp::cluster::{Approval, CapgCluster, Location, Record, Survey};
use plimsoll_gcp::compute::Compute;
use plimsoll_gcp::{Adopted, Mark, Plan};

use crate::capi::{self, Cluster};
use crate::credentials;
use crate::google::Access;
use crate::kubernetes::{Handle, decoded};
use crate::provider::Context;
use crate::reconciler::PassError;
use crate::record::{Ownership, adoption, cluster as record, restored};

/// Does nothing unless the object is still CAPG's. Nothing is written to the cloud.
pub async fn adopt(context: &Context, handle: &mut Handle<GCPCluster>) -> Result<(), PassError> {
    if !handle.object.is_from_capg() {
        return Ok(());
    }
    // The takeover may have to wait for a person.
    credentials::hold_for_cluster(context, handle).await?;
    let all = context.caches.gcp_clusters.store.state();
    let all: Vec<&GCPCluster> = all.iter().filter_map(|other| decoded(other)).collect();
    let mark = handle.object.new_mark();
    let cluster = context.caches.owning_cluster(handle.object.meta());
    let record = examine(&context.access, &handle.object, cluster.as_ref(), &mark, &all).await?;
    let spec = record::spec_patch(&handle.object, &record);
    Ok(adoption::claim(handle, &mark, &record.adopted, record::annotations(&record), spec).await?)
}

/// Checks the entries of the object's list that have not passed yet.
pub async fn verify(context: &Context, handle: &mut Handle<GCPCluster>, mark: &Mark) -> Result<(), PassError> {
    let Some(listed) = adoption::begin_verification(handle)? else { return Ok(()) };
    let all = context.caches.gcp_clusters.store.state();
    let all: Vec<&GCPCluster> = all.iter().filter_map(|other| decoded(other)).collect();
    let verified = check(&context.access, &handle.object, mark, &listed, &all).await?;
    Ok(adoption::save_verified(handle, &listed, &verified).await?)
}

/// The object as its next pass would have it before it plans: its record restored, and its list verified.
pub async fn verified(access: &Access, object: &GCPCluster, all: &[GCPCluster]) -> Result<GCPCluster, Problem> {
    let mut object = restored(object).into_owned();
    if let Some(listed) = adoption::unverified(&object)? {
        let mark = object.stand_in_mark();
        let verified = check(access, &object, &mark, &listed, &all.iter().collect::<Vec<_>>()).await?;
        adoption::set_verified::<GCPCluster>(object.status.get_or_insert_default(), &verified);
    }
    Ok(object)
}

/// The entries that had passed before, which the spec may since have dropped, and those that pass now.
async fn check(
    access: &Access,
    object: &GCPCluster,
    mark: &Mark,
    listed: &Adopted,
    all: &[&GCPCluster],
) -> Result<Adopted, Problem> {
    let capg = capg_cluster(object, None);
    let location = &capg.layout.location;
    let mut passed = adoption::adopted(object)?.entries().clone();
    if location.check().is_ok() {
        let compute = access.for_cluster(object, location).await?;
        let mut survey = survey(&compute, &capg, mark).await?;
        for id in capg.unseen(listed, &survey) {
            survey.resources.extend(compute.get(&id).await?.map(|body| (id, body)));
        }
        let near = all.iter().filter(|other| capg.is_near(&capg_cluster(other, None)));
        let (unchecked, checked): (Vec<_>, Vec<_>) = near.partition(|it| adoption::awaits_verification(**it));
        let mut verified = capg.verify(listed, &survey, &rivals(object, &checked));
        for other in unchecked {
            let undisputed = capg.verify(&verified, &survey, &rivals(object, &[other]));
            let disputed = verified.ids().find(|id| undisputed.ids().all(|kept| kept != *id));
            // A deletion has no later pass in which the entry could still come to count.
            if let Some(id) = disputed.filter(|_| object.metadata.deletion_timestamp.is_some()) {
                return Err(plimsoll_gcp::contested(&id, GCPCluster::KIND, other.meta()));
            }
            verified = undisputed;
        }
        passed.extend(verified.entries().clone());
    }
    Ok(listed.clone().among(&passed))
}

async fn survey(compute: &Compute, capg: &CapgCluster<'_>, mark: &Mark) -> Result<Survey, Problem> {
    Survey::take_for_teardown(compute, &capg.object.spec, &capg.layout, mark, &Record::default(), &[], &[].into()).await
}

/// The object as a takeover would leave it. This only reads.
pub async fn preview(
    access: &Access,
    object: &GCPCluster,
    cluster: &Cluster,
    all: &[GCPCluster],
) -> Result<GCPCluster, Problem> {
    let mark = object.stand_in_mark();
    let record = examine(access, object, Some(cluster), &mark, &all.iter().collect::<Vec<_>>()).await?;
    let annotations = adoption::annotations(object.meta(), &mark, &record.adopted, record::annotations(&record));
    let mut object = object.clone();
    object.annotations_mut().extend(annotations.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    object.spec.control_plane_endpoint = record::endpoint(&record).or(object.spec.control_plane_endpoint.take());
    adoption::set_verified::<GCPCluster>(object.status.get_or_insert_default(), &record.adopted);
    Ok(object)
}

async fn examine(
    access: &Access,
    object: &GCPCluster,
    cluster: Option<&Cluster>,
    mark: &Mark,
    all: &[&GCPCluster],
) -> Result<Record, Problem> {
    let advertised = cluster.and_then(|cluster| cluster.spec.control_plane_endpoint.clone());
    let capg = CapgCluster { advertised, ..capg_cluster(object, None) };
    // CAPG cannot have built anything in a place that has no legal name.
    if capg.layout.location.check().is_err() {
        return Ok(Record::default());
    }
    let compute = access.for_cluster(object, &capg.layout.location).await?;
    let command = adoption::approval_command(mark);
    let approval = if adoption::is_approved(object.meta()) { Approval::Given } else { Approval::Pending(&command) };
    capg.take_over(mark, &survey(&compute, &capg, mark).await?, &rivals(object, all), approval)
}

/// Why the plan must wait, if it would change anything and that needs approval.
pub fn unapproved_changes(object: &GCPCluster, mark: &Mark, plan: &Plan) -> Option<Problem> {
    let differences = differences(plan);
    (adoption::needs_approval(object.meta()) && !differences.is_empty())
        .then(|| adoption::awaiting_approval(mark, &differences))
}

pub fn differences(plan: &Plan) -> Vec<String> {
    plan.actions.iter().filter(|action| !matches!(action.step, Step::Await { .. })).map(ToString::to_string).collect()
}

fn rivals<'a>(object: &GCPCluster, all: &[&'a GCPCluster]) -> Vec<CapgCluster<'a>> {
    all.iter().filter(|other| other.metadata.uid != object.metadata.uid).filter_map(|other| rival(other)).collect()
}

fn rival(other: &GCPCluster) -> Option<CapgCluster<'_>> {
    let whole = restored(other);
    if whole.is_from_capg() && !capi::is_externally_managed(other.meta()) {
        return Some(capg_cluster(other, None));
    }
    let claims = adoption::claims(&*whole);
    (!claims.is_empty()).then(|| capg_cluster(other, Some(claims)))
}

pub fn capg_cluster(object: &GCPCluster, adopted: Option<Adopted>) -> CapgCluster<'_> {
    CapgCluster { object, layout: record::layout_of(object, Location::of(&object.spec)), adopted, advertised: None }
}
