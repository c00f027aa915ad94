//! An endpoint that is a DNS name may point at either load balancer. An IP is given up only once the name has left it.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use plimsoll_engine::Wanted;

use super::{Settings, Survey, advertised, endpoint};
use crate::kinds::ForwardingRule;
use crate::{Bodies, Id, Problem, Reason};

/// Lists the IPs that the user says no name points at any more, joined by commas.
pub const RELEASE_IPS_ANNOTATION: &str = "plimsoll.dev/release-ips";

/// The IPs that a plan stops listening on, and the names that may still lead there.
#[derive(Clone, Debug)]
pub struct IpRelease {
    pub names: BTreeSet<String>,
    released: BTreeSet<Ipv4Addr>,
    kept: BTreeSet<Ipv4Addr>,
    /// The arguments with which kubectl finds the object.
    object: String,
}

impl IpRelease {
    /// `published` is the host of the endpoint before the plan.
    pub(super) fn of(
        wanted: &Wanted<Id>,
        settings: &Settings,
        survey: &Survey,
        published: &str,
        is_moved_by_us: impl Fn(Ipv4Addr) -> bool,
    ) -> Option<Self> {
        let hosts = settings.advertised.iter().map(|its| its.host.as_str()).chain([published]);
        let names: BTreeSet<String> = hosts.filter(|host| endpoint::is_dns_name(host)).map(str::to_owned).collect();
        let (mut kept, mut released) = (BTreeSet::new(), BTreeSet::new());
        for (id, rule) in survey.marked::<ForwardingRule>(&settings.mark) {
            let Some(ip) = rule.ip() else { continue };
            let stays = advertised::keeps_ip(wanted, settings, survey, survey.side_of(id), ip);
            if stays { &mut kept } else { &mut released }.insert(ip);
        }
        released.retain(|ip| !is_moved_by_us(*ip));
        let object = format!("-n {} {}", settings.mark.namespace, settings.mark.name);
        (!names.is_empty() && !released.is_empty()).then_some(Self { names, released, kept, object })
    }

    pub fn is_confirmed_by(&self, annotation: Option<&str>) -> bool {
        let confirmed = annotation.unwrap_or_default().split(',').filter_map(|ip| ip.trim().parse().ok());
        self.released.is_subset(&confirmed.collect())
    }

    /// Refuses unless `name` leads only to a load balancer that stays or, if none does, only elsewhere.
    pub fn check(&self, name: &str, answer: Result<BTreeSet<Ipv4Addr>, String>) -> Result<(), Problem> {
        let has_moved = |ips: &BTreeSet<_>| {
            !ips.is_empty() && ips.is_disjoint(&self.released) && (self.kept.is_empty() || ips.is_subset(&self.kept))
        };
        let finding = match answer {
            Ok(ips) if has_moved(&ips) => return Ok(()),
            Ok(ips) => format!("{name} resolves to {}", joined(&ips)),
            Err(error) => format!("{name} cannot be resolved from here ({error})"),
        };
        Err(Problem::new(Reason::WaitingForDns, format!("{finding}. {}", self.advice())))
    }

    pub fn advice(&self) -> String {
        let (released, object) = (joined(&self.released), &self.object);
        let target = if self.kept.is_empty() { "elsewhere".to_owned() } else { format!("at {}", joined(&self.kept)) };
        format!(
            "This edit gives up the IP {released}, so nothing is changed until the endpoint's name points {target} \
             alone. If the operator cannot see that, confirm that no client needs that IP: kubectl annotate \
             GCPCluster {object} --overwrite {RELEASE_IPS_ANNOTATION}={released}"
        )
    }
}

fn joined(ips: &BTreeSet<Ipv4Addr>) -> String {
    ips.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ips(last_bytes: &[u8]) -> BTreeSet<Ipv4Addr> {
        last_bytes.iter().map(|last| Ipv4Addr::new(192, 0, 2, *last)).collect()
    }

    fn releasing_the_first(kept: &[u8]) -> IpRelease {
        IpRelease { names: BTreeSet::new(), released: ips(&[1]), kept: ips(kept), object: String::new() }
    }

    #[test]
    fn the_name_must_lead_to_what_stays_alone() {
        for (kept, answer, has_moved) in [
            (&[2][..], &[2][..], true),
            (&[2], &[1], false),
            (&[2], &[1, 2], false),
            (&[2], &[3], false),
            (&[2], &[], false),
            (&[], &[3], true),
            (&[], &[1, 3], false),
        ] {
            assert_eq!(releasing_the_first(kept).check("api", Ok(ips(answer))).is_ok(), has_moved, "{answer:?}");
        }
        assert!(releasing_the_first(&[]).check("api", Err("no such name".into())).is_err());
    }

    #[test]
    fn a_confirmation_holds_for_the_ips_that_it_names() {
        let release = releasing_the_first(&[2]);
        assert!(release.is_confirmed_by(Some("192.0.2.9, 192.0.2.1")));
        assert!([None, Some("true"), Some("192.0.2.2")].into_iter().all(|text| !release.is_confirmed_by(text)));
    }
}
