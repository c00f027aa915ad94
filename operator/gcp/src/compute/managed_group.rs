//! The calls on a managed instance group that no plan makes: those about its VMs and their bootstrap data.

use http::Method;
use serde_json::Value;

use super::pages::Pages;
use super::transport::{LIST_MANAGED_INSTANCES, Request};
use super::{Compute, Error, ErrorKind, Failure, Writer};
use crate::body::body;
use crate::kinds::managed_group::{AllInstancesConfig, ManagedInstance};
use crate::kinds::{Instance, ManagedGroup};
use crate::{Id, Link};

const VMS_PER_CALL: usize = 1000;

body! {
    struct InstancesPage {
        managed_instances: Vec<ManagedInstance>,
    }

    struct DeleteRequest {
        instances: Vec<Link>,
        skip_instances_on_validation_error: bool,
    }
}

impl Compute {
    /// The VMs of a group that was seen to have this `size`, with those that it has yet to create or delete.
    pub(crate) async fn managed_instances(&self, group: &Id, size: usize) -> Result<Vec<ManagedInstance>, Error> {
        let (mut pages, mut all) = (Pages::of(self, self.method(group, LIST_MANAGED_INSTANCES)), Vec::new());
        let failed = |failure: Failure| failure.during(format!("list the VMs of {group}"));
        while let Some(page) = pages.next_reply().await.map_err(failed)? {
            all.extend(InstancesPage::from_json(&page).managed_instances);
        }
        // This list has no envelope, so any other JSON object would pass for an empty one.
        if all.is_empty() && size > 0 {
            return Err(failed(Failure::new(ErrorKind::Stale, "the list is empty, though the group is not")));
        }
        Ok(all)
    }
}

impl Writer<'_> {
    /// A smaller `size` would let the group choose which VMs go.
    pub async fn resize(&self, group: &Id, size: usize) -> Result<(), Error> {
        let request = self.compute.method(group, "resize").with_query("size", &size.to_string());
        self.write(group, &request).await.map_err(|failure| failure.during(format!("grow {group} to {size} VMs")))
    }

    /// It also lowers the group's size. The VMs go some time after this returns.
    pub async fn delete_instances(&self, group: &Id, vms: &[Id]) -> Result<(), Error> {
        for batch in vms.chunks(VMS_PER_CALL) {
            let instances = batch.iter().map(Link::from).collect();
            let body = DeleteRequest { instances, skip_instances_on_validation_error: true }.into();
            let written = self.write(group, &self.compute.method(group, "deleteInstances").with_body(&body)).await;
            written.map_err(|failure| failure.during(format!("delete VMs of {group}")))?;
        }
        Ok(())
    }

    /// Gives the VMs that the group creates from now on this bootstrap data. It writes only if they would get another.
    pub async fn set_bootstrap_data(&self, group: &Id, data: &[u8]) -> Result<(), Error> {
        let (collection, url) = (group.kind.collection(), self.compute.url(&group.segments()));
        let mut config = AllInstancesConfig::with_bootstrap_data(data);
        let secrets: Vec<String> = config.properties.metadata.values().cloned().collect();
        let set = async {
            let mut masked = url.clone();
            masked.query_pairs_mut().append_pair("fields", "allInstancesConfig,fingerprint,name");
            let found = self.compute.fetch_url(collection, masked).await?;
            let found = found.ok_or_else(|| Failure::new(ErrorKind::Stale, "it has vanished"))?;
            let ManagedGroup { all_instances_config: current, fingerprint, .. } = ManagedGroup::from_json(&found);
            let (wanted, current) = (&mut config.properties.metadata, current.properties.metadata);
            // A patch keeps the keys that it does not name.
            if current.contains_key(Instance::ENCODING_KEY) {
                wanted.entry(Instance::ENCODING_KEY.to_owned()).or_default();
            }
            if wanted.iter().all(|(key, value)| current.get(key) == Some(value)) {
                return Ok(());
            }
            let body =
                Value::from(ManagedGroup { all_instances_config: config, fingerprint, ..ManagedGroup::default() });
            self.write(group, &Request::new(Method::PATCH, collection, "patch", url).with_body(&body)).await
        };
        set.await.map_err(|failure: Failure| {
            failure.without(secrets.iter().map(String::as_str)).during(format!("set the bootstrap data of {group}"))
        })
    }
}
