//! Which Lease a shard competes for. The first to come uses the usual one, and notes itself on it. Any other that has its
//! Lease in the same namespace gets one of its own.

use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

const ANNOTATION: &str = "plimsoll.dev/shard";

/// The objects that a process handles. An empty field selects all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    pub namespace: String,
    pub watch_filter: String,
}

/// It names the holder, since CAPG would leave the annotation on a Lease that it takes.
#[derive(Serialize, Deserialize)]
struct Note {
    holder: String,
    #[serde(flatten)]
    shard: Shard,
}

impl Shard {
    pub fn note_on(&self, lease: &mut Lease, holder: &str) {
        let note = Note { holder: holder.to_owned(), shard: self.clone() };
        lease.annotations_mut().insert(ANNOTATION.to_owned(), json!(note).to_string());
    }

    /// Whether the Lease is, or last was, that of a shard which handles none of our objects.
    pub fn is_disjoint_from(&self, lease: &Lease) -> bool {
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default();
        let differ = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty() && ours != theirs;
        let note = lease.annotations().get(ANNOTATION).and_then(|note| serde_json::from_str::<Note>(note).ok());
        note.filter(|note| holder.is_empty() || note.holder == holder).is_some_and(|Note { shard, .. }| {
            differ(&self.namespace, &shard.namespace) || differ(&self.watch_filter, &shard.watch_filter)
        })
    }

    /// None for a process that handles everything. Label values may have characters that a name may not, hence the hash.
    pub fn own_lease(&self, usual: &str) -> Option<String> {
        let hash = digest(&SHA256, format!("{}/{}", self.namespace, self.watch_filter).as_bytes());
        let hash = hash.as_ref().iter().take(8).fold(0, |all, byte| all << 8 | u64::from(*byte));
        (*self != Self::default()).then(|| format!("{usual}-{hash:016x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard(namespace: &str, watch_filter: &str) -> Shard {
        Shard { namespace: namespace.into(), watch_filter: watch_filter.into() }
    }

    #[test]
    fn only_a_shard_that_provably_shares_no_object_may_lead_beside_the_holder() {
        let held_by = |holder: &str| {
            let mut lease =
                serde_json::from_value(json!({"metadata": {}, "spec": {"holderIdentity": holder}})).unwrap();
            shard("one", "").note_on(&mut lease, "plimsoll");
            lease
        };
        let others = [shard("two", ""), shard("one", "a"), shard("", "a"), shard("", "")];
        assert_eq!(others.clone().map(|it| it.is_disjoint_from(&held_by("plimsoll"))), [true, false, false, false]);
        assert!(others[0].is_disjoint_from(&held_by("")) && !others[0].is_disjoint_from(&held_by("capg")));
    }

    #[test]
    fn the_name_of_a_shards_lease_is_a_stored_format() {
        assert_eq!(shard("", "b").own_lease("usual").unwrap(), "usual-9812b0b9d61e09b9");
        assert_eq!(shard("", "").own_lease("usual"), None);
    }
}
