//! `spec.loadBalancer.additionalPorts`.

use std::collections::BTreeSet;

use plimsoll_crds::{AdditionalPort, GCPClusterSpec, Scheme};

use super::endpoint;
use crate::Problem;

/// OpenShift's machine config server. CAPG always opens it, and its users rely on that.
pub(super) const MACHINE_CONFIG_PORT: u16 = 22623;
/// Ten internal rules can share an address, and one is the API server's.
const MOST_PORTS: usize = 9;
/// Tells our named ports on a group from other people's.
const NAMED_PORT_PREFIX: &str = "plimsoll-";

/// An additional port on one load balancer.
#[derive(Clone, Debug)]
pub(super) struct Port {
    pub name: String,
    pub number: u16,
    pub scheme: Scheme,
}

impl Port {
    /// Every port that this spec, valid or not, could have opened.
    pub fn possible(spec: &GCPClusterSpec) -> impl Iterator<Item = Self> {
        let on = |port: &AdditionalPort, scheme| {
            Some(Self { name: port.name.clone(), number: port.port.try_into().ok()?, scheme })
        };
        declared(spec).iter().flat_map(move |port| Scheme::ALL.map(|scheme| on(port, scheme))).flatten()
    }

    /// The name under which a proxy finds this port on a group.
    pub fn named_port(&self) -> String {
        format!("{NAMED_PORT_PREFIX}{}", self.number)
    }

    pub fn is_named_port(name: &str) -> bool {
        name.strip_prefix(NAMED_PORT_PREFIX).is_some_and(|number| number.parse::<u16>().is_ok())
    }
}

fn declared(spec: &GCPClusterSpec) -> &[AdditionalPort] {
    spec.load_balancer.as_ref().map_or(&[], |balancer| &balancer.additional_ports)
}

/// Puts each declared port on its load balancer. `side` is the endpoint's, and `api_ports` has the API server's ports
/// on each load balancer that the spec asks for.
pub(super) fn resolve(
    spec: &GCPClusterSpec,
    side: Option<Scheme>,
    api_ports: impl Fn(Scheme) -> Option<BTreeSet<u16>>,
) -> Result<Vec<Port>, Problem> {
    let mut ports: Vec<Port> = Vec::new();
    for (index, port) in declared(spec).iter().enumerate() {
        let field = format!("spec.loadBalancer.additionalPorts[{index}]");
        let refuse = |why: String| Err(Problem::invalid(format!("{field} {why}.")));
        let Some(number) = endpoint::port(&format!("{field}.port"), Some(port.port))? else {
            return refuse("has no port. Use one from 1 to 65535".to_owned());
        };

        let Some((scheme, taken)) = port.exposure.or(side).and_then(|scheme| Some((scheme, api_ports(scheme)?))) else {
            return refuse(
                "needs a load balancer that loadBalancerType leaves out. Change the type or the exposure, or remove \
                 the port"
                    .to_owned(),
            );
        };
        if index == MOST_PORTS {
            return refuse(format!("is one too many. List at most {MOST_PORTS}"));
        }
        if taken.contains(&number) {
            return refuse(format!("is {number}, on which the {scheme} load balancer listens anyway. Remove it"));
        }
        if ports.iter().any(|other| other.name == port.name || (other.scheme, other.number) == (scheme, number)) {
            return refuse("repeats an earlier name or port. Change or remove it".to_owned());
        }
        ports.push(Port { name: port.name.clone(), number, scheme });
    }
    Ok(ports)
}
