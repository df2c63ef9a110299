//! The memory that a node's clients and its server share: a board, and a pool of blocks.

mod event;
mod log;
mod openers;
mod pool;
mod replay;
mod stream;

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fatnode_offload_core::shm::Shareable;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

pub use event::{Event, nap};
pub use log::{Reader, Writer};
pub use pool::{Ledger, Memory, Pool};
pub use replay::read_through;
pub use stream::{Cursor, Head, Stream};

use crate::identity::Key;
use crate::mounts::Kind;
use openers::Openers;

/// Files that a node can have taken over at once. Each has a thread and a descriptor in the server.
pub const STREAMS: usize = 1024;
/// How often a waiting client makes sure that the server is alive.
pub const HEARTBEAT: Duration = Duration::from_millis(100);

#[repr(C)]
pub struct Board {
    pub server: AtomicI32,
    /// Nothing is taken over from now on.
    pub is_closed: AtomicBool,
    /// How many streams the server has descriptors for.
    pub capacity: AtomicUsize,
    /// How many have ever been in use at once.
    reach: AtomicUsize,
    /// The patterns for which a file has been opened for writing.
    pub matched: AtomicU64,
    /// Changes while processes are busy with matching files.
    pub activity: AtomicU64,
    /// Nanoseconds that processes have waited: for the pool, and for files to be written.
    pub pool_full: AtomicU64,
    pub waiting: AtomicU64,
    /// Each has a device, with its [`Kind`] in the three lowest bits.
    mounts: [AtomicU64; 1024],
    /// For each stream, its file for as long as others have to wait for it. A file that has failed stays here.
    keys: [AtomicU64; STREAMS],
    pub streams: [Stream; STREAMS],
    pub openers: Openers,
    pub ledger: Ledger,
}
// SAFETY: it holds atomic integers only.
unsafe impl Shareable for Board {}

pub fn is_alive(process: i32) -> bool {
    Pid::from_raw(process).is_some_and(|process| test_kill_process(process) != Err(Errno::SRCH))
}

impl Board {
    pub fn set_mounts(&self, mounts: impl Iterator<Item = (u64, Kind)>) {
        self.mounts
            .iter()
            .zip(mounts)
            .for_each(|(cell, (device, kind))| cell.store(device << 3 | kind as u64, Relaxed));
    }

    pub fn is_mount(&self, device: u64, kind: Kind) -> bool {
        let mut mounts = self.mounts.iter().map(|cell| cell.load(Relaxed)).take_while(|&mount| mount != 0);
        mounts.any(|mount| mount == device << 3 | kind as u64)
    }

    /// A free stream, which from now on belongs to `owner` and stands for `key`.
    pub fn claim(&self, owner: i32, key: Key) -> Option<usize> {
        let index = self.streams[..self.capacity.load(Relaxed)].iter().position(|stream| stream.try_claim(owner))?;
        self.reach.fetch_max(index + 1, SeqCst);
        self.keys[index].store(key, SeqCst);
        Some(index)
    }

    /// Lets those go on who wait for a stream's file.
    pub fn hand_back(&self, index: usize) {
        self.keys[index].store(0, SeqCst);
        self.streams[index].progress.signal();
    }

    /// The streams that stand for a file.
    pub fn in_use(&self) -> impl Iterator<Item = (usize, Key)> {
        self.keys[..self.reach.load(SeqCst)].iter().map(|key| key.load(SeqCst)).enumerate().filter(|&(_, key)| key != 0)
    }

    /// Returns when the file system has all that was written to the file, which is then the kernel's alone.
    pub fn settle(&self, key: Key) -> Result<(), Errno> {
        self.in_use().filter(|&(_, other)| other == key).try_for_each(|(index, _)| self.recall(index, key))
    }

    /// Settles the streams that are `chosen`, and gives the first error.
    pub fn settle_all(&self, chosen: impl Fn(&Stream) -> bool) -> Result<(), Errno> {
        let streams = || self.in_use().filter(|&(index, _)| chosen(&self.streams[index]));
        streams().for_each(|(index, _)| self.streams[index].recall());
        streams().map(|(index, key)| self.recall(index, key)).fold(Ok(()), Result::and)
    }

    /// Forgets that a file has failed, since its inode may now become another's.
    pub fn forgive(&self, key: Key) {
        let failed = self.in_use().filter(|&(index, other)| other == key && self.streams[index].error().is_err());
        failed.for_each(|(index, _)| self.hand_back(index));
    }

    fn recall(&self, index: usize, key: Key) -> Result<(), Errno> {
        let (stream, start) = (&self.streams[index], Instant::now());
        let generation = stream.generation();
        let is_pending = || self.keys[index].load(SeqCst) == key && stream.generation() == generation;
        let outcome = loop {
            let seen = stream.progress.count();
            if !is_pending() {
                break Ok(());
            }
            stream.recall();
            // The server may never hear of an empty stream, if its owner dies now.
            if stream.head().end() == 0 || stream.error().is_err() {
                break stream.error();
            }
            if !is_alive(self.server.load(Relaxed)) && is_pending() {
                break Err(Errno::IO);
            }
            stream.progress.wait(seen, HEARTBEAT);
        };
        self.waiting.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        outcome
    }
}
