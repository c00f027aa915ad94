//! Leader election on a Lease, which kube does not offer.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::flags::Election;

/// On the Lease with the usual name, it tells which shard uses that.
const SHARD_ANNOTATION: &str = "plimsoll.dev/shard";

/// The objects that a process handles. An empty field selects all.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    pub namespace: String,
    pub watch_filter: String,
}

impl Shard {
    fn is_disjoint_from(&self, other: &Self) -> bool {
        let differ = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty() && ours != theirs;
        differ(&self.namespace, &other.namespace) || differ(&self.watch_filter, &other.watch_filter)
    }

    /// Label values may have characters that a name may not, hence the hash.
    fn own_lease(&self, usual: &str) -> String {
        let hash = digest(&SHA256, format!("{}/{}", self.namespace, self.watch_filter).as_bytes());
        format!("{usual}-{:016x}", hash.as_ref().iter().take(8).fold(0, |all, byte| all << 8 | u64::from(*byte)))
    }
}

pub struct Candidate {
    api: Api<Lease>,
    usual_lease: &'static str,
    shard: Shard,
    lease: String,
    identity: String,
    lease_duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
}

pub struct Leader {
    candidate: Candidate,
    /// When the last successful renewal was sent. Others start their wait no earlier.
    renewed: Instant,
}

impl Candidate {
    pub fn new(client: &Client, lease: &'static str, shard: Shard, options: &Election) -> Result<Self> {
        let Election { lease_duration, renew_deadline, retry_period, .. } = *options;
        ensure!(
            retry_period < renew_deadline && renew_deadline < lease_duration,
            "two replicas could lead at once; make --leader-elect-retry-period shorter than \
             --leader-elect-renew-deadline, and that shorter than --leader-elect-lease-duration"
        );
        let namespace = options.lease_namespace.as_deref().filter(|namespace| !namespace.is_empty());
        let pod = std::env::var("POD_NAME").unwrap_or_else(|_| "plimsoll".to_owned());
        Ok(Self {
            api: Api::namespaced(client.clone(), namespace.unwrap_or_else(|| client.default_namespace())),
            usual_lease: lease,
            shard,
            lease: lease.to_owned(),
            identity: format!("{pod}_{}", uuid::Uuid::new_v4()),
            lease_duration,
            renew_deadline,
            retry_period,
        })
    }

    pub async fn acquire(mut self) -> Leader {
        tracing::info!(identity = self.identity, "Waiting for the lease {}", self.lease);
        let mut last_change = (None, Instant::now());
        loop {
            let sent = Instant::now();
            match timeout(self.renew_deadline, self.try_acquire(&mut last_change)).await {
                Ok(Ok(true)) => {
                    tracing::info!("Acquired the lease {}", self.lease);
                    return Leader { candidate: self, renewed: sent };
                }
                Ok(Ok(false)) => {}
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
                Ok(Err(error)) => tracing::warn!(%error, "Cannot acquire the lease"),
                Err(_) => tracing::warn!("The API server did not answer about the lease"),
            }
            sleep(self.retry_period.mul_f64(1.0 + fastrand::f64() / 5.0)).await;
        }
    }

    /// Expiry is measured on our own clock from the last change we saw, since the holder's clock may differ.
    async fn try_acquire(&mut self, last_change: &mut (Option<LeaseSpec>, Instant)) -> kube::Result<bool> {
        let Some(mut lease) = self.choose_lease().await? else {
            let metadata = ObjectMeta { name: Some(self.lease.clone()), ..ObjectMeta::default() };
            self.api.create(&PostParams::default(), &self.claimed(Lease { metadata, spec: None }, 0)).await?;
            return Ok(true);
        };
        if lease.spec != last_change.0 {
            *last_change = (lease.spec.clone(), Instant::now());
        }
        let spec = lease.spec.take().unwrap_or_default();
        let is_held = spec.holder_identity.is_some_and(|holder| !holder.is_empty() && holder != self.identity);
        let duration = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs);
        if is_held && last_change.1.elapsed() < duration.unwrap_or(self.lease_duration) {
            tracing::debug!("Another replica holds the lease");
            return Ok(false);
        }
        let lease = self.claimed(lease, spec.lease_transitions.unwrap_or(0).saturating_add(1));
        self.api.replace(&self.lease, &PostParams::default(), &lease).await.map(|_| true)
    }

    /// The first shard of a namespace uses the usual Lease. Any other has one of its own, and keeps to that.
    async fn choose_lease(&mut self) -> kube::Result<Option<Lease>> {
        let own_name = self.shard.own_lease(self.usual_lease);
        let usual = self.api.get_opt(self.usual_lease).await?;
        let its_shard = usual.as_ref().and_then(|lease| lease.annotations().get(SHARD_ANNOTATION));
        let its_shard: Option<Shard> = its_shard.and_then(|shard| serde_json::from_str(shard).ok());
        let is_anothers = its_shard.is_some_and(|shard| shard.is_disjoint_from(&self.shard));
        if self.shard != Shard::default() {
            match self.api.get_opt(&own_name).await {
                Ok(own) if own.is_some() || is_anothers => {
                    self.lease = own_name;
                    return Ok(own);
                }
                // A Role for the usual Lease alone does for a shard that has its namespace to itself.
                Err(kube::Error::Api(status)) if status.code == 403 && !is_anothers => {}
                other => drop(other?),
            }
        }
        self.usual_lease.clone_into(&mut self.lease);
        Ok(usual)
    }

    fn claimed(&self, mut lease: Lease, transitions: i32) -> Lease {
        lease.annotations_mut().insert(SHARD_ANNOTATION.to_owned(), serde_json::json!(self.shard).to_string());
        let now = MicroTime(Timestamp::now());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.lease_duration.as_millis().div_ceil(1000).try_into().ok(),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        });
        lease
    }

    /// Edits the lease if it is still ours, and says whether it was.
    async fn edit(&self, change: fn(&mut LeaseSpec)) -> kube::Result<bool> {
        let Some(mut lease) = self.api.get_opt(&self.lease).await? else { return Ok(false) };
        let Some(spec) = lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
        else {
            return Ok(false);
        };
        change(spec);
        self.api.replace(&self.lease, &PostParams::default(), &lease).await.map(|_| true)
    }
}

impl Leader {
    /// Renews the lease until that fails. All work must stop when this returns.
    pub async fn hold(&mut self) -> anyhow::Error {
        let Candidate { ref lease, renew_deadline, retry_period, .. } = self.candidate;
        loop {
            let renewal = async {
                sleep(retry_period).await;
                (Instant::now(), self.candidate.edit(|spec| spec.renew_time = Some(MicroTime(Timestamp::now()))).await)
            };
            match timeout_at(self.renewed + renew_deadline, renewal).await {
                Ok((sent, Ok(true))) => self.renewed = sent,
                Ok((_, Ok(false))) => {
                    return anyhow!("lost the lease {lease}: it was deleted, or another replica holds it");
                }
                Ok((_, Err(error))) => tracing::warn!(%error, "Cannot renew the lease"),
                Err(_) => return anyhow!("lost the lease {lease}: it was not renewed within {renew_deadline:?}"),
            }
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(self) {
        let release = async {
            loop {
                match self.candidate.edit(|spec| spec.holder_identity = Some(String::new())).await {
                    // A renewal that was under way got in between.
                    Err(kube::Error::Api(status)) if status.code == 409 => {}
                    outcome => return outcome,
                }
            }
        };
        if let Ok(Ok(true)) = timeout(self.candidate.renew_deadline, release).await {
            tracing::info!("Released the lease");
        } else {
            tracing::warn!("Could not release the lease; it will expire");
        }
    }
}
