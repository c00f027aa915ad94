//! What a file in [`kinds`](crate::kinds) says about its kind of resource.

use plimsoll_engine::{Change, Schema, Shape, path};
use serde_json::Value;

use crate::body::{Json, JsonType, Link};
use crate::mark::OwnerKind;

/// The body of a kind of resource. Field masks and references follow from its fields.
pub trait Resource: Json + Default {
    const DESCRIPTION: Description;

    /// The fields that only an insert has. Reads do not ask for them.
    const INSERT_ONLY: &[&str] = &[];
    /// Set for a group of VMs.
    const MEMBERS: Option<Members> = None;
    /// Whether a pass needs the resource as the insert left it.
    const IS_READ_BACK: bool = true;
    /// False for a kind that needs an API or a permission of its own. It is read only by name, by those who use it.
    const IS_LISTED: bool = true;

    /// The few settings that tell a reader of `plimsoll describe` what it does.
    fn summary(&self) -> Vec<String> {
        Vec::new()
    }

    /// The IPs that it has, each with the subnet of an internal one. Resources are tied together by these too.
    fn ips(self) -> Vec<(String, Link)> {
        Vec::new()
    }

    /// The texts in it that an error message must not quote.
    fn secrets(self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Debug)]
pub struct Description {
    /// The kind's name in URLs.
    pub collection: &'static str,
    /// Its name in plans and trees.
    pub noun: &'static str,
    pub scopes: Scopes,
    pub category: Category,
    /// The objects whose blueprints make it. Their surveys list the kind, and so their teardowns and sweeps find it.
    pub owners: &'static [OwnerKind],
    /// The fields that are ours, and how each changes.
    pub schema: Schema<Call>,
}

impl Description {
    /// Fails the build if a rule names a field that `body` lacks.
    pub(crate) const fn check(&self, body: JsonType) {
        let mut rules = self.schema.fields;
        while let [rule, others @ ..] = rules {
            let field = body.at(rule.path);
            if let Shape::Entries { key, fields } = rule.shape {
                check_paths(field, &[key]);
                check_paths(field, fields);
            }
            if let Change::InPlace(call) | Change::InPlaceIf(call, _) | Change::AfterCreate(call) = rule.change
                && let Call::Method { fingerprint: Some(fingerprint), .. } = call
            {
                body.at(fingerprint);
            }
            rules = others;
        }
        check_paths(body, self.schema.secrets);
    }
}

pub(crate) const fn check_paths(body: JsonType, mut paths: &[&str]) {
    while let [path, others @ ..] = paths {
        body.at(path);
        paths = others;
    }
}

/// Where we look for resources of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scopes {
    Global,
    /// In every region and zone too, with an aggregated list.
    All,
}

/// What a kind is to a load balancer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// Traffic comes in through it.
    Frontend,
    /// It is on the way from there to the VMs.
    LoadBalancer,
    /// The network or a part of it. Clusters share it, and the last of them deletes it.
    Network,
    /// It lives in the network's project too, but has one owner, and nothing refers to it.
    NetworkRule,
    /// Clusters list it only to learn whether a network is still in use.
    NetworkUser,
    /// It makes VMs. Only their pool reads it.
    Pool,
}

/// How VMs join and leave a group.
#[derive(Clone, Copy, Debug)]
pub struct Members {
    pub add: MemberCall,
    pub remove: MemberCall,
    /// The body of either call, given the VMs' links.
    pub request: fn(Vec<String>) -> Value,
}

#[derive(Clone, Copy, Debug)]
pub struct MemberCall {
    pub method: &'static str,
    /// Stands between "Cannot" and the group in an error message.
    pub attempt: &'static str,
}

/// A Compute method that changes a resource in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, displaydoc::Display)]
pub enum Call {
    /// It sends the resource's `fingerprint`, if the body declares one.
    #[displaydoc("patch")]
    Patch,
    /// A patch that may carry only the named feature, as a subnet's must.
    #[displaydoc("patch")]
    PatchOnly(&'static str),
    /// A POST to a method of the resource. Where the fingerprint lies in a nested object, that object is the request.
    #[displaydoc("{name}")]
    Method { name: &'static str, fingerprint: Option<&'static str> },
    /// A call for each rule of a security policy that changes.
    #[displaydoc("addRule, patchRule or removeRule")]
    Rules,
}

impl Call {
    pub(crate) const SET_LABELS: Self = Self::conditional("setLabels", "labelFingerprint");

    pub(crate) const fn method(name: &'static str) -> Self {
        Self::Method { name, fingerprint: None }
    }

    pub(crate) const fn conditional(name: &'static str, fingerprint: &'static str) -> Self {
        Self::Method { name, fingerprint: Some(fingerprint) }
    }

    /// The request that writes `fields`, and that fails if the resource is no longer as in `current`.
    pub(crate) fn request(self, mut fields: Value, current: &Value) -> Value {
        let place = match self {
            Self::Patch | Self::PatchOnly(_) => "fingerprint",
            Self::Method { fingerprint: Some(place), .. } => place,
            Self::Method { fingerprint: None, .. } | Self::Rules => {
                // Such a method clears what its request leaves out.
                fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != ""));
                return fields;
            }
        };
        let fingerprint = path::get(current, place);
        if !fingerprint.is_null() {
            path::set(&mut fields, place, fingerprint.clone());
        }
        match place.rsplit_once('.') {
            Some((object, _)) => path::get(&fields, object).clone(),
            None => fields,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_carries_the_fingerprint_that_its_call_names() {
        let current = json!({"fingerprint": "a", "labelFingerprint": "b", "tags": {"fingerprint": "c"}});
        let request = |call: Call, fields| call.request(fields, &current);
        assert_eq!(request(Call::Patch, json!({"x": null})), json!({"x": null, "fingerprint": "a"}));
        assert_eq!(request(Call::SET_LABELS, json!({"labels": {}})), json!({"labels": {}, "labelFingerprint": "b"}));
        assert_eq!(request(Call::method("setTarget"), json!({"target": "t"})), json!({"target": "t"}));
        let set_tags = Call::conditional("setTags", "tags.fingerprint");
        assert_eq!(request(set_tags, json!({"tags": {"items": []}})), json!({"items": [], "fingerprint": "c"}));
        assert_eq!(Call::Patch.request(json!({"x": 1}), &json!({})), json!({"x": 1}));
    }
}
