//! The two things that need the server's socket. Each has a connection of its own, so that a program never has a
//! descriptor that it does not know of.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage};

use crate::access::Access;

const MAKE_DURABLE: u64 = u64::MAX;
/// The answer to it, unless that is the text of an error.
pub const DONE: &str = "done";

pub enum Request {
    /// Write the stream with this index to this file, which is `None` if the server had no room for it.
    Serve(usize, Option<OwnedFd>),
    MakeDurable,
}

/// Waits until all that the processes of this node have written to offloaded files so far is durable. They go on
/// writing meanwhile. It fails if any such file has, and does nothing unless files are offloaded.
pub fn make_durable() -> io::Result<()> {
    let Some(access) = Access::from_environment()? else { return Ok(()) };
    let mut answer = String::new();
    let asked = send(&access.socket, MAKE_DURABLE, &[]).map_err(io::Error::from);
    match asked.and_then(|socket| UnixStream::from(socket).read_to_string(&mut answer)) {
        Ok(_) if answer == DONE => Ok(()),
        Ok(1..) => Err(io::Error::other(answer)),
        _ => Err(io::Error::other("this node's file server has gone")),
    }
}

/// Does not wait for the server, and allocates nothing.
pub fn hand_over(socket: &str, stream: usize, file: BorrowedFd) -> Result<(), Errno> {
    send(socket, stream as u64, &[file]).map(drop)
}

fn send(name: &str, word: u64, files: &[BorrowedFd]) -> Result<OwnedFd, Errno> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
    retry_on_intr(|| net::connect(&socket, &address))?;
    if net::sockopt::socket_peercred(&socket)?.uid != rustix::process::geteuid() {
        return Err(Errno::PERM);
    }
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(files));
    retry_on_intr(|| net::sendmsg(&socket, &[IoSlice::new(&word.to_ne_bytes())], &mut rights, SendFlags::NOSIGNAL))?;
    Ok(socket)
}

pub fn receive(socket: &UnixStream) -> Result<Request, Errno> {
    let (mut word, mut space) = ([0; 8], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let message = retry_on_intr(|| {
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut word)], &mut rights, RecvFlags::CMSG_CLOEXEC)
    })?;
    let file = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match u64::from_ne_bytes(word) {
        _ if message.bytes != word.len() => Err(Errno::PIPE),
        MAKE_DURABLE => Ok(Request::MakeDurable),
        stream => Ok(Request::Serve(stream as usize, file)),
    }
}
