//! What a process knows of one of its descriptors.

use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::{REACH, TABLE};
use crate::identity::Key;
use crate::spool::nap;

/// A thread that holds a descriptor for this long, with nothing to wait for, has left its call by `longjmp`.
const ABANDONED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unknown,
    /// Listed among the file's openers, so that nobody takes the file over. Its calls go to the kernel.
    Direct,
    /// Listed too, and taken over at a write if it is the only one.
    Eligible,
}

#[repr(align(64))]
pub struct Descriptor {
    state: AtomicU8,
    pub can_read: AtomicBool,
    pub is_flocked: AtomicBool,
    pub is_mapped: AtomicBool,
    /// How many of its streams have ended too soon to be of use.
    pub short_streams: AtomicU8,
    /// Bytes that it may write directly before it is taken over.
    pub allowance: AtomicU32,
    /// Calls that are on their way to the kernel. They must not meet a stream.
    pub direct_calls: AtomicU32,
    key: AtomicU64,
    /// The thread that may use the stream.
    holder: AtomicUsize,
    /// The stream's index plus one.
    stream: AtomicUsize,
    /// In microseconds of the client's life: when the stream began, or until when there is to be none.
    pub time: AtomicU64,
}

impl Descriptor {
    pub const fn new() -> Self {
        // SAFETY: it holds atomic integers only.
        unsafe { std::mem::zeroed() }
    }

    pub fn enter(&self, key: Key, state: State) {
        self.forget();
        self.key.store(key, Relaxed);
        REACH.fetch_max(self.number() as usize + 1, Relaxed);
        self.set_state(state);
    }

    pub fn forget(&self) {
        self.set_state(State::Unknown);
        self.is_flocked.store(false, Relaxed);
        self.is_mapped.store(false, Relaxed);
        self.short_streams.store(0, Relaxed);
        self.allowance.store(0, Relaxed);
        self.direct_calls.store(0, Relaxed);
        self.holder.store(0, Relaxed);
        self.stream.store(0, Relaxed);
        self.time.store(0, Relaxed);
    }

    #[inline]
    pub fn state(&self) -> State {
        match self.state.load(SeqCst) {
            0 => State::Unknown,
            1 => State::Direct,
            _ => State::Eligible,
        }
    }

    pub fn set_state(&self, state: State) {
        self.state.store(state as u8, SeqCst);
    }

    pub fn key(&self) -> Key {
        self.key.load(Relaxed)
    }

    pub fn number(&self) -> RawFd {
        ((std::ptr::from_ref(self).addr() - TABLE.as_ptr().addr()) / size_of::<Self>()) as RawFd
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        // SAFETY: the program has it open. If another thread closes it meanwhile, calls fail as the program's would.
        unsafe { BorrowedFd::borrow_raw(self.number()) }
    }

    #[inline]
    pub fn stream(&self) -> Option<usize> {
        self.stream.load(Relaxed).checked_sub(1)
    }

    pub fn set_stream(&self, index: Option<usize>) {
        self.stream.store(index.map_or(0, |index| index + 1), Relaxed);
    }

    /// Runs `work` with the stream to this thread alone. It gives up if this is a signal handler that has interrupted
    /// such work, or if the holder will never finish; `is_busy` says whether that has a reason to take long.
    #[inline]
    pub fn hold<T>(&self, is_busy: impl Fn() -> bool, work: impl FnOnce() -> T) -> Option<T> {
        // SAFETY: always allowed.
        let thread = unsafe { libc::pthread_self() } as usize;
        if self.holder.compare_exchange(0, thread, Acquire, Relaxed).is_err() && !self.await_turn(thread, &is_busy) {
            return None;
        }
        let result = work();
        self.holder.store(0, Release);
        Some(result)
    }

    #[cold]
    fn await_turn(&self, thread: usize, is_busy: &dyn Fn() -> bool) -> bool {
        let (start, mut idle_since) = (Instant::now(), Instant::now());
        loop {
            match self.holder.compare_exchange(0, thread, Acquire, Relaxed) {
                Ok(_) => return true,
                Err(holder) if holder == thread || self.state() != State::Eligible => return false,
                Err(_) if start.elapsed() < Duration::from_micros(50) => std::thread::yield_now(),
                Err(_) if idle_since.elapsed() > ABANDONED => return false,
                Err(_) => {
                    nap((start.elapsed() / 8).min(Duration::from_millis(10)));
                    if is_busy() {
                        idle_since = Instant::now();
                    }
                }
            }
        }
    }
}
