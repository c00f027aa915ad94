//! Services on Google Cloud.

use aws_lc_rs::digest::{SHA256, digest};
use plimsoll_scenarios::faults::{Act, Story, sweep};
use plimsoll_scenarios::{Object, Result, Scenario, ServiceManifest, Setup, Value, eventually, has, json, text};

use super::{namesakes_mark, plant};

pub struct ServiceStory {
    first: fn() -> ServiceManifest,
    second: fn() -> ServiceManifest,
    /// The field of the forwarding rule that tells the two apart, and its value under each.
    difference: (&'static str, [&'static str; 2]),
    moves_endpoint: bool,
    setup: fn() -> Setup,
}

const SIDE_CHANGE: ServiceStory = ServiceStory {
    first: || ServiceManifest::internal("web"),
    second: || ServiceManifest::external("web"),
    difference: ("loadBalancingScheme", ["INTERNAL", "EXTERNAL"]),
    moves_endpoint: true,
    setup: Setup::services,
};

/// A control case: the same, by a story that does not expect another IP.
pub const UNEXPECTED_MOVE: ServiceStory = ServiceStory { moves_endpoint: false, ..SIDE_CHANGE };

/// The forwarding rule is replaced, and its IP has to outlive that.
const PROTOCOL_CHANGE: ServiceStory = ServiceStory {
    first: || ServiceManifest::external("web"),
    second: || ServiceManifest::external("web").ports(&[], &[8080]),
    difference: ("IPProtocol", ["TCP", "UDP"]),
    moves_endpoint: false,
    setup: Setup::services,
};

/// The same for a Service that comes late in a burst, and so gets its rule before its address.
const IN_A_BURST: ServiceStory =
    ServiceStory { setup: || Setup::services().flag("--fast-builds", "0"), ..PROTOCOL_CHANGE };

/// How the names of the Service's own resources end, which is what the controller lists by.
async fn name_ending(s: &Scenario) -> Result<String> {
    let hash = |text: &str| -> String {
        let bytes = digest(&SHA256, text.as_bytes());
        bytes.as_ref().iter().take(8).filter_map(|byte| char::from_digit(u32::from(byte % 36), 36)).collect()
    };
    let (cluster, namespace) = (hash(&s.namespace.cluster_id().await?), &s.namespace.name);
    Ok(format!("{cluster}-{namespace}-web-{}", hash(&format!("{cluster};{namespace};web"))))
}

impl Story for ServiceStory {
    fn setup(&self) -> Setup {
        (self.setup)()
    }

    async fn plant(&self, s: &Scenario) -> Result<()> {
        let (ending, namesake) = (name_ending(s).await?, namesakes_mark(s, "Service", "web"));
        let named = |role: &str, mut body: Value| {
            body["name"] = format!("k8s2-{role}{ending}").into();
            body
        };
        let group = json!({"networkEndpointType": "GCE_VM_IP", "network": "global/networks/default", "subnetwork": "regions/us-central1/subnetworks/default"});
        let check = json!({"type": "TCP", "tcpHealthCheck": {"port": 10256}, "description": namesake});
        let look_alikes = [
            ("zones/us-central1-f/networkEndpointGroups", named("", group)),
            ("regions/us-central1/healthChecks", named("old-", check)),
            ("regions/europe-west1/addresses", named("ext-", json!({"description": namesake}))),
            ("global/firewalls", named("old-", json!({"allowed": [{"IPProtocol": "tcp"}], "sourceTags": ["web"]}))),
        ];
        tokio::try_join!(plant(s, look_alikes), s.add_nodes("ab")).map(drop)
    }

    fn objects(&self, s: &Scenario) -> Vec<Object> {
        vec![s.namespace.object("v1", "Service", "web")]
    }

    async fn play(&self, s: &Scenario, act: Act) -> Result<()> {
        match act {
            Act::Create | Act::Revert => s.namespace.apply_service(&(self.first)()).await.map(drop),
            Act::Change => s.namespace.apply_service(&(self.second)()).await.map(drop),
            Act::Delete => self.objects(s)[0].delete().await,
        }
    }

    async fn reached(&self, s: &Scenario, act: Act) -> Result<()> {
        let (manifest, index) = if act == Act::Change { (self.second, 1) } else { (self.first, 0) };
        let (service, (field, values)) = (s.namespace.apply_service(&manifest()).await?, self.difference);
        let built = json!({"forwardingRules": [{field: values[index]}], "backendServices": [{}], "addresses": [{}]});
        let rule = s.comes_to_build(&service, built).await?["forwardingRules"][0].take();
        assert!(text(&rule["name"]).ends_with(&name_ending(s).await?), "the look-alikes do not look like {rule}");
        s.comes_to_spread(&service, &[1, 1]).await?;
        eventually("the IP to be published", async || has(&service.ip().await?.into(), &rule["IPAddress"])).await
    }

    fn moves_endpoint(&self) -> bool {
        self.moves_endpoint
    }
}

#[test]
fn a_service_that_changes_its_side() -> Result<()> {
    sweep(&SIDE_CHANGE)
}

#[test]
fn a_service_that_changes_its_protocol() -> Result<()> {
    sweep(&PROTOCOL_CHANGE)
}

#[test]
fn a_service_that_is_built_in_a_burst() -> Result<()> {
    sweep(&IN_A_BURST)
}
