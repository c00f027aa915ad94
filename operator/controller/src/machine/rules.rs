//! When a control-plane machine may join its load balancer, and when it may go.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

/// The longest that either rule waits for a sign that may never come.
const MAX_WAIT: Duration = Duration::from_mins(10);

/// A control-plane machine as the rules see it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peer {
    pub name: String,
    pub created: Option<Timestamp>,
    pub is_deleting: bool,
    pub is_admitted: bool,
    pub readiness: Readiness,
}

/// What a Machine shows of its API server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    Serving,
    /// Its control plane reports on the API server, and does not call it healthy.
    NotServing,
    #[default]
    Unreported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Granted,
    /// Granted as the first, provided that the load balancer has no member that the records do not show.
    First,
    Withheld,
}

/// A member of a passthrough load balancer answers its own traffic to that address. So a machine that still has to
/// join the cluster through it must stay out, except for the first, which has nobody else to talk to.
pub fn admission(me: &Peer, all: &[Peer], running_for: Duration) -> Admission {
    let oldest = all.iter().filter(|peer| !peer.is_deleting).min_by_key(|peer| (peer.created, &peer.name));
    match me.readiness {
        _ if me.is_admitted => Admission::Granted,
        _ if me.is_deleting => Admission::Withheld,
        Readiness::Serving => Admission::Granted,
        Readiness::Unreported if running_for >= MAX_WAIT => Admission::Granted,
        _ if all.iter().all(|peer| !peer.is_admitted) && oldest.is_some_and(|peer| peer.name == me.name) => {
            Admission::First
        }
        Readiness::NotServing | Readiness::Unreported => Admission::Withheld,
    }
}

/// Whether holding up the deletion of `me` could still spare a client a failed request.
pub fn is_worth_holding(me: &str, all: &[Peer], deleting_for: Duration) -> bool {
    deleting_for < MAX_WAIT && all.iter().any(|peer| peer.name != me && !peer.is_deleting)
}

#[cfg(test)]
mod tests {
    use super::Admission::{First, Granted, Withheld};
    use super::*;

    fn peer(name: &str, created: i64) -> Peer {
        Peer { name: name.into(), created: Timestamp::from_second(created).ok(), ..Peer::default() }
    }

    fn admissions(all: &[Peer], running_for: Duration) -> Vec<Admission> {
        all.iter().map(|me| admission(me, all, running_for)).collect()
    }

    #[test]
    fn while_none_is_admitted_the_oldest_that_stays_goes_first() {
        let all = [peer("c", 2), peer("b", 2), peer("a", 3), Peer { is_deleting: true, ..peer("old", 1) }];
        assert_eq!(admissions(&all, Duration::ZERO), [Withheld, First, Withheld, Withheld]);
    }

    #[test]
    fn later_machines_wait_for_their_api_server() {
        let all = [
            Peer { is_admitted: true, readiness: Readiness::NotServing, ..peer("first", 5) },
            Peer { readiness: Readiness::Serving, ..peer("serving", 2) },
            Peer { readiness: Readiness::NotServing, ..peer("joining", 1) },
            peer("unreported", 3),
        ];
        assert_eq!(admissions(&all, MAX_WAIT / 2), [Granted, Granted, Withheld, Withheld]);
        assert_eq!(admissions(&all, MAX_WAIT), [Granted, Granted, Withheld, Granted]);
    }

    #[test]
    fn a_deletion_is_held_only_for_a_successor_and_not_for_long() {
        let leaving = |name| Peer { is_deleting: true, ..peer(name, 1) };
        assert!(is_worth_holding("a", &[leaving("a"), peer("b", 2)], MAX_WAIT / 2));
        assert!(!is_worth_holding("a", &[leaving("a"), peer("b", 2)], MAX_WAIT));
        assert!(!is_worth_holding("a", &[leaving("a"), leaving("b")], Duration::ZERO));
        assert!(!is_worth_holding("a", &[leaving("a")], Duration::ZERO));
    }
}
