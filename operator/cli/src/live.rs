//! Reading objects from the API server.

use std::fmt::Debug;

use anyhow::{Context as _, Result, anyhow, bail};
use clap::Args;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::{DeserializeGuard, NamespaceResourceScope};
use kube::{Api, Client, Resource, ResourceExt};
use plimsoll_cloud::{Problem, Reason};
use plimsoll_controller::capi;
use plimsoll_controller::google::Access;
use plimsoll_controller::service::object::ServiceObject;
use plimsoll_crds::{GCPCluster, GCPMachinePool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::controller_flags::{ControllerFlags, HEADING};
use super::google_flags::{GOOGLE_HEADING, GoogleFlags};
use super::kubectl::{KubeFlags, is_object_name, namespace};
use super::target::{Kind, Query, Target};

pub const PAGE_SIZE: u32 = 500;

/// The flags that both commands have.
#[derive(Debug, Args)]
pub struct LiveFlags {
    #[command(flatten, next_help_heading = "Kubernetes")]
    pub kube: KubeFlags,
    /// Take the objects of all namespaces
    #[arg(long, short = 'A', conflicts_with_all = ["namespace", "object"], help_heading = "Kubernetes")]
    pub all_namespaces: bool,
    /// Use your own Google credentials, even for a cluster that has a credentialsRef
    #[arg(long, help_heading = GOOGLE_HEADING)]
    pub own_credentials: bool,
    #[command(flatten)]
    google: GoogleFlags,
    #[command(flatten)]
    pub controller: ControllerFlags,
    /// The --namespace of a controller on Azure, if it has one
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true, help_heading = HEADING)]
    #[arg(value_parser = |text: &str| if text.is_empty() { Ok(String::new()) } else { namespace(text) })]
    pub controller_namespace: String,
}

pub struct Live<'a> {
    pub client: Client,
    pub flags: &'a LiveFlags,
}

impl<'a> Live<'a> {
    pub async fn connect(flags: &'a LiveFlags) -> Result<Self> {
        Ok(Self { client: flags.kube.connect().await?, flags })
    }

    /// The operator's own gate, so an object can no more steer a token here than there.
    pub fn access(&self) -> Result<Access> {
        self.flags.google.access(&self.client)
    }

    pub async fn get(&self, target: &Target) -> Result<Option<Value>> {
        let Some(api) = self.api(target.kind, &target.namespace).await?.filter(|_| is_object_name(&target.name)) else {
            return Ok(None);
        };
        match api.get(&target.name).await {
            Ok(object) => Ok(Some(json!(object))),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(plain(error).context(format!("cannot read {target}"))),
        }
    }

    /// None if the server does not have the kind.
    pub async fn api(&self, kind: Kind, namespace: &str) -> Result<Option<Api<DynamicObject>>> {
        let resource = match kind.resource() {
            Some(resource) => Some(resource),
            None => self.core_resource("Cluster").await?,
        };
        Ok(resource.map(|resource| Api::namespaced_with(self.client.clone(), namespace, &resource)))
    }

    /// One of Cluster API's own kinds, in the version that the server prefers.
    pub async fn core_resource(&self, kind: &str) -> Result<Option<ApiResource>> {
        let groups = self.client.list_api_groups().await.map_err(plain).context("cannot reach the API server")?.groups;
        let version = groups.into_iter().find(|group| group.name == capi::GROUP).and_then(|g| g.preferred_version);
        Ok(version.map(|v| ApiResource::from_gvk(&GroupVersionKind::gvk(capi::GROUP, &v.version, kind))))
    }

    /// The object that a query means. A Cluster stands for its GCPCluster.
    pub async fn find(&self, query: &Query) -> Result<Target> {
        let (namespace, mut refusal) = (self.client.default_namespace(), None);
        for kind in query.kinds() {
            let target = Target { kind, namespace: namespace.to_owned(), name: query.name.clone() };
            match self.get(&target).await {
                Ok(Some(cluster)) if kind == Kind::Cluster => {
                    return target.infrastructure(&cluster).with_context(|| format!("{target} has no GCPCluster"));
                }
                Ok(Some(_)) => return Ok(target),
                Ok(None) => {}
                // Someone who may read only Services is refused the other kinds.
                Err(error) if error.is::<Forbidden>() => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Err(refusal.unwrap_or_else(|| anyhow!("found no {query} in the namespace {namespace}")))
    }

    /// The GCPClusters, the GCPMachinePools, and the Services that the controller has taken on.
    pub async fn all(&self) -> Result<Vec<Target>> {
        let mut targets = self.all_of::<GCPCluster>(Kind::GCPCluster, |_| true).await?;
        targets.extend(unless_forbidden(self.all_of::<GCPMachinePool>(Kind::GCPMachinePool, |_| true).await)?);
        targets.extend(self.all_of::<ServiceObject>(Kind::Service, is_claimed).await?);
        if targets.is_empty() && self.flags.all_namespaces {
            bail!("no namespace has a GCPCluster or a Service of ours");
        }
        if targets.is_empty() {
            let namespace = self.client.default_namespace();
            bail!(
                "the namespace {namespace} has no GCPCluster and no Service of ours; name an object, or use -n or -f"
            );
        }
        Ok(targets)
    }

    async fn all_of<K>(&self, kind: Kind, is_wanted: fn(&K) -> bool) -> Result<Vec<Target>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
    {
        let client = self.client.clone();
        let api = if self.flags.all_namespaces { Api::all(client) } else { Api::default_namespaced(client) };
        let target =
            |object: &K| Target { kind, namespace: object.namespace().unwrap_or_default(), name: object.name_any() };
        Ok(list::<K>(&api, "").await?.iter().filter(|object| is_wanted(object)).map(target).collect())
    }
}

/// A role that was written before there were pools has no rule for them, and its user has none.
pub fn unless_forbidden<T>(pools: Result<Vec<T>>) -> Result<Vec<T>> {
    pools.or_else(|error| if error.is::<Forbidden>() { Ok(Vec::new()) } else { Err(error) })
}

/// The objects that have the `labels` and decode. A kind that the server lacks has none.
pub async fn list<K>(api: &Api<DeserializeGuard<K>>, labels: &str) -> Result<Vec<K>>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let (mut all, mut params) = (Vec::new(), ListParams::default().labels(labels).limit(PAGE_SIZE));
    loop {
        let page = match api.list(&params).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(all),
            page => page.map_err(plain).with_context(|| format!("cannot list {}", api.resource_url()))?,
        };
        all.extend(page.items.into_iter().filter_map(|object| object.0.ok()));
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params.continue_token = Some(token),
            None => return Ok(all),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Forbidden(String);

/// The client's errors repeat their causes, and print the server's reply as a struct.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 403 => Forbidden(status.message).into(),
        kube::Error::Api(status) => anyhow!(status.message),
        other => anyhow!("no answer from the API server: {}", anyhow::Error::new(other).root_cause()),
    }
}

/// A problem's advice is worded for the operator, whose part this command plays.
pub fn explain(Problem { reason, message }: Problem) -> anyhow::Error {
    let hint = match reason {
        Reason::NotAllowed => "\nThis command has the same flag. Pass it only if you trust the object.",
        Reason::SecretUnreadable => "\nTo use your own Google credentials instead, pass --own-credentials.",
        Reason::CredentialsInvalid | Reason::CredentialsNotFound => {
            "\nWithout a credentialsRef, or with --own-credentials, this command uses GOOGLE_APPLICATION_CREDENTIALS or \
             your login from `gcloud auth application-default login`."
        }
        _ => "",
    };
    anyhow!("{}: {message}{hint}", <&str>::from(reason))
}

/// Whether the controller of either cloud has taken the Service on.
pub fn is_claimed(service: &ServiceObject) -> bool {
    service.is_claimed() || service.finalizers().iter().any(|held| held == plimsoll_azure::service::FINALIZER)
}
