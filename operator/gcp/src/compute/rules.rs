//! Changes a security policy's rules. Each takes a call of its own, so their order decides who is shut out meanwhile.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Error, ErrorKind, Writer};
use crate::Id;
use crate::kinds::SecurityPolicy;
use crate::kinds::security_policy::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
enum Edit {
    #[strum(serialize = "addRule")]
    Add,
    #[strum(serialize = "patchRule")]
    Patch,
    #[strum(serialize = "removeRule")]
    Remove,
}

impl Writer<'_> {
    pub(super) async fn write_rules(&self, id: &Id, current: &Value, fields: &Value) -> Result<Value, Error> {
        let [current, wanted] = [current, fields].map(|policy| SecurityPolicy::from_json(policy).rules);
        for (edit, rule) in edits(current, &wanted) {
            let mut request = self.compute.method(id, edit.into());
            if edit != Edit::Add {
                request = request.with_query("priority", &rule.priority.unwrap_or_default().to_string());
            }
            if edit != Edit::Remove {
                request = request.with_body(&rule.into());
            }
            if let Err(mut failure) = self.write(id, &request).await {
                // A call that was sent again after a lost reply is refused as invalid, since its first try worked.
                if failure.kind == ErrorKind::Invalid && !failure.is_refusal {
                    failure.kind = ErrorKind::Stale;
                }
                return Err(failure.during(format!("update {id}")));
            }
        }
        self.read_back(id).await
    }
}

/// Every range that is wanted gets in before anything is taken away.
fn edits(current: Vec<Rule>, wanted: &[Rule]) -> Vec<(Edit, Rule)> {
    let mut rules: BTreeMap<Option<i64>, Rule> = current.into_iter().map(|rule| (rule.priority, rule)).collect();
    let mut edits = Vec::new();
    for rule in wanted {
        let Some(ranges) = rule.allowed() else { continue };
        let had = rules.get(&rule.priority).map(|found| found.allowed().unwrap_or_default());
        let edit = if had.is_some() { Edit::Patch } else { Edit::Add };
        let had = had.unwrap_or_default();
        if !ranges.is_subset(&had) {
            let widened = Rule::allowing(rule.priority.unwrap_or_default(), had.union(&ranges));
            rules.insert(rule.priority, widened.clone());
            edits.push((edit, widened));
        }
    }
    for rule in wanted {
        if rules.remove(&rule.priority).is_none_or(|found| found.effect() != rule.effect()) {
            edits.push((Edit::Patch, rule.clone()));
        }
    }
    edits.extend(rules.into_values().map(|rule| (Edit::Remove, rule)));
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_addition_comes_before_the_first_removal() {
        let (deny, allow) = (Rule::denying_the_rest(), |priority, ranges: &[&str]| Rule::allowing(priority, ranges));
        let current =
            vec![allow(1, &["10.0.0.0/24"]), allow(2, &["10.1.0.0/24"]), allow(Rule::DEFAULT_PRIORITY, &["*"])];
        let wanted = [allow(1, &["10.1.0.0/16"]), allow(3, &["10.0.0.0/16"]), deny.clone()];
        let expected = [
            (Edit::Patch, allow(1, &["10.0.0.0/24", "10.1.0.0/16"])),
            (Edit::Add, wanted[1].clone()),
            (Edit::Patch, wanted[0].clone()),
            (Edit::Patch, deny),
            (Edit::Remove, current[1].clone()),
        ];
        assert_eq!(edits(current, &wanted), expected);
        assert_eq!(edits(wanted.to_vec(), &wanted), []);
    }
}
