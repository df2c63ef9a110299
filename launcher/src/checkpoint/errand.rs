//! Runs a short command once on each of some hosts, as a `fatnode run` of its own.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::cli::Launch;
use crate::error::Refusal;
use crate::hosts::Host;
use crate::link::{Poller, id};
use crate::signals::{self, Caught, Ending, Signals};

/// How long hosts get to start a process.
const ANSWER: Duration = Duration::from_secs(30);

pub struct Errands<'a> {
    pub options: &'a Launch,
    pub signals: &'a Signals,
}

impl Errands<'_> {
    /// Those of `hosts` that can start a process. Halving finds a dead one among thousands in a few launches.
    pub fn answering(&self, hosts: &[Host]) -> Result<Vec<Host>> {
        if self.await_end(self.launch(hosts)?.arg("true").stderr(Stdio::null()), Some(Instant::now() + ANSWER))? {
            return Ok(hosts.to_vec());
        } else if hosts.len() == 1 {
            return Ok(Vec::new());
        }
        let (front, back) = hosts.split_at(hosts.len() / 2);
        Ok([self.answering(front)?, self.answering(back)?].concat())
    }

    /// Runs a `tool` of `fatnode checkpoint`, and returns whether it has succeeded on all.
    pub fn run(&self, tool: &str, hosts: &[Host], directory: &Path, local_dir: &Path) -> Result<bool> {
        let mut command = self.launch(hosts)?;
        command.arg(std::env::current_exe()?).args(["checkpoint", tool, "--"]).args([directory, local_dir]);
        self.await_end(&mut command, None)
    }

    fn launch(&self, hosts: &[Host]) -> Result<Command> {
        let Launch { launcher, launcher_args, listen, .. } = self.options;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["run", "--ranks-per-node", "1", "--no-pin", "--hostfile", "/dev/stdin"]);
        // Thousands of names are too long for an argument.
        let mut names = File::from(memfd_create("fatnode-hosts", MFdFlags::MFD_CLOEXEC)?);
        names.write_all(hosts.iter().map(|host| &host.name).join("\n").as_bytes())?;
        command.args(launcher.iter().flat_map(|launcher| [OsStr::new("--launcher"), launcher.as_os_str()]));
        command.args(launcher_args.iter().map(|words| format!("--launcher-args={words}")));
        command.args(listen.map(|address| format!("--listen={address}")));
        command.arg("--").stdin(names).stdout(Stdio::null());
        Ok(command)
    }

    /// Returns whether it has succeeded by the `deadline`. A signal to stop is an error.
    fn await_end(&self, command: &mut Command, deadline: Option<Instant>) -> Result<bool> {
        let mut child = signals::tie(command, Signal::SIGTERM).spawn()?;
        let (end, poller) = (signals::end_of(&child)?, Poller::new()?);
        poller.watch(&end).and(poller.watch(self.signals))?;
        let stop = loop {
            match poller.wait(deadline)? {
                Some(source) if source == id(&end) => return Ok(child.wait()?.success()),
                Some(_) => match self.signals.read()? {
                    Caught::Stop(signal) => break Some(signal),
                    _ => continue,
                },
                None => break None,
            }
        };
        kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM)?;
        child.wait()?;
        match stop {
            Some(signal) => bail!(Refusal {
                status: Ending::Killed(signal as i32).status(),
                message: format!("stopped by {signal}")
            }),
            None => Ok(false),
        }
    }
}
