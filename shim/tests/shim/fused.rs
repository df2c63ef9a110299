//! Several applications in one job of the plain `mpiexec`, each with its directory, its log and an agent.

use std::cell::RefCell;
use std::fs;
use std::io::read_to_string;
use std::path::PathBuf;

use fatnode_node::records::Record;
use fatnode_node::settings;
use fatnode_node::socket::Listener;
use fatnode_tests::{Job, eventually, mpiexec};
use tempfile::TempDir;

use crate::build;

pub struct App {
    ranks: usize,
    command: Vec<String>,
    variables: Vec<String>,
    directory: TempDir,
    agent: Listener,
    records: RefCell<Vec<Record>>,
}

impl App {
    pub fn new(ranks: usize, command: &[&str]) -> Self {
        let agent = Listener::new().unwrap();
        let variables =
            vec![format!("LD_PRELOAD={}", build::shim()), format!("{}={}", settings::AGENT.name, agent.name())];
        let command = command.iter().map(|&word| word.to_owned()).collect();
        Self { ranks, command, variables, directory: tempfile::tempdir().unwrap(), agent, records: RefCell::default() }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push(format!("{name}={value}"));
        self
    }

    pub fn without_shim(mut self) -> Self {
        self.variables.clear();
        self
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    /// The lines of all ranks' standard output, sorted.
    pub fn output(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.read("out").lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// The records so far.
    pub fn records(&self) -> Vec<Record> {
        let mut records = self.records.borrow_mut();
        while let Some(stream) = self.agent.accept().unwrap() {
            // A rank may be killed between connecting and writing.
            records.extend(
                read_to_string(stream).unwrap().lines().map(|line| serde_json::from_str::<Record>(line).unwrap()),
            );
        }
        records.clone()
    }

    pub fn await_exit(&self, status: u8) {
        eventually("the program exits", || self.records().contains(&Record::Exiting(status)));
    }

    /// Lets `ending.c` go on.
    pub fn release(&self) {
        fs::write(self.path("go"), "").unwrap();
    }

    /// Asserts that the ranks printed `rank R of N` for a world of this application alone.
    #[track_caller]
    pub fn assert_saw_own_world(&self) {
        let expected: Vec<_> = (0..self.ranks).map(|rank| format!("rank {rank} of {}", self.ranks)).collect();
        assert_eq!(self.output(), expected);
    }

    #[track_caller]
    pub fn assert_reported_own_world(&self) {
        let records = self.records();
        assert!(
            (0..self.ranks).all(|rank| records.contains(&Record::ShimActive { rank, size: self.ranks })),
            "{records:?}"
        );
        assert_eq!(records.iter().filter(|record| matches!(record, Record::Finalizing { .. })).count(), self.ranks);
    }

    #[track_caller]
    pub fn assert_failed_with(&self, words: &str) {
        let records = self.records();
        assert!(
            records.iter().any(|record| matches!(record, Record::Failure(why) if why.contains(words))),
            "{records:?}"
        );
    }

    /// One rank's command line. Each program is started by a script, which has the shim loaded too.
    pub fn command_line(&self, index: Option<usize>) -> Vec<String> {
        let app = index.map(|index| format!("{}={index}", settings::APP.name));
        let directory = self.directory.path().display().to_string();
        let script = ["sh", "-c", r#"cd "$0" && exec "$@" >>out"#, &directory].map(str::to_owned);
        let variables = app.into_iter().chain(self.variables.clone());
        ["env".to_owned()].into_iter().chain(variables).chain(script).chain(self.command.clone()).collect()
    }
}

/// A job in which each application has its own world.
pub fn fused(apps: &[&App]) -> Job {
    fused_with("", apps)
}

/// The same, with options for `mpiexec`.
pub fn fused_with(options: &str, apps: &[&App]) -> Job {
    let first = mpiexec(apps[0].ranks).words(options).args(apps[0].command_line(Some(0)));
    apps.iter()
        .enumerate()
        .skip(1)
        .fold(first, |job, (index, app)| job.words(&format!(": -n {}", app.ranks)).args(app.command_line(Some(index))))
}

/// A job of one application, whose world is not split.
pub fn alone(app: &App) -> Job {
    mpiexec(app.ranks).args(app.command_line(None))
}

/// Runs the applications fused, and asserts that each had its own world.
#[track_caller]
pub fn assert_own_worlds(apps: &[&App]) {
    fused(apps).run().succeeded();
    for app in apps {
        app.assert_saw_own_world();
        app.assert_reported_own_world();
    }
}

/// `ending.c`, which ends in the given way.
pub fn ending(ranks: usize, way: &str) -> App {
    App::new(ranks, &[&build::program("ending.c"), way])
}

/// Says that a test cannot run with this MPI, past the test runner's capture.
pub fn skip(reason: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or_default());
}
