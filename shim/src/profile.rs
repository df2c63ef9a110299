//! Measures the time during which at least one of the rank's threads is inside MPI, or in a file call.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::AcqRel, Ordering::Acquire};
use std::time::Duration;

use fatnode_node::clock::{self, Tick};
use fatnode_node::file_times::FileTimes;
use fatnode_node::records::MpiTime;

use crate::{call, files};

static IN_MPI: Stopwatch = Stopwatch(AtomicU64::new(0));
pub static IN_MPI_IO: Stopwatch = Stopwatch(AtomicU64::new(0));
static IN_MPI_WAIT: Stopwatch = Stopwatch(AtomicU64::new(0));
pub static IN_FILES: Stopwatch = Stopwatch(AtomicU64::new(0));

/// When profiling began.
static ORIGIN: OnceLock<Tick> = OnceLock::new();

pub fn start() {
    clock::calibrate();
    ORIGIN.get_or_init(Tick::now);
    call::watch();
}

/// The figures so far, if profiling is on.
pub fn read() -> Option<MpiTime> {
    let origin = *ORIGIN.get()?;
    Some(MpiTime { io: IN_MPI_IO.read(origin), completing: IN_MPI_WAIT.read(origin), total: IN_MPI.read(origin) })
}

/// The same for file calls.
pub fn read_files() -> Option<FileTimes> {
    Some(FileTimes { total: IN_FILES.read(*ORIGIN.get()?), files: files::timing::costliest() })
}

pub fn is_running() -> bool {
    ORIGIN.get().is_some()
}

/// Times a call of MPI until the result is dropped. It `waits` if it is `MPI_Wait` or `MPI_Waitall`.
#[inline(always)]
pub fn in_mpi(waits: bool) -> Option<(Option<Lap<'static>>, Lap<'static>)> {
    let all = IN_MPI.lap()?;
    Some((if waits { IN_MPI_WAIT.lap() } else { None }, all))
}

/// Runs while any call is open, so nested calls and those of several threads count once.
///
/// The low bits count the open calls. The others hold the sum of the times at which it stopped, less those at
/// which it started, and wrap after 52 days. One word needs neither a lock nor thread-local storage.
pub struct Stopwatch(AtomicU64);

const OPEN_BITS: u32 = 12;
const OPEN: u64 = (1 << OPEN_BITS) - 1;

impl Stopwatch {
    #[inline(always)]
    pub fn time<T>(&self, call: impl FnOnce() -> T) -> T {
        let _lap = self.lap();
        call()
    }

    #[inline(always)]
    fn lap(&self) -> Option<Lap<'_>> {
        let origin = *ORIGIN.get()?;
        self.update(|state| if state & OPEN == 0 { state.wrapping_sub(now(origin)) + 1 } else { state + 1 });
        Some(Lap { stopwatch: self, origin })
    }

    #[inline(always)]
    fn update(&self, change: impl Fn(u64) -> u64) {
        let _always_ok = self.0.fetch_update(AcqRel, Acquire, |state| Some(change(state)));
    }

    fn read(&self, origin: Tick) -> Duration {
        let state = self.0.load(Acquire);
        let stopped = if state & OPEN == 0 { state } else { state.wrapping_add(now(origin)) };
        Duration::from_nanos(stopped >> OPEN_BITS)
    }
}

/// One open call.
pub struct Lap<'a> {
    stopwatch: &'a Stopwatch,
    origin: Tick,
}

impl Drop for Lap<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.stopwatch
            .update(|state| if state & OPEN == 1 { state.wrapping_add(now(self.origin)) - 1 } else { state - 1 });
    }
}

#[inline(always)]
fn now(origin: Tick) -> u64 {
    Tick::now().nanos_since(origin) << OPEN_BITS
}
