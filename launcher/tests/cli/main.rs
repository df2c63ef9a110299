//! The `fatnode` command as users run it, with real MPI jobs.

mod colocate;
mod commands;
mod files;
mod hosts;
mod offload;
mod progress;
mod refusals;
mod running;
mod stopping;
mod study;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fatnode_tests::{Finished, Job, Running, eventually, mpi_tool};
use serde_json::Value;

const FATNODE: &str = env!("CARGO_BIN_EXE_fatnode");

/// `fatnode` with `words`, outside any batch system.
fn fatnode(words: &str) -> Job {
    let batch = ["SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "PBS_NODEFILE"];
    Job::new(FATNODE).words(words).with(|command| batch.iter().fold(command, |command, name| command.env_remove(name)))
}

/// `fatnode run` with `options`, however few cores there are.
fn run(options: &str) -> Job {
    fatnode("run --oversubscribe").words(options)
}

/// `tests/programs/plain.c`, built for this MPI.
fn plain() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build_plain(&mpi_tool("mpicc"), "plain"));
    &BUILT
}

fn build_plain(compiler: &str, name: &str) -> PathBuf {
    build(compiler, "plain.c", name)
}

/// Compiles a file of `tests/programs`.
fn build(compiler: &str, source: &str, name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    // Another test process may be running the program just now.
    let draft = program.with_extension(std::process::id().to_string());
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source);
    Job::new(compiler).arg(source).arg("-o").arg(&draft).run().succeeded();
    std::fs::rename(draft, &program).unwrap();
    program
}

/// `fatnode`, installed in `home` beside `plain` with the permissions `mode`, and run by somebody other than root.
fn as_ordinary_user(home: &Path, mode: &str) -> Job {
    Job::new("chmod").arg("777").arg(home).run().succeeded();
    Job::new("install").args(["-m", mode, FATNODE]).arg(plain()).arg(home).run().succeeded();
    Job::new(home.join("fatnode")).env("HOME", home).with(|command| {
        command.current_dir(home).env_remove("OMPI_ALLOW_RUN_AS_ROOT");
        if nix::unistd::geteuid().is_root() { command.uid(65534).gid(65534) } else { command }
    })
}

fn sorted_lines(text: &str) -> Vec<&str> {
    itertools::sorted(text.lines()).collect()
}

fn result_in(directory: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(directory.join("result.json")).unwrap()).unwrap()
}

fn json_of(job: Job) -> Value {
    serde_json::from_str(&job.run().succeeded().stdout).unwrap()
}

/// The field `name` of each of `rows`.
fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

/// Waits until the job has printed `lines` lines.
fn started(job: Job, lines: usize) -> Running {
    let running = job.spawn();
    eventually("the ranks have started", || running.stdout().lines().count() >= lines);
    running
}

/// Waits for the job, which must leave no process behind.
#[track_caller]
fn ended(mut running: Running) -> Finished {
    let finished = running.wait();
    eventually("all processes have gone", || running.processes().is_empty());
    finished
}

/// Asserts `status`, and that standard error is one line of fatnode's, with `message`.
#[track_caller]
fn assert_one_message(finished: &Finished, status: i32, message: &str) {
    let Finished { code, stderr, .. } = finished;
    let is_clear = stderr.lines().count() == 1 && stderr.starts_with("fatnode: ") && stderr.contains(message);
    assert!(*code == status && is_clear, "expected {status} and {message:?}, got {finished:#?}");
}
