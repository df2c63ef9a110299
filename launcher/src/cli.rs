//! The command line.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::checkpoint::{Resilience, Tool};
use crate::colocate::request::Colocate;
use crate::plan::Request;
use crate::probes::Probe;
use crate::report::Comparison;

/// Puts the spare cores of a node to work for MPI programs.
#[derive(Parser)]
#[command(name = "fatnode", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an MPI program, with servers on spare cores or nodes
    Run(Box<Run>),
    /// Run several MPI programs, or an ensemble, on the same nodes
    Colocate(Box<Colocate>),
    /// Measure how much non-blocking communication is hidden behind computation, with and without progress engines
    Overlap(Box<crate::overlap::Options>),
    /// The MPI program of `overlap`
    #[command(hide = true)]
    OverlapRanks { engine: String, survey: String },
    /// List, verify, export and rescue checkpoints, and work out how often to make them
    Checkpoint {
        #[command(subcommand)]
        tool: Tool,
    },
    /// Make the reports of earlier results again, compare them, and fit models to their times
    Report(Comparison),
    /// Show the cores that fatnode may use on this node
    Topology(Format),
    /// Check this machine and its MPI, and say how to put things right
    Doctor(Doctor),
    /// Print the script with which a shell completes fatnode's commands and options
    Completions { shell: clap_complete::Shell },
    /// Write the man pages, for `make install`
    #[command(hide = true)]
    Manuals { directory: PathBuf },
    /// What the MPI launcher starts for each rank
    #[command(hide = true)]
    Agent,
    /// Small MPI programs to co-locate and study, each limited by one resource
    Probe {
        #[command(subcommand)]
        probe: Probe,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub request: Request,
    /// Time the MPI calls and file calls, report where the time went, and suggest what to do
    #[arg(long)]
    pub profile: bool,
    #[command(flatten)]
    pub resilience: Resilience,
    #[command(flatten)]
    pub launch: Launch,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// The options of every command that launches a job.
#[derive(Args, Clone)]
#[command(next_help_heading = "Launching")]
pub struct Launch {
    /// Hosts, such as a,b,c or node[01-16]; a:4 allows 4 application ranks on a [default: the Slurm or PBS allocation, or this node]
    #[arg(long, visible_alias = "host", value_name = "LIST")]
    pub hosts: Option<String>,
    /// A file with one host on each line: NAME, NAME:COUNT or NAME slots=COUNT
    #[arg(long, visible_alias = "host-file", value_name = "FILE", conflicts_with = "hosts")]
    pub hostfile: Option<PathBuf>,
    /// The mpirun, mpiexec or srun to use [default: that of the MPI which fatnode was built with]
    #[arg(long, value_name = "COMMAND")]
    pub launcher: Option<PathBuf>,
    /// More options for the launcher, quoted as in a shell
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    pub launcher_args: Vec<String>,
    /// Where other hosts reach this one [default: every address, any port]
    #[arg(long, value_name = "ADDRESS[:PORT]", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// How long servers may go on working once the job has to stop
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = duration)]
    pub grace: Duration,
    /// Write result.json into this directory
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Show the plan and the command, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the dry run as JSON
    #[arg(long, requires = "dry_run")]
    pub json: bool,
}

#[derive(Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Doctor {
    /// The mpirun, mpiexec or srun to check
    #[arg(long, value_name = "COMMAND")]
    pub launcher: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let any_port = |_| text.parse::<IpAddr>().map(|address| (address, 0).into());
    text.parse().or_else(any_port).map_err(|_| "expected an address such as 10.0.0.1 or 10.0.0.1:5000")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    fatnode_node::time::parse(text)
        .ok()
        .filter(|time| time.as_secs() <= 24 * 3600)
        .ok_or("expected a time of at most a day, such as 30s or 2min")
}
