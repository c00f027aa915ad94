//! Leader election on a Lease, which kube does not offer.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::flags::Election;
use crate::shard::Shard;

pub struct Candidate {
    api: Api<Lease>,
    usual_lease: &'static str,
    shard: Shard,
    /// The one that it last tried for.
    lease: String,
    /// Each Lease as it was last read, and since when it has been so.
    seen: HashMap<String, (LeaseSpec, Instant)>,
    identity: String,
    options: Election,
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
            seen: HashMap::new(),
            identity: format!("{pod}_{}", uuid::Uuid::new_v4()),
            options: options.clone(),
        })
    }

    pub async fn acquire(mut self) -> Leader {
        tracing::info!(identity = self.identity, "Waiting for the lease {}", self.lease);
        loop {
            let sent = Instant::now();
            match timeout(self.options.renew_deadline, self.try_acquire()).await {
                Ok(Ok(true)) => {
                    tracing::info!("Acquired the lease {}", self.lease);
                    return Leader { candidate: self, renewed: sent };
                }
                Ok(Ok(false)) => tracing::debug!("Another replica holds the lease"),
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
                Ok(Err(error)) => tracing::warn!(%error, "Cannot acquire the lease"),
                Err(_) => tracing::warn!("The API server did not answer about the lease"),
            }
            sleep(self.options.retry_period.mul_f64(1.0 + fastrand::f64() / 5.0)).await;
        }
    }

    async fn try_acquire(&mut self) -> kube::Result<bool> {
        let usual = self.api.get_opt(self.usual_lease).await?;
        let is_another_shards = usual.as_ref().is_some_and(|usual| self.shard.is_disjoint_from(usual));
        if !is_another_shards && self.is_held(usual.as_ref()) {
            return Ok(false);
        }
        let (name, lease) = match self.read_own_lease().await? {
            // A shard keeps to a Lease of its own, or its replicas could each lead under another.
            Some((name, own)) if is_another_shards || own.is_some() => (name, own),
            _ => (self.usual_lease.to_owned(), usual),
        };
        if self.is_held(lease.as_ref()) {
            return Ok(false);
        }
        self.lease = name;
        let params = PostParams::default();
        if let Some(lease) = lease {
            let transitions = lease.spec.as_ref().and_then(|spec| spec.lease_transitions).unwrap_or(0);
            self.api.replace(&self.lease, &params, &self.claimed(lease, transitions.saturating_add(1))).await?;
        } else {
            let metadata = ObjectMeta { name: Some(self.lease.clone()), ..ObjectMeta::default() };
            self.api.create(&params, &self.claimed(Lease { metadata, spec: None }, 0)).await?;
        }
        Ok(true)
    }

    /// The name of the shard's own Lease, and that Lease if it exists. None if only the usual one will do.
    async fn read_own_lease(&self) -> kube::Result<Option<(String, Option<Lease>)>> {
        let Some(name) = self.shard.own_lease(self.usual_lease) else { return Ok(None) };
        match self.api.get_opt(&name).await {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                tracing::info!("To lead beside another shard, the Role has to allow the lease {name}");
                Ok(None)
            }
            own => Ok(Some((name, own?))),
        }
    }

    /// Expiry is measured on our own clock from the last change we saw, since the holder's clock may differ.
    fn is_held(&mut self, lease: Option<&Lease>) -> bool {
        let Some((name, spec)) = lease.and_then(|lease| Some((lease.name_any(), lease.spec.as_ref()?))) else {
            return false;
        };
        let (seen, since) = self.seen.entry(name).or_insert_with(|| (spec.clone(), Instant::now()));
        if seen != spec {
            (*seen, *since) = (spec.clone(), Instant::now());
        }
        let duration = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs);
        spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty() && *holder != self.identity)
            && since.elapsed() < duration.unwrap_or(self.options.lease_duration)
    }

    fn claimed(&self, mut lease: Lease, transitions: i32) -> Lease {
        self.shard.note_on(&mut lease, &self.identity);
        let now = MicroTime(Timestamp::now());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.options.lease_duration.as_millis().div_ceil(1000).try_into().ok(),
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
        let lease = &self.candidate.lease;
        let Election { renew_deadline, retry_period, .. } = self.candidate.options;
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
        if let Ok(Ok(true)) = timeout(self.candidate.options.renew_deadline, release).await {
            tracing::info!("Released the lease");
        } else {
            tracing::warn!("Could not release the lease; it will expire");
        }
    }
}
