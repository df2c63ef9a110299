//! Which MPI a program is built for. Under another's launcher, each of its ranks would be alone in its world.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Kind, Mpiexec};
use crate::error::usage;

/// A family of MPIs that share a binary interface.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Mpi {
    Open,
    Mpich,
}

impl Mpi {
    /// The MPI that `executable` loads, directly or through other libraries. Scripts and static programs show none.
    fn of(executable: &Path) -> Option<Self> {
        let libraries = Command::new("ldd").arg(executable).output().ok()?.stdout;
        String::from_utf8_lossy(&libraries).lines().find_map(|line| match line.split_whitespace().next()? {
            "libmpi.so.40" | "libmpi.so.20" => Some(Self::Open),
            "libmpi.so.12" | "libmpich.so.12" => Some(Self::Mpich),
            _ => None,
        })
    }
}

impl Mpiexec {
    /// Refuses an `executable` that is built for another MPI.
    pub fn check_suits(&self, executable: &Path) -> Result<()> {
        let (built_for, belongs_to) = match (Mpi::of(executable), self.kind) {
            (Some(Mpi::Open), Kind::Hydra) => ("Open MPI", "the MPICH family"),
            (Some(Mpi::Mpich), Kind::OpenMpi) => ("MPICH or Intel MPI", "Open MPI"),
            _ => return Ok(()),
        };
        Err(usage(format!(
            "{} is built for {built_for}, but `{}` belongs to {belongs_to}; \
             rebuild it, or name its own MPI's mpiexec with --launcher",
            executable.display(),
            self.command.display()
        )))
    }
}
