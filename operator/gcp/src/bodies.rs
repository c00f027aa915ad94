//! Typed reads from the collections in which the engine and the surveys keep bodies as JSON.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use plimsoll_engine::{Observed, Wanted};
use serde_json::Value;

use crate::body::read_or_default;
use crate::id::Id;
use crate::kinds::Body;

pub trait Bodies {
    fn json(&self, id: &Id) -> Option<&Value>;

    fn entries(&self) -> impl Iterator<Item = (&Id, &Value)>;

    /// The resource, if there is one with this id and it is a `T`.
    fn read<T: Body>(&self, id: &Id) -> Option<T> {
        self.json(id).filter(|_| id.kind == T::KIND).map(read_or_default)
    }

    /// Every `T`, in the order of their ids.
    fn all<T: Body>(&self) -> impl Iterator<Item = (&Id, T)> {
        let of_kind = self.entries().filter(|(id, _)| id.kind == T::KIND && id.member.is_none());
        of_kind.map(|(id, json)| (id, read_or_default(json)))
    }
}

impl<V: Borrow<Value>> Bodies for BTreeMap<Id, V> {
    fn json(&self, id: &Id) -> Option<&Value> {
        self.get(id).map(V::borrow)
    }

    fn entries(&self) -> impl Iterator<Item = (&Id, &Value)> {
        self.iter().map(|(id, body)| (id, body.borrow()))
    }
}

impl Bodies for Observed<Id> {
    fn json(&self, id: &Id) -> Option<&Value> {
        self.body(id)
    }

    fn entries(&self) -> impl Iterator<Item = (&Id, &Value)> {
        self.resources.iter().map(|(id, found)| (id, &found.body))
    }
}

/// Only managed resources have a body.
impl Bodies for Wanted<Id> {
    fn json(&self, id: &Id) -> Option<&Value> {
        self.body(id)
    }

    fn entries(&self) -> impl Iterator<Item = (&Id, &Value)> {
        self.ids().filter_map(|id| Some((id, self.body(id)?)))
    }
}

/// Changes the body of a managed resource, if it is a `T`.
pub(crate) fn edit<T: Body>(wanted: &mut Wanted<Id>, id: &Id, change: impl FnOnce(&mut T)) {
    if let Some(json) = wanted.body_mut(id).filter(|_| id.kind == T::KIND) {
        let mut body: T = read_or_default(json);
        change(&mut body);
        *json = body.into();
    }
}
