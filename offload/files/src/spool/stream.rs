//! One descriptor's writes, from their take-over until the server hands the file back.
//!
//! Each call takes effect by one compare-and-swap of the [`Head`]. So it has either happened or not when its process
//! dies, and anybody can stop the stream without a lock: other processes, other threads, and signal handlers.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64};

use rustix::io::Errno;

use super::Event;

const STOPPED: u64 = 1;
/// The program has closed the file, and has left the server the closing lock.
const LOCKED: u64 = 2;
/// Which of the two cursors counts.
const SIDE: u64 = 4;
const FLAG_BITS: u32 = 3;

/// How far the log goes, and some flags.
#[derive(Clone, Copy, PartialEq)]
pub struct Head(u64);

impl Head {
    pub fn end(self) -> u64 {
        self.0 >> FLAG_BITS
    }

    pub fn is_stopped(self) -> bool {
        self.0 & STOPPED != 0
    }

    pub fn has_closing_lock(self) -> bool {
        self.0 & LOCKED != 0
    }

    fn side(self) -> usize {
        usize::from(self.0 & SIDE != 0)
    }
}

/// What the kernel would know of the file, had it got the calls.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub position: u64,
    pub size: u64,
}

#[repr(C, align(128))]
pub struct Stream {
    head: AtomicU64,
    cursors: [[AtomicU64; 2]; 2],
    /// Where in the log the last record begins, and the file offset at which it could go on.
    pub(super) record: AtomicU64,
    pub(super) sequel: AtomicU64,
    /// How many blocks the log has had, and in the low half the last of them.
    pub(super) tail: AtomicU64,
    /// How many of them the server has freed.
    pub(super) freed: AtomicU64,
    /// The owner's ticks of the clock in calls.
    pub in_calls: AtomicU64,

    /// Its process, or 0 if it is free.
    owner: AtomicI32,
    generation: AtomicU32,
    error: AtomicI32,
    /// The kernel's position at the take-over. It must not move until the server moves it.
    pub origin: AtomicU64,
    pub appends: AtomicBool,
    pub is_flocked: AtomicBool,
    /// `ftruncate` has made the file longer than its writes may.
    pub is_extended: AtomicBool,
    /// The owner will not touch the stream or its blocks again.
    pub is_left: AtomicBool,
    /// Somebody waits, so the server is to write at once.
    pub hurry: Event,
    pub hurry_at_claim: AtomicU32,
    /// How much of the log is written.
    pub written: AtomicU64,
    pub progress: Event,
    /// The end of the file's path, for messages, up to a 0.
    path: [AtomicU8; 512],
}

impl Stream {
    pub(super) fn try_claim(&self, owner: i32) -> bool {
        if self.owner() != 0 || self.owner.compare_exchange(0, owner, SeqCst, SeqCst).is_err() {
            return false;
        }
        self.generation.fetch_add(1, SeqCst);
        [&self.head, &self.tail, &self.freed, &self.in_calls, &self.written]
            .iter()
            .for_each(|word| word.store(0, SeqCst));
        [&self.is_flocked, &self.is_extended, &self.is_left].iter().for_each(|flag| flag.store(false, SeqCst));
        self.hurry_at_claim.store(self.hurry.count(), SeqCst);
        true
    }

    /// Says what the file is like before the first call.
    pub fn begin(&self, cursor: Cursor, appends: bool, path: &[u8]) {
        self.set_cursor(0, cursor);
        self.origin.store(cursor.position, Relaxed);
        self.appends.store(appends, Relaxed);
        let end = &path[path.len().saturating_sub(self.path.len() - 1)..];
        self.path.iter().zip(end.iter().chain(&[0])).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
    }

    pub fn free(&self) {
        self.owner.store(0, SeqCst);
    }

    pub fn owner(&self) -> i32 {
        self.owner.load(SeqCst)
    }

    pub fn generation(&self) -> u32 {
        self.generation.load(SeqCst)
    }

    pub fn path(&self) -> String {
        let bytes = self.path.iter().map(|cell| cell.load(Relaxed)).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    }

    #[inline]
    pub fn head(&self) -> Head {
        Head(self.head.load(SeqCst))
    }

    /// It holds still for the owner, and for all once the stream has stopped.
    #[inline]
    pub fn cursor(&self, head: Head) -> Cursor {
        let [position, size] = &self.cursors[head.side()];
        Cursor { position: position.load(Relaxed), size: size.load(Relaxed) }
    }

    #[inline]
    fn set_cursor(&self, side: usize, cursor: Cursor) {
        self.cursors[side][0].store(cursor.position, Relaxed);
        self.cursors[side][1].store(cursor.size, Relaxed);
    }

    /// Makes the log up to `end` and the `cursor` count, unless the stream has stopped since `head`.
    #[inline]
    pub fn commit(&self, head: Head, end: u64, cursor: Cursor) -> Option<Head> {
        let next = Head(end << FLAG_BITS | !head.0 & SIDE);
        self.set_cursor(next.side(), cursor);
        self.head.compare_exchange(head.0 & !STOPPED, next.0, SeqCst, SeqCst).is_ok().then_some(next)
    }

    /// Ends the stream, unless somebody else has.
    pub fn try_close(&self, with_closing_lock: bool) -> bool {
        let flags = if with_closing_lock { STOPPED | LOCKED } else { STOPPED };
        self.head.fetch_update(SeqCst, SeqCst, |head| (head & STOPPED == 0).then_some(head | flags)).is_ok()
    }

    /// Ends the stream, and asks for its file.
    pub fn recall(&self) {
        self.try_close(false);
        self.hurry.signal();
    }

    /// Stops the stream for good. Returns whether this is its first error.
    pub fn fail(&self, error: Errno) -> bool {
        let is_first = self.error.compare_exchange(0, error.raw_os_error(), SeqCst, SeqCst).is_ok();
        self.try_close(false);
        self.progress.signal();
        is_first
    }

    pub fn error(&self) -> Result<(), Errno> {
        match self.error.load(SeqCst) {
            0 => Ok(()),
            code => Err(Errno::from_raw_os_error(code)),
        }
    }
}
