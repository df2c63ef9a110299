//! What became of a co-located job, as plain data.

use std::path::PathBuf;
use std::time::Duration;

use fatnode_node::checkpoint::Event;
use itertools::Itertools;
use nix::sys::signal::Signal;

use super::App;
use super::launch::Launch;
use crate::error;
use crate::job::{Journal, Outcome, Rank, Trouble};
use crate::program::Stream;
use crate::report::{self, Verdict};
use crate::signals::Ending;

pub struct Outcomes {
    /// In the order of the job's programs.
    pub apps: Vec<AppOutcome>,
    /// The further runs of `run_contended`, each with the position of its program.
    pub restarts: Vec<(usize, AppOutcome)>,
    pub wall: Duration,
    /// The status for fatnode to exit with: 0 if every program has succeeded.
    pub status: u8,
    /// Why it is not 0, in sentences.
    pub causes: Vec<String>,
    /// Whether a signal has told fatnode to stop.
    pub interrupted: bool,
    /// Whether the failure of one program has ended others.
    pub brought_down: bool,
}

pub struct AppOutcome {
    pub fate: Fate,
    /// From the start of the whole job to that of its first rank.
    pub start: Duration,
    /// From then until its last rank reached `MPI_Finalize` or, without the shim, ended.
    pub wall: Duration,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    /// The place and the records of each rank, servers included, in the order of its own world.
    pub ranks: Vec<Rank>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Succeeded,
    Failed {
        status: u8,
        cause: String,
    },
    /// Ended from outside: by a signal to fatnode, or with the job that another program brought down.
    /// Or it has stopped early at a checkpoint.
    Stopped,
    /// A member of an ensemble that has succeeded in an earlier run.
    Skipped,
    NotStarted,
}

impl Fate {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed { .. } => "failed",
            Self::Stopped => "stopped",
            Self::Skipped => "skipped",
            Self::NotStarted => "not started",
        }
    }

    /// `None` for a program that has not come to an end of its own.
    pub fn status(&self) -> Option<u8> {
        match *self {
            Self::Succeeded | Self::Skipped => Some(0),
            Self::Failed { status, .. } => Some(status),
            Self::Stopped | Self::NotStarted => None,
        }
    }
}

impl Outcomes {
    /// Of one MPI job that ran `apps`.
    pub(super) fn of(launch: &Launch, apps: &[App], Outcome { journal, .. }: Outcome) -> Self {
        let verdict = Verdict::of(&journal);
        let interrupted = matches!(journal.troubles.first(), Some(Trouble::Interrupted(_)));
        let mut failures = failures(&journal, apps.len());
        if !journal.is_fused && verdict.status != 0 && !interrupted {
            failures[0] = Some(Fate::Failed { status: verdict.status, cause: verdict.causes.join("; ") });
        }
        let brought_down = journal.is_fused && !journal.troubles.is_empty() && !interrupted;
        let undone = report::incomplete(&journal);
        let mut ranks = journal.ranks.into_iter().into_group_map_by(|rank| rank.program);
        let apps = apps.iter().zip(failures).enumerate().map(|(program, (app, failure))| {
            let ranks = ranks.remove(&program).unwrap_or_default();
            AppOutcome::new(launch, app, failure.unwrap_or_else(|| fate(&ranks)), ranks)
        });
        let of_apps = Self::gather(launch, apps.collect(), Vec::new(), None);
        Self {
            status: if verdict.status == 0 { of_apps.status } else { verdict.status },
            causes: verdict.causes.into_iter().chain(of_apps.causes).chain(undone).unique().collect(),
            interrupted,
            brought_down,
            ..of_apps
        }
    }

    /// Of a launch of `app` that came to nothing.
    pub(super) fn of_error(launch: &Launch, app: &App, error: &anyhow::Error) -> Self {
        let fate = match error::status(error) {
            129.. => Fate::Stopped,
            status => Fate::Failed { status, cause: format!("cannot launch `{}`: {error:#}", app.name) },
        };
        Self::gather(launch, vec![AppOutcome::new(launch, app, fate, Vec::new())], Vec::new(), None)
    }

    /// Of a job that consisted of these runs. The first of them that has failed decides the status.
    pub(super) fn gather(
        launch: &Launch,
        apps: Vec<AppOutcome>,
        restarts: Vec<(usize, AppOutcome)>,
        interruption: Option<Signal>,
    ) -> Self {
        let failures = apps.iter().chain(restarts.iter().map(|(_, app)| app)).filter_map(|app| match &app.fate {
            Fate::Failed { status, cause } => Some((*status, cause.clone())),
            _ => None,
        });
        let stop = interruption.map(|signal| (Ending::Killed(signal as i32).status(), format!("stopped by {signal}")));
        let (statuses, causes): (Vec<_>, Vec<_>) = stop.into_iter().chain(failures).unzip();
        let (status, interrupted) = (statuses.first().copied().unwrap_or(0), interruption.is_some());
        Self { apps, restarts, wall: launch.began.elapsed(), status, causes, interrupted, brought_down: false }
    }

    pub(super) fn stopped(mut self) -> Self {
        self.apps.iter_mut().filter(|app| app.fate != Fate::Succeeded).for_each(|app| app.fate = Fate::Stopped);
        self
    }
}

impl AppOutcome {
    pub(super) fn new(launch: &Launch, app: &App, fate: Fate, ranks: Vec<Rank>) -> Self {
        let started = ranks.iter().filter_map(|rank| rank.started).min().unwrap_or(launch.began);
        let stopped = ranks.iter().filter_map(|rank| rank.stopped).max().unwrap_or(started);
        let [stdout, stderr] = Stream::BOTH.map(|stream| stream.log(launch.job.logs.join(&app.name)));
        Self { fate, start: started - launch.began, wall: stopped - started, stdout, stderr, ranks }
    }
}

/// For each program, the first trouble that is its own.
fn failures(journal: &Journal, programs: usize) -> Vec<Option<Fate>> {
    let mut failures = vec![None; programs];
    for (rank, trouble) in journal.troubles.iter().filter_map(|trouble| Some((trouble.culprit()?, trouble))) {
        failures[journal.ranks[rank].program].get_or_insert_with(|| {
            let (status, cause) = report::explain(journal, trouble);
            Fate::Failed { status, cause }
        });
    }
    failures
}

/// The fate of a program that has caused no trouble to the job.
fn fate(ranks: &[Rank]) -> Fate {
    match ranks.iter().find_map(|rank| Some((rank, rank.result.filter(|&status| status != 0)?))) {
        Some((rank, status)) => {
            Fate::Failed { status, cause: format!("{rank} {} after MPI_Finalize", Ending::Exited(status)) }
        }
        None if ranks.iter().any(|rank| rank.checkpoints.contains(&Event::Stopping)) => Fate::Stopped,
        None if ranks.iter().all(|rank| rank.result.is_some()) => Fate::Succeeded,
        None => Fate::Stopped,
    }
}
