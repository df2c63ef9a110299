//! A co-located job as plain data.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatnode_node::settings::PROGRAMS;

use crate::plan::{Demand, HostPlan, Layout, Seat, Variable};
use crate::program::{Input, Program};
use crate::shim::Duties;

#[derive(Debug, Clone)]
pub struct Colocation {
    /// Never empty, and with names that differ.
    pub apps: Vec<App>,
    pub layout: Layout,
    pub mode: Mode,
    /// Whether the shim times MPI calls.
    pub profile: bool,
    /// The directory for `NAME.out` and `NAME.err`. It is made if it is missing.
    pub logs: PathBuf,
}

/// How the programs are launched. Their placement does not depend on it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// One MPI job, in which each program has its own world.
    Fused,
    /// One MPI job with one world.
    SharedWorld,
    /// An MPI job for each program.
    Isolated,
}

/// One program of the job.
#[derive(Debug, Clone)]
pub struct App {
    /// Fit to be part of a file name.
    pub name: String,
    /// The executable and its arguments. `{ranks}` in them stands for the number of ranks.
    pub command: Vec<OsString>,
    /// An absolute path.
    pub directory: PathBuf,
    /// Set on top of fatnode's own environment.
    pub environment: Vec<(OsString, OsString)>,
    pub input: Input,
    /// Its ranks, threads, servers and CPUs.
    pub demand: Demand,
    /// The buffer budget of its offload engine on each node.
    pub buffer: Option<u64>,
    /// What a member of an ensemble leaves behind when it has succeeded.
    pub done_file: Option<PathBuf>,
}

impl App {
    pub(super) fn missing_done_file(&self) -> Option<&Path> {
        self.done_file.as_deref().filter(|file| !file.exists())
    }

    /// What the search for its executable depends on.
    pub(super) fn lookup(&self) -> impl PartialEq {
        let typed = Path::new(&self.command[0]);
        let is_relative = typed.is_relative() && typed.components().count() > 1;
        (typed, is_relative.then_some(&self.directory), self.environment.iter().find(|(name, _)| name == "PATH"))
    }

    pub(super) fn program(&self, job: &Colocation, shim: Duties) -> Program {
        let ranks = self.demand.ranks.to_string();
        let expand =
            |word: &OsString| word.to_str().map_or(word.clone(), |word| word.replace("{ranks}", &ranks).into());
        let mut variables = vec![Variable::Set("PWD".into(), self.directory.clone().into())];
        variables.push(Variable::set(PROGRAMS.name, job.apps.len()));
        variables.extend(self.environment.iter().cloned().map(|(name, value)| Variable::Set(name, value)));
        variables.extend(self.demand.request(self.buffer).variables());
        Program {
            name: self.name.clone(),
            command: self.command.iter().map(expand).collect(),
            directory: self.directory.clone().into(),
            variables,
            input: self.input.clone(),
            logs: Some(job.logs.join(&self.name).into()),
            shim: Duties { progress: self.demand.progress, ..shim },
            files: None,
        }
    }

    pub(super) fn variables_of(&self, host: &HostPlan, seat: &Seat) -> Vec<Variable> {
        self.demand.request(self.buffer).variables_of(host, seat)
    }
}

impl Colocation {
    pub fn demands(&self) -> Vec<&Demand> {
        self.apps.iter().map(|app| &app.demand).collect()
    }
}
