//! The backoff of every retry in Plimsoll.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Enough doublings to get from a nanosecond to centuries.
const MAX_DOUBLINGS: u32 = 64;

/// Delays that double from `first` up to `max`. Jitter shortens each by up to half, so `max` is an upper bound.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The delay after this many earlier retries.
    pub fn delay(self, retries: u32) -> Duration {
        self.build().nth(retries.min(MAX_DOUBLINGS) as usize).unwrap_or(self.max)
    }
}

impl BackoffBuilder for Backoff {
    type Backoff = backon::ExponentialBackoff;

    /// An endless series. backon's jitter adds up to the whole delay again, hence the halves.
    fn build(self) -> Self::Backoff {
        let delays = ExponentialBuilder::new().with_min_delay(self.first / 2).with_max_delay(self.max / 2);
        delays.with_jitter().without_max_times().build()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_spread_out_and_never_pass_the_limit() {
        let backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_mins(1) };
        for (retries, longest) in [(0, 1000), (1, 2000), (3, 8000), (u32::MAX, 60_000)] {
            let delays: Vec<u128> = (0..1000).map(|_| backoff.delay(retries).as_millis() * 100 / longest).collect();
            let (least, most) = (*delays.iter().min().unwrap(), *delays.iter().max().unwrap());
            assert!((49..55).contains(&least) && (95..=100).contains(&most), "{retries}: {least} to {most}%");
        }
    }
}
