//! The node's budget as equal blocks, which go to whichever streams need them.
//!
//! The server faults blocks in ahead of need, since a fresh page costs more than the write that it would save.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use fatnode_offload_core::shm::MemoryFile;
use memmap2::{Advice, MmapOptions, MmapRaw};

use super::Event;

const MOST_BLOCKS: usize = 1 << 16;
const HUGE_PAGE: usize = 2 << 20;
/// How much more than has ever been in use is kept ready.
const HEADROOM: usize = 128 << 20;
const MADV_COLLAPSE: i32 = 25;

#[repr(C)]
pub struct Ledger {
    block_bits: AtomicU32,
    blocks: AtomicUsize,
    /// So many of the first blocks have pages.
    warm: AtomicUsize,
    in_use: AtomicUsize,
    peak: AtomicUsize,
    /// No word of `free` below this one is likely to have a bit. Taking the lowest keeps to memory that is in the cache.
    lowest: AtomicUsize,
    pub has_room: Event,
    pub wants_more: Event,
    free: [AtomicU64; MOST_BLOCKS / 64],
    /// For a block in a log, the one before it.
    pub(super) previous: [AtomicU32; MOST_BLOCKS],
}

impl Ledger {
    /// Divides `budget`, and returns the bytes that this uses. Every open file holds a block, so a small budget
    /// has small ones.
    pub fn divide(&self, budget: u64) -> u64 {
        let block = (budget / 256).clamp(4 << 10, 256 << 10).max(budget.div_ceil(MOST_BLOCKS as u64));
        let block = block.next_power_of_two();
        self.block_bits.store(block.trailing_zeros(), Relaxed);
        self.blocks.store((budget / block).max(1) as usize, Relaxed);
        (budget / block).max(1) * block
    }

    #[inline]
    pub fn block_len(&self) -> usize {
        1 << self.block_bits.load(Relaxed)
    }

    pub fn can_grow(&self) -> bool {
        self.warm.load(SeqCst) < self.blocks.load(SeqCst)
    }

    pub fn is_exhausted(&self) -> bool {
        self.in_use.load(SeqCst) >= self.blocks.load(SeqCst)
    }

    pub fn is_half_full(&self) -> bool {
        2 * self.in_use.load(Relaxed) >= self.warm.load(Relaxed)
    }

    pub fn should_grow(&self) -> bool {
        self.can_grow() && self.warm.load(SeqCst) < self.peak.load(SeqCst) + HEADROOM.div_ceil(self.block_len())
    }

    pub fn peak_bytes(&self) -> u64 {
        (self.peak.load(Relaxed) * self.block_len()) as u64
    }

    fn take(&self) -> Option<usize> {
        let words = self.warm.load(SeqCst).div_ceil(64);
        let lowest = self.lowest.load(Relaxed).min(words);
        let without_first = |bits: u64| (bits != 0).then(|| bits & (bits - 1));
        let block = (lowest..words).chain(0..lowest).find_map(|word| {
            Some(
                64 * word + self.free[word].fetch_update(SeqCst, SeqCst, without_first).ok()?.trailing_zeros() as usize,
            )
        })?;
        self.lowest.store(block / 64, Relaxed);
        let in_use = self.in_use.fetch_add(1, SeqCst) + 1;
        self.peak.fetch_max(in_use, SeqCst);
        Some(block)
    }

    pub(super) fn give(&self, blocks: impl ExactSizeIterator<Item = usize>) {
        self.in_use.fetch_sub(blocks.len(), SeqCst);
        self.offer(blocks);
    }

    fn offer(&self, blocks: impl Iterator<Item = usize>) {
        for block in blocks {
            self.free[block / 64].fetch_or(1 << (block % 64), SeqCst);
            self.lowest.fetch_min(block / 64, Relaxed);
        }
        self.has_room.signal();
    }
}

/// One process's mapping of the pool.
pub struct Memory {
    _reservation: MmapRaw,
    start: usize,
    len: usize,
    /// The blocks that this process's page tables have.
    mapped: [AtomicU64; MOST_BLOCKS / 64],
}

impl Memory {
    /// Maps `file` at a multiple of the huge page size, which the kernel would not do by itself.
    pub fn map(file: &MemoryFile) -> io::Result<Self> {
        let len = file.file().metadata()?.len() as usize;
        let reservation = MmapOptions::new().len(len + HUGE_PAGE).map_raw(file.file())?;
        let start = (reservation.as_ptr() as usize).next_multiple_of(HUGE_PAGE);
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: this replaces a part of the reservation, which nothing refers to.
        if unsafe { libc::mmap(start as *mut _, len, protection, flags, file.file().as_raw_fd(), 0) }
            == libc::MAP_FAILED
        {
            return Err(io::Error::last_os_error());
        }
        let _ = reservation.advise(Advice::DontDump);
        Ok(Self { _reservation: reservation, start, len, mapped: [const { AtomicU64::new(0) }; _] })
    }

    /// Advice that an older kernel refuses only costs speed.
    fn advise(&self, offset: usize, len: usize, advice: i32) {
        assert!(offset + len <= self.len);
        // SAFETY: the range is mapped, and no advice given here changes its contents.
        unsafe { libc::madvise((self.start + offset) as *mut _, len, advice) };
    }
}

#[derive(Clone, Copy)]
pub struct Pool<'a> {
    pub ledger: &'a Ledger,
    pub memory: &'a Memory,
}

impl Pool<'_> {
    /// A free block that is ready to be written, if there is one.
    pub(super) fn take(self) -> Option<usize> {
        let (block, len) = (self.ledger.take()?, self.ledger.block_len());
        if self.memory.mapped[block / 64].fetch_or(1 << (block % 64), Relaxed) >> (block % 64) & 1 == 0 {
            // Unlike writing, reading maps many pages with each fault. They are writable all the same.
            self.memory.advise(block * len, len, libc::MADV_POPULATE_READ);
        }
        Some(block)
    }

    /// The address of a block's first byte.
    #[inline]
    pub(super) fn address(self, block: usize) -> *mut u8 {
        let len = self.ledger.block_len();
        assert!((block + 1) * len <= self.memory.len, "the block lies in the pool");
        (self.memory.start + block * len) as *mut u8
    }

    /// Faults a few more blocks in. If the system refuses, the pool stays as large as it is.
    pub fn grow(self, file: &MemoryFile) {
        let (ledger, block_len) = (self.ledger, self.ledger.block_len());
        let first = ledger.warm.load(SeqCst);
        let end = (first + HUGE_PAGE.div_ceil(block_len)).min(ledger.blocks.load(SeqCst));
        let (offset, len) = (first * block_len, (end - first) * block_len);
        // With one page to start from, the kernel makes a huge one whatever its policy for shared memory is.
        if len >= HUGE_PAGE && file.reserve(offset as u64, 1).is_ok() {
            self.memory.advise(offset, len, MADV_COLLAPSE);
        }
        if file.reserve(offset as u64, len as u64).is_err() {
            return ledger.blocks.store(first, SeqCst);
        }
        self.memory.advise(offset, len, libc::MADV_POPULATE_WRITE);
        ledger.warm.store(end, SeqCst);
        ledger.offer(first..end);
    }
}
