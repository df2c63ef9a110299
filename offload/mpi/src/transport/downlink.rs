//! A server's side of the MPI transport. It takes bulk data in only as far as its memory allows.

use std::collections::{HashMap, VecDeque};
use std::ffi::c_int;
use std::time::Duration;

use fatnode_offload_core::network::{Arrival, Downlink};
use fatnode_offload_core::pool::{Lease, Pool};
use fatnode_offload_core::wire::CallMessage;
use fatnode_offload_core::{Error, Result};

use super::wire::{CALL, INPUT, Letter, REPLY, Trailer, Transfers, Wire, sweep};

const LAST_POLLS: usize = 50;

pub struct MpiDownlink {
    wire: Wire,
    memory: Memory,
    /// The clients that have calls on their way in, served in turn.
    turns: VecDeque<c_int>,
    inboxes: HashMap<c_int, Inbox>,
    /// Calls that the server has and has not answered, by ticket.
    delivered: HashMap<u64, Return>,
    tickets: u64,
    departures: VecDeque<Departure>,
    closed: bool,
}

/// One client's calls, in order: first those that have memory, then those that do not yet.
#[derive(Default)]
struct Inbox {
    admitted: VecDeque<Admitted>,
    announced: VecDeque<Letter>,
}

struct Admitted {
    client: usize,
    handler: u16,
    message: Vec<u8>,
    segments: Vec<Lease>,
    inputs: Transfers,
    /// `None` if there will be no reply.
    way_back: Option<Return>,
}

struct Return {
    peer: c_int,
    tag: c_int,
    output_lens: Vec<usize>,
    claim: Claim,
}

struct Departure {
    letter: Letter,
    transfers: Transfers,
    _outputs: Vec<Lease>,
    claim: Claim,
}

/// What a call has taken of the server's memory.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Nothing,
    Some,
    /// More than the budget had. Only one call at a time may.
    Overdraft,
}

struct Memory {
    pool: Pool,
    /// How many calls with memory each client has, if any.
    holders: HashMap<c_int, usize>,
    overdrawn: bool,
}

impl Memory {
    /// A client that holds nothing goes beyond the budget rather than wait for ever: one at a
    /// time, or all together for a collective call, which needs all their data at once.
    fn claim(&mut self, peer: c_int, call: &CallMessage) -> Result<Option<(Vec<Lease>, Claim)>> {
        let lens = || call.extents().map(|extent| extent.len as usize);
        let collective = call.header.is_collective();
        let (leases, claim) = match lens().map(|len| self.pool.try_lease(len)).collect::<Result<Option<Vec<_>>>>()? {
            // A collective call holds up its client's later ones, so those must not get the one overdraft.
            Some(leases) if leases.is_empty() && !collective => return Ok(Some((leases, Claim::Nothing))),
            Some(leases) => (leases, Claim::Some),
            None if self.holders.contains_key(&peer) || self.overdrawn && !collective => return Ok(None),
            None => {
                let leases = lens().map(|len| self.pool.overdraw(len)).collect::<Result<_>>()?;
                (leases, if collective { Claim::Some } else { Claim::Overdraft })
            }
        };
        *self.holders.entry(peer).or_default() += 1;
        self.overdrawn |= claim == Claim::Overdraft;
        Ok(Some((leases, claim)))
    }

    fn release(&mut self, peer: c_int, claim: Claim) {
        self.overdrawn &= claim != Claim::Overdraft;
        match self.holders.get_mut(&peer) {
            _ if claim == Claim::Nothing => {}
            Some(calls) if *calls > 1 => *calls -= 1,
            _ => drop(self.holders.remove(&peer)),
        }
    }
}

/// A letter's message, its client's rank and the tag for its outputs.
fn open(letter: &[u8]) -> Result<(CallMessage<'_>, usize, c_int)> {
    let (message, trailer) =
        letter.split_at(letter.len().checked_sub(size_of::<Trailer>()).ok_or(Error::Damaged("it is too short"))?);
    let [client, tag] = bytemuck::pod_read_unaligned::<Trailer>(trailer);
    Ok((CallMessage::parse(message)?, client as usize, tag))
}

impl Inbox {
    /// Starts receiving the inputs of as many calls as there is memory for.
    fn admit(&mut self, peer: c_int, wire: &Wire, memory: &mut Memory) -> Result<()> {
        while let Some(letter) = self.announced.front_mut().and_then(Letter::contents) {
            let (call, client, tag) = open(letter)?;
            let Some((mut segments, claim)) = memory.claim(peer, &call)? else { break };
            let mut inputs = Transfers::default();
            for (extent, segment) in call.extents().zip(&mut segments) {
                if extent.to_server() {
                    // SAFETY: the segment is kept, unused, beside its transfers until they are done.
                    unsafe { wire.receive(peer, INPUT, segment.as_raw(), &mut inputs) };
                } else {
                    segment.fill(0);
                }
            }
            let output_lens =
                call.extents().filter(|extent| extent.to_client()).map(|extent| extent.len as usize).collect();
            let way_back = call.header.has_reply().then_some(Return { peer, tag, output_lens, claim });
            let (handler, mut message) = (call.header.handler, std::mem::take(letter));
            message.truncate(message.len() - size_of::<Trailer>());
            self.admitted.push_back(Admitted { client, handler, message, segments, inputs, way_back });
            self.announced.pop_front();
        }
        Ok(())
    }

    fn next_whole(&mut self) -> Option<Admitted> {
        self.admitted.front_mut()?.inputs.are_done().then(|| self.admitted.pop_front())?
    }
}

impl MpiDownlink {
    pub fn new(wire: Wire, pool: Pool) -> Self {
        Self {
            wire,
            memory: Memory { pool, holders: HashMap::new(), overdrawn: false },
            turns: VecDeque::new(),
            inboxes: HashMap::new(),
            delivered: HashMap::new(),
            tickets: 0,
            departures: VecDeque::new(),
            closed: false,
        }
    }

    fn take_letters(&mut self) {
        while let Some(letter) = self.wire.next_letter(CALL) {
            let inbox = self.inboxes.entry(letter.peer).or_insert_with(|| {
                self.turns.push_back(letter.peer);
                Inbox::default()
            });
            inbox.announced.push_back(letter);
        }
    }

    fn see_departures_off(&mut self) {
        sweep(&mut self.departures, |departure| {
            let gone = departure.letter.contents().is_some() && departure.transfers.are_done();
            if gone {
                self.memory.release(departure.letter.peer, departure.claim);
            }
            gone
        });
    }
}

impl Downlink for MpiDownlink {
    fn receive(&mut self) -> Result<Option<Arrival>> {
        self.see_departures_off();
        if !self.closed {
            self.take_letters();
        }
        for _ in 0..self.turns.len() {
            let peer = self.turns.pop_front().expect("counted");
            let inbox = self.inboxes.get_mut(&peer).expect("each turn has an inbox");
            inbox.admit(peer, &self.wire, &mut self.memory)?;
            let whole = inbox.next_whole();
            if inbox.admitted.is_empty() && inbox.announced.is_empty() {
                self.inboxes.remove(&peer);
            } else {
                self.turns.push_back(peer);
            }
            if let Some(Admitted { client, message, segments, way_back, .. }) = whole {
                self.tickets += 1;
                self.delivered.extend(way_back.map(|way_back| (self.tickets, way_back)));
                return Ok(Some(Arrival { client, ticket: self.tickets, message, segments }));
            }
        }
        Ok(None)
    }

    fn reply(&mut self, ticket: u64, message: Vec<u8>, outputs: Vec<Lease>) {
        let Return { peer, tag, output_lens, claim } =
            self.delivered.remove(&ticket).expect("each call is answered once");
        let mut transfers = Transfers::default();
        for (position, len) in output_lens.into_iter().enumerate() {
            match outputs.get(position) {
                // SAFETY: the departure keeps the output, unused, until its transfers are done.
                Some(output) => unsafe { self.wire.send(peer, tag, output.as_raw(), &mut transfers) },
                None => self.wire.send_nothing_for(peer, tag, len, &mut transfers),
            }
        }
        self.departures.push_back(Departure {
            letter: self.wire.post(peer, REPLY, message),
            transfers,
            _outputs: outputs,
            claim,
        });
        self.see_departures_off();
    }

    fn is_transferring(&self) -> bool {
        !self.inboxes.is_empty() || !self.departures.is_empty()
    }

    fn close(&mut self) {
        // Letters that are already on their way take MPI a few polls to find.
        for _ in 0..LAST_POLLS {
            self.take_letters();
            std::thread::sleep(Duration::from_micros(200));
        }
        self.closed = true;
    }

    fn undelivered(&mut self) -> Vec<(usize, u16)> {
        let mut calls = Vec::new();
        for inbox in self.inboxes.values_mut() {
            calls.extend(
                inbox.admitted.iter().filter(|call| call.way_back.is_some()).map(|call| (call.client, call.handler)),
            );
            let announced = inbox.announced.iter_mut().filter_map(|letter| open(letter.contents()?).ok());
            calls.extend(
                announced
                    .filter(|(call, ..)| call.header.has_reply())
                    .map(|(call, client, _)| (client, call.header.handler)),
            );
        }
        calls
    }
}
