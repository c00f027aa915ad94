//! Chooses the cases of a story, runs them, and counts.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write as _};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use cloudsim::Switches;
use fastrand::Rng;
use serde_json::json;

use super::case::{Case, Event, Series, Step};
use super::random::RandomFaults;
use super::run::{Record, perform};
use super::{Act, Side, Story};

const SAMPLED_SERIES: usize = 3;
const SAMPLED_RANDOM: usize = 2;
/// A run spends about half of its time waiting.
const RUNS_AT_ONCE: usize = 2;
/// Each failure may have waited for a timeout.
const MOST_FAILURES: usize = 6;

fn seed() -> Result<u64> {
    static RANDOM: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..1_000_000));
    env::var("PLIMSOLL_FAULT_SEED").map_or(Ok(*RANDOM), |seed| seed.parse().context("PLIMSOLL_FAULT_SEED is no number"))
}

/// Runs a sample of the story's cases; all of them with `PLIMSOLL_FAULT_CASES=all`; and with any other value, those
/// whose names contain it.
pub fn sweep(story: &impl Story) -> Result<()> {
    let (seed, wanted) = (seed()?, env::var("PLIMSOLL_FAULT_CASES").ok());
    let title = thread::current().name().unwrap_or_default().to_owned();
    let own_seed = title.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let switches = if own_seed.is_multiple_of(2) { Switches::default() } else { Switches::opposite() };
    let baseline =
        Baseline::under(story, switches).with_context(|| format!("the undisturbed run failed, seed {seed}"))?;
    let queue = baseline.cases(story, Rng::with_seed(own_seed), wanted.as_deref());
    let sweep = Sweep { story, baseline: &baseline, tally: Mutex::new(Tally { queue, ..Tally::default() }) };
    thread::scope(|scope| (0..RUNS_AT_ONCE).for_each(|_| drop(scope.spawn(|| sweep.work()))));

    let Tally { runs, at_writes, others, failures, .. } = &*sweep.tally();
    let writes = baseline.describe();
    // The test runner would swallow `eprintln!`.
    writeln!(
        io::stderr(),
        "FAULTS {title}: {runs} runs, {at_writes} strikes at a write, {others} other faults; {writes}; seed {seed}"
    )?;
    if !failures.is_empty() {
        bail!(
            "{}\nTo repeat one: PLIMSOLL_FAULT_SEED={seed} PLIMSOLL_FAULT_CASES='NAME' hack/test {title}",
            failures.join("\n")
        );
    }
    ensure!(at_writes + others > 0, "no disturbance struck");
    Ok(())
}

/// The undisturbed run of a story.
pub struct Baseline {
    record: Record,
    switches: Switches,
}

struct Job {
    case: Case,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Random,
    Series,
    /// The last of a series so far. If it strikes, the run had more writes than the baseline, and the series goes on.
    End(Series, usize),
}

impl Baseline {
    pub fn take(story: &impl Story) -> Result<Self> {
        Self::under(story, Switches::default())
    }

    fn under(story: &impl Story, switches: Switches) -> Result<Self> {
        Ok(Self { record: perform(story, story.setup(), switches, async |run| run.record().await)?, switches })
    }

    /// Runs `story`, which need not be the one that this was taken of, under a fault that is too mild to matter.
    pub fn check(&self, story: &impl Story, timeout: Option<Duration>) -> Result<()> {
        let fault = json!({"effect": {"type": "smallPages", "size": 100}});
        let steps = Act::ALL.map(|act| Step { faults: vec![fault.clone()], ..Step::undisturbed(act) }).into();
        perform(story, story.setup(), self.switches, async |run| {
            run.timeout = timeout.unwrap_or(run.timeout);
            run.disturb(&Case { name: String::new(), steps }, &self.record).await.map(drop)
        })
    }

    /// Runs the one case that no sample has, since it needs an API server to itself.
    pub fn restart_api_server(&self, story: &impl Story) -> Result<()> {
        let seed = seed()?;
        let case = self.random_faults(story, Rng::with_seed(seed)).api_server_restart();
        let strikes = self.run(story, &case).with_context(|| format!("{}, seed {seed}", case.name))?;
        // A run can have a write fewer than the baseline, and the restart may have been meant for that one.
        let first = Case {
            steps: vec![Step::at(Act::Create, 1, Event::ApiServerRestart), Step::undisturbed(Act::Delete)],
            ..case
        };
        ensure!(strikes > 0 || self.run(story, &first)? > 0, "the API server was not restarted");
        Ok(())
    }

    fn cases(&self, story: &impl Story, mut rng: Rng, wanted: Option<&str>) -> VecDeque<Job> {
        let (mut random_faults, counts) = (self.random_faults(story, rng.fork()), self.counts());
        let of_random = |case| Job { case, origin: Origin::Random };
        let mut random = random_faults.cases();
        let replace = story.keeps_a_record().then_some(Series::REPLACE);
        let Some(wanted) = wanted else {
            let series = rng.choose_multiple(Series::ALL, SAMPLED_SERIES).into_iter().chain(replace);
            rng.shuffle(&mut random);
            let cases = series.map(|series| series.case(rng.usize(1..=series.length(&counts)), &counts));
            let jobs = cases.map(|case| Job { case, origin: Origin::Series });
            return jobs.chain(random.into_iter().take(SAMPLED_RANDOM).map(of_random)).collect();
        };
        random.push(random_faults.api_server_restart());
        let mut jobs: VecDeque<Job> = random.into_iter().map(of_random).collect();
        for series in Series::ALL.into_iter().chain(replace) {
            let end = series.length(&counts) + 1;
            let origin = |write| if write == end { Origin::End(series, end) } else { Origin::Series };
            jobs.extend((1..=end).map(|write| Job { case: series.case(write, &counts), origin: origin(write) }));
        }
        jobs.retain(|job| wanted == "all" || job.case.name.contains(wanted));
        jobs
    }

    fn run(&self, story: &impl Story, case: &Case) -> Result<usize> {
        let restarts = case.steps.iter().any(|step| matches!(step.trap, Some((_, Event::ApiServerRestart))));
        let setup = if restarts { story.setup().alone() } else { story.setup() };
        perform(story, setup, self.switches, async |run| run.disturb(case, &self.record).await)
    }

    fn random_faults(&self, story: &impl Story, rng: Rng) -> RandomFaults<'_> {
        RandomFaults { provider: story.provider(), writes: &self.record.writes, rng }
    }

    fn counts(&self) -> BTreeMap<Act, usize> {
        self.record.writes.iter().map(|(act, writes)| (*act, writes.len())).collect()
    }

    fn describe(&self) -> String {
        let acts = self.record.writes.iter().map(|(act, writes)| {
            let to_cloud = writes.iter().filter(|write| write.side == Side::Cloud).count();
            format!("{act:?} {to_cloud}+{}", writes.len() - to_cloud)
        });
        format!("writes to the cloud+Kubernetes: {}", acts.collect::<Vec<_>>().join(", "))
    }
}

#[derive(Default)]
struct Tally {
    queue: VecDeque<Job>,
    runs: usize,
    at_writes: usize,
    others: usize,
    failures: Vec<String>,
}

struct Sweep<'a, S> {
    story: &'a S,
    baseline: &'a Baseline,
    tally: Mutex<Tally>,
}

impl<S: Story> Sweep<'_, S> {
    fn work(&self) {
        while let Some(Job { case, origin }) = self.next() {
            let outcome = self.baseline.run(self.story, &case);
            let mut tally = self.tally();
            tally.runs += 1;
            match (outcome, origin) {
                (Err(error), _) => tally.failures.push(format!("=== {}\n{error:#}", case.name)),
                (Ok(strikes), Origin::Random) => tally.others += strikes,
                (Ok(strikes @ 1..), Origin::End(series, write)) => {
                    tally.at_writes += strikes;
                    let case = series.case(write + 1, &self.baseline.counts());
                    tally.queue.push_back(Job { case, origin: Origin::End(series, write + 1) });
                }
                (Ok(strikes), _) => tally.at_writes += strikes,
            }
        }
    }

    fn next(&self) -> Option<Job> {
        let mut tally = self.tally();
        if tally.failures.len() < MOST_FAILURES { tally.queue.pop_front() } else { None }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
