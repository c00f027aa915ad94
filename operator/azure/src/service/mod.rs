//! All `LoadBalancer` Services of a cluster, as one graph.
//!
//! ```text
//! Cluster ─ Survey::take ─ Blueprint::build ─ plan ─ execute ─ Setbacks::learn
//! ```
//!
//! Services share documents, and Azure takes or refuses a document whole. So a Service enters each one only when
//! what it needs there was seen to stand: its public IP, then its load balancer parts, then its security rules. One
//! that is stuck at a step holds up no other, and each pass takes all Services one step further. It still
//! loses whatever access its newest spec has taken away.

mod access;
mod addresses;
mod annotations;
mod backend;
mod balancer;
mod blueprint;
mod claim;
mod clients;
mod cluster;
mod doubts;
mod draft;
mod frontends;
mod intake;
mod listener;
mod machines;
mod names;
mod nodes;
mod order;
mod pools;
mod ports;
mod probes;
mod records;
mod rehearsal;
mod security;
mod setbacks;
mod settings;
mod sheet;
mod standing;
mod survey;
mod tenant;
mod whereabouts;

pub use blueprint::Blueprint;
pub use cluster::Cluster;
pub use names::{Owner, Stem};
pub use nodes::Host;
pub use records::{RECORDS, Record, first_records};
pub use rehearsal::Rehearsal;
pub use setbacks::{Run, Setbacks};
pub use standing::{Outlook, Standing};
pub use survey::Survey;
pub use tenant::{CLASS, FINALIZER, Scope, Tenant, UPSTREAM_FINALIZER, revision};
