//! Fills the clients' regions. A server that meets damage takes part to the end of each exchange.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use fatnode_offload_core::server::Call;
use serde::{Deserialize, Serialize};

use super::Restorable;
use super::matching::{Listing, Way, ways};
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::Description;
use crate::team::Team;

/// What is read, checked and passed on while it is in the core's cache.
const PORTION: usize = 256 << 10;
/// How much a server takes in from others at a time.
pub const ROUND: usize = 32 << 20;

/// A region to fill. It is the output of its call that has its position.
#[derive(Serialize, Deserialize)]
pub struct Want {
    pub description: Description,
    pub bytes: usize,
}

pub struct Client<'a> {
    rank: usize,
    pub(super) wants: Vec<Want>,
    call: &'a Call,
    /// The outputs that are here as a whole, which pays where they are filled in many small pieces.
    fetched: Vec<Option<&'a mut [u8]>>,
}

impl<'a> Client<'a> {
    pub fn new(rank: usize, wants: Vec<Want>, call: &'a Call) -> Self {
        Self { rank, fetched: wants.iter().map(|_| None).collect(), wants, call }
    }

    pub(super) fn whole(&mut self, want: usize) -> Result<&mut [u8]> {
        if self.fetched[want].is_none() {
            self.fetched[want] = Some(self.call.output(want)?);
        }
        Ok(self.fetched[want].as_mut().expect("just fetched"))
    }

    fn fill(&mut self, want: usize, range: Range<usize>, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        match &mut self.fetched[want] {
            Some(bytes) => fill(&mut bytes[range]),
            None => self.call.write_output(want, range, fill)?,
        }
    }

    fn write(&mut self, want: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        (offset..).step_by(PORTION).zip(bytes.chunks(PORTION)).try_for_each(|(start, bytes)| {
            self.fill(want, start..start + bytes.len(), |into| {
                into.copy_from_slice(bytes);
                Ok(())
            })
        })
    }
}

/// A client of this server, and one of its wants.
pub type Target = (usize, usize);

fn portions(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

impl Restorable {
    /// Checks that the `clients`, in a job of so many `ranks`, want what there is, and then fills their regions.
    pub fn deliver(&self, team: Team, clients: &mut [Client], ranks: usize) -> Result<()> {
        let catalogue = self.catalogue(team, &clients.iter().map(|client| client.rank).collect::<Vec<_>>());
        let (step, saved_ranks) = (self.manifest().id.step, self.manifest().ranks());
        let mismatch = |how| Fault::Fatal(format!("the checkpoint of step {step} does not match the program: {how}"));
        let bound = self
            .entries()
            .map(|(.., entry)| &entry.description)
            .find(|region| region.is_private() && saved_ranks != ranks);
        let bound = bound.map(|Description { name, .. }| {
            mismatch(format!(
                "it is of {saved_ranks} ranks, not {ranks}, and `{name}` is neither an array nor replicated"
            ))
        });
        agree(team, bound.map_or(Ok(()), Err))?;
        let matched = clients.iter().zip(&catalogue.own).map(|(client, own)| {
            ways(&client.wants, own, &catalogue.common)
                .map_err(|how| mismatch(format!("{how} on rank {}", client.rank)))
        });
        let (mut verbatim, mut common) = (Vec::new(), vec![Vec::new(); catalogue.common.len()]);
        for (client, ways) in agree(team, matched.collect::<Result<Vec<_>>>())?.into_iter().enumerate() {
            for (want, way) in ways.into_iter().enumerate() {
                match way {
                    Way::Verbatim(listing) => verbatim.push(((client, want), listing)),
                    Way::Common(position) => common[position].push((client, want)),
                }
            }
        }
        let (near, far): (Vec<_>, Vec<_>) = verbatim.into_iter().partition(|(_, it)| self.held.contains_key(&it.part));
        agree(team, self.read_here(clients, near))?;
        self.fetch(team, clients, far)?;
        let needed: Vec<_> = (0..common.len()).filter(|&position| !common[position].is_empty()).collect();
        for position in team.gather(needed).into_iter().flatten().collect::<BTreeSet<_>>() {
            let (listing, targets) = (&catalogue.common[position], &common[position]);
            match listing.entry.description.layout() {
                Some(_) => self.reshape(team, &listing.entry.description, clients, targets)?,
                None => self.broadcast(team, listing, clients, targets)?,
            }
        }
        Ok(())
    }

    fn read(&self, part: usize, index: usize, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.held[&part].reader.cursor(index).read(range.start, &mut bytes).map(|()| bytes)
    }

    fn read_here(&self, clients: &mut [Client], mut regions: Vec<(Target, &Listing)>) -> Result<()> {
        regions.sort_by_key(|(_, listing)| (listing.part, listing.index));
        for ((client, want), listing) in regions {
            let mut cursor = self.held[&listing.part].reader.cursor(listing.index);
            for range in portions(listing.entry.bytes, PORTION) {
                clients[client].fill(want, range.clone(), |into| cursor.read(range.start, into))?;
            }
        }
        Ok(())
    }

    /// Gets the regions whose parts are with other servers.
    fn fetch(&self, team: Team, clients: &mut [Client], regions: Vec<(Target, &Listing)>) -> Result<()> {
        let mut left = VecDeque::new();
        for (target, listing) in regions {
            left.extend(portions(listing.entry.bytes, ROUND / 8).map(|range| (target, listing, range)));
        }
        while team.max([left.len() as u64]) != [0] {
            let mut room = ROUND;
            let fits =
                left.iter().map_while(|(.., range)| room.checked_sub(range.len()).map(|rest| room = rest)).count();
            let mut round: Vec<_> = left.drain(..fits).collect();
            // Answers come in the order of their servers.
            round.sort_by_key(|(_, listing, _)| self.holders[listing.part]);
            let asks = round.iter().map(|(_, it, range)| (self.holders[it.part], (it.part, it.index, range.clone())));
            let answers =
                team.send(asks).into_iter().map(|(to, (part, index, range))| Ok((to, self.read(part, index, range)?)));
            let answers = team.exchange(agree(team, answers.collect())?);
            let mut arrivals = round.into_iter().zip(answers);
            let written = arrivals.try_for_each(|(((client, want), _, range), (_, bytes))| {
                clients[client].write(want, range.start, &bytes)
            });
            agree(team, written)?;
        }
        Ok(())
    }

    fn broadcast(&self, team: Team, listing: &Listing, clients: &mut [Client], targets: &[Target]) -> Result<()> {
        portions(listing.entry.bytes, ROUND).try_for_each(|range| {
            let own =
                self.held.contains_key(&listing.part).then(|| self.read(listing.part, listing.index, range.clone()));
            let bytes = team.first(agree(team, own.transpose())?).expect("its holder has read it");
            agree(team, targets.iter().try_for_each(|&(client, want)| clients[client].write(want, range.start, &bytes)))
        })
    }
}
