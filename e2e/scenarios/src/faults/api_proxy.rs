//! The operator's way to the API server: plain HTTP on loopback, through the gate.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::from_fn;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::stream;
use reqwest::header::{CONTENT_TYPE, HOST};
use reqwest::{Certificate, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;

use super::gate::broken_connection;
use super::{Gate, Side};
use crate::Scenario;

/// How the API server ends a watch that has fallen too far behind.
const EXPIRED: &str = r#"{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}
"#;

/// Answers requests to the API server in its place. Watches and Events are spared.
#[derive(Clone, Debug)]
pub struct ApiFault {
    /// Lets this many pass first.
    pub skip: usize,
    pub count: usize,
    /// Without one, no answer ever comes.
    pub answer: Option<(StatusCode, &'static str)>,
}

impl Gate {
    /// Returns what was left of the fault before.
    pub fn set_api_fault(&self, mut api_fault: Option<ApiFault>) -> Option<ApiFault> {
        self.state.send_modify(|state| std::mem::swap(&mut state.api_fault, &mut api_fault));
        api_fault
    }

    /// From now on, a watch loses its next event and falls silent.
    pub fn blind_watches(&self) {
        self.state.send_modify(|state| state.is_blind = true);
    }

    /// Ends the silent watches as expired, so that the operator lists again and never learns what it missed.
    pub fn expire_blind_watches(&self) {
        self.state.send_modify(|state| state.is_blind = false);
    }

    fn take_api_fault(&self) -> Option<ApiFault> {
        let mut taken = None;
        self.state.send_modify(|state| match &mut state.api_fault {
            Some(api_fault) if api_fault.skip > 0 => api_fault.skip -= 1,
            Some(api_fault) if api_fault.count > 0 => {
                api_fault.count -= 1;
                taken = Some(api_fault.clone());
            }
            _ => {}
        });
        taken
    }
}

#[derive(Clone)]
struct Upstream {
    gate: Gate,
    http: reqwest::Client,
    url: String,
}

/// Serves for as long as the caller's runtime lives, and points the operator's kubeconfig at that.
pub(super) async fn start(s: &mut Scenario, gate: Gate) -> Result<()> {
    let roots = Certificate::from_pem_bundle(&fs::read(s.plane().certificate())?)?;
    let http = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build()?;
    let upstream = Upstream { gate: gate.clone(), http, url: format!("https://{}", s.plane().address()) };
    let through_gate = from_fn(move |request, next| gate.clone().pass(Side::Kubernetes, request, next));
    let router = Router::new().fallback(serve).with_state(upstream).layer(through_gate);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;

    let path = s.launch.variables.get("KUBECONFIG").context("the operator has no kubeconfig")?;
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(path)?)?;
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("http://{}", listener.local_addr()?).into();
    fs::write(path, kubeconfig.to_string())?;
    tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
    Ok(())
}

async fn serve(State(upstream): State<Upstream>, request: Request) -> Response {
    if upstream.gate.state.borrow().api_is_down {
        return broken_connection();
    }
    let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
    let is_spared = is_watch || request.uri().path().ends_with("/events");
    match if is_spared { None } else { upstream.gate.take_api_fault() } {
        None => upstream.forward(request, is_watch).await.unwrap_or_else(|_| broken_connection()),
        Some(ApiFault { answer: Some(answer), .. }) => answer.into_response(),
        Some(ApiFault { answer: None, .. }) => std::future::pending().await,
    }
}

impl Upstream {
    async fn forward(self, request: Request, is_watch: bool) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        let request = self.http.request(head.method, format!("{}{}", self.url, head.uri)).headers(head.headers);
        let reply = request.body(to_bytes(body, usize::MAX).await?).send().await?;
        let status = reply.status();
        let body = if is_watch { events(self.gate, reply) } else { reply.bytes().await?.into() };
        Ok((status, [(CONTENT_TYPE, "application/json")], body).into_response())
    }
}

fn events(gate: Gate, watch: reqwest::Response) -> Body {
    Body::from_stream(stream::unfold(Some((gate, watch)), async |source| {
        let (gate, mut watch) = source?;
        let chunk = watch.chunk().await.transpose()?;
        if !gate.state.borrow().is_blind {
            return Some((chunk, Some((gate, watch))));
        }
        gate.until(|state| !state.is_blind).await;
        Some((Ok(Bytes::from_static(EXPIRED.as_bytes())), None))
    }))
}
