//! Resource names. They are CAPG's, wherever CAPG's are legal.

use std::collections::BTreeSet;

use plimsoll_cloud::hash;

use crate::Problem;

pub(crate) const MAX_LENGTH: usize = 63;
const HASH_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    Node,
}

impl Role {
    /// The network tag by which firewall rules find a cluster's VMs of this role.
    pub(crate) fn tag(self, cluster: &str) -> String {
        legal(&format!("{cluster}-{self}"))
    }
}

pub(crate) fn is_legal(name: &str) -> bool {
    name.len() <= MAX_LENGTH
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(is_name_character)
}

/// `name` itself if Compute accepts it, otherwise a legal name derived from it.
pub(crate) fn legal(name: &str) -> String {
    if is_legal(name) { name.to_owned() } else { hashed(name, name) }
}

/// A legal name that starts like `name` and ends in a hash of `identity`.
pub(crate) fn hashed(name: &str, identity: &str) -> String {
    let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "k" };
    let cleaned = name.chars().map(|c| c.to_ascii_lowercase()).map(|c| if is_name_character(c) { c } else { '-' });
    let start: String = prefix.chars().chain(cleaned).take(MAX_LENGTH - 1 - 2 * HASH_BYTES).collect();
    format!("{}-{}", start.trim_end_matches('-'), hash(identity, HASH_BYTES))
}

/// Refuses a name from the spec that Compute would refuse.
pub(crate) fn check(field: &str, name: &str) -> Result<(), Problem> {
    if is_legal(name) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "{field} {name:?} is not a Compute Engine name. Use up to {MAX_LENGTH} lower-case letters, digits and hyphens, \
         starting with a letter and not ending in a hyphen."
    )))
}

/// Project ids may be scoped by a domain, as in `example.com:project`.
pub(crate) fn check_project(field: &str, project: &str) -> Result<(), Problem> {
    let (domain, id) = project.rsplit_once(':').unwrap_or(("", project));
    if is_legal(id) && domain.chars().all(|c| is_name_character(c) || c == '.') {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "{field} {project:?} is not a project id. Use the id, such as my-project-123, not the project's name or number."
    )))
}

pub(crate) fn region_of(zone: &str) -> Option<&str> {
    zone.rsplit_once('-').map(|(region, _)| region)
}

/// The zones named by a letter. Others, such as `us-central1-ai1a`, offer few machine types and must be asked for.
pub(crate) fn ordinary_zones(zones: &BTreeSet<String>) -> BTreeSet<String> {
    zones.iter().filter(|zone| zone.rsplit('-').next().is_some_and(|suffix| suffix.len() == 1)).cloned().collect()
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Resources are found again by these names, so they must never change.
    #[test]
    fn derived_names_are_stable() {
        assert_eq!(legal("prod-apiserver"), "prod-apiserver");
        assert_eq!(legal("a.b-apiserver"), "a-b-apiserver-94de3884");
        assert_eq!(legal("1st-apiserver"), "k1st-apiserver-7c7bd6a4");
    }

    #[test]
    fn long_names_that_differ_only_at_the_end_stay_apart() {
        let long = "a".repeat(70);
        assert_ne!(legal(&format!("{long}-x")), legal(&format!("{long}-y")));
    }

    #[test]
    fn a_project_cannot_reach_into_a_url() {
        assert!(check_project("p", "example.com:my-project").is_ok());
        for project in ["", "..", "a/b", "a?b", "../x:y", "123456"] {
            assert!(check_project("p", project).is_err(), "{project}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_a_legal_name(text in ".{0,80}") {
            prop_assert!(is_legal(&legal(&text)));
        }
    }
}
