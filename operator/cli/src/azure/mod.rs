//! A Service on Azure. It shares its documents with all others, which are held still so that the plan is about it alone.

mod shown;
mod tree;

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow};
use k8s_openapi::api::core::v1::{Node, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::{Api, ResourceExt};
use plimsoll_azure::arm::Arm;
use plimsoll_azure::service::{Cluster, Host, Outlook, Owner, Rehearsal, Scope, Stem, Survey, Tenant};
use plimsoll_azure::{Config, Id, PoolType, Site};
use plimsoll_cloud::Problem;
use plimsoll_controller::kubernetes::{label, within};
use plimsoll_controller::manager::Manager;
use plimsoll_controller::service::azure::AzureOptions;
use plimsoll_controller::service::gcp::preview::NOT_OURS;
use plimsoll_controller::service::workload::SERVICE_NAME_LABEL;
use serde_json::{Value, json};

use super::live::{Live, list};
use super::plan::ObjectPlan;
use super::service::{cluster_id, stand_in_node_ports};
use super::target::Target;

/// A Service's plan, with the cloud before and after it.
pub struct Forecast {
    pub plan: ObjectPlan,
    /// Why the Service is refused.
    pub refusal: Option<String>,
    pub site: Site,
    pub stem: Stem,
    pub before: BTreeMap<Id, Value>,
    pub after: BTreeMap<Id, Value>,
}

impl Forecast {
    pub fn into_plan(self) -> Result<ObjectPlan> {
        self.refusal.map_or(Ok(self.plan), |refusal| Err(anyhow!(refusal)))
    }
}

pub async fn forecast(
    live: &Live<'_>,
    options: &AzureOptions,
    target: &Target,
    mut service: Service,
) -> Result<Forecast> {
    let (config, scope, watched) = (options.config()?, options.scope(), &live.flags.controller_namespace);
    let (client, site) = (&live.client, &config.site);
    let on_ports = stand_in_node_ports(&mut service);
    let (all, nodes) = (within(client, watched), Api::all(client.clone()));
    let (mut services, nodes): (Vec<Service>, Vec<Node>) = tokio::try_join!(list(&all, ""), list(&nodes, ""))?;
    let slices: Vec<EndpointSlice> = match site.pool_type {
        PoolType::PodIp => list(&within(client, watched), SERVICE_NAME_LABEL).await?,
        PoolType::NodeIp | PoolType::NodeIpConfiguration => Vec::new(),
    };
    services.retain(|other| other.uid() != service.uid() && scope.attends(other));
    let mut tenants: Vec<Tenant> = services.iter().map(|other| tenant(other, &slices, site, scope)).collect();
    tenants.iter_mut().for_each(Tenant::hold_still);
    tenants.extend(scope.attends(&service).then(|| tenant(&service, &slices, site, scope)));

    let owner = Owner::new(&cluster_id(client).await?, watched);
    let cluster = Cluster::new(site, &owner, tenants, nodes.iter().map(|node| Host::of(node, site)).collect());
    let manager = Manager::for_command(client.clone());
    let arm = Arm::new(&config, options.azure_metadata_endpoint.clone(), manager.metrics, manager.options.call_timeout);
    let arm = arm.context("cannot set up TLS; install CA certificates")?;
    let survey = Survey::take(&arm, &cluster).await.map_err(|problem| anyhow!(explain(&problem)))?;
    rehearse(target, &service, site, cluster, survey, on_ports).await
}

/// In a cluster with no nodes, and a cloud with only its security group.
pub async fn forecast_offline(
    config: Option<Config>,
    scope: Scope,
    target: &Target,
    mut service: Service,
) -> Result<Forecast> {
    let mut notes = stand_in_node_ports(&mut service);
    notes.push("There is taken to be no node, and nothing in Azure but the security group.".to_owned());
    if config.is_none() {
        notes.push("Without --cloud-config, the names of the cluster's resources are stand-ins.".to_owned());
    }
    let site = config.map_or_else(stand_in_config, Ok)?.site;
    let tenants = scope.attends(&service).then(|| tenant(&service, &[], &site, scope)).into_iter().collect();
    let owner = Owner::new("", "");
    let mut survey = Survey::default();
    survey.resources.insert(site.security_group.clone(), json!({"properties": {}}));
    rehearse(target, &service, &site, Cluster::new(&site, &owner, tenants, Vec::new()), survey, notes).await
}

fn stand_in_config() -> Result<Config> {
    let file = json!({
        "tenantId": "tenant", "subscriptionId": "subscription", "resourceGroup": "my-group", "location": "eastus",
        "vnetName": "my-network", "subnetName": "nodes", "securityGroupName": "nodes", "useManagedIdentityExtension": true,
    });
    Config::parse(file.to_string().as_bytes(), "kubernetes", |_| None).map_err(|fix| anyhow!(fix))
}

fn tenant(service: &Service, slices: &[EndpointSlice], site: &Site, scope: Scope) -> Tenant {
    let is_its_own = |slice: &&EndpointSlice| {
        slice.metadata.namespace == service.metadata.namespace
            && label(&slice.metadata, SERVICE_NAME_LABEL) == service.metadata.name.as_deref()
    };
    Tenant::of(service, &slices.iter().filter(is_its_own).collect::<Vec<_>>(), site, scope)
}

async fn rehearse(
    target: &Target,
    service: &Service,
    site: &Site,
    cluster: Cluster<'_>,
    survey: Survey,
    notes: Vec<String>,
) -> Result<Forecast> {
    let (stem, before) = (Stem::of_uid(&service.uid().unwrap_or_default()), survey.resources.clone());
    let rehearsal = Rehearsal::of(cluster, survey).await.map_err(|problem| anyhow!(explain(&problem)))?;
    let (mut plan, mut refusal) = (ObjectPlan::empty(target.clone()), None);
    plan.location = Some(format!("resource group {}, {}", site.node_group.name(), site.location));
    if let Some(standing) = rehearsal.standings.get(&stem) {
        for (blueprint, pass) in &rehearsal.passes {
            plan.append(ObjectPlan::new(target.clone(), &blueprint.wanted, &blueprint.observed, pass));
        }
        if let Outlook::Failed(problem) = &standing.outlook {
            refusal = Some(explain(problem));
        }
        let stand_in = |address| format!("{address} stands in for an address that Azure will choose.");
        plan.notes.extend(
            standing
                .remarks
                .iter()
                .chain(&standing.warnings)
                .cloned()
                .chain(rehearsal.stand_ins.iter().map(stand_in))
                .chain(notes),
        );
    } else {
        plan.notes.push(NOT_OURS.to_owned());
    }
    Ok(Forecast { plan, refusal, site: site.clone(), stem, before, after: rehearsal.resources })
}

fn explain(Problem { reason, message }: &Problem) -> String {
    format!("{reason:?}: {message}")
}
