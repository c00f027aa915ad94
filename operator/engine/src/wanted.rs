//! The graph that a blueprint asks for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Output, OwnedKeys, Replacement, ResourceId, keep_foreign};

/// The resources that should exist. Whatever else is ours gets deleted, so the empty graph is a teardown.
#[derive(Clone, Debug)]
pub struct Wanted<Id> {
    pub(crate) managed: BTreeMap<Id, Node<Id>>,
    pub(crate) borrowed: BTreeSet<Id>,
    pub(crate) by_products: BTreeMap<Id, Id>,
    pub(crate) postponed: BTreeMap<Id, Vec<Id>>,
}

impl<Id> Default for Wanted<Id> {
    fn default() -> Self {
        Self {
            managed: BTreeMap::new(),
            borrowed: BTreeSet::new(),
            by_products: BTreeMap::new(),
            postponed: BTreeMap::new(),
        }
    }
}

impl<Id: ResourceId> Wanted<Id> {
    /// Asks for a resource that is ours to create, change and delete.
    pub fn manage(&mut self, id: Id, body: Value) -> &mut Node<Id> {
        self.borrowed.remove(&id);
        let replacement = id.schema().replacement;
        let node = Node { body, inputs: BTreeMap::new(), required: Vec::new(), owned: OwnedKeys::new(), replacement };
        self.managed.entry(id).insert_entry(node).into_mut()
    }

    /// Asks for a resource that must exist already and is never written. A managed resource stays managed.
    pub fn borrow(&mut self, id: Id) {
        if !self.managed.contains_key(&id) {
            self.borrowed.insert(id);
        }
    }

    /// Borrows a resource that the cloud makes by itself when `maker` is created.
    pub fn borrow_by_product(&mut self, id: Id, maker: Id) {
        self.borrowed.insert(id.clone());
        self.by_products.insert(id, maker);
    }

    /// Holds back whatever happens to `id` until the work on `earlier` is done, as in "attach before detach". All such
    /// delays are dropped from a plan in which they contradict what the resources' own references demand.
    pub fn postpone(&mut self, id: &Id, earlier: impl IntoIterator<Item = Id>) {
        self.postponed.entry(id.clone()).or_default().extend(earlier);
    }

    /// Makes the managed resource `id` depend on `others` as if it referred to them. No plan drops that.
    pub fn require(&mut self, id: &Id, others: impl IntoIterator<Item = Id>) {
        if let Some(node) = self.managed.get_mut(id) {
            node.required.extend(others);
        }
    }

    pub fn contains(&self, id: &Id) -> bool {
        self.managed.contains_key(id) || self.borrowed.contains(id)
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.managed.keys().chain(&self.borrowed)
    }

    /// What a managed resource refers to, is a part of, takes a field from, or requires.
    pub fn dependencies(&self, id: &Id) -> Option<BTreeSet<Id>> {
        self.managed.get(id).map(|node| node.dependencies(id))
    }

    /// The body of a managed resource.
    pub fn body(&self, id: &Id) -> Option<&Value> {
        self.managed.get(id).map(|node| &node.body)
    }

    /// The same with the foreign entries that it keeps of `current`.
    pub fn body_over(&self, id: &Id, current: &Value) -> Option<Value> {
        self.managed.get(id).map(|node| node.body_over(id, current))
    }

    pub fn body_mut(&mut self, id: &Id) -> Option<&mut Value> {
        self.managed.get_mut(id).map(|node| &mut node.body)
    }

    /// Takes back the request for a managed resource.
    pub fn forget(&mut self, id: &Id) {
        self.managed.remove(id);
    }
}

/// A managed resource.
#[derive(Clone, Debug)]
pub struct Node<Id> {
    pub(crate) body: Value,
    pub(crate) inputs: BTreeMap<&'static str, Output<Id>>,
    required: Vec<Id>,
    owned: OwnedKeys,
    pub(crate) replacement: Replacement,
}

impl<Id: ResourceId> Node<Id> {
    /// Fills the field at `path` from another resource, which need not exist yet.
    pub fn take(&mut self, path: &'static str, output: Output<Id>) -> &mut Self {
        self.inputs.insert(path, output);
        self
    }

    /// Says that the entries with these keys, in the list or map at `path`, are ours: they go unless they are wanted.
    pub fn own(&mut self, path: &'static str, keys: impl IntoIterator<Item = String>) -> &mut Self {
        self.owned.entry(path).or_default().extend(keys);
        self
    }

    /// Forbids replacing this one resource, whatever its kind allows.
    pub fn pin(&mut self) -> &mut Self {
        self.replacement = Replacement::Never;
        self
    }

    pub(crate) fn body_over(&self, id: &Id, current: &Value) -> Value {
        let mut body = self.body.clone();
        keep_foreign(id, current, &mut body, &self.owned);
        body
    }

    pub(crate) fn dependencies(&self, id: &Id) -> BTreeSet<Id> {
        let sources = self.inputs.values().map(|output| output.of.clone());
        id.references(&self.body).into_iter().chain(id.parent()).chain(sources).chain(self.required.clone()).collect()
    }
}
