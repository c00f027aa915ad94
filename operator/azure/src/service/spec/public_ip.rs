//! The annotations on public IPs.

use std::collections::BTreeMap;

use super::annotations::{Annotations, wrong};
use crate::config::parse_tags;
use crate::resources::{Family, IpTag};
use crate::{Group, Id, Kind, Problem, Site};

pub const GROUP: &str = "azure-load-balancer-resource-group";
const TAGS: &str = "azure-pip-tags";
const LABEL: &str = "azure-dns-label-name";
/// Tags that start like this tell whose a public IP is.
const RESERVED_TAGS: [&str; 2] = ["plimsoll-", "k8s-azure-"];

#[derive(Clone, Debug)]
pub struct IpSettings {
    pub group: Group,
    pub names: BTreeMap<Family, String>,
    pub prefixes: BTreeMap<Family, Id>,
    /// Empty to have none.
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub ip_tags: Option<Vec<IpTag>>,
}

impl IpSettings {
    pub fn of(annotations: &Annotations, families: &[Family], site: &Site) -> Result<Self, Problem> {
        let (mut names, mut prefixes) = (BTreeMap::new(), BTreeMap::new());
        for family in families {
            // A Service with IPv6 alone may use the keys without a suffix.
            let key = |plain: &str| {
                let suffixed = format!("{plain}{}", family.suffix().to_lowercase());
                if families.len() > 1 || annotations.text(&suffixed).is_some() { suffixed } else { plain.to_owned() }
            };
            names.extend(annotations.name(&key("azure-pip-name"))?.map(|name| (*family, name.to_owned())));
            let key = key("azure-pip-prefix-id");
            if let Some(id) = annotations.text(&key) {
                let prefix = Id::within(id).filter(|prefix| prefix.kind == Kind::Prefix);
                prefixes.insert(*family, prefix.ok_or_else(|| wrong(&key, id, "the whole id of a public IP prefix"))?);
            }
        }

        let pairs = |key: &str| {
            let pair =
                |item| annotations.or_warn(parse_tags(item).map_err(|_| wrong(key, item, "pairs such as a=b,c=d")));
            annotations.raw(key).map(|_| annotations.list(key).flat_map(pair).collect::<BTreeMap<_, _>>())
        };
        let mut tags = pairs(TAGS).unwrap_or_default();
        tags.retain(|key, _| {
            let is_reserved = RESERVED_TAGS.iter().any(|word| key.to_lowercase().starts_with(word));
            let reserved = || wrong(TAGS, key, "a tag that starts with neither plimsoll- nor k8s-azure-");
            annotations.or_warn(if is_reserved { Err(reserved()) } else { Ok(true) })
        });
        let ip_tags = pairs("azure-pip-ip-tags")
            .map(|tags| tags.into_iter().map(|(ip_tag_type, tag)| IpTag { ip_tag_type, tag }).collect());

        let label = annotations.or_warn(match annotations.raw(LABEL) {
            Some(label) if !label.is_empty() && !is_label(label) => {
                Err(wrong(LABEL, label, "3 to 63 lower-case letters, digits and inner hyphens, a letter first"))
            }
            label => Ok(label),
        });
        let group = annotations.name(GROUP)?;
        let group = group.map_or_else(|| site.ip_group.clone(), |name| Group::new(&site.network_subscription, name));
        Ok(Self { group, names, prefixes, label: label.map(str::to_owned), tags, ip_tags })
    }
}

fn is_label(text: &str) -> bool {
    (3..=63).contains(&text.len())
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && !text.ends_with('-')
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
