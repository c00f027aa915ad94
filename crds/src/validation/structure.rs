//! Defaults and structural checks, as the API server does them under strict field validation.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use super::walk::{Field, field_schema};

/// Our own keyword. Charts write `""` for a Service's fields, and Kubernetes then applies the default.
pub const BLANK_IS_UNSET: &str = "x-blank-is-unset";
const MAX_ERRORS: usize = 20;
const MAX_QUOTED_CHARACTERS: usize = 64;

/// Drops nulls and applies defaults.
pub fn apply_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let is_blank = |key: &str, value: &Value| value == "" && schema["properties"][key][BLANK_IS_UNSET] == true;
            fields.retain(|key, value| !value.is_null() && !is_blank(key, value));
            for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = field.get("default") {
                    fields.entry(key).or_insert_with(|| default.clone());
                }
            }
            for (key, value) in fields {
                apply_defaults(field_schema(schema, key).unwrap_or(&Value::Null), value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| apply_defaults(&schema["items"], item)),
        // kubectl sends 6443.0 as 6443.
        Value::Number(number) if schema["type"] == "integer" => {
            if let Some(whole) = number.to_string().strip_suffix(".0").and_then(|whole| whole.parse::<i64>().ok()) {
                *number = whole.into();
            }
        }
        _ => {}
    }
}

/// What is wrong with an object's shape, each with its path and its fix.
pub fn errors(schema: &Value, object: &Value, old: Option<&Value>) -> Vec<String> {
    let mut errors = Vec::new();
    Field::visit(schema, object, old, &mut |field| {
        if errors.len() > MAX_ERRORS {
            return;
        }
        match wrong_type(field).or_else(|| wrong_choice(field)).or_else(|| out_of_bounds(field)) {
            Some(error) => errors.push(format!("{}: {error}", field.path)),
            None => errors.extend(wrong_fields(schema, field).take(MAX_ERRORS + 1).chain(repeated_item(field))),
        }
    });
    if errors.len() > MAX_ERRORS {
        errors.splice(MAX_ERRORS.., ["and more".to_owned()]);
    }
    errors
}

fn wrong_type(Field { schema, value, .. }: &Field<'_>) -> Option<String> {
    let is_scalar = value.is_number() || value.is_boolean();
    let (fits, fix) = match schema["type"].as_str() {
        Some("string") if is_scalar => (false, "put it in quotes"),
        Some("string") => (value.is_string(), "use text"),
        Some("integer") if schema["format"] == "int32" && value.is_i64() => {
            (value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()), "use a smaller number")
        }
        Some("integer") => (value.is_i64(), "use a whole number, without quotes"),
        Some("boolean") => (value.is_boolean(), "use true or false, without quotes"),
        Some("array") => (value.is_array(), "use a list"),
        Some("object") => (value.is_object(), "use a map of names to values"),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (value.is_i64() || value.is_string(), "use a whole number or a name")
        }
        _ => return None,
    };
    (!fits).then(|| format!("it is {}; {fix}", quoted(value)))
}

fn wrong_choice(Field { schema, value, .. }: &Field<'_>) -> Option<String> {
    let choices = schema["enum"].as_array().filter(|choices| !choices.contains(value))?;
    let names: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
    let nearest = nearest(value.as_str().unwrap_or_default(), names.iter().copied()).unwrap_or_default();
    Some(format!("{} is unknown; the nearest valid value is {nearest}, of {}", quoted(value), names.join(", ")))
}

fn out_of_bounds(Field { schema, value, .. }: &Field<'_>) -> Option<String> {
    let count = |count: usize| u32::try_from(count).map_or(f64::MAX, f64::from);
    let (size, [least, most], unit) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], ""),
        Value::String(text) => (count(text.chars().count()), ["minLength", "maxLength"], " characters"),
        Value::Array(items) => (count(items.len()), ["minItems", "maxItems"], " items"),
        Value::Object(fields) => (count(fields.len()), ["minProperties", "maxProperties"], " entries"),
        Value::Null | Value::Bool(_) => return None,
    };
    let verb = if unit.is_empty() { "is" } else { "has" };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size < least => Some(format!("it {verb} {size}{unit}; use at least {least}")),
        (_, Some(most)) if size > most => Some(format!("it {verb} {size}{unit}; use at most {most}")),
        _ => {
            let (pattern, text) = (schema["pattern"].as_str()?, value.as_str()?);
            let fits = Regex::new(pattern).ok()?.is_match(text);
            (!fits).then(|| format!("it is {}; make it match {pattern}", quoted(value)))
        }
    }
}

fn wrong_fields<'a>(root: &'a Value, field: &'a Field<'a>) -> impl Iterator<Item = String> + 'a {
    let Field { schema, value, old, .. } = field;
    let keys = move || value.as_object().into_iter().flat_map(|fields| fields.keys());
    let is_unknown = move |key: &&String| {
        let Some(fields) = schema["properties"].as_object() else { return false };
        // Where a schema lists only some fields, a near miss is still a mistake.
        let is_listed_in_part = schema["x-kubernetes-preserve-unknown-fields"] == true;
        field_schema(schema, key).is_none()
            && old.is_none_or(|old| old.get(*key) != value.get(*key))
            && (!is_listed_in_part || fields.keys().any(|field| is_typo_of(key, field)))
    };
    let unknown = keys()
        .filter(is_unknown)
        .map(move |key| format!("{}: unknown field; {}", field.below(&shortened(key)), suggestion(root, schema, key)));
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing = required
        .filter(move |name| value.get(name).is_none() && !keys().filter(is_unknown).any(|key| is_typo_of(key, name)));
    unknown.chain(missing.map(|name| format!("{}: it is missing; add it", field.below(name))))
}

fn repeated_item(field: &Field<'_>) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut keys = field.value.as_array()?.iter().map_while(|item| field.key_of(item)).enumerate();
    let (index, key) = keys.find(|(_, key)| !seen.insert(key.clone()))?;
    Some(format!("{}[{index}]: an earlier item has {} too; change or remove one", field.path, shortened(&key)))
}

/// A valid name in the wrong place is most often wrongly indented.
fn suggestion(root: &Value, parent: &Value, key: &str) -> String {
    let siblings = parent["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    let nearest = nearest(key, siblings.map(String::as_str)).unwrap_or_default();
    match find(&root["properties"]["spec"], "spec", key).filter(|_| normalised(key) != normalised(nearest)) {
        Some(path) => format!("the nearest valid name is {path}, so check the indentation"),
        None => format!("the nearest valid name is {nearest}"),
    }
}

/// The shortest path to a field of this name.
fn find(schema: &Value, path: &str, name: &str) -> Option<String> {
    if let Some(items) = schema.get("items") {
        return find(items, &format!("{path}[]"), name);
    }
    let paths = schema["properties"].as_object()?.iter().filter_map(|(key, field)| {
        let path = format!("{path}.{key}");
        if key == name { Some(path) } else { find(field, &path, name) }
    });
    paths.min_by_key(|path| path.matches('.').count())
}

fn nearest<'a>(given: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let given = normalised(given);
    let likeness =
        |name: &str| strsim::jaro_winkler(&given, &normalised(name)) + strsim::sorensen_dice(&given, &normalised(name));
    valid.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

pub fn is_typo_of(given: &str, valid: &str) -> bool {
    given != valid && strsim::normalized_damerau_levenshtein(&normalised(given), &normalised(valid)) >= 0.75
}

/// A name as it is compared with others.
pub fn normalised(name: &str) -> String {
    shortened(name).to_lowercase().replace(['_', '-'], "")
}

pub fn quoted(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::Null => "empty".to_owned(),
        scalar => shortened(&scalar.to_string()),
    }
}

fn shortened(text: &str) -> String {
    let short: String = text.chars().take(MAX_QUOTED_CHARACTERS).collect();
    let end = if short.len() < text.len() { "..." } else { "" };
    short.replace('\n', "\\n") + end
}
