//! The way from CAPG's own CRDs to ours.

use std::fs;

use anyhow::{Context, ensure};
use plimsoll_sandbox::kinds::CoreVersion;
use plimsoll_sandbox::tools::repository;
use plimsoll_scenarios::{Manifest, Result, Scenario, Setup, Value, eventually, json, reference};

use super::clusters::{Inherited, on_6443};

pub const PLURALS: [&str; 4] = ["gcpclusters", "gcpclustertemplates", "gcpmachines", "gcpmachinetemplates"];

/// CAPG's CRDs, with the label and the conversion settings that its release adds.
pub fn capgs_crds() -> Result<Option<Vec<Value>>> {
    let Some(folder) = reference("crds") else { return Ok(None) };
    let read = |plural: &&str| {
        let mut crd: Value = serde_saphyr::from_str(&fs::read_to_string(folder.join(format!("capg-{plural}.yaml")))?)?;
        crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta1": "v1beta1"});
        let service = json!({"namespace": "capg-system", "name": "capg-webhook-service", "path": "/convert"});
        let webhook = json!({"clientConfig": {"service": service}, "conversionReviewVersions": ["v1", "v1beta1"]});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        Ok(crd)
    };
    PLURALS.iter().map(read).collect::<Result<_>>().map(Some)
}

/// Puts CAPG's CRDs in the place of ours. With `replace`, nothing of ours is left in them.
pub async fn install(s: &Scenario, crds: &[Value], verb: &[&str]) -> Result<()> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string();
    s.plane().kubectl(&[verb, &["--filename", "-"]].concat(), &list).await?;
    in_force(s, false).await
}

/// Waits until the API server does, or does not, know a field that only our schema has.
async fn in_force(s: &Scenario, ours: bool) -> Result<()> {
    let probe = Manifest::external("probe").load_balancer(json!({"drainingTimeoutSeconds": 1})).gcp_cluster.to_string();
    eventually("the CRDs to come into force", async || {
        let answer = s.kubectl(&["create", "--dry-run=server", "--filename", "-"], &probe).await;
        let is_unknown = answer.as_ref().is_err_and(|error| error.to_string().contains("unknown field"));
        ensure!(if ours { answer.is_ok() } else { is_unknown }, "the answer is {answer:?}");
        Ok(())
    })
    .await
}

pub async fn install_ours(s: &Scenario) -> Result<()> {
    let folder = repository().join("config/crd");
    let folder = folder.to_str().context("the checkout's path is not text")?;
    s.plane().kubectl(&["apply", "--server-side", "--force-conflicts", "--kustomize", folder], "").await?;
    in_force(s, true).await
}

/// One API server serves all three types in turn, since it takes longer to start than they do.
#[test]
fn each_type_stored_under_capgs_crds_is_taken_over() -> Result<()> {
    let Some(crds) = capgs_crds()? else { return Ok(()) };
    Setup::default().own_control_plane(CoreVersion::V1beta2).run(async |s| {
        let types =
            [Manifest::external("demo"), on_6443(Manifest::internal("demo")), Manifest::internal_external("demo")];
        for manifest in types {
            s.kill_operator();
            install(s, &crds, &["replace"]).await?;
            let inherited = Inherited::from_capg(s, manifest).await?;
            install_ours(s).await?;
            s.start_operator().await?;

            inherited.expect_taken_over(s).await?;
            assert!(inherited.cluster.get().await?["status"]["failureDomains"].is_array());
            inherited.live_on(s).await?;
        }
        Ok(())
    })
}
