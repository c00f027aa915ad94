//! The disturbed runs, as data.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Act, ApiFault, Point};

/// One run.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub name: String,
    pub steps: Vec<Step>,
}

/// An act, and what goes wrong during it.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub act: Act,
    pub trap: Option<(Point, Event)>,
    /// Bodies for `/sim/faults`.
    pub faults: Vec<Value>,
    pub quotas: Vec<(&'static str, Value)>,
    pub api_fault: Option<ApiFault>,
}

impl Step {
    pub fn undisturbed(act: Act) -> Self {
        Self { act, trap: None, faults: Vec::new(), quotas: Vec::new(), api_fault: None }
    }

    pub fn at(act: Act, write: usize, event: Event) -> Self {
        Self { trap: Some((Point::Write(write), event)), ..Self::undisturbed(act) }
    }

    pub fn lasts_until_disarmed(&self) -> bool {
        !self.faults.is_empty() || self.api_fault.is_some()
    }
}

/// What happens at a trapped write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Crash(Operation, Meanwhile),
    LostReply,
    /// `kubectl replace`, just before the write.
    Replace,
    ExpiredTokens,
    ApiServerRestart,
    /// The operator hears of no change until the next act has been played.
    BlindWatches,
}

/// The state in which the next operator finds the operation of the last write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Finished,
    Running,
}

/// What happens while the operator is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meanwhile {
    Nothing,
    Play(Act),
    /// The object is deleted and created again with a new UID and no status, as a restore or a move does.
    Restore,
}

/// Runs that differ only in the number of the write at which they strike.
#[derive(Clone, Copy, Debug)]
pub(super) enum Series {
    /// Strikes in each act.
    Throughout(&'static str, Event),
    /// Crashes in the first act, and plays the second before the restart.
    Overtaken(Act, Act),
}

impl Series {
    pub const ALL: [Self; 9] = [
        Self::Throughout("crash", Event::Crash(Operation::Finished, Meanwhile::Nothing)),
        Self::Throughout("crash during the operation", Event::Crash(Operation::Running, Meanwhile::Nothing)),
        Self::Throughout("lost reply", Event::LostReply),
        Self::Overtaken(Act::Create, Act::Change),
        Self::Overtaken(Act::Change, Act::Revert),
        Self::Overtaken(Act::Revert, Act::Change),
        Self::Overtaken(Act::Create, Act::Delete),
        Self::Overtaken(Act::Change, Act::Delete),
        Self::Overtaken(Act::Revert, Act::Delete),
    ];

    pub const REPLACE: Self = Self::Throughout("replace", Event::Replace);

    /// The last write that it can strike, given how many each act has.
    pub fn length(self, writes: &BTreeMap<Act, usize>) -> usize {
        match self {
            Self::Throughout(..) => writes.values().copied().max().unwrap_or_default(),
            Self::Overtaken(act, _) => writes[&act],
        }
    }

    pub fn case(self, write: usize, writes: &BTreeMap<Act, usize>) -> Case {
        match self {
            Self::Throughout(name, event) => {
                // The order of parallel writes varies, and with it the number of progress reports.
                let edits_are_reached = write <= writes[&Act::Change].max(writes[&Act::Revert]) + 2;
                let is_played = |act: &Act| edits_are_reached || matches!(act, Act::Create | Act::Delete);
                let steps = Act::ALL.into_iter().filter(is_played).map(|act| Step::at(act, write, event));
                Case { name: format!("{name} at write {write}"), steps: steps.collect() }
            }
            Self::Overtaken(act, next) => {
                let before = Act::ALL.into_iter().take_while(|earlier| *earlier != act).map(Step::undisturbed);
                let crash = Step::at(act, write, Event::Crash(Operation::Running, Meanwhile::Play(next)));
                let after = (next != Act::Delete).then(|| Step::undisturbed(Act::Delete));
                let name = format!("{next:?} while down after write {write} of {act:?}");
                Case { name, steps: before.chain([crash]).chain(after).collect() }
            }
        }
    }
}
