//! Whose parts a document may hide. After a failed write it shows what was sent, while what it had before stays in force.

use std::collections::{BTreeMap, BTreeSet};

use super::managed::ManagedService;
use super::names::NamePrefix;
use crate::Id;

#[derive(Debug, Default)]
pub struct Unconfirmed {
    /// For each shared document, the Services whose changes were sent since it was last sound. None until a plan has run.
    pub by_document: Option<BTreeMap<Id, BTreeSet<NamePrefix>>>,
}

impl Unconfirmed {
    /// At first only the Service's own record tells what the process before this one may have sent.
    pub fn includes(&self, id: &Id, service: &ManagedService) -> bool {
        match &self.by_document {
            Some(all) => all.get(id).is_some_and(|name_prefixes| name_prefixes.contains(&service.name_prefix)),
            None => service.records.may_be_in(id),
        }
    }
}
