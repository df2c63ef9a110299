//! A client's side of the MPI transport.

use std::collections::{HashMap, VecDeque};
use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fatnode_offload_core::network::Uplink;
use fatnode_offload_core::wire::{self, CallMessage, ReplyHeader};
use fatnode_progress_engine::{Size, Source, Table, Traffic};

use super::wire::{CALL, INPUT, Letter, REPLY, Trailer, Transfers, Wire, sweep};

pub struct MpiUplink {
    rank: c_int,
    flights: Arc<Mutex<Flights>>,
    /// Whether MPI allows a thread that moves data while the client computes, and the shim has none.
    may_use_thread: bool,
    /// Started by the first call that needs it.
    progress: Option<Source>,
}

/// The bulk data of one call.
struct Flight {
    tag: c_int,
    transfers: Transfers,
}

struct Flights {
    wire: Wire,
    by_call: HashMap<u32, Flight>,
    /// Calls whose transfers may be unfinished.
    moving: VecDeque<u32>,
    posted: VecDeque<Letter>,
    /// Replies that have been announced, and wait for their own end or that of their call's transfers.
    landing: VecDeque<Letter>,
    landed: VecDeque<Vec<u8>>,
    /// There are never more tags than calls in flight, which keeps them below any MPI's limit.
    free_tags: Vec<c_int>,
}

impl MpiUplink {
    pub fn new(wire: Wire, rank: usize, may_use_thread: bool) -> Self {
        let flights = Flights {
            wire,
            by_call: HashMap::new(),
            moving: VecDeque::new(),
            posted: VecDeque::new(),
            landing: VecDeque::new(),
            landed: VecDeque::new(),
            free_tags: Vec::new(),
        };
        let may_use_thread = may_use_thread && Table::stats_of_shim().is_none();
        Self { rank: rank as c_int, flights: Arc::new(Mutex::new(flights)), may_use_thread, progress: None }
    }

    fn flights(&self) -> MutexGuard<'_, Flights> {
        self.flights.lock().expect("no panic under this lock")
    }

    fn continue_in_background(&mut self) {
        if self.may_use_thread && self.progress.is_none() {
            let flights = self.flights.clone();
            // While the lock is taken, the client is in MPI itself.
            let poll = move || flights.try_lock().map_or(Traffic::Attended, |mut flights| flights.advance());
            self.progress = Some(Source::attach(poll).unwrap_or_else(|error| {
                crate::job::fail(&format!("cannot move data to another node in the background: {error}"))
            }));
        }
        self.progress.iter().for_each(|source| source.alarm().ring(Size::Large));
    }
}

impl Flights {
    fn advance(&mut self) -> Traffic {
        sweep(&mut self.posted, |letter| letter.contents().is_some());
        sweep(&mut self.moving, |call| self.by_call.get_mut(call).is_none_or(|flight| flight.transfers.are_done()));
        if self.posted.is_empty() && self.moving.is_empty() { Traffic::None } else { Traffic::Outstanding }
    }

    fn land(&mut self) {
        self.landing.extend(std::iter::from_fn(|| self.wire.next_letter(REPLY)));
        self.landing.retain_mut(|letter| {
            let Some(reply) = letter.contents() else { return true };
            let call = wire::split::<ReplyHeader>(reply).expect("servers send whole replies").0.id;
            if self.by_call.get_mut(&call).is_some_and(|flight| !flight.transfers.are_done()) {
                return true;
            }
            self.free_tags.extend(self.by_call.remove(&call).map(|flight| flight.tag));
            self.landed.push_back(std::mem::take(reply));
            false
        });
    }
}

impl Uplink for MpiUplink {
    unsafe fn send(&mut self, server: usize, message: &[u8], segments: &[NonNull<[u8]>]) {
        let (mut guard, server) = (self.flights(), server as c_int);
        let flights = &mut *guard;
        let call = CallMessage::parse(message).expect("the client has just built it");
        let fresh_tag = INPUT + 1 + flights.by_call.len() as c_int;
        let tag = if segments.is_empty() { INPUT } else { flights.free_tags.pop().unwrap_or(fresh_tag) };
        let letter = [message, bytemuck::bytes_of::<Trailer>(&[self.rank, tag])].concat();
        flights.posted.push_back(flights.wire.post(server, CALL, letter));
        if !segments.is_empty() {
            let mut transfers = Transfers::default();
            for (extent, &data) in call.extents().zip(segments) {
                // SAFETY: the caller's promise. A segment that goes both ways is not written before
                // the server has received all of it.
                unsafe {
                    if extent.to_server() {
                        flights.wire.send(server, INPUT, data, &mut transfers);
                    }
                    if extent.to_client() {
                        flights.wire.receive(server, tag, data, &mut transfers);
                    }
                }
            }
            flights.by_call.insert(call.header.id, Flight { tag, transfers });
            flights.moving.push_back(call.header.id);
        }
        let traffic = flights.advance();
        drop(guard);
        if traffic == Traffic::Outstanding {
            self.continue_in_background();
        }
    }

    fn receive(&mut self) -> Option<Vec<u8>> {
        let mut flights = self.flights();
        if flights.landed.is_empty() {
            flights.land();
        }
        flights.landed.pop_front()
    }
}

impl Drop for MpiUplink {
    /// The client has drained, so only its last letters can still be on their way.
    fn drop(&mut self) {
        self.progress = None;
        while self.flights().advance() == Traffic::Outstanding {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}
