//! Where and how jobs are launched. One site serves any number of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use anyhow::Result;

use crate::cli::Launch;
use crate::hosts::{self, Host};
use crate::job::Job;
use crate::mpiexec::Mpiexec;
use crate::plan::Plan;
use crate::program::Program;
use crate::signals::Signals;
use crate::topology::Node;

pub struct Site {
    pub options: Launch,
    pub oversubscribe: bool,
    pub hosts: Vec<Host>,
    pub(super) mpiexec: Mpiexec,
    pub(super) signals: Signals,
    hosts_are_named: bool,
    nodes: OnceLock<Vec<Node>>,
    /// Whether each executable that has been checked loads MPI.
    checked: Mutex<HashMap<PathBuf, bool>>,
}

impl Site {
    /// Call this before starting any thread. From now on, a signal to stop takes effect in the next or current job.
    pub fn new(options: &Launch, oversubscribe: bool) -> Result<Self> {
        let named = hosts::named(options)?;
        Ok(Self {
            options: options.clone(),
            oversubscribe,
            hosts_are_named: named.is_some(),
            hosts: named.unwrap_or_else(hosts::just_this_node),
            mpiexec: Mpiexec::find(options.launcher.as_deref(), &options.launcher_args)?,
            signals: Signals::catch()?,
            nodes: OnceLock::new(),
            checked: Mutex::default(),
        })
    }

    /// The topology of each host. A dry run takes them all to be like this node.
    pub fn nodes(&self) -> Result<Vec<&Node>> {
        if self.nodes.get().is_none() {
            let nodes = if self.options.dry_run {
                vec![Node::described()?]
            } else {
                self.job(&[], &|_| Ok(Plan::default())).survey(&self.signals)?
            };
            self.nodes.get_or_init(|| nodes);
        }
        Ok(self.known_nodes().expect("they were just read"))
    }

    pub(super) fn known_nodes(&self) -> Option<Vec<&Node>> {
        self.nodes.get().map(|nodes| nodes.iter().cycle().take(self.hosts.len()).collect())
    }

    /// Refuses a program that cannot run here. Returns whether it is seen to load MPI.
    pub(super) fn check(&self, program: &Program) -> Result<bool> {
        let executable = program.locate()?;
        let mut checked = self.checked.lock().expect("no check panics");
        let uses_mpi = checked.get(&executable).copied().map_or_else(|| self.mpiexec.check_suits(&executable), Ok)?;
        checked.insert(executable, uses_mpi);
        Ok(uses_mpi)
    }

    /// A job on all hosts, whose ranks get no variables of their own.
    pub(super) fn job<'a>(&'a self, programs: &'a [Program], planner: &'a dyn Fn(&[&Node]) -> Result<Plan>) -> Job<'a> {
        Job {
            options: &self.options,
            mpiexec: &self.mpiexec,
            hosts: &self.hosts,
            hosts_are_named: self.hosts_are_named,
            nodes: None,
            programs,
            planner,
            variables: &|_, _| Vec::new(),
        }
    }
}
