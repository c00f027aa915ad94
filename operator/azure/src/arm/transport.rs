//! One HTTP call: its URL, token, deadline, retries and metrics.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::CONTENT_LENGTH;
use plimsoll_cloud::{Backoff, Meter, causes};
use tokio::sync::OnceCell;
use url::Url;

use super::endpoints::Endpoints;
use super::error::Error;
use super::message::{Reply, Request};
use super::rate_limiter::RateLimiter;
use super::throttled::{Limit, Throttled};
use super::token::Tokens;
use crate::config::Place;
use crate::{Config, Kind, Reason};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 3;
const ATTEMPTS_WHILE_THROTTLED: u32 = 8;
/// For the subscription's buckets, which gain several tokens a second. A pass does not sit out a longer wait.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// For retries and polls.
pub(super) const BACKOFF: Backoff = Backoff { first: Duration::from_millis(125), max: Duration::from_secs(4) };

pub struct Arm {
    http: reqwest::Client,
    place: Place,
    endpoints: OnceCell<Endpoints>,
    tokens: Tokens,
    reads: RateLimiter,
    writes: RateLimiter,
    deletes: RateLimiter,
    throttled: Throttled,
    pub(super) meter: Arc<dyn Meter>,
}

impl Arm {
    /// Calls nothing yet. `metadata` is the instance metadata service, which only a managed identity uses.
    pub fn new(
        config: &Config,
        metadata: Url,
        meter: Arc<dyn Meter>,
        deadline: Duration,
    ) -> Result<Self, reqwest::Error> {
        let builder = || {
            reqwest::Client::builder()
                .user_agent(concat!("plimsoll/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_DEADLINE)
                .timeout(deadline)
                .redirect(reqwest::redirect::Policy::none())
        };
        let http = builder().build()?;
        Ok(Self {
            tokens: Tokens::new(config.clone(), http.clone(), builder().no_proxy().build()?, metadata),
            http,
            place: config.place.clone(),
            endpoints: OnceCell::new(),
            reads: RateLimiter::new("x-ms-ratelimit-remaining-subscription-reads", 25),
            writes: RateLimiter::new("x-ms-ratelimit-remaining-subscription-writes", 10),
            deletes: RateLimiter::new("x-ms-ratelimit-remaining-subscription-deletes", 10),
            throttled: Throttled::default(),
            meter,
        })
    }

    async fn endpoints(&self) -> Result<&Endpoints, Error> {
        self.endpoints.get_or_try_init(|| Endpoints::of(&self.place, &self.http)).await
    }

    pub(super) async fn url(&self, kind: Kind, path: &str) -> Result<Url, Error> {
        let mut url = self.endpoints().await?.resource_manager.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').skip(1));
        }
        url.query_pairs_mut().append_pair("api-version", kind.api_version());
        Ok(url)
    }

    /// A URL from a reply. The token goes to no host but Resource Manager's.
    pub(super) async fn link(&self, link: &str) -> Result<Url, Error> {
        let origin = self.endpoints().await?.resource_manager.origin();
        let url = Url::parse(link).ok().filter(|url| url.origin() == origin);
        url.ok_or_else(|| Error::unavailable("the reply links to another host, which gets no token"))
    }

    /// Sends a request that is safe to repeat, again if it gets no usable answer.
    pub(super) async fn send(&self, request: &Request<'_>) -> Result<Reply, Error> {
        let limiter = match request.method {
            Method::GET => &self.reads,
            Method::DELETE => &self.deletes,
            _ => &self.writes,
        };
        let mut attempt = 0;
        loop {
            attempt += 1;
            self.throttled.check(request)?;
            let (error, asked) = match self.exchange(request, limiter).await {
                Ok(reply) if (200..300).contains(&reply.status) => return Ok(reply),
                Ok(reply) if reply.status == 401 && attempt == 1 => continue,
                Ok(reply) => (Error::from_reply(reply.status, &reply.body), reply.retry_after()),
                Err(error) => (error, None),
            };
            let wait = asked.unwrap_or_default() + BACKOFF.delay(attempt - 1);
            match error.reason {
                Reason::RateLimited => {
                    let (is_general, asked) = (error.throttles_the_subscription(), asked.unwrap_or(wait));
                    if !is_general || asked > LONGEST_PAUSE || attempt >= ATTEMPTS_WHILE_THROTTLED {
                        let general = is_general.then(|| Limit::Subscription(request.method.clone()));
                        self.throttled.add(general.unwrap_or_else(|| Limit::of_provider(request)), asked, &error);
                        return Err(error);
                    }
                    limiter.pause(asked);
                }
                Reason::CloudUnavailable if attempt < ATTEMPTS => {}
                _ => return Err(error),
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn exchange(&self, request: &Request<'_>, limiter: &RateLimiter) -> Result<Reply, Error> {
        let _turn = limiter.turn().await;
        let token = self.tokens.get(self.endpoints().await?).await?;
        let mut builder = self.http.request(request.method.clone(), request.url.clone()).bearer_auth(token.secret());
        if let Some((header, value)) = &request.condition {
            builder = builder.header(header, *value);
        }
        if let Some(body) = request.body {
            builder = builder.json(body);
        } else if request.method == Method::POST {
            builder = builder.header(CONTENT_LENGTH, 0);
        }
        let reply = async {
            let response = builder.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
            Ok::<_, reqwest::Error>(Reply { status, headers, body })
        };
        let reply = reply.await;
        self.meter.call(&request.name, reply.as_ref().ok().map(|reply| reply.status));
        let reply = reply.map_err(|error| Error::unavailable(causes(&error.without_url())))?;
        tracing::trace!(call = request.name, path = request.url.path(), status = reply.status);
        limiter.observe(&reply.headers);
        if reply.status == 401 {
            self.tokens.forget().await;
        }
        Ok(reply)
    }
}
