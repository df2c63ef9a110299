//! Studies, profiles, probes and reports.

mod directories;
mod metrics;
mod planning;
mod probes;
mod reports;
mod resuming;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fatnode_tests::{Job, mpi_tool};
use serde_json::Value;

use crate::{build, fatnode};

/// A study in the directory `home`, in one layout however many cores there are.
fn study(home: &Path, options: &str) -> Job {
    fatnode("colocate --study --oversubscribe --layout interleaved")
        .words(options)
        .with(|command| command.current_dir(home))
}

/// A study of a shell script that prints `took SECONDS`. Without MPI to start, its runs are quick.
fn study_of_script(home: &Path, options: &str, script: &str) -> Job {
    study(home, "--isolate").words(options).args(["--time-pattern", r"took (\S+)", "sh", "-c", script])
}

/// `tests/programs/paced.c`, built for this MPI.
fn paced() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build(&mpi_tool("mpicc"), "paced.c", "paced"));
    &BUILT
}

fn text_of(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn pair<'a>(result: &'a Value, a: &str, b: &str) -> &'a Value {
    result["pairs"].as_array().unwrap().iter().find(|pair| pair["a"] == a && pair["b"] == b).unwrap()
}

/// Asserts that `field` of `row` is `expected`, to within the fraction `tolerance`.
#[track_caller]
fn assert_near(row: &Value, field: &str, expected: f64, tolerance: f64) {
    let found = row[field].as_f64().unwrap_or(f64::NAN);
    assert!((found / expected - 1.0).abs() <= tolerance, "expected {field} near {expected} in {row:#}");
}
