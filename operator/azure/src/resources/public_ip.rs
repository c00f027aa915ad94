//! A public IP.

use std::net::IpAddr;

use plimsoll_engine::{Field, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::body::{Family, Reference};
use super::description::{Description, NETWORK, Put, REPAIR, TAGS};

pub static DESCRIPTION: Description = Description {
    schema: Schema::new(&[TAGS, REPAIR, Field::by(Put, "properties.dnsSettings").compared_as(label)]),
    ..Description::of::<PublicIp>("public IP", NETWORK, "publicIPAddresses")
};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PublicIp {
    #[serde(rename = "publicIPAllocationMethod")]
    pub allocation_method: Option<String>,
    #[serde(rename = "publicIPAddressVersion")]
    pub version: Option<String>,
    #[serde(rename = "publicIPPrefix")]
    pub prefix: Option<Reference>,
    pub ip_tags: Option<Vec<IpTag>>,
    pub dns_settings: Option<DnsSettings>,
    pub ip_address: Option<String>,
    /// The frontend or the interface that holds it.
    #[serde(skip_serializing)]
    pub ip_configuration: Option<Reference>,
    #[serde(skip_serializing)]
    pub nat_gateway: Option<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IpTag {
    pub ip_tag_type: String,
    pub tag: String,
}

/// They are written whole, since they go with the label.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DnsSettings {
    pub domain_name_label: Option<String>,
    /// Azure derives it from the label.
    pub fqdn: Option<String>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl PublicIp {
    pub fn family(&self) -> Family {
        Family::named(self.version.as_deref())
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.ip_address.as_ref()?.parse().ok()
    }

    pub fn label(&self) -> Option<&str> {
        self.dns_settings.as_ref()?.domain_name_label.as_deref()
    }
}

fn label(settings: &Value) -> Value {
    DnsSettings::deserialize(settings).ok().and_then(|settings| settings.domain_name_label).into()
}
