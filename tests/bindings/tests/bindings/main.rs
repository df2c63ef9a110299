//! The C, Fortran and Python interfaces, used from an installation whose prefix has a space in it.

mod c;
mod examples;
mod fortran;
mod installed;
mod manual;
mod python;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fatnode_tests::{Installation, Job, PYTHON, mpiexec};

static INSTALLED: LazyLock<Installation> =
    LazyLock::new(|| Installation::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("my prefix")));

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// Runs one of the `engine` programs with server threads, with server ranks, and with those reached through MPI.
fn on_every_kind_of_server(program: impl Fn(Job) -> Job) {
    for (ranks, servers, shared_memory) in [(2, 0, "yes"), (4, 2, "yes"), (2, 1, "no")] {
        let job = program(mpiexec(ranks)).arg(servers.to_string()).env("FATNODE_SHARED_MEMORY", shared_memory);
        let output = job.run().succeeded().stdout;
        let finished = ["client finished", "server finished"].map(|words| output.matches(words).count());
        assert_eq!(finished, [ranks - servers, if servers == 0 { ranks } else { servers }], "{output}");
    }
}

/// Runs one of the `services` programs with two clients, and has h5py and NumPy read what it wrote.
fn with_both_services(program: impl FnOnce(Job) -> Job) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("npy")).unwrap();
    program(mpiexec(3)).env("FATNODE_SERVERS", "1").with(|job| job.current_dir(&directory)).run().succeeded();
    check_files(directory.path(), "check_services.py", "");
}

fn check_files(directory: &Path, script: &str, arguments: &str) {
    Job::new(PYTHON).arg(source(script)).words(arguments).with(|job| job.current_dir(directory)).run().succeeded();
}
