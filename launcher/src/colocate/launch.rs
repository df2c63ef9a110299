//! Some programs as one MPI job.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;

use super::{App, Colocation, Mode, Outcomes, Site, slurm};
use crate::hosts::Host;
use crate::job::Job;
use crate::mpiexec::{Kind, Mpiexec, Step};
use crate::plan::{HostPlan, Plan, Seat};
use crate::program::Program;
use crate::shim::Duties;
use crate::signals::Signals;
use crate::topology::Node;

pub struct Launch<'a> {
    pub site: &'a Site,
    pub job: &'a Colocation,
    /// What the times of the outcomes count from.
    pub began: Instant,
}

/// The seats of a program that has a launch to itself.
pub struct Place<'a> {
    pub hosts: Vec<HostPlan>,
    pub nodes: Vec<&'a Node>,
    pub step: Step,
}

impl Launch<'_> {
    pub fn programs(&self, apps: &[App]) -> Vec<Program> {
        let is_fused = apps.len() > 1 && self.job.mode != Mode::Isolated;
        let split = is_fused && self.job.mode == Mode::Fused;
        let shim = Duties { split, watch: is_fused && !split, profile: self.job.profile, progress: false };
        apps.iter().map(|app| app.program(self.job, shim)).collect()
    }

    /// Hands `apps` to `act` as one job on all hosts.
    pub fn together<T>(
        &self,
        apps: &[App],
        planner: &dyn Fn(&[&Node]) -> Result<Plan>,
        act: impl FnOnce(Job) -> T,
    ) -> T {
        let (programs, nodes) = (self.programs(apps), self.site.known_nodes());
        let variables = |host: &HostPlan, seat: &Seat| apps[seat.program].variables_of(host, seat);
        act(Job { nodes: nodes.as_deref(), variables: &variables, ..self.site.job(&programs, planner) })
    }

    /// Hands `app` to `act` as a job of its own.
    pub fn alone<T>(&self, app: &App, place: &Place, act: impl FnOnce(Job) -> T) -> T {
        let hosts = place.hosts.iter().map(|host| Host { name: host.name.clone(), slots: None }).collect_vec();
        let mpiexec = Mpiexec { step: place.step, ..self.site.mpiexec.clone() };
        let slurm_chooses = mpiexec.kind == Kind::Srun && matches!(place.step, Step::Exact { .. });
        let planner = |nodes: &[&Node]| {
            let hosts = place.hosts.iter().zip(nodes);
            let hosts = hosts.map(|(host, node)| if slurm_chooses { slurm::within(host, node) } else { host.clone() });
            Ok(Plan { hosts: hosts.collect(), by_program: false })
        };
        let programs = self.programs(std::slice::from_ref(app));
        act(Job {
            mpiexec: &mpiexec,
            hosts: &hosts,
            nodes: (!slurm_chooses).then_some(&place.nodes),
            variables: &|host, seat| app.variables_of(host, seat),
            ..self.site.job(&programs, &planner)
        })
    }

    /// Runs `app` as a job of its own. Whatever goes wrong is its fate.
    pub fn run_alone(&self, app: &App, place: &Place, signals: &Signals) -> Outcomes {
        match self.alone(app, place, |job| job.run(signals)) {
            Ok(outcome) => Outcomes::of(self, std::slice::from_ref(app), outcome),
            Err(error) => Outcomes::of_error(self, app, &error),
        }
    }
}
