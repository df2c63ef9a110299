//! The options of `fatnode colocate`. A job file has a key for each.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use crate::cli::Launch;
use crate::colocate::Mode;
use crate::plan::{CpuList, Layout, budget, count, positive};
use crate::study::{StudyOptions, Treatment};

#[derive(Args)]
#[command(override_usage = "fatnode colocate [OPTIONS] -n RANKS PROGRAM [ARG]... : -n RANKS PROGRAM [ARG]...\n       \
                            fatnode colocate [OPTIONS] JOB.toml")]
pub struct Colocate {
    /// Programs with a `:` between them, each after its own options; or a job file
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    pub words: Vec<OsString>,
    #[command(flatten)]
    pub job: JobOptions,
    #[command(flatten)]
    pub first: ProgramOptions,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "The job (before the first program)")]
pub struct JobOptions {
    /// How the programs divide each node [default: interleaved; a study tries all]
    #[arg(long, value_enum, ignore_case = true)]
    pub layout: Option<Layout>,
    /// Launch each program as an MPI job of its own, so that a crash costs only that one
    #[arg(long)]
    pub isolate: bool,
    /// Leave all programs in one MPI_COMM_WORLD, as coupled models expect
    #[arg(long, conflicts_with = "isolate")]
    pub shared_world: bool,
    /// Time the MPI calls, and report each program's share of MPI and load balance
    #[arg(long)]
    pub profile: bool,
    /// Allow more ranks than cores; such nodes are not pinned
    #[arg(long)]
    pub oversubscribe: bool,
    /// The most members of an ensemble to launch in a second [default: 10 under srun, else no limit]
    #[arg(long, value_name = "K", value_parser = rate)]
    pub launch_rate: Option<f64>,
    /// The most launches of an ensemble that run at once; each is a process on this node
    #[arg(long, value_name = "K", default_value_t = 512, value_parser = positive)]
    pub max_launches: usize,
    #[command(flatten)]
    pub study: StudyOptions,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Each program (before its name)")]
pub struct ProgramOptions {
    /// Application ranks; servers come on top [default: 1]
    #[arg(short = 'n', long, value_parser = positive, allow_negative_numbers = true)]
    pub ranks: Option<usize>,
    /// Its name in reports and of its logs [default: that of the executable]
    #[arg(long)]
    pub name: Option<String>,
    /// The directory to run it in
    #[arg(long, value_name = "DIR")]
    pub dir: Option<OsString>,
    /// A variable for it alone
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// The standard input of its rank 0 [default: fatnode's own for the first program, else none]
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<OsString>,
    /// Cores for each rank; sets OMP_NUM_THREADS and OMP_PLACES unless you have
    #[arg(long, value_name = "K", value_parser = positive)]
    pub threads: Option<usize>,
    /// Its CPUs on every host, such as 0-3,8, in place of the layout's
    #[arg(long, value_name = "LIST")]
    pub cpus: Option<CpuList>,
    /// Its offload servers on each host where it has ranks
    #[arg(long, value_name = "K", value_parser = count)]
    pub servers_per_node: Option<usize>,
    /// Memory for its offload buffers on each node, such as 512M
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    pub buffer: Option<u64>,
    /// Keep its non-blocking MPI moving in the background
    #[arg(long)]
    pub progress: bool,
    /// Run it as an ensemble of K members, which {index} tells apart
    #[arg(long, value_name = "K", value_parser = positive)]
    pub count: Option<usize>,
    /// Run it as an ensemble with a member for each row of this table; {COLUMN} stands for a value
    #[arg(long, value_name = "CSV")]
    pub parameters: Option<PathBuf>,
    /// A member has succeeded only if this file is then in its directory
    #[arg(long, value_name = "FILE")]
    pub done_file: Option<OsString>,
    #[command(flatten)]
    pub treatment: Treatment,
}

impl JobOptions {
    pub fn mode(&self) -> Mode {
        match (self.isolate, self.shared_world) {
            (true, _) => Mode::Isolated,
            (_, true) => Mode::SharedWorld,
            _ => Mode::Fused,
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate| (0.001..=1e6).contains(rate))
        .ok_or("expected a number from 0.001 to 1000000")
}
