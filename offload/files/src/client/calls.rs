//! Calls on a descriptor.

use std::cell::Cell;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rustix::io::Errno;

use super::descriptor::{Descriptor, State};
use super::{Client, Part, known};
use crate::closing_lock;
use crate::spool::{Cursor, Stream, read_through};

/// Every file system in use takes files of this size, so calls below it cannot fail for their offset.
pub(super) const LARGEST_FILE: u64 = 1 << 43;
/// Linux cuts longer reads and writes short.
pub(super) const LONGEST_CALL: usize = 0x7fff_f000;

/// What a program asks of a descriptor. An offset of `None` is the descriptor's position.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    /// Write these parts at this offset.
    Write(&'a [Part], Option<i64>),
    /// Read into this memory from this offset.
    Read(&'a [Cell<u8>], Option<i64>),
    /// `lseek` by this offset and `whence`.
    Seek(i64, i32),
    /// `ftruncate`.
    Truncate(i64),
    /// Anything that needs the file to be as the program has left it.
    Other,
}

impl Client {
    /// Answers `call` on `fd`, or settles the file and returns what `direct` does. That may unwind, as when its thread
    /// is cancelled. An error is that of an earlier write.
    #[inline]
    pub fn call(&self, fd: RawFd, call: Call, direct: impl FnOnce() -> i64 + Copy) -> Result<i64, Errno> {
        let Some(descriptor) = known(fd) else { return Ok(direct()) };
        if matches!(call, Call::Truncate(_) | Call::Seek(_, libc::SEEK_END)) {
            self.await_other_nodes(fd);
        }
        if descriptor.state() == State::Eligible && !matches!(call, Call::Other) {
            match descriptor.hold(|| self.is_behind(descriptor), || self.answer(descriptor, call)) {
                Some(Some(answer)) => return answer.map(|answer| answer as i64),
                Some(None) => {}
                None => descriptor.set_state(State::Direct),
            }
        }
        // A take-over shows its key and then looks at this count, so one of the two sees the other.
        descriptor.direct_calls.fetch_add(1, SeqCst);
        let result = match self.board().settle(descriptor.key()) {
            Ok(()) => Ok(direct()),
            Err(error) => Err(error),
        };
        let _ = descriptor.direct_calls.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        result
    }

    /// Call before `fstat`. The file will have at least this size.
    pub fn least_size(&self, fd: RawFd) -> Result<u64, Errno> {
        let Some(descriptor) = known(fd) else { return Ok(0) };
        self.await_other_nodes(fd);
        let size = || {
            let stream = self.stream_of(descriptor)?;
            Some(stream.head()).filter(|head| !head.is_stopped()).map(|head| stream.cursor(head).size)
        };
        match descriptor.hold(|| self.is_behind(descriptor), size) {
            Some(Some(size)) => Ok(size),
            _ => self.board().settle(descriptor.key()).map(|()| 0),
        }
    }

    /// Settles the file of `fd`, which goes direct from now on: it is about to be used out of the shim's sight.
    pub fn let_go(&self, fd: RawFd) -> Result<(), Errno> {
        let Some(descriptor) = known(fd) else { return Ok(()) };
        descriptor.set_state(State::Direct);
        self.await_other_nodes(fd);
        self.board().settle(descriptor.key())
    }

    /// Call before `mmap`. The mapping outlasts the descriptor, so the file goes direct until this process ends.
    pub fn will_map(&self, fd: RawFd) -> Result<(), Errno> {
        known(fd).into_iter().for_each(|descriptor| descriptor.is_mapped.store(true, Relaxed));
        self.let_go(fd)
    }

    /// Call before `flock`.
    pub fn will_flock(&self, fd: RawFd) {
        known(fd).into_iter().for_each(|descriptor| descriptor.is_flocked.store(true, Relaxed));
        self.await_other_nodes(fd);
    }

    pub(super) fn await_other_nodes(&self, fd: RawFd) {
        if let Some(descriptor) = known(fd).filter(|_| self.access.several_nodes) {
            self.board().waiting.fetch_add(closing_lock::wait(descriptor.file()).as_nanos() as u64, Relaxed);
        }
    }

    #[inline]
    pub(super) fn stream_of(&self, descriptor: &Descriptor) -> Option<&Stream> {
        descriptor.stream().map(|index| &self.board().streams[index])
    }

    /// Whether the holder of `descriptor` may be waiting for the server.
    pub(super) fn is_behind(&self, descriptor: &Descriptor) -> bool {
        descriptor.direct_calls.load(SeqCst) != 0
            || self.stream_of(descriptor).is_some_and(|stream| stream.written.load(SeqCst) < stream.head().end())
    }

    /// `None` if the kernel has to answer.
    #[inline]
    fn answer(&self, descriptor: &Descriptor, call: Call) -> Option<Result<u64, Errno>> {
        if let Call::Write(parts, offset) = call {
            return self.write(descriptor, parts, offset);
        }
        let stream = self.stream_of(descriptor)?;
        let head = Some(stream.head()).filter(|head| !head.is_stopped())?;
        let old = stream.cursor(head);
        // Other nodes may have made the file longer.
        let size = || match self.access.several_nodes {
            true => rustix::fs::fstat(descriptor.file()).ok().map(|file| old.size.max(file.st_size as u64)),
            false => Some(old.size),
        };
        let in_range = |value: &u64| *value <= LARGEST_FILE;
        let (new, answer) = match call {
            Call::Seek(offset, whence) => {
                let from = match whence {
                    libc::SEEK_SET => 0,
                    libc::SEEK_CUR => old.position,
                    libc::SEEK_END => size()?,
                    _ => return None,
                };
                let position = from.checked_add_signed(offset).filter(in_range)?;
                (Cursor { position, ..old }, position)
            }
            Call::Truncate(len) if len >= size()? as i64 && !stream.appends.load(Relaxed) => {
                stream.is_extended.store(true, Relaxed);
                (Cursor { size: Some(len as u64).filter(in_range)?, ..old }, 0)
            }
            Call::Read(into, at) if descriptor.can_read.load(Relaxed) && into.len() <= LONGEST_CALL => {
                let offset = Some(at.map_or(old.position, |at| at as u64)).filter(in_range)?;
                let len = size()?.saturating_sub(offset).min(into.len() as u64);
                if len > 0 {
                    read_through(self.pool()?, stream, descriptor.file(), offset, &into[..len as usize])?;
                }
                (Cursor { position: if at.is_none() { offset + len } else { old.position }, ..old }, len)
            }
            _ => return None,
        };
        stream.commit(head, head.end(), new).map(|_| Ok(answer))
    }
}
