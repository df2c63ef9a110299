//! MPICH 5 removes its files in `/dev/shm` only in `MPI_Finalize`. A program that is ended early would leave them.

use std::collections::BTreeSet;
use std::fs;

use nix::unistd::Pid;

const PREFIX: &str = "/dev/shm/mpich_shm_";

/// Dropping it removes the files.
#[derive(Default)]
pub struct Leftovers(BTreeSet<String>);

impl Leftovers {
    /// Adds those that `process` has mapped.
    pub fn note(&mut self, process: Pid) {
        let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        let files = maps.lines().filter_map(|line| line.rsplit(' ').next()).filter(|path| path.starts_with(PREFIX));
        self.0.extend(files.map(str::to_owned));
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
