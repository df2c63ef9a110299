//! When to save and when to stop, decided alike on all ranks.
//!
//! Ranks count their calls. Every so many, they read the ballot that they cast last time, and cast
//! a new one. All decisions, and the number of calls until the next ballot, follow from the tally alone.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fatnode_node::checkpoint::Event;
use fatnode_node::records::Record;
use fatnode_node::settings;
use fatnode_node::time::since_1970;
use fatnode_offload_core::Result;
use fatnode_offload_mpi::Comm;

use super::ballot::Ballot;
use crate::checkpoint::Options;
use crate::checkpoint::daly::Costs;

/// The time between ballots that is aimed for, in seconds.
const PERIOD: f64 = 0.02;
/// Bounds the delay when steps suddenly become slow.
const MAX_STRIDE: f64 = 256.0;
const DEFAULT_MTBF: Duration = Duration::from_secs(24 * 3600);
/// For ending MPI and the launcher, in seconds.
const TEARDOWN: f64 = 1.0;

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::<AtomicBool>::default();
    signal_hook::flag::register(signal_hook::consts::SIGUSR1, flag.clone()).expect("SIGUSR1 can be caught");
    flag
});

pub fn listen_for_signal() {
    LazyLock::force(&SIGNALLED);
}

/// All in seconds.
pub struct Limits {
    interval: Option<f64>,
    mtbf: f64,
    /// From `since` until the job must have ended.
    time: f64,
    since: Instant,
}

pub struct Schedule {
    limits: Limits,
    ballot: Ballot<5>,
    /// Calls until the next ballot, and from the last to that.
    countdown: u32,
    stride: u32,
    last_ballot: Instant,
    /// Whether the ballot that is out was cast before the last save.
    is_stale: bool,
    last_save: Instant,
    /// What the last checkpoint has held this rank up, and the next so far.
    stall: Option<f64>,
    adding: f64,
    /// How long the last save took to count, and the last flush after that.
    latency: Option<f64>,
    flush: Option<f64>,
    is_due: bool,
    is_stopping: bool,
    has_told: bool,
}

impl Schedule {
    pub fn limits(options: &Options, registered: Instant) -> Result<Limits> {
        let ends = [settings::DEADLINE.get()?, settings::SLURM_DEADLINE.get()?].into_iter().flatten();
        let left = ends.filter(|end| !end.is_zero()).map(|end| end.saturating_sub(since_1970()) + registered.elapsed());
        Ok(Limits {
            interval: options.interval.map(|interval| interval.as_secs_f64()),
            mtbf: options.mtbf.unwrap_or(DEFAULT_MTBF).as_secs_f64(),
            time: left.chain(options.time_limit).min().map_or(f64::INFINITY, |time| time.as_secs_f64()),
            since: registered,
        })
    }

    pub fn new(comm: &Comm, limits: Limits) -> Self {
        Self {
            limits,
            ballot: Ballot::new(comm),
            countdown: 1,
            stride: 1,
            last_ballot: Instant::now(),
            is_stale: false,
            last_save: Instant::now(),
            stall: None,
            adding: 0.0,
            latency: None,
            flush: None,
            is_due: false,
            is_stopping: false,
            has_told: false,
        }
    }

    pub fn stalled(&mut self, since: Instant) {
        self.adding += since.elapsed().as_secs_f64();
    }

    pub fn stalled_after_save(&mut self, since: Instant) {
        self.stall = self.stall.map(|stall| stall + since.elapsed().as_secs_f64());
    }

    pub fn saved(&mut self) {
        self.stall = Some(std::mem::take(&mut self.adding));
        self.restart();
    }

    /// The interval starts now.
    pub fn restart(&mut self) {
        (self.last_save, self.is_due, self.is_stale) = (Instant::now(), false, true);
    }

    pub fn flushed(&mut self, time: Option<Duration>) {
        self.flush = time.map(|time| time.as_secs_f64()).or(self.flush);
    }

    /// Whether it is time to [`confer`](Self::confer).
    #[inline]
    pub fn tick(&mut self) -> bool {
        self.countdown -= 1;
        self.countdown == 0
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.is_due
    }

    #[inline]
    pub fn should_stop(&mut self) -> bool {
        if self.is_stopping && !std::mem::replace(&mut self.has_told, true) {
            Record::Checkpoint(Event::Stopping).send();
        }
        self.is_stopping
    }

    /// `oldest` is the age of the oldest save that was under way, which may have ended just now.
    pub fn confer(&mut self, oldest: Option<Duration>, has_ended: bool) {
        let age = oldest.map(|age| age.as_secs_f64());
        self.latency = age.filter(|_| has_ended).or(self.latency);
        let per_call =
            std::mem::replace(&mut self.last_ballot, Instant::now()).elapsed().as_secs_f64() / f64::from(self.stride);
        if let Some([signalled, overdue, overrun, per_call, busy]) = self.ballot.tally() {
            // The tally is one stride old.
            let stride = f64::from(self.stride);
            self.is_due |= !self.is_stale && overdue + stride * per_call >= 0.0 && busy == 0.0;
            self.is_stopping |= signalled > 0.0 || overrun >= 0.0;
            self.stride = (PERIOD / per_call).min(2.0 * stride).clamp(1.0, MAX_STRIDE) as u32;
        }
        let is_busy = age.is_some() && !has_ended && self.limits.interval.is_none();
        let overdue = self.last_save.elapsed().as_secs_f64() - self.interval();
        // The next tally that could stop the program comes two strides from now, and a step has two calls.
        let reserve = self.reserve(age) + (3.0 * f64::from(self.stride) + 2.0) * per_call;
        let overrun = self.limits.since.elapsed().as_secs_f64() + reserve - self.limits.time;
        self.ballot.cast([SIGNALLED.load(Relaxed).into(), overdue, overrun, per_call, is_busy.into()]);
        (self.countdown, self.is_stale) = (self.stride, false);
    }

    /// Daly's needs the cost, so the first checkpoint is due at once.
    fn interval(&self) -> f64 {
        let daly = |checkpoint| Costs { checkpoint, restart: 0.0, mtbf: self.limits.mtbf }.interval();
        self.limits.interval.or(self.stall.map(daly)).unwrap_or(0.0)
    }

    /// The time to leave for a last save and its flush: twice what they took, as they may queue
    /// behind those before. Until they have been measured, a tenth of the job's time.
    fn reserve(&self, oldest: Option<f64>) -> f64 {
        let measured = self.latency.unwrap_or(0.0).max(oldest.unwrap_or(0.0)) + self.flush.unwrap_or(0.0);
        let is_known = self.latency.is_some() && self.flush.is_some();
        let guess = if is_known || self.limits.time.is_infinite() { 0.0 } else { self.limits.time / 10.0 };
        (2.0 * measured).max(guess) + TEARDOWN
    }
}
