//! How Compute Engine's resources are shown.

use plimsoll_engine::{Action, Observed};
use plimsoll_gcp::{Id, Plan};

use super::interruption;
use crate::report::Shown;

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

    fn interruption(plan: &Plan, action: &Action<Self>, observed: &Observed<Self>) -> Option<String> {
        interruption::adoption::of(plan, action, observed)
    }
}
