//! Turns credential JSON into identities, and keeps them so that their tokens are reused.

use std::collections::HashMap;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use google_cloud_auth::build_errors::Error as BuildError;
use google_cloud_auth::credentials::{
    Builder, CacheableResource, Credentials, external_account, impersonated, mds, service_account, user_account,
};
use http::{Extensions, HeaderMap};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Trust, account, refusal};
use crate::error::{ErrorKind, Failure};
use crate::shared_reads::SharedReads;
use crate::{Problem, Reason};

const FORGET_AFTER: Duration = Duration::from_hours(1);
const TOKEN_DEADLINE: Duration = Duration::from_secs(30);

/// Where the operator's own identity comes from.
#[derive(Clone, Debug)]
pub enum DefaultIdentity {
    /// This file, which must exist. If it is empty, the metadata server.
    File(PathBuf),
    /// This file if it exists and is not empty, otherwise the metadata server.
    OptionalFile(PathBuf),
    /// gcloud's application default login, otherwise the metadata server.
    Discover,
}

type Built = Result<Credentials, BuildError>;

#[derive(Clone)]
pub struct Identity {
    credentials: Credentials,
    /// The library cannot be told to drop a token, so the passes under way get a new one from new credentials.
    successor: Arc<OnceLock<Option<Credentials>>>,
    build: Arc<dyn Fn() -> Built + Send + Sync>,
    /// The library stops refreshing for good after a permanent error, so a failed identity has to be built again.
    spent: Arc<AtomicBool>,
    pub(crate) reads: Arc<SharedReads>,
    /// The account and where its credentials are, as a phrase to follow "as".
    pub(crate) description: Arc<str>,
}

impl Identity {
    fn new(build: impl Fn() -> Built + Send + Sync + 'static) -> Result<Self, BuildError> {
        Ok(Self {
            credentials: build()?,
            successor: Arc::default(),
            build: Arc::new(build),
            spent: Arc::default(),
            reads: Arc::default(),
            description: Arc::default(),
        })
    }

    /// One key may be in several places, so this is not part of what the keyring remembers.
    fn described_as(self, description: &str) -> Self {
        Self { description: description.into(), ..self }
    }

    pub(crate) async fn headers(&self, deadline: Duration) -> Result<HeaderMap, Failure> {
        let credentials = self.successor.get().and_then(Option::as_ref).unwrap_or(&self.credentials);
        let (kind, cause) =
            match tokio::time::timeout(deadline.min(TOKEN_DEADLINE), credentials.headers(Extensions::new())).await {
                Ok(Ok(CacheableResource::New { data, .. })) => return Ok(data),
                Ok(Ok(CacheableResource::NotModified)) | Err(_) => (ErrorKind::Unavailable, "no answer".to_owned()),
                Ok(Err(error)) if error.is_transient() => (ErrorKind::Unavailable, refusal::explain(&error)),
                Ok(Err(error)) => (ErrorKind::Unauthenticated, refusal::explain(&error)),
            };
        self.spend();
        Err(Failure::new(kind, &format!("the credentials yield no token: {cause}")))
    }

    pub(crate) fn spend(&self) {
        self.spent.store(true, Ordering::Relaxed);
        self.successor.get_or_init(|| (self.build)().ok());
    }
}

pub struct Keyring {
    default: DefaultIdentity,
    /// By the hash of their JSON, so that a rotated key takes effect as soon as it is read.
    identities: Mutex<HashMap<Vec<u8>, (Identity, Instant)>>,
}

impl Keyring {
    pub fn new(default: DefaultIdentity) -> Self {
        Self { default, identities: Mutex::default() }
    }

    /// The identity in a Secret's JSON. `origin` says where that came from.
    pub fn of_secret(&self, origin: &str, json: &[u8], trust: &Trust) -> Result<Identity, Problem> {
        let parsed = parse(origin, json)?;
        trust.check_credentials(&parsed)?;
        self.read_from(origin, json, parsed)
    }

    /// The operator's own identity.
    pub async fn own(&self) -> Result<Identity, Problem> {
        let keyless = |build: fn() -> Built| {
            Identity::new(build).map_err(|_| {
                Problem::new(
                    Reason::CredentialsInvalid,
                    "The operator's default credentials are unusable. Replace them.",
                )
            })
        };
        let (path, read) = match &self.default {
            DefaultIdentity::Discover => {
                let identity = self.remembered(b"", || keyless(|| Builder::default().build()))?;
                return Ok(identity.described_as(
                    "the account of gcloud's application default login, or else of the metadata server",
                ));
            }
            DefaultIdentity::File(path) | DefaultIdentity::OptionalFile(path) => (path, tokio::fs::read(path).await),
        };
        let json = match (read, &self.default) {
            (Ok(json), _) => json,
            (Err(error), DefaultIdentity::OptionalFile(_)) if error.kind() == NotFound => Vec::new(),
            (Err(error), _) => return Err(unreadable(path, &error)),
        };
        if json.trim_ascii().is_empty() {
            let identity = self.remembered(b"", || keyless(|| mds::Builder::default().build()))?;
            return Ok(identity.described_as("the account that the metadata server gives the operator"));
        }
        let origin = format!("The operator's credentials file {}", path.display());
        self.read_from(&origin, &json, parse(&origin, &json)?)
    }

    /// `origin` is written to begin a sentence.
    fn read_from(&self, origin: &str, json: &[u8], parsed: Value) -> Result<Identity, Problem> {
        let (first, rest) = origin.split_at_checked(1).unwrap_or_default();
        let description = format!("{}, from {}{rest}", account::of(&parsed), first.to_lowercase());
        Ok(self.remembered(json, || build(origin, parsed))?.described_as(&description))
    }

    fn remembered(&self, json: &[u8], build: impl FnOnce() -> Result<Identity, Problem>) -> Result<Identity, Problem> {
        let mut identities = self.identities.lock();
        identities
            .retain(|_, (identity, used)| used.elapsed() < FORGET_AFTER && !identity.spent.load(Ordering::Relaxed));
        let key = digest(&SHA256, json).as_ref().to_vec();
        let identity = match identities.remove(&key) {
            Some((identity, _)) => identity,
            None => build()?,
        };
        identities.insert(key, (identity.clone(), Instant::now()));
        Ok(identity)
    }
}

fn parse(origin: &str, json: &[u8]) -> Result<Value, Problem> {
    // Editors on Windows put a byte-order mark first.
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    match serde_json::from_slice(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(malformed(origin, "is not a JSON object")),
        Err(error) => {
            Err(malformed(origin, &format!("is not JSON (line {}, column {})", error.line(), error.column())))
        }
    }
}

fn build(origin: &str, json: Value) -> Result<Identity, Problem> {
    let kind = json["type"].as_str().unwrap_or("service_account").to_owned();
    let (build, needs): (fn(Value) -> Built, _) = match kind.as_str() {
        "service_account" => (
            |json| service_account::Builder::new(json).build(),
            "client_email, private_key, private_key_id and project_id",
        ),
        "external_account" => (
            |json| external_account::Builder::new(json).build(),
            "audience, subject_token_type, token_url and credential_source",
        ),
        "impersonated_service_account" => (
            |json| impersonated::Builder::new(json).build(),
            "service_account_impersonation_url and source_credentials",
        ),
        "authorized_user" => {
            (|json| user_account::Builder::new(json).build(), "client_id, client_secret and refresh_token")
        }
        _ => {
            let known = "service_account, external_account, impersonated_service_account or authorized_user";
            return Err(malformed(origin, &format!("has a type other than {known}")));
        }
    };
    // The library's own message may quote a secret value.
    Identity::new(move || build(json.clone()))
        .map_err(|_| malformed(origin, &format!("is incomplete: type {kind} needs {needs}")))
}

fn malformed(origin: &str, fault: &str) -> Problem {
    Problem::new(Reason::CredentialsInvalid, format!("{origin} {fault}. Store the JSON file as Google issued it."))
}

fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    let message = format!(
        "The operator cannot read its credentials file {}: {error}. Restore it, or set spec.credentialsRef.",
        path.display()
    );
    Problem::new(Reason::CredentialsNotFound, message)
}
