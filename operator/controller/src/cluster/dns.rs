//! Looks up the endpoint's name before one of its possible IPs is given up.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hickory_resolver::Resolver;
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use kube::api::ObjectMeta;
use plimsoll_cloud::Problem;
use plimsoll_gcp::cluster::{IpRelease, RELEASE_IPS_ANNOTATION};

use crate::kubernetes::annotation;
use crate::provider::Context;

pub async fn check(context: &Context, object: &ObjectMeta, release: &IpRelease) -> Result<(), Problem> {
    if release.is_confirmed_by(annotation(object, RELEASE_IPS_ANNOTATION)) {
        return Ok(());
    }
    for name in &release.names {
        let answer = Box::pin(look_up(context.options.dns_server, name)).await;
        let explain =
            |error: NetError| if error.is_no_records_found() { "no address".to_owned() } else { error.to_string() };
        release.check(name, answer.map_err(explain))?;
    }
    Ok(())
}

/// Each look-up has a resolver of its own, so no answer comes from a cache of ours.
async fn look_up(server: Option<SocketAddr>, name: &str) -> Result<BTreeSet<Ipv4Addr>, NetError> {
    let mut builder = match server {
        None => Resolver::builder_tokio()?,
        Some(address) => {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            Resolver::builder_with_config(
                ResolverConfig::from_name_servers(vec![server]),
                TokioRuntimeProvider::default(),
            )
        }
    };
    builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4Only;
    let found = builder.build()?.lookup_ip(name).await?;
    Ok(found.iter().filter_map(|ip| if let IpAddr::V4(ip) = ip { Some(ip) } else { None }).collect())
}
