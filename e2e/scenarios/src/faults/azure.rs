//! Azure Resource Manager, as the harness sees it. Load balancers and security groups are shared, so each of their parts
//! counts as a resource of its own.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Affects, CallKind, CloudFault, Inventory, Provider, Verb, Write};
use crate::services::list;
use crate::text;

const PARTS: [&str; 5] =
    ["frontendIPConfigurations", "loadBalancingRules", "probes", "backendAddressPools", "securityRules"];
/// A controller has to write to these, whoever made them.
const SHARED: [&str; 4] = ["loadbalancers", "networksecuritygroups", "networkinterfaces", "virtualnetworks"];

pub struct Azure;

impl Provider for Azure {
    fn kind_of(&self, method: &Method, path: &str) -> CallKind {
        match *method {
            Method::GET if path.contains("/operation") => CallKind::Wait,
            _ if method == Method::GET || !path.starts_with("/subscriptions/") => CallKind::Read,
            _ => CallKind::Write,
        }
    }

    /// A PUT creates and updates alike. Only that of a public IP allots an address.
    fn target(&self, write: &Write) -> (Verb, String) {
        let id = write.path.to_lowercase();
        match write.method {
            Method::DELETE => (Verb::Delete, id),
            _ if collection(&id) == "publicipaddresses" => (Verb::Create, id),
            _ => (Verb::Update, id),
        }
    }

    fn inventory(&self, resources: Vec<Value>) -> Inventory {
        let mut all = Vec::new();
        for mut document in resources {
            for parts in PARTS
                .iter()
                .filter_map(|name| document["properties"].as_object_mut()?.remove(*name))
                .collect::<Vec<_>>()
            {
                all.extend_from_slice(list(&parts));
            }
            all.push(document);
        }
        all.iter_mut().for_each(drop_etags);
        all.into_iter().map(|resource| (text(&resource["id"]).to_lowercase(), resource)).collect()
    }

    fn is_shared(&self, id: &str) -> bool {
        SHARED.contains(&collection(id))
    }

    /// What a PUT leaves out of a document is deleted.
    fn intrusion(&self, write: &Write, foreign: &Inventory) -> Option<String> {
        let (_, target) = self.target(write);
        let parts =
            PARTS.iter().flat_map(|name| list(&write.body["properties"][name]).iter().map(move |part| (name, part)));
        let kept: Vec<_> =
            parts.map(|(name, part)| format!("/{name}/{}", text(&part["name"])).to_lowercase()).collect();
        let is_lost = |rest: &str| rest.is_empty() || rest.starts_with('/') && !kept.iter().any(|part| part == rest);
        foreign.keys().find(|id| id.strip_prefix(&target).is_some_and(is_lost)).cloned()
    }

    fn ip_of<'a>(&self, resource: &'a Value) -> Option<&'a str> {
        let properties = &resource["properties"];
        let of_a_machine = &properties["ipConfigurations"][0]["properties"]["privateIPAddress"];
        [&properties["ipAddress"], &properties["privateIPAddress"], of_a_machine].into_iter().find_map(Value::as_str)
    }

    fn names_by_uid(&self) -> bool {
        true
    }

    fn cloud_faults(&self) -> Vec<CloudFault> {
        let error = |reason| json!({"type": "error", "reason": reason});
        [
            ("429", Affects::Writes, error("tooManyRequests")),
            ("500", Affects::Calls, error("internalError")),
            ("502 in HTML", Affects::Calls, error("badGateway")),
            ("503", Affects::Calls, error("backendError")),
            ("another operation in progress", Affects::Writes, error("resourceNotReady")),
            ("stale etag", Affects::Writes, error("conditionNotMet")),
            ("failed operation", Affects::Writes, json!({"type": "failOperation", "code": "InternalServerError"})),
        ]
        .map(|(name, affects, effect)| CloudFault { name, affects, effect })
        .into()
    }

    fn tight_quotas(&self) -> Vec<(&'static str, Value)> {
        let tight = |bucket| ("azure/throttle", json!({"bucket": bucket, "size": 3, "refillPerSecond": 0.05}));
        ["reads", "writes", "deletes"].map(tight).into()
    }
}

fn collection(id: &str) -> &str {
    id.rsplit('/').nth(1).unwrap_or_default()
}

/// A part's etag is its document's, so it changes with any write to a neighbour.
fn drop_etags(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("etag");
            fields.values_mut().for_each(drop_etags);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_etags),
        _ => {}
    }
}
