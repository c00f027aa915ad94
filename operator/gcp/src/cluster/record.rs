//! What a GCPCluster remembers in its annotations.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::{Endpoint, Location};
use crate::Adopted;
use crate::kinds::Address;

/// What earlier passes wrote down on the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Saved before the first write to the cloud. Without it there is nothing to delete.
    pub location: Option<Location>,
    pub endpoint: Option<Endpoint>,
    pub internal_address: Option<InternalAddress>,
    /// The label keys that we may have set, so that one that leaves the spec can be told from someone else's.
    pub label_keys: BTreeSet<String>,
    /// Likewise for secondary ranges, each as `REGION/SUBNET/RANGE`.
    pub ranges: BTreeSet<String>,
    /// The other regions in which a spec has had subnets. An insert may still be running in one that has left it.
    pub subnet_regions: BTreeSet<String>,
    pub applied: AppliedSettings,
    pub adopted: Adopted,
}

/// Remembered so that a lost internal address can be reserved again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InternalAddress {
    pub address: Ipv4Addr,
    pub subnet: String,
}

impl InternalAddress {
    pub(super) fn of(address: &Address) -> Option<Self> {
        Some(Self { address: address.ip()?, subnet: address.subnetwork.id()?.name })
    }
}

/// Each setting's value by its name. An empty value stands for an edit that has not reached the cloud in full.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedSettings(pub(super) BTreeMap<String, String>);

impl AppliedSettings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// To be saved before the work starts, or an edit that is taken back halfway would look like a hand edit.
    pub fn forget_changes(&mut self, now: &Self) {
        self.0.iter_mut().filter(|(name, value)| now.0.get(*name) != Some(value)).for_each(|(_, value)| value.clear());
    }
}
