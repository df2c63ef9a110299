//! Standard input on its way to rank 0. The MPI launcher is cut off from the terminal, so it gets a pipe.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ChildStdin;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};

pub fn forward(mut pipe: ChildStdin) {
    thread::spawn(move || {
        // In a shell's background, reading the terminal now fails instead of stopping the launcher.
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
        let mut chunk = [0; 1 << 14];
        loop {
            match io::stdin().read(&mut chunk) {
                Ok(length @ 1..) if pipe.write_all(&chunk[..length]).is_ok() => {}
                Err(_) if io::stdin().is_terminal() => thread::sleep(Duration::from_millis(200)),
                _ => break,
            }
        }
    });
}
