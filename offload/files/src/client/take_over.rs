//! How a write begins a stream.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use fatnode_node::clock::Tick;
use rustix::fs::{OFlags, SeekFrom};
use rustix::process::{Resource, getrlimit};

use super::Client;
use super::descriptor::{Descriptor, State};
use crate::identity::with_real_path;
use crate::request;
use crate::spool::{Cursor, Stream};

impl Client {
    /// Begins a stream for a write of `len`, after the end of the last one. Returns it with the time at which that
    /// work began.
    #[cold]
    pub(super) fn take_over(&self, descriptor: &Descriptor, len: usize) -> Option<(&Stream, Tick)> {
        if descriptor.stream().is_some() {
            self.board().settle(descriptor.key()).ok()?;
            self.leave_stream(descriptor);
            self.thrift.note_recalled(descriptor);
        }
        if !self.thrift.is_worthwhile(descriptor, len) {
            return None;
        }
        let start = Tick::now();
        descriptor.set_stream(self.begin_stream(descriptor));
        self.thrift.note_attempt(descriptor);
        Some((self.stream_of(descriptor)?, start))
    }

    fn begin_stream(&self, descriptor: &Descriptor) -> Option<usize> {
        let (board, key, file) = (self.board(), descriptor.key(), descriptor.file());
        let is_alone = || {
            descriptor.state() == State::Eligible
                && descriptor.direct_calls.load(SeqCst) == 0
                && board.openers.is_sole(key, self.process())
        };
        let flags = rustix::fs::fcntl_getfl(file).ok()?;
        let appends = flags.contains(OFlags::APPEND);
        // Those on other nodes cannot be seen.
        let may_have_other_appenders = appends && self.access.several_nodes;
        let is_possible = is_alone()
            && !flags.intersects(OFlags::SYNC | OFlags::DSYNC | OFlags::DIRECT)
            && !may_have_other_appenders
            && getrlimit(Resource::Fsize).current.is_none()
            && !board.ledger.is_exhausted()
            && !self.is_guest()
            && board.settle(key).is_ok()
            && self.pool().is_some();
        let index = is_possible.then(|| board.claim(self.process(), key))??;
        descriptor.can_read.store(flags.contains(OFlags::RDWR), Relaxed);

        // Whoever comes for the file from now on sees the stream, and whoever came before is seen here.
        let stream = &board.streams[index];
        let hand_over = || {
            let position = rustix::fs::seek(file, SeekFrom::Current(0))?;
            let size = rustix::fs::fstat(file)?.st_size as u64;
            with_real_path(file, |path| stream.begin(Cursor { position, size }, appends, path));
            request::hand_over(&self.access.socket, index, file)
        };
        if !is_alone() || board.is_closed.load(SeqCst) || hand_over().is_err() {
            board.hand_back(index);
            stream.free();
            return None;
        }
        // A server that is still open now will look at its socket once more.
        if board.is_closed.load(SeqCst) {
            stream.recall();
        }
        Some(index)
    }

    /// The stream must have stopped, and this thread must hold `descriptor`.
    pub(super) fn leave_stream(&self, descriptor: &Descriptor) {
        let stream = self.stream_of(descriptor);
        descriptor.set_stream(None);
        stream.into_iter().for_each(|stream| stream.is_left.store(true, SeqCst));
    }
}
