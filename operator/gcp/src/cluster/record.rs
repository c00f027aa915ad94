//! What a GCPCluster remembers in its annotations.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Endpoint, Location};
use crate::kinds::Address;
use crate::{Adopted, Id, Kind, Scope, names};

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
    pub used: UsedFeatures,
    /// The IPs that a move gives up, and that our DNS records have had.
    pub cached_answers: BTreeMap<IpAddr, CachedAnswer>,
}

/// The features whose resources no list of the project shows. Each is noted before its first write, and forgotten once
/// it has left both the spec and the cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsedFeatures {
    #[serde(skip_serializing_if = "Not::not")]
    pub security_policy: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub host_project_rules: bool,
    /// Whether the NAT has its addresses from the spec, and not from someone's hand.
    #[serde(skip_serializing_if = "Not::not")]
    pub nat_addresses: bool,
    /// Each as `PROJECT/ZONE/HOST`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub dns_records: BTreeSet<String>,
}

impl UsedFeatures {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Those that are in either.
    pub fn with(self, other: &Self) -> Self {
        Self {
            security_policy: self.security_policy || other.security_policy,
            host_project_rules: self.host_project_rules || other.host_project_rules,
            nat_addresses: self.nat_addresses || other.nat_addresses,
            dns_records: &self.dns_records | &other.dns_records,
        }
    }

    /// Anyone who can edit the object can edit this, so an entry that no spec could have made is passed over.
    pub(super) fn dns_record_ids(&self) -> impl Iterator<Item = Id> {
        self.dns_records.iter().filter_map(|entry| {
            let (project, name) = entry.split_once('/')?;
            let id = Id::new(Kind::DnsRecords, project, Scope::Global, name);
            let (zone, host) = id.zone_and_host();
            (names::check_project("", project).is_ok() && names::is_legal(zone) && !host.is_empty()).then_some(id)
        })
    }
}

/// How long resolvers may answer with an IP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CachedAnswer {
    /// In seconds.
    pub ttl: i64,
    /// In seconds of Unix time. It is set once no record of ours has the IP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<i64>,
}

/// Remembered so that a lost internal address can be reserved again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InternalAddress {
    pub address: Ipv4Addr,
    pub subnet: String,
}

impl InternalAddress {
    pub(super) fn of(address: &Address) -> Option<Self> {
        Some(Self { address: address.ip()?, subnet: address.subnetwork.id()?.name.clone() })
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
