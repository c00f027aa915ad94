//! What the bodies of all kinds are made of.

use std::collections::BTreeMap;
use std::net::IpAddr;

use plimsoll_engine::parts::patched;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// None removes a tag.
pub type Tags = BTreeMap<String, Option<String>>;
/// Changes to a list, by the name of the entry. None removes it.
pub type Edits<P> = BTreeMap<String, Option<Properties<P>>>;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Resource<P> {
    pub location: Option<String>,
    pub sku: Option<Sku>,
    pub zones: Option<Vec<String>>,
    pub tags: Option<Tags>,
    #[serde(skip_serializing)]
    pub etag: Option<String>,
    pub properties: P,
}

impl<P: DeserializeOwned> Resource<P> {
    pub fn read(json: &Value) -> serde_json::Result<Self> {
        if !json["properties"].is_object() {
            return Err(Error::missing_field("properties"));
        }
        parse(json)
    }
}

impl<P> Resource<P> {
    pub fn new(properties: P) -> Self {
        Self { location: None, sku: None, zones: None, tags: None, etag: None, properties }
    }

    /// Azure ignores the letter case of a tag's key.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.iter().flatten().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1.as_deref()
    }
}

/// A field that is null counts as left out.
fn parse<T: DeserializeOwned>(json: &Value) -> serde_json::Result<T> {
    T::deserialize(json).or_else(|_| T::deserialize(without_nulls(json)))
}

fn without_nulls(json: &Value) -> Value {
    match json {
        Value::Array(list) => list.iter().map(without_nulls).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        _ => json.clone(),
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Sku {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
}

impl Sku {
    pub fn standard() -> Self {
        Self { name: "Standard".to_owned(), tier: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Reference {
    pub id: String,
}

impl Reference {
    pub fn name(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or_default()
    }

    /// Resource Manager ignores letter case in ids, and does not keep it reliably.
    pub fn is(&self, other: &Self) -> bool {
        self.id.eq_ignore_ascii_case(&other.id)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Empty {}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Properties<P> {
    pub properties: P,
}

/// An entry of a list that is read whole or not at all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Named<P> {
    pub name: String,
    pub properties: P,
}

/// An entry of a list that many share. One in an unexpected shape is still there, and spoils no other.
#[derive(Clone, Debug)]
pub struct Entry<P> {
    pub name: String,
    pub properties: P,
    /// Whether some of its properties could not be read.
    pub is_malformed: bool,
    pub json: Value,
}

impl<'de, P: DeserializeOwned + Default> Deserialize<'de> for Entry<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let (properties, is_malformed) = match &json["properties"] {
            all @ Value::Object(fields) => parse(all).map_or_else(|_| (readable(fields), true), |all| (all, false)),
            other => (P::default(), !other.is_null()),
        };
        Ok(Self { name: json["name"].as_str().unwrap_or_default().to_owned(), properties, is_malformed, json })
    }
}

fn readable<P: DeserializeOwned + Default>(fields: &Map<String, Value>) -> P {
    let each = fields.iter().map(|(key, field)| Value::from_iter([(key, field.clone())]));
    let sound = each.filter(|field| parse::<P>(field).is_ok()).fold(Value::Null, |all, field| patched(all, &field));
    parse(&sound).unwrap_or_default()
}

/// The properties that every kind has.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provisioning {
    provisioning_state: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Succeeded,
    Failed,
    Deleting,
    Changing,
}

impl Provisioning {
    pub fn state(&self) -> State {
        match self.provisioning_state.to_ascii_lowercase().as_str() {
            "succeeded" | "" => State::Succeeded,
            "failed" | "canceled" => State::Failed,
            "deleting" => State::Deleting,
            _ => State::Changing,
        }
    }
}

impl State {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Deleting | Self::Changing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Family {
    #[strum(to_string = "IPv4")]
    V4,
    #[strum(to_string = "IPv6")]
    V6,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    /// Azure leaves out the version where it is IPv4.
    pub fn named(version: Option<&str>) -> Self {
        if version.is_some_and(|version| version.eq_ignore_ascii_case("IPv6")) { Self::V6 } else { Self::V4 }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::V4 => "",
            Self::V6 => "-IPv6",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    /// Those that a security rule can name.
    pub const FILTERED: [Self; 2] = [Self::Tcp, Self::Udp];
}
