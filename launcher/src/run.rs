//! `fatnode run`: one program, with its servers.

use anyhow::Result;
use fatnode_node::settings::BUFFER;
use fatnode_node::size;

use crate::cli::Run;
use crate::error::usage;
use crate::hosts::{self, Host};
use crate::job::Job;
use crate::mpiexec::Mpiexec;
use crate::plan::{Plan, Request};
use crate::program::Program;
use crate::report::{self, ResultFile, say};
use crate::topology::Node;

/// Returns the exit status.
pub fn run(Run { request, launch: options, command }: &Run) -> Result<u8> {
    let named = hosts::named(options)?;
    let hosts_are_named = named.is_some();
    let hosts = named.unwrap_or_else(|| vec![Host { name: hosts::own_name(), slots: None }]);
    request.check(hosts.len())?;
    let buffer = request.buffer.or(BUFFER.get().map_err(|error| usage(error.to_string()))?);
    let mpiexec = Mpiexec::find(options.launcher.as_deref(), &options.launcher_args)?;
    let program = Program::new(command, request.variables())?;
    let runnable = program.locate().map_err(Into::into).and_then(|executable| mpiexec.check_suits(&executable));

    let job = Job {
        options,
        mpiexec: &mpiexec,
        hosts: &hosts,
        hosts_are_named,
        programs: &[program],
        planner: &|nodes| plan(request, &hosts, nodes, buffer.filter(|_| !options.dry_run)),
        variables: &|host, seat| request.variables_of(host, seat),
    };
    if options.dry_run {
        // People plan on one machine for another, which has the program and the memory.
        runnable.unwrap_or_else(|error| say(format_args!("a real run would stop here: {error}")));
        return report::dry_run(&job, request.reserve_cores, buffer).map(|()| 0);
    }
    runnable?;
    let result_file = options.out.as_deref().map(ResultFile::prepare).transpose()?;
    report::conclude(&job.run()?, result_file)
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
