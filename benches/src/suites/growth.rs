//! Time and memory when a job has ten times the ranks, variables, steps or bytes. `programs/growth.py` is the job.

use std::sync::LazyLock;

use fatnode_bench::Samples;
use fatnode_tests::{Installation, PYTHON, mpiexec};

use crate::row::Row;
use crate::row::Target::AtMost;

/// Clients, variables, steps, and values of a variable on each client.
const USUAL: [usize; 4] = [2, 100, 20, 1000];
const DIMENSIONS: [&str; 4] = ["ranks", "variables", "steps", "bytes"];
const REPEATS: usize = 3;

/// For each dimension: the seconds and MiB of output, and then of checkpoints.
static MEASURED: LazyLock<Vec<[Samples; 4]>> = LazyLock::new(|| {
    let home = tempfile::tempdir().expect("a temporary directory");
    let installed = Installation::new(home.path().join("prefix"));
    let run = |[clients, sizes @ ..]: [usize; 4]| -> Vec<f64> {
        let directory = tempfile::tempdir_in("/dev/shm").expect("a temporary directory");
        let job = mpiexec(clients + 1).args([PYTHON, concat!(env!("CARGO_MANIFEST_DIR"), "/programs/growth.py")]);
        let job = installed.with_python(job.args(sizes.map(|size| size.to_string()))).env("FATNODE_SERVERS", "1");
        let stdout = job.with(|command| command.current_dir(&directory)).limit_s(300).run().succeeded().stdout;
        stdout.split_whitespace().map(|figure| figure.parse().expect("a number")).collect()
    };
    let mut measured: Vec<[Samples; 4]> = DIMENSIONS.map(|_| Default::default()).into();
    for _ in 0..REPEATS {
        let usual = run(USUAL);
        for (dimension, figures) in measured.iter_mut().enumerate() {
            let grown = run(std::array::from_fn(|at| USUAL[at] * if at == dimension { 10 } else { 1 }));
            for (figure, samples) in figures.iter_mut().enumerate() {
                samples.ours.push(grown[figure]);
                samples.baseline.push(usual[figure]);
            }
        }
    }
    measured
});

fn rows(service: &str, first: usize) -> Vec<Row> {
    let rows = DIMENSIONS.iter().zip(&*MEASURED).flat_map(|(dimension, figures)| {
        [("time", "s", first), ("memory", "MiB", first + 1)].map(|(what, unit, figure)| {
            Row::new(
                &format!("{service}.growth.{dimension}.{what}"),
                unit,
                "a tenth of them",
                AtMost(10.0),
                &figures[figure],
            )
        })
    });
    rows.collect()
}

pub fn output() -> Vec<Row> {
    rows("output", 0)
}

pub fn checkpoint() -> Vec<Row> {
    rows("checkpoint", 2)
}
