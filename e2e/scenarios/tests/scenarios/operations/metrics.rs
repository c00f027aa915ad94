//! Each metric moves when it should, and the manual and the alerts speak of those that exist.

use std::collections::BTreeSet;

use anyhow::ensure;
use plimsoll_sandbox::loopback_client;
use plimsoll_scenarios::{MachineManifest, Manifest, Result, Scenario, Value, ZONE, eventually, json, text};
use regex::Regex;

use super::shipped;
use crate::fixtures::PROBE_FIREWALL;
use crate::machines::polling;

fn small_cluster() -> Manifest {
    Manifest::external("demo")
        .spec(json!({"failureDomains": [ZONE]}))
        .load_balancer(json!({"drainingTimeoutSeconds": 0}))
}

/// Waits until the series of `plimsoll_NAME` whose labels contain `labels` add up to `expected`.
async fn reaches(s: &Scenario, name: &str, labels: &str, expected: u32) -> Result<()> {
    eventually(&format!("{name}{{{labels}}} to be {expected}"), async || {
        let value = s.metric(&format!("plimsoll_{name}"), labels).await?;
        ensure!((value - f64::from(expected)).abs() < 0.5, "it is {value}");
        Ok(())
    })
    .await
}

async fn page(s: &mut Scenario) -> Result<String> {
    let url = format!("http://{}/metrics", s.operator()?.diagnostics);
    Ok(loopback_client()?.get(url).send().await?.text().await?)
}

#[test]
fn they_follow_a_clusters_life() -> Result<()> {
    polling().run(async |s| {
        let refusal = json!({"type": "error", "reason": "forbidden"});
        s.cloud.fault(json!({"call": "compute.networks.insert", "count": 1, "effect": refusal})).await?;
        let cluster = s.ready(&small_cluster()).await?;
        s.pass(&cluster).await?;
        reaches(s, "leader", "", 1).await?;
        reaches(s, "passes_total", r#"controller="gcpcluster",outcome="failed""#, 1).await?;
        assert!(s.metric("plimsoll_passes_total", r#"controller="gcpcluster",outcome="settled""#).await? > 0.0);
        reaches(s, "cloud_calls_total", r#"method="networks.insert",code="403""#, 1).await?;
        reaches(s, "cloud_calls_total", r#"method="networks.insert",code="200""#, 1).await?;
        reaches(s, "operation_duration_seconds_count", r#"method="networks.insert""#, 1).await?;
        assert!(s.metric("plimsoll_operation_duration_seconds_sum", "networks.insert").await? > 0.0);
        reaches(s, "time_to_ready_seconds_count", r#"controller="gcpcluster""#, 1).await?;
        assert!(s.metric("plimsoll_time_to_ready_seconds_sum", "gcpcluster").await? > 0.0);

        cluster.patch_spec(json!({"additionalLabels": {"team": "blue"}})).await?;
        cluster.ready().await?;
        s.pass(&cluster).await?;
        reaches(s, "drift_repairs_total", "", 0).await?;
        s.cloud.delete(PROBE_FIREWALL).await?;
        cluster.touch().await?;
        reaches(s, "drift_repairs_total", r#"kind="firewalls""#, 1).await?;

        let master = s.running(&MachineManifest::control_plane("master")).await?;
        let balancer = format!(r#"namespace="{}",name="demo",scheme="External""#, s.namespace.name);
        reaches(s, "time_to_ready_seconds_count", r#"controller="gcpmachine""#, 1).await?;
        reaches(s, "unhealthy_backends", &balancer, 1).await?;
        let _server = s.serve_api(&master, 6443).await?;
        reaches(s, "unhealthy_backends", &balancer, 0).await?;
        reaches(s, "backends", &balancer, 1).await?;
        reaches(s, "time_to_ready_seconds_count", r#"controller="gcpcluster""#, 1).await?;
        reaches(s, "drift_repairs_total", "", 1).await?;

        s.delete_leaves_nothing(&cluster).await?;
        eventually("the cluster's series to go", async || {
            ensure!(!page(s).await?.contains(&balancer), "they are still there");
            Ok(())
        })
        .await
    })
}

#[test]
fn the_manual_and_the_alerts_name_those_that_exist() -> Result<()> {
    polling().run(async |s| {
        // A metric appears with its first series.
        let cluster = s.ready(&small_cluster()).await?;
        s.pass(&cluster).await?;
        s.cloud.delete(PROBE_FIREWALL).await?;
        s.pass(&cluster).await?;
        reaches(s, "drift_repairs_total", "", 1).await?;
        let page = page(s).await?;

        let name = Regex::new(r"\b(plimsoll_[a-z_]+?)(?:_bucket|_sum|_count)?\b")?;
        let names = |text: &str| name.captures_iter(text).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>();
        let series: Vec<_> = page.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(names(&shipped("docs/user/operations.md")?), names(&series.join("\n")));

        let alerts: Value = serde_saphyr::from_str(&shipped("config/monitoring/alerts.yaml")?)?;
        let rules = alerts["groups"][0]["rules"].as_array().cloned().unwrap_or_default();
        assert!(!rules.is_empty());
        let (metric, label) = (Regex::new(r"plimsoll_\w+")?, Regex::new(r#"(\w+)=~?"|\$labels\.(\w+)"#)?);
        for rule in &rules {
            let used: Vec<_> = metric.find_iter(text(&rule["expr"])).map(|found| found.as_str()).collect();
            assert!(!used.is_empty(), "{rule}");
            let words = format!("{} {}", text(&rule["expr"]), text(&rule["annotations"]["summary"]));
            for name in used {
                let sample = series.iter().find(|line| line.split(['{', ' ']).next() == Some(name));
                let sample = sample.unwrap_or_else(|| panic!("there is no {name}"));
                for (_, [label]) in label.captures_iter(&words).map(|found| found.extract()) {
                    assert!(sample.contains(&format!("{label}=")), "{name} has no label {label}");
                }
            }
            assert!(shipped("docs/user/operations.md")?.contains(text(&rule["alert"])), "the manual lacks {rule}");
        }
        Ok(())
    })
}
