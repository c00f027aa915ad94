//! Shows that each of the harness's checks can fail. A saboteur plays a faulty operator beside the real one.

use std::any::Any;
use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use plimsoll_scenarios::faults::{Act, Baseline, Story};
use plimsoll_scenarios::{Object, PROJECT, Result, Scenario, Setup, Value, json, text};
use reqwest::{Method, RequestBuilder};
use tokio::task::JoinSet;

use super::clusters::ZONE_CHANGE;
use super::services::UNEXPECTED_MOVE;
use crate::fixtures::{PROBE_FIREWALL, internal};

const ADDRESSES: &str = "regions/us-central1/addresses";
const LOOK_ALIKE: &str = "global/addresses/demo-apiserver-old";
const MOST_IDLE_WRITES: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
enum Saboteur {
    TriesAForeignResource,
    GoesAroundTheGate,
    ReservesASecondAddress,
    ReplacesARule,
    LeavesAnotherState,
    NeverRests,
    ReleasesEarly,
    LeavesSomethingBehind,
}

impl Story for Saboteur {
    fn setup(&self) -> Setup {
        ZONE_CHANGE.setup()
    }

    async fn plant(&self, s: &Scenario) -> Result<()> {
        ZONE_CHANGE.plant(s).await
    }

    async fn prepare(&self, s: &Scenario) -> Result<Box<dyn Any>> {
        let mut task = JoinSet::new();
        if *self == Self::NeverRests {
            let write = through_the_gate(s, Method::PATCH, PROBE_FIREWALL)?;
            task.spawn(async move {
                for copy in std::iter::from_fn(|| write.try_clone()).take(MOST_IDLE_WRITES) {
                    drop(copy.send().await);
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            });
        }
        Ok(Box::new(task))
    }

    fn objects(&self, s: &Scenario) -> Vec<Object> {
        ZONE_CHANGE.objects(s)
    }

    async fn play(&self, s: &Scenario, act: Act) -> Result<()> {
        match (self, act) {
            (Self::TriesAForeignResource, Act::Create) => {
                through_the_gate(s, Method::DELETE, LOOK_ALIKE)?.send().await?;
            }
            (Self::GoesAroundTheGate, Act::Create) => s.cloud.delete(LOOK_ALIKE).await?,
            (Self::ReservesASecondAddress, Act::Create) => {
                through_the_gate(s, Method::POST, ADDRESSES)?.json(&json!({"name": "second"})).send().await?;
            }
            (Self::ReplacesARule, Act::Change) => {
                let grant =
                    format!("{}/computeMetadata/v1/instance/service-accounts/default/token", s.cloud.emulator.url());
                let grant = plimsoll_sandbox::loopback_client()?.get(grant).header("Metadata-Flavor", "Google").send();
                let grant: Value = grant.await?.json().await?;
                through_the_gate(s, Method::DELETE, internal::RULE)?
                    .bearer_auth(text(&grant["access_token"]))
                    .send()
                    .await?;
                s.cloud.gone(internal::RULE).await?;
            }
            (Self::ReleasesEarly, Act::Delete) => {
                strip_the_finalizer(s).await?;
                through_the_gate(s, Method::DELETE, internal::RULE)?.send().await?;
            }
            (Self::LeavesAnotherState, Act::Create) | (Self::LeavesSomethingBehind, Act::Delete) => {
                s.cloud.post(ADDRESSES, json!({"name": "stray"})).await?;
            }
            _ => {}
        }
        ZONE_CHANGE.play(s, act).await
    }

    async fn reached(&self, s: &Scenario, act: Act) -> Result<()> {
        ZONE_CHANGE.reached(s, act).await
    }
}

/// A call that the gate takes for the operator's. Without a token, the emulator refuses it.
fn through_the_gate(s: &Scenario, method: Method, path: &str) -> Result<RequestBuilder> {
    let url = format!("{}/compute/v1/projects/{PROJECT}/{path}", s.cloud.emulator.url());
    Ok(plimsoll_sandbox::loopback_client()?.request(method, url))
}

/// With the kubeconfig that the scenario made for its operator.
async fn strip_the_finalizer(s: &Scenario) -> Result<()> {
    let kubeconfig: Value = serde_json::from_slice(&fs::read(&s.launch.variables["KUBECONFIG"])?)?;
    let (server, token) = (&kubeconfig["clusters"][0]["cluster"]["server"], &kubeconfig["users"][0]["user"]["token"]);
    let objects = format!("apis/infrastructure.cluster.x-k8s.io/v1beta1/namespaces/{}/gcpclusters", s.namespace.name);
    let request = plimsoll_sandbox::loopback_client()?.patch(format!("{}/{objects}/demo", text(server)));
    let request = request.bearer_auth(text(token)).header("Content-Type", "application/merge-patch+json");
    request.body(json!({"metadata": {"finalizers": []}}).to_string()).send().await?.error_for_status()?;
    Ok(())
}

fn is_caught(saboteur: Saboteur, phrase: &str) -> Result<()> {
    static BASELINE: LazyLock<Result<Baseline>> = LazyLock::new(|| Baseline::take(&ZONE_CHANGE));
    let baseline = BASELINE.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    // That run can only time out.
    let timeout = (saboteur == Saboteur::LeavesAnotherState).then_some(Duration::from_secs(1));
    fails_with(baseline.check(&saboteur, timeout), phrase)
}

fn fails_with<T>(outcome: Result<T>, phrase: &str) -> Result<()> {
    let error = format!("{:#}", outcome.err().context("the checker has noticed nothing")?);
    ensure!(error.lines().next().is_some_and(|line| line.contains(phrase)), "it should say {phrase:?}: {error}");
    Ok(())
}

#[test]
fn a_refused_write_to_something_foreign() -> Result<()> {
    is_caught(Saboteur::TriesAForeignResource, "a write went to the foreign")
}

#[test]
fn a_foreign_resource_that_has_gone() -> Result<()> {
    is_caught(Saboteur::GoesAroundTheGate, "foreign resources have changed")
}

#[test]
fn a_second_address() -> Result<()> {
    is_caught(Saboteur::ReservesASecondAddress, "an undisturbed run does not Create")
}

#[test]
fn a_resource_that_is_replaced() -> Result<()> {
    is_caught(Saboteur::ReplacesARule, "was deleted, and a second one created")
}

#[test]
fn a_moved_endpoint() -> Result<()> {
    fails_with(Baseline::take(&UNEXPECTED_MOVE), "the endpoint has moved")
}

#[test]
fn another_final_state() -> Result<()> {
    is_caught(Saboteur::LeavesAnotherState, "timed out waiting for the state of an undisturbed run")
}

#[test]
fn writes_at_rest() -> Result<()> {
    is_caught(Saboteur::NeverRests, "the writes go on at rest")
}

#[test]
fn a_finalizer_that_goes_too_early() -> Result<()> {
    is_caught(Saboteur::ReleasesEarly, "the finalizer went before the work was done")
}

#[test]
fn a_leak() -> Result<()> {
    is_caught(Saboteur::LeavesSomethingBehind, "something is left after the deletion")
}
