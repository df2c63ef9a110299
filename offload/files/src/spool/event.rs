//! Waiting for other processes, in ways that leave `errno` alone and are no cancellation points.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use fatnode_offload_core::shm::Futex;
use nix::errno::Errno;

/// Something that happens again and again. Signalling costs a system call only if somebody waits.
#[derive(Default)]
#[repr(C)]
pub struct Event {
    count: Futex,
    waiters: AtomicU32,
}

impl Event {
    /// Read this before looking whether there is anything to wait for.
    pub fn count(&self) -> u32 {
        self.count.word.load(SeqCst)
    }

    pub fn signal(&self) {
        self.count.word.fetch_add(1, SeqCst);
        if self.waiters.load(SeqCst) != 0 {
            self.count.wake();
        }
    }

    /// Waits until the count is no longer `seen`. It may return sooner.
    pub fn wait(&self, seen: u32, timeout: Duration) {
        let errno = Errno::last_raw();
        self.waiters.fetch_add(1, SeqCst);
        self.count.wait(seen, timeout);
        self.waiters.fetch_sub(1, SeqCst);
        Errno::set_raw(errno);
    }
}

pub fn nap(time: Duration) {
    Event::default().wait(0, time);
}
