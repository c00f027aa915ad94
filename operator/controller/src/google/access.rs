//! Gives an object a Compute client, with no more power than its namespace is trusted with.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use plimsoll_cloud::{Problem, Reason};
use plimsoll_crds::{GCPCluster, GCPClusterSpec, SecretReference, ServiceEndpoints};
use plimsoll_gcp::auth::{AllowedHost, DefaultIdentity, Identity, Keyring, Trust};
use plimsoll_gcp::cluster::Location;
use plimsoll_gcp::compute::{Compute, Endpoints, Error, Transport};
use serde::{Deserialize, Serialize};

use super::options::{CloudOptions, TrustOptions};
use crate::kubernetes::Trigger;
use crate::kubernetes::throttle::throttled;
use crate::manager::{COMMAND_CALL_TIMEOUT, Manager};
use crate::metrics::Metrics;
use crate::reconciler::PassError;

pub const CREDENTIALS_KEY: &str = "credentials";
const BOOTSTRAP_KEY: &str = "value";

/// The part of a GCPCluster that says how to reach the cloud.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials_ref: Option<SecretReference>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    service_endpoints: Option<ServiceEndpoints>,
}

impl Connection {
    pub fn of(spec: &GCPClusterSpec) -> Self {
        Self { credentials_ref: spec.credentials_ref.clone(), service_endpoints: spec.service_endpoints.clone() }
    }
}

pub struct Access {
    client: Option<Client>,
    transport: Arc<Transport>,
    keyring: Keyring,
    trust: Trust,
    endpoints: Endpoints,
    shared_namespaces: Vec<String>,
    default_identity_namespaces: Vec<String>,
}

impl Access {
    pub fn new(manager: &Manager, options: CloudOptions, trust: TrustOptions) -> anyhow::Result<Self> {
        let access = Self::build(manager.metrics.clone(), manager.options.call_timeout, options, trust)?;
        Ok(Self { client: Some(manager.client.clone()), ..access })
    }

    /// For a command that has no API server.
    pub fn without_secrets(options: CloudOptions, trust: TrustOptions) -> anyhow::Result<Self> {
        Self::build(Arc::default(), COMMAND_CALL_TIMEOUT, options, trust)
    }

    fn build(
        metrics: Arc<Metrics>,
        timeout: Duration,
        options: CloudOptions,
        trust: TrustOptions,
    ) -> anyhow::Result<Self> {
        let variable = std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty());
        let default_identity = match (options.optional_credentials_file, variable) {
            (Some(path), _) => DefaultIdentity::OptionalFile(path),
            (None, Some(path)) => DefaultIdentity::File(path.into()),
            (None, None) => DefaultIdentity::Discover,
        };
        let endpoints = Endpoints {
            compute: options.compute_endpoint,
            resource_manager: options.resource_manager_endpoint,
            dns: options.dns_endpoint,
        };
        let mut hosts = trust.allow_host;
        hosts.extend([&endpoints.compute, &endpoints.resource_manager].into_iter().filter_map(AllowedHost::of));
        let transport = Transport::new(metrics, timeout);
        Ok(Self {
            client: None,
            transport: Arc::new(transport.context("cannot set up TLS; install CA certificates")?),
            keyring: Keyring::new(default_identity),
            trust: Trust { hosts, files: trust.allow_credentials_file },
            endpoints,
            shared_namespaces: trust.allow_credentials_namespace,
            default_identity_namespaces: trust.default_identity_namespace,
        })
    }

    /// A client for an object in `namespace`. Credentials are read each time, so rotating them needs no restart.
    pub async fn compute(&self, namespace: &str, connection: &Connection, project: &str) -> Result<Compute, Problem> {
        let mut endpoints = self.endpoints.clone();
        let overrides = connection.service_endpoints.clone().unwrap_or_default();
        if let Some(url) = &overrides.compute {
            endpoints.compute = self.trust.url("spec.serviceEndpoints.compute", url)?;
        }
        if let Some(url) = &overrides.resource_manager {
            endpoints.resource_manager = self.trust.url("spec.serviceEndpoints.resourceManager", url)?;
        }
        let identity = match &connection.credentials_ref {
            Some(reference) => self.tenant_identity(namespace, reference).await?,
            None => self.own_identity(namespace).await?,
        };
        Ok(Compute::new(self.transport.clone(), identity, endpoints, project))
    }

    /// A client with the cluster's credentials, for a `location` that has legal names.
    pub async fn for_cluster(&self, cluster: &GCPCluster, location: &Location) -> Result<Compute, Problem> {
        location.check()?;
        self.compute(&cluster.namespace().unwrap_or_default(), &Connection::of(&cluster.spec), &location.project).await
    }

    /// `field` is where the user has named the Secret.
    pub async fn bootstrap_data(&self, namespace: &str, secret: &str, field: &str) -> Result<Vec<u8>, Problem> {
        let missing =
            |fault| Problem::new(Reason::BootstrapDataNotFound, format!("The bootstrap {fault}, or correct {field}."));
        self.secret_value(namespace, secret, BOOTSTRAP_KEY, missing).await
    }

    /// Whether a `credentialsRef` in `own_namespace` may name this Secret.
    pub fn may_name_secret(&self, own_namespace: &str, namespace: &str, name: &str) -> bool {
        self.reaches(own_namespace, namespace) && is_object_name(namespace) && is_object_name(name)
    }

    fn reaches(&self, own_namespace: &str, namespace: &str) -> bool {
        namespace == own_namespace || lists(&self.shared_namespaces, namespace)
    }

    async fn own_identity(&self, namespace: &str) -> Result<Identity, Problem> {
        if self.default_identity_namespaces.is_empty() || lists(&self.default_identity_namespaces, namespace) {
            return self.keyring.own().await;
        }
        Err(Problem::new(
            Reason::NotAllowed,
            format!(
                "Namespace {namespace} may not use the operator's own identity. Set spec.credentialsRef, or start the \
                 operator with --default-identity-namespace={namespace}."
            ),
        ))
    }

    async fn tenant_identity(&self, own_namespace: &str, reference: &SecretReference) -> Result<Identity, Problem> {
        let namespace = if reference.namespace.is_empty() { own_namespace } else { &reference.namespace };
        if !self.reaches(own_namespace, namespace) {
            return Err(Problem::new(
                Reason::NotAllowed,
                format!(
                    "spec.credentialsRef names the namespace {namespace:?}. Put the Secret in {own_namespace}, or start \
                     the operator with --allow-credentials-namespace for that namespace."
                ),
            ));
        }
        let name = &reference.name;
        let missing = |fault| {
            Problem::new(
                Reason::CredentialsNotFound,
                format!("The credentials {fault}, or correct spec.credentialsRef."),
            )
        };
        let json = self.secret_value(namespace, name, CREDENTIALS_KEY, missing).await?;
        self.keyring.of_secret(&format!("Key {CREDENTIALS_KEY} of Secret {namespace}/{name}"), &json, &self.trust)
    }

    /// One value of a Secret. `missing` gets the fault and its fix, as a phrase that starts with "Secret".
    async fn secret_value(
        &self,
        namespace: &str,
        name: &str,
        key: &str,
        missing: impl Fn(String) -> Problem,
    ) -> Result<Vec<u8>, Problem> {
        // The client puts names into the URL as they are, where a slash would lead to another namespace.
        if !is_object_name(namespace) || !is_object_name(name) {
            return Err(missing(format!(
                "Secret {namespace:?}/{name:?} has an impossible name. Name an existing Secret"
            )));
        }
        let no_server = || missing(format!("Secret {namespace}/{name} needs an API server. Name a kubeconfig"));
        let client = self.client.clone().ok_or_else(no_server)?;
        match throttled(Api::<Secret>::namespaced(client, namespace).get_opt(name)).await {
            Ok(Some(secret)) => (secret.data.and_then(|mut data| data.remove(key)).map(|bytes| bytes.0))
                .ok_or_else(|| missing(format!("Secret {namespace}/{name} has no key {key:?}. Add that key"))),
            Ok(None) => Err(missing(format!("Secret {namespace}/{name} does not exist. Create it"))),
            Err(error) => Err(Problem::new(
                Reason::SecretUnreadable,
                format!("The API server did not hand out Secret {namespace}/{name}: {error}. It will be tried again."),
            )),
        }
    }
}

/// The client for a pass's reads, which are shared as far as its trigger allows.
pub fn reader(compute: &Compute, trigger: Trigger) -> Compute {
    match trigger {
        Trigger::Change => compute.verifying_lists(),
        Trigger::Related | Trigger::Resync(_) => compute.as_of(trigger.resync()),
    }
}

impl From<Error> for PassError {
    fn from(error: Error) -> Self {
        Self::Problem(error.into())
    }
}

fn lists(namespaces: &[String], namespace: &str) -> bool {
    namespaces.iter().any(|listed| listed == "*" || listed == namespace)
}

fn is_object_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secrets_name_cannot_steer_the_request() {
        assert!(is_object_name("gcp.key-1"));
        for name in ["", "..", "a/../../other/secrets/b", "a?watch=true", "a%2Fb", "a b"] {
            assert!(!is_object_name(name), "{name}");
        }
    }
}
