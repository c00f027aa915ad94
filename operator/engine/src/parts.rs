//! Parts inside one document, such as the rules of an Azure load balancer.
//!
//! The cloud holds a list of objects, each with a key whose letter case means nothing. What is wanted is a map from
//! keys to JSON merge patches (RFC 7386), where null removes a part. Parts and fields that it does not mention are
//! someone else's, and survive.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::diff::items;
use crate::path;

/// How the parts of a list are told apart.
#[derive(Debug)]
pub struct List {
    pub key: &'static str,
    /// Lists within each part, by their path, in which others' parts survive in the same way.
    pub nested: &'static [(&'static str, &'static List)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Edit {
    Add,
    Change,
    Remove,
}

type Canonical = fn(&Value) -> Value;

impl List {
    pub const BY_NAME: Self = Self { key: "name", nested: &[] };

    /// What `patch` would do to a part, if anything. Empty values equal absent ones.
    pub fn edit(&self, part: Option<&Value>, patch: &Value, canonical: Canonical) -> Option<Edit> {
        match (part, patch) {
            (None, Value::Null) => None,
            (None, _) => Some(Edit::Add),
            (Some(_), Value::Null) => Some(Edit::Remove),
            (Some(part), _) => {
                let differs = self
                    .inner(patch)
                    .any(|(at, list, wanted)| list.edits(path::get(part, at), wanted, canonical).next().is_some());
                (differs || !satisfies(part, &self.outer(patch), canonical)).then_some(Edit::Change)
            }
        }
    }

    /// The keys of the parts that `wanted` would alter.
    pub fn edits<'a>(
        &'a self,
        list: &'a Value,
        wanted: &'a Value,
        canonical: Canonical,
    ) -> impl Iterator<Item = (&'a str, Edit)> {
        let parts: BTreeMap<String, &Value> = items(list).iter().map(|part| (self.key_of(part), part)).collect();
        wanted.as_object().into_iter().flatten().filter_map(move |(key, patch)| {
            Some((key.as_str(), self.edit(parts.get(&key.to_lowercase()).copied(), patch, canonical)?))
        })
    }

    /// The list as `wanted` leaves it. New parts go last.
    pub fn merge(&self, list: &Value, wanted: &Value) -> Value {
        let patches = wanted.as_object().into_iter().flatten();
        let mut patches: BTreeMap<String, _> = patches.map(|(key, patch)| (key.to_lowercase(), (key, patch))).collect();
        let mut merged = Vec::new();
        for part in items(list) {
            match patches.remove(&self.key_of(part)) {
                Some((_, Value::Null)) => {}
                Some((_, patch)) => merged.push(self.apply(part, patch)),
                None => merged.push(part.clone()),
            }
        }
        let added = patches.into_values().filter(|(_, patch)| !patch.is_null());
        merged.extend(added.map(|(key, patch)| self.apply(&json!({self.key: key}), patch)));
        merged.into()
    }

    fn apply(&self, part: &Value, patch: &Value) -> Value {
        let mut merged = patched(part.clone(), &self.outer(patch));
        for (at, list, wanted) in self.inner(patch) {
            path::set(&mut merged, at, list.merge(path::get(part, at), wanted));
        }
        merged
    }

    /// What a patch wants of the nested lists.
    fn inner<'a>(&self, patch: &'a Value) -> impl Iterator<Item = (&'static str, &'static Self, &'a Value)> + use<'a> {
        self.nested.iter().map(|(at, list)| (*at, *list, path::get(patch, at))).filter(|(.., wanted)| !wanted.is_null())
    }

    /// The rest of the patch.
    fn outer(&self, patch: &Value) -> Value {
        let mut rest = patch.clone();
        for (at, _) in self.nested {
            path::remove(&mut rest, at);
        }
        rest
    }

    fn key_of(&self, part: &Value) -> String {
        part[self.key].as_str().unwrap_or_default().to_lowercase()
    }
}

pub(crate) fn non_empty(value: &Value) -> Option<&Value> {
    let empty = match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    };
    (!empty).then_some(value)
}

/// [`json_patch::merge`] as an expression.
pub fn patched(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

fn satisfies(current: &Value, patch: &Value, canonical: Canonical) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().all(|(key, value)| satisfies(&current[key], value, canonical)),
        _ => current == patch || non_empty(current).map(canonical) == non_empty(patch).map(canonical),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_parts_and_fields_survive() {
        let list = json!([
            {"name": "theirs", "port": 1},
            {"name": "Ours", "inner": {"port": 2, "etag": "x", "path": "/"}},
            {"name": "old"},
        ]);
        let wanted =
            json!({"ours": {"inner": {"port": 3, "path": null}}, "old": null, "new": {"port": 4}, "gone": null});
        let edits: Vec<_> = List::BY_NAME.edits(&list, &wanted, Value::clone).collect();
        assert_eq!(edits, [("new", Edit::Add), ("old", Edit::Remove), ("ours", Edit::Change)]);

        let merged = List::BY_NAME.merge(&list, &wanted);
        let expected = json!([
            {"name": "theirs", "port": 1},
            {"name": "Ours", "inner": {"port": 3, "etag": "x"}},
            {"name": "new", "port": 4},
        ]);
        assert_eq!(merged, expected);
        assert_eq!(List::BY_NAME.edits(&merged, &wanted, Value::clone).count(), 0);
    }

    #[test]
    fn foreign_parts_of_a_nested_list_survive() {
        let outer = List { key: "name", nested: &[("inner.links", &List { key: "id", nested: &[] })] };
        let list = json!([{"name": "a", "inner": {"links": [{"id": "theirs", "x": 1}, {"id": "OLD"}], "port": 1}}]);
        let wanted = json!({"a": {"inner": {"links": {"old": null, "New": {}}}}});
        assert_eq!(outer.edits(&list, &wanted, Value::clone).collect::<Vec<_>>(), [("a", Edit::Change)]);

        let merged = outer.merge(&list, &wanted);
        let links = json!([{"id": "theirs", "x": 1}, {"id": "New"}]);
        assert_eq!(merged, json!([{"name": "a", "inner": {"links": links, "port": 1}}]));
        assert_eq!(outer.edits(&merged, &wanted, Value::clone).count(), 0);
    }

    #[test]
    fn an_empty_value_equals_an_absent_one() {
        let part = json!({"name": "a", "ports": []});
        assert_eq!(List::BY_NAME.edit(Some(&part), &json!({"ports": null, "reset": false}), Value::clone), None);
        assert_eq!(List::BY_NAME.edit(Some(&part), &json!({"reset": true}), Value::clone), Some(Edit::Change));
    }
}
