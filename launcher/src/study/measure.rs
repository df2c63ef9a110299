//! One run of a study.

use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result};
use fatnode_colocate::{Run, Setup, Timing};
use itertools::Itertools;

use super::Study;
use super::ledger::{Entry, Ledger};
use super::subject::Subject;
use crate::colocate::{self, App, AppOutcome, Colocation, Fate, Outcomes, Site};
use crate::error::Refusal;
use crate::report::closing;
use crate::report::profile::Profile;

impl Study {
    /// Makes `run`. Its copies of directories are removed unless it fails.
    pub(super) fn measure(&self, site: &Site, ledger: &Ledger, run: &Run) -> Result<Entry> {
        let logs = ledger.next_logs()?;
        let place = path::absolute(ledger.directory.join(&logs))?;
        let subjects = run.setup.programs().iter().map(|name| self.subject(name)).collect_vec();
        let job = self.job(&run.setup);
        let copies = [0, 1].map(|side| place.join(format!("dir{}", side + 1)));
        let settle = |side: usize, name: String| {
            remove(&copies[side])?;
            subjects[side].settle(App { name, ..job.apps[side].clone() }, &copies[side])
        };
        let apps = job.apps.iter().enumerate().map(|(side, app)| settle(side, app.name.clone())).try_collect()?;
        let settled = Colocation { apps, logs: place.clone(), ..job.clone() };

        let outcomes = if let Setup::Sustained(_) = run.setup {
            let mut again = |side: usize, runs: usize| settle(side, format!("{}.run{}", job.apps[side].name, runs + 1));
            colocate::run_contended(site, &settled, &mut again)?
        } else {
            colocate::run(site, &settled)?
        };
        if outcomes.status != 0 {
            return Err(
                Refusal { status: outcomes.status, message: explain(&outcomes, &run.setup, subjects[0]) }.into()
            );
        }
        let timings =
            subjects.iter().enumerate().map(|(side, subject)| timing(subject, side, &outcomes)).try_collect()?;
        copies.iter().try_for_each(|copy| remove(copy))?;
        let profile = outcomes.apps.iter().exactly_one().ok().and_then(|app| Profile::all(&app.ranks).pop());
        Ok(Entry { run: run.clone(), timings, profile, wall_s: outcomes.wall.as_secs_f64(), logs })
    }
}

fn remove(copy: &Path) -> Result<()> {
    if copy.exists() { fs::remove_dir_all(copy) } else { Ok(()) }
        .with_context(|| format!("cannot remove {}", copy.display()))
}

/// The mean over the runs of one `side` that ended while the other side was still busy.
fn timing(subject: &Subject, side: usize, outcomes: &Outcomes) -> Result<Timing> {
    let end = |app: &AppOutcome| app.start + app.wall;
    let last = outcomes.apps.iter().map(end).max();
    let restarts = outcomes
        .restarts
        .iter()
        .filter(|(of, app)| *of == side && app.fate == Fate::Succeeded && Some(end(app)) <= last);
    let runs = [&outcomes.apps[side]].into_iter().chain(restarts.map(|(_, app)| app));
    let timings: Vec<_> =
        runs.map(|app| subject.gauge.read(app.wall.as_secs_f64(), [&app.stdout, &app.stderr])).try_collect()?;
    Ok(Timing::mean(&timings))
}

fn explain(outcomes: &Outcomes, setup: &Setup, first: &Subject) -> String {
    let mut lines = outcomes.causes.clone();
    lines.extend(closing::last_output(outcomes));
    let remedy = match setup {
        _ if outcomes.interrupted => None,
        Setup::Alone { ranks, .. } if *ranks != first.app.demand.ranks => {
            Some(format!("if `{}` cannot run with {ranks} ranks, give it --fixed-ranks", first.app.name))
        }
        Setup::Once(_) | Setup::Sustained(_) => Some(
            "each has run well alone; programs that write the same files need a --dir each, \
             and those that do not use MPI need --isolate"
                .to_owned(),
        ),
        _ => None,
    };
    lines.extend(remedy);
    lines.join("\n")
}
