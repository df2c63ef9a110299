//! How many files and sockets a process may have open.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

/// Lets this process have as many as its hard limit allows, and returns that.
pub fn allow_many() -> usize {
    let (_, hard) = getrlimit(RLIMIT_NOFILE).expect("there is such a limit");
    let _ = setrlimit(RLIMIT_NOFILE, hard, hard);
    hard as usize
}
