//! Restores a global array onto any other decomposition.
//!
//! The servers share the array out as one sequence. In each round, every server puts a window of
//! its share together from those that hold the old pieces, and hands it to those that have the new.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Restorable;
use super::deliver::{Client, ROUND};
use super::matching::Target;
use crate::array::{Layout, Order, Piece, Run};
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::{Description, Entry, Reader};
use crate::team::Team;

/// Small arrays are not spread over all servers.
const SMALLEST_SHARE: usize = 1 << 20;
/// Many runs of fewer bytes than this are not worth a system call each, so the server gets a copy of their array.
const SHORT_RUN: usize = 512;
const FEW_RUNS: usize = 1024;
const WORD: usize = size_of::<usize>();

/// A message that asks a server for runs, and where those go.
type Need = (Vec<u8>, Vec<(Target, Run)>);

/// The windows of one round, in elements.
#[derive(Clone, Copy)]
struct Windows {
    elements: usize,
    share: usize,
    start: usize,
    len: usize,
}

impl Windows {
    fn of(self, server: usize) -> Range<usize> {
        let end = (server * self.share + self.share.min(self.start + self.len)).min(self.elements);
        end.min(server * self.share + self.start)..end
    }

    /// The runs of `pieces` in any window, each with the window's server.
    fn runs(self, pieces: &[Piece]) -> Vec<(usize, Run)> {
        let mut runs = Vec::new();
        for piece in pieces {
            let mut position = 0;
            while let Some(server) = piece.first_from(position).map(|next| next / self.share) {
                piece.runs(self.of(server), |run| runs.push((server, run)));
                position = (server + 1) * self.share;
            }
        }
        runs
    }
}

/// What one server holds of a saved array.
pub struct Holdings<'a> {
    width: usize,
    entries: Vec<(&'a Reader, usize, Vec<Piece>)>,
}

impl<'a> Holdings<'a> {
    pub fn new(found: &'a Restorable, array: &Description, order: Order) -> Self {
        let is_alike = |(.., it): &(_, _, &Entry)| it.description.outline() == array.outline();
        let named = found.entries_named(&array.name).filter(is_alike);
        let entries =
            named.filter_map(|(reader, index, it)| Some((reader, index, it.description.layout()?.pieces(order))));
        Self { width: array.element.size(), entries: entries.collect() }
    }

    /// For each server, what is in its window: positions and lengths, each followed by the values.
    fn offer(&self, windows: Windows) -> Result<Vec<(usize, Vec<u8>)>> {
        let mut messages: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
        for (reader, index, pieces) in &self.entries {
            let (mut runs, mut cursor) = (windows.runs(pieces), reader.cursor(*index));
            runs.sort_unstable_by_key(|(_, run)| run.local);
            for (server, run) in runs {
                let message = messages.entry(server).or_default();
                let start = name_run(message, run);
                message.resize(start + run.len * self.width, 0);
                cursor.read(run.local * self.width, &mut message[start..])?;
            }
        }
        Ok(messages.into_iter().collect())
    }

    /// The values in `range` of the sequence, for a server that holds all there is.
    pub fn window(&self, range: Range<usize>) -> Result<Window> {
        let windows = Windows { elements: range.end, share: range.end.max(1), start: range.start, len: range.len() };
        Ok(Window::new(range, self.width, self.offer(windows)?))
    }
}

/// Appends the position and length, and returns where the message now ends.
fn name_run(message: &mut Vec<u8>, run: Run) -> usize {
    message.extend([run.global, run.len].map(usize::to_le_bytes).as_flattened());
    message.len()
}

/// Takes what [`name_run`] has appended.
fn next_run(message: &mut &[u8]) -> Option<Range<usize>> {
    let mut word = || Some(usize::from_le_bytes(message.split_off(..WORD)?.try_into().ok()?));
    let start = word()?;
    Some(start..start + word()?)
}

pub struct Window {
    start: usize,
    width: usize,
    values: Vec<u8>,
    is_saved: Vec<bool>,
}

impl Window {
    fn new(range: Range<usize>, width: usize, offers: Vec<(usize, Vec<u8>)>) -> Self {
        let (mut values, mut is_saved) = (vec![0; range.len() * width], vec![false; range.len()]);
        for mut offer in offers.iter().map(|(_, offer)| &offer[..]) {
            while let Some(run) = next_run(&mut offer) {
                let (at, bytes) = (run.start - range.start, run.len() * width);
                values[at * width..][..bytes].copy_from_slice(offer.split_off(..bytes).expect("the values follow"));
                is_saved[at..][..run.len()].fill(true);
            }
        }
        Self { start: range.start, width, values, is_saved }
    }

    /// Fails if no rank has saved one of them.
    pub fn values(&self, name: &str, run: Range<usize>) -> Result<&[u8]> {
        let at = run.start - self.start;
        match self.is_saved[at..][..run.len()].iter().position(|is_saved| !is_saved) {
            Some(hole) => Err(Fault::Fatal(format!("no rank has saved element {} of `{name}`", run.start + hole))),
            None => Ok(&self.values[at * self.width..][..run.len() * self.width]),
        }
    }
}

impl Restorable {
    pub(super) fn reshape(
        &self,
        team: Team,
        array: &Description,
        clients: &mut [Client],
        targets: &[Target],
    ) -> Result<()> {
        let (saved, width) = (array.layout().expect("it is an array"), array.element.size());
        let holdings = Holdings::new(self, array, saved.order);
        let layout = |&(client, want): &Target| {
            clients[client].wants[want].description.layout().map(|it: &Layout| it.pieces(saved.order))
        };
        let wanted: Vec<_> = targets.iter().map(|target| layout(target).expect("it has matched an array")).collect();
        let (elements, len) = (saved.elements(), ROUND / width.max(WORD));
        let share = elements.div_ceil(team.size()).max(SMALLEST_SHARE / width);
        for start in (0..share.min(elements)).step_by(len) {
            let windows = Windows { elements, share, start, len };
            let window =
                Window::new(windows.of(team.rank()), width, team.exchange(agree(team, holdings.offer(windows))?));

            let mut needs: BTreeMap<usize, Need> = BTreeMap::new();
            for (&target, pieces) in targets.iter().zip(&wanted) {
                for (server, run) in windows.runs(pieces) {
                    let (ask, runs) = needs.entry(server).or_default();
                    name_run(ask, run);
                    runs.push((target, run));
                }
            }
            let asks =
                team.exchange(needs.iter_mut().map(|(&server, (ask, _))| (server, std::mem::take(ask))).collect());
            let answer = |(server, ask): (usize, Vec<u8>)| {
                let (mut ask, mut values) = (&ask[..], Vec::new());
                while let Some(run) = next_run(&mut ask) {
                    values.extend_from_slice(window.values(&array.name, run)?);
                }
                Ok((server, values))
            };
            let answers = team.exchange(agree(team, asks.into_iter().map(answer).collect())?);
            let written = answers.iter().try_for_each(|(server, values)| {
                let (mut values, runs) = (&values[..], &needs[server].1);
                let are_short = runs.len() > FEW_RUNS && values.len() < runs.len() * SHORT_RUN;
                for &((client, want), run) in runs {
                    let values = values.split_off(..run.len * width).expect("all that was asked for");
                    if are_short {
                        clients[client].fetch(want)?;
                    }
                    clients[client].write(want, run.local * width, values)?;
                }
                Ok(())
            });
            agree(team, written)?;
        }
        Ok(())
    }
}
