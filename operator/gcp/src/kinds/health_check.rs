//! A health check, global or regional.

use plimsoll_engine::Literal::Text;
use plimsoll_engine::Unset::Means;
use plimsoll_engine::{Field, Schema};
use serde_json::{Value, json};

use crate::body::body;
use crate::description::Call::Patch;
use crate::description::{Category, Description, Resource, Scopes};
use crate::mark::OwnerKind::{GCPCluster, Service};

body! {
    pub struct HealthCheck {
        description: String,
        type_: String,
        check_interval_sec: Option<i64>,
        timeout_sec: Option<i64>,
        healthy_threshold: Option<i64>,
        unhealthy_threshold: Option<i64>,
        https_health_check: Option<ProbeTarget>,
        tcp_health_check: Option<ProbeTarget>,
        ssl_health_check: Option<ProbeTarget>,
        http_health_check: Option<ProbeTarget>,
        http2_health_check: Option<ProbeTarget>,
        grpc_health_check: Option<ProbeTarget>,
    }

    pub struct ProbeTarget {
        port: Option<u16>,
        port_name: String,
        port_specification: String,
        request_path: String,
    }
}

impl Resource for HealthCheck {
    const DESCRIPTION: Description = Description {
        collection: "healthChecks",
        noun: "health check",
        scopes: Scopes::All,
        category: Category::LoadBalancer,
        owners: &[GCPCluster, Service],
        schema: Schema::new(&[
            Field::by(Patch, "type"),
            Field::by(Patch, "httpsHealthCheck.port"),
            Field::by(Patch, "httpsHealthCheck.portName"),
            Field::by(Patch, "httpsHealthCheck.portSpecification").when_unset(Means(Text("USE_FIXED_PORT"))),
            Field::by(Patch, "httpsHealthCheck.requestPath"),
            Field::by(Patch, "checkIntervalSec"),
            Field::by(Patch, "timeoutSec"),
            Field::by(Patch, "healthyThreshold"),
            Field::by(Patch, "unhealthyThreshold"),
            // Only the block that matches the type may be set.
            Field::by(Patch, "httpsHealthCheck").compared_as(presence),
            Field::by(Patch, "tcpHealthCheck").compared_as(port_and_path),
            Field::by(Patch, "sslHealthCheck"),
            Field::by(Patch, "httpHealthCheck").compared_as(port_and_path),
            Field::by(Patch, "http2HealthCheck"),
            Field::by(Patch, "grpcHealthCheck"),
        ]),
    };

    fn summary(&self) -> Vec<String> {
        let target = self.target().map(|ProbeTarget { port, port_name, request_path, .. }| {
            format!(" :{}{request_path}", port.map_or_else(|| port_name.clone(), |port| port.to_string()))
        });
        vec![format!("{}{}", self.type_, target.unwrap_or_default())]
    }
}

impl HealthCheck {
    /// The block that matches the type.
    pub fn target(&self) -> Option<&ProbeTarget> {
        match &*self.type_ {
            "HTTPS" => self.https_health_check.as_ref(),
            "TCP" => self.tcp_health_check.as_ref(),
            "SSL" => self.ssl_health_check.as_ref(),
            "HTTP" => self.http_health_check.as_ref(),
            "HTTP2" => self.http2_health_check.as_ref(),
            "GRPC" => self.grpc_health_check.as_ref(),
            _ => None,
        }
    }
}

/// Compute adds defaults to the block.
fn port_and_path(value: &Value) -> Value {
    let ProbeTarget { port, request_path, .. } = ProbeTarget::from_json(value);
    json!([port, request_path])
}

fn presence(_: &Value) -> Value {
    true.into()
}
