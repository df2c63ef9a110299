//! Which MPI a program is built for. Under another's launcher, each of its ranks would be alone in its world.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use elf::ElfStream;
use elf::abi::DT_NEEDED;
use elf::endian::AnyEndian;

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
        let needed = needed_libraries(executable).filter(|needed| !needed.is_empty())?;
        // `ldd` loads every library, which takes longer than the rest of a launch.
        needed.iter().find_map(|library| Self::named(library)).or_else(|| {
            let libraries = Command::new("ldd").arg(executable).output().ok()?.stdout;
            String::from_utf8_lossy(&libraries).lines().find_map(|line| Self::named(line.split_whitespace().next()?))
        })
    }

    /// Cray's MPICH has its compiler in the name, as in `libmpi_gnu_123.so.12`.
    fn named(library: &str) -> Option<Self> {
        let (name, version) = library.split_once(".so.")?;
        let is_mpi = ["libmpi", "libmpich"].contains(&name.split('_').next()?);
        match version.split('.').next().filter(|_| is_mpi)? {
            "40" | "20" => Some(Self::Open),
            "12" => Some(Self::Mpich),
            _ => None,
        }
    }
}

/// Whether a file of this `name` belongs to an MPI.
pub fn is_mpi_library(name: &str) -> bool {
    Mpi::named(name).is_some()
}

/// The libraries that `executable` names itself, unless it is a script.
fn needed_libraries(executable: &Path) -> Option<Vec<String>> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(executable).ok()?).ok()?;
    let entries = file.dynamic().ok()?.into_iter().flatten().filter(|entry| entry.d_tag == DT_NEEDED);
    let offsets: Vec<_> = entries.map(|entry| entry.d_val() as usize).collect();
    let Some((_, names)) = file.dynamic_symbol_table().ok()? else { return Some(Vec::new()) };
    offsets.into_iter().map(|offset| names.get(offset).ok().map(str::to_owned)).collect()
}

/// Even a stripped MPI has the names of its functions in its error messages.
pub fn is_static_mpi_program(executable: &Path) -> bool {
    needed_libraries(executable).is_some_and(|needed| needed.is_empty())
        && fs::read(executable).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"MPI_Init").is_some())
}

impl Mpiexec {
    /// Refuses an `executable` that is built for another MPI. Returns whether it is seen to load one at all.
    pub fn check_suits(&self, executable: &Path) -> Result<bool> {
        let (built_for, belongs_to) = match (Mpi::of(executable), self.kind) {
            (Some(Mpi::Open), Kind::Hydra) => ("Open MPI", "the MPICH family"),
            (Some(Mpi::Mpich), Kind::OpenMpi) => ("MPICH or Intel MPI", "Open MPI"),
            (mpi, _) => return Ok(mpi.is_some()),
        };
        Err(usage(format!(
            "{} is built for {built_for}, but `{}` belongs to {belongs_to}; \
             rebuild it, or name its own MPI's mpiexec with --launcher",
            executable.display(),
            self.command.display()
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_known_by_their_names() {
        for name in ["libmpi.so.12", "libmpich.so.12.2.2", "libmpi_gnu_91.so.12", "libmpi_cray.so.12.0.0"] {
            assert_eq!(Mpi::named(name), Some(Mpi::Mpich), "{name}");
        }
        for name in ["libmpi.so.40.30.4", "libmpi_mpifh.so.40"] {
            assert_eq!(Mpi::named(name), Some(Mpi::Open), "{name}");
        }
        for name in ["libmpir.so.12", "libmpi_gtl_cuda.so.0", "libm.so.6"] {
            assert_eq!(Mpi::named(name), None, "{name}");
        }
    }
}
