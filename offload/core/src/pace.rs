//! How clients and servers wait: spin, then yield, then sleep.

use std::time::Duration;

use fatnode_node::clock::Tick;

/// The longest sleep of all. Dead peers are looked for this often.
pub const HEARTBEAT: Duration = Duration::from_millis(100);
/// The longest sleep while data is on its way, or a hook has more to do.
pub const BUSY_INTERVAL: Duration = Duration::from_micros(200);

/// Covers a small call's round trip.
const SPIN: Duration = Duration::from_micros(3);
/// About twice the cost of a sleep and a wake-up. Yielding lets a peer on the same core run.
const YIELD: Duration = Duration::from_micros(80);
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const SPINS_PER_CLOCK_READING: u32 = 16;

/// One stretch of waiting.
#[derive(Default)]
pub struct Pace {
    spins: u32,
    /// Read only after the first spins, because most waits for a small call end within them.
    start: Option<Tick>,
}

impl Pace {
    /// Something has moved, so more may follow soon.
    #[inline]
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    /// Pauses for an instant, or returns the time waited so far if sleeping is due.
    #[inline]
    pub fn pause(&mut self) -> Option<Duration> {
        if self.spins < SPINS_PER_CLOCK_READING {
            self.spins += 1;
            std::hint::spin_loop();
            return None;
        }
        let waited = self.start.get_or_insert_with(Tick::now).elapsed();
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

/// How many pauses the reader of a stream leaves its writer in peace, once it has caught up.
///
/// Polling a line takes it from the core that is about to write it. A reader that did so for every
/// message would cost the stream a third of its rate.
pub const STREAM_LEAD: usize = 6;
