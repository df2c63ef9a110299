//! The `fatnode` command: plans a job, has the site's MPI launcher start an agent for each rank,
//! and reports what the agents saw.

mod agent;
mod checkpoint;
mod cli;
mod colocate;
mod doctor;
mod error;
mod hosts;
mod job;
mod link;
mod manuals;
mod mpiexec;
mod overlap;
mod plan;
mod probes;
mod program;
mod report;
mod run;
mod shim;
mod signals;
mod study;
mod topology;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};
use report::say;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    if !matches!(command, Command::Agent | Command::Probe { .. } | Command::OverlapRanks { .. }) {
        // SAFETY: no thread has been started yet.
        unsafe { shim::forget_outer_job() };
    }
    let status = match command {
        Command::Run(options) => run::run(&options),
        Command::Colocate(options) => colocate::colocate(&options),
        Command::Overlap(options) => overlap::run(&options),
        Command::OverlapRanks { engine, survey } => overlap::ranks::run(&engine, &survey).map(|()| 0),
        Command::Checkpoint { tool } => tool.run(),
        Command::Report(comparison) => comparison.run().map(|()| 0),
        Command::Topology(format) => report::topology(format.json).map(|()| 0),
        Command::Doctor(options) => doctor::examine(&options),
        Command::Completions { shell } => manuals::print_completions(shell).map(|()| 0),
        Command::Manuals { directory } => manuals::write_pages(&directory).map(|()| 0),
        Command::Agent => agent::run().map(|()| 0),
        Command::Probe { probe } => probe.run().map(|()| 0),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        error::status(&error)
    }))
}
