//! A request to Resource Manager, and its reply.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName, Method};
use serde_json::Value;
use url::Url;

/// The window of the longest limit. A longer `Retry-After` is not believed.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(5);

pub(super) struct Request<'a> {
    /// Such as `loadBalancers.get`.
    pub name: String,
    pub method: Method,
    pub url: Url,
    pub condition: Option<(HeaderName, &'a str)>,
    pub body: Option<&'a Value>,
}

impl Request<'_> {
    pub fn get(name: String, url: Url) -> Self {
        Self { name, method: Method::GET, url, condition: None, body: None }
    }
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.header(RETRY_AFTER.as_str())?.trim().parse().ok().filter(|seconds| *seconds > 0)?;
        Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
    }
}
