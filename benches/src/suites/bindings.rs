//! The other languages against Rust. Each has a program that makes the same calls, and the programs take turns.

use std::ffi::OsStr;
use std::path::Path;

use fatnode_bench::Samples;
use fatnode_tests::{Installation, Job, PYTHON, mpi_tool, program};

use crate::row::Row;
use crate::row::Target::AtMost;

const TURNS: usize = 7;
/// The figures that each program prints. Python's has mpi4py's round trip after these.
const FIGURES: [&str; 3] = ["round_trip", "copy.256MiB", "share.256MiB"];

pub fn all() -> Vec<Row> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let installed = Installation::new(directory.path().join("prefix"));
    let source = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name);
    let [c, fortran] = ["handoff.c", "handoff.f90"].map(|name| installed.compile(&source(name), name, "-O2"));
    let (rust, script) = (program("bindings-ranks"), source("handoff.py"));
    let run = |command: &[&OsStr]| -> Vec<f64> {
        let job = Job::new(mpi_tool("mpiexec")).words("-n 2 --bind-to core").args(command);
        let output = installed.with_python(job).env("FATNODE_SERVERS_PER_NODE", "1").run().succeeded().stdout;
        output.split_whitespace().map(|figure| figure.parse().expect("a number")).collect()
    };
    let commands: [&[&OsStr]; 5] =
        [&[c.as_ref()], &[rust.as_ref()], &[fortran.as_ref()], &[PYTHON.as_ref(), script.as_ref()], &[rust.as_ref()]];
    let turns: Vec<_> = (0..TURNS).map(|_| commands.map(run)).collect();
    let column = |command: usize, figure: usize| turns.iter().map(|turn| turn[command][figure]).collect();

    let mut rows = Vec::new();
    for (language, command, target) in [("c", 0, 1.1), ("fortran", 2, 1.1), ("python", 3, 1.05)] {
        for (figure, name) in FIGURES.iter().enumerate() {
            let (name, ours) = (format!("bindings.{language}.{name}"), column(command, figure));
            rows.push(if (language, figure) == ("python", 0) {
                let samples = Samples { ours, baseline: column(command, FIGURES.len()), control: Vec::new() };
                Row::new(&name, "µs", "mpi4py send/recv", AtMost(0.5), &samples)
            } else {
                let samples = Samples { ours, baseline: column(1, figure), control: column(4, figure) };
                Row::new(&name, "µs", "Rust", AtMost(target), &samples)
            });
        }
    }
    rows
}
