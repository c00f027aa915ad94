//! The IP families in which a Service gets an address.

use k8s_openapi::api::core::v1::Service;
use strum::{Display, EnumString};

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    IPv4,
    IPv6,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Families {
    /// In the Service's order. Never empty.
    pub served: Vec<Family>,
    /// Names the family that the Service prefers and does not get.
    pub remark: Option<String>,
}

impl Families {
    /// `PreferDualStack` gets those of its families that are `available`. Any other policy needs them all.
    pub fn of(service: &Service, available: &[Family]) -> Result<Self, Refusal> {
        let spec = service.spec.as_ref();
        let listed = spec.into_iter().flat_map(|spec| spec.ip_families.iter().flatten());
        let parse = |name: &String| {
            name.parse().map_err(|_| Refusal::Invalid(format!("spec.ipFamilies has {name:?}. Use IPv4 or IPv6.")))
        };
        let mut asked: Vec<Family> = listed.map(parse).collect::<Result<_, _>>()?;
        if asked.is_empty() {
            asked.push(Family::IPv4);
        }
        let (served, missing): (Vec<_>, Vec<_>) = asked.into_iter().partition(|family| available.contains(family));
        let only_prefers = spec.is_some_and(|spec| spec.ip_family_policy.as_deref() == Some("PreferDualStack"));
        match missing.first() {
            None => Ok(Self { served, remark: None }),
            Some(family) if only_prefers && !served.is_empty() => {
                let remark = format!("The Service prefers dual stack, but its load balancer cannot serve {family}.");
                Ok(Self { served, remark: Some(remark) })
            }
            Some(family) => Err(Refusal::Unsupported(format!(
                "spec.ipFamilies has {family}, which the load balancer cannot serve. Make this a single-stack Service \
                 of the other family, or set spec.ipFamilyPolicy to PreferDualStack."
            ))),
        }
    }
}
