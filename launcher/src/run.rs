//! `fatnode run`: one program, with its servers.

use std::cell::Cell;
use std::path::Path;

use anyhow::Result;
use fatnode_node::settings::BUFFER;
use fatnode_node::size;
use fatnode_offload_files::{Patterns, Settings};

use crate::checkpoint::persevere;
use crate::cli::Run;
use crate::error::usage;
use crate::hosts::{self, Host};
use crate::job::Job;
use crate::mpiexec::Mpiexec;
use crate::plan::{Plan, Request};
use crate::program::{Files, Program};
use crate::report::{self, ResultFile};
use crate::shim::Duties;
use crate::topology::Node;

/// Returns the exit status.
pub fn run(Run { request, profile, resilience, launch: options, command }: &Run) -> Result<u8> {
    let named = hosts::named(options)?;
    let hosts_are_named = named.is_some();
    let hosts = named.unwrap_or_else(hosts::just_this_node);
    request.check(hosts.len())?;
    let buffer = request.buffer.or(BUFFER.get().map_err(|error| usage(error.to_string()))?);
    let mpiexec = Mpiexec::find(options.launcher.as_deref(), &options.launcher_args)?;
    let shim = Duties { profile: *profile, progress: request.progress, ..Duties::default() };
    let program = Program { shim, ..Program::new(command, [request.variables(), resilience.variables()?].concat())? };
    let program = Program { files: files(request, Path::new(&program.directory), buffer)?, ..program };
    let runnable = program.locate().map_err(Into::into).and_then(|executable| mpiexec.check_suits(&executable));

    let job = Job {
        options,
        mpiexec: &mpiexec,
        hosts: &hosts,
        hosts_are_named,
        nodes: None,
        programs: &[program],
        planner: &|nodes| plan(request, &hosts, nodes, buffer.filter(|_| !options.dry_run)),
        variables: &|host, seat| request.variables_of(host, seat),
    };
    if options.dry_run {
        // People plan on one machine for another, which has the program and the memory.
        report::warn_of_refusal(runnable);
        return report::dry_run(&job, request.reserve_cores, buffer).map(|()| 0);
    }
    runnable?;
    // A result that cannot be written is no reason to run the job again.
    let is_unreported = Cell::new(false);
    let status = persevere(resilience.restarts, options, (&hosts, hosts_are_named), |hosts, signals| {
        request.check(hosts.len())?;
        let result_file = options.out.as_deref().map(ResultFile::prepare).transpose()?;
        let outcome = Job { hosts, planner: &|nodes| plan(request, hosts, nodes, buffer), ..job }.run(signals)?;
        let verdict = report::conclude(&outcome);
        let written = result_file.map_or(Ok(()), |file| file.write(&outcome, &verdict));
        is_unreported.set(written.inspect_err(|error| report::say(format_args!("{error:#}"))).is_err());
        Ok((verdict.status, outcome))
    })?;
    Ok(status.max(is_unreported.get().into()))
}

fn files(request: &Request, directory: &Path, budget: Option<u64>) -> Result<Option<Files>> {
    let typed = request.offload_io.clone();
    let patterns: Vec<_> = typed.iter().map(|pattern| Patterns::anchor(pattern, directory)).collect();
    Patterns::new(&patterns).map_err(|reason| usage(format!("--offload-io: {reason}")))?;
    // The plan decides how many nodes there are.
    Ok((!typed.is_empty()).then_some(Files { typed, settings: Settings { patterns, budget, several_nodes: true } }))
}

fn plan(request: &Request, hosts: &[Host], nodes: &[&Node], buffer: Option<u64>) -> Result<Plan> {
    match buffer.zip(hosts.iter().zip(nodes).min_by_key(|(_, node)| node.memory)) {
        Some((buffer, (host, node))) if buffer > node.memory => Err(usage(format!(
            "a buffer of {} is more than the {} that the job may use on {}; lower --buffer",
            size::show(buffer),
            size::show(node.memory),
            host.name
        ))),
        _ => Plan::new(request, hosts, nodes),
    }
}
