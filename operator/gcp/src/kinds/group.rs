//! An unmanaged instance group.

use plimsoll_engine::Shape::Entries;
use plimsoll_engine::{Field, Foreign, Schema};
use serde_json::Value;

use crate::body::{Link, body, path};
use crate::description::{Call, Category, Description, MemberCall, Members, Resource, Scopes};
use crate::mark::OwnerKind::GCPCluster;

body! {
    pub struct Group {
        description: String,
        /// The first member decides the network and the subnet.
        network: Link,
        subnetwork: Link,
        named_ports: Vec<NamedPort>,
        size: Option<i64>,
        fingerprint: String,
    }

    pub struct NamedPort {
        name: String,
        port: Option<u16>,
    }

    pub(crate) struct Member {
        instance: String,
    }

    struct MembersRequest {
        instances: Vec<Member>,
    }
}

impl Resource for Group {
    const DESCRIPTION: Description = Description {
        collection: "instanceGroups",
        noun: "instance group",
        scopes: Scopes::All,
        category: Category::LoadBalancer,
        owners: &[GCPCluster],
        schema: Schema::new(&[Field::by(Call::conditional("setNamedPorts", "fingerprint"), "namedPorts")
            .shaped(Entries { key: "name", fields: &["port"] })
            .with_foreign(Foreign::KeptBeforeOurs)]),
    };

    const MEMBERS: Option<Members> = Some(Members {
        add: MemberCall { method: "addInstances", attempt: "add a VM to" },
        remove: MemberCall { method: "removeInstances", attempt: "remove a VM from" },
        request: members_request,
    });
}

impl Group {
    pub const NAMED_PORTS: &str = path::<Self>("namedPorts");

    pub fn has_members(&self) -> bool {
        self.size.is_some_and(|size| size > 0)
    }
}

fn members_request(vms: Vec<String>) -> Value {
    MembersRequest { instances: vms.into_iter().map(|instance| Member { instance }).collect() }.into()
}
