//! Messages to and from one peer: a ring each way, and the peer's doorbell.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::doorbell::Doorbell;
use super::mapping::Shared;
use super::ring::{Line, Reader, Writer};
use crate::wire;

pub struct Channel {
    writer: Writer<Shared<Line>>,
    reader: Reader<Shared<Line>>,
    peer: Shared<Doorbell>,
    /// Carries nothing more; it closes when the peer is gone.
    socket: UnixStream,
    /// Messages for which the ring had no room, and how much of the first has been written.
    backlog: VecDeque<Vec<u8>>,
    written: usize,
    /// The start of a message whose end has not come yet.
    partial: Vec<u8>,
    only_nudged: bool,
}

impl Channel {
    pub fn new(socket: UnixStream, outgoing: Shared<Line>, incoming: Shared<Line>, peer: OwnedFd) -> io::Result<Self> {
        let rings = Writer::new(outgoing).zip(Reader::new(incoming));
        let (writer, reader) = rings.ok_or_else(|| io::Error::other("the peer's rings have an impossible size"))?;
        let peer = Shared::open(peer)?;
        Ok(Self {
            writer,
            reader,
            peer,
            socket,
            backlog: VecDeque::new(),
            written: 0,
            partial: Vec::new(),
            only_nudged: false,
        })
    }

    /// Never blocks: what does not fit waits for [`flush`](Self::flush).
    #[inline(always)]
    pub fn send(&mut self, message: &[u8]) {
        let rest = if self.backlog.is_empty() { self.writer.write(message) } else { message };
        self.peer[0].nudge();
        self.only_nudged = true;
        if !rest.is_empty() {
            self.keep(rest);
        }
    }

    #[cold]
    fn keep(&mut self, rest: &[u8]) {
        self.backlog.push_back(rest.to_vec());
    }

    /// Call before sleeping, so that the peer does not sleep too with a message unread.
    pub fn make_sure_peer_knows(&mut self) {
        if std::mem::take(&mut self.only_nudged) {
            self.peer[0].ring();
        }
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Writes what waits, as far as there is room, and returns whether there was any.
    #[inline]
    pub fn flush(&mut self) -> bool {
        if !self.can_flush() {
            return false;
        }
        while let Some(message) = self.backlog.front() {
            let rest = self.writer.write(&message[self.written..]);
            if !rest.is_empty() {
                self.written = message.len() - rest.len();
                break;
            }
            self.written = 0;
            self.backlog.pop_front();
        }
        self.peer[0].ring();
        true
    }

    #[inline]
    fn can_flush(&mut self) -> bool {
        self.has_backlog() && self.writer.has_room()
    }

    /// Whether [`receive`](Self::receive) or [`flush`](Self::flush) has something to do.
    #[inline]
    pub fn has_work(&mut self) -> bool {
        self.reader.has_data() || self.can_flush()
    }

    /// Replaces `message` with the next one, if all of that has come.
    #[inline(always)]
    pub fn receive(&mut self, message: &mut Vec<u8>) -> bool {
        if self.partial.is_empty() {
            wire::recycle(message, wire::SCRATCH);
        } else {
            *message = std::mem::take(&mut self.partial);
        }
        let whole = self.reader.read(message, || self.peer[0].ring());
        if !whole && !message.is_empty() {
            self.partial = std::mem::take(message);
        }
        whole
    }

    /// Whether the peer has ended or hung up. What it sent before can still be received.
    pub fn peer_is_gone(&self) -> bool {
        poll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    }
}
