//! The flags of `plimsoll run`, and those that `plimsoll services` shares. Flags that CAPG has keep their names.

use std::net::{Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroU16;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};
use plimsoll_controller::google::{CloudOptions, TrustOptions};
use plimsoll_controller::manager::{ManagerOptions, period};
use plimsoll_controller::provider::ProviderOptions;

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct Options {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten, next_help_heading = "Work")]
    pub provider: ProviderOptions,
    #[command(flatten, next_help_heading = "Google Cloud and trust")]
    pub trust: TrustOptions,
    #[command(flatten)]
    pub inert: Inert,
    #[command(flatten)]
    pub operator: ClusterApiOperator,
}

/// The flags that `run` and `services` share.
#[derive(Debug, Args)]
pub struct Common {
    #[command(flatten, next_help_heading = "Work")]
    pub work: ManagerOptions,
    #[command(flatten, next_help_heading = "Google Cloud and trust")]
    pub cloud: CloudOptions,
    #[command(flatten, next_help_heading = "Leader election")]
    pub election: Election,
    #[command(flatten, next_help_heading = "Listeners")]
    pub listeners: Listeners,
    #[command(flatten, next_help_heading = "Logs")]
    pub logs: Logs,
}

#[derive(Clone, Debug, Args)]
pub struct Election {
    /// Work only while holding the Lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub leader_elect: bool,
    /// How long others wait after the last renewal
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = period)]
    pub lease_duration: Duration,
    /// How long the leader tries to renew before it stops
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = period)]
    pub renew_deadline: Duration,
    /// The time between tries
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = period)]
    pub retry_period: Duration,
    /// The namespace of the Lease [default: the operator's own]
    #[arg(long = "leader-election-namespace", value_name = "NAMESPACE", env = "POD_NAMESPACE")]
    pub lease_namespace: Option<String>,
}

#[derive(Debug, Args)]
pub struct Listeners {
    /// Where to serve /healthz and /readyz; 0 is nowhere
    #[arg(long, value_name = "ADDRESS", env = "PLIMSOLL_HEALTH_ADDR", default_value = ":9440", value_parser = listen)]
    pub health_addr: Listen,
    /// Where to serve /metrics; 0 is nowhere
    #[arg(long, value_name = "ADDRESS", env = "PLIMSOLL_DIAGNOSTICS_ADDRESS", value_parser = listen)]
    #[arg(default_value = ":8443")]
    pub diagnostics_address: Listen,
    /// Serve /metrics over plain HTTP to anyone, instead of over HTTPS to authorised tokens
    #[arg(long, value_name = "BOOL", default_value_t = false, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_diagnostics: bool,
    /// The oldest TLS version for /metrics
    #[arg(long, value_name = "VERSION", default_value = "VersionTLS12")]
    pub tls_min_version: TlsVersion,
    /// The TLS 1.2 cipher suites for /metrics, by their IANA names
    #[arg(long, value_name = "SUITES", value_delimiter = ',')]
    pub tls_cipher_suites: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum TlsVersion {
    #[value(name = "VersionTLS12")]
    V12,
    #[value(name = "VersionTLS13")]
    V13,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listen {
    Nowhere,
    /// On every address of the machine.
    Port(u16),
    At(SocketAddr),
}

impl Listen {
    /// The addresses to try in turn. IPv6's wildcard takes IPv4 too, but a machine may lack IPv6.
    pub fn candidates(self) -> Vec<SocketAddr> {
        match self {
            Self::Nowhere => Vec::new(),
            Self::Port(port) => vec![(Ipv6Addr::UNSPECIFIED, port).into(), ([0, 0, 0, 0], port).into()],
            Self::At(address) => vec![address],
        }
    }
}

#[derive(Debug, Args)]
pub struct Logs {
    /// Verbosity: 2 adds every pass and plan, 6 every cloud call
    #[arg(long = "v", short = 'v', value_name = "LEVEL", env = "PLIMSOLL_VERBOSITY", default_value_t = 0)]
    pub verbosity: u8,
    /// The form of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub logging_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// CAPG's flags for things that Plimsoll does not have. They are accepted so that a Deployment's arguments carry over.
#[derive(Debug, Args)]
pub struct Inert {
    #[arg(long, hide = true)]
    webhook_port: Option<String>,
    #[arg(long, hide = true)]
    webhook_cert_dir: Option<String>,
    #[arg(long, hide = true)]
    gkeconfig_concurrency: Option<String>,
    #[arg(long, hide = true)]
    profiler_address: Option<String>,
    #[arg(long, hide = true, aliases = ["alsologtostderr", "stderrthreshold", "vmodule"])]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    logtostderr: Option<String>,
    #[arg(long, hide = true, value_delimiter = ',', value_parser = feature_gate)]
    feature_gates: Vec<String>,
}

impl Inert {
    /// The flags that were given, each with the reason why it does nothing.
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        [
            (self.webhook_port.is_some(), "--webhook-port has no effect: there are no webhooks"),
            (self.webhook_cert_dir.is_some(), "--webhook-cert-dir has no effect: there are no webhooks"),
            (self.gkeconfig_concurrency.is_some(), "--gkeconfig-concurrency has no effect: GKE is not supported"),
            (self.profiler_address.is_some(), "--profiler-address has no effect: there is no Go profiler"),
            (self.logtostderr.is_some(), "klog's flags other than --v have no effect: logs go to standard error"),
        ]
        .into_iter()
        .filter_map(|(given, note)| given.then_some(note))
    }
}

/// The flags that the Cluster API Operator makes of a provider's `spec.manager`, and that CAPG does not have.
#[derive(Debug, Args)]
pub struct ClusterApiOperator {
    /// The most objects of one kind to work on at once, whatever the flag for that kind says
    #[arg(long, value_name = "N", help_heading = "Work")]
    max_concurrent_reconciles: Option<NonZeroU16>,
    #[arg(long, hide = true, value_parser = refuse(
        "use --diagnostics-address, which is spec.manager.metrics.diagnosticsAddress in the Cluster API Operator"
    ))]
    metrics_bind_addr: Option<String>,
    #[arg(long, hide = true, value_parser = refuse(
        "the Lease has CAPG's name, so that the two never work at once; leave this flag out, or \
         spec.manager.leaderElection.resourceName in the Cluster API Operator"
    ))]
    leader_election_id: Option<String>,
    #[arg(long, hide = true, value_parser = refuse(
        "there are no webhooks; leave this flag out, or spec.manager.webhook in the Cluster API Operator"
    ))]
    webhook_host: Option<String>,
}

impl ClusterApiOperator {
    pub fn limit_concurrency(&self, provider: &mut ProviderOptions) {
        let Some(most) = self.max_concurrent_reconciles else { return };
        for limit in [&mut provider.gcpcluster_concurrency, &mut provider.gcpmachine_concurrency] {
            *limit = NonZeroU16::new(*limit).map_or(most, |own| own.min(most)).get();
        }
    }
}

fn refuse(fix: &'static str) -> impl Fn(&str) -> Result<String, &'static str> + Clone {
    move |_| Err(fix)
}

fn listen(text: &str) -> Result<Listen, String> {
    let listen = match text.strip_prefix(':') {
        _ if matches!(text, "" | "0") => Some(Listen::Nowhere),
        Some(port) => port.parse().ok().map(Listen::Port),
        None => text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next()).map(Listen::At),
    };
    listen.ok_or_else(|| "expected :PORT, HOST:PORT or 0".to_owned())
}

/// Machine pools are served whatever their gate says, so that a Deployment that has CAPG's default keeps working.
fn feature_gate(text: &str) -> Result<String, String> {
    match text.trim().split_once('=') {
        Some((_, value)) if value.eq_ignore_ascii_case("false") => Ok(text.to_owned()),
        Some(("MachinePool", value)) if value.eq_ignore_ascii_case("true") => Ok(text.to_owned()),
        None if text.is_empty() => Ok(String::new()),
        _ => Err("of CAPG's feature gates only MachinePool can be true, since GKE is not supported; set it to false"
            .to_owned()),
    }
}
