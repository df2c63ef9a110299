//! Lets one thread sleep until others have work for it. Ringing costs a system call only if it sleeps.

use std::time::Duration;

use super::sync::{Futex, Ordering, fence};

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;

/// Far longer than a store takes to become visible. See [`Doorbell::nudge`].
const FIRST_NAP: Duration = Duration::from_micros(50);

/// Alone in its cache line, which stays shared for as long as the owner stays awake.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Doorbell {
    state: Futex,
}

impl Doorbell {
    /// Call after publishing work.
    #[inline]
    pub fn ring(&self) {
        // Pairs with the fence in `sleep`: the sleeper sees the work, or this sees the sleeper.
        fence(Ordering::SeqCst);
        self.nudge();
    }

    /// Rings without the fence, which would double the cost of a small call in a stream.
    ///
    /// It can miss an owner that is falling asleep at this very moment, which then finds the work
    /// after its first nap. Whoever goes on to wait for the owner must [`ring`](Self::ring) first.
    #[inline]
    pub fn nudge(&self) {
        let word = &self.state.word;
        if word.load(Ordering::Relaxed) == ASLEEP && word.swap(AWAKE, Ordering::Relaxed) == ASLEEP {
            self.state.wake();
        }
    }

    /// Sleeps until rung, or for the timeout at most, unless `has_work` finds that it is needless.
    /// The owner counts as asleep from here on until somebody rings.
    pub fn sleep(&self, timeout: Duration, has_work: impl FnOnce() -> bool) {
        let was_awake = self.state.word.swap(ASLEEP, Ordering::Relaxed) == AWAKE;
        fence(Ordering::SeqCst);
        if !has_work() {
            self.state.wait(ASLEEP, if was_awake { timeout.min(FIRST_NAP) } else { timeout });
        }
    }
}
