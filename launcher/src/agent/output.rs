//! A program's output on its way to the launcher's logs. Hosts that appended to one file on NFS would lose lines.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::link::News;
use crate::program::Stream;

const CHUNK: usize = 1 << 16;

pub struct Output {
    pipe: File,
    stream: Stream,
    /// The start of a line. It is held back so that the ranks' lines do not mix.
    partial: Vec<u8>,
    pub is_over: bool,
}

impl Output {
    pub fn new(stream: Stream, pipe: impl Into<OwnedFd>) -> Self {
        Self { pipe: File::from(pipe.into()), stream, partial: Vec::new(), is_over: false }
    }

    /// Reads once, and returns the lines which that completes.
    pub fn read(&mut self) -> Option<News> {
        let mut chunk = [0; CHUNK];
        let length = self.pipe.read(&mut chunk).unwrap_or(0);
        self.partial.extend_from_slice(&chunk[..length]);
        self.is_over = length == 0;
        let lines = self.partial.iter().rposition(|byte| b"\n\r".contains(byte)).map_or(0, |end| end + 1);
        self.take(if self.is_over || self.partial.len() - lines > CHUNK { self.partial.len() } else { lines })
    }

    /// All that is written until the last writer has gone, or `deadline` has come.
    pub fn drain(&mut self, deadline: Instant, mut tell: impl FnMut(News)) {
        let mut is_late = false;
        while !self.is_over && !is_late {
            let left = deadline.saturating_duration_since(Instant::now());
            let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::ZERO);
            if poll(&mut [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)], timeout) == Ok(1) {
                self.read().into_iter().for_each(&mut tell);
            }
            is_late = left.is_zero();
        }
        self.take(self.partial.len()).into_iter().for_each(tell);
    }

    fn take(&mut self, length: usize) -> Option<News> {
        (length > 0).then(|| News::Output(self.stream, self.partial.drain(..length).collect()))
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}
