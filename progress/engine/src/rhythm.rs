//! How long to sleep between polls. MPI does not say whether a poll moved data, but its duration does.

use std::time::Duration;

pub const SHORTEST: Duration = Duration::from_micros(50);
const LONGEST: Duration = Duration::from_millis(2);
/// A poll that takes longer than this has moved data.
const EMPTY_POLL: Duration = Duration::from_micros(5);
/// An MPI may need several polls to get from one fragment of a message to the next.
const EMPTY_POLLS_PER_BURST: u32 = 2;

/// Polls in bursts for as long as data moves, and sleeps between them.
pub struct Rhythm {
    interval: Duration,
    /// Time that this burst has spent moving data.
    worked: Duration,
    empty_polls: u32,
}

impl Default for Rhythm {
    fn default() -> Self {
        Self { interval: SHORTEST, worked: Duration::ZERO, empty_polls: 0 }
    }
}

impl Rhythm {
    /// The pause after a poll that took `duration`.
    pub fn after_poll(&mut self, duration: Duration) -> Duration {
        if duration > EMPTY_POLL {
            self.worked += duration;
            self.empty_polls = 0;
        } else {
            self.empty_polls += 1;
        }
        if self.empty_polls < EMPTY_POLLS_PER_BURST {
            return Duration::ZERO;
        }
        // Much work after a short sleep means that the network was waiting for us.
        let next = if self.worked > self.interval / 2 { self.interval / 2 } else { self.interval * 3 / 2 };
        *self = Self { interval: next.clamp(SHORTEST, LONGEST), ..Self::default() };
        self.interval
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sleep after many bursts that each move data for `work`.
    fn settled_pause(work: Duration) -> Duration {
        let mut rhythm = Rhythm::default();
        let mut burst = || [work, Duration::ZERO, Duration::ZERO].map(|poll| rhythm.after_poll(poll)).into_iter().max();
        (0..50).filter_map(|_| burst()).last().unwrap()
    }

    #[test]
    fn a_quiet_network_is_polled_seldom_and_a_fast_one_often() {
        assert_eq!(settled_pause(Duration::ZERO), LONGEST);
        assert!(settled_pause(Duration::from_micros(100)) < Duration::from_micros(400));
    }
}
