//! Values that one resource takes from another.

use serde_json::Value;

use crate::{ResourceId, Shape, path};

/// A field of another resource, such as an allocated IP address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output<Id> {
    pub of: Id,
    pub path: &'static str,
}

impl<Id: ResourceId> Output<Id> {
    /// The output as a value for `field` of `taker`. A set takes it as its only item.
    pub(crate) fn read(&self, source: &Value, taker: &Id, field: &str) -> Option<Value> {
        let value = Some(path::get(source, self.path).clone()).filter(|value| !value.is_null())?;
        let is_set = taker.schema().fields.iter().any(|f| f.path == field && matches!(f.shape, Shape::Set));
        Some(if is_set { vec![value].into() } else { value })
    }
}
