//! `spec.loadBalancer.healthCheck`, and the health checks that follow from it.

use plimsoll_crds::{HealthCheckProtocol, HealthCheckSpec};

use crate::Problem;
use crate::kinds::HealthCheck;
use crate::kinds::health_check::ProbeTarget;

const FIELD: &str = "spec.loadBalancer.healthCheck";
/// The control planes that turn anonymous requests off, so that their `/readyz` answers a health check with 401.
const WITHOUT_ANONYMOUS_ACCESS: [&str; 4] =
    ["TalosControlPlane", "RKE2ControlPlane", "KThreesControlPlane", "K0sControlPlane"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// With this path.
    Https(String),
    Tcp,
}

impl Target {
    fn readyz() -> Self {
        Self::Https("/readyz".to_owned())
    }

    fn of(spec: &HealthCheckSpec) -> Result<Option<Self>, Problem> {
        match (spec.protocol, &spec.path) {
            (None, None) => Ok(None),
            (Some(HealthCheckProtocol::Https), None) => Ok(Some(Self::readyz())),
            (Some(HealthCheckProtocol::Tcp), None) => Ok(Some(Self::Tcp)),
            (Some(HealthCheckProtocol::Tcp), Some(_)) => {
                Err(Problem::invalid(format!("{FIELD}.path has no effect. Remove it, or set protocol to HTTPS.")))
            }
            (_, Some(path)) if path.starts_with('/') => Ok(Some(Self::Https(path.clone()))),
            (_, Some(path)) => {
                Err(Problem::invalid(format!("{FIELD}.path {path:?} is not a URL path. Start it with '/'.")))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Probe {
    interval_seconds: i32,
    timeout_seconds: i32,
    healthy_threshold: i32,
    unhealthy_threshold: i32,
    /// Absent if the spec sets neither the protocol nor the path.
    pub asked: Option<Target>,
    /// What a new health check probes when the spec does not say.
    default: Target,
}

impl Probe {
    /// The defaults are CAPG's.
    pub fn resolve(spec: &HealthCheckSpec) -> Result<Self, Problem> {
        let interval_seconds = number("intervalSeconds", spec.interval_seconds, 5, 300)?;
        Ok(Self {
            // Compute refuses a timeout that is longer than the interval.
            timeout_seconds: number("timeoutSeconds", spec.timeout_seconds, interval_seconds.min(5), interval_seconds)?,
            healthy_threshold: number("healthyThreshold", spec.healthy_threshold, 1, 10)?,
            unhealthy_threshold: number("unhealthyThreshold", spec.unhealthy_threshold, 6, 10)?,
            interval_seconds,
            asked: Target::of(spec)?,
            default: Target::readyz(),
        })
    }

    /// Picks the default that this kind of control plane can answer.
    pub fn default_for(&mut self, control_plane: &str) {
        if WITHOUT_ANONYMOUS_ACCESS.contains(&control_plane) {
            self.default = Target::Tcp;
        }
    }

    /// An `existing` HTTPS check stays one under any control plane, which may have been set up to answer it.
    pub fn of_api_server(&self, port: u16, existing: Option<&HealthCheck>) -> HealthCheck {
        let kept = existing.filter(|check| check.type_ == "HTTPS").map(|_| Target::readyz());
        self.for_target(self.asked.as_ref().or(kept.as_ref()).unwrap_or(&self.default), port)
    }

    pub fn for_target(&self, target: &Target, port: u16) -> HealthCheck {
        let Target::Https(path) = target else { return self.tcp(port) };
        let target = ProbeTarget { request_path: path.clone(), ..fixed_port(port) };
        HealthCheck { https_health_check: Some(target), ..self.of_type("HTTPS") }
    }

    pub fn tcp(&self, port: u16) -> HealthCheck {
        HealthCheck { tcp_health_check: Some(fixed_port(port)), ..self.of_type("TCP") }
    }

    fn of_type(&self, type_: &str) -> HealthCheck {
        HealthCheck {
            type_: type_.into(),
            check_interval_sec: Some(self.interval_seconds.into()),
            timeout_sec: Some(self.timeout_seconds.into()),
            healthy_threshold: Some(self.healthy_threshold.into()),
            unhealthy_threshold: Some(self.unhealthy_threshold.into()),
            ..HealthCheck::default()
        }
    }
}

fn fixed_port(port: u16) -> ProbeTarget {
    ProbeTarget { port: Some(port), port_specification: "USE_FIXED_PORT".into(), ..ProbeTarget::default() }
}

fn number(name: &str, given: Option<i32>, default: i32, most: i32) -> Result<i32, Problem> {
    match given.unwrap_or(default) {
        value if (1..=most).contains(&value) => Ok(value),
        value => Err(Problem::invalid(format!("{FIELD}.{name} is {value}. Use a number from 1 to {most}."))),
    }
}
