//! A rank's program and all that descends from it: often a script, with the real program below.

use std::collections::BTreeSet;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use fatnode_node::settings::AGENT;
use itertools::Itertools;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::wait;
use nix::unistd::{Pid, getpgrp};

use super::leftovers::Leftovers;
use super::output::Output;
use crate::link::{Assignment, Contact, News};
use crate::plan::Variable;
use crate::program::{Input, Program, Stream};
use crate::signals;
use crate::topology::ranges;

pub struct Family {
    /// The program. It leads a process group, so that signals reach it only through the agent.
    pub head: Pid,
    /// Its pipes, if it has logs.
    pub outputs: Vec<Output>,
    terminated: bool,
    vacated: bool,
    leftovers: Leftovers,
}

impl Family {
    /// Starts `program`, which sends its records to the socket `records`.
    pub fn start(inherited: &[Variable], program: &Program, assignment: &Assignment, records: &str) -> Result<Self> {
        pin(&assignment.cpus).with_context(|| format!("cannot pin it to CPUs {}", ranges(&assignment.cpus)))?;
        // Orphans become this process's children, so none gets out of sight.
        nix::sys::prctl::set_child_subreaper(true)?;
        let directory = Path::new(&program.directory);
        ensure!(
            directory.is_dir(),
            "there is no directory {}; start from one that all hosts have",
            directory.display()
        );

        let variables = Variable::apply_all(
            env::vars_os(),
            inherited.iter().chain(&program.variables).chain(&assignment.variables),
        );
        let mut command = Command::new(&program.command[0]);
        command.args(&program.command[1..]).current_dir(directory).process_group(0);
        command.env_clear().envs(variables).env(AGENT.name, records).env_remove(Contact::VARIABLE);
        command.stdin(input(program, assignment)?);
        if program.logs.is_some() {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let child = signals::tie(&mut command, Signal::SIGKILL).spawn().with_context(|| {
            format!("`{}` or its interpreter must be there on every host", program.command[0].display())
        })?;
        let head = Pid::from_raw(child.id() as i32);
        let outputs = [
            child.stdout.map(|pipe| Output::new(Stream::Out, pipe)),
            child.stderr.map(|pipe| Output::new(Stream::Err, pipe)),
        ];
        let outputs = outputs.into_iter().flatten().collect();
        Ok(Self { head, outputs, terminated: false, vacated: false, leftovers: Leftovers::default() })
    }

    /// Signals every member. SIGTERM goes out only once: many programs take a second as "at once".
    pub fn signal(&mut self, signal: Signal) {
        if self.vacated || (signal == Signal::SIGTERM && std::mem::replace(&mut self.terminated, true)) {
            return;
        }
        let members = descendants();
        if [Signal::SIGTERM, Signal::SIGKILL].contains(&signal) {
            members.iter().for_each(|member| self.leftovers.note(member.pid));
        }
        // Tools such as `timeout` start groups of their own.
        let groups: BTreeSet<_> = members.into_iter().map(|member| member.group).collect();
        for group in groups.into_iter().filter(|&group| group != getpgrp()) {
            let _ = killpg(group, signal);
        }
    }

    /// What a successful program leaves running, such as a `tee`, is its own business.
    pub fn release(mut self) {
        self.vacated = true;
    }

    pub fn members(&self) -> impl Iterator<Item = Pid> {
        descendants().into_iter().map(|member| member.pid)
    }

    /// Collects the members that have ended.
    pub fn reap(&mut self) -> Vec<News> {
        let mut news = Vec::new();
        while !self.vacated {
            let mut status = 0;
            // SAFETY: `status` is a valid place. nix's wrapper fails on real-time signals.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                0 => break,
                -1 => {
                    self.vacated = true;
                    news.push(News::Vacated);
                }
                pid if pid == self.head.as_raw() => news.push(News::Ended(ExitStatus::from_raw(status).into())),
                _orphan => {}
            }
        }
        news
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        while !self.vacated {
            self.signal(Signal::SIGKILL);
            let _ = wait();
            self.reap();
        }
    }
}

fn input(program: &Program, assignment: &Assignment) -> Result<Stdio> {
    Ok(match &program.input {
        Input::Inherited => Stdio::inherit(),
        Input::File(file) if assignment.leads => {
            let path = Path::new(&program.directory).join(file);
            fs::File::open(&path).map_err(|error| anyhow!("cannot read its input {}: {error}", path.display()))?.into()
        }
        _ => Stdio::null(),
    })
}

/// The program inherits the agent's CPUs.
pub fn pin(cpus: &[usize]) -> nix::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    sched_setaffinity(Pid::from_raw(0), &set)
}

/// Kills ranks' process `groups` in place of their agents.
pub fn kill_groups(groups: BTreeSet<Pid>) {
    if groups.is_empty() {
        return;
    }
    let mut leftovers = Leftovers::default();
    processes().filter(|process| groups.contains(&process.group)).for_each(|process| leftovers.note(process.pid));
    for group in groups {
        let _ = killpg(group, Signal::SIGKILL);
    }
}

struct Process {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

/// All of the node's.
fn processes() -> impl Iterator<Item = Process> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let stat = String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?).into_owned();
        let (_state, parent, group) = stat.rsplit_once(") ")?.1.split(' ').next_tuple()?;
        Some(Process { pid, parent: Pid::from_raw(parent.parse().ok()?), group: Pid::from_raw(group.parse().ok()?) })
    })
}

fn descendants() -> Vec<Process> {
    let mut children = processes().into_group_map_by(|process| process.parent);
    let (mut found, mut parents) = (Vec::new(), vec![Pid::this()]);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}
