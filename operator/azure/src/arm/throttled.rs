//! Calls that Azure has throttled. Until their time is over they fail at once, so that a pass goes on with the rest.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::error::Error;
use super::message::Request;

/// The calls that share a limit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Limit {
    Subscription(Method),
    /// By the name of the call.
    Type(String),
    /// By its path.
    Resource(Method, String),
}

impl Limit {
    /// The narrowest that can apply. Compute counts for each resource, and Network does not.
    pub(super) fn of_provider(request: &Request) -> Self {
        let path = request.url.path().to_lowercase();
        if path.contains("/microsoft.compute/") {
            Self::Resource(request.method.clone(), path)
        } else {
            Self::Type(request.name.clone())
        }
    }
}

#[derive(Default)]
pub struct Throttled(Mutex<HashMap<Limit, (Instant, Error)>>);

impl Throttled {
    pub fn add(&self, limit: Limit, wait: Duration, error: &Error) {
        self.running().insert(limit, (Instant::now() + wait, error.clone()));
    }

    /// Fails with the error that Azure gave.
    pub(super) fn check(&self, request: &Request) -> Result<(), Error> {
        let (throttled, limits) =
            (self.running(), [Limit::Subscription(request.method.clone()), Limit::of_provider(request)]);
        limits.iter().find_map(|limit| throttled.get(limit)).map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Limit, (Instant, Error)>> {
        let (mut throttled, now) = (self.0.lock(), Instant::now());
        throttled.retain(|_, (until, _)| *until > now);
        throttled
    }
}
