//! Typed bodies of Compute's requests and replies. [`body!`] declares them.
//!
//! A body leaves out each field that has its default value, as Google does, so a field whose `false`, `0` or `[]` has
//! to be sent is an `Option`. Reading never fails: a field or a list item of an unexpected type is passed over, and the
//! rest of the resource still counts. The engine compares the JSON as it came, and so repairs such a field of ours.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Number, Value};

/// Declares structs whose fields have Google's names in snake case. `as "NAME"` gives one that is not in camel case.
/// A last line `..other` keeps the fields that are not declared, for entries that are sent back whole.
macro_rules! body {
    ($(
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field:ident $(as $json:literal)?: $type:ty,)*
            $(..$other:ident)?
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        #[allow(clippy::struct_field_names, reason = "the names are Google's")]
        $visibility struct $name {
            $(
                $(#[$field_meta])*
                $(#[serde(rename = $json)])?
                #[serde(skip_serializing_if = "crate::body::is_default")]
                pub $field: $type,
            )*
            $(#[serde(flatten)] pub $other: std::collections::BTreeMap<String, serde_json::Value>,)?
        }

        impl $name {
            pub fn from_json(json: &serde_json::Value) -> Self {
                Self {
                    $($field: $crate::body::read_or_default(&json[$crate::body::json_name!($field $($json)?)]),)*
                    $($other: $crate::body::undeclared::<Self>(json),)?
                }
            }
        }

        impl $crate::body::Json for $name {
            const TYPE: $crate::body::JsonType = $crate::body::JsonType::Object(&[
                $(($crate::body::json_name!($field $($json)?), <$type as $crate::body::Json>::TYPE),)*
            ]);

            fn read(json: &serde_json::Value) -> Option<Self> {
                json.is_object().then(|| Self::from_json(json))
            }
        }

        impl From<$name> for serde_json::Value {
            fn from(body: $name) -> Self {
                serde_json::json!(body)
            }
        }
    )*};
}

macro_rules! json_name {
    ($field:ident $json:literal) => {
        $json
    };
    ($field:ident) => {
        pastey::paste!(stringify!([<$field:lower_camel>]))
    };
}

pub(crate) use {body, json_name};

body! {
    /// The fields that every resource has.
    pub struct Common {
        description: String,
        /// Unique: a later resource of the same name has another.
        id: String,
        name: String,
        self_link: String,
    }
}

impl Common {
    pub(crate) const DESCRIPTION: &str = path::<Self>("description");
}

/// A resource, typed or not, as far as its ownership mark goes.
pub trait Described {
    fn description(&self) -> &str;
}

impl Described for Value {
    fn description(&self) -> &str {
        self[Common::DESCRIPTION].as_str().unwrap_or_default()
    }
}

impl<T: Described> Described for &T {
    fn description(&self) -> &str {
        T::description(self)
    }
}

/// The URL of a resource that the body keeps in use. Each field of this type is an edge of the graph, so any other URL
/// is a `String`. Links of different hosts and API versions are equal.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Link(pub(crate) String);

impl Link {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The link from `projects/` on.
    fn path(&self) -> &str {
        let start = self.0.find("/projects/").filter(|_| !self.0.starts_with("projects/"));
        start.map_or(&self.0, |slash| &self.0[slash + 1..])
    }

    /// One spelling for all equal links, for the engine to compare.
    pub(crate) fn canonical(link: &Value) -> Value {
        Self::read(link).map_or_else(|| link.clone(), |link| link.path().into())
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        self.path() == other.path()
    }
}

/// A type that can be a field of a body.
pub trait Json: Sized {
    const TYPE: JsonType = JsonType::Plain;

    /// None if `json` has another type.
    fn read(json: &Value) -> Option<Self>;
}

/// What a body's declaration says about its JSON. A list has the type of its items.
#[derive(Clone, Copy, Debug)]
pub enum JsonType {
    Plain,
    Link,
    Object(&'static [(&'static str, JsonType)]),
}

impl JsonType {
    /// The type of the field at a dotted path. In a constant, a path that leads nowhere fails the build.
    #[expect(clippy::panic, reason = "it runs only at compile time")]
    pub(crate) const fn at(self, path: &str) -> Self {
        match self.find(path.as_bytes()) {
            Some(found) => found,
            // The body has no such field.
            None => panic!("{}", path),
        }
    }

    const fn find(self, path: &[u8]) -> Option<Self> {
        let mut fields = self.fields();
        while let [(name, inner), others @ ..] = fields {
            match strip_prefix(path, name.as_bytes()) {
                Some([]) => return Some(*inner),
                Some([b'.', rest @ ..]) => return inner.find(rest),
                _ => fields = others,
            }
        }
        None
    }

    const fn fields(self) -> &'static [(&'static str, Self)] {
        if let Self::Object(fields) = self { fields } else { &[] }
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.fields().iter().map(|(name, _)| *name)
    }

    /// Adds the links in `json`, which has this type.
    pub(crate) fn collect_links<'a>(self, json: &'a Value, links: &mut Vec<&'a str>) {
        match (self, json) {
            (Self::Link, Value::String(link)) => links.push(link),
            (_, Value::Array(items)) => items.iter().for_each(|item| self.collect_links(item, links)),
            (Self::Object(fields), Value::Object(_)) => {
                for (name, inner) in fields.iter().filter(|(_, inner)| !matches!(inner, Self::Plain)) {
                    inner.collect_links(&json[name], links);
                }
            }
            _ => {}
        }
    }
}

/// `path` itself, checked to be that of a field of `T`. Call it only in a constant.
pub(crate) const fn path<T: Json>(path: &'static str) -> &'static str {
    T::TYPE.at(path);
    path
}

const fn strip_prefix<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    match (text, prefix) {
        (_, []) => Some(text),
        ([a, text @ ..], [b, prefix @ ..]) if *a == *b => strip_prefix(text, prefix),
        _ => None,
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

pub(crate) fn read_or_default<T: Json + Default>(json: &Value) -> T {
    T::read(json).unwrap_or_default()
}

pub(crate) fn undeclared<T: Json>(json: &Value) -> BTreeMap<String, Value> {
    let others = json.as_object().into_iter().flatten().filter(|(key, _)| T::TYPE.names().all(|name| name != *key));
    others.map(|(key, value)| (key.clone(), value.clone())).collect()
}

macro_rules! plain_json {
    ($($type:ty),*) => {$(
        impl Json for $type {
            fn read(json: &Value) -> Option<Self> {
                // Most fields are absent, and an error would be costly to build.
                (!json.is_null()).then(|| serde::Deserialize::deserialize(json).ok())?
            }
        }
    )*};
}

plain_json!(bool, u16, i64, Number, String, Value);

impl Json for Link {
    const TYPE: JsonType = JsonType::Link;

    fn read(json: &Value) -> Option<Self> {
        String::read(json).map(Self)
    }
}

impl<T: Json> Json for Option<T> {
    const TYPE: JsonType = T::TYPE;

    fn read(json: &Value) -> Option<Self> {
        Some(T::read(json))
    }
}

impl<T: Json> Json for Vec<T> {
    const TYPE: JsonType = T::TYPE;

    fn read(json: &Value) -> Option<Self> {
        Some(json.as_array()?.iter().filter_map(T::read).collect())
    }
}

impl<T: Json> Json for BTreeMap<String, T> {
    fn read(json: &Value) -> Option<Self> {
        Some(json.as_object()?.iter().filter_map(|(key, value)| Some((key.clone(), T::read(value)?))).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    body! {
        struct Thing {
            ip_address as "IPAddress": String,
            ipv6_range: String,
            type_: String,
            is_on: Option<bool>,
            parts: Vec<Part>,
        }

        struct Part {
            group: Link,
            port: Option<u16>,
            ..other
        }
    }

    #[test]
    fn a_body_is_written_as_it_was_read_and_defaults_are_left_out() {
        let json = json!({
            "IPAddress": "a", "ipv6Range": "b", "type": "c", "isOn": false, "parts": [{"port": 0, "theirs": [1]}],
        });
        assert_eq!(Value::from(Thing::from_json(&json)), json);
        assert_eq!(Value::from(Thing::default()), json!({}));
    }

    #[test]
    fn a_value_of_an_unexpected_type_costs_nothing_else() {
        let json = json!({"IPAddress": 1, "type": "c", "isOn": "yes", "parts": [7, {"group": "g", "port": 70000}]});
        assert_eq!(Value::from(Thing::from_json(&json)), json!({"type": "c", "parts": [{"group": "g"}]}));
        assert_eq!(Thing::from_json(&json!([])), Thing::default());
    }

    #[test]
    fn only_declared_fields_have_a_path() {
        let exists = |path: &str| Thing::TYPE.find(path.as_bytes()).is_some();
        assert!(["IPAddress", "ipv6Range", "type", "parts.group"].into_iter().all(exists));
        assert!(!["ipAddress", "typ", "types", "parts.", "parts.theirs", "type.x", ""].into_iter().any(exists));
    }

    #[test]
    fn links_are_found_by_their_type_and_compared_by_their_path() {
        let (json, mut links) = (json!({"type": "x", "parts": [{"group": "a"}, {"group": "b"}]}), Vec::new());
        Thing::TYPE.collect_links(&json, &mut links);
        assert_eq!(links, ["a", "b"]);
        let link = |text: &str| Link(text.into());
        assert_eq!(link("https://h/compute/beta/projects/projects/global/x"), link("projects/projects/global/x"));
        assert_ne!(link("projects/p/global/x"), link("projects/q/global/x"));
    }
}
