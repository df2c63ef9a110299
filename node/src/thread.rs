//! Threads that fatnode adds to somebody else's process, and keeping that process's signals away.

use std::io;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

/// Starts a thread that takes none of the signals meant for the program.
pub fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    // The thread inherits the mask, so there is no moment at which it is open.
    let _undisturbed = Undisturbed::begin();
    Builder::new().name(name.to_owned()).spawn(work)
}

/// While it lives, this thread's signals wait. A signal handler may use it.
pub struct Undisturbed(SigSet);

impl Undisturbed {
    /// Blocks all signals but the thread's own faults, which a program may mend or print a backtrace for.
    #[cold]
    pub fn begin() -> Self {
        let mut blocked = SigSet::all();
        [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL]
            .into_iter()
            .for_each(|fault| blocked.remove(fault));
        Self(blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK).expect("any set may be blocked"))
    }
}

impl Drop for Undisturbed {
    fn drop(&mut self) {
        self.0.thread_set_mask().expect("it is the thread's earlier mask");
    }
}
