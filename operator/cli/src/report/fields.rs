//! The fields that a step sets or changes, without what is not ours in them.

use std::collections::BTreeMap;

use plimsoll_engine::{FieldChange, Output, Planned, Shape};
use serde::Serialize;
use serde_json::Value;

use super::shown::Shown;
use crate::json::{items, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub path: String,
    pub from: Value,
    pub to: Value,
    /// The resource whose creation will supply `to`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_after: Option<String>,
}

pub fn created<Id: Shown>(id: &Id, body: &Value, awaited: &BTreeMap<&'static str, Output<Id>>) -> Vec<Field> {
    let mut fields = Vec::new();
    for (name, value) in body.as_object().into_iter().flatten() {
        let value = if id.schema().secrets.contains(&name.as_str()) { "(hidden)".into() } else { short(id, value) };
        add_leaves(&mut fields, name, &Value::Null, &value);
    }
    fields.extend(awaited.iter().map(|(path, output)| unknown(path, Value::Null, output)));
    fields.sort_by_key(|field| field.path.to_lowercase());
    fields
}

pub fn changed<Id: Shown>(id: &Id, changes: &[FieldChange<Id>]) -> Vec<Field> {
    let mut fields = Vec::new();
    for FieldChange { field, from, to } in changes {
        let to = match (to, field.shape) {
            (Planned::Known(to), Shape::Parts(list)) => &list.merge(from, to),
            (Planned::Known(to), _) => to,
            (Planned::AfterCreate(output), _) => {
                fields.push(unknown(field.path, short(id, from), output));
                continue;
            }
        };
        let ours = |value: &Value| match field.shape {
            Shape::Entries { key, fields } => {
                items(value).iter().map(|entry| only(entry, |name| name == key || fields.contains(&name))).collect()
            }
            Shape::Keys => only(value, |key| to.get(key).is_some()),
            Shape::Whole | Shape::Set | Shape::Parts(_) => value.clone(),
        };
        add_leaves(&mut fields, field.path, &short(id, &ours(from)), &short(id, &ours(to)));
    }
    fields
}

fn unknown<Id: Shown>(path: &str, from: Value, output: &Output<Id>) -> Field {
    Field { path: path.to_owned(), from, to: Value::Null, known_after: Some(output.of.to_string()) }
}

/// Follows maps down to the values that differ.
fn add_leaves(fields: &mut Vec<Field>, path: &str, from: &Value, to: &Value) {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if from == to {
        return;
    }
    let mut listed = items(from).iter().chain(items(to)).peekable();
    if listed.peek().is_some() && listed.all(|item| item["name"].is_string() && item["properties"].is_object()) {
        return add_parts(fields, path, [from, to]);
    }
    if !is_map(from) || !is_map(to) {
        return fields.push(Field { path: path.to_owned(), from: from.clone(), to: to.clone(), known_after: None });
    }
    let mut keys: Vec<&String> =
        [from, to].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    keys.sort();
    keys.dedup();
    for key in keys {
        add_leaves(fields, &format!("{path}.{key}"), &from[key], &to[key]);
    }
}

/// The named parts of an Azure document are told apart, and one that comes or goes is shown whole.
fn add_parts(fields: &mut Vec<Field>, path: &str, lists: [&Value; 2]) {
    let mut versions: BTreeMap<String, [&Value; 2]> = BTreeMap::new();
    for (when, part) in
        lists.into_iter().enumerate().flat_map(|(when, list)| items(list).iter().map(move |p| (when, p)))
    {
        versions.entry(text(&part["name"]).to_lowercase()).or_insert([&Value::Null; 2])[when] = part;
    }
    for [from, to] in versions.into_values() {
        let path = format!("{path}[{}]", from["name"].as_str().unwrap_or(text(&to["name"])));
        if from.is_null() || to.is_null() {
            fields.push(Field { path, from: from.clone(), to: to.clone(), known_after: None });
        } else {
            add_leaves(fields, &path, from, to);
        }
    }
}

fn only(map: &Value, keeps: impl Fn(&str) -> bool) -> Value {
    let entries = map.as_object().into_iter().flatten();
    entries.filter(|(key, value)| keeps(key) && !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
}

fn short<Id: Shown>(id: &Id, value: &Value) -> Value {
    match value {
        Value::String(text) => id.shorten(text).unwrap_or_else(|| text.clone()).into(),
        Value::Array(items) => items.iter().map(|item| short(id, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, short(id, value))).collect(),
        other => other.clone(),
    }
}
