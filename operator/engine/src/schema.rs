//! How a cloud describes a kind of resource to the engine.

use std::fmt::{Debug, Display};

use serde_json::Value;

use crate::parts::List;

/// Names one resource, and through it the rules of its kind.
pub trait ResourceId: Clone + Ord + Debug + Display {
    /// The cloud's calls that change a resource in place.
    type Call: Copy + Ord + Debug + Display + 'static;

    fn schema(&self) -> &'static Schema<Self::Call>;

    /// The resource that this one is a part of, such as a member's group. Parts are added and removed through their
    /// parent, and never changed in place.
    fn parent(&self) -> Option<Self>;

    /// The resources that `body` points at.
    fn references(&self, body: &Value) -> Vec<Self>;
}

#[derive(Debug)]
pub struct Schema<Call: 'static> {
    /// The fields that are ours. No other is compared or changed.
    pub fields: &'static [Field<Call>],
    pub replacement: Replacement,
    /// Top-level fields that a printed plan must not show.
    pub secrets: &'static [&'static str],
}

impl<Call> Schema<Call> {
    pub const fn new(fields: &'static [Field<Call>]) -> Self {
        Self { fields, replacement: Replacement::Allowed, secrets: &[] }
    }

    pub const fn never_replaced(self) -> Self {
        Self { replacement: Replacement::Never, ..self }
    }

    pub const fn with_secrets(self, secrets: &'static [&'static str]) -> Self {
        Self { secrets, ..self }
    }
}

/// Whether a resource may be deleted and created again to change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Allowed,
    Never,
}

#[derive(Clone, Copy, Debug)]
pub struct Field<Call> {
    pub path: &'static str,
    pub change: Change<Call>,
    pub shape: Shape,
    pub unset: Unset,
    pub foreign: Foreign,
    /// Maps all spellings of a value to one. It applies to each item of a set, and to the key of each entry.
    pub canonical: fn(&Value) -> Value,
}

impl<Call: Copy> Field<Call> {
    pub const fn new(path: &'static str, change: Change<Call>) -> Self {
        Self {
            path,
            change,
            shape: Shape::Whole,
            unset: Unset::Empty,
            foreign: Foreign::Removed,
            canonical: Value::clone,
        }
    }

    pub const fn fixed(path: &'static str) -> Self {
        Self::new(path, Change::Replace)
    }

    pub const fn by(call: Call, path: &'static str) -> Self {
        Self::new(path, Change::InPlace(call))
    }

    pub const fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub const fn when_unset(self, unset: Unset) -> Self {
        Self { unset, ..self }
    }

    pub const fn with_foreign(self, foreign: Foreign) -> Self {
        Self { foreign, ..self }
    }

    pub const fn compared_as(self, canonical: fn(&Value) -> Value) -> Self {
        Self { canonical, ..self }
    }
}

/// What it takes to give a field another value.
#[derive(Clone, Copy, Debug)]
pub enum Change<Call> {
    InPlace(Call),
    /// In place when the test accepts the old and the new value, otherwise by replacement.
    InPlaceIf(Call, fn(&Value, &Value) -> bool),
    /// In place, and never by the create itself, which would drop it.
    AfterCreate(Call),
    Replace,
}

/// Which part of a field's value is ours.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Whole,
    /// A list in which order and repeats mean nothing.
    Set,
    /// A list of objects told apart by `key`. Within each, only `fields` are ours.
    Entries {
        key: &'static str,
        fields: &'static [&'static str],
    },
    /// A map of which only the wanted keys are ours. A wanted null removes its key.
    Keys,
    /// A list of [parts](crate::parts) that are written along with their document, of which only the wanted
    /// ones are ours.
    Parts(&'static List),
}

/// What becomes of the entries in a list that someone else added: those that are neither wanted nor
/// [owned](crate::Node::own).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    /// The whole list is ours.
    Removed,
    KeptBeforeOurs,
    KeptAfterOurs,
}

/// What it means when a field is left out.
#[derive(Clone, Copy, Debug)]
pub enum Unset {
    /// The same as `false`, `""`, `[]` or `{}`.
    Empty,
    /// The same as the server's default.
    Means(Literal),
    /// Any value will do.
    Any,
}

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Text(&'static str),
    Number(i64),
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Text(text) => text.into(),
            Literal::Number(number) => number.into(),
        }
    }
}
