//! Reads of what a project allows: its quotas, its defaults and the caller's permissions.

use std::collections::BTreeSet;

use http::Method;
use serde_json::Number;
use url::Url;

use super::pages::{Pages, list_mask};
use super::transport::{Request, TEST_PERMISSIONS, join};
use super::{Compute, Error};
use crate::body::body;

const PERMISSIONS_PER_CALL: usize = 100;

body! {
    pub struct Project {
        default_network_tier: String,
        default_service_account: String,
        quotas: Vec<QuotaInfo>,
    }

    pub struct Region {
        quotas: Vec<QuotaInfo>,
    }

    pub struct QuotaInfo {
        metric: String,
        limit: Option<Number>,
        usage: Option<Number>,
    }

    /// Both the question and the answer.
    struct PermissionList {
        permissions: Vec<String>,
    }
}

/// Something on which roles are granted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, displaydoc::Display)]
pub enum IamResource {
    #[displaydoc("projects/{0}")]
    Project(String),
    #[displaydoc("projects/{project}/global/images/{name}")]
    Image { project: String, name: String },
    /// Not every address tells its project.
    #[displaydoc("serviceAccounts/{email}")]
    ServiceAccount { project: Option<String>, email: String },
    /// As `tagValues/ID`.
    #[displaydoc("{0}")]
    TagValue(String),
}

impl IamResource {
    /// The project whose grants it inherits.
    pub fn parent(&self) -> Option<Self> {
        match self {
            Self::Image { project, .. } | Self::ServiceAccount { project: Some(project), .. } => {
                Some(Self::Project(project.clone()))
            }
            _ => None,
        }
    }

    /// The API that answers for it.
    pub fn service(&self) -> &'static str {
        match self {
            Self::Project(_) | Self::TagValue(_) => "cloudresourcemanager.googleapis.com",
            Self::Image { .. } => Compute::SERVICE,
            Self::ServiceAccount { .. } => "iam.googleapis.com",
        }
    }
}

impl Compute {
    pub const SERVICE: &str = "compute.googleapis.com";

    pub async fn project(&self, project: &str) -> Result<Option<Project>, Error> {
        let read = self.fetch("projects", &["projects", project]).await;
        read.map_err(|failure| failure.during(format!("read project {project}")))
    }

    pub async fn region(&self, project: &str, region: &str) -> Result<Option<Region>, Error> {
        match self.fetch("regions", &["projects", project, "regions", region]).await {
            Err(failure) if failure.status == Some(400) => Ok(None),
            read => read.map_err(|failure| failure.during(format!("read region {region} of project {project}"))),
        }
    }

    pub async fn count_regions(&self, project: &str) -> Result<usize, Error> {
        let request = Request::new(Method::GET, "regions", "list", self.url(&["projects", project, "regions"]));
        let listed = Pages::of(self, request.with_query("fields", &list_mask("name"))).all().await;
        Ok(listed.map_err(|failure| failure.during(format!("list the regions of project {project}")))?.len())
    }

    /// Those of `permissions` that the caller has on `resource`. `iam` is the IAM API.
    pub async fn granted(
        &self,
        iam: &Url,
        resource: &IamResource,
        permissions: &BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Error> {
        let method_of = |name: &str| format!("{name}:{TEST_PERMISSIONS}");
        let (collection, url) = match resource {
            IamResource::Project(project) => {
                ("projects", self.resource_manager_url(&["projects", &method_of(project)]))
            }
            IamResource::TagValue(name) => {
                let id = name.trim_start_matches("tagValues/");
                ("tagValues", self.resource_manager_url(&["tagValues", &method_of(id)]))
            }
            IamResource::Image { project, name } => {
                ("images", self.url(&["projects", project, "global", "images", name, TEST_PERMISSIONS]))
            }
            IamResource::ServiceAccount { email, .. } => {
                ("serviceAccounts", join(iam, &["v1"], &["projects", "-", "serviceAccounts", &method_of(email)]))
            }
        };
        let (asked, mut granted) = (Vec::from_iter(permissions.clone()), BTreeSet::new());
        for batch in asked.chunks(PERMISSIONS_PER_CALL) {
            let body = PermissionList { permissions: batch.to_vec() }.into();
            let request = Request::new(Method::POST, collection, TEST_PERMISSIONS, url.clone()).with_body(&body);
            let reply = self.send(&request).await;
            let reply = reply.map_err(|failure| failure.during(format!("test the permissions on {resource}")))?;
            granted.extend(PermissionList::from_json(&reply).permissions);
        }
        Ok(granted)
    }
}
