//! Walks an object along its schema.

use serde_json::Value;

/// One value in an object, with its schema, and its counterpart in the stored object.
pub struct Field<'a> {
    pub path: String,
    pub schema: &'a Value,
    pub value: &'a Value,
    pub old: Option<&'a Value>,
}

impl<'a> Field<'a> {
    /// Visits every value that the schema knows and that has changed. The API server forgives what it already stores.
    pub fn visit(schema: &'a Value, value: &'a Value, old: Option<&'a Value>, action: &mut impl FnMut(&Self)) {
        Self { path: String::new(), schema, value, old }.descend(action);
    }

    fn descend(&self, action: &mut impl FnMut(&Self)) {
        let Self { path, schema, value, old } = self;
        if *old == Some(*value) {
            return;
        }
        action(self);
        for (key, value) in value.as_object().into_iter().flatten() {
            if let Some(schema) = field_schema(schema, key) {
                Self { path: self.below(key), schema, value, old: old.and_then(|old| old.get(key)) }.descend(action);
            }
        }
        for (index, value) in value.as_array().into_iter().flatten().enumerate() {
            let is_the_same = |other: &&Value| self.key_of(other).is_some_and(|key| Some(key) == self.key_of(value));
            let old = old.and_then(|old| old.as_array()?.iter().find(is_the_same));
            Self { path: format!("{path}[{index}]"), schema: &schema["items"], value, old }.descend(action);
        }
    }

    pub fn below(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// What tells an item of this list from the others, if anything does.
    pub fn key_of(&self, item: &Value) -> Option<String> {
        if self.schema["x-kubernetes-list-type"] == "set" {
            return Some(item.to_string());
        }
        let keys = self.schema["x-kubernetes-list-map-keys"].as_array()?.iter().filter_map(Value::as_str);
        Some(keys.map(|key| format!("{key} {}", item[key])).collect::<Vec<_>>().join(" and "))
    }
}

pub fn field_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    schema["properties"].get(key).or_else(|| schema.get("additionalProperties").filter(|values| values.is_object()))
}
