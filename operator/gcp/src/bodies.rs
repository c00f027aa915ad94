//! Typed reads from the collections in which the engine and the surveys keep bodies as JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use plimsoll_engine::{JsonText, Observed, Wanted};
use serde_json::Value;

use crate::body::read_or_default;
use crate::id::Id;
use crate::kinds::Body;
use crate::mark::Mark;

pub trait Bodies {
    fn json(&self, id: &Id) -> Option<Cow<'_, Value>>;

    fn ids(&self) -> impl Iterator<Item = &Id>;

    /// The resource, if there is one with this id and it is a `T`.
    fn read<T: Body>(&self, id: &Id) -> Option<T> {
        (id.kind == T::KIND).then(|| self.json(id))?.as_deref().map(read_or_default)
    }

    /// Every `T`, in the order of their ids.
    fn all<T: Body>(&self) -> impl Iterator<Item = (&Id, T)> {
        self.ids().filter(|id| id.member.is_none()).filter_map(|id| Some((id, self.read(id)?)))
    }

    /// Every `T` that has this mark.
    fn marked<T: Body>(&self, mark: &Mark) -> impl Iterator<Item = (&Id, T)> {
        self.all().filter(|(_, body)| mark.is_on(body))
    }
}

impl Bodies for BTreeMap<Id, Value> {
    fn json(&self, id: &Id) -> Option<Cow<'_, Value>> {
        self.get(id).map(Cow::Borrowed)
    }

    fn ids(&self) -> impl Iterator<Item = &Id> {
        self.keys()
    }
}

impl Bodies for BTreeMap<Id, JsonText> {
    fn json(&self, id: &Id) -> Option<Cow<'_, Value>> {
        Some(Cow::Owned(self.get(id)?.parse()))
    }

    fn ids(&self) -> impl Iterator<Item = &Id> {
        self.keys()
    }
}

impl Bodies for Observed<Id> {
    fn json(&self, id: &Id) -> Option<Cow<'_, Value>> {
        self.body(id).map(Cow::Borrowed)
    }

    fn ids(&self) -> impl Iterator<Item = &Id> {
        self.resources.keys()
    }
}

/// Only managed resources have a body.
impl Bodies for Wanted<Id> {
    fn json(&self, id: &Id) -> Option<Cow<'_, Value>> {
        self.body(id).map(Cow::Borrowed)
    }

    fn ids(&self) -> impl Iterator<Item = &Id> {
        self.ids().filter(|id| self.body(id).is_some())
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
