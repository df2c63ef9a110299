//! What a server has done, and what that cost the processes of its node.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::spool::{Board, Stream};

/// The account with which a server ends. Stalls are summed over the node's processes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// Bytes written.
    pub bytes: u64,
    /// The most of the pool that was in use at once.
    pub peak_bytes: u64,
    /// A bit for each pattern that matched a file which was opened for writing.
    pub matched: u64,
    /// Time in writes that did not have to wait.
    pub hand_off: Duration,
    /// Time waiting for room in the pool.
    pub pool_full: Duration,
    /// Time waiting until a file was written, to do something else with it.
    pub waiting: Duration,
    /// How long the server went on after the job's end.
    pub drain: Duration,
    /// Time during which it was writing.
    pub busy: Duration,
    /// Time from its start to its end.
    pub lifetime: Duration,
}

#[derive(Default)]
pub struct Tally(Mutex<Sums>);

#[derive(Default)]
struct Sums {
    bytes: u64,
    in_calls: Duration,
    busy: Duration,
    writers: usize,
    busy_since: Option<Instant>,
}

impl Tally {
    fn sums(&self) -> MutexGuard<'_, Sums> {
        self.0.lock().expect("no panic under this lock")
    }

    /// Runs `write`, which returns its bytes. Threads that write at the same time count once.
    pub fn while_busy(&self, write: impl FnOnce() -> io::Result<u64>) -> io::Result<()> {
        let mut sums = self.sums();
        sums.writers += 1;
        let since = *sums.busy_since.get_or_insert_with(Instant::now);
        drop(sums);
        let written = write();
        let mut sums = self.sums();
        sums.writers -= 1;
        if sums.writers == 0 {
            (sums.busy, sums.busy_since) = (sums.busy + since.elapsed(), None);
        }
        written.map(|bytes| sums.bytes += bytes)
    }

    pub fn add_stream(&self, stream: &Stream) {
        self.sums().in_calls += Duration::from_nanos(fatnode_node::clock::nanos(stream.in_calls.load(Relaxed)));
    }

    pub fn account(&self, board: &Board, lifetime: Duration, drain: Duration) -> Account {
        let [pool_full, waiting] =
            [&board.pool_full, &board.waiting].map(|sum| Duration::from_nanos(sum.load(Relaxed)));
        let Sums { bytes, in_calls, busy, .. } = *self.sums();
        let (peak_bytes, matched) = (board.ledger.peak_bytes(), board.matched.load(Relaxed));
        let hand_off = in_calls.saturating_sub(pool_full);
        Account { bytes, peak_bytes, matched, hand_off, pool_full, waiting, drain, busy, lifetime }
    }
}
