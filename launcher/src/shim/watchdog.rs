//! Looks for an MPI program that runs without the shim. It sends no record, and may hang the job in `MPI_Init`.

use std::fs;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use crate::mpiexec::{is_mpi_library, is_static_mpi_program};

pub struct Watchdog {
    pub due: Instant,
    /// It doubles, since a script may do hours of other work first.
    interval: Duration,
}

impl Watchdog {
    pub fn new() -> Self {
        let interval = Duration::from_secs(2);
        Self { due: Instant::now() + interval, interval }
    }

    /// Says what is wrong with one of `processes`, if anything is.
    pub fn check(&mut self, mut processes: impl Iterator<Item = Pid>) -> Option<String> {
        self.interval *= 2;
        self.due = Instant::now() + self.interval;
        processes.find_map(fault)
    }
}

fn fault(process: Pid) -> Option<String> {
    let maps = String::from_utf8_lossy(&fs::read(format!("/proc/{process}/maps")).ok()?).into_owned();
    if maps.contains(&format!("/memfd:{}", super::NAME)) {
        return None;
    }
    let executable = fs::read_link(format!("/proc/{process}/exe")).ok()?;
    let reason = if maps.lines().filter_map(|line| line.rsplit('/').next()).any(is_mpi_library) {
        "was started without it, by a script or container that drops LD_PRELOAD"
    } else if is_static_mpi_program(&executable) {
        "has MPI linked in statically"
    } else {
        return None;
    };
    Some(format!("{} {reason}", executable.display()))
}
