//! What may not change, and from when on.
//!
//! A rule on an optional field does not run when the field appears or disappears, so these sit on a parent.

use super::rule::{Rule, fields, has, text_or};
use crate::{GCPMachineSpec, NetworkStatus};

const MUTABLE_MACHINE_FIELDS: [&str; 3] = ["providerID", "additionalLabels", "additionalNetworkTags"];

pub(super) fn cluster() -> Vec<Rule> {
    vec![
        once_built("spec.project", |_| "''".to_owned()),
        once_built("spec.region", |_| "''".to_owned()),
        once_built("spec.network.name", |_| "'default'".to_owned()),
        once_built("spec.network.hostProject", |object| text_or(object, "spec.project", "''")),
        once_built("spec.loadBalancer.apiServerInstanceGroupTagOverride", |_| "'apiserver'".to_owned()),
    ]
}

pub(super) fn machine() -> Vec<Rule> {
    let provider_id = Rule::new(
        ".spec.providerID",
        "self == oldSelf || self == '' || oldSelf == ''",
        "it names the VM and cannot be changed to another: restore it, or leave it out",
    );
    let immutable = fields::<GCPMachineSpec>()
        .into_iter()
        .filter(|(field, _)| !MUTABLE_MACHINE_FIELDS.contains(&field.as_str()))
        .map(|(field, json_type)| immutable(&field, &json_type));
    immutable.chain([provider_id]).collect()
}

/// Until a cloud resource exists, a typo can be corrected. `unset` gives the field's meaning when it is left out.
fn once_built(field: &str, unset: impl Fn(&str) -> String) -> Rule {
    let [new, old] = ["self", "oldSelf"].map(|object| text_or(object, field, &unset(object)));
    let links: Vec<_> = fields::<NetworkStatus>()
        .into_iter()
        .map(|(link, _)| format!("(has(n.{link}) && size(n.{link}) > 0)"))
        .collect();
    let built =
        format!("{} && [oldSelf.status.network].exists(n, {})", has("oldSelf", "status.network"), links.join(" || "));
    Rule::new(
        "",
        format!("{new} == {old} || !({built})"),
        "it cannot change once cloud resources were built: restore it, or create another cluster",
    )
    .blaming(field)
}

/// Go clients drop `false`, `0`, `""` and `[]` when they write an object back, which must not count as a change.
fn immutable(field: &str, json_type: &str) -> Rule {
    let is_zero = |object: &str| match json_type {
        "boolean" => format!("!has({object}.{field}) || !{object}.{field}"),
        "integer" => format!("!has({object}.{field}) || {object}.{field} == 0"),
        "string" | "array" => format!("!has({object}.{field}) || size({object}.{field}) == 0"),
        _ => format!("!has({object}.{field})"),
    };
    Rule::new(
        ".spec",
        format!(
            "has(self.{field}) && has(oldSelf.{field}) ? self.{field} == oldSelf.{field} : ({}) && ({})",
            is_zero("self"),
            is_zero("oldSelf")
        ),
        "it cannot change on an existing machine: restore it, and roll out a new GCPMachineTemplate instead",
    )
    .blaming(field)
}
