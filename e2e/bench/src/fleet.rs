//! Many clusters at once, ten to a project; then three control-plane machines each, and the fleet at rest.

use std::time::Duration;

use anyhow::{Context, Result};
use plimsoll_scenarios::{Call, MachineManifest, REGION, Scenario};
use tokio::time::{Instant, sleep, sleep_until};

use crate::floor;
use crate::objects::{self, INFRASTRUCTURE, ZONES};
use crate::pace::Pace;
use crate::report::{Report, Target, Timing};
use crate::usage::{Purpose, by_purpose, footprint};

const PER_PROJECT: usize = 10;
/// Long enough for every machine's first poll.
const SETTLING: Duration = Duration::from_secs(35);
/// Holds the resync that follows a start, and one that the period brings.
const AT_REST: Duration = Duration::from_secs(90);
const SYNC_PERIOD: &str = "--sync-period=60s";
/// Google's documented quota for each group of methods.
const CALLS_A_MINUTE: f64 = 1500.0;

pub struct Fleet {
    clusters: usize,
    times_the_floor: Option<f64>,
    baseline_scale: Option<f64>,
    /// A fleet with a target for its memory is also restarted.
    most_mib: Option<MemoryTarget>,
}

#[derive(Clone, Copy)]
struct MemoryTarget {
    at_rest: f64,
    peak: f64,
}

pub const SMALL: Fleet = Fleet { clusters: 100, times_the_floor: None, baseline_scale: None, most_mib: None };
pub const MEDIUM: Fleet =
    Fleet { clusters: 200, times_the_floor: Some(1.25), baseline_scale: Some(0.03), most_mib: None };
pub const LARGE: Fleet = Fleet {
    clusters: 1000,
    times_the_floor: Some(2.0),
    baseline_scale: Some(0.02),
    most_mib: Some(MemoryTarget { at_rest: 80.0, peak: 160.0 }),
};

pub fn measure(report: &mut Report, fleet: &Fleet) -> Result<()> {
    let baseline = fleet.baseline_scale.and_then(|scale| report.baseline(scale));
    let serial =
        baseline.map(|pace| pace.manager(async |s| Ok(pace.serial(fleet.build(s, pace).await?)))).transpose()?;
    Pace::Ours.manager(async |s| {
        let (clusters, floor) = (fleet.clusters, floor::cluster());
        let work = format!("{clusters} clusters in {} projects", clusters / PER_PROJECT);
        let target = fleet.times_the_floor.map(|factor| Target::times_the_floor(factor, floor));
        report.time(Timing { work, ours: fleet.build(s, Pace::Ours).await?, floor, serial, target });

        fleet.add_machines(s).await?;
        sleep(SETTLING).await;
        fleet.report_footprint(s, report, "having built them")?;
        if fleet.most_mib.is_some() {
            fleet.restart(s, report).await?;
        }
        Ok(())
    })
}

impl Fleet {
    async fn build(&self, s: &Scenario, pace: Pace) -> Result<f64> {
        let manifest = |index| objects::cluster(&format!("c{index}"), &format!("project-{}", index / PER_PROJECT));
        let (start, apply) = (Instant::now(), objects::apply_clusters(s, (0..self.clusters).map(manifest)));
        objects::until_ready(objects::api(s, INFRASTRUCTURE, "GCPCluster"), "Ready", self.clusters, apply).await?;
        Ok(pace.since(start))
    }

    async fn add_machines(&self, s: &Scenario) -> Result<()> {
        let of_cluster = |index| {
            let machine =
                |zone| MachineManifest::control_plane(&format!("c{index}-{zone}")).zone(&format!("{REGION}-{zone}"));
            ZONES.map(|zone| (format!("c{index}"), machine(zone)))
        };
        let apply = objects::apply_machines(s, (0..self.clusters).flat_map(of_cluster));
        objects::until_ready(objects::api(s, INFRASTRUCTURE, "GCPMachine"), "Ready", self.machines(), apply).await
    }

    fn machines(&self) -> usize {
        self.clusters * ZONES.len()
    }

    fn report_footprint(&self, s: &mut Scenario, report: &mut Report, when: &str) -> Result<()> {
        let used = footprint(s)?;
        let target = self.most_mib.map(|MemoryTarget { at_rest, peak }| {
            (format!("{at_rest} MiB (peak {peak} MiB)"), used.resident_mib <= at_rest && used.peak_mib <= peak)
        });
        report.figure(
            &format!("Resident memory, {} clusters and {} machines, {when}", self.clusters, self.machines()),
            &format!(
                "{:.0} MiB (peak {:.0} MiB; {:.0} s of CPU so far)",
                used.resident_mib, used.peak_mib, used.cpu_seconds
            ),
            target.as_ref().map(|(wording, is_met)| (wording.as_str(), *is_met)),
        );
        Ok(())
    }

    /// A new cluster is applied the moment the operator is back.
    async fn restart(&self, s: &mut Scenario, report: &mut Report) -> Result<()> {
        s.kill_operator();
        // Calls that were on their way take a moment to show.
        sleep(Duration::from_secs(1)).await;
        let (calls_before, writes_before) = (s.cloud.calls().await?.len(), s.api_writes()?.len());
        s.launch.arguments.push(SYNC_PERIOD.to_owned());
        let start = Instant::now();
        s.start_operator().await?;
        let apply = objects::apply_clusters(s, [objects::cluster("newcomer", "new-project")]);
        objects::until_ready(objects::api(s, INFRASTRUCTURE, "GCPCluster"), "Ready", self.clusters + 1, apply).await?;
        let (ours, floor) = (Pace::Ours.since(start), floor::cluster());
        let work = format!("A new cluster, from a restart with {}", self.clusters);
        report.time(Timing { work, ours, floor, serial: None, target: None });

        sleep_until(start + AT_REST).await;
        self.report_footprint(s, report, "after a restart")?;
        let resyncs = s.metric("plimsoll_passes_total", "controller=\"gcpcluster\"").await? - 1.0;
        let newcomers_events = s.namespace.object(INFRASTRUCTURE, "GCPCluster", "newcomer").events().await?.len();
        s.kill_operator();
        let minutes = start.elapsed().as_secs_f64() / 60.0;

        let mut calls = s.cloud.calls().await?.split_off(calls_before);
        calls.retain(|call| call.path.contains("/projects/project-"));
        let api_writes = s.api_writes()?.split_off(writes_before);
        let api_writes = api_writes.iter().filter(|call| !call.uri.contains("/newcomer")).count() - newcomers_events;
        self.report_rest(report, &calls, api_writes, resyncs, minutes)
    }

    fn report_rest(
        &self,
        report: &mut Report,
        calls: &[Call],
        api_writes: usize,
        resyncs: f64,
        minutes: f64,
    ) -> Result<()> {
        let counts = by_purpose(calls);
        let count = |purpose| f64::from(counts.get(&purpose).copied().unwrap_or_default());
        let (writes, reads) = (count(Purpose::Write), count(Purpose::Resync) / resyncs);
        report.figure(
            &format!("Writes in a restart and {resyncs} resyncs"),
            &format!("{writes} to the cloud; {api_writes} to Kubernetes, Events included"),
            Some(("none", writes == 0.0 && api_writes == 0)),
        );
        report.figure("Cloud reads per cluster and resync", &format!("{reads:.2}"), Some(("2", reads <= 2.0)));

        let projects = f64::from(u32::try_from(self.clusters / PER_PROJECT).context("too many projects")?);
        let [health, members, vms] =
            [Purpose::HealthPoll, Purpose::MemberPoll, Purpose::VmPoll].map(|poll| count(poll) / projects / minutes);
        report.figure(
            "Polls per project and minute",
            &format!("{health:.0} for health, {members:.0} for members, {vms:.0} for VM states"),
            Some((&format!("{CALLS_A_MINUTE} in all"), health + members + vms <= CALLS_A_MINUTE)),
        );
        Ok(())
    }
}
