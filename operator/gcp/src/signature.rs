//! Request ids that say whose a write is. An unfinished insert can be invisible, and with it its mark, but its
//! operation echoes the id.

use aws_lc_rs::digest::{SHA256, digest};

use uuid::Uuid;

use crate::Mark;
use crate::operation::Operation;

/// The bytes before a UUID's version. That leaves 74 random bits.
const LENGTH: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Signature([u8; LENGTH]);

impl Signature {
    pub fn of(mark: &Mark) -> Self {
        let hash = digest(&SHA256, mark.to_string().as_bytes());
        Self(hash.as_ref().first_chunk().copied().unwrap_or_default())
    }

    pub fn new_request_id(self) -> Uuid {
        let mut bytes = Uuid::new_v4().into_bytes();
        bytes[..LENGTH].copy_from_slice(&self.0);
        Uuid::from_bytes(bytes)
    }

    pub fn on(operation: &Operation) -> Option<Self> {
        let id = Uuid::parse_str(&operation.client_operation_id).ok()?;
        id.as_bytes().first_chunk().copied().map(Self)
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::OwnerKind;

    fn of(owner_id: &str) -> Signature {
        let (namespace, name) = ("ns".into(), "c".into());
        Signature::of(&Mark { kind: OwnerKind::GCPCluster, namespace, name, owner_id: owner_id.into() })
    }

    #[test]
    fn an_operation_is_known_to_its_owner_alone() {
        let [first, second] = [(); 2].map(|()| of("1f").new_request_id());
        assert_ne!(first, second);
        assert!(first.to_string().starts_with("ec9aa320-34d3-4"), "the stored form has changed: {first}");

        let operation = Operation { client_operation_id: first.to_string(), ..Operation::default() };
        assert_eq!(Signature::on(&operation), Some(of("1f")));
        assert_ne!(of("1f"), of("2f"));
        assert_eq!(Signature::on(&Operation::default()), None);
    }
}
