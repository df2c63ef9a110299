//! Signals as events to poll for, and how a process ended.

use std::fmt;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigHandler, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// What a signal asks of the launcher or of an agent.
pub enum Caught {
    ChildEnded,
    Continued,
    Stop(Signal),
    PassOn(Signal),
}

pub enum Signals {
    Own(SignalFd),
    /// For one of several jobs that run side by side: the thread that reads the signals sends each as a byte.
    Forwarded(UnixStream),
}

static FIRST_STOP: OnceLock<Signal> = OnceLock::new();

/// The signal that has told this process to stop, whoever has read it. No launch begins after that.
pub fn first_stop() -> Option<Signal> {
    FIRST_STOP.get().copied()
}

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
        Ok(Self::Own(SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?))
    }

    /// Waits for the next signal.
    pub fn read(&self) -> io::Result<Caught> {
        let number = match self {
            Self::Own(signals) => signals.read_signal()?.expect("the descriptor blocks").ssi_signo as i32,
            Self::Forwarded(stream) => {
                let mut byte = [0];
                (&*stream).read_exact(&mut byte).map(|()| byte[0].into())?
            }
        };
        Ok(match Signal::try_from(number)? {
            SIGCHLD => Caught::ChildEnded,
            SIGCONT => Caught::Continued,
            signal @ (SIGUSR1 | SIGUSR2) => Caught::PassOn(signal),
            signal => {
                if matches!(self, Self::Own(_)) {
                    FIRST_STOP.get_or_init(|| signal);
                }
                Caught::Stop(signal)
            }
        })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Own(signals) => signals.as_fd(),
            Self::Forwarded(stream) => stream.as_fd(),
        }
    }
}

/// Lets `command` receive the signals that this process catches, and `last` when this process dies.
pub fn tie(command: &mut Command, last: impl Into<Option<Signal>>) -> &mut Command {
    let last = last.into();
    let prepare = move || {
        SigSet::empty().thread_set_mask()?;
        Ok(nix::sys::prctl::set_pdeathsig(last)?)
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) }
}

/// A pipe that closes when `child` has ended. SIGCHLD would not say whose child that was.
pub fn end_of(child: &Child) -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    let child = Pid::from_raw(child.id() as i32);
    thread::Builder::new().spawn(move || {
        while waitid(Id::Pid(child), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
        drop(writer);
    })?;
    Ok(reader)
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
