//! Which Services the controller takes, and which it never touches.

use plimsoll_scenarios::{Result, Scenario, Service, ServiceManifest, assert_has, json, services_scenario, text};

use super::{EXTERNAL_CLASS, EXTERNAL_FINALIZER, INTERNAL_CLASS, INTERNAL_FINALIZER, MARKER, only};

const INTERNAL: &str = "--enable-l4-neg";
const EXTERNAL: &str = "--enable-l4-netlb-neg";
pub(super) const BY_DEFAULT: &str = "--enable-l4-netlb-neg-default";

async fn expect_taken(s: &Scenario, service: &Service, scheme: &str) -> Result<()> {
    service.ip().await?;
    let finalizer = if scheme == "INTERNAL" { INTERNAL_FINALIZER } else { EXTERNAL_FINALIZER };
    assert_has(&service.get().await?["metadata"], json!({"finalizers": [finalizer]}));
    assert_has(&s.balancer(service).await?, only(scheme));
    Ok(())
}

/// The audit log has every write, so one that was undone again counts too.
pub(super) fn expect_untouched(s: &Scenario, service: &Service) -> Result<()> {
    let is_it = |segment: &str| segment == service.name;
    let mut writes = s.api_writes()?;
    writes.retain(|call| call.uri.split(['/', '?']).any(is_it));
    assert_eq!(writes, [], "{}", service.name);
    Ok(())
}

/// Offers one Service of each sort to a controller with `flags`, which must take those named in `taken`.
fn takes(flags: &[&str], taken: &[&str]) -> Result<()> {
    services_scenario(async |s| {
        s.kill_operator();
        s.add_nodes("a").await?;
        let mut offered = Vec::new();
        for (manifest, scheme) in [
            (ServiceManifest::internal("internal"), "INTERNAL"),
            (ServiceManifest::plain("internal-class").class(INTERNAL_CLASS), "INTERNAL"),
            (ServiceManifest::external("opted-in"), "EXTERNAL"),
            (ServiceManifest::plain("external-class").class(EXTERNAL_CLASS), "EXTERNAL"),
            (ServiceManifest::plain("plain"), "EXTERNAL"),
        ] {
            offered.push((s.namespace.apply_service(&manifest).await?, scheme));
        }
        s.restart_with(flags).await?;

        // It is ours under any flags, and comes last, so the others have had their turn once it is ready.
        let witness = ServiceManifest::internal("witness").finalizer(INTERNAL_FINALIZER).annotation(MARKER, "gcp");
        s.namespace.expose(&witness).await?;
        for (service, scheme) in &offered {
            if taken.contains(&service.name.as_str()) {
                expect_taken(s, service, scheme).await?;
            } else {
                expect_untouched(s, service)?;
                assert_has(&s.balancer(service).await?, json!({"networkEndpointGroups": [], "healthChecks": []}));
            }
        }
        Ok(())
    })
}

#[test]
fn the_internal_flag_takes_internal_services() -> Result<()> {
    takes(&[INTERNAL], &["internal", "internal-class"])
}

#[test]
fn the_external_flag_takes_those_that_opt_in() -> Result<()> {
    takes(&[EXTERNAL], &["opted-in", "external-class"])
}

#[test]
fn the_default_flag_takes_every_external_service() -> Result<()> {
    takes(&[EXTERNAL, BY_DEFAULT], &["opted-in", "external-class", "plain"])
}

#[test]
fn the_default_flag_needs_the_external_one() -> Result<()> {
    services_scenario(async |s| {
        for (flags, errors) in [(&[BY_DEFAULT][..], 1), (&[INTERNAL, BY_DEFAULT], 2)] {
            let error = format!("{:#}", s.restart_with(flags).await.expect_err("it started"));
            assert!(error.contains("a process ended"), "{error}");
            let log = s.operator_log()?;
            let mentions = log.split_whitespace().filter(|word| word.trim_matches(['`', ',', ';', '.']) == EXTERNAL);
            assert!(mentions.count() >= errors, "{log}");
        }
        Ok(())
    })
}

#[test]
fn ours_stay_ours_when_the_flags_go() -> Result<()> {
    services_scenario(async |s| {
        s.add_nodes("a").await?;
        s.restart_with(&[INTERNAL, EXTERNAL, BY_DEFAULT]).await?;
        let manifests = [ServiceManifest::internal("inside"), ServiceManifest::plain("outside")];
        for manifest in &manifests {
            s.namespace.expose(manifest).await?;
        }

        s.restart_with(&[]).await?;
        for manifest in manifests {
            let service = s.namespace.apply_service(&manifest.ports(&[9090], &[])).await?;
            s.comes_to_build(&service, json!({"forwardingRules": [{"ports": ["9090"]}]})).await?;
            service.delete().await?;
            service.gone().await?;
        }
        s.cloud.expect_no_balancer().await
    })
}

#[test]
fn what_another_controller_serves_is_never_touched() -> Result<()> {
    services_scenario(async |s| {
        s.kill_operator();
        s.add_nodes("a").await?;
        let mut theirs = Vec::new();
        for manifest in [
            ServiceManifest::internal("groups").finalizer("gke.networking.io/l4-ilb-v1"),
            ServiceManifest::external("pool").finalizer("gke.networking.io/l4-netlb-v1"),
            ServiceManifest::external("ingress-gce").finalizer("gke.networking.io/l4-netlb-v2"),
            ServiceManifest::internal("foreign").class("example.com/other"),
            ServiceManifest::internal("legacy").class("networking.gke.io/l4-regional-internal-legacy"),
            ServiceManifest::internal("cluster-ip")
                .spec(json!({"type": "ClusterIP", "allocateLoadBalancerNodePorts": null})),
        ] {
            theirs.push(s.namespace.apply_service(&manifest).await?);
        }
        // An older cloud controller manager adds no finalizer of Google's.
        let served = s.namespace.apply_service(&ServiceManifest::plain("served")).await?;
        served.patch_status(json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})).await?;
        theirs.push(served);
        s.restart_with(&[INTERNAL, EXTERNAL, BY_DEFAULT]).await?;

        let witness = s.namespace.expose(&ServiceManifest::plain("witness")).await?;
        s.unexpose_leaves_nothing(&witness).await?;
        theirs.iter().try_for_each(|service| expect_untouched(s, service))
    })
}

#[test]
fn a_rule_under_the_cloud_controller_managers_name_makes_it_theirs() -> Result<()> {
    services_scenario(async |s| {
        s.kill_operator();
        s.add_nodes("a").await?;
        let service = s.namespace.apply_service(&ServiceManifest::internal("theirs")).await?;
        let uid = text(&service.get().await?["metadata"]["uid"]).replace('-', "");
        let name = format!("a{}", &uid[..31]);
        s.cloud.post("global/healthChecks", json!({"name": name, "type": "TCP", "tcpHealthCheck": {}})).await?;
        let checks = [format!("global/healthChecks/{name}")];
        let backend = json!({"name": name, "loadBalancingScheme": "INTERNAL", "healthChecks": checks});
        s.cloud.post("regions/us-central1/backendServices", backend).await?;
        let backend = format!("regions/us-central1/backendServices/{name}");
        let rule =
            json!({"name": name, "loadBalancingScheme": "INTERNAL", "backendService": backend, "ports": ["8080"]});
        s.cloud.post("regions/us-central1/forwardingRules", rule).await?;
        let before = s.cloud.balancer_parts().await?;
        s.start_operator().await?;

        let witness = s.namespace.expose(&ServiceManifest::internal("witness")).await?;
        witness.delete().await?;
        witness.gone().await?;
        assert_eq!(s.cloud.balancer_parts().await?, before);
        expect_untouched(s, &service)
    })
}
