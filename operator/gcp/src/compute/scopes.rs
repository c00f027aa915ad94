//! The scopes that a survey covers. An outage anywhere else does not hold it up.

use std::collections::BTreeSet;

use crate::{Scope, names};

#[derive(Clone, Debug, Default)]
pub(crate) struct SurveyScopes {
    /// The survey fails if one of these cannot be reached.
    pub(super) needed: BTreeSet<Scope>,
    /// These can hold only leftovers, which a later pass may remove as well.
    pub(super) optional: BTreeSet<Scope>,
}

impl SurveyScopes {
    pub fn with_needed(mut self, scopes: impl IntoIterator<Item = Scope>) -> Self {
        self.needed.extend(scopes);
        self
    }

    pub fn with_optional(mut self, scopes: impl IntoIterator<Item = Scope>) -> Self {
        self.optional.extend(scopes);
        self
    }

    /// Makes every zone optional that is not among these.
    pub fn needing_only_zones(mut self, is_needed: impl Fn(&str) -> bool) -> Self {
        self.optional
            .extend(self.needed.extract_if(.., |scope| matches!(scope, Scope::Zone(zone) if !is_needed(zone))));
        self
    }

    /// What is global, a region, and its zones. A region that does not exist has none.
    pub fn of_region(region: &str, zones: &BTreeSet<String>) -> Self {
        let region = (!zones.is_empty()).then(|| Scope::Region(region.to_owned()));
        Self::default().with_needed(zones.iter().cloned().map(Scope::Zone).chain(region).chain([Scope::Global]))
    }

    /// Whether a survey cannot do without a scope that is unreachable.
    pub(super) fn misses(&self, unreachable: &Scope) -> bool {
        *unreachable == Scope::Global || self.needed.iter().any(|needed| lies_in(needed, unreachable))
    }
}

fn lies_in(inner: &Scope, outer: &Scope) -> bool {
    match (inner, outer) {
        (Scope::Zone(zone), Scope::Region(region)) => names::region_of(zone) == Some(region),
        _ => inner == outer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_needed_scope_or_one_around_it_is_missed() {
        let (zone, region) = (|name: &str| Scope::Zone(name.into()), |name: &str| Scope::Region(name.into()));
        let scopes = SurveyScopes::default()
            .with_needed([zone("west1-a"), zone("west1-b")])
            .needing_only_zones(|z| z == "west1-a");
        assert!([zone("west1-a"), region("west1"), Scope::Global].iter().all(|scope| scopes.misses(scope)));
        assert!(![zone("west1-b"), region("west"), region("west10")].iter().any(|scope| scopes.misses(scope)));
    }
}
