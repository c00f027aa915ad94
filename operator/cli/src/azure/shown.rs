//! How Azure's resources are shown.

use plimsoll_azure::Id;
use plimsoll_engine::{Action, Observed, Plan};

use crate::interruption;
use crate::report::Shown;

impl Shown for Id {
    fn noun(&self) -> &'static str {
        self.kind.noun()
    }

    fn name(&self) -> &str {
        Self::name(self)
    }

    fn shorten(&self, link: &str) -> Option<String> {
        let below = |prefix: &str| {
            let (start, rest) = link.split_at_checked(prefix.len())?;
            rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(prefix))
        };
        let (group, _) = self.path().split_once("/providers/")?;
        let in_the_group = || below(group)?.splitn(3, '/').nth(2);
        below(self.path()).or_else(in_the_group).map(str::to_owned)
    }

    fn interruption(_: &Plan<Self>, action: &Action<Self>, observed: &Observed<Self>) -> Option<String> {
        interruption::azure::of(action, observed)
    }
}
