//! Times a server's handlers. Reading the clock can cost more than a call, so a run of calls to a
//! handler that has proved quick is timed as a whole.

use fatnode_node::clock::Tick;

const QUICK_NANOS: u64 = 500;
const CALLS_PER_READING: u64 = 16;

pub struct Stopwatch {
    last: Tick,
    /// The latest handler, and whether its calls have been quick.
    handler: u16,
    quick: bool,
    untimed_calls: u64,
    /// All time so far.
    pub total_nanos: u64,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { last: Tick::now(), handler: 0, quick: false, untimed_calls: 0, total_nanos: 0 }
    }

    /// When the latest call began or ended.
    pub fn last_reading(&self) -> Tick {
        self.last
    }

    /// Work begins now.
    #[inline]
    pub fn start(&mut self) {
        (self.last, self.untimed_calls) = (Tick::now(), 0);
    }

    /// A call of `handler` has ended. Returns the time not yet handed out, or 0 to hand it out later.
    #[inline]
    pub fn after_call(&mut self, handler: u16) -> u64 {
        self.untimed_calls += 1;
        if self.quick && self.handler == handler && self.untimed_calls < CALLS_PER_READING {
            return 0;
        }
        self.handler = handler;
        self.settle()
    }

    /// Returns the time of the calls that have not been timed yet.
    #[inline]
    pub fn settle(&mut self) -> u64 {
        if self.untimed_calls == 0 {
            return 0;
        }
        let start = std::mem::replace(&mut self.last, Tick::now());
        let nanos = self.last.nanos_since(start);
        self.quick = nanos < QUICK_NANOS * std::mem::take(&mut self.untimed_calls);
        self.total_nanos += nanos;
        nanos
    }
}
