//! Signals as events to poll for, and how a process ended.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal::{self, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigHandler, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use serde::{Deserialize, Serialize};

/// What a signal asks of the launcher or of an agent.
pub enum Caught {
    ChildEnded,
    Continued,
    Stop(Signal),
    PassOn(Signal),
}

pub struct Signals(SignalFd);

impl Signals {
    /// From now on, signals wait to be read. Call this before starting any thread.
    pub fn catch() -> io::Result<Self> {
        let mut caught = SigSet::from_iter([SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
        caught.thread_block()?;
        // SAFETY: neither call installs a handler.
        let under_nohup = unsafe {
            nix::sys::signal::signal(SIGCHLD, SigHandler::SigDfl)?;
            nix::sys::signal::signal(SIGHUP, SigHandler::SigIgn)? == SigHandler::SigIgn
        };
        if !under_nohup {
            caught.add(SIGHUP);
            caught.thread_block()?;
            // SAFETY: as above.
            unsafe { nix::sys::signal::signal(SIGHUP, SigHandler::SigDfl)? };
        }
        Ok(Self(SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?))
    }

    /// Waits for the next signal.
    pub fn read(&self) -> io::Result<Caught> {
        let number = self.0.read_signal()?.expect("the descriptor blocks").ssi_signo;
        Ok(match Signal::try_from(number as i32)? {
            SIGCHLD => Caught::ChildEnded,
            SIGCONT => Caught::Continued,
            signal @ (SIGUSR1 | SIGUSR2) => Caught::PassOn(signal),
            signal => Caught::Stop(signal),
        })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Lets `command` receive the signals that this process catches, and `last` when this process dies.
pub fn tie(command: &mut Command, last: Signal) -> &mut Command {
    let prepare = move || {
        SigSet::empty().thread_set_mask()?;
        Ok(nix::sys::prctl::set_pdeathsig(last)?)
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) }
}

/// `SIGTERM` for 15.
pub fn name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    Killed(i32),
}

impl Ending {
    /// The status that a shell would show.
    pub fn status(self) -> u8 {
        match self {
            Self::Exited(status) => status,
            Self::Killed(signal) => 128 + signal as u8,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Exited(status.code().unwrap_or(1) as u8), Self::Killed)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Killed(signal) => write!(f, "was killed by {}", name(signal)),
        }
    }
}
