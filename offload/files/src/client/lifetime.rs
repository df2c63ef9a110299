//! Descriptors as they are opened, duplicated and closed.

use std::ops::RangeInclusive;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use fatnode_node::records::report_failure;
use rustix::io::Errno;

use super::descriptor::{Descriptor, State};
use super::{Client, TABLE, all_known, known};
use crate::closing_lock;
use crate::identity::{Identity, Key, with_real_path};
use crate::mounts::Kind;

/// A stream that was still being written when its file was closed.
#[derive(Clone, Copy)]
pub struct Pending(usize, u32);

impl Client {
    /// Call when `path` has been opened as `file`. It goes direct unless it `may_offload`.
    pub fn opened(&self, file: BorrowedFd, path: &[u8], writes: bool, may_offload: bool) {
        let (board, fd) = (self.board(), std::os::fd::AsRawFd::as_raw_fd(&file));
        let mut matching = self.patterns.by_name(path);
        if self.patterns.need_path(matching) {
            matching = with_real_path(file, |path| self.patterns.by_path(matching, path));
        }
        // A file that matches may be opened under another name.
        if (matching == 0 && board.matched.load(Relaxed) == 0 && !Self::knows(fd)) || self.is_guest() {
            return;
        }
        // The last file with this number may have been closed out of the shim's sight.
        known(fd).into_iter().for_each(|stale| _ = self.part_from(stale, |_| false));
        let Some(Identity { key, device, .. }) = Identity::of_regular(file) else { return };
        if matching == 0 && !board.openers.has_any(key) || board.is_mount(device, Kind::Controls) {
            return;
        }
        let is_candidate = writes && matching != 0;
        board.matched.fetch_or(if is_candidate { matching } else { 0 }, Relaxed);
        board.activity.fetch_add(1, Relaxed);
        self.enter(fd, key, if is_candidate && may_offload { State::Eligible } else { State::Direct });
        if let Some(descriptor) = known(fd).filter(|_| board.is_mount(device, Kind::Local)) {
            self.thrift.allow(descriptor);
        }
    }

    /// Lists `fd` among the file's openers, which keeps others from taking it over, and settles what they have.
    pub(super) fn enter(&self, fd: RawFd, key: Key, state: State) {
        self.board().openers.add(key, self.process());
        TABLE.get(fd as usize).into_iter().for_each(|descriptor| descriptor.enter(key, state));
        // An error comes again at the first call.
        let _ = self.board().settle(key);
    }

    /// Call when `copy` has become a duplicate of `fd`. Both go direct until one is closed.
    pub fn duplicated(&self, fd: RawFd, copy: RawFd) {
        let Some(original) = known(fd) else { return };
        if self.is_guest() {
            let _ = self.let_go(fd);
        } else {
            self.enter(copy, original.key(), original.state());
            known(copy).into_iter().for_each(|copy| copy.is_flocked.store(original.is_flocked.load(Relaxed), Relaxed));
        }
    }

    /// Call before the descriptors in `range` are closed.
    pub fn will_close_all(&self, range: RangeInclusive<u32>) {
        let closed = all_known().map(Descriptor::number).filter(|&fd| range.contains(&(fd as u32)));
        closed.for_each(|fd| _ = self.will_close(fd));
    }

    /// Call before `fd` is closed. An error is that of an earlier write.
    pub fn will_close(&self, fd: RawFd) -> Result<Option<Pending>, Errno> {
        let Some(descriptor) = known(fd).filter(|_| !self.is_guest()) else { return Ok(None) };
        let pending = descriptor.stream().map(|index| Pending(index, self.board().streams[index].generation()));
        self.part_from(descriptor, |descriptor| self.leave_to_server(descriptor)).map(|()| pending)
    }

    /// Call if the real `close` fails. A network file system reports an error only once, so the server will not see it.
    pub fn has_failed_at_close(&self, Pending(index, generation): Pending, error: Errno) {
        let stream = &self.board().streams[index];
        if stream.generation() == generation {
            report_failure(&format!("cannot write {}: {error}", stream.path()));
        }
    }

    /// Settles the file, unless `leave_to_server` has made sure that others will wait for it.
    fn part_from(&self, descriptor: &Descriptor, leave_to_server: impl Fn(&Descriptor) -> bool) -> Result<(), Errno> {
        let (board, key) = (self.board(), descriptor.key());
        let finish = || {
            let outcome = if leave_to_server(descriptor) { Ok(()) } else { board.settle(key) };
            self.leave_stream(descriptor);
            outcome
        };
        let outcome = descriptor.hold(|| self.is_behind(descriptor), finish).unwrap_or_else(|| board.settle(key));
        if !descriptor.is_mapped.load(Relaxed) {
            board.openers.remove(key, self.process());
        }
        descriptor.forget();
        board.activity.fetch_add(1, Relaxed);
        outcome
    }

    fn leave_to_server(&self, descriptor: &Descriptor) -> bool {
        let Some(stream) = self.stream_of(descriptor).filter(|stream| !stream.head().is_stopped()) else {
            return false;
        };
        self.thrift.note_closed(stream.head().end());
        if !self.access.several_nodes {
            return stream.try_close(false);
        }
        let (file, is_flocked) = (descriptor.file(), descriptor.is_flocked.load(Relaxed));
        if !self.would_others_see_lock(file, is_flocked) || !closing_lock::try_take(file) {
            return false;
        }
        stream.is_flocked.store(is_flocked, SeqCst);
        let is_left = stream.try_close(true);
        if !is_left {
            closing_lock::release(file);
        }
        is_left
    }

    /// Other nodes look for the lock only on files whose names match, and must open the file to do so.
    fn would_others_see_lock(&self, file: BorrowedFd, is_flocked: bool) -> bool {
        let Ok(status) = rustix::fs::fstat(file) else { return false };
        let is_on = |kind| self.board().is_mount(status.st_dev, kind);
        (is_on(Kind::Local) || is_on(Kind::SharesLocks) || is_on(Kind::Nfs) && !is_flocked)
            && status.st_mode & libc::S_IRUSR != 0
            && with_real_path(file, |path| self.patterns.by_name(path) != 0)
    }
}
