//! `fatnode overlap`: one run for each engine. The first has none; it fixes the amount of
//! computation, and measures C and N for all.

mod findings;
mod options;
pub mod ranks;

use std::time::Instant;

use anyhow::{Result, bail};
use fatnode_node::size;
use fatnode_progress_overlap::survey::{Case, Survey};
use itertools::Itertools;

pub use findings::{Findings, Row};
pub use options::{Engine, Options};

use crate::error::usage;
use crate::hosts::{self, Host};
use crate::job::{Job, Journal, Outcome};
use crate::mpiexec::Mpiexec;
use crate::plan::{Plan, Request, Variable};
use crate::program::{Input, Program};
use crate::report::{self, ResultFile, Verdict};
use crate::shim::Duties;
use crate::signals::Signals;
use crate::topology::Node;

/// What all runs have in common.
struct Bench<'a> {
    options: &'a Options,
    mpiexec: Mpiexec,
    hosts: Vec<Host>,
    hosts_are_named: bool,
    /// With progress, so that the ranks have the same CPUs in every run.
    request: Request,
}

/// Returns the exit status.
pub fn run(options: &Options) -> Result<u8> {
    let (began, survey) = (Instant::now(), options.survey().map_err(usage)?);
    let bench = Bench::new(options)?;
    let engines = bench.engines()?;
    if options.launch.dry_run {
        return bench.with_job(Engine::Fatnode, &survey, |job| report::dry_run(job, 0, None)).map(|()| 0);
    }
    let result_file = options.launch.out.as_deref().map(ResultFile::prepare).transpose()?;
    let signals = Signals::catch()?;
    let measure = |engine, survey: &Survey| bench.with_job(engine, survey, |job| job.run(&signals));

    let first = measure(Engine::Off, &survey)?;
    let mut verdict = Verdict::of(&first.journal);
    let (measured, mut skipped): (Vec<_>, Vec<_>) =
        survey.cases.iter().zip(&first.journal.ranks[0].overlap).partition_map(|(case, times)| match times {
            Ok(off) => itertools::Either::Left((Case { work: Some(off.work), ..*case }, off)),
            Err(reason) => itertools::Either::Right(format!(
                "{} with {} was left out: {reason}",
                case.pattern,
                size::show(case.bytes)
            )),
        });
    let mut rows = measured.iter().map(|(case, off)| vec![Row::new(case, Engine::Off, off, &off.total)]).collect_vec();
    let fixed = Survey { cases: measured.iter().map(|(case, _)| *case).collect(), may_skip: false, ..survey };
    for engine in engines {
        if verdict.status != 0 || measured.is_empty() {
            break;
        }
        let Outcome { journal, .. } = measure(engine, &fixed)?;
        for ((case, off), times, rows) in itertools::izip!(&measured, &journal.ranks[0].overlap, &mut rows) {
            match times {
                Ok(times) => rows.push(Row::new(case, engine, off, &times.total)),
                Err(reason) => skipped.push(format!(
                    "{} with {} was left out for engine {engine}: {reason}",
                    case.pattern,
                    size::show(case.bytes)
                )),
            }
        }
        verdict = Verdict::of(&journal);
    }

    let (rows, path) = (rows.into_iter().flatten().collect_vec(), path(&first.journal));
    let advice = findings::advice(&rows, path, first.journal.ranks.iter().all(|rank| rank.spare.is_some()));
    let findings = Findings { path: path.to_owned(), advice, rows, skipped };
    findings.skipped.iter().chain(&verdict.causes).for_each(report::say);
    report::print(&format!("{}\n\nMeasured {path}.\n{}", findings.table().text(usize::MAX), findings.advice))?;
    let whole = Outcome { wall: began.elapsed(), ..first };
    result_file.map_or(Ok(()), |file| file.write_overlap(&whole, &verdict, &findings))?;
    Ok(verdict.status)
}

/// Ranks are dealt to the nodes in turn, so neighbours share a node only if a node has more than its part.
fn path(journal: &Journal) -> &'static str {
    match journal.ranks.iter().map(|rank| &rank.host).unique().count() {
        1 => "within one node",
        hosts if hosts == journal.ranks.len() => "between nodes",
        _ => "between and within nodes",
    }
}

impl<'a> Bench<'a> {
    fn new(options: &'a Options) -> Result<Self> {
        let named = hosts::named(&options.launch)?;
        let (hosts_are_named, hosts) = (named.is_some(), named.unwrap_or_else(hosts::just_this_node));
        let ranks = Some(options.ranks.unwrap_or(hosts.len().max(2)));
        let request = Request { ranks, progress: true, oversubscribe: options.oversubscribe, ..Request::default() };
        let mpiexec = Mpiexec::find(options.launch.launcher.as_deref(), &options.launch.launcher_args)?;
        Ok(Self { options, mpiexec, hosts, hosts_are_named, request })
    }

    /// Those to run after the first.
    fn engines(&self) -> Result<Vec<Engine>> {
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
        let is_open_mpi = mpi::environment::library_version().is_ok_and(|version| version.contains("Open MPI"));
        match is_open_mpi {
            true if self.hosts.len() == 1 => &[],
            true => &["OMPI_MCA_btl_tcp_progress_thread"],
            false => &["MPIR_CVAR_ASYNC_PROGRESS", "I_MPI_ASYNC_PROGRESS"],
        }
    }

    fn with_job<T>(&self, engine: Engine, survey: &Survey, act: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
        let command = [
            std::env::current_exe()?.into(),
            "overlap-ranks".into(),
            engine.to_string().into(),
            serde_json::to_string(survey)?.into(),
        ];
        let mut variables = self.request.variables();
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
