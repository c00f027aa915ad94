//! Finding the zonal group and the templates that CAPG built for a pool.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::adopted::capg_mark;
use crate::compute::{Compute, Error, SurveyScopes};
use crate::kinds::{InstanceTemplate, ManagedGroup};
use crate::machine::has_capgs_label;
use crate::{Adopted, Id, Kind, Mark, Problem, Reason, Scope, names};

/// CAPG names a template after this much of the pool's name, and ends it in so many hexadecimal digits.
const LONGEST_PREFIX: usize = 46;
const HASH_DIGITS: usize = 16;

/// Where CAPG's group may be. `pool` is the GCPMachinePool's name.
pub fn possible_groups(project: &str, cluster: &str, pool: &str, zones: &BTreeSet<String>) -> BTreeSet<Id> {
    let name = format!("{cluster}-{pool}");
    let zones = zones.iter().filter(|zone| names::is_legal(zone) && names::is_legal(&name));
    zones.map(|zone| Id::new(Kind::ManagedGroup, project, Scope::Zone(zone.clone()), &name)).collect()
}

/// Those of `groups` that exist, as adopted resources. One that is not provably CAPG's is an error.
pub async fn take_over(
    compute: &Compute,
    mark: &Mark,
    cluster: &str,
    groups: BTreeSet<Id>,
) -> Result<Adopted, Problem> {
    let Some(first) = groups.first() else { return Ok(Adopted::default()) };
    let scopes = SurveyScopes::default().with_needed(groups.iter().map(|id| id.scope.clone()));
    let (operations, _) = compute.begin_survey(&first.project, scopes).await?;
    operations.on_each(&groups).check_idle(&groups)?;
    let found = compute.get_all(groups).await?;
    for (id, group) in &found {
        if !is_capgs(compute, cluster, &mark.name, group).await? {
            let message = format!(
                "{id} is left alone, since its instance template lacks the name that CAPG gives it, or the label \
                 {}=owned. If the group is this pool's, give it such a template. If not, remove this object's finalizer.",
                capg_mark(cluster)
            );
            return Err(Problem::new(Reason::ProvisionedByCapg, message));
        }
    }
    Ok(Adopted::of(&found))
}

/// Those of the `listed` resources that a takeover could have found in `project`, or that have gone from there.
pub async fn verify(
    compute: &Compute,
    project: &str,
    cluster: &str,
    pool: &str,
    listed: &Adopted,
) -> Result<Adopted, Error> {
    let zones = listed.ids().filter_map(|id| if let Scope::Zone(zone) = &id.scope { Some(zone.clone()) } else { None });
    let mut passed = possible_groups(project, cluster, pool, &zones.collect());
    for (id, group) in compute.get_all(passed.clone()).await? {
        if listed.covers(&id, &group) && !is_capgs(compute, cluster, pool, &group).await? {
            passed.remove(&id);
        }
    }
    Ok(listed.filtered(|id| passed.contains(id)))
}

/// Every template that CAPG made for the pool, which is one for each bootstrap token.
pub(super) async fn templates(
    compute: &Compute,
    project: &str,
    cluster: &str,
    pool: &str,
) -> Result<Vec<(Id, Value)>, Error> {
    // Another pool's name may have been cut to the same prefix.
    if pool.len() >= LONGEST_PREFIX {
        return Ok(Vec::new());
    }
    let pattern = format!("{}[0-9a-f]+", prefix(pool));
    let listed = compute.list_where(project, Kind::InstanceTemplate, "name", &pattern).await?;
    let all = listed.iter().map(crate::compute::Listed::parsed);
    Ok(all.filter(|(id, template)| is_capgs_template(id, template, cluster, pool)).collect())
}

async fn is_capgs(compute: &Compute, cluster: &str, pool: &str, group: &Value) -> Result<bool, Error> {
    let template = ManagedGroup::from_json(group).instance_template.id().filter(|_| Mark::on(group).is_none());
    let Some(id) = template else { return Ok(false) };
    Ok(compute.get(&id).await?.is_some_and(|template| is_capgs_template(&id, &template, cluster, pool)))
}

fn is_capgs_template(id: &Id, template: &Value, cluster: &str, pool: &str) -> bool {
    let is_hash = |text: &str| text.len() == HASH_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    id.name.strip_prefix(&prefix(pool)).is_some_and(is_hash)
        && Mark::on(template).is_none()
        && has_capgs_label(&InstanceTemplate::from_json(template).properties.into(), cluster)
}

fn prefix(pool: &str) -> String {
    pool.chars().take(LONGEST_PREFIX).chain(['-']).collect()
}
