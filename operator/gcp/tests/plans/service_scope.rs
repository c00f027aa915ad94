//! Which Services are taken under which flags, and on which side their load balancers are built.

use k8s_openapi::api::core::v1::Service;
use plimsoll_gcp::Bodies;
use plimsoll_gcp::kinds::{BackendService, Firewall, ForwardingRule, HealthCheck};
use plimsoll_gcp::service::Scope;
use plimsoll_service::Side::{self, External, Internal};
use serde_json::{Value, json};

use crate::service::World;

const TYPE: &str = "networking.gke.io/load-balancer-type";
const INTERNAL_CLASS: &str = "networking.gke.io/l4-regional-internal";
const EXTERNAL_CLASS: &str = "networking.gke.io/l4-regional-external";

fn service(annotations: &Value, class: Option<&str>) -> Service {
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": class, "ports": [{"port": 8080}]});
    serde_json::from_value(json!({"metadata": {"annotations": annotations}, "spec": spec})).unwrap()
}

/// The sides for an internal Service by annotation and by class, an external one by each, and a plain one.
fn sides(scope: Scope) -> [Option<Side>; 5] {
    let services = [
        service(&json!({TYPE: "Internal"}), None),
        service(&json!({}), Some(INTERNAL_CLASS)),
        service(&json!({"cloud.google.com/l4-rbs": "enabled"}), None),
        service(&json!({}), Some(EXTERNAL_CLASS)),
        service(&json!({}), None),
    ];
    services.map(|service| scope.side_of(&service))
}

#[test]
fn no_flag_takes_nothing_new() {
    assert_eq!(sides(Scope::default()), [None; 5]);
}

#[test]
fn both_sides_still_leave_a_plain_service() {
    let scope = Scope { internal: true, external_on_request: true, ..Scope::default() };
    assert_eq!(sides(scope), [Some(Internal), Some(Internal), Some(External), Some(External), None]);
}

#[test]
fn all_flags_take_everything() {
    let scope = Scope { internal: true, external_on_request: true, external_by_default: true, ..Scope::default() };
    assert_eq!(sides(scope), [Internal, Internal, External, External, External].map(Some));
}

#[test]
fn a_class_outranks_annotations_and_old_spellings_count() {
    let scope = Scope { internal: true, external_on_request: true, ..Scope::default() };
    for (annotations, class, side, scheme) in [
        (json!({TYPE: "Internal"}), Some(EXTERNAL_CLASS), External, "EXTERNAL"),
        (json!({TYPE: "internal"}), None, Internal, "INTERNAL"),
        (json!({"cloud.google.com/load-balancer-type": "Internal"}), None, Internal, "INTERNAL"),
    ] {
        let service = service(&annotations, class);
        assert_eq!(scope.side_of(&service), Some(side), "{annotations}");

        let wanted = World::new().blueprint(&service).unwrap().graphs.wanted;
        let rules = wanted.all::<ForwardingRule>().map(|(_, rule)| rule.load_balancing_scheme);
        let backends = wanted.all::<BackendService>().map(|(_, backend)| backend.load_balancing_scheme);
        assert_eq!(rules.chain(backends).collect::<Vec<_>>(), [scheme; 2], "{annotations}");
        assert_eq!(wanted.all::<HealthCheck>().count(), 1, "{annotations}");
        assert_eq!(wanted.all::<Firewall>().count(), 2, "{annotations}");
    }
}
