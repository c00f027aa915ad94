//! The security group's rules, derived from all Services together. Each rule is one Service's, so that one that is
//! refused changes no other's rules, and one that shares an address cannot undo another's limits.

mod closing;
mod group;
mod inherited;
mod narrowing;
mod rule_set;
mod rules;

pub use self::group::Security;
