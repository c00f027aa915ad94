//! `spec.loadBalancer` of a GCPCluster.
//!
//! `pass` in `operator/controller/src/cluster/provision.rs` shows each step from here to the cloud.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Scheme, common::blank_as_none};

/// Text that can follow the Cluster's name in the name of a cloud resource.
const NAME_PART: &str = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$";

/// The load balancers in front of the API server.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerSpec {
    /// `External` is a global TCP proxy and `Internal` a regional passthrough load balancer. `InternalExternal` is
    /// both, with a new endpoint on the external one. `RegionalExternal` and `RegionalInternalExternal` keep the
    /// external one in the cluster's region. `None` leaves the endpoint to someone else. It can change, as long as
    /// that moves no published IP or port. Unset: `External`.
    pub load_balancer_type: Option<LoadBalancerType>,
    /// The middle of the instance groups' names, `CLUSTER-THIS-ZONE`. Unset: `apiserver`. Fixed once something was
    /// built.
    #[schemars(length(max = 16), pattern(NAME_PART))]
    pub api_server_instance_group_tag_override: Option<String>,
    /// How long open connections to a control-plane machine may last after it has left a load balancer. Unset: 30.
    #[schemars(range(min = 0, max = 3600))]
    pub draining_timeout_seconds: Option<i32>,
    /// Further TCP ports to forward to the control-plane machines, such as RKE2's 9345.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 9), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub additional_ports: Vec<AdditionalPort>,
    /// How the load balancers probe the control-plane machines.
    pub health_check: Option<HealthCheckSpec>,
    /// The external load balancer, of every type but `Internal` and `None`.
    pub external_load_balancer: Option<ExternalLoadBalancerSpec>,
    /// The internal load balancer of the types `Internal`, `InternalExternal` and `RegionalInternalExternal`.
    pub internal_load_balancer: Option<InternalLoadBalancerSpec>,
    /// Cloud DNS records for the name in `controlPlaneEndpoint.host`. Unset: you keep the records yourself.
    pub dns: Option<DnsSpec>,
}

/// Which load balancers a cluster has.
///
/// `Unrecognized` stands for any other text, which only CAPG's schema or a template lets in. It decodes so that the
/// object can still be reported on and deleted, and must never be written back.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LoadBalancerType {
    #[default]
    External,
    Internal,
    InternalExternal,
    RegionalExternal,
    RegionalInternalExternal,
    None,
    #[serde(other)]
    #[schemars(skip)]
    Unrecognized,
}

/// A TCP port that is forwarded to the same port of the control-plane machines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdditionalPort {
    /// Becomes part of its resources' names.
    #[schemars(length(max = 32), pattern(NAME_PART))]
    pub name: String,
    /// The port, on the load balancer's address and on the machines.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
    /// The load balancer that listens on it. Unset: the one that holds the endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<Scheme>,
}

/// Health checks: one for the API server, and a TCP check with the same timing for each additional port.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckSpec {
    /// The time from one probe to the next. Unset: 5.
    #[schemars(range(min = 1, max = 300))]
    pub interval_seconds: Option<i32>,
    /// How long a probe waits, at most `intervalSeconds`. Unset: 5, or the interval if that is shorter.
    #[schemars(range(min = 1, max = 300))]
    pub timeout_seconds: Option<i32>,
    /// How many successes in a row make a machine healthy. Unset: 1.
    #[schemars(range(min = 1, max = 10))]
    pub healthy_threshold: Option<i32>,
    /// How many failures in a row make a machine unhealthy. Unset: 6.
    #[schemars(range(min = 1, max = 10))]
    pub unhealthy_threshold: Option<i32>,
    /// How the API server is probed. `TCP` only opens a connection, for control planes that refuse anonymous requests.
    /// Unset: `TCP` for a new Talos, RKE2, K3s or k0s cluster without `path`, and otherwise `HTTPS`.
    pub protocol: Option<HealthCheckProtocol>,
    /// What to ask the API server for over HTTPS, without credentials. Unset: `/readyz`.
    #[serde(default, deserialize_with = "blank_as_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
}

/// How a health check probes the API server. Displays as Compute Engine spells it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum HealthCheckProtocol {
    Https,
    Tcp,
}

/// A load balancer that faces the internet.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalLoadBalancerSpec {
    /// An external address that you reserved in the cluster's project: a global one, or for the regional types one in
    /// the cluster's region. It is never deleted. Unset: Plimsoll reserves one.
    #[serde(default, deserialize_with = "blank_as_none")]
    pub address_name: Option<String>,
    /// The CIDR ranges of the clients that may connect, on any port. List the management cluster's; the cluster's own
    /// nodes always get in. A regional load balancer needs the mode `Passthrough` for this. Unset: everyone.
    #[schemars(length(max = 100), inner(length(max = 64)))]
    pub allowed_source_ranges: Option<Vec<String>>,
    /// For the regional types only. A `Proxy` needs a proxy-only subnet. A `Passthrough` listens on the backend port.
    /// Fixed while this load balancer has the endpoint. Unset: `Proxy`.
    pub mode: Option<ExternalMode>,
    /// For the regional types only. Fixed while this load balancer has the endpoint. Unset: `PREMIUM`.
    pub network_tier: Option<NetworkTier>,
    /// `[IPv4, IPv6]` gives the global load balancer an IPv6 address too. Unset: `[IPv4]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2), extend("x-kubernetes-list-type" = "set"))]
    pub ip_families: Vec<IpFamily>,
    /// A global IPv6 address that you reserved in the cluster's project. It is never deleted. Unset: Plimsoll reserves
    /// one if `ipFamilies` has `IPv6`.
    #[serde(default, deserialize_with = "blank_as_none")]
    pub ipv6_address_name: Option<String>,
}

/// How a regional external load balancer passes connections on.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExternalMode {
    #[default]
    Proxy,
    Passthrough,
}

/// A Network Service Tier. Displays as Compute Engine spells it.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum NetworkTier {
    #[default]
    Premium,
    Standard,
}

/// A version of IP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IpFamily {
    IPv4,
    IPv6,
}

/// The records of the endpoint's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DnsSpec {
    /// How long resolvers may cache the records. A move to another load balancer waits about twice as long. Unset: 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86400))]
    pub ttl_seconds: Option<i32>,
    /// The existing zones, public or private, that get the records.
    #[schemars(length(min = 1, max = 8))]
    pub zones: Vec<DnsZone>,
}

/// A managed zone of Cloud DNS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DnsZone {
    /// The zone's own name, such as `example-com`, and not its domain.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The project that holds the zone. Unset: the cluster's.
    #[serde(default, deserialize_with = "blank_as_none", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub project: Option<String>,
    /// The load balancer that the name leads to in this zone. Unset: the one that holds the endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Scheme>,
}

/// An internal passthrough load balancer.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InternalLoadBalancerSpec {
    /// The end of its resources' names, `CLUSTER-THIS`. Unset: `api-internal`.
    #[schemars(length(max = 32), pattern(NAME_PART))]
    pub name: Option<String>,
    /// The whole name of the subnet that holds its address. Unset: the first subnet in the cluster's region that can
    /// hold VMs.
    #[serde(default, deserialize_with = "blank_as_none")]
    pub subnet: Option<String>,
    /// Whether clients must be in the cluster's region, or may be in any region of the network.
    #[serde(default)]
    pub internal_access: InternalAccess,
    /// A free IPv4 address of the subnet. Unset: Google Cloud picks one.
    #[serde(default, deserialize_with = "blank_as_none")]
    #[schemars(length(max = 64))]
    pub ip_address: Option<String>,
    /// An internal address that you reserved in the cluster's project and region. It is never deleted, and needs the
    /// purpose `SHARED_LOADBALANCER_VIP` to carry additional ports. Unset: Plimsoll reserves one.
    #[serde(default, deserialize_with = "blank_as_none")]
    pub address_name: Option<String>,
    /// The IPv4 CIDR ranges of clients outside the cluster that may connect. Unset: the load balancer's subnet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 64)))]
    pub allowed_source_ranges: Vec<String>,
    /// Whether it also listens on 22623, which only OpenShift needs. A change interrupts the load balancer while its
    /// forwarding rule is replaced. Unset: `Enabled`.
    pub machine_config_server: Option<MachineConfigServer>,
}

/// Whether the port of OpenShift's machine config server is forwarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MachineConfigServer {
    Enabled,
    Disabled,
}

/// The regions from which an internal load balancer can be reached.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InternalAccess {
    #[default]
    Regional,
    Global,
}
