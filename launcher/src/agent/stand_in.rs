//! The process that the MPI launcher watches, and may kill, in place of the agent.
//!
//! After `MPI_Abort`, or a fatal error in a dead rank's peer, Hydra kills all ranks at once.
//! That way it kills only stand-ins, and the servers still get their time.

use anyhow::{Result, ensure};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getppid, setsid};

use crate::signals::{Caught, Ending, Signals};

/// Forks, so the process must have a single thread. Returns in the agent, which gets SIGTERM if its stand-in dies.
pub fn leave_behind(signals: &Signals) -> Result<()> {
    let stand_in = Pid::this();
    // SAFETY: the process has a single thread.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        std::process::exit(stand_in_for(child, signals)?.status().into());
    }
    setsid()?;
    set_pdeathsig(Signal::SIGTERM)?;
    ensure!(getppid() == stand_in, "the MPI launcher has ended this rank before it could start");
    Ok(())
}

fn stand_in_for(agent: Pid, signals: &Signals) -> Result<Ending> {
    loop {
        match signals.read()? {
            Caught::Stop(signal) | Caught::PassOn(signal) => kill(agent, signal)?,
            Caught::Continued => kill(agent, Signal::SIGCONT)?,
            Caught::ChildEnded => match waitpid(agent, Some(WaitPidFlag::WNOHANG))? {
                WaitStatus::Exited(_, status) => return Ok(Ending::Exited(status as u8)),
                WaitStatus::Signaled(_, signal, _) => return Ok(Ending::Killed(signal as i32)),
                _ => {}
            },
        }
    }
}
