//! Writes.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use fatnode_node::clock::Tick;
use fatnode_node::thread::Undisturbed;
use rustix::io::Errno;

use super::calls::{LARGEST_FILE, LONGEST_CALL};
use super::descriptor::Descriptor;
use super::{Client, Part};
use crate::spool::{Cursor, HEARTBEAT, Stream, Writer, is_alive};

/// A write of this size would push the program's own data out of the cache.
const LARGE_WRITE: usize = 1 << 20;
/// With this much of a burst in the pool, the server should not wait for its end.
const BURST: u64 = 16 << 20;

impl Client {
    /// `None` if nothing has been written, and the kernel has to.
    #[inline]
    pub(super) fn write(&self, descriptor: &Descriptor, parts: &[Part], at: Option<i64>) -> Option<Result<u64, Errno>> {
        let len = parts.iter().try_fold(0usize, |len, part| len.checked_add(part.len()));
        let len = len.filter(|len| (1..=LONGEST_CALL).contains(len))?;
        let (stream, start) = match self.stream_of(descriptor).filter(|stream| !stream.head().is_stopped()) {
            Some(stream) => (stream, Tick::now()),
            None => self.take_over(descriptor, len)?,
        };
        let mut undisturbed = None;
        let done = self.copy_in(stream, parts, len, at, &mut undisturbed);
        stream.in_calls.store(stream.in_calls.load(Relaxed) + Tick::now().ticks_since(start), Relaxed);
        if done == len {
            return Some(Ok(len as u64));
        }
        // The log may have a torn end, on which no other thread must build.
        stream.recall();
        (done > 0).then(|| self.finish_directly(descriptor, parts, at, done))
    }

    /// Returns how many bytes the stream has accepted. Once a part of them counts, the thread is `undisturbed`.
    #[inline]
    fn copy_in(
        &self,
        stream: &Stream,
        parts: &[Part],
        len: usize,
        at: Option<i64>,
        undisturbed: &mut Option<Undisturbed>,
    ) -> usize {
        let (mut head, appends) = (stream.head(), stream.appends.load(Relaxed));
        let old = stream.cursor(head);
        let offset = if appends { old.size } else { at.map_or(old.position, |at| at as u64) };
        let is_possible = offset <= LARGEST_FILE - len as u64 && at.is_none_or(|at| at >= 0);
        let Some(pool) = self.pool().filter(|_| is_possible) else { return 0 };
        let (mut writer, mut copied, mut accepted) = (Writer { pool, stream, end: head.end() }, 0, 0);
        let mut commit = |end: u64, copied: usize| {
            let reached = offset + copied as u64;
            let position = if at.is_none() { reached } else { old.position };
            if (head.end() ^ end) >= pool.ledger.block_len() as u64 {
                self.on_new_block(stream, head.end() / BURST != end / BURST);
            }
            head = stream.commit(head, end, Cursor { position, size: old.size.max(reached) })?;
            Some(copied)
        };
        for part in parts {
            let mut rest = &part[..];
            loop {
                let room = pool.ledger.has_room.count();
                let fitted = writer.put(offset + copied as u64, rest, len >= LARGE_WRITE);
                (copied, rest) = (copied + fitted, &rest[fitted..]);
                if rest.is_empty() {
                    break;
                }
                // Another appender must never get between the parts of one write.
                if !appends && copied > accepted {
                    undisturbed.get_or_insert_with(Undisturbed::begin);
                    let Some(count) = commit(writer.end, copied) else { return accepted };
                    accepted = count;
                }
                if !self.await_room(stream, room) {
                    return accepted;
                }
            }
        }
        commit(writer.end, copied).unwrap_or(accepted)
    }

    #[cold]
    fn on_new_block(&self, stream: &Stream, is_long_burst: bool) {
        self.board().activity.fetch_add(1, Relaxed);
        if is_long_burst {
            stream.hurry.signal();
            self.board().ledger.wants_more.signal();
        }
    }

    /// Returns `false` if waiting is no use. Other files may hold the pool for ever, but then this one is written out,
    /// and to write it directly is to wait for the same disk.
    #[cold]
    fn await_room(&self, stream: &Stream, seen: u32) -> bool {
        let (board, head, start) = (self.board(), stream.head(), Instant::now());
        let will_come = stream.written.load(SeqCst) < head.end() || board.ledger.can_grow();
        if head.is_stopped() || !is_alive(board.server.load(Relaxed)) {
            return false;
        }
        if !will_come {
            return board.ledger.has_room.count() != seen;
        }
        stream.hurry.signal();
        board.ledger.wants_more.signal();
        board.ledger.has_room.wait(seen, HEARTBEAT);
        board.pool_full.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        true
    }

    /// Writes what follows the first `done` bytes. A short write would be allowed, but programs do not expect one.
    #[cold]
    fn finish_directly(
        &self,
        descriptor: &Descriptor,
        parts: &[Part],
        at: Option<i64>,
        mut done: usize,
    ) -> Result<u64, Errno> {
        self.board().settle(descriptor.key())?;
        let mut start = 0;
        for part in parts {
            while let Some(rest) = part.get(done - start..).filter(|rest| !rest.is_empty()) {
                descriptor.direct_calls.fetch_add(1, SeqCst);
                let written = rustix::io::retry_on_intr(|| match at {
                    Some(at) => rustix::io::pwrite(descriptor.file(), rest, at as u64 + done as u64),
                    None => rustix::io::write(descriptor.file(), rest),
                });
                descriptor.direct_calls.fetch_sub(1, SeqCst);
                match written {
                    Ok(len @ 1..) => done += len,
                    _ => return Ok(done as u64),
                }
            }
            start += part.len();
        }
        Ok(done as u64)
    }
}
