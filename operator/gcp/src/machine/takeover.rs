//! Taking over a VM that CAPG created.

use plimsoll_engine::changed_fields;
use serde_json::Value;

use super::{Placement, Survey};
use crate::adopted::capg_mark;
use crate::kinds::Instance;
use crate::{Adopted, Graphs, Mark, Problem, Reason, bodies};

impl Survey {
    /// The VM as an adopted resource, or nothing if its name is free.
    pub fn take_over(&self, placement: &Placement, mark: &Mark, cluster: &str) -> Result<Adopted, Problem> {
        let (id, label) = (placement.instance(), capg_mark(cluster));
        self.unfinished.check_idle([&id])?;
        let Some(instance) = &self.instance else { return Ok(Adopted::default()) };
        mark.check_is_first_of_its_name(instance)?;
        let fault = match Mark::on(instance) {
            Some(Mark { kind, namespace, name, .. }) => format!("belongs to {kind} {namespace}/{name}"),
            None if !has_capgs_label(instance, cluster) => format!("lacks CAPG's label {label}=owned"),
            None => return Ok(Adopted::of([(&id, instance)])),
        };
        let message =
            format!("{id} {fault}, so it is left alone. Label it if it is this machine's, or delete the Machine.");
        Err(Problem::new(Reason::Conflict, message))
    }

    /// Those of the `listed` resources that a takeover could have found at `placement`, or that have gone from there.
    pub fn verify(&self, listed: &Adopted, placement: &Placement, cluster: &str) -> Adopted {
        let id = placement.instance();
        let is_strange = |vm: &Value| listed.covers(&id, vm) && !has_capgs_label(vm, cluster);
        listed.filtered(|other| *other == id && !self.instance.as_ref().is_some_and(is_strange))
    }

    /// Whether the VM was made for an object of this name under another owner id.
    pub fn has_another_owner_id(&self, mark: &Mark) -> bool {
        self.instance.as_ref().and_then(Mark::on).is_some_and(|theirs| theirs != *mark && theirs.is_namesake_of(mark))
    }

    /// Shows the VM as bearing its machine's mark, if that has adopted it.
    pub fn adopt(&mut self, placement: &Placement, mark: &Mark, adopted: &Adopted) {
        if let Some(instance) = &mut self.instance {
            adopted.show_as_marked(mark, &placement.instance(), instance);
        }
    }

    /// Shows the group as bearing its cluster's mark, if that has adopted it.
    pub fn adopt_group(&mut self, placement: &Placement, mark: &Mark, adopted: &Adopted) {
        if let Some((id, group)) = placement.group().zip(self.group.as_mut()) {
            adopted.show_as_marked(mark, &id, group);
        }
    }
}

/// `vm` may also be an instance template's properties.
pub(crate) fn has_capgs_label(vm: &Value, cluster: &str) -> bool {
    Instance::from_json(vm).labels.get(&capg_mark(cluster)).is_some_and(|value| value == "owned")
}

/// Leaves the VM's labels and tags as they are, and says how they differ from the spec.
pub fn withhold_edits(graphs: &mut Graphs, placement: &Placement) -> Vec<String> {
    let id = placement.instance();
    let Some(found) = graphs.observed.body(&id) else { return Vec::new() };
    let Some(wanted) = graphs.wanted.body_over(&id, found) else { return Vec::new() };
    let differences = changed_fields(&id, found, &wanted).iter().map(ToString::to_string).collect();
    let Instance { labels, tags, .. } = Instance::from_json(found);
    bodies::edit(&mut graphs.wanted, &id, |body: &mut Instance| (body.labels, body.tags) = (labels, tags));
    differences
}
