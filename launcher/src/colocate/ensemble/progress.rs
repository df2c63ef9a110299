//! How far an ensemble has come.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::ledger::Ledger;
use super::pace::Pace;
use crate::colocate::{App, AppOutcome, Fate};
use crate::report::say;

/// The least time between two lines about members that have succeeded.
const QUIET: Duration = Duration::from_secs(10);

pub struct Progress<'a> {
    members: &'a [App],
    ledger: Ledger,
    pub pace: Pace,
    /// One for each member.
    pub outcomes: Vec<AppOutcome>,
    pub interruption: Option<Signal>,
    ended: usize,
    last_word: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(members: &'a [App], outcomes: Vec<AppOutcome>, ledger: Ledger, pace: Pace) -> Self {
        let ended = outcomes.iter().filter(|outcome| outcome.fate == Fate::Skipped).count();
        Self { members, ledger, pace, outcomes, interruption: None, ended, last_word: Instant::now() }
    }

    pub fn note_start(&mut self, member: &App) -> Result<()> {
        let directory = &member.directory;
        fs::create_dir_all(directory)
            .with_context(|| format!("cannot make {} for `{}`", directory.display(), member.name))?;
        self.pace.note_start();
        self.ledger.note_start(member)
    }

    pub fn note_end(&mut self, position: usize, mut outcome: AppOutcome) -> Result<()> {
        let member = &self.members[position];
        if outcome.fate == Fate::Succeeded {
            self.pace.note_end(outcome.wall);
            match member.missing_done_file() {
                Some(file) => {
                    let cause =
                        format!("`{}` exited with status 0, but has not written {}", member.name, file.display());
                    outcome.fate = Fate::Failed { status: 1, cause };
                }
                None => self.ledger.note_success(member)?,
            }
        }
        self.ended += 1;
        let has_failed = matches!(outcome.fate, Fate::Failed { .. });
        if self.ended < self.members.len() && (has_failed || self.last_word.elapsed() > QUIET) {
            let news = if has_failed { format!("; `{}` has failed", member.name) } else { String::new() };
            say(format_args!("{} of {} members have ended{news}", self.ended, self.members.len()));
            self.last_word = Instant::now();
        }
        self.outcomes[position] = outcome;
        Ok(())
    }
}
