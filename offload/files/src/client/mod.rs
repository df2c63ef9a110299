//! A program's side. It learns of the program's file calls from the shim, and answers those that it can.
//!
//! There is one way to wait: whatever a stream cannot do *settles* the file, which stops the stream and lets the server
//! write it out. The call then goes to the kernel, and a later write may take the file over again.
//!
//! It may run in a signal handler, or in the child of a `vfork`. So it allocates nothing once it is attached.

mod calls;
mod descriptor;
mod family;
mod lifetime;
mod part;
mod paths;
mod take_over;
mod thrift;
mod writing;

use std::fs::File;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};

use fatnode_offload_core::shm::{MemoryFile, Shared};
use rustix::process::{Resource, getrlimit};

pub use calls::Call;
pub use lifetime::Pending;
pub use part::Part;
pub use paths::{Intent, Place};

use crate::access::Access;
use crate::patterns::Patterns;
use crate::spool::{Board, Memory, Pool};
use descriptor::{Descriptor, State};
use thrift::Thrift;

/// Descriptors with larger numbers go direct.
const DESCRIPTORS: usize = 1 << 16;

static TABLE: [Descriptor; DESCRIPTORS] = [const { Descriptor::new() }; _];
/// No descriptor from this number on has been entered.
static REACH: AtomicUsize = AtomicUsize::new(0);

/// The one client of a process.
pub struct Client {
    access: Access,
    patterns: Patterns,
    board: Shared<Board>,
    /// It takes as much address space as the budget. A process that is short of that writes directly.
    memory: Option<Memory>,
    process: AtomicI32,
    thrift: Thrift,
}

impl Client {
    /// Joins this node's server, if the job has one. A process must not have two clients.
    pub fn attach() -> io::Result<Option<Self>> {
        let Some(access) = Access::from_environment()? else { return Ok(None) };
        let pool = MemoryFile::adopt(open(&access.pool)?)?;
        let has_address_space =
            getrlimit(Resource::As).current.unwrap_or(u64::MAX) / 2 >= pool.file().metadata()?.len();
        let client = Self {
            patterns: Patterns::new(&access.patterns).map_err(io::Error::other)?,
            board: Shared::open(open(&access.board)?)?,
            memory: has_address_space.then(|| Memory::map(&pool)).transpose()?,
            process: AtomicI32::new(own_process()),
            thrift: Thrift::new(),
            access,
        };
        client.adopt_inherited()?;
        Ok(Some(client))
    }

    /// Whether `fd` is open on a file that some process may offload.
    #[inline]
    pub fn knows(fd: RawFd) -> bool {
        known(fd).is_some()
    }

    #[inline]
    fn board(&self) -> &Board {
        &self.board[0]
    }

    #[inline]
    fn pool(&self) -> Option<Pool<'_>> {
        Some(Pool { ledger: &self.board().ledger, memory: self.memory.as_ref()? })
    }

    fn process(&self) -> i32 {
        self.process.load(Relaxed)
    }

    /// The child of a `vfork` has its parent's memory, but descriptors of its own.
    fn is_guest(&self) -> bool {
        own_process() != self.process()
    }
}

fn own_process() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

fn open(path: &str) -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open(path).map(Into::into)
}

#[inline]
fn known(fd: RawFd) -> Option<&'static Descriptor> {
    TABLE.get(fd as usize).filter(|descriptor| descriptor.state() != State::Unknown)
}

fn all_known() -> impl Iterator<Item = &'static Descriptor> {
    TABLE[..REACH.load(Relaxed)].iter().filter(|descriptor| descriptor.state() != State::Unknown)
}
