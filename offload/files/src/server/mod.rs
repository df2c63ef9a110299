//! A node's server: a thread for each file that is taken over, and one that makes the pool grow.

mod courier;
mod durable;
mod tally;

use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use fatnode_node::socket::Listener;
use fatnode_offload_core::shm::{MemoryFile, Shared};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

pub use tally::Account;

use crate::access::Access;
use crate::mounts;
use crate::request::{self, Request};
use crate::spool::{Board, HEARTBEAT, Memory, Pool, STREAMS, nap};
use durable::FileSystems;
use tally::Tally;

/// What the launcher asks of each node's server.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    /// Those with a slash are [anchored](crate::Patterns::anchor).
    pub patterns: Vec<String>,
    /// The pool's size, if not the default.
    pub budget: Option<u64>,
    /// Whether the job has other nodes.
    pub several_nodes: bool,
}

/// The shared memory. Its maker keeps it, and has a forked child [`serve`](Self::serve).
pub struct Server {
    board: Shared<Board>,
    board_file: OwnedFd,
    pool_file: MemoryFile,
    access: Access,
}

/// What the server's threads have in common.
struct Office<'a> {
    board: &'a Board,
    pool: Pool<'a>,
    file_systems: FileSystems,
    tally: Tally,
    complain: &'a (dyn Fn(String) + Sync),
}

impl Server {
    /// Makes the shared memory for a server that will take requests from `listener`.
    pub fn new(settings: &Settings, listener: &Listener) -> io::Result<Self> {
        let (board, board_file) = Shared::<Board>::new("fatnode-files", 1)?;
        let pool_file = MemoryFile::new("fatnode-file-pool")?;
        let budget = settings.budget.unwrap_or_else(fatnode_node::memory::default_budget);
        pool_file.file().set_len(board[0].ledger.divide(budget))?;
        board[0].set_mounts(mounts::kinds(&String::from_utf8_lossy(&std::fs::read("/proc/self/mountinfo")?)));
        // A stream takes a second descriptor while it begins and ends.
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        board[0].capacity.store(STREAMS.min(descriptors.saturating_sub(64) as usize / 2), Relaxed);
        let path = |fd: RawFd| format!("/proc/{}/fd/{fd}", std::process::id());
        let access = Access {
            board: path(board_file.as_raw_fd()),
            pool: path(pool_file.file().as_raw_fd()),
            socket: listener.name().to_owned(),
            patterns: settings.patterns.clone(),
            several_nodes: settings.several_nodes,
        };
        Ok(Self { board, board_file, pool_file, access })
    }

    /// The value of `FATNODE_FILES` for this node's ranks. It holds while the maker lives.
    pub fn access(&self) -> String {
        serde_json::to_string(&self.access).expect("plain data")
    }

    /// What a forked child must keep open.
    pub fn descriptors(&self) -> [RawFd; 2] {
        [self.board_file.as_raw_fd(), self.pool_file.file().as_raw_fd()]
    }

    /// Tells clients which process serves. Call it before any has started.
    pub fn runs_in(&self, process: i32) {
        self.board[0].server.store(process, SeqCst);
    }

    /// Serves until `end` can be read, and then until all is written. It will `complain` of each file that fails.
    pub fn serve(
        &self,
        listener: Listener,
        end: BorrowedFd,
        complain: &(dyn Fn(String) + Sync),
    ) -> io::Result<Account> {
        let (board, memory, began) = (&self.board[0], Memory::map(&self.pool_file)?, Instant::now());
        let pool = Pool { ledger: &board.ledger, memory: &memory };
        let office = &Office { board, pool, file_systems: FileSystems::default(), tally: Tally::default(), complain };
        let ended = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || office.keep_pool_ahead(&self.pool_file))?;
            let accept_all = || loop {
                match listener.accept() {
                    Ok(None) => break,
                    Ok(Some(client)) => {
                        let client = Arc::new(client);
                        let own = Arc::clone(&client);
                        let attend = move || office.attend(own, true);
                        if thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, attend).is_err() {
                            office.attend(client, false);
                        }
                    }
                    // Descriptors come free as files are finished.
                    Err(_) => nap(Duration::from_millis(1)),
                }
            };
            let mut sources = [PollFd::new(&listener, PollFlags::IN), PollFd::from_borrowed_fd(end, PollFlags::IN)];
            while retry_on_intr(|| poll(&mut sources, None)).is_ok() && sources[1].revents().is_empty() {
                accept_all();
            }
            let ended = Instant::now();
            board.is_closed.store(true, SeqCst);
            accept_all();
            board.streams.iter().filter(|stream| stream.owner() != 0).for_each(|stream| stream.recall());
            board.ledger.wants_more.signal();
            io::Result::Ok(ended)
        })?;
        Ok(office.tally.account(board, began.elapsed(), ended.elapsed()))
    }

    /// For a server that has died: fails the files that it had not finished, and returns their paths.
    pub fn give_up(&self) -> Vec<String> {
        let board = &self.board[0];
        board.is_closed.store(true, SeqCst);
        let streams = board.in_use().map(|(index, _)| &board.streams[index]);
        streams.filter(|stream| stream.fail(Errno::IO) && stream.head().end() > 0).map(|stream| stream.path()).collect()
    }
}

impl Office<'_> {
    /// It yields to the threads that write. So the pool grows when the disk is slow, and not when that would only
    /// take the core from a disk that keeps up.
    fn keep_pool_ahead(&self, file: &MemoryFile) {
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10);
        let ledger = &self.board.ledger;
        while !self.board.is_closed.load(SeqCst) && ledger.can_grow() {
            let seen = ledger.wants_more.count();
            if ledger.should_grow() { self.pool.grow(file) } else { ledger.wants_more.wait(seen, HEARTBEAT) }
        }
    }

    /// Without a thread of its own, a stream is ended at once.
    fn attend(&self, client: Arc<UnixStream>, has_own_thread: bool) {
        let _ = client.set_read_timeout(Some(HEARTBEAT));
        let request = loop {
            let was_closed = self.board.is_closed.load(SeqCst);
            match request::receive(&client) {
                Err(Errno::AGAIN) if !was_closed => {}
                other => break other,
            }
        };
        match request {
            Ok(Request::Serve(index, file)) if index < STREAMS => {
                drop(client);
                courier::serve(self, index, file, has_own_thread);
            }
            Ok(Request::MakeDurable) => {
                let answer = durable::make_durable(self).err().unwrap_or_else(|| request::DONE.to_owned());
                let _ = (&*client).write_all(answer.as_bytes());
            }
            _ => {}
        }
    }
}
