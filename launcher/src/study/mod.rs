//! `fatnode colocate --study`: should these programs share nodes?

mod announcement;
mod design;
mod identity;
mod ledger;
mod measure;
mod options;
mod pattern;
mod progress;
mod request;
mod subject;
mod summary;
mod template;

use anyhow::Result;
use fatnode_colocate::{Design, Run};
use itertools::Itertools;

pub use options::{StudyOptions, Treatment};

use crate::colocate::{Mode, Site};
use crate::error::Refusal;
use crate::plan::Layout;
use crate::report::{files, say, table, tables};
use identity::Identity;
use ledger::Ledger;
use progress::Progress;
use subject::Subject;

pub struct Study {
    /// Never empty, and with names that differ.
    subjects: Vec<Subject>,
    /// `None` tries all that the nodes allow.
    layout: Option<Layout>,
    /// How a pair is launched for M2. For M1 each program is a job of its own, which can be restarted.
    mode: Mode,
    profile: bool,
    repeats: usize,
}

impl Study {
    pub fn run(&self, site: &Site) -> Result<()> {
        let (design, remarks) = self.design(site)?;
        if site.options.dry_run {
            remarks.iter().for_each(say);
            return announcement::dry_run(&design, site.options.json);
        }
        let mut ledger = Ledger::open(site.options.out.as_deref(), Identity::of(self, site)?)?;
        let (runs, done) = (design.runs(), ledger.timings());
        let missing = runs.iter().filter(|run| !done.contains_key(run)).collect_vec();
        say(announcement::opening(&design, missing.len(), &ledger.directory));
        remarks.iter().for_each(say);

        let progress = Progress::new(runs.len() - missing.len(), runs.len());
        for run in missing {
            if let Err(error) =
                progress.during(run, || self.measure(site, &ledger, run).and_then(|entry| ledger.add(entry)))
            {
                drop(progress);
                return Err(break_off(&design, ledger, run, &error));
            }
        }
        drop(progress);

        let saved = self.summary(site, &design, &ledger)?;
        files::save(&ledger.directory, &saved)?;
        table::texts(&tables::all(&saved)).chain(self.caveat(&saved)).for_each(say);
        saved.study.iter().for_each(|study| say(&study.verdict));
        say(format_args!("the report is {}", ledger.directory.join(files::PAGE).display()));
        Ok(())
    }

    fn subject(&self, name: &str) -> &Subject {
        self.subjects.iter().find(|subject| subject.app.name == name).expect("runs name the study's programs")
    }
}

/// Says and records why `run` has ended the study, and returns the last word.
fn break_off(design: &Design, mut ledger: Ledger, run: &Run, error: &anyhow::Error) -> anyhow::Error {
    say(format_args!("{error:#}"));
    let saved = summary::unfinished(design, &ledger, error);
    if let Err(error) = ledger.save().and_then(|()| files::save(&ledger.directory, &saved)) {
        say(format_args!("{error:#}"));
    }
    let message = format!("the study has ended at `{}`; the same command resumes it there", run.setup);
    Refusal { status: saved.exit_code, message }.into()
}
