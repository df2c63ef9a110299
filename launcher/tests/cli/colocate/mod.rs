//! `fatnode colocate`, apart from studies.

mod applications;
mod ensembles;
mod failures;
mod files;
mod layouts;
mod slurm;
mod worlds;

use std::fs;
use std::io::Write;

use fatnode_tests::is_mpich;
use serde_json::json;
use tempfile::TempDir;

use super::*;

/// A directory to work in, with `./plain` and `./tenant`. Its name has what `LD_PRELOAD` cannot hold.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        static TENANT: LazyLock<PathBuf> = LazyLock::new(|| build(&mpi_tool("mpicc"), "tenant.c", "tenant"));
        let desk = Self(TempDir::with_prefix("my desk: ").unwrap());
        for (program, name) in [(plain(), "plain"), (&TENANT, "tenant")] {
            std::os::unix::fs::symlink(program, desk.path(name)).unwrap();
        }
        desk
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
        self
    }

    fn script(&self, file: &str, lines: &str) -> &Self {
        Job::new("chmod").arg("+x").arg(self.write(file, format!("#!/bin/sh\n{lines}\n")).path(file)).run().succeeded();
        self
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    fn at(&self, job: Job) -> Job {
        job.with(|command| command.current_dir(&self.0))
    }

    /// `fatnode colocate` with its results in `out`, however few cores there are.
    fn colocate(&self, words: &str) -> Job {
        self.at(fatnode("colocate --oversubscribe --out out").words(words))
    }

    /// The lines in which the ranks of `tenant` have described their world, without their hosts.
    fn worlds(&self, name: &str) -> Vec<String> {
        let log = self.read(&format!("out/{name}.out"));
        sorted_lines(&log).iter().filter_map(|line| Some(line.split_once(", on ")?.0.to_owned())).collect()
    }

    /// The field `name` of each program in the result.
    fn apps(&self, name: &str) -> Value {
        column(&result_in(&self.path("out"))["apps"], name)
    }
}

/// Says that a test cannot run here, past the test runner's capture.
fn skip(reason: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or_default());
}

/// A file that the shim's tests also use.
fn shim_fixture(file: &str) -> String {
    format!("{}/../shim/tests/programs/{file}", env!("CARGO_MANIFEST_DIR"))
}
