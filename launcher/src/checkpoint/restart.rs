//! Relaunches a failed job for as long as that gets it anywhere.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use anyhow::Result;
use fatnode_node::checkpoint::Event;
use itertools::Itertools;

use super::errand::Errands;
use super::rescue::rescue;
use crate::cli::Launch;
use crate::error::{self, Refusal};
use crate::hosts::Host;
use crate::job::{self, Journal, Outcome, Trouble};
use crate::report::say;
use crate::signals::{self, Signals};

/// The exit status of a job that should be submitted again.
pub const STOPPED_EARLY: u8 = 75;
/// So many launches in a row without a new checkpoint are enough.
const FRUITLESS: usize = 3;

/// What the launches so far have come to.
#[derive(Default)]
struct History {
    furthest: Option<u64>,
    fruitless: usize,
    /// The shared directories that have checkpoints on the nodes.
    directories: BTreeSet<OsString>,
    /// Whether the job has stopped early, or another launch would be refused as well.
    is_final: bool,
}

impl History {
    fn note(&mut self, journal: &Journal) {
        self.is_final |= journal.troubles.iter().any(|trouble| matches!(trouble, Trouble::CannotStart { .. }));
        let events = || journal.each(|rank| &rank.checkpoints).map(|(_, event)| event);
        // A refused launch touches nothing, so it is no reason for a rescue. Those before it still are.
        let is_refused = events().contains(&Event::Refused);
        events()
            .filter(|event| !is_refused || !matches!(event, Event::Local(_)))
            .for_each(|event| self.note_event(event));
    }

    fn note_event(&mut self, event: &Event) {
        match *event {
            Event::Local(ref directory) => _ = self.directories.insert(directory.clone()),
            Event::Committed(step) if Some(step) > self.furthest => (self.furthest, self.fruitless) = (Some(step), 0),
            Event::Restored(step) | Event::Committed(step) => self.furthest = self.furthest.max(Some(step)),
            Event::Refused | Event::Stopping => self.is_final = true,
        }
    }
}

/// Launches on `hosts`, and on those that are left after a failure. `launch` says how it went, and
/// returns its exit status. Unless the hosts `are_named`, there is just this node.
pub fn persevere(
    restarts: usize,
    options: &Launch,
    (hosts, are_named): (&[Host], bool),
    launch: impl Fn(&[Host], &Signals) -> Result<(u8, Outcome)>,
) -> Result<u8> {
    let signals = Signals::catch()?;
    let errands = Errands { options, signals: &signals };
    let (mut history, mut left, mut status) = (History::default(), hosts.to_vec(), 1);
    for restart in 1.. {
        history.fruitless += 1;
        match launch(&left, &signals) {
            Ok((ended, outcome)) if ended == 0 || (ended == STOPPED_EARLY && outcome.journal.troubles.is_empty()) => {
                return Ok(ended);
            }
            Ok((ended, outcome)) => {
                history.note(&outcome.journal);
                history.is_final |= ended == STOPPED_EARLY;
                status = ended;
            }
            Err(error) if restart == 1 && (restarts == 0 || error.is::<Refusal>()) => return Err(error),
            Err(error) => {
                say(format_args!("{error:#}"));
                history.is_final |= error.is::<Refusal>();
                // That the job no longer fits is not the user's mistake.
                status = Some(error::status(&error)).filter(|&status| status > 128).unwrap_or(status);
            }
        }
        if history.is_final || signals::first_stop().is_some() || restart > restarts {
            break;
        } else if !job::input_can_be_replayed() {
            say("giving up: the job's standard input is too long to give it again; have the program read a file");
            break;
        } else if history.fruitless >= FRUITLESS {
            say(format_args!("giving up: {FRUITLESS} launches in a row have got no further checkpoint"));
            break;
        } else if are_named {
            left = errands.answering(hosts)?;
            let answering: HashSet<_> = left.iter().map(|host| &host.name).collect();
            let silent = hosts.iter().map(|host| &host.name).filter(|name| !answering.contains(name)).join(", ");
            if !silent.is_empty() {
                say(format_args!("no answer from {silent}"));
            }
        }
        if left.is_empty() {
            return Ok(status);
        }
        say(format_args!("restart {restart} of {restarts}"));
    }
    for directory in &history.directories {
        if let Err(error) = rescue(&errands, are_named.then_some(&left), directory.as_ref(), None) {
            say(format_args!("cannot rescue the node-local checkpoints: {error:#}"));
        }
    }
    Ok(status)
}
