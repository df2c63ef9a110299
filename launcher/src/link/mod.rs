//! How the launcher, one relay on each node and one agent for each rank talk to each other.

mod contact;
mod messages;
mod poller;
mod seal;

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
use seal::Seal;

/// Far above any real message; it bounds what a stray connection can cost.
const MAX_MESSAGE: usize = 16 << 20;

/// A socket that carries messages.
pub struct Link<In, Out> {
    socket: File,
    /// The start of a message whose end has not arrived.
    partial: Vec<u8>,
    /// For a socket that others could reach.
    seal: Option<Seal>,
    messages: PhantomData<(In, Out)>,
}

impl<In: DeserializeOwned, Out: Serialize> Link<In, Out> {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self { socket: File::from(socket.into()), partial: Vec::new(), seal: None, messages: PhantomData }
    }

    /// Sends a message. If the peer is gone, [`Link::receive`] will say so.
    pub fn send(&self, message: &Out) {
        let frame = match &self.seal {
            Some(seal) => postcard::to_stdvec(message).and_then(|plain| postcard::to_stdvec_cobs(&seal.close(&plain))),
            None => postcard::to_stdvec_cobs(message),
        };
        let _ = (&self.socket).write_all(&frame.expect("messages are plain data"));
    }

    /// Reads once, and returns the messages which that completes; `None` once the link is over.
    pub fn receive(&mut self) -> Option<Vec<In>> {
        let mut chunk = [0; 1 << 16];
        let length = self.socket.read(&mut chunk).ok().filter(|&length| length > 0)?;
        let mut messages = Vec::new();
        for piece in chunk[..length].split_inclusive(|&byte| byte == 0) {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(&[0]) {
                let frame = &mut std::mem::take(&mut self.partial);
                messages.push(match &mut self.seal {
                    Some(seal) => postcard::from_bytes(&seal.open(postcard::from_bytes_cobs(frame).ok()?)?).ok()?,
                    None => postcard::from_bytes_cobs(frame).ok()?,
                });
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
