//! The options of `fatnode run` for programs that have checkpoints.

use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use fatnode_node::checkpoint::{Origin, Redundancy};
use fatnode_node::settings::{DEADLINE, GLOBAL_EVERY, KEEP_EVERY, LOCAL_DIR, REDUNDANCY, RESTORE_FROM};
use fatnode_node::time;

use crate::plan::{Variable, count, positive};

#[derive(Args)]
#[command(next_help_heading = "Checkpoints")]
pub struct Resilience {
    /// Relaunch a failed job up to N times, on the hosts that still answer
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = count)]
    pub restarts: usize,
    /// Have the program save and stop in time for this, such as 2h or 01:30:00, and exit with 75 [default: Slurm's]
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    time_limit: Option<Duration>,
    /// Keep checkpoints in this directory of each node, on its disk or in its memory
    #[arg(long, value_name = "DIR")]
    local_dir: Option<PathBuf>,
    /// How those outlive their nodes: none, partner or parity:M [default: parity:1 on several nodes]
    #[arg(long, value_name = "R")]
    redundancy: Option<Redundancy>,
    /// Flush only every Kth of them to the shared directory, and the last [default: as many as the disk takes]
    #[arg(long, value_name = "K", value_parser = positive)]
    global_every: Option<usize>,
    /// Keep every Kth checkpoint for good [default: only the newest two stay]
    #[arg(long, value_name = "K", value_parser = positive)]
    keep_every: Option<usize>,
    /// Branch from another run's checkpoint, which stays as it is
    #[arg(long, value_name = "DIR[:STEP]")]
    restore_from: Option<Origin>,
}

impl Resilience {
    /// The time limit runs from now.
    pub fn variables(&self) -> Result<Vec<Variable>> {
        let now = time::since_1970();
        // A script may change the directory before it starts the program.
        let origin =
            |origin: &Origin| path::absolute(&origin.directory).map(|directory| Origin { directory, ..*origin });
        let local_dir = self.local_dir.as_ref().map(path::absolute).transpose()?;
        let variables = [
            self.time_limit.map(|limit| Variable::set(DEADLINE.name, now.as_secs_f64() + limit.as_secs_f64())),
            local_dir.map(|path| Variable::Set(LOCAL_DIR.name.into(), path.into())),
            self.redundancy.map(|redundancy| Variable::set(REDUNDANCY.name, redundancy)),
            self.global_every.map(|every| Variable::set(GLOBAL_EVERY.name, every)),
            self.keep_every.map(|every| Variable::set(KEEP_EVERY.name, every)),
            self.restore_from.as_ref().map(origin).transpose()?.map(|origin| Variable::set(RESTORE_FROM.name, origin)),
        ];
        Ok(variables.into_iter().flatten().collect())
    }
}

pub fn positive_time(text: &str) -> Result<Duration, String> {
    time::parse(text).and_then(|time| if time.is_zero() { Err("expected a time above 0".into()) } else { Ok(time) })
}
