//! A test's emulator, seen as another user of the project sees it.
//!
//! A path is relative to the test's project, as in `global/networks/demo`, unless it starts with `projects/`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use cloudsim::{Cloudsim, Config};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{eventually, has, text};

pub const PROJECT: &str = "demo-project";
pub const REGION: &str = "us-central1";

const LINK_PREFIX: &str = "https://www.googleapis.com/compute/v1/";
/// The bearer token, and the identity, of the test's own calls.
const TESTER: &str = "sandbox";

/// The link that Google gives the resource at `path`.
pub fn link(path: &str) -> String {
    format!("{LINK_PREFIX}{}", absolute(path))
}

pub(crate) fn absolute(path: &str) -> String {
    let path = path.strip_prefix(LINK_PREFIX).unwrap_or(path);
    if path.starts_with("projects/") { path.to_owned() } else { format!("projects/{PROJECT}/{path}") }
}

/// One API call from the emulator's log.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Call {
    pub method: String,
    pub path: String,
    /// As decided on arrival, even if the reply is held back.
    pub status: u16,
    pub query: BTreeMap<String, Value>,
    pub body: Value,
    pub identity: Option<String>,
    pub write: bool,
    /// Whether it asked for a compressed answer in the way that Google wants.
    #[serde(default)]
    pub gzip: bool,
    /// The method's id, such as `compute.networks.insert`.
    #[serde(rename = "call")]
    pub id: Option<String>,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {}", self.method, self.path, self.status)?;
        if self.body.is_null() { Ok(()) } else { write!(f, " {}", self.body) }
    }
}

pub struct Cloud {
    pub emulator: Cloudsim,
    pub(crate) http: reqwest::Client,
    /// The part of the emulator's log that has been read. The log only grows.
    log: Mutex<Vec<Call>>,
}

/// The Compute API.
impl Cloud {
    pub(crate) async fn start(config: Config) -> Result<Self> {
        Ok(Self {
            emulator: Cloudsim::start(config).await?,
            http: plimsoll_sandbox::loopback_client()?,
            log: Mutex::default(),
        })
    }

    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.send(Method::GET, &format!("compute/v1/{}", absolute(path)), None).await? {
            (StatusCode::OK, resource) => Ok(Some(resource)),
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (status, body) => bail!("GET {path}: {status} {body}"),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.find(path).await?.with_context(|| format!("{path} does not exist"))
    }

    /// Checks that the resource [`has`] `expected` now, and returns it.
    pub async fn expect(&self, path: &str, expected: Value) -> Result<Value> {
        let resource = self.get(path).await?;
        has(&resource, &expected).with_context(|| format!("{path} is wrong"))?;
        Ok(resource)
    }

    /// Waits until the resource [`has`] `expected`, and returns it.
    pub async fn comes_to_have(&self, path: &str, expected: Value) -> Result<Value> {
        eventually(&format!("{path} to have {expected}"), async || self.expect(path, expected.clone()).await).await
    }

    pub async fn gone(&self, path: &str) -> Result<()> {
        eventually(&format!("{path} to go"), async || {
            ensure!(self.find(path).await?.is_none(), "it still exists");
            Ok(())
        })
        .await
    }

    /// Inserts into a collection or calls a method such as `setLabels`. Like every write, it waits for the operation.
    pub async fn post(&self, path: &str, body: Value) -> Result<()> {
        self.write(Method::POST, path, Some(body)).await
    }

    /// Merges `fields` into a resource, adding its fingerprint if it has one.
    pub async fn patch(&self, path: &str, mut fields: Value) -> Result<()> {
        if let Some(fingerprint) = self.get(path).await?.get("fingerprint") {
            fields["fingerprint"] = fingerprint.clone();
        }
        self.write(Method::PATCH, path, Some(fields)).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.write(Method::DELETE, path, None).await
    }

    async fn write(&self, method: Method, path: &str, body: Option<Value>) -> Result<()> {
        let started = self.call(method.clone(), &format!("compute/v1/{}", absolute(path)), body).await?;
        let finished = eventually(&format!("{method} {path}"), async || {
            self.expect(text(&started["selfLink"]), json!({"status": "DONE"})).await
        })
        .await?;
        has(&finished, &json!({"error": null})).with_context(|| format!("{method} {path} failed"))
    }

    /// Calls any route of the emulator, such as `sim/quotas`. An answer other than success is an error.
    pub async fn call(&self, method: Method, route: &str, body: Option<Value>) -> Result<Value> {
        let (status, answer) = self.send(method.clone(), route, body).await?;
        ensure!(status.is_success(), "{method} {route}: {status} {answer}");
        Ok(answer)
    }

    async fn send(&self, method: Method, route: &str, body: Option<Value>) -> Result<(StatusCode, Value)> {
        let mut request = self.http.request(method, format!("{}/{route}", self.emulator.url())).bearer_auth(TESTER);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let reply = request.send().await?;
        let (status, answer) = (reply.status(), reply.text().await?);
        Ok((status, serde_json::from_str(&answer).unwrap_or(Value::String(answer))))
    }
}

/// The emulator's control routes.
impl Cloud {
    /// Everything that a client has created, by path.
    pub async fn resources(&self) -> Result<BTreeMap<String, Value>> {
        let all: Vec<Value> = serde_json::from_value(self.call(Method::GET, "sim/resources", None).await?)?;
        let path = |link: &str| link.replace(LINK_PREFIX, "").replace(&absolute(""), "");
        Ok(all
            .into_iter()
            .map(|resource| (path(text(resource.get("selfLink").unwrap_or(&resource["id"]))), resource))
            .collect())
    }

    /// Checks that clients have created these resources and no others.
    pub async fn expect_only(&self, paths: &[impl AsRef<str>]) -> Result<()> {
        let (found, expected) = (self.resources().await?, paths.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let extra: Vec<_> = found.keys().filter(|path| !expected.contains(&path.as_str())).collect();
        let missing: Vec<_> = expected.iter().filter(|path| !found.contains_key(**path)).collect();
        ensure!(extra.is_empty() && missing.is_empty(), "the cloud should not have {extra:#?} and lacks {missing:#?}");
        Ok(())
    }

    pub async fn running_operations(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.call(Method::GET, "sim/operations", None).await?)?)
    }

    pub(crate) async fn expect_no_operation(&self) -> Result<()> {
        has(&self.running_operations().await?.into(), &json!([])).context("operations still run")
    }

    /// Checks that nothing exists, and that no running operation could change that.
    pub async fn expect_empty(&self) -> Result<()> {
        self.expect_no_operation().await?;
        self.expect_only(&[""; 0]).await
    }

    /// Every call but the test's own.
    pub async fn calls(&self) -> Result<Vec<Call>> {
        self.calls_where(|_| true).await
    }

    /// The operator's writes so far, refused ones included.
    pub async fn writes(&self) -> Result<Vec<Call>> {
        self.calls_where(|call| call.write).await
    }

    async fn calls_where(&self, wanted: fn(&Call) -> bool) -> Result<Vec<Call>> {
        let since = self.log().len();
        let new = self.call(Method::GET, &format!("sim/requests?since={since}"), None).await?;
        let new: Vec<Call> = serde_json::from_value(new)?;
        let mut log = self.log();
        // Another task may have read some of them meanwhile.
        let known = log.len() - since;
        log.extend(new.into_iter().skip(known));
        Ok(log.iter().filter(|call| call.identity.as_deref() != Some(TESTER) && wanted(call)).cloned().collect())
    }

    fn log(&self) -> MutexGuard<'_, Vec<Call>> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks that the operator has sent no write but its first `count`.
    pub async fn expect_no_writes_after(&self, count: usize) -> Result<()> {
        let writes: Vec<_> = self.writes().await?.iter().skip(count).map(Call::to_string).collect();
        ensure!(writes.is_empty(), "the operator wrote to the cloud:\n{}", writes.join("\n"));
        Ok(())
    }

    /// Posts to a control route, such as `quotas`.
    pub async fn control(&self, route: &str, body: Value) -> Result<Value> {
        self.call(Method::POST, &format!("sim/{route}"), Some(body)).await
    }

    /// Injects a fault, as `docs/contributor/emulator.md` describes it.
    pub async fn fault(&self, fault: Value) -> Result<()> {
        self.control("faults", fault).await.map(drop)
    }

    /// Waits until every fault has affected a call.
    pub async fn faults_hit(&self) -> Result<()> {
        eventually("the faults to take effect", async || {
            let faults: Vec<Value> = serde_json::from_value(self.call(Method::GET, "sim/faults", None).await?)?;
            ensure!(!faults.is_empty() && faults.iter().all(|fault| fault["hits"] != 0), "they are {faults:?}");
            Ok(())
        })
        .await
    }

    pub async fn clear_faults(&self) -> Result<()> {
        self.call(Method::DELETE, "sim/faults", None).await.map(drop)
    }

    /// The `index`th /24 (0 to 63) of this emulator's spare loopback range.
    pub fn range(&self, index: u8) -> String {
        format!("{}/24", self.address(index, 0))
    }

    /// An address in [`Self::range`].
    pub fn address(&self, index: u8, host: u8) -> String {
        let [a, b, c, _] = self.emulator.spare_range().network().octets();
        format!("{a}.{b}.{}.{host}", c + index)
    }
}
