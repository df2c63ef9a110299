//! Threads that fatnode adds to somebody else's process.

use std::io;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

/// Starts a thread that takes none of the signals meant for the program.
pub fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    let mut blocked = SigSet::all();
    // A thread's own faults must still reach the handlers that print a backtrace.
    [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL]
        .into_iter()
        .for_each(|fault| blocked.remove(fault));
    // The thread inherits the mask, so there is no moment at which it is open.
    let own = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let thread = Builder::new().name(name.to_owned()).spawn(work);
    own.thread_set_mask()?;
    thread
}
