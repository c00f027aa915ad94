//! Defaults and validates an object as the API server would, without one.

mod cel;
mod structure;
mod walk;

use kube::api::ObjectMeta;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub use self::cel::Validation;
pub use self::structure::{BLANK_IS_UNSET, apply_defaults, is_typo_of, normalised, quoted};

/// Validates a new object, after defaulting it.
pub fn validate_create(schema: &Value, mut object: Value) -> Validation {
    apply_defaults(schema, &mut object);
    validate(schema, &object, None)
}

/// Validates a defaulted object that takes the place of `old`. CEL rules run only if the structure is sound.
pub fn validate(schema: &Value, object: &Value, old: Option<&Value>) -> Validation {
    let errors = structure::errors(schema, object, old);
    if errors.is_empty() { cel::evaluate(schema, object, old) } else { Validation { errors, unchecked: Vec::new() } }
}

/// The schema of one of our kinds, with the fields that the API server adds to every kind.
pub fn crd_schema(kind: &str) -> Value {
    let definition = crate::definitions().into_iter().find(|crd| crd.spec.names.kind == kind);
    let mut schema = json!(definition.map(|crd| crd.spec.versions))[0]["schema"]["openAPIV3Schema"].take();
    schema["properties"]["apiVersion"] = json!({"type": "string"});
    schema["properties"]["kind"] = json!({"type": "string"});
    schema["properties"]["metadata"] = schema_of::<ObjectMeta>();
    schema
}

pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
