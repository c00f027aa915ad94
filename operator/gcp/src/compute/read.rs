//! Reads. One that fails or is incomplete is an error, never an absence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use http::Method;
use plimsoll_crds::ResourceManagerTag;
use plimsoll_engine::JsonText;
use serde_json::Value;
use url::Url;

use super::pages::{Pages, aggregated_list_mask, list_mask};
use super::transport::{Lists, Request};
use super::{Compute, Error, ErrorKind, Failure, Listing};
use crate::body::{Common, Json, body, read_or_default};
use crate::description::Scopes;
use crate::kinds::endpoint_group::Endpoint;
use crate::kinds::group::Member;
use crate::kinds::{BackendService, Body};
use crate::shared_reads::Unindexed;
use crate::{Id, Kind, Link};

/// The VMs behind a backend service, and whether each passes its health check.
pub type Health = BTreeMap<Id, bool>;

body! {
    struct Region {
        zones: Vec<String>,
    }

    struct TagValue {
        parent: String,
        name: String,
    }

    struct MembersRequest {
        instance_state: String,
    }

    struct EndpointsRequest {
        health_status: String,
    }

    struct ListedEndpoint {
        network_endpoint: Endpoint,
    }

    struct HealthRequest {
        group: Link,
    }

    struct GroupHealth {
        health_status: Vec<VmHealth>,
    }

    struct VmHealth {
        instance: Link,
        health_state: String,
    }
}

impl Compute {
    pub async fn get(&self, id: &Id) -> Result<Option<Value>, Error> {
        if id.kind == Kind::DnsRecords {
            return Ok(Box::pin(self.records(id)).await?.map(Value::from));
        }
        Box::pin(self.fetch_url(id.kind.collection(), self.masked_url(id)))
            .await
            .map_err(|failure| failure.during(format!("read {id}")))
    }

    /// The same as a typed body.
    pub async fn read<T: Body>(&self, id: &Id) -> Result<Option<T>, Error> {
        Ok(self.get(id).await?.as_ref().map(read_or_default))
    }

    /// Those of `ids` that exist.
    pub(crate) async fn get_all(&self, ids: impl IntoIterator<Item = Id>) -> Result<BTreeMap<Id, Value>, Error> {
        let reads = ids.into_iter().map(|id| async {
            let found = self.fetch_for_survey(id.kind.collection(), self.masked_url(&id)).await;
            Ok(found.map_err(|failure| failure.during(format!("read {id}")))?.map(|body| (id, body)))
        });
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    /// Makes sure of `ids` in what lists gave, with a direct read of each that is missing there or is to be verified.
    pub(crate) async fn confirm(&self, listed: &mut BTreeMap<Id, Value>, mut ids: BTreeSet<Id>) -> Result<(), Error> {
        match self.lists {
            Lists::Trusted => ids.retain(|id| !listed.contains_key(id)),
            Lists::Verified => listed.retain(|id, _| !ids.contains(id)),
        }
        listed.extend(self.get_all(ids).await?);
        Ok(())
    }

    /// The zones of a region, or none if Google knows no such region or project.
    pub(crate) async fn zones(&self, project: &str, region: &str) -> Result<Option<BTreeSet<String>>, Error> {
        let zone_name = |link: &String| Some(link.rsplit('/').next()?.to_owned());
        match self.fetch_for_survey("regions", self.url(&["projects", project, "regions", region])).await {
            Ok(found) => {
                Ok(found.map(|region| Region::from_json(&region).zones.iter().filter_map(zone_name).collect()))
            }
            Err(failure) if failure.status == Some(400) => Ok(None),
            Err(failure) => Err(failure.during(format!("read region {region} of project {project}"))),
        }
    }

    /// A tag's key and value as `tagKeys/ID` and `tagValues/ID`.
    pub(crate) async fn tag_ids(&self, tag: &ResourceManagerTag) -> Result<(String, String), Error> {
        let name = format!("{}/{}/{}", tag.parent_id, tag.key, tag.value);
        let url = self.resource_manager_url(&["tagValues", "namespaced"]);
        let reply =
            self.send(&Request::new(Method::GET, "tagValues", "getNamespaced", url).with_query("name", &name)).await;
        let ids = reply.and_then(|reply| match TagValue::from_json(&reply) {
            TagValue { parent, name } if !parent.is_empty() && !name.is_empty() => Ok((parent, name)),
            _ => Err(Failure::garbled("names no tag")),
        });
        ids.map_err(|failure| failure.during(format!("look up the tag {name:?}")))
    }

    /// Every resource of a kind in the project, in all scopes that answer. Those that the survey needs must.
    pub(crate) async fn list(&self, project: &str, kind: Kind) -> Result<Arc<Listing>, Error> {
        self.list_filtered(project, kind, None).await
    }

    /// Those whose `field` matches the regular expression `pattern` as a whole.
    pub(crate) async fn list_where(
        &self,
        project: &str,
        kind: Kind,
        field: &str,
        pattern: &str,
    ) -> Result<Arc<Listing>, Error> {
        self.list_filtered(project, kind, Some(&format!("{field} eq {pattern}"))).await
    }

    async fn list_filtered(&self, project: &str, kind: Kind, filter: Option<&str>) -> Result<Arc<Listing>, Error> {
        let collection = kind.collection();
        let request = |scope, verb| {
            Request::new(Method::GET, collection, verb, self.url(&["projects", project, scope, collection]))
        };
        let request = match kind.description().scopes {
            Scopes::Global => request("global", "list").with_query("fields", &list_mask(&kind.mask())),
            Scopes::All => request("aggregated", "aggregatedList")
                .with_query("fields", &aggregated_list_mask(collection, &kind.mask()))
                .with_query("returnPartialSuccess", "true"),
        };
        let request = filter.into_iter().fold(request, |request, filter| request.with_query("filter", filter));
        let url = request.url.clone();
        let list = |compute: Self, _| async move {
            let (mut pages, mut resources) = (Pages::of(&compute, request), Vec::new());
            while let Some(page) = pages.next().await? {
                for body in page {
                    let id = Id::parse(&Common::from_json(&body).self_link)
                        .ok_or_else(|| Failure::garbled("lacks a selfLink"))?;
                    resources.push(Unindexed::new(id, &body));
                }
            }
            Ok(Listing::new(resources, pages.unreachable))
        };
        let listed = self.share(&self.shared().lists, url, list).await.and_then(|answer| {
            let missed = answer.value.unreachable.iter().find(|scope| self.scopes.misses(scope));
            missed.map(Failure::unreachable).map_or(Ok(answer.value), Err)
        });
        listed.map_err(|failure| failure.during(format!("list the {collection} of project {project}")))
    }

    /// The VMs in a group, running or not.
    pub async fn members(&self, group: &Id) -> Result<BTreeSet<Id>, Error> {
        self.list_members(group).await.map_err(|failure| failure.during(format!("list {group}")))
    }

    async fn list_members(&self, group: &Id) -> Result<BTreeSet<Id>, Failure> {
        let request =
            self.method(group, "listInstances").with_body(&MembersRequest { instance_state: "ALL".into() }.into());
        let members = Pages::of(self, request.with_query("fields", &list_mask("instance"))).all().await?;
        Ok(members.iter().filter_map(|member| Id::parse(&Member::from_json(member).instance)).collect())
    }

    /// The VMs in a network endpoint group.
    pub async fn endpoints(&self, group: &Id) -> Result<BTreeSet<Id>, Error> {
        self.list_endpoints(group).await.map_err(|failure| failure.during(format!("list {group}")))
    }

    async fn list_endpoints(&self, group: &Id) -> Result<BTreeSet<Id>, Failure> {
        let request = self
            .method(group, "listNetworkEndpoints")
            .with_body(&EndpointsRequest { health_status: "SKIP".into() }.into());
        let endpoints = Pages::of(self, request.with_query("fields", &list_mask("networkEndpoint"))).all().await?;
        let endpoints = endpoints.iter().map(|entry| ListedEndpoint::from_json(entry).network_endpoint);
        let vm = |endpoint: Endpoint| Id::new(Kind::Instance, &group.project, group.scope.clone(), endpoint.vm_name());
        Ok(endpoints.map(vm).filter(|vm| !vm.name.is_empty()).collect())
    }

    /// The VMs in a group of either kind, by a read that passes share. A group that does not exist has none.
    pub(crate) async fn vms_in(&self, group: &Id) -> Result<BTreeSet<Id>, Error> {
        let id = group.clone();
        let read = |compute: Self, _| async move {
            if id.kind == Kind::EndpointGroup {
                compute.list_endpoints(&id).await
            } else {
                compute.list_members(&id).await
            }
        };
        match self.share(&self.shared().members, self.url(&group.segments()), read).await {
            Ok(answer) => Ok(BTreeSet::clone(&answer.value)),
            Err(failure) if failure.kind == ErrorKind::NotFound => Ok(BTreeSet::new()),
            Err(failure) => Err(failure.during(format!("list {group}"))),
        }
    }

    /// The health of the VMs in all groups of a backend service. One that does not exist has none.
    pub async fn health(&self, service: &Id) -> Result<Health, Error> {
        let backends = self.read::<BackendService>(service).await?.unwrap_or_default().backends;
        let reads = backends.into_iter().map(|backend| async {
            let request = self.method(service, "getHealth").with_body(&HealthRequest { group: backend.group }.into());
            self.send(&request).await
        });
        let replies =
            try_join_all(reads).await.map_err(|failure| failure.during(format!("read the health of {service}")))?;
        let vms = replies.iter().flat_map(|reply| GroupHealth::from_json(reply).health_status);
        // A VM is probed for each forwarding rule, and may answer in only one IP family.
        let mut health = Health::new();
        for (vm, state) in vms.filter_map(|vm| Some((vm.instance.id()?, vm.health_state))) {
            *health.entry(vm).or_insert(true) &= state == "HEALTHY";
        }
        Ok(health)
    }

    /// A call of one of the resource's own methods.
    pub(super) fn method(&self, id: &Id, name: &str) -> Request {
        let url = self.url(&[id.segments(), vec![name]].concat());
        Request::new(Method::POST, id.kind.collection(), name, url)
    }

    pub(super) async fn fetch<T: Json + Default>(
        &self,
        collection: &str,
        segments: &[&str],
    ) -> Result<Option<T>, Failure> {
        Ok(self.fetch_url(collection, self.url(segments)).await?.as_ref().map(read_or_default))
    }

    fn masked_url(&self, id: &Id) -> Url {
        let mut url = self.url(&id.segments());
        url.query_pairs_mut().append_pair("fields", &id.kind.mask());
        url
    }

    async fn fetch_for_survey(&self, collection: &'static str, url: Url) -> Result<Option<Value>, Failure> {
        let fetch = |compute: Self, url| async move {
            Ok(compute.fetch_url(collection, url).await?.as_ref().map(JsonText::new))
        };
        let answer = self.share(&self.shared().resources, url, fetch).await?;
        Ok(Option::as_ref(&answer.value).map(JsonText::parse))
    }

    pub(super) async fn fetch_url(&self, collection: &str, url: Url) -> Result<Option<Value>, Failure> {
        match self.send(&Request::new(Method::GET, collection, "get", url)).await {
            Ok(body) if !Common::from_json(&body).name.is_empty() => Ok(Some(body)),
            Ok(_) => Err(Failure::garbled("is not a resource")),
            Err(failure) if failure.kind == ErrorKind::NotFound => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}
