//! Compares and merges the fields that a schema declares.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::parts::non_empty;
use crate::{Change, Field, Foreign, Output, ResourceId, Shape, Unset, path};

/// A value as far as a plan knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Planned<Id> {
    Known(Value),
    AfterCreate(Output<Id>),
}

#[derive(Clone, Debug)]
pub struct FieldChange<Id: ResourceId> {
    pub field: &'static Field<Id::Call>,
    pub from: Value,
    pub to: Planned<Id>,
}

impl<Id: ResourceId> FieldChange<Id> {
    /// The call that makes this change, or none if it takes a replacement.
    pub fn call(&self) -> Option<Id::Call> {
        match (self.field.change, &self.to) {
            (Change::InPlace(call) | Change::AfterCreate(call), _) => Some(call),
            (Change::InPlaceIf(call, accepts), Planned::Known(to)) if accepts(&self.from, to) => Some(call),
            (Change::InPlaceIf(..) | Change::Replace, _) => None,
        }
    }
}

/// The declared fields in which `current` differs from `wanted`.
pub fn changed_fields<Id: ResourceId>(id: &Id, current: &Value, wanted: &Value) -> Vec<FieldChange<Id>> {
    changes(id, current, wanted, &BTreeMap::new())
}

/// Like [`changed_fields`]. A field that awaits an output always counts as changed.
pub(crate) fn changes<Id: ResourceId>(
    id: &Id,
    current: &Value,
    wanted: &Value,
    awaited: &BTreeMap<&'static str, Output<Id>>,
) -> Vec<FieldChange<Id>> {
    let change = |field: &'static Field<Id::Call>| {
        let (from, to) = (path::get(current, field.path), path::get(wanted, field.path));
        let to = match awaited.get(field.path) {
            Some(output) => Planned::AfterCreate(output.clone()),
            None if satisfies(field, from, to) => return None,
            None => Planned::Known(to.clone()),
        };
        Some(FieldChange { field, from: from.clone(), to })
    };
    id.schema().fields.iter().filter_map(change).collect()
}

/// By the path of a list or a map, the keys of the entries that are ours even when they are not wanted.
pub type OwnedKeys = BTreeMap<&'static str, BTreeSet<String>>;

/// Completes `wanted` with the foreign entries of `current` that the schema keeps, and with a null for each owned key
/// of a map that is no longer wanted.
pub fn keep_foreign<Id: ResourceId>(id: &Id, current: &Value, wanted: &mut Value, owned: &OwnedKeys) {
    for field in id.schema().fields {
        let (current, ours) = (path::get(current, field.path), path::get(wanted, field.path));
        if let Some(completed) = with_foreign(field, current, ours, owned.get(field.path).unwrap_or(&BTreeSet::new())) {
            path::set(wanted, field.path, completed);
        }
    }
}

/// None if `wanted` is complete as it is.
fn with_foreign<Call>(field: &Field<Call>, current: &Value, wanted: &Value, owned: &BTreeSet<String>) -> Option<Value> {
    if matches!(field.shape, Shape::Keys) && !owned.is_empty() {
        let removed = owned.iter().map(|key| (key.clone(), Value::Null));
        return Some(removed.chain(wanted.as_object().cloned().unwrap_or_default()).collect());
    }
    if field.foreign == Foreign::Removed {
        return None;
    }
    let key_of = |entry: &Value| match field.shape {
        Shape::Entries { key, .. } => (field.canonical)(&entry[key]),
        _ => (field.canonical)(entry),
    };
    let owned = owned.iter().map(|key| (field.canonical)(&key.as_str().into()));
    let our_keys: Vec<Value> = items(wanted).iter().map(key_of).chain(owned).collect();
    let foreign: Vec<Value> =
        items(current).iter().filter(|entry| !our_keys.contains(&key_of(entry))).cloned().collect();
    match field.foreign {
        _ if foreign.is_empty() => None,
        Foreign::KeptBeforeOurs => Some([&foreign, items(wanted)].concat().into()),
        _ => Some([items(wanted), &foreign].concat().into()),
    }
}

fn satisfies<Call>(field: &Field<Call>, current: &Value, wanted: &Value) -> bool {
    if matches!(field.unset, Unset::Any) && wanted.is_null() {
        return true;
    }
    match field.shape {
        Shape::Whole => whole(field, current) == whole(field, wanted),
        Shape::Set => {
            let set =
                |list| items(list).iter().map(|item| (field.canonical)(item).to_string()).collect::<BTreeSet<_>>();
            set(current) == set(wanted)
        }
        Shape::Entries { key, fields } => {
            let ours = |entry: &Value| fields.iter().map(|name| non_empty(&entry[name]).cloned()).collect::<Vec<_>>();
            let table = |list| {
                let rows = items(list).iter().map(|entry| ((field.canonical)(&entry[key]).to_string(), ours(entry)));
                rows.collect::<BTreeMap<_, _>>()
            };
            table(current) == table(wanted)
        }
        Shape::Keys => wanted.as_object().into_iter().flatten().all(|(key, value)| &current[key] == value),
        Shape::Parts(list) => list.edits(current, wanted, field.canonical).next().is_none(),
    }
}

fn whole<Call>(field: &Field<Call>, value: &Value) -> Value {
    match (non_empty(value), field.unset) {
        (Some(value), _) => (field.canonical)(value),
        (None, Unset::Means(default)) => (field.canonical)(&default.into()),
        (None, Unset::Empty | Unset::Any) => Value::Null,
    }
}

/// The value to write so that `wanted` holds and whatever else is in `current` survives.
pub(crate) fn merge<Call>(field: &Field<Call>, current: &Value, wanted: &Value) -> Value {
    match field.shape {
        Shape::Whole => match field.unset {
            Unset::Means(default) if wanted.is_null() => default.into(),
            _ => wanted.clone(),
        },
        Shape::Set => items(wanted).to_vec().into(),
        Shape::Entries { key, fields } => {
            let merge_entry = |entry: &Value| {
                let same_key = |old: &&Value| (field.canonical)(&old[key]) == (field.canonical)(&entry[key]);
                items(current)
                    .iter()
                    .find(same_key)
                    .map_or_else(|| entry.clone(), |old| overlay(old, fields.iter().map(|name| (*name, &entry[name]))))
            };
            items(wanted).iter().map(merge_entry).collect()
        }
        Shape::Keys => overlay(current, wanted.as_object().into_iter().flatten().map(|(key, value)| (&**key, value))),
        Shape::Parts(list) => list.merge(current, wanted),
    }
}

fn overlay<'a>(base: &Value, ours: impl Iterator<Item = (&'a str, &'a Value)>) -> Value {
    let mut merged: Map<String, Value> = base.as_object().cloned().unwrap_or_default();
    for (key, value) in ours {
        if value.is_null() {
            merged.remove(key);
        } else {
            merged.insert(key.to_owned(), value.clone());
        }
    }
    merged.into()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Literal;

    const FIELD: Field<()> = Field::by((), "field");

    #[test]
    fn empty_values_equal_an_absent_field() {
        for empty in [json!(false), json!(""), json!([]), json!({})] {
            assert!(satisfies(&FIELD, &Value::Null, &empty), "{empty}");
        }
        assert!(!satisfies(&FIELD, &Value::Null, &json!(0)));
    }

    #[test]
    fn an_absent_field_equals_the_servers_default_and_is_written_as_it() {
        let field = FIELD.when_unset(Unset::Means(Literal::Number(1000)));
        assert!(satisfies(&field, &json!(1000), &Value::Null));
        assert!(satisfies(&field, &Value::Null, &json!(1000)));
        assert!(!satisfies(&field, &json!(7), &Value::Null));
        assert_eq!(merge(&field, &json!(7), &Value::Null), json!(1000));
    }

    #[test]
    fn a_field_left_to_the_server_is_compared_only_when_wanted() {
        let field = FIELD.when_unset(Unset::Any);
        assert!(satisfies(&field, &json!("a"), &Value::Null));
        assert!(!satisfies(&field, &json!("a"), &json!("b")));
    }

    #[test]
    fn sets_ignore_order_and_are_cleared_with_an_empty_list() {
        let field = FIELD.shaped(Shape::Set);
        assert!(satisfies(&field, &json!(["a", "b"]), &json!(["b", "a", "a"])));
        assert!(!satisfies(&field, &json!(["a", "b"]), &json!(["a", "c"])));
        assert_eq!(merge(&field, &json!(["a"]), &Value::Null), json!([]));
    }

    #[test]
    fn entries_keep_the_fields_that_others_set() {
        let field = FIELD.shaped(Shape::Entries { key: "name", fields: &["mode", "limit"] });
        let current = json!([{"name": "a", "mode": "x", "limit": 1, "theirs": 2}, {"name": "gone"}]);
        let wanted = json!([{"name": "a", "mode": "y"}, {"name": "new", "mode": "y"}]);
        let merged = merge(&field, &current, &wanted);
        assert_eq!(merged, json!([{"name": "a", "mode": "y", "theirs": 2}, {"name": "new", "mode": "y"}]));
        assert!(!satisfies(&field, &current, &wanted));
        assert!(satisfies(&field, &merged, &wanted));
    }

    #[test]
    fn maps_keep_the_keys_that_others_set() {
        let field = FIELD.shaped(Shape::Keys);
        let (current, wanted) = (json!({"theirs": "1", "old": "2"}), json!({"old": null, "new": ""}));
        let merged = merge(&field, &current, &wanted);
        assert_eq!(merged, json!({"theirs": "1", "new": ""}));
        assert!(!satisfies(&field, &current, &wanted));
        assert!(satisfies(&field, &merged, &wanted));
    }

    #[test]
    fn a_shared_list_keeps_foreign_entries_and_loses_owned_ones() {
        let entries = FIELD.shaped(Shape::Entries { key: "name", fields: &["port"] });
        let [theirs, old, ours] = ["theirs", "old", "ours"].map(|name| json!({"name": name, "port": 1}));
        let (current, wanted, owned) = (json!([old, {"name": "ours"}, theirs]), json!([ours]), ["old".into()].into());
        let completed = |foreign| with_foreign(&entries.with_foreign(foreign), &current, &wanted, &owned);
        assert_eq!(completed(Foreign::KeptBeforeOurs), Some(json!([theirs, ours])));
        assert_eq!(completed(Foreign::KeptAfterOurs), Some(json!([ours, theirs])));
        assert_eq!(completed(Foreign::Removed), None);

        let set = FIELD.shaped(Shape::Set).with_foreign(Foreign::KeptAfterOurs);
        assert_eq!(with_foreign(&set, &json!(["old", "theirs"]), &Value::Null, &owned), Some(json!(["theirs"])));
    }

    #[test]
    fn an_owned_key_of_a_map_is_removed_unless_it_is_wanted() {
        let (field, owned) = (FIELD.shaped(Shape::Keys), ["old".into(), "ours".into()].into());
        let completed = with_foreign(&field, &Value::Null, &json!({"ours": "1"}), &owned);
        assert_eq!(completed, Some(json!({"old": null, "ours": "1"})));
    }
}
