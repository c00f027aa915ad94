//! Access tokens, from `azure_identity` over a transport of ours.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use azure_core::cloud::CloudConfiguration;
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, Body, ClientMethodOptions, ClientOptions, HttpClient, Method, Request, RetryOptions, Transport,
};
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
};
use plimsoll_cloud::causes;
use tokio::sync::Mutex;
use url::Url;

use super::endpoints::Endpoints;
use super::error::Error;
use crate::config::{Identity, read_small_file};
use crate::{Config, Reason};

const DEADLINE: Duration = Duration::from_secs(30);

pub struct Tokens {
    config: Config,
    http: reqwest::Client,
    metadata: FixedHost,
    /// It keeps its token until shortly before that expires.
    credential: Mutex<Option<Arc<dyn TokenCredential>>>,
}

impl Tokens {
    /// `direct` must use no proxy, since only the machine itself can reach its metadata service.
    pub fn new(config: Config, http: reqwest::Client, direct: reqwest::Client, metadata: Url) -> Self {
        Self { config, http, metadata: FixedHost { http: direct, base: metadata }, credential: Mutex::default() }
    }

    pub async fn get(&self, endpoints: &Endpoints) -> Result<Secret, Error> {
        let credential = {
            let mut slot = self.credential.lock().await;
            let credential = slot.take().map_or_else(|| self.credential(endpoints), Ok).map_err(|e| refusal(&e))?;
            slot.insert(credential).clone()
        };
        match tokio::time::timeout(DEADLINE, credential.get_token(&[&endpoints.scope], None)).await {
            Ok(Ok(token)) => Ok(token.token),
            Ok(Err(error)) => {
                self.forget().await;
                Err(refusal(&error))
            }
            Err(_) => Err(Error::unavailable("no token came in time")),
        }
    }

    /// Drops the token, and the credential that it came from.
    pub async fn forget(&self) {
        *self.credential.lock().await = None;
    }

    /// The file is read again, so that a new secret needs no restart.
    fn credential(&self, endpoints: &Endpoints) -> azure_core::Result<Arc<dyn TokenCredential>> {
        let latest = Config::load(&self.config.path, &self.config.site.cluster_name);
        let login = FixedHost { http: self.http.clone(), base: endpoints.login.clone() };
        Ok(match latest.map_or_else(|_| self.config.identity.clone(), |config| config.identity) {
            Identity::Secret { tenant, client, secret } => {
                let options = ClientSecretCredentialOptions { client_options: login.into_options() };
                ClientSecretCredential::new(&tenant, client, secret, Some(options))?
            }
            Identity::Workload { tenant, client, token_file } => {
                let options = ClientAssertionCredentialOptions { client_options: login.into_options() };
                ClientAssertionCredential::new(tenant, client, TokenFile(token_file), Some(options))?
            }
            Identity::Managed(id) => {
                let is_path = |id: &str| id.to_lowercase().contains("/subscriptions/");
                let user_assigned_id = id
                    .map(|id| if is_path(&id) { UserAssignedId::ResourceId(id) } else { UserAssignedId::ClientId(id) });
                let client_options = self.metadata.clone().into_options();
                ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                    user_assigned_id,
                    client_options,
                }))?
            }
        })
    }
}

fn refusal(error: &azure_core::Error) -> Error {
    let chain = || std::iter::successors(Some(error), |error| error.downcast_ref::<azure_core::Error>());
    let is_outage = chain().any(|error| match error.kind() {
        ErrorKind::HttpResponse { status, .. } => matches!(u16::from(*status), 408 | 429 | 500..),
        kind => matches!(kind, ErrorKind::Connection | ErrorKind::Io),
    });
    let reason = if is_outage { Reason::CloudUnavailable } else { Reason::CredentialsInvalid };
    // Further lines hold links and trace ids, which would make each repeat look like news.
    let said = chain().last().unwrap_or(error).to_string();
    Error::new(reason, format!("no token was granted: {}", said.trim().lines().next().unwrap_or_default()))
}

/// Read for each token, since the kubelet replaces it.
#[derive(Debug)]
struct TokenFile(PathBuf);

#[async_trait::async_trait]
impl ClientAssertion for TokenFile {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        let token = read_small_file(&self.0).map_err(|error| {
            azure_core::Error::with_message(ErrorKind::Credential, format!("cannot read {}: {error}", self.0.display()))
        })?;
        Ok(String::from_utf8_lossy(&token).trim().to_owned())
    }
}

/// Sends every request to `base`, whatever host it names. The library has the metadata address built in.
#[derive(Clone, Debug)]
struct FixedHost {
    http: reqwest::Client,
    base: Url,
}

impl FixedHost {
    fn into_options(self) -> ClientOptions {
        ClientOptions {
            transport: Some(Transport::new(Arc::new(self))),
            retry: RetryOptions::none(),
            // Naming a cloud keeps the library from looking for one in the environment.
            cloud: Some(Arc::new(CloudConfiguration::AzurePublic)),
            ..ClientOptions::default()
        }
    }
}

#[async_trait::async_trait]
impl HttpClient for FixedHost {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path().trim_end_matches('/'), request.url().path()));
        url.set_query(request.url().query());
        let mut builder = match (request.method(), request.body()) {
            (Method::Post, Body::Bytes(form)) => self.http.post(url).body(form.clone()),
            _ => self.http.get(url),
        };
        for (name, value) in request.headers().iter() {
            builder = builder.header(name.as_str(), value.as_str());
        }
        let reply = async {
            let response = builder.send().await?;
            Ok::<_, reqwest::Error>((response.status().as_u16(), response.bytes().await?))
        };
        let failed = |error: reqwest::Error| azure_core::Error::with_message(ErrorKind::Io, causes(&error));
        let (status, body) = reply.await.map_err(failed)?;
        Ok(AsyncRawResponse::from_bytes(status.into(), Headers::new(), with_expiry_as_text(&body)))
    }
}

/// The library reads a managed identity's expiry only from a string.
fn with_expiry_as_text(body: &[u8]) -> Vec<u8> {
    match serde_json::from_slice::<serde_json::Value>(body) {
        Ok(mut token) if token["expires_on"].is_number() => {
            token["expires_on"] = token["expires_on"].to_string().into();
            token.to_string().into_bytes()
        }
        _ => body.to_vec(),
    }
}
