//! The controllers for `LoadBalancer` Services, one for each cloud.

pub mod azure;
pub mod gcp;
pub mod object;
pub mod workload;
