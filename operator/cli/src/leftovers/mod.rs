//! `plimsoll leftovers`: what has outlived its owner in a project.

mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Args;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, Resource, ResourceExt};
use plimsoll_controller::google::Connection;
use plimsoll_crds::GCPCluster;
use plimsoll_gcp::cleanup::Inventory;
use plimsoll_gcp::cluster::Neighbour;
use plimsoll_gcp::{Mark, OWNER_ID_ANNOTATION};

use self::report::Report;
use crate::google_flags::GoogleFlags;
use crate::kubectl::KubeFlags;
use crate::live::{explain, list, plain};
use crate::output::Format;
use crate::runtime::block_on;

const CAUTION: &str = "Another management cluster may own what is listed, and a workload cluster without nodes may still \
                       want its load balancers. Make sure before you delete anything.";

#[derive(Debug, Args)]
#[command(
    args_override_self = true,
    mut_arg("namespace", |flag| flag.help("Refused, since an owner may be in any namespace").hide(true)),
    after_help = "Exit status: 0 if there are no leftovers, 1 if there are or may be some, 2 on an error."
)]
pub struct Options {
    /// The project's id
    #[arg(long, value_name = "ID")]
    project: String,
    /// The form of the output
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten, next_help_heading = "The management cluster")]
    kube: KubeFlags,
    #[command(flatten)]
    google: GoogleFlags,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    anyhow::ensure!(options.kube.namespace.is_none(), "an owner may be in any namespace; leave out --namespace");
    let report = block_on(find(options))?;
    options.output.print(&report)?;
    Ok(if report.notes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn find(options: &Options) -> Result<Report> {
    let (client, project) = (options.kube.connect().await?, &options.project);
    let access = options.google.access_without_secrets()?;
    let compute = access.compute("", &Connection::default(), project).await.map_err(explain)?;
    // The cloud is read first, so that the owner of anything in it is seen, however new.
    let inventory = Inventory::of_project(&compute, project).await.map_err(explain)?;

    let kinds = inventory.marks().map(|mark| mark.kind.to_string());
    let mut owners = Owners::default();
    for kind in kinds.chain([GCPCluster::kind(&()).into_owned()]).collect::<BTreeSet<_>>() {
        owners.add(&client, &kind).await?;
    }
    let clusters: Vec<GCPCluster> = list(&Api::all(client), "").await?;
    let clusters: Vec<_> = clusters.iter().map(|cluster| Neighbour::new(cluster.name_any(), &cluster.spec)).collect();

    let unread = |kind: &plimsoll_gcp::Kind| {
        format!("You may not read the {}, so there may be more leftovers.", kind.collection())
    };
    let mut notes: Vec<String> = inventory.unread.iter().map(unread).collect();
    let leftovers = inventory.leftovers(|mark| owners.has(mark), &clusters);
    notes.extend((!leftovers.is_empty()).then(|| CAUTION.to_owned()));
    Ok(Report { project: project.clone(), leftovers: leftovers.into_iter().map(Into::into).collect(), notes })
}

/// The owner id of each object, by its kind, namespace and name.
#[derive(Default)]
struct Owners(BTreeMap<[String; 3], Option<String>>);

impl Owners {
    /// Goes by metadata, so that an object that does not decode still counts.
    async fn add(&mut self, client: &Client, kind: &str) -> Result<()> {
        let kind_of_ours = GroupVersionKind::gvk(&GCPCluster::group(&()), &GCPCluster::version(&()), kind);
        let api: Api<DynamicObject> = Api::all_with(client.clone(), &ApiResource::from_gvk(&kind_of_ours));
        let objects = api.list_metadata(&ListParams::default()).await.map_err(plain);
        let objects =
            objects.with_context(|| format!("cannot list the {kind}s of all namespaces of the management cluster"))?;
        for object in objects {
            let key = [kind.to_owned(), object.namespace().unwrap_or_default(), object.name_any()];
            self.0.insert(key, object.annotations().get(OWNER_ID_ANNOTATION).cloned());
        }
        Ok(())
    }

    /// An object without an owner id may only have lost it, as to `kubectl replace`.
    fn has(&self, mark: &Mark) -> bool {
        let found = self.0.get(&[mark.kind.to_string(), mark.namespace.clone(), mark.name.clone()]);
        found.is_some_and(|owner_id| owner_id.as_ref().is_none_or(|id| *id == mark.owner_id))
    }
}
