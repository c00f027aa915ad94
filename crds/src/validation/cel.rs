//! A schema's CEL rules. kube-cel's own validator neither binds an optional `oldSelf` nor forgives stored values.

use std::collections::HashMap;
use std::sync::Arc;

use kube_cel::KubeCelExt;
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::{self, Context, Program};
use serde_json::Value;

use super::walk::Field;

#[derive(Debug, Default)]
pub struct Validation {
    /// Why the API server would refuse the object, each with its path and its fix.
    pub errors: Vec<String>,
    /// The paths of the CEL rules that could not be evaluated.
    pub unchecked: Vec<String>,
}

pub fn evaluate(schema: &Value, object: &Value, old: Option<&Value>) -> Validation {
    let mut evaluator = Evaluator { functions: Context::default().with_all(), programs: HashMap::new() };
    let (mut errors, mut unchecked) = (Vec::new(), Vec::new());
    Field::visit(schema, object, old, &mut |field| {
        for rule in field.schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            let blamed = rule["fieldPath"].as_str().map(|path| field.below(path.trim_start_matches('.')));
            let path = blamed.unwrap_or_else(|| field.path.clone());
            match evaluator.holds(rule, field) {
                Some(true) => {}
                Some(false) => errors.push(format!("{path}: {}", rule["message"].as_str().unwrap_or("it is invalid"))),
                None => unchecked.push(path),
            }
        }
    });
    Validation { errors, unchecked }
}

struct Evaluator<'a> {
    functions: Context<'static>,
    programs: HashMap<&'a str, Option<Program>>,
}

impl<'a> Evaluator<'a> {
    fn holds(&mut self, rule: &'a Value, field: &Field<'_>) -> Option<bool> {
        let expression = rule["rule"].as_str()?;
        let old = field.old.map(to_cel);
        let old = match old {
            _ if rule["optionalOldSelf"] == true => {
                cel::Value::Opaque(Arc::new(old.map_or_else(OptionalValue::none, OptionalValue::of)))
            }
            // A rule about a change does not run without one.
            None if expression.contains("oldSelf") => return Some(true),
            old => old.into(),
        };
        let program = self.programs.entry(expression).or_insert_with(|| Program::compile(expression).ok());
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value("self", to_cel(field.value));
        scope.add_variable_from_value("oldSelf", old);
        match program.as_ref()?.execute(&scope) {
            Ok(cel::Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}

/// Whole numbers are signed, as in Kubernetes.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
