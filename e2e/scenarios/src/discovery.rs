//! Checks requests against Google's discovery document, which shares no code with the client or the emulator.

use std::collections::HashMap;
use std::fs;
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::reference::reference_for_check;
use crate::{Call, text};

pub(crate) struct Discovery {
    document: Value,
    /// By HTTP method and number of path segments. Trying all of them for each call would be slow.
    methods: HashMap<(String, usize), Vec<Value>>,
    patterns: Mutex<HashMap<String, Regex>>,
}

impl Discovery {
    /// The Compute Engine document, if `PLIMSOLL_REFERENCE` is set.
    pub fn of_compute() -> Result<Option<&'static Self>> {
        static COMPUTE: LazyLock<Option<Result<Discovery>>> = LazyLock::new(|| {
            let path =
                reference_for_check("gce/compute.v1.plain.json", "requests against Google's discovery document")?;
            let read = || {
                let mut document: Value = serde_json::from_slice(&fs::read(&path)?)?;
                // Recordings of plain v1 show this field, so it is in the NATs that we send back.
                document["schemas"]["RouterNat"]["properties"]["effectiveTcpTimeWaitTimeoutSec"] =
                    json!({"type": "integer"});
                Ok(Discovery::new(document))
            };
            Some(read().map_err(|error: anyhow::Error| error.context(format!("cannot read {}", path.display()))))
        });
        COMPUTE.as_ref().map(|loaded| loaded.as_ref().map_err(|error| anyhow!("{error:#}"))).transpose()
    }

    fn new(document: Value) -> Self {
        let mut methods = HashMap::<_, Vec<_>>::new();
        for (_, method) in entries(&document["resources"]).flat_map(|(_, resource)| entries(&resource["methods"])) {
            methods.entry(key(text(&method["httpMethod"]), text(&method["path"]))).or_default().push(method.clone());
        }
        Self { document, methods, patterns: Mutex::default() }
    }

    /// Calls to other services pass unchecked.
    pub fn check(&self, call: &Call) -> Result<()> {
        let Some(path) = call.path.strip_prefix("/compute/v1/") else { return Ok(()) };
        let (method, arguments) = self
            .methods
            .get(&key(&call.method, path))
            .into_iter()
            .flatten()
            .find_map(|method| Some((method, bind(text(&method["path"]), path)?)))
            .context("there is no such method")?;

        for (name, argument) in arguments {
            self.check_text(name, &method["parameters"][name], argument)?;
        }
        self.check_query(method, call)?;
        match method.get("request") {
            Some(schema) => self.check_value("body", schema, &call.body, call),
            None if call.body.is_null() => Ok(()),
            None => bail!("the method takes no body"),
        }
    }

    fn check_query(&self, method: &Value, call: &Call) -> Result<()> {
        for (name, argument) in &call.query {
            let parameter = method["parameters"].get(name).or_else(|| self.document["parameters"].get(name));
            let parameter = parameter.filter(|parameter| parameter["location"] == "query");
            let parameter = parameter.with_context(|| format!("there is no query parameter {name}"))?;
            let typed = if parameter["type"] == "string" { argument.clone() } else { text(argument).parse()? };
            self.check_value(name, parameter, &typed, call)?;
        }
        for (name, parameter) in entries(&method["parameters"]) {
            let needed = parameter["location"] == "query" && parameter["required"] == true;
            ensure!(!needed || call.query.contains_key(name), "the query lacks {name}");
        }
        Ok(())
    }

    fn check_value(&self, at: &str, schema: &Value, value: &Value, call: &Call) -> Result<()> {
        if let Some(name) = schema["$ref"].as_str() {
            return self.check_value(at, &self.document["schemas"][name], value, call);
        }
        match (text(&schema["type"]), value) {
            // In a merge patch, null clears a field.
            (_, Value::Null) if call.method == "PATCH" => Ok(()),
            ("any", _) | ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => Ok(()),
            ("integer", Value::Number(number)) if !number.is_f64() => Ok(()),
            ("string", Value::String(string)) => self.check_text(at, schema, string),
            ("array", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.check_value(&format!("{at}[]"), &schema["items"], item, call))
            }
            ("object", Value::Object(fields)) => fields.iter().try_for_each(|(name, field)| {
                let schema = schema["properties"].get(name).or_else(|| schema.get("additionalProperties"));
                let schema = schema.with_context(|| format!("{at} has no field {name}"))?;
                self.check_value(&format!("{at}.{name}"), schema, field, call)
            }),
            (kind, _) => bail!("{at} is {value}, not of type {kind}"),
        }
    }

    fn check_text(&self, at: &str, schema: &Value, value: &str) -> Result<()> {
        if let Some(allowed) = schema["enum"].as_array() {
            ensure!(allowed.iter().any(|option| option == value), "{at} is {value:?}, not one of {}", schema["enum"]);
        }
        if text(&schema["format"]).ends_with("int64") {
            value.parse::<i128>().with_context(|| format!("{at} is {value:?}, not an integer"))?;
        }
        if let Some(pattern) = schema["pattern"].as_str() {
            let mut compiled = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
            if !compiled.contains_key(pattern) {
                compiled.insert(pattern.to_owned(), Regex::new(&format!("^(?:{pattern})$"))?);
            }
            ensure!(compiled[pattern].is_match(value), "{at} is {value:?}, which does not match {pattern}");
        }
        Ok(())
    }
}

fn key(http_method: &str, path: &str) -> (String, usize) {
    (http_method.to_owned(), path.split('/').count())
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}

/// The values that `path` gives the variables of `template`, if it fits.
fn bind<'a>(template: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let mut segments = path.split('/');
    let mut arguments = Vec::new();
    for expected in template.split('/') {
        let segment = segments.next()?;
        match expected.strip_prefix('{').and_then(|variable| variable.strip_suffix('}')) {
            Some(name) => arguments.push((name, segment)),
            None if expected == segment => {}
            None => return None,
        }
    }
    segments.next().is_none().then_some(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::merge;

    fn check(change: Value) -> Result<()> {
        let discovery = Discovery::new(json!({
            "resources": {"boats": {"methods": {"insert": {
                "httpMethod": "POST",
                "path": "{port}/boats",
                "parameters": {
                    "port": {"location": "path", "type": "string", "pattern": "[a-z]+"},
                    "count": {"location": "query", "type": "integer", "required": true},
                },
                "request": {"$ref": "Boat"},
            }}}},
            "schemas": {"Boat": {"type": "object", "properties": {
                "tons": {"type": "string", "format": "int64"},
                "sails": {"type": "array", "items": {"type": "string", "enum": ["MAIN"]}},
            }}},
        }));
        let mut call = json!({
            "method": "POST", "path": "/compute/v1/hull/boats", "query": {"count": "1"}, "write": true,
            "status": 200, "body": {"tons": "3", "sails": ["MAIN"]},
        });
        merge(&mut call, change);
        discovery.check(&serde_json::from_value(call)?)
    }

    #[test]
    fn each_kind_of_mistake_is_caught() {
        check(json!({})).unwrap();
        for (change, expected) in [
            (json!({"method": "PUT"}), "no such method"),
            (json!({"path": "/compute/v1/hull/boats/one"}), "no such method"),
            (json!({"path": "/compute/v1/hull9/boats"}), "does not match"),
            (json!({"query": {"colour": "red"}}), "no query parameter colour"),
            (json!({"query": {"count": "true"}}), "not of type integer"),
            (json!({"query": {"count": null}}), "lacks count"),
            (json!({"body": {"oars": 2}}), "no field oars"),
            (json!({"body": {"tons": 3}}), "not of type string"),
            (json!({"body": {"tons": "many"}}), "not an integer"),
            (json!({"body": {"sails": ["JIB"]}}), "not one of"),
        ] {
            let error = check(change).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
