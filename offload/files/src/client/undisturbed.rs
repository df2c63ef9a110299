//! Keeps signal handlers out of a write that takes several steps, as the kernel does.

use std::mem::zeroed;
use std::ptr::null_mut;

/// While it lives, this thread's signals wait.
pub struct Undisturbed(libc::sigset_t);

impl Undisturbed {
    #[cold]
    pub fn begin() -> Self {
        // SAFETY: zeros are a valid set, and these functions may be called in a signal handler.
        unsafe {
            let (mut held, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut held);
            // A program may mend faults in the memory that it writes from.
            libc::sigdelset(&mut held, libc::SIGSEGV);
            libc::sigdelset(&mut held, libc::SIGBUS);
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut before);
            Self(before)
        }
    }
}

impl Drop for Undisturbed {
    fn drop(&mut self) {
        // SAFETY: the set is the thread's earlier one.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}
