//! The launches of `fatnode overlap`, which differ in their engine and in nothing else.

use anyhow::{Result, bail};
use fatnode_progress_overlap::Pattern;
use fatnode_progress_overlap::survey::{Case, Survey};

use super::{Engine, Options};
use crate::error::{Refusal, usage};
use crate::hosts::{self, Host};
use crate::job::{Job, Outcome};
use crate::mpiexec::Mpiexec;
use crate::plan::{Plan, Request, Variable};
use crate::program::{Input, Program};
use crate::report::{self, Verdict};
use crate::shim::Duties;
use crate::signals::Signals;
use crate::topology::Node;

/// What all runs have in common.
pub struct Runs<'a> {
    options: &'a Options,
    mpiexec: Mpiexec,
    hosts: Vec<Host>,
    hosts_are_named: bool,
    /// With progress, so that the ranks have the same CPUs in every run.
    request: Request,
    /// Settings of the MPI's, for every run.
    tuning: Vec<Variable>,
}

fn is_open_mpi() -> bool {
    mpi::environment::library_version().is_ok_and(|version| version.contains("Open MPI"))
}

impl<'a> Runs<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let named = hosts::named(&options.launch)?;
        let (hosts_are_named, hosts) = (named.is_some(), named.unwrap_or_else(hosts::just_this_node));
        let ranks = Some(options.ranks.unwrap_or(hosts.len().max(2)));
        let request = Request { ranks, progress: true, oversubscribe: options.oversubscribe, ..Request::default() };
        let mpiexec = Mpiexec::find(options.launch.launcher.as_deref(), &options.launch.launcher_args)?;
        Ok(Self { options, mpiexec, hosts, hosts_are_named, request, tuning: Vec::new() })
    }

    /// Debian turns off the only one-sided component of Open MPI 4 that works over TCP.
    pub fn find_one_sided_transport(&mut self, signals: &Signals) -> Result<()> {
        const COMPONENT: &str = "OMPI_MCA_osc";
        if !is_open_mpi() || self.hosts.len() == 1 || std::env::var_os(COMPONENT).is_some() {
            return Ok(());
        }
        let trial = Survey {
            cases: vec![Case { pattern: Pattern::Rma, bytes: 8, work: Some(0) }],
            repeats: Some(1),
            may_skip: false,
        };
        let Outcome { journal, .. } = self.with_job(Engine::Off, &trial, |job| job.run(signals))?;
        if journal.ranks[0].overlap.iter().any(Result::is_err) {
            report::say(format_args!(
                "Open MPI opens no window between these hosts; measuring with {COMPONENT}=pt2pt, which your programs need too"
            ));
            self.tuning.push(Variable::set(COMPONENT, "pt2pt"));
        }
        let verdict = Verdict::of(&journal);
        if verdict.status == 0 {
            Ok(())
        } else {
            Err(Refusal { status: verdict.status, message: verdict.causes.join("; ") }.into())
        }
    }

    /// Those to run after the first.
    pub fn engines(&self) -> Result<Vec<Engine>> {
        let is_wanted = |engine: &Engine| self.options.engines.is_empty() || self.options.engines.contains(engine);
        let has_native = !self.native().is_empty();
        if !has_native && self.options.engines.contains(&Engine::Native) {
            bail!(usage(
                "Open MPI has a progress thread only between nodes; name two --hosts, or leave --engine native out"
            ));
        }
        Ok([Engine::Fatnode].into_iter().chain(has_native.then_some(Engine::Native)).filter(is_wanted).collect())
    }

    /// What turns the MPI's own engine on, if it has one for this path.
    fn native(&self) -> &'static [&'static str] {
        match is_open_mpi() {
            true if self.hosts.len() == 1 => &[],
            true => &["OMPI_MCA_btl_tcp_progress_thread"],
            false => &["MPIR_CVAR_ASYNC_PROGRESS", "I_MPI_ASYNC_PROGRESS"],
        }
    }

    pub fn with_job<T>(&self, engine: Engine, survey: &Survey, act: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
        let command = [
            std::env::current_exe()?.into(),
            "overlap-ranks".into(),
            engine.to_string().into(),
            serde_json::to_string(survey)?.into(),
        ];
        let mut variables = [self.request.variables(), self.tuning.clone()].concat();
        // Set either way, because the user's own setting would spoil the run that is to have no engine.
        variables.extend(self.native().iter().map(|name| Variable::set(name, u8::from(engine == Engine::Native))));
        let shim = Duties { progress: engine == Engine::Fatnode, ..Duties::default() };
        let program =
            Program { name: "overlap".to_owned(), input: Input::Nothing, shim, ..Program::new(&command, variables)? };
        let planner = |nodes: &[&Node]| {
            let mut plan = Plan::new(&self.request, &self.hosts, nodes)?;
            // The MPI's thread finds its way to the spare CPU by itself, if it is allowed to.
            for seat in plan.hosts.iter_mut().flat_map(|host| &mut host.seats).filter(|_| engine == Engine::Native) {
                seat.cpus.extend(seat.spare);
            }
            Ok(plan)
        };
        act(&Job {
            options: &self.options.launch,
            mpiexec: &self.mpiexec,
            hosts: &self.hosts,
            hosts_are_named: self.hosts_are_named,
            nodes: None,
            programs: &[program],
            planner: &planner,
            variables: &|host, seat| self.request.variables_of(host, seat),
        })
    }
}
