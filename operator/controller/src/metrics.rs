//! Prometheus metrics.

use std::sync::OnceLock;
use std::time::Duration;

use plimsoll_cloud::Meter;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms = Family<Labels<1>, Histogram, fn() -> Histogram>;

const PREFIX: &str = "plimsoll";

/// The VMs behind one load balancer of a GCPCluster.
pub struct Backends {
    pub namespace: String,
    pub name: String,
    pub scheme: String,
    pub healthy: i32,
    pub total: i32,
}

pub struct Metrics {
    registry: Registry,
    passes: Family<Labels<2>, Counter>,
    cloud_calls: Family<Labels<2>, Counter>,
    operations: Histograms,
    time_to_ready: Histograms,
    drift_repairs: Family<Labels<1>, Counter>,
    /// Asked at each scrape, so that nothing is kept for each cluster.
    backends: OnceLock<Box<dyn Fn() -> Vec<Backends> + Send + Sync>>,
    leader: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        // From half a second to 17 minutes.
        let seconds = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.5, 2.0, 12)));
        let mut metrics = Self {
            registry: Registry::with_prefix(PREFIX),
            passes: Family::default(),
            cloud_calls: Family::default(),
            operations: seconds(),
            time_to_ready: seconds(),
            drift_repairs: Family::default(),
            backends: OnceLock::new(),
            leader: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("passes", "Finished passes", metrics.passes.clone());
        registry.register("cloud_calls", "HTTP calls to the cloud", metrics.cloud_calls.clone());
        registry.register(
            "operation_duration_seconds",
            "From a write to the end of its operation",
            metrics.operations.clone(),
        );
        registry.register(
            "time_to_ready_seconds",
            "From an object's creation to provisioned",
            metrics.time_to_ready.clone(),
        );
        registry.register(
            "drift_repairs",
            "Writes that undid a change made in the cloud",
            metrics.drift_repairs.clone(),
        );
        registry.register("leader", "1 while this process runs the controllers", metrics.leader.clone());
        metrics
    }
}

impl Metrics {
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode_registry(&mut text, &self.backend_gauges())?;
        encode(&mut text, &self.registry).map(|()| text)
    }

    fn backend_gauges(&self) -> Registry {
        let [all, unhealthy] = [(); 2].map(|()| Family::<Labels<3>, Gauge>::default());
        for Backends { namespace, name, scheme, healthy, total } in
            self.backends.get().into_iter().flat_map(|read| read())
        {
            let labels = [("namespace", namespace), ("name", name), ("scheme", scheme)];
            all.get_or_create(&labels).set(total.into());
            unhealthy.get_or_create(&labels).set(i64::from(total) - i64::from(healthy));
        }
        let mut registry = Registry::with_prefix(PREFIX);
        registry.register("backends", "VMs behind a load balancer", all);
        registry.register("unhealthy_backends", "VMs that fail its health check", unhealthy);
        registry
    }

    pub fn set_leading(&self) {
        self.leader.set(1);
    }

    pub fn count_pass(&self, controller: &str, outcome: &str) {
        self.passes.get_or_create(&[("controller", controller.into()), ("outcome", outcome.into())]).inc();
    }

    pub fn count_repair(&self, kind: &str) {
        self.drift_repairs.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub fn became_ready(&self, controller: &str, age: Duration) {
        self.time_to_ready.get_or_create(&[("controller", controller.into())]).observe(age.as_secs_f64());
    }

    pub fn read_backends_with(&self, read: impl Fn() -> Vec<Backends> + Send + Sync + 'static) {
        self.backends.get_or_init(|| Box::new(read));
    }
}

impl Meter for Metrics {
    fn call(&self, method: &str, status: Option<u16>) {
        let code = status.map_or_else(|| "none".to_owned(), |status| status.to_string());
        self.cloud_calls.get_or_create(&[("method", method.into()), ("code", code)]).inc();
    }

    fn operation(&self, method: &str, took: Duration) {
        self.operations.get_or_create(&[("method", method.into())]).observe(took.as_secs_f64());
    }
}
