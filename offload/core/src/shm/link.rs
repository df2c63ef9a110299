//! One client's connection to one server on its node: how they meet, and what each then holds.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use bytemuck::{Pod, Zeroable};
use fatnode_node::socket;
use nix::unistd::Pid;

use super::channel::Channel;
use super::doorbell::Doorbell;
use super::mapping::Shared;
use super::ring::HEADER;
use super::{handshake, pull};
use crate::pool::{Pool, PoolView};
use crate::{Error, Result};

/// Lines for calls and for replies. Links to other servers than the home server are seldom used.
const HOME_RINGS: (usize, usize) = (2048, 512);
const OTHER_RINGS: (usize, usize) = (256, 128);

/// How a server gets at memory that its client lends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Borrowing {
    SameProcess,
    Pull(Pid),
    Forbidden,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Hello {
    rank: u64,
    is_home: u64,
    /// The address of a word that holds its own address, or 0 if pulling is not wanted.
    probe: u64,
}

/// What a client shows to all the servers on its node.
pub struct ClientEnd {
    pub(crate) rank: usize,
    pub(crate) pool: Pool,
    pub(crate) doorbell: Shared<Doorbell>,
    doorbell_fd: OwnedFd,
}

impl ClientEnd {
    /// The end of the client with this rank and pool.
    pub fn new(rank: usize, pool: Pool) -> Result<Self> {
        let (doorbell, doorbell_fd) = Shared::new("fatnode-doorbell", 1).map_err(Error::system("share memory"))?;
        Ok(Self { rank, pool, doorbell, doorbell_fd })
    }

    /// Links up with the server that calls [`ServerEnd::accept`] on the other side of `socket`.
    pub fn connect(&self, socket: UnixStream, is_home: bool, may_pull: bool) -> Result<ClientLink> {
        self.greet(socket, is_home, may_pull).map_err(Error::system("connect to a server on this node"))
    }

    fn greet(&self, socket: UnixStream, is_home: bool, may_pull: bool) -> io::Result<ClientLink> {
        // A user may have only so many descriptors on their way, so these wait until the server is there.
        handshake::receive::<u8, 0>(&socket)?;
        let sizes = if is_home { HOME_RINGS } else { OTHER_RINGS };
        let (calls, calls_fd) = Shared::new("fatnode-calls", HEADER + sizes.0)?;
        let (replies, replies_fd) = Shared::new("fatnode-replies", HEADER + sizes.1)?;
        let word = AtomicUsize::new(0);
        word.store(word.as_ptr() as usize, Ordering::SeqCst);
        let probe = if may_pull { word.as_ptr() as u64 } else { 0 };
        let hello = Hello { rank: self.rank as u64, is_home: is_home.into(), probe };
        let fds = [calls_fd.as_fd(), replies_fd.as_fd(), self.doorbell_fd.as_fd(), self.pool.as_fd()];
        handshake::send(&socket, hello, fds)?;
        let ([index, rank, reached], [doorbell, load]) = handshake::receive::<[u64; 3], 2>(&socket)?;
        // Yama remembers one name only, so ours must not replace one that the MPI has given.
        if reached == 0 && is_home && may_pull {
            pull::allow(socket::peer(&socket)?);
        }
        handshake::send(&socket, 0u8, [])?;
        let (reached, []) = handshake::receive::<u8, 0>(&socket)?;
        Ok(ClientLink {
            index: index as usize,
            rank: rank as usize,
            may_borrow: reached != 0,
            load: Shared::open(load)?,
            channel: Channel::new(socket, calls, replies, doorbell)?,
        })
    }
}

/// What a server shows to all the clients on its node.
pub struct ServerEnd {
    pub(crate) index: usize,
    pub(crate) rank: usize,
    pub(crate) doorbell: Arc<Shared<Doorbell>>,
    /// Calls that it has started and not answered.
    pub(crate) load: Shared<AtomicU64>,
    fds: [OwnedFd; 2],
}

impl ServerEnd {
    /// The end of server number `index`, which has this rank.
    pub fn new(index: usize, rank: usize) -> Result<Self> {
        let (doorbell, doorbell_fd) = Shared::new("fatnode-doorbell", 1).map_err(Error::system("share memory"))?;
        let (load, load_fd) = Shared::new("fatnode-load", 1).map_err(Error::system("share memory"))?;
        Ok(Self { index, rank, doorbell: Arc::new(doorbell), load, fds: [doorbell_fd, load_fd] })
    }

    /// Links up with the client that calls [`ClientEnd::connect`] on the other side of `socket`.
    pub fn accept(&self, socket: UnixStream) -> Result<ServerLink> {
        self.welcome(socket).map_err(Error::system("accept a client on this node"))
    }

    fn welcome(&self, socket: UnixStream) -> io::Result<ServerLink> {
        handshake::send(&socket, 0u8, [])?;
        let (hello, [calls, replies, doorbell, pool]) = handshake::receive::<Hello, 4>(&socket)?;
        let client = socket::peer(&socket)?;
        let try_borrowing = || match hello.probe as usize {
            _ if client == Pid::this() => Borrowing::SameProcess,
            probe if probe != 0 && pull::is_allowed(client, probe) => Borrowing::Pull(client),
            _ => Borrowing::Forbidden,
        };
        let welcome = [self.index as u64, self.rank as u64, (try_borrowing() != Borrowing::Forbidden).into()];
        handshake::send(&socket, welcome, self.fds.each_ref().map(AsFd::as_fd))?;
        // The client has now had its chance to allow it.
        handshake::receive::<u8, 0>(&socket)?;
        let borrowing = try_borrowing();
        handshake::send(&socket, u8::from(borrowing != Borrowing::Forbidden), [])?;
        Ok(ServerLink {
            rank: hello.rank as usize,
            is_home: hello.is_home != 0,
            borrowing,
            pool: PoolView::open(pool)?,
            unreported_nanos: 0,
            turns_to_skip: 0,
            channel: Channel::new(socket, Shared::open(replies)?, Shared::open(calls)?, doorbell)?,
        })
    }
}

/// A client's side of a link.
pub struct ClientLink {
    pub(crate) index: usize,
    pub(crate) rank: usize,
    pub(crate) may_borrow: bool,
    pub(crate) load: Shared<AtomicU64>,
    pub(crate) channel: Channel,
}

/// A server's side of a link.
pub struct ServerLink {
    pub(crate) rank: usize,
    pub(crate) is_home: bool,
    pub(crate) borrowing: Borrowing,
    pub(crate) pool: PoolView,
    /// Time spent on this client's calls that no reply has mentioned yet.
    pub(crate) unreported_nanos: u64,
    /// See [`crate::pace::STREAM_LEAD`].
    pub(crate) turns_to_skip: usize,
    pub(crate) channel: Channel,
}
