//! Runs real MPI jobs for the tests and benchmarks, always under a time limit.

mod applications;
mod installation;
mod job;
pub mod manual;
mod mpi;

pub use applications::Application;
pub use installation::{Installation, PYTHON};
pub use job::{Finished, Job, Running, eventually};
pub use mpi::{Testbed, WITHOUT_PULLING, is_mpich, mpi_tool, mpiexec};

use std::path::PathBuf;

/// One of the workspace's programs, from the build that the caller belongs to.
pub fn program(name: &str) -> PathBuf {
    let caller = std::env::current_exe().expect("the caller has a path");
    let found = caller.ancestors().skip(1).take(2).map(|dir| dir.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("`{name}` is not built: run `cargo build --workspace` first"))
}
