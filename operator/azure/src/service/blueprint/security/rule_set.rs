//! The security group's rules as they were found, and the changes of this pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use plimsoll_engine::parts::List;
use serde_json::json;

use crate::resources::{Edits, Entry, Properties, Resource, SecurityGroup, SecurityRule, canonical};

/// Lower numbers win, and those below are left to the group's administrators. Each band has room for all the rules
/// that a group can have.
const ALLOWING: RangeInclusive<u16> = 500..=2999;
const DENYING: RangeInclusive<u16> = 3000..=4096;
/// Of a group: rules, sources and destinations.
const LIMITS: Size = [1000, 4000, 4000];

type Size = [usize; 3];

pub struct RuleSet<'a> {
    /// By name in lower case.
    found: BTreeMap<String, &'a Entry<SecurityRule>>,
    /// The same, each with the name's spelling. None removes the rule.
    edits: BTreeMap<String, (String, Option<SecurityRule>)>,
    priorities: BTreeSet<u16>,
    size: Size,
}

impl<'a> RuleSet<'a> {
    pub fn new(group: Option<&'a Resource<SecurityGroup>>) -> Self {
        let rules = || group.into_iter().flat_map(|group| &group.properties.security_rules);
        Self {
            found: rules().map(|rule| (rule.name.to_lowercase(), rule)).collect(),
            edits: BTreeMap::new(),
            priorities: rules().filter_map(|rule| rule.properties.priority).collect(),
            size: rules().fold([0; 3], |size, rule| resized(size, None, Some(&rule.properties))),
        }
    }

    pub fn found(&self, name: &str) -> Option<&'a Entry<SecurityRule>> {
        self.found.get(&name.to_lowercase()).copied()
    }

    /// The rules that were found with a name that starts like this, by name in lower case.
    pub fn starting_with(&self, start: &str) -> Vec<(String, &'a SecurityRule)> {
        let named = self.found.range(start.to_owned()..).take_while(|(name, _)| name.starts_with(start));
        named.map(|(name, rule)| (name.clone(), &rule.properties)).collect()
    }

    /// The rule as this pass leaves it so far.
    pub fn current(&self, name: &str) -> Option<&SecurityRule> {
        match self.edits.get(&name.to_lowercase()) {
            Some((_, edited)) => edited.as_ref(),
            None => self.found(name).map(|rule| &rule.properties),
        }
    }

    /// Whether the rule was found like this, whatever its priority.
    pub fn has(&self, name: &str, rule: &SecurityRule) -> bool {
        is_as(self.found(name).map(|found| &found.properties), rule)
    }

    /// Sets a rule, which gets a priority if it has none. Returns whether that changes it.
    pub fn set(&mut self, name: &str, mut rule: SecurityRule) -> bool {
        if rule.priority.is_none() {
            rule.priority = Some(self.priority(&rule, self.current(name).and_then(|current| current.priority)));
        }
        let differs = !is_as(self.current(name), &rule);
        if differs {
            self.edit(name, Some(rule));
        }
        differs
    }

    /// Whether Azure's limits leave room for [`Self::set`].
    pub fn has_room(&self, name: &str, rule: &SecurityRule) -> bool {
        let size = resized(self.size, self.current(name), Some(rule));
        (0..LIMITS.len()).all(|measure| size[measure] <= LIMITS[measure].max(self.size[measure]))
    }

    pub fn remove(&mut self, name: &str) {
        self.edit(name, None);
    }

    pub fn into_patch(self) -> SecurityGroup<Edits<SecurityRule>> {
        let edits =
            self.edits.into_values().map(|(name, rule)| (name, rule.map(|properties| Properties { properties })));
        SecurityGroup { security_rules: edits.collect() }
    }

    fn edit(&mut self, name: &str, rule: Option<SecurityRule>) {
        self.size = resized(self.size, self.current(name), rule.as_ref());
        self.edits.entry(name.to_lowercase()).or_insert_with(|| (name.to_owned(), None)).1 = rule;
    }

    /// A rule keeps its priority, so that one Service's change touches no other's rules.
    fn priority(&mut self, rule: &SecurityRule, held: Option<u16>) -> u16 {
        let is_free = |priority: &u16| !self.priorities.contains(priority);
        let priority = if rule.denies() {
            held.filter(|held| DENYING.contains(held)).or_else(|| DENYING.rev().find(is_free))
        } else {
            held.filter(|held| ALLOWING.contains(held)).or_else(|| ALLOWING.into_iter().find(is_free))
        };
        let priority = priority.unwrap_or(*DENYING.start());
        self.priorities.insert(priority);
        priority
    }
}

fn is_as(found: Option<&SecurityRule>, wanted: &SecurityRule) -> bool {
    List::BY_NAME.edit(found.map(|found| json!(found)).as_ref(), &json!(wanted), canonical).is_none()
}

fn resized(size: Size, before: Option<&SecurityRule>, after: Option<&SecurityRule>) -> Size {
    let [before, after] =
        [before, after].map(|rule| rule.map_or([0; 3], |rule| [1, rule.sources().len(), rule.destinations().len()]));
    std::array::from_fn(|measure| (size[measure] + after[measure]).saturating_sub(before[measure]))
}
