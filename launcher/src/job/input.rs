//! Standard input on its way to rank 0. The MPI launcher is cut off from the terminal, so it gets a pipe.
//!
//! What has been read is kept, so that a restart gets all of it again.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ChildStdin;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};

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

pub fn forward(mut pipe: ChildStdin) {
    thread::spawn(move || {
        // In a shell's background, reading the terminal now fails instead of stopping the launcher.
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
        let mut position = 0;
        loop {
            match replay(position).map_or_else(|| read(position), Ok) {
                Ok(chunk) if !chunk.is_empty() && pipe.write_all(&chunk).is_ok() => position += chunk.len(),
                Err(_) if io::stdin().is_terminal() => thread::sleep(Duration::from_millis(200)),
                _ => break,
            }
        }
    });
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
