//! What a pool has to remember of the cloud.

use std::collections::BTreeSet;

use crate::{Adopted, Id, Kind, names};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The templates and groups that it may have. Each is noted before its insert, so no list has to find it.
    pub resources: BTreeSet<Id>,
    pub adopted: Adopted,
    /// The [`Settings::lineage`](super::Settings::lineage) for which CAPG's VMs count as up to date.
    pub adopted_lineage: Option<String>,
}

impl Record {
    pub fn paths(&self) -> BTreeSet<String> {
        self.resources.iter().map(Id::path).collect()
    }

    /// Those of `paths` that can be a pool's resources in `project`. Whose they are is for their marks to say.
    pub fn resources_among(paths: &BTreeSet<String>, project: &str) -> BTreeSet<Id> {
        let is_possible = |id: &Id| {
            matches!(id.kind, Kind::InstanceTemplate | Kind::ManagedGroup)
                && id.project == project
                && id.scope.segments().into_iter().chain([&*id.name]).all(names::is_legal)
        };
        paths.iter().filter_map(|path| Id::parse(path)).filter(is_possible).collect()
    }
}
