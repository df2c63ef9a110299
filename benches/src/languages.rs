//! One program in each language, for a client and its server. It prints figures.

use std::path::{Path, PathBuf};

use fatnode_tests::{Installation, Job, PYTHON, mpi_tool, program};
use tempfile::TempDir;

pub struct Languages {
    installed: Installation,
    rust: PathBuf,
    c: PathBuf,
    fortran: PathBuf,
    python: PathBuf,
    _home: TempDir,
}

impl Languages {
    pub const NAMES: [&str; 4] = ["rust", "c", "fortran", "python"];

    /// `rust` is a program of this package. The others are `programs/STEM.*`.
    pub fn new(rust: &str, stem: &str) -> Self {
        let home = tempfile::tempdir().expect("a temporary directory");
        let installed = Installation::new(home.path().join("prefix"));
        let source = |ending| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("programs/{stem}.{ending}"));
        let [c, fortran] = ["c", "f90"].map(|ending| installed.compile(&source(ending), ending, "-O2"));
        Self { installed, rust: program(rust), c, fortran, python: source("py"), _home: home }
    }

    /// Runs it in a new directory in memory.
    pub fn run(&self, language: &str, arguments: &str) -> Vec<f64> {
        let job = Job::new(mpi_tool("mpiexec")).words("-n 2 --bind-to core");
        let job = match language {
            "rust" => job.arg(&self.rust),
            "c" => job.arg(&self.c),
            "fortran" => job.arg(&self.fortran),
            _ => self.installed.with_python(job.arg(PYTHON).arg(&self.python)),
        };
        let directory = tempfile::tempdir_in("/dev/shm").expect("a temporary directory");
        let job = job.words(arguments).env("FATNODE_SERVERS_PER_NODE", "1").with(|job| job.current_dir(&directory));
        job.run().succeeded().stdout.split_whitespace().map(|figure| figure.parse().expect("a number")).collect()
    }
}
