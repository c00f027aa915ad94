//! What clusters and machines have in common.

use std::{collections::BTreeMap, ops::Not};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

/// A tag value that exists in Resource Manager.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceManagerTag {
    /// The organization number or project ID under which the tag key is defined.
    #[serde(rename = "parentID")]
    #[schemars(length(min = 1, max = 32), pattern(r"^([1-9][0-9]*|[a-z][a-z0-9-]{4,28}[a-z0-9])$"))]
    pub parent_id: String,
    /// The short name of the tag key.
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-zA-Z0-9]([\w.-]*[a-zA-Z0-9])?$"))]
    pub key: String,
    /// The short name of the tag value.
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-zA-Z0-9]([\w\s.@%=+:,*#&()\[\]{}-]*[a-zA-Z0-9])?$"))]
    pub value: String,
}

/// The progress of the first provisioning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Initialization {
    /// True once everything was built for the first time. It stays true; the `Ready` condition tells the present.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub provisioned: bool,
}

/// Plimsoll's own notes on the object. `kubectl replace` drops annotations, which are then restored from here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SavedRecord {
    /// A copy of the annotations that Plimsoll keeps.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// A copy of the label `cluster.x-k8s.io/cluster-name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// The entries of `plimsoll.dev/adopted` that were checked and found to be this object's. No other counts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub adopted: BTreeMap<String, String>,
}

/// Charts and Go clients write `""` where they mean "unset".
pub(crate) fn blank_as_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()))
}

/// A map of strings with bounds, without which the API server finds a CEL rule on it too costly.
pub(crate) fn bounded_map<const ENTRIES: usize, const LENGTH: usize>(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": ENTRIES,
        "additionalProperties": { "type": "string", "maxLength": LENGTH },
    })
}

/// Kubernetes' standard conditions, keyed by type so that several controllers can each apply their own.
pub(crate) fn conditions_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status", "reason", "message", "lastTransitionTime"],
            "properties": {
                "type": { "type": "string", "description": "What the condition is about." },
                "status": { "type": "string", "enum": ["True", "False", "Unknown"], "description": "Whether it holds." },
                "reason": { "type": "string", "description": "Why, as one word for programs." },
                "message": { "type": "string", "description": "Why, and what to do about it, for people." },
                "lastTransitionTime": {
                    "type": "string",
                    "format": "date-time",
                    "description": "When `status` last changed.",
                },
                "observedGeneration": {
                    "type": "integer",
                    "format": "int64",
                    "description": "The `metadata.generation` that the condition is about.",
                },
            },
        },
    })
}
