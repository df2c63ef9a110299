//! The primitives under the ring and the doorbell. The loom test swaps this module for a model.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::time::Duration;

/// A word that threads of any process can sleep on.
#[derive(Default)]
#[repr(transparent)]
pub struct Futex {
    /// What sleepers compare.
    pub word: AtomicU32,
}

impl Futex {
    /// Sleeps if the word is `expected`, until a wake-up, a signal or the timeout.
    pub fn wait(&self, expected: u32, timeout: Duration) {
        let timeout = nix::sys::time::TimeSpec::from(timeout);
        // SAFETY: both pointers are valid for the call. Every failure just means "look again".
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), libc::FUTEX_WAIT, expected, timeout.as_ref()) };
    }

    /// Wakes all sleepers. A signal handler may call this.
    pub fn wake(&self) {
        // SAFETY: the pointer is valid for the call.
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
    }
}

/// Starts fetching a cache line that is about to be read.
#[inline]
pub fn prefetch<T>(line: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch(std::ptr::from_ref(line).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    let _ = line;
}

/// Starts taking a cache line from the core that last read it.
#[inline]
pub fn prefetch_to_write<T>(line: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) std::ptr::from_ref(line), options(nostack, readonly, preserves_flags));
    }
    let _ = line;
}
