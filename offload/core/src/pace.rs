//! How clients and servers wait: spin, then yield, then sleep.

use std::time::Duration;

use fatnode_node::clock::Tick;

/// The longest sleep of all. Dead peers are looked for this often.
pub const HEARTBEAT: Duration = Duration::from_millis(100);

/// Covers a small call's round trip.
const SPIN: Duration = Duration::from_micros(3);
/// About twice the cost of a sleep and a wake-up. Yielding lets a peer on the same core run.
const YIELD: Duration = Duration::from_micros(80);
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const SPINS_PER_CLOCK_READING: u32 = 16;

/// One stretch of waiting.
pub struct Pace {
    start: Tick,
    spins: u32,
}

impl Pace {
    #[inline]
    pub fn since(start: Tick) -> Self {
        Self { start, spins: 0 }
    }

    /// Pauses for an instant, or returns the time waited so far if sleeping is due.
    #[inline]
    pub fn pause(&mut self) -> Option<Duration> {
        if self.spins < SPINS_PER_CLOCK_READING {
            self.spins += 1;
            std::hint::spin_loop();
            return None;
        }
        let waited = self.start.elapsed();
        if waited < SPIN {
            self.spins = 0;
        } else if waited < YIELD {
            std::thread::yield_now();
        } else {
            return Some(waited);
        }
        None
    }
}

/// How long to sleep when something must be polled: this adds an eighth to a wait at most.
pub fn nap(waited: Duration, longest: Duration) -> Duration {
    (waited / 8).clamp(SHORTEST_NAP, longest)
}
