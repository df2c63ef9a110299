//! Lets one thread sleep until others have work for it. Ringing costs a system call only if it sleeps.

use std::time::Duration;

use super::sync::{Futex, Ordering, fence};

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;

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
        if self.state.word.load(Ordering::Relaxed) == ASLEEP && self.state.word.swap(AWAKE, Ordering::Relaxed) == ASLEEP
        {
            self.state.wake();
        }
    }

    /// Sleeps until rung or until the timeout, unless `has_work` finds that it is needless.
    pub fn sleep(&self, timeout: Duration, has_work: impl FnOnce() -> bool) {
        self.state.word.swap(ASLEEP, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        if !has_work() {
            self.state.wait(ASLEEP, timeout);
        }
        self.state.word.swap(AWAKE, Ordering::Relaxed);
    }
}
