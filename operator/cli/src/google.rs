//! How Compute Engine's resources are shown.

use plimsoll_engine::{Action, Observed};
use plimsoll_gcp::Id;
use plimsoll_gcp::kinds::ForwardingRule;
use serde_json::Value;

use super::interruption;
use super::plan::Shown;

impl Shown for Id {
    fn noun(&self) -> &'static str {
        self.kind.description().noun
    }

    fn name(&self) -> &str {
        self.member.as_ref().unwrap_or(&self.name)
    }

    fn shorten(&self, link: &str) -> Option<String> {
        let other = Self::parse(link).filter(|other| other.link() == link)?;
        Some(if other.project == self.project {
            other.to_string()
        } else {
            format!("projects/{}/{other}", other.project)
        })
    }

    fn interruption(action: &Action<Self>, observed: &Observed<Self>) -> Option<String> {
        interruption::google::of(action, observed)
    }
}

/// A forwarding rule's IP and ports.
pub fn listener(rule: &Value) -> String {
    let rule = ForwardingRule::from_json(rule);
    let ports = match rule.port_range.split_once('-') {
        _ if rule.all_ports => "*".to_owned(),
        Some((first, last)) if first == last => first.to_owned(),
        Some((first, last)) => format!("{first}-{last}"),
        None => rule.ports.join(","),
    };
    format!("{}:{ports}", if rule.ip_address.is_empty() { "(no IP yet)" } else { &rule.ip_address })
}
