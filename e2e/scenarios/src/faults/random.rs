//! The faults that belong to no particular write. The seed decides where each strikes.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::case::{Case, Event, Meanwhile, Operation, Step};
use super::{Act, ApiFault, Point, Provider, Side, Write};

/// One more than the operator sends a call, so that a whole pass fails too.
const BURST: usize = 4;
/// The lists of about four passes.
const LAGGING_LISTS: usize = 64;

/// A fault of the emulator's.
#[derive(Clone, Debug)]
pub struct CloudFault {
    pub name: &'static str,
    pub affects: Affects,
    pub effect: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affects {
    /// A burst each of the writes to one collection, of its reads, and of the questions about operations.
    Calls,
    /// A burst of the writes to one collection.
    Writes,
    /// The lists of a few passes, with a crash in between, so that they have something to show.
    Lists,
}

enum Kind {
    Cloud(CloudFault),
    Api(&'static str, StatusCode, &'static str),
    At(&'static str, Event),
}

/// Makes cases from the writes of an undisturbed run.
pub(super) struct RandomFaults<'a> {
    pub provider: &'a dyn Provider,
    pub writes: &'a BTreeMap<Act, Vec<Write>>,
    pub rng: Rng,
}

impl RandomFaults<'_> {
    /// Each case has another fault in each act, and together they have each fault in each act.
    pub fn cases(&mut self) -> Vec<Case> {
        let mut kinds = self.kinds();
        self.rng.shuffle(&mut kinds);
        let case = |first: usize| {
            let drawn = kinds.iter().cycle().skip(first).zip(Act::ALL).map(|(kind, act)| self.step(kind, act));
            let (names, steps): (Vec<_>, _) = drawn.unzip();
            Case { name: names.join(", then "), steps }
        };
        let mut cases: Vec<Case> = (0..kinds.len()).map(case).collect();
        cases.extend([self.rate_quotas(), recreation()]);
        cases
    }

    pub fn api_server_restart(&mut self) -> Case {
        let victim = Act::ALL[self.rng.usize(..Act::ALL.len())];
        let step =
            |act| if act == victim { self.somewhere(act, Event::ApiServerRestart) } else { Step::undisturbed(act) };
        Case { name: format!("API server restart during {victim:?}"), steps: Act::ALL.map(step).into() }
    }

    fn rate_quotas(&self) -> Case {
        let steps = Act::ALL.map(|act| Step { quotas: self.provider.tight_quotas(), ..Step::undisturbed(act) });
        Case { name: "rate quotas".to_owned(), steps: steps.into() }
    }

    fn kinds(&self) -> Vec<Kind> {
        let reply = |status: u16, body: &str| json!({"type": "replaceReply", "status": status, "body": body});
        let of_any_cloud = [
            ("hanging operation", Affects::Writes, json!({"type": "holdOperation"})),
            ("broken connections", Affects::Calls, json!({"type": "loseReply"})),
            ("truncated replies", Affects::Calls, json!({"type": "truncateReply"})),
            ("empty replies", Affects::Calls, reply(200, "{}")),
            ("replies in HTML", Affects::Calls, reply(200, "<html>Sign in</html>")),
            ("a proxy's 404", Affects::Calls, reply(404, "404 page not found")),
            ("small pages", Affects::Lists, json!({"type": "smallPages", "size": 1})),
            ("lagging lists", Affects::Lists, json!({"type": "lagLists"})),
        ];
        let of_any_cloud = of_any_cloud.map(|(name, affects, effect)| CloudFault { name, affects, effect });
        let others = [
            Kind::Api("500 from the API server", StatusCode::INTERNAL_SERVER_ERROR, "etcdserver: leader changed"),
            Kind::Api("a proxy's 404 for the API server", StatusCode::NOT_FOUND, "404 page not found"),
            Kind::Api("truncated replies from the API server", StatusCode::OK, r#"{"apiVersion": "v1", "metad"#),
            Kind::At("expired tokens", Event::ExpiredTokens),
        ];
        let restore = Kind::At("restored from a backup", Event::Crash(Operation::Running, Meanwhile::Restore));
        let others = others.into_iter().chain((!self.provider.names_by_uid()).then_some(restore));
        self.provider.cloud_faults().into_iter().chain(of_any_cloud).map(Kind::Cloud).chain(others).collect()
    }

    fn step(&mut self, kind: &Kind, act: Act) -> (&'static str, Step) {
        match kind {
            Kind::Cloud(fault) => (fault.name, self.in_cloud(fault, act)),
            Kind::At(name, event) => (name, self.somewhere(act, *event)),
            Kind::Api(name, status, body) => {
                let writes = self.writes[&act].iter().filter(|write| write.side == Side::Kubernetes).count();
                let api_fault =
                    ApiFault { skip: self.rng.usize(..=writes), count: BURST, answer: Some((*status, body)) };
                (name, Step { api_fault: Some(api_fault), ..Step::undisturbed(act) })
            }
        }
    }

    fn in_cloud(&mut self, CloudFault { affects, effect, .. }: &CloudFault, act: Act) -> Step {
        let writes = self.writes[&act].iter().filter(|write| write.side == Side::Cloud);
        let collections: BTreeSet<String> = writes.filter_map(|write| self.collection(write)).collect();
        let collection = self.rng.choice(collections).unwrap_or_default();
        let burst = |path: &str, write: bool| json!({"path": path, "write": write, "count": BURST, "effect": effect});
        match affects {
            Affects::Writes => Step { faults: vec![burst(&collection, true)], ..Step::undisturbed(act) },
            Affects::Calls => {
                let faults = vec![burst(&collection, true), burst(&collection, false), burst("perations/", false)];
                Step { faults, ..Step::undisturbed(act) }
            }
            Affects::Lists => {
                let faults = vec![json!({"count": LAGGING_LISTS, "effect": effect})];
                Step { faults, ..self.somewhere(act, Event::Crash(Operation::Finished, Meanwhile::Nothing)) }
            }
        }
    }

    /// As the write's path spells it.
    fn collection(&self, write: &Write) -> Option<String> {
        let (_, id) = self.provider.target(write);
        let collection = id.rsplit('/').nth(1)?;
        write
            .path
            .split('/')
            .find(|segment| segment.eq_ignore_ascii_case(collection))
            .map(|segment| format!("/{segment}"))
    }

    fn somewhere(&mut self, act: Act, event: Event) -> Step {
        Step::at(act, self.rng.usize(1..=self.writes[&act].len().max(1)), event)
    }
}

/// The object goes and another takes its name, and the operator sees neither happen.
fn recreation() -> Case {
    let unseen = Step { trap: Some((Point::Release, Event::BlindWatches)), ..Step::undisturbed(Act::Delete) };
    let steps =
        vec![Step::undisturbed(Act::Create), unseen, Step::undisturbed(Act::Create), Step::undisturbed(Act::Delete)];
    Case { name: "recreated under the same name".to_owned(), steps }
}
