//! A stream's data: records in a chain of blocks. Positions in the log count through its blocks.
//!
//! A record is a cache line of header and then bytes for one place in the file. It is taken to fill its block until
//! another begins, so a write that continues the last one is only a copy.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use fatnode_offload_core::pool::copy_past_the_cache;

use super::{Pool, Stream};

pub(super) const HEADER: u64 = 64;

#[repr(C)]
pub(super) struct Header {
    pub offset: AtomicU64,
    pub end: AtomicU64,
}

impl<'a> Pool<'a> {
    #[inline]
    fn within(self, position: u64) -> u64 {
        position & (self.ledger.block_len() as u64 - 1)
    }

    #[inline]
    fn block_end(self, position: u64) -> u64 {
        position - self.within(position) + self.ledger.block_len() as u64
    }

    /// Where the record begins that follows one which ends at `end`.
    pub(super) fn record_after(self, end: u64) -> u64 {
        let start = end.next_multiple_of(HEADER);
        if self.within(start + HEADER) == 0 { start + HEADER } else { start }
    }

    #[inline]
    pub(super) fn at(self, block: usize, position: u64) -> *mut u8 {
        self.address(block).wrapping_add(self.within(position) as usize)
    }

    pub(super) fn header(self, block: usize, record: u64) -> &'a Header {
        // SAFETY: a record begins with an aligned line of its block, and any contents are valid.
        unsafe { &*self.at(block, record).cast() }
    }
}

/// Adds to the log of a stream that this thread has to itself. Nothing counts until `end` is committed.
pub struct Writer<'a> {
    pub pool: Pool<'a>,
    pub stream: &'a Stream,
    pub end: u64,
}

impl Writer<'_> {
    /// Copies as much of `data` as the pool has room for, and returns how much that is.
    #[inline]
    pub fn put(&mut self, offset: u64, data: &[u8], past_the_cache: bool) -> usize {
        let (pool, stream) = (self.pool, self.stream);
        let mut done = 0;
        while done < data.len() {
            let offset = offset + done as u64;
            let continues = pool.within(self.end) != 0 && stream.sequel.load(Relaxed) == offset;
            if !continues && !self.begin_record(offset) {
                break;
            }
            let len = (data.len() - done).min((pool.block_end(self.end) - self.end) as usize);
            // SAFETY: the range lies in the stream's last block, behind all that the server may read.
            let room = unsafe { std::slice::from_raw_parts_mut(pool.at(self.last_block(), self.end), len) };
            let part = &data[done..][..len];
            if past_the_cache {
                copy_past_the_cache(part, room)
            } else {
                room.copy_from_slice(part)
            }
            stream.sequel.store(offset + len as u64, Relaxed);
            (done, self.end) = (done + len, self.end + len as u64);
        }
        done
    }

    #[inline]
    fn last_block(&self) -> usize {
        self.stream.tail.load(Relaxed) as u32 as usize
    }

    fn begin_record(&mut self, offset: u64) -> bool {
        let (pool, stream, last) = (self.pool, self.stream, self.last_block());
        let start = pool.record_after(self.end);
        if pool.within(start) == 0 {
            let Some(block) = pool.take() else { return false };
            pool.ledger.previous[block].store(last as u32, Relaxed);
            stream.tail.store(((stream.tail.load(Relaxed) >> 32) + 1) << 32 | block as u64, SeqCst);
        }
        // A block that is full to its end may already be another stream's.
        if pool.within(self.end) != 0 {
            pool.header(last, stream.record.load(Relaxed)).end.store(self.end, Relaxed);
        }
        let header = pool.header(self.last_block(), start);
        header.offset.store(offset, Relaxed);
        header.end.store(pool.block_end(start), Relaxed);
        stream.record.store(start, Relaxed);
        self.end = start + HEADER;
        true
    }
}

/// The server's place in a log. Dropping it frees all blocks, so the owner must have left by then.
pub struct Reader<'a> {
    pool: Pool<'a>,
    stream: &'a Stream,
    /// The blocks that it has seen and not freed, and how many came before them.
    blocks: VecDeque<usize>,
    freed: u64,
    record: u64,
    pub position: u64,
}

impl<'a> Reader<'a> {
    /// Linux takes no more in one call.
    const MOST_PIECES: usize = 1024;

    pub fn new(pool: Pool<'a>, stream: &'a Stream) -> Self {
        Self { pool, stream, blocks: VecDeque::new(), freed: 0, record: 0, position: 0 }
    }

    fn find_new_blocks(&mut self) {
        let (tail, known) = (self.stream.tail.load(SeqCst), self.blocks.len());
        let before = |&block: &usize| Some(self.pool.ledger.previous[block].load(Relaxed) as usize);
        let count = ((tail >> 32) - self.freed) as usize - known;
        let newest_first: Vec<_> = std::iter::successors(Some(tail as u32 as usize), before).take(count).collect();
        self.blocks.extend(newest_first.into_iter().rev());
    }

    fn block(&self, position: u64) -> usize {
        self.blocks[(position / self.pool.ledger.block_len() as u64 - self.freed) as usize]
    }

    /// Passes bytes that follow each other in the file, before the committed `end` and up to the next multiple of
    /// `stripe` in the file. Returns their offset with them. They are valid until [`free_passed`](Self::free_passed).
    pub fn next_run(&mut self, end: u64, stripe: u64) -> (u64, Vec<IoSlice<'a>>) {
        self.find_new_blocks();
        let (pool, mut start, mut len, mut most, mut pieces) = (self.pool, 0, 0, stripe, Vec::new());
        while self.position < end && len < most && pieces.len() < Self::MOST_PIECES {
            let header = |record| pool.header(self.block(record), record);
            let is_over = pool.within(self.position) == 0 || header(self.record).end.load(Relaxed) == self.position;
            let record = if is_over { pool.record_after(self.position) } else { self.record };
            let from = self.position.max(record + HEADER);
            let offset = header(record).offset.load(Relaxed) + (from - record - HEADER);
            if pieces.is_empty() {
                (start, most) = (offset, stripe - offset % stripe);
            } else if offset != start + len {
                break;
            }
            let to =
                header(record).end.load(Relaxed).min(end).min(from + most - len).clamp(from, pool.block_end(record));
            // SAFETY: the range lies in one block, and is committed, so nobody writes to it.
            let piece = unsafe { std::slice::from_raw_parts(pool.at(self.block(record), from), (to - from) as usize) };
            pieces.push(IoSlice::new(piece));
            (self.record, self.position, len) = (record, to, len + to - from);
        }
        (start, pieces)
    }

    pub fn free_passed(&mut self) {
        let passed = self.position / self.pool.ledger.block_len() as u64;
        self.stream.freed.store(passed, SeqCst);
        self.pool.ledger.give(self.blocks.drain(..(passed - self.freed) as usize));
        self.freed = passed;
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.find_new_blocks();
        self.pool.ledger.give(self.blocks.drain(..));
    }
}
