//! Resources that CAPG built. Most cannot be given our mark, so their owner lists them, and a survey shows them as
//! if they bore it. Nothing that reads a survey has to know.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::body::{Common, Described};
use crate::{Id, Mark};

const CAPG_PREFIX: &str = "capg-cluster-";

/// What CAPG writes into a network's description, and as a label's key on a VM.
pub(crate) fn capg_mark(cluster: &str) -> String {
    format!("{CAPG_PREFIX}{cluster}")
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    /// Compute's unique id of each, by path. Whatever takes the name later has another id, and is not adopted.
    resources: BTreeMap<String, String>,
    /// The port on which CAPG published an internal endpoint, where that is not the backend port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) internal_port: Option<u16>,
}

impl Adopted {
    pub(crate) fn of<'a>(resources: impl IntoIterator<Item = (&'a Id, &'a Value)>) -> Self {
        let entries = resources.into_iter().map(|(id, body)| (id.path(), Common::from_json(body).id));
        Self { resources: entries.filter(|(_, unique)| !unique.is_empty()).collect(), internal_port: None }
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.resources.keys().filter_map(|path| Id::parse(path))
    }

    /// Compute's unique id of each resource, by path.
    pub fn entries(&self) -> &BTreeMap<String, String> {
        &self.resources
    }

    /// Only the resources that `entries` has too.
    pub fn among(mut self, entries: &BTreeMap<String, String>) -> Self {
        self.resources.retain(|path, unique| entries.get(path) == Some(unique));
        self
    }

    /// Only the resources that pass the test.
    pub(crate) fn filtered(&self, passes: impl Fn(&Id) -> bool) -> Self {
        let mut kept = self.clone();
        kept.resources.retain(|path, _| Id::parse(path).is_some_and(|id| passes(&id)));
        kept
    }

    pub(crate) fn covers(&self, id: &Id, body: &Value) -> bool {
        !self.is_empty()
            && self
                .resources
                .get(&id.path())
                .is_some_and(|unique| !unique.is_empty() && Common::from_json(body).id == *unique)
    }

    /// Gives an adopted resource, as it was read, the description that we would have created it with.
    pub(crate) fn show_as_marked(&self, mark: &Mark, id: &Id, body: &mut Value) {
        if self.covers(id, body) && Mark::on(body).is_none() {
            let is_users = |text: &&str| !text.is_empty() && !text.starts_with(CAPG_PREFIX);
            body[Common::DESCRIPTION] = mark.after(Some(Described::description(&*body)).filter(is_users)).into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Kind, OwnerKind, Scope};

    fn shown(unique: &str, description: &str) -> Value {
        let stored = json!({"resources": {"projects/p/global/firewalls/f": "7"}});
        let adopted: Adopted = serde_json::from_value(stored).unwrap();
        let mark = Mark { kind: OwnerKind::GCPCluster, namespace: "n".into(), name: "c".into(), owner_id: "1f".into() };
        let mut body = json!({"id": unique, "description": description});
        adopted.show_as_marked(&mark, &Id::new(Kind::Firewall, "p", Scope::Global, "f"), &mut body);
        body["description"].take()
    }

    #[test]
    fn our_mark_follows_the_users_text_and_replaces_capgs() {
        assert_eq!(shown("7", "mine"), "mine [plimsoll:v1 GCPCluster n/c 1f]");
        assert_eq!(shown("7", "capg-cluster-c"), "[plimsoll:v1 GCPCluster n/c 1f]");
    }

    #[test]
    fn a_namesake_and_a_marked_resource_stay_as_they_are() {
        assert_eq!(shown("8", ""), "");
        assert_eq!(shown("7", "[plimsoll:v1 GCPCluster a/b 2e]"), "[plimsoll:v1 GCPCluster a/b 2e]");
    }
}
