//! What kube's client lacks: a deadline on each call, and an error for a 404 that is not the API server's own.

use std::time::Duration;

use http::{Request, Response, StatusCode};
use kube::Client;
use kube::client::Body;
use serde_json::Value;
use tower::{BoxError, service_fn};

/// A watch has to begin within the deadline. From then on kube's watcher notices if it falls silent.
pub fn with_deadline(client: Client, deadline: Duration) -> Client {
    let namespace = client.default_namespace().to_owned();
    let call = move |request| {
        let exchange = tokio::time::timeout(deadline, exchange(client.clone(), request));
        async move { exchange.await.unwrap_or_else(|_| Err(format!("no answer within {deadline:?}").into())) }
    };
    Client::new(service_fn(call), namespace)
}

async fn exchange(client: Client, request: Request<Body>) -> Result<Response<Body>, BoxError> {
    let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
    let response = client.send(request).await?;
    if is_watch && response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bytes = body.collect_bytes().await?;
    // kube takes any 404 to mean that the object has gone.
    let is_status = || serde_json::from_slice::<Value>(&bytes).is_ok_and(|reply| reply["kind"] == "Status");
    if head.status == StatusCode::NOT_FOUND && !is_status() {
        return Err(
            "the path is not served: a CRD is missing, or a proxy has answered in the API server's place".into()
        );
    }
    Ok(Response::from_parts(head, bytes.into()))
}
