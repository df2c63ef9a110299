//! How the launcher, one relay on each node and one agent for each rank talk to each other.

mod contact;
mod messages;
mod poller;

use std::fs::File;
use std::io::{Read, Write};
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::sys::socket::{Shutdown, shutdown};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use contact::Contact;
pub use messages::{Assignment, FileNews, News, Order, Report};
pub use poller::{Poller, id};

/// Far above any real message; it bounds what a stray connection can cost.
const MAX_MESSAGE: usize = 16 << 20;

/// A socket that carries messages.
pub struct Link<In, Out> {
    socket: File,
    /// The start of a message whose end has not arrived.
    partial: Vec<u8>,
    messages: PhantomData<(In, Out)>,
}

impl<In: DeserializeOwned, Out: Serialize> Link<In, Out> {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self { socket: File::from(socket.into()), partial: Vec::new(), messages: PhantomData }
    }

    /// Sends a message. If the peer is gone, [`Link::receive`] will say so.
    pub fn send(&self, message: &Out) {
        let _ = (&self.socket).write_all(&postcard::to_stdvec_cobs(message).expect("messages are plain data"));
    }

    /// Reads once, and returns the messages which that completes; `None` once the link is over.
    pub fn receive(&mut self) -> Option<Vec<In>> {
        let mut chunk = [0; 1 << 16];
        let length = self.socket.read(&mut chunk).ok().filter(|&length| length > 0)?;
        let mut messages = Vec::new();
        for piece in chunk[..length].split_inclusive(|&byte| byte == 0) {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(&[0]) {
                messages.push(postcard::from_bytes_cobs(&mut std::mem::take(&mut self.partial)).ok()?);
            }
        }
        (self.partial.len() <= MAX_MESSAGE).then_some(messages)
    }

    /// Tells the peer that nothing more will be sent.
    pub fn hang_up(&self) {
        let _ = shutdown(self.socket.as_raw_fd(), Shutdown::Write);
    }
}

impl<In, Out> AsFd for Link<In, Out> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Lets this process hold a link to each of thousands of others.
pub fn allow_many() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let _ = getrlimit(RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(RLIMIT_NOFILE, hard, hard));
}
