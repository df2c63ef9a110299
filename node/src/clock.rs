//! A clock cheap enough to time calls that take less than `Instant::now` does twice.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A reading of the processor's counter.
#[derive(Debug, Clone, Copy)]
pub struct Tick(u64);

impl Tick {
    /// Reads the counter.
    #[inline]
    pub fn now() -> Self {
        Self(counter())
    }

    /// Nanoseconds from `earlier` to this reading.
    #[inline]
    pub fn nanos_since(self, earlier: Tick) -> u64 {
        nanos(self.ticks_since(earlier))
    }

    /// The same in the counter's own unit, for a process that leaves it to another to measure the rate.
    #[inline]
    pub fn ticks_since(self, earlier: Tick) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// The time since this reading.
    #[inline]
    pub fn elapsed(self) -> Duration {
        Duration::from_nanos(Self::now().nanos_since(self))
    }
}

/// So many `ticks` in nanoseconds.
#[inline]
pub fn nanos(ticks: u64) -> u64 {
    ((u128::from(ticks) * u128::from(*NANOS_PER_TICK)) >> FRACTION_BITS) as u64
}

/// Measures the counter's rate now, so that the first timing does not have to.
pub fn calibrate() {
    LazyLock::force(&NANOS_PER_TICK);
}

const FRACTION_BITS: u32 = 32;

static NANOS_PER_TICK: LazyLock<u64> = LazyLock::new(|| {
    let (start, first) = paired_reading();
    std::thread::sleep(Duration::from_micros(300));
    let (end, last) = paired_reading();
    (((end - start).as_nanos() << FRACTION_BITS) / u128::from(last.saturating_sub(first).max(1))) as u64
});

/// Both clocks at one moment: the tightest of a few tries, in case one is interrupted.
fn paired_reading() -> (Instant, u64) {
    let tries = (0..5).map(|_| (counter(), Instant::now(), counter()));
    let (before, instant, after) = tries.min_by_key(|(before, _, after)| after.abs_diff(*before)).expect("five tries");
    (instant, before.midpoint(after))
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn counter() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_agree_with_the_system_clock() {
        calibrate();
        let outer = Instant::now();
        let tick = Tick::now();
        std::thread::sleep(Duration::from_millis(20));
        let measured = tick.elapsed();
        assert!(measured >= Duration::from_millis(19), "{measured:?}");
        assert!(measured <= outer.elapsed().mul_f64(1.05), "{measured:?}");
    }
}
