//! A GCPMachine's spec together with what it inherits from its cluster.

use std::collections::BTreeSet;

use plimsoll_crds::{GCPClusterSpec, GCPMachineSpec};

use super::Placement;
use crate::adopted::capg_mark;
use crate::cluster::Layout;
use crate::labels::{self, Labels};
use crate::{Mark, Problem, Role, names};

/// The label keys and network tags that we may have set, so that one that leaves the spec can be told from someone
/// else's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Applied {
    pub label_keys: BTreeSet<String>,
    pub tags: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Settings<'a> {
    pub(super) spec: &'a GCPMachineSpec,
    pub(super) cluster: &'a GCPClusterSpec,
    pub(super) layout: &'a Layout,
    pub(super) placement: &'a Placement,
    pub(super) mark: &'a Mark,
    pub(super) user_labels: Labels,
    pub(crate) labels: Labels,
    pub(crate) tags: Vec<String>,
}

impl<'a> Settings<'a> {
    pub fn new(
        spec: &'a GCPMachineSpec,
        role: Role,
        cluster: &'a GCPClusterSpec,
        layout: &'a Layout,
        placement: &'a Placement,
        mark: &'a Mark,
    ) -> Result<Self, Problem> {
        let mut user_labels = labels::checked("The GCPCluster's spec.additionalLabels", &cluster.additional_labels)?;
        user_labels.extend(labels::checked("spec.additionalLabels", &spec.additional_labels)?);
        let mut labels = user_labels.clone();
        labels.insert(names::legal(&capg_mark(&layout.cluster)), "owned".to_owned());
        labels.insert("capg-role".to_owned(), role.to_string());

        spec.additional_network_tags.iter().try_for_each(|tag| names::check("spec.additionalNetworkTags", tag))?;
        let mut tags = spec.additional_network_tags.clone();
        tags.extend([role.tag(&layout.cluster), names::legal(&layout.cluster)]);
        let mut seen = BTreeSet::new();
        tags.retain(|tag| seen.insert(tag.clone()));
        Ok(Self { spec, cluster, layout, placement, mark, user_labels, labels, tags })
    }

    /// What the spec asks for beyond the labels and tags that every machine has.
    pub fn applied(&self) -> Applied {
        Applied {
            label_keys: self.user_labels.keys().cloned().collect(),
            tags: self.spec.additional_network_tags.iter().cloned().collect(),
        }
    }

    pub fn labels_hash(&self) -> String {
        names::hashed("v1", &serde_json::json!(self.user_labels).to_string())
    }

    /// A zonal resource by its short name. A path or URL stays as it is.
    pub(super) fn zonal(&self, collection: &str, name: &str) -> String {
        let Placement { project, zone, .. } = self.placement;
        if name.contains('/') {
            name.to_owned()
        } else {
            format!("projects/{project}/zones/{zone}/{collection}/{name}")
        }
    }
}
