//! A new cluster in an empty project: which specs are refused, and what the fields of the others become.

use plimsoll_crds::{ApiEndpoint, GCPClusterSpec};
use plimsoll_gcp::cluster::{Blueprint, Layout, Location, Record, Settings, Survey};
use plimsoll_gcp::{Mark, OwnerKind, Problem, Reason, assumed};
use serde_json::{Value, json};

use crate::support::{Creations, assert_refused, link};

const INTERNAL_ADDRESS: &str = "regions/us-central1/addresses/demo-api-internal";
const INTERNAL_RULE: &str = "regions/us-central1/forwardingRules/demo-api-internal";
const EXTERNAL_RULE: &str = "global/forwardingRules/demo-apiserver";

/// A GCPCluster's spec, and what its Cluster adds.
#[derive(Default)]
struct Cluster {
    spec: Value,
    api_server_port: Option<i32>,
    endpoint: Option<ApiEndpoint>,
}

impl Cluster {
    fn of_type(load_balancer_type: &str) -> Self {
        let spec = json!({
            "project": "p",
            "region": "us-central1",
            "network": {"name": "demo"},
            "loadBalancer": {"loadBalancerType": load_balancer_type},
        });
        Self { spec, ..Self::default() }
    }

    /// Asks for a custom-mode network with these subnets.
    fn with_subnets(mut self, subnets: Value) -> Self {
        self.spec["network"]["autoCreateSubnetworks"] = false.into();
        self.spec["network"]["subnets"] = subnets;
        self
    }

    fn settings(&self) -> Result<Settings, Problem> {
        let spec: GCPClusterSpec = serde_json::from_value(self.spec.clone()).unwrap();
        let [namespace, name, owner_id] = ["ns", "demo", "1f"].map(String::from);
        let mark = Mark { kind: OwnerKind::GCPCluster, namespace, name, owner_id };
        let layout = Layout::new(Location::of(&spec), "demo", &spec);
        let settings = Settings::new(&spec, layout, self.api_server_port, mark, Record::default())?;
        Ok(settings.advertised_as(self.endpoint.as_ref()))
    }

    fn plan(&self) -> Result<Creations, Problem> {
        let settings = self.settings()?;
        let mut survey = Survey::default();
        survey.zones = assumed::zones("us-central1");
        Creations::of(&Blueprint::build(&settings, &survey, &[], &[].into())?.graphs, &settings.mark)
    }
}

fn nodes() -> Value {
    json!([{"name": "nodes", "cidrBlock": "10.0.0.0/24"}])
}

#[test]
fn an_unknown_zone_or_one_of_another_region_is_refused() {
    let mut cluster = Cluster::of_type("External");
    cluster.spec["failureDomains"] = json!(["us-central1-a", "us-central1-z"]);
    assert_refused(cluster.plan(), Reason::UnknownZone, &["us-central1-z"]);

    cluster.spec["failureDomains"] = json!(["europe-west1-b"]);
    assert_refused(cluster.plan(), Reason::UnknownZone, &["europe-west1-b"]);

    cluster.spec["failureDomains"] = json!(["us-central1-a"]);
    cluster.plan().unwrap();
}

#[test]
fn an_unknown_subnet_is_refused() {
    let mut cluster = Cluster::of_type("Internal").with_subnets(nodes());
    cluster.spec["loadBalancer"]["internalLoadBalancer"]["subnet"] = "odes".into();
    assert_refused(cluster.plan(), Reason::SubnetNotFound, &["odes"]);

    cluster.spec["loadBalancer"]["internalLoadBalancer"]["subnet"] = "nodes".into();
    cluster.plan().unwrap();
}

#[test]
fn a_new_subnet_without_a_range_is_refused() {
    let cluster = Cluster::of_type("External").with_subnets(json!([{"name": "nodes"}]));
    assert_refused(cluster.plan(), Reason::SubnetNotFound, &["nodes", "cidrBlock"]);
    cluster.with_subnets(nodes()).plan().unwrap();
}

#[test]
fn a_custom_mode_network_with_no_subnet_is_refused() {
    let cluster = Cluster::of_type("Internal").with_subnets(json!([]));
    assert_refused(cluster.plan(), Reason::SubnetNotFound, &["subnet"]);
    cluster.with_subnets(nodes()).plan().unwrap();
}

#[test]
fn a_subnet_in_the_range_of_an_auto_mode_network_is_refused() {
    let mut cluster = Cluster::of_type("External");
    cluster.spec["network"]["subnets"] = json!([{"name": "nodes", "cidrBlock": "10.130.0.0/20"}]);
    assert_refused(cluster.plan(), Reason::InvalidSpec, &["10.128.0.0/9", "autoCreateSubnetworks to false"]);

    cluster.spec["network"]["autoCreateSubnetworks"] = false.into();
    cluster.plan().unwrap();
}

#[test]
fn an_ip_outside_the_usable_part_of_its_subnet_is_refused() {
    let with_ip = |ip: &str| {
        let mut cluster = Cluster::of_type("Internal").with_subnets(nodes());
        cluster.spec["loadBalancer"]["internalLoadBalancer"]["ipAddress"] = ip.into();
        cluster
    };
    assert_refused(with_ip("10.0.1.10").plan(), Reason::AddressUnavailable, &["10.0.1.10", "10.0.0.0/24"]);
    // Google keeps the first two and the last two addresses of a range.
    assert_refused(with_ip("10.0.0.1").plan(), Reason::AddressUnavailable, &["10.0.0.1"]);

    let cluster = with_ip("10.0.0.10");
    let created = cluster.plan().unwrap();
    let ip = created.body(INTERNAL_ADDRESS)["address"].as_str().unwrap();
    let endpoint = cluster.settings().unwrap().endpoint(&created.once_listening_on(ip)).unwrap();
    assert_eq!(endpoint.host, "10.0.0.10");
}

#[test]
fn an_endpoint_ip_that_is_not_ours_is_refused() {
    let mut cluster = Cluster::of_type("External");
    cluster.spec["controlPlaneEndpoint"] = json!({"host": "10.0.0.10", "port": 443});
    assert_refused(cluster.plan(), Reason::InvalidSpec, &["10.0.0.10"]);

    cluster.spec["controlPlaneEndpoint"]["host"] = "".into();
    cluster.plan().unwrap();
}

#[test]
fn a_port_on_the_cluster_that_nothing_would_listen_on_is_refused() {
    let endpoint = Some(ApiEndpoint { host: "api.demo.test".into(), port: 6443 });
    let mut cluster = Cluster { endpoint, ..Cluster::of_type("External") };
    assert_refused(cluster.plan(), Reason::InvalidSpec, &["listen on 443", "controlPlaneEndpoint.port to 6443"]);

    cluster.spec["controlPlaneEndpoint"] = json!({"port": 6443});
    cluster.plan().unwrap();
}

#[test]
fn the_endpoints_port_wins_over_the_clusters() {
    let mut cluster = Cluster { api_server_port: Some(8443), ..Cluster::of_type("External") };
    cluster.spec["controlPlaneEndpoint"] = json!({"host": "", "port": 9443});
    let created = cluster.plan().unwrap();
    assert_eq!(created.body(EXTERNAL_RULE)["portRange"], "9443-9443");

    let endpoint = cluster.settings().unwrap().endpoint(&created.once_listening_on("192.0.2.1")).unwrap();
    assert_eq!((endpoint.host.as_str(), endpoint.port), ("192.0.2.1", 9443));
}

#[test]
fn the_backend_port_drives_groups_probes_firewall_and_passthrough() {
    let mut cluster = Cluster::of_type("InternalExternal");
    cluster.spec["network"]["loadBalancerBackendPort"] = 8443.into();
    let created = cluster.plan().unwrap();

    let group = created.body("zones/us-central1-a/instanceGroups/demo-apiserver-us-central1-a");
    assert_eq!(group["namedPorts"], json!([{"name": "apiserver", "port": 8443}]));
    for check in ["global/healthChecks/demo-apiserver", "regions/us-central1/healthChecks/demo-api-internal"] {
        assert_eq!(created.body(check)["httpsHealthCheck"]["port"], 8443, "{check}");
    }
    let firewall = created.body("global/firewalls/allow-demo-healthchecks");
    assert_eq!(firewall["allowed"], json!([{"IPProtocol": "tcp", "ports": ["8443"]}]));
    assert_eq!(created.body(INTERNAL_RULE)["ports"], json!(["8443", "22623"]));
    assert_eq!(created.body(EXTERNAL_RULE)["portRange"], "443-443");
}

#[test]
fn the_internal_address_goes_to_the_first_subnet_of_the_region_that_can_hold_vms() {
    let cluster = Cluster::of_type("Internal").with_subnets(json!([
        {"name": "far", "cidrBlock": "10.0.0.0/24", "region": "europe-west1"},
        {"name": "proxies", "cidrBlock": "10.0.1.0/24", "purpose": "REGIONAL_MANAGED_PROXY"},
        {"name": "nodes", "cidrBlock": "10.0.2.0/24"},
        {"name": "later", "cidrBlock": "10.0.3.0/24"},
    ]));
    let created = cluster.plan().unwrap();
    assert_eq!(created.body(INTERNAL_ADDRESS)["subnetwork"], link("regions/us-central1/subnetworks/nodes"));
}
