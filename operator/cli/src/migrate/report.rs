//! What a check found, by cluster.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use kube::Resource;
use kube::api::ObjectMeta;
use plimsoll_controller::capi;
use serde::Serialize;

use crate::output::{BOLD, DIM, GREEN, RED, Safe, YELLOW, paint};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Breaks,
    Harm,
    Unchecked,
    Todo,
    Differs,
    Leak,
    Note,
    Adopt,
}

impl Severity {
    fn needs_attention(self) -> bool {
        !matches!(self, Self::Note | Self::Adopt)
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    verdict: Severity,
    /// As `KIND/NAME`.
    object: String,
    message: String,
}

/// The findings about one object.
#[derive(Debug)]
pub struct Findings {
    namespace: Option<String>,
    cluster: Option<String>,
    object: String,
    list: Vec<(Severity, String)>,
}

impl Findings {
    pub fn about(kind: &str, metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone(),
            cluster: capi::cluster_name(metadata).map(str::to_owned),
            object: format!("{kind}/{}", metadata.name.as_deref().unwrap_or_default()),
            list: Vec::new(),
        }
    }

    pub fn on<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self::about(&K::kind(&()), object.meta())
    }

    pub fn add(&mut self, verdict: Severity, message: impl Display) {
        self.list.push((verdict, message.to_string()));
    }

    pub fn add_all(&mut self, verdict: Severity, messages: impl IntoIterator<Item = impl Display>) {
        self.list.extend(messages.into_iter().map(|message| (verdict, message.to_string())));
    }

    pub fn with(mut self, verdict: Severity, message: impl Display) -> Self {
        self.add(verdict, message);
        self
    }
}

/// A cluster; or, without its name, a namespace's other objects; or, without either, the management cluster.
#[derive(Debug, Serialize)]
struct Section {
    namespace: Option<String>,
    cluster: Option<String>,
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    sections: Vec<Section>,
}

impl FromIterator<Findings> for Report {
    fn from_iter<I: IntoIterator<Item = Findings>>(all: I) -> Self {
        let mut by_cluster: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
        for Findings { namespace, cluster, object, list } in all {
            // A cluster is listed even if there is nothing to say, which shows that it was checked.
            if cluster.is_some() || !list.is_empty() {
                let finding = |(verdict, message)| Finding { verdict, object: object.clone(), message };
                by_cluster.entry((namespace, cluster)).or_default().extend(list.into_iter().map(finding));
            }
        }
        let section = |((namespace, cluster), mut findings): (_, Vec<Finding>)| {
            findings.sort_by(|a, b| (a.verdict, &a.object).cmp(&(b.verdict, &b.object)));
            Section { namespace, cluster, findings }
        };
        Self { sections: by_cluster.into_iter().map(section).collect() }
    }
}

impl Report {
    /// How many findings need attention.
    pub fn concerns(&self) -> usize {
        self.sections.iter().flat_map(|section| &section.findings).filter(|f| f.verdict.needs_attention()).count()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for Section { namespace, cluster, findings } in &self.sections {
            let title = match (namespace, cluster) {
                (Some(namespace), Some(cluster)) => format!("Cluster {namespace}/{cluster}"),
                (Some(namespace), None) => format!("Namespace {namespace}"),
                (None, _) => "Management cluster".to_owned(),
            };
            writeln!(f, "{}", paint(BOLD, title))?;
            for Finding { verdict, object, message } in findings {
                let style = match verdict {
                    Severity::Breaks | Severity::Harm | Severity::Unchecked => RED,
                    Severity::Todo | Severity::Differs | Severity::Leak => YELLOW,
                    Severity::Note => DIM,
                    Severity::Adopt => GREEN,
                };
                writeln!(f, "  {} {}: {}", paint(style, format!("{verdict:9}")), Safe(object), Safe(message))?;
            }
            writeln!(f)?;
        }
        let clusters = self.sections.iter().filter(|section| section.cluster.is_some()).count();
        writeln!(f, "Clusters checked: {clusters}. Findings that need attention: {}.", self.concerns())
    }
}
