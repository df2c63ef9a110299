//! Waits for one of many descriptors, at a cost that does not grow with their number.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

pub struct Poller(Epoll);

/// What [`Poller::wait`] returns for `source`.
pub fn id(source: &impl AsFd) -> RawFd {
    source.as_fd().as_raw_fd()
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?))
    }

    /// Watches `source` until it is closed.
    pub fn watch(&self, source: &impl AsFd) -> io::Result<()> {
        Ok(self.0.add(source, EpollEvent::new(EpollFlags::EPOLLIN, id(source) as u64))?)
    }

    /// Closing is not enough while another thread is starting a process, which has a copy of every descriptor.
    pub fn forget(&self, source: &impl AsFd) {
        let _ = self.0.delete(source);
    }

    /// A source that can be read, or `None` at the deadline.
    pub fn wait(&self, deadline: Option<Instant>) -> io::Result<Option<RawFd>> {
        let mut event = [EpollEvent::empty()];
        loop {
            let timeout = match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                None => EpollTimeout::NONE,
                Some(None) => return Ok(None),
                Some(Some(left)) => EpollTimeout::try_from(left.as_millis() + 1).unwrap_or(EpollTimeout::MAX),
            };
            match self.0.wait(&mut event, timeout) {
                Ok(0) | Err(Errno::EINTR) => {}
                Ok(_) => return Ok(Some(event[0].data() as RawFd)),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
