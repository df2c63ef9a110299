//! Keeps from taking files over where that would cost more than it saves. It changes no result.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::descriptor::Descriptor;

/// A stream that is recalled sooner was of no use, as when each write is followed by a `stat`.
const SHORT_STREAM: Duration = Duration::from_millis(5);
const TOLERATED_SHORT_STREAMS: u8 = 8;
/// How long a descriptor then goes direct, as also after a take-over that was not possible.
const PAUSE: Duration = Duration::from_millis(50);

/// A local file system takes about this much in the time of a take-over, and each call counts as a page more.
const SMALL_FILE: u32 = 128 << 10;
const CALL: usize = 4 << 10;
const TOLERATED_SMALL_FILES: u32 = 16;

pub struct Thrift {
    began: Instant,
    /// How many of the last files in a row were small.
    small_files: AtomicU32,
}

impl Thrift {
    pub fn new() -> Self {
        Self { began: Instant::now(), small_files: AtomicU32::new(0) }
    }

    fn micros_in(&self, time: Duration) -> u64 {
        (self.began.elapsed() + time).as_micros() as u64
    }

    /// For a new descriptor on a local file system: after many small files, it is taken to be one more.
    pub fn allow(&self, descriptor: &Descriptor) {
        if self.small_files.load(Relaxed) >= TOLERATED_SMALL_FILES {
            descriptor.allowance.store(SMALL_FILE, Relaxed);
        }
    }

    /// A file has been closed with so many `bytes` in its stream.
    pub fn note_closed(&self, bytes: u64) {
        let count = if bytes < SMALL_FILE.into() { self.small_files.load(Relaxed).saturating_add(1) } else { 0 };
        self.small_files.store(count, Relaxed);
    }

    pub fn note_recalled(&self, descriptor: &Descriptor) {
        let is_short = self.micros_in(Duration::ZERO) < descriptor.time.load(Relaxed) + SHORT_STREAM.as_micros() as u64;
        let count = if is_short { descriptor.short_streams.load(Relaxed).saturating_add(1) } else { 0 };
        descriptor.short_streams.store(count, Relaxed);
        if count > TOLERATED_SHORT_STREAMS {
            descriptor.time.store(self.micros_in(PAUSE), Relaxed);
        }
    }

    pub fn note_attempt(&self, descriptor: &Descriptor) {
        let pause = if descriptor.stream().is_some() { Duration::ZERO } else { PAUSE };
        descriptor.time.store(self.micros_in(pause), Relaxed);
    }

    pub fn is_worthwhile(&self, descriptor: &Descriptor, len: usize) -> bool {
        let left = (descriptor.allowance.load(Relaxed) as usize).saturating_sub(len + CALL);
        descriptor.allowance.store(left as u32, Relaxed);
        left == 0 && self.micros_in(Duration::ZERO) >= descriptor.time.load(Relaxed)
    }
}
