//! A zonal network endpoint group of VMs.

use plimsoll_engine::{Field, Schema};
use serde_json::Value;

use crate::body::{Link, body};
use crate::description::{Category, Description, MemberCall, Members, Resource, Scopes};
use crate::mark::OwnerKind::Service;

body! {
    pub struct EndpointGroup {
        description: String,
        network_endpoint_type: String,
        network: Link,
        subnetwork: Link,
        size: Option<i64>,
    }

    pub(crate) struct Endpoint {
        /// The VM's name or its link.
        instance: String,
    }

    struct EndpointsRequest {
        network_endpoints: Vec<Endpoint>,
    }
}

impl Resource for EndpointGroup {
    const DESCRIPTION: Description = Description {
        collection: "networkEndpointGroups",
        noun: "endpoint group",
        scopes: Scopes::All,
        category: Category::LoadBalancer,
        owners: &[Service],
        schema: Schema::new(&[
            Field::fixed("networkEndpointType"),
            Field::fixed("network").compared_as(Link::canonical),
            Field::fixed("subnetwork").compared_as(Link::canonical),
        ]),
    };

    const MEMBERS: Option<Members> = Some(Members {
        add: MemberCall { method: "attachNetworkEndpoints", attempt: "attach VMs to" },
        remove: MemberCall { method: "detachNetworkEndpoints", attempt: "detach VMs from" },
        request: endpoints_request,
    });

    /// Nothing takes a field from one, and reading each would be half of a new Service's reads.
    const IS_READ_BACK: bool = false;
}

impl Endpoint {
    pub(crate) fn vm_name(&self) -> &str {
        self.instance.rsplit('/').next().unwrap_or_default()
    }
}

fn endpoints_request(vms: Vec<String>) -> Value {
    let by_name = |instance| Endpoint { instance: Endpoint { instance }.vm_name().to_owned() };
    EndpointsRequest { network_endpoints: vms.into_iter().map(by_name).collect() }.into()
}
