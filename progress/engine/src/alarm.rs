//! How the program tells the engine of new traffic. Mostly that is two loads: waking a thread costs
//! more than a small message, so the engine says which news is worth it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread::{self, Thread};
use std::time::Duration;

/// How much has been started, as far as the caller can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    /// Little, or it is not known.
    Small = 1,
    /// Enough to be worth a wake-up.
    Large = 2,
}

const NEVER: u8 = 3;

/// Wakes the engine.
#[derive(Default)]
pub struct Alarm {
    /// Whether anything has been started since the engine last asked.
    news: AtomicBool,
    /// The least [`Size`] that wakes the engine; 0 before it has first slept.
    threshold: AtomicU8,
    /// The size that has woken it, or 0.
    woken_by: AtomicU8,
    stopped: AtomicBool,
    sleeper: OnceLock<Thread>,
}

impl Alarm {
    /// Call after starting something.
    #[inline]
    pub fn ring(&self, size: Size) {
        if !self.news.load(Relaxed) {
            self.news.store(true, SeqCst);
        }
        if size as u8 >= self.threshold.load(SeqCst) {
            self.wake(size);
        }
    }

    #[cold]
    fn wake(&self, size: Size) {
        self.threshold.store(NEVER, SeqCst);
        self.woken_by.store(size as u8, SeqCst);
        self.sleeper.get().inspect(|thread| thread.unpark());
    }

    pub(crate) fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.wake(Size::Large);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    /// Whether there has been a ring since this was last asked.
    pub(crate) fn take_news(&self) -> bool {
        self.news.load(SeqCst) && self.news.swap(false, SeqCst)
    }

    /// Sleeps for `time`, or until a ring of `at_least` that size, which it returns.
    pub(crate) fn nap(&self, time: Duration, at_least: Option<Size>) -> Option<Size> {
        self.listen(at_least.map_or(NEVER, |size| size as u8));
        thread::park_timeout(time);
        self.get_up()
    }

    /// Sleeps until any ring, unless there is news already.
    pub(crate) fn sleep(&self) -> Size {
        self.listen(Size::Small as u8);
        while !self.news.load(SeqCst) && self.woken_by.load(SeqCst) == 0 && !self.is_stopped() {
            thread::park();
        }
        self.get_up().unwrap_or(Size::Small)
    }

    fn listen(&self, threshold: u8) {
        self.sleeper.get_or_init(thread::current);
        self.threshold.store(threshold, SeqCst);
    }

    fn get_up(&self) -> Option<Size> {
        self.threshold.store(NEVER, SeqCst);
        let woken_by = self.woken_by.swap(0, SeqCst);
        [Size::Small, Size::Large].into_iter().find(|&size| size as u8 == woken_by)
    }
}
