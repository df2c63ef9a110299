//! When the next member may start.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fatnode_node::settings::SLURM_DEADLINE;
use fatnode_node::time;

use crate::colocate::Site;
use crate::colocate::request::JobOptions;
use crate::mpiexec::Kind;

/// Each step costs Slurm's controller, which the whole cluster shares, several calls.
const SRUN_RATE: f64 = 10.0;
/// What must be left of the allocation once a member has run as long as any so far.
const MARGIN: Duration = Duration::from_secs(60);

pub struct Pace {
    gap: Duration,
    /// No member starts before this.
    pub next_start: Instant,
    end: Option<Instant>,
    longest: Duration,
}

impl Pace {
    pub fn new(site: &Site, options: &JobOptions) -> Self {
        let rate = options.launch_rate.or((site.mpiexec.kind == Kind::Srun).then_some(SRUN_RATE));
        let gap = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(rate.recip()));
        Self { gap, next_start: Instant::now(), end: end_of_allocation(), longest: Duration::ZERO }
    }

    pub fn note_start(&mut self) {
        self.next_start = Instant::now() + self.gap;
    }

    pub fn note_end(&mut self, wall: Duration) {
        self.longest = self.longest.max(wall);
    }

    pub fn is_too_late(&self) -> bool {
        self.end.is_some_and(|end| Instant::now() + self.longest + MARGIN > end)
    }
}

/// When Slurm's allocation ends, if there is one and it has a limit.
fn end_of_allocation() -> Option<Instant> {
    let job = std::env::var("SLURM_JOB_ID").ok()?;
    let left = match SLURM_DEADLINE.get().ok()?.filter(|end| !end.is_zero()) {
        Some(end) => end.saturating_sub(time::since_1970()),
        // Before release 23.02 there is no such variable.
        None => {
            let mut squeue = Command::new("squeue");
            let answer =
                squeue.args(["--noheader", "--format=%L", "--jobs", &job]).stdin(Stdio::null()).output().ok()?;
            time::parse(String::from_utf8_lossy(&answer.stdout).lines().next()?).ok()?
        }
    };
    Instant::now().checked_add(left)
}
