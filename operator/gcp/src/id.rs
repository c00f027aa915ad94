//! Typed names of Compute resources, and their links.

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;
use std::sync::Arc;

use plimsoll_engine::{ResourceId, Schema};
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::body::Link;
use crate::description::Call;
use crate::kinds::Kind;

/// Compute insists on this form for a backend's group, whichever host is called.
const LINK_BASE: &str = "https://www.googleapis.com/compute/v1/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Global,
    Region(String),
    Zone(String),
}

impl Scope {
    pub(crate) fn segments(&self) -> Vec<&str> {
        match self {
            Self::Global => vec!["global"],
            Self::Region(region) => vec!["regions", region],
            Self::Zone(zone) => vec!["zones", zone],
        }
    }

    /// Splits a link of any host and API version into its project, its scope and the rest.
    pub(crate) fn split(link: &str) -> Option<(&str, Self, Vec<&str>)> {
        let mut segments = link.split('/').skip_while(|segment| *segment != "projects").skip(1);
        let project = segments.next()?;
        let scope = match segments.next()? {
            "global" => Self::Global,
            "regions" => Self::Region(segments.next()?.to_owned()),
            "zones" => Self::Zone(segments.next()?.to_owned()),
            _ => return None,
        };
        Some((project, scope, segments.collect()))
    }
}

impl Display for Scope {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.segments().join("/"))
    }
}

/// Copies share their parts, since the graphs, the plan and its progress name each resource many times.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Arc<IdParts>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdParts {
    pub kind: Kind,
    pub project: String,
    pub scope: Scope,
    pub name: String,
    /// Makes this the id of a VM's membership in the group `name`.
    pub member: Option<String>,
}

impl Deref for Id {
    type Target = IdParts;

    fn deref(&self) -> &IdParts {
        &self.0
    }
}

impl Id {
    pub fn new(kind: Kind, project: &str, scope: Scope, name: impl Into<String>) -> Self {
        Self(Arc::new(IdParts { kind, project: project.to_owned(), scope, name: name.into(), member: None }))
    }

    /// The membership of `instance` in this group.
    pub fn with_member(&self, instance: &Self) -> Self {
        Self(Arc::new(IdParts { member: Some(instance.name.clone()), ..IdParts::clone(self) }))
    }

    pub(crate) fn member_instance(&self) -> Option<Self> {
        Some(Self::new(Kind::Instance, &self.project, self.scope.clone(), self.member.as_ref()?))
    }

    pub fn parse(link: &str) -> Option<Self> {
        let (project, scope, rest) = Scope::split(link)?;
        let [collection, name] = rest[..] else { return None };
        Some(Self::new(Kind::iter().find(|kind| kind.collection() == collection)?, project, scope, name))
    }

    pub fn link(&self) -> String {
        format!("{LINK_BASE}{}", self.path())
    }

    /// The link from `projects/` on, which is how annotations name a resource.
    pub(crate) fn path(&self) -> String {
        self.segments().join("/")
    }

    /// The IPs that this resource has, each with the subnet of an internal one.
    pub(crate) fn ips(&self, body: &Value) -> impl Iterator<Item = (String, Option<Self>)> + use<> {
        self.kind.ips(body).into_iter().filter(|(ip, _)| !ip.is_empty()).map(|(ip, subnet)| (ip, subnet.id()))
    }

    pub(crate) fn collection_segments(&self) -> Vec<&str> {
        [vec!["projects", &self.project], self.scope.segments(), vec![self.kind.collection()]].concat()
    }

    pub(crate) fn segments(&self) -> Vec<&str> {
        [self.collection_segments(), vec![&self.name]].concat()
    }
}

impl ResourceId for Id {
    type Call = Call;

    fn schema(&self) -> &'static Schema<Call> {
        static OF_A_MEMBER: Schema<Call> = Schema::new(&[]);
        if self.member.is_some() { &OF_A_MEMBER } else { &self.kind.description().schema }
    }

    fn parent(&self) -> Option<Self> {
        self.member.as_ref().map(|_| Self::new(self.kind, &self.project, self.scope.clone(), &self.name))
    }

    fn references(&self, body: &Value) -> Vec<Self> {
        self.kind.links(body).into_iter().filter_map(Self::parse).chain(self.member_instance()).collect()
    }
}

impl Link {
    /// None if it is unset, or leads to a kind that has no description.
    pub fn id(&self) -> Option<Id> {
        Id::parse(self.as_str())
    }

    pub fn is(&self, id: &Id) -> bool {
        self.id().as_ref() == Some(id)
    }
}

impl From<&Id> for Link {
    fn from(id: &Id) -> Self {
        Self(id.link())
    }
}

impl From<Id> for Link {
    fn from(id: Id) -> Self {
        Self(id.link())
    }
}

impl Display for Id {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(member) = &self.member {
            write!(f, "member {member} of ")?;
        }
        write!(f, "{}/{}/{}", self.scope, self.kind.collection(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_of_any_host_and_version_name_the_same_resource() {
        let id = Id::new(Kind::Subnet, "p", Scope::Region("r".into()), "s");
        for link in [
            &id.link(),
            "https://compute.googleapis.com/compute/beta/projects/p/regions/r/subnetworks/s",
            "projects/p/regions/r/subnetworks/s",
        ] {
            assert_eq!(Id::parse(link).as_ref(), Some(&id));
        }
    }

    #[test]
    fn other_text_names_nothing() {
        for text in ["", "10.0.0.1", "projects/p", "projects/p/global/urlMaps/m", "projects/p/global/networks/n/x"] {
            assert_eq!(Id::parse(text), None, "{text}");
        }
    }
}
