//! Lets a burst of edits end before a pass begins, so that they share their writes. kube's debounce has no upper limit,
//! and would delay each requeue too.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};

/// The longer a burst has been, the longer the silence that ends it.
const QUIET_PER_EDIT: Duration = Duration::from_millis(150);
const LONGEST_QUIET: Duration = Duration::from_secs(2);
/// As long as one write to a load balancer takes.
const LONGEST_BURST: Duration = Duration::from_secs(20);

/// What has changed since the last pass began.
#[derive(Default)]
pub struct Debounce {
    has_changed: AtomicBool,
    edits: AtomicU32,
}

impl Debounce {
    /// For nodes and pods, which can change without pause and so do not prolong a burst.
    pub fn note_change(&self) {
        self.has_changed.store(true, Ordering::Relaxed);
    }

    pub fn note_edit(&self) {
        self.edits.fetch_add(1, Ordering::Relaxed);
        self.note_change();
    }

    /// Returns whether anything had changed.
    pub async fn wait_for_quiet(&self) -> bool {
        let started = Instant::now();
        while self.has_changed.load(Ordering::Relaxed) {
            let edits = self.edits.load(Ordering::Relaxed);
            sleep(QUIET_PER_EDIT.saturating_mul(edits.max(1)).min(LONGEST_QUIET)).await;
            if self.edits.load(Ordering::Relaxed) == edits || started.elapsed() >= LONGEST_BURST {
                self.edits.store(0, Ordering::Relaxed);
                return self.has_changed.swap(false, Ordering::Relaxed);
            }
        }
        false
    }
}
