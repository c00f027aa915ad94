//! How Compute Engine's resources are shown.

use plimsoll_engine::{Action, Observed};
use plimsoll_gcp::Id;
use serde_json::Value;

use super::interruption;
use super::json::{items, text};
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
    let ports = match text(&rule["portRange"]).split_once('-') {
        _ if rule["allPorts"] == true => "*".to_owned(),
        Some((first, last)) if first == last => first.to_owned(),
        Some((first, last)) => format!("{first}-{last}"),
        None => items(&rule["ports"]).iter().map(text).collect::<Vec<_>>().join(","),
    };
    format!("{}:{ports}", rule["IPAddress"].as_str().unwrap_or("(no IP yet)"))
}
