//! What the pass can reach: Azure, and the watched objects of the workload cluster.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use k8s_openapi::api::core::v1::{Node, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use plimsoll_azure::arm::Arm;
use plimsoll_azure::service::{ManagedService, NodeInfo, Owner, Scope};
use plimsoll_azure::{Config, PoolType, Site};

use super::options::AzureOptions;
use crate::kubernetes::{Guarded, Watch, key_of};
use crate::manager::Manager;
use crate::service::object::ServiceObject;
use crate::service::workload::{cluster_id, service_of, watch_nodes, watch_services, watch_slices};

pub struct Context {
    pub manager: Manager,
    pub arm: Arm,
    pub site: Site,
    pub scope: Scope,
    pub owner: Owner,
    pub services: Watch<Guarded<ServiceObject>>,
    pub nodes: Watch<Node>,
    /// Empty unless the pools hold pods.
    pub slices: Watch<EndpointSlice>,
}

impl Context {
    /// Starts the watches, and returns once each has listed its objects.
    pub async fn start(manager: Manager, options: AzureOptions, config: Config) -> Result<Self> {
        let (scope, metrics, deadline) = (options.scope(), manager.metrics.clone(), manager.options.call_timeout);
        let arm = Arm::new(&config, options.azure_metadata_endpoint, metrics, deadline);
        let arm = arm.context("cannot set up TLS; install CA certificates")?;
        let owner = Owner::new(&cluster_id(&manager.client).await, &manager.options.namespace);
        let (services, nodes) = tokio::join!(watch_services(&manager), watch_nodes(&manager));
        let slices = match config.site.pool_type {
            PoolType::PodIp => watch_slices(&manager).await,
            PoolType::NodeIp | PoolType::NodeIpConfiguration => Watch::of([]),
        };
        Ok(Self { manager, arm, site: config.site, scope, owner, services, nodes, slices })
    }

    pub fn nodes(&self) -> Vec<NodeInfo> {
        self.nodes.store.state().iter().map(|node| NodeInfo::of(node, &self.site)).collect()
    }

    pub fn managed_services<'a>(&self, services: impl Iterator<Item = &'a Service>) -> Vec<ManagedService> {
        let all = self.slices.store.state();
        let mut slices: HashMap<_, Vec<&EndpointSlice>> = HashMap::new();
        for slice in &all {
            slices.entry(service_of(slice)).or_default().push(slice);
        }
        let managed = |service: &Service| {
            ManagedService::of(service, slices.get(&key_of(service)).map_or(&[], Vec::as_slice), &self.site, self.scope)
        };
        services.map(managed).collect()
    }
}
