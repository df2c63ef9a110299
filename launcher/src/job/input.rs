//! Standard input on its way to rank 0. The MPI launcher is cut off from the terminal, so it gets a pipe.
//!
//! What has been read is kept, so that a restart gets all of it again.
//!
//! Hydra fails if input, or the end of it, comes when rank 0's node has finished. So none is sent without need.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::{fstat, stat};

use crate::program::{Input, Program};

const MOST_KEPT: usize = 64 << 20;
const CHUNK: usize = 16 << 10;

/// All input so far, until there is too much.
static KEPT: Mutex<Option<Vec<u8>>> = Mutex::new(Some(Vec::new()));

fn kept() -> MutexGuard<'static, Option<Vec<u8>>> {
    KEPT.lock().expect("no panic under this lock")
}

pub fn can_be_replayed() -> bool {
    kept().is_some()
}

/// What `program` has to be given. Its agent can provide `/dev/null` itself.
pub fn needed_by(program: &Program) -> Input {
    let is_null =
        || matches!((fstat(io::stdin()), stat("/dev/null")), (Ok(own), Ok(null)) if own.st_rdev == null.st_rdev);
    if program.input == Input::Inherited && is_null() { Input::Nothing } else { program.input.clone() }
}

struct Pipe {
    end: ChildStdin,
    is_stopped: AtomicBool,
}

impl Pipe {
    fn pass_on(&self, chunk: &[u8]) -> bool {
        !chunk.is_empty() && !self.is_stopped.load(Relaxed) && (&self.end).write_all(chunk).is_ok()
    }
}

/// Input that is being passed on.
#[derive(Default)]
pub struct Feed {
    pipe: Weak<Pipe>,
    held_open: Option<Arc<Pipe>>,
}

impl Feed {
    /// Passes on no more, and not the end either.
    pub fn stop(&mut self) {
        self.held_open = self.pipe.upgrade().inspect(|pipe| pipe.is_stopped.store(true, Relaxed));
    }
}

pub fn forward(end: ChildStdin) -> Feed {
    let pipe = Arc::new(Pipe { end, is_stopped: false.into() });
    let feed = Feed { pipe: Arc::downgrade(&pipe), held_open: None };
    thread::spawn(move || {
        // In a shell's background, reading the terminal now fails instead of stopping the launcher.
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
        let mut position = 0;
        loop {
            match replay(position).map_or_else(|| read(position), Ok) {
                Ok(chunk) if pipe.pass_on(&chunk) => position += chunk.len(),
                Err(_) if io::stdin().is_terminal() => thread::sleep(Duration::from_millis(200)),
                _ => break,
            }
        }
    });
    feed
}

fn replay(position: usize) -> Option<Vec<u8>> {
    Some(kept().as_ref()?[position..].chunks(CHUNK).next()?.to_vec())
}

fn read(position: usize) -> io::Result<Vec<u8>> {
    let (mut input, mut chunk) = (io::stdin().lock(), vec![0; CHUNK]);
    // An earlier launch's thread may have been reading until now.
    if let Some(chunk) = replay(position) {
        return Ok(chunk);
    }
    let length = input.read(&mut chunk)?;
    chunk.truncate(length);
    let mut kept = kept();
    kept.iter_mut().for_each(|all| all.extend_from_slice(&chunk));
    kept.take_if(|all| all.len() > MOST_KEPT);
    Ok(chunk)
}
