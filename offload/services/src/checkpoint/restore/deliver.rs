//! Fills the clients' regions. A server that meets damage takes part to the end of each exchange.

use std::collections::VecDeque;
use std::ops::Range;

use fatnode_offload_core::server::Call;
use serde::{Deserialize, Serialize};

use super::Restorable;
use super::matching::{Delivery, Listing, Source, Target, Want};
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::Excerpt;
use crate::team::Team;

/// What is read, checked and passed on while it is in the core's cache.
const PORTION: usize = 256 << 10;
/// How much a server takes in from others at a time.
pub const ROUND: usize = 32 << 20;

/// The regions that a client can fill by itself. That saves a copy, and all clients of a server do it at once.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub wants: Vec<usize>,
    pub excerpt: Excerpt,
}

pub struct Client<'a> {
    pub(super) wants: &'a [Want],
    /// Whether it has taken the offer.
    has_read: bool,
    call: &'a Call,
    /// The outputs that are here as a whole, which pays where they are filled in many small pieces.
    fetched: Vec<Option<&'a mut [u8]>>,
}

impl<'a> Client<'a> {
    pub fn new(wants: &'a [Want], has_read: bool, call: &'a Call) -> Self {
        Self { fetched: wants.iter().map(|_| None).collect(), wants, has_read, call }
    }

    pub(super) fn fetch(&mut self, want: usize) -> Result<()> {
        if self.fetched[want].is_none() {
            self.fetched[want] = Some(self.call.output(want).map_err(Fault::interrupted)?);
        }
        Ok(())
    }

    fn fill(&mut self, want: usize, range: Range<usize>, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        match &mut self.fetched[want] {
            Some(bytes) => fill(&mut bytes[range]),
            None => self.call.write_output(want, range, fill).map_err(Fault::interrupted)?,
        }
    }

    pub(super) fn write(&mut self, want: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        (offset..).step_by(PORTION).zip(bytes.chunks(PORTION)).try_for_each(|(start, bytes)| {
            self.fill(want, start..start + bytes.len(), |into| {
                into.copy_from_slice(bytes);
                Ok(())
            })
        })
    }
}

fn portions(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

impl Restorable {
    /// What `client` could read, if it sees this server's files.
    pub fn offer(&self, delivery: &Delivery, client: usize) -> Option<Offer> {
        let regions = &delivery.verbatim[client];
        let held = self.held.get(&regions.first()?.1.part)?;
        let excerpt = held.reader.excerpt(regions.iter().map(|(_, source)| source.index))?;
        Some(Offer { wants: regions.iter().map(|&(want, _)| want).collect(), excerpt })
    }

    /// Fills the regions that the `clients` have not filled.
    pub fn deliver(&self, team: Team, Delivery { verbatim, common }: &Delivery, clients: &mut [Client]) -> Result<()> {
        let left = verbatim.iter().enumerate().filter(|(client, _)| !clients[*client].has_read);
        let left = left.flat_map(|(client, regions)| regions.iter().map(move |&(want, from)| ((client, want), from)));
        let (near, far): (Vec<_>, Vec<_>) = left.partition(|(_, source)| self.held.contains_key(&source.part));
        agree(team, self.read_here(clients, near))?;
        self.fetch(team, clients, far)?;
        let is_needed = team.any(common.iter().map(|(_, targets)| !targets.is_empty()));
        for ((Listing { source, entry }, targets), _) in common.iter().zip(is_needed).filter(|(_, needed)| *needed) {
            match entry.description.layout() {
                Some(_) => self.reshape(team, &entry.description, clients, targets)?,
                None => self.broadcast(team, *source, clients, targets)?,
            }
        }
        Ok(())
    }

    fn read(&self, source: Source, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.held[&source.part].reader.cursor(source.index).read(range.start, &mut bytes).map(|()| bytes)
    }

    fn read_here(&self, clients: &mut [Client], regions: Vec<(Target, Source)>) -> Result<()> {
        for ((client, want), source) in regions {
            let mut cursor = self.held[&source.part].reader.cursor(source.index);
            for range in portions(source.bytes, PORTION) {
                clients[client].fill(want, range.clone(), |into| cursor.read(range.start, into))?;
            }
        }
        Ok(())
    }

    /// Gets the regions whose parts are with other servers.
    fn fetch(&self, team: Team, clients: &mut [Client], regions: Vec<(Target, Source)>) -> Result<()> {
        let mut left = VecDeque::new();
        for (target, source) in regions {
            left.extend(portions(source.bytes, ROUND / 8).map(|range| (target, source, range)));
        }
        while team.max([left.len() as u64]) != [0] {
            let mut room = ROUND;
            let fits =
                left.iter().map_while(|(.., range)| room.checked_sub(range.len()).map(|rest| room = rest)).count();
            let mut round: Vec<_> = left.drain(..fits).collect();
            // Answers come in the order of their servers.
            round.sort_by_key(|(_, source, _)| self.holders[source.part]);
            let asks = round.iter().map(|(_, source, range)| (self.holders[source.part], (*source, range.clone())));
            let answers = team.send(asks).into_iter().map(|(to, (source, range))| Ok((to, self.read(source, range)?)));
            let answers = team.exchange(agree(team, answers.collect())?);
            let mut arrivals = round.into_iter().zip(answers);
            let written = arrivals.try_for_each(|(((client, want), _, range), (_, bytes))| {
                clients[client].write(want, range.start, &bytes)
            });
            agree(team, written)?;
        }
        Ok(())
    }

    fn broadcast(&self, team: Team, source: Source, clients: &mut [Client], targets: &[Target]) -> Result<()> {
        portions(source.bytes, ROUND).try_for_each(|range| {
            let own = self.held.contains_key(&source.part).then(|| self.read(source, range.clone()));
            let bytes = team.first(agree(team, own.transpose())?).expect("its holder has read it");
            agree(team, targets.iter().try_for_each(|&(client, want)| clients[client].write(want, range.start, &bytes)))
        })
    }
}
