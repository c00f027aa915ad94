//! The health and metrics listeners.

mod review;
mod tls;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use plimsoll_controller::manager::Manager;
use tokio::net::TcpListener;

use crate::flags::{Listen, Listeners};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Turns `/readyz` to success. A standby replica is ready too, or a rollout would never finish.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn announce(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn reply(&self) -> (StatusCode, &'static str) {
        if self.0.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server's objects")
        }
    }
}

pub async fn start(options: &Listeners, manager: &Manager) -> Result<Readiness> {
    let Manager { client, metrics, watch_failed, .. } = manager.clone();
    let readiness = Readiness::default();
    if let Some(listener) = bind("--health-addr", options.health_addr).await? {
        let readiness = readiness.clone();
        let liveness = async move || {
            if watch_failed.is_cancelled() {
                Err((StatusCode::INTERNAL_SERVER_ERROR, "a watch has ended"))
            } else {
                Ok("ok")
            }
        };
        let routes =
            Router::new().route("/healthz", get(liveness)).route("/readyz", get(async move || readiness.reply()));
        tokio::spawn(axum::serve(listener, routes).into_future());
    }
    if let Some(listener) = bind("--diagnostics-address", options.diagnostics_address).await? {
        let render = async move || {
            metrics
                .render()
                .map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text))
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        let routes = Router::new().route("/metrics", get(render));
        if options.insecure_diagnostics {
            tokio::spawn(axum::serve(listener, routes).into_future());
        } else {
            let routes = routes.route_layer(from_fn_with_state(client, review::authorize));
            tokio::spawn(axum::serve(tls::Listener::new(listener, options)?, routes).into_future());
        }
    }
    Ok(readiness)
}

async fn bind(flag: &str, listen: Listen) -> Result<Option<TcpListener>> {
    let candidates = listen.candidates();
    let Some(last) = candidates.last() else { return Ok(None) };
    let listener = TcpListener::bind(&candidates[..]).await;
    listener.map(Some).with_context(|| format!("cannot listen on {last}; set {flag} to a free address, or to 0"))
}
