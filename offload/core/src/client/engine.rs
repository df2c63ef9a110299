//! Sends a client's calls, collects the replies, and does all its waiting.

use std::ptr::NonNull;
use std::time::Duration;

use fatnode_node::clock::Tick;
use fatnode_node::records::{ClientStats, Stalls};
use serde::Serialize;

use super::calls::{Calls, Hold};
use super::handler::Target;
use super::servers::{Local, Servers, Way};
use super::{Route, Segment, Wiring};
use crate::draft::{self, Draft};
use crate::pace::{self, HEARTBEAT, Pace};
use crate::server::Catalogue;
use crate::shm::ClientEnd;
use crate::wire::{self, CallHeader, Failure, ReplyHeader};
use crate::{Error, Result};

/// The longest sleep of a client whose MPI has to keep moving.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// A client that never waits still collects replies this often, which keeps its table small.
const CALLS_PER_COLLECTION: u64 = 256;
const REPLIES_PER_LOOK: usize = 16;

/// The counter that a stall goes to.
pub type Cause = fn(&mut Stalls) -> &mut Duration;

pub struct Engine {
    pub end: ClientEnd,
    pub servers: Servers,
    pub calls: Calls,
    pub stats: ClientStats,
    /// Time that servers have reported spending on this client's calls.
    pub busy_nanos: u64,
    catalogue: Catalogue,
    while_waiting: Option<Box<dyn FnMut()>>,
    after_collective: Option<Box<dyn FnMut()>>,
    outgoing: Draft,
    incoming: Vec<u8>,
    last_heartbeat: Tick,
    finished: bool,
}

impl Engine {
    pub fn new(wiring: Wiring, catalogue: Catalogue) -> Self {
        Self {
            end: wiring.end,
            servers: Servers::new(wiring.servers, wiring.home, wiring.links, wiring.uplink),
            calls: Calls::default(),
            stats: ClientStats::default(),
            busy_nanos: 0,
            catalogue,
            while_waiting: wiring.while_waiting,
            after_collective: wiring.after_collective,
            outgoing: Draft::new(),
            incoming: Vec::new(),
            last_heartbeat: Tick::now(),
            finished: false,
        }
    }

    #[inline]
    pub fn start<'now, 'call, A: Serialize>(
        &mut self,
        target: Target,
        arguments: &A,
        segments: impl ExactSizeIterator<Item = Segment<'now, 'call>>,
    ) -> Result<u32> {
        let (server, way) = self.admit(target)?;
        let extents = segments.len();
        let arguments_at = size_of::<CallHeader>() + extents * size_of::<wire::Extent>();
        self.outgoing.begin(arguments_at);
        self.outgoing.encode(arguments)?;
        if extents == 0 {
            return Ok(self.submit(target, server, way, &[], None));
        }
        draft::check_len(self.outgoing.len())?;
        self.handing_off(|engine| {
            let staged = engine.stage(way, segments)?;
            engine.outgoing[size_of::<CallHeader>()..arguments_at]
                .copy_from_slice(bytemuck::cast_slice(&staged.extents));
            Ok(engine.submit(target, server, way, &staged.memory, Some(staged.holds)))
        })
    }

    /// Checks that the call can be made, waits for its turn, and picks its server.
    #[inline]
    fn admit(&mut self, target: Target) -> Result<(usize, Way)> {
        if self.finished
            || target.registry != self.catalogue.registry
            || target.collective && target.route != Route::Home
        {
            return Err(self.misuse(target));
        }
        if self.stats.calls.is_multiple_of(CALLS_PER_COLLECTION) || target.route == Route::LeastBusy {
            self.catch_up();
        }
        if self.calls.is_full() {
            self.wait_until(|stalls| &mut stalls.queue_full, Duration::MAX, |engine| !engine.calls.is_full());
        }
        self.servers.choose(target.route)
    }

    #[cold]
    fn misuse(&self, target: Target) -> Error {
        Error::Usage(match target {
            _ if self.finished => "the client has finished".into(),
            _ if target.registry != self.catalogue.registry => "the handler was registered with another builder".into(),
            _ => format!("`{}` is collective, so it cannot take a route", self.catalogue.name(target.position as u16)),
        })
    }

    #[inline(always)]
    fn submit(
        &mut self,
        target: Target,
        server: usize,
        way: Way,
        segments: &[NonNull<[u8]>],
        holds: Option<Vec<Hold>>,
    ) -> u32 {
        let handler = target.position as u16;
        let id = self.calls.open(handler, server, self.outgoing.len(), holds);
        let header = CallHeader {
            id,
            handler,
            collective: target.collective.into(),
            in_stream: self.calls.are_several().into(),
            extents: segments.len() as u64,
        };
        self.outgoing.set_header(header);
        self.stats.calls += 1;
        match way {
            Way::Local(position) => self.servers.local[position].in_flight += 1,
            Way::Remote => *self.servers.remote_in_flight.entry(server).or_default() += 1,
        }
        self.send(server, way, segments);
        if target.collective
            && let Some(run_handler) = &mut self.after_collective
        {
            let start = Tick::now();
            run_handler();
            self.stats.stalls.wait += start.elapsed();
        }
        id
    }

    /// Returns once the message is out of this process's hands, where that takes no network.
    #[inline(always)]
    fn send(&mut self, server: usize, way: Way, segments: &[NonNull<[u8]>]) {
        match (way, &mut self.servers.uplink) {
            (Way::Local(position), _) if self.servers.local[position].lost => self.lose(position),
            (Way::Local(position), _) => {
                let channel = &mut self.servers.local[position].link.channel;
                channel.send(&self.outgoing);
                if channel.has_backlog() {
                    self.wait_until(
                        |stalls| &mut stalls.queue_full,
                        Duration::MAX,
                        |engine| {
                            let local = &engine.servers.local[position];
                            local.lost || !local.link.channel.has_backlog()
                        },
                    );
                }
            }
            // SAFETY: the call's slot holds the segments until its reply has come.
            (Way::Remote, Ok(uplink)) => unsafe { uplink.send(server, &self.outgoing, segments) },
            (Way::Remote, Err(_)) => unreachable!("`choose` refuses servers that are out of reach"),
        }
    }

    /// Takes in the replies that have come, and returns whether anything moved.
    #[inline]
    fn collect(&mut self) -> bool {
        let mut moved = false;
        for position in 0..self.servers.local.len() {
            if self.servers.local[position].link.channel.has_work() && !self.servers.local[position].lost {
                self.collect_local(position);
                moved = true;
            }
        }
        while !self.servers.remote_in_flight.is_empty()
            && let Ok(uplink) = &mut self.servers.uplink
            && let Some(reply) = uplink.receive()
        {
            let server = settle(&reply, &mut self.calls, &mut self.busy_nanos, &self.catalogue);
            self.servers.remote_call_ended(server);
            moved = true;
        }
        moved
    }

    #[inline]
    fn collect_local(&mut self, position: usize) {
        let Local { link, in_flight, .. } = &mut self.servers.local[position];
        link.channel.flush();
        // Not all at once, so that the caller's work on the first overlaps with the server's on the rest.
        for _ in 0..(*in_flight).clamp(1, REPLIES_PER_LOOK) {
            if !link.channel.receive(&mut self.incoming) {
                break;
            }
            settle(&self.incoming, &mut self.calls, &mut self.busy_nanos, &self.catalogue);
            *in_flight -= 1;
        }
    }

    /// Collects replies and notices dead servers, without waiting.
    pub fn catch_up(&mut self) {
        while self.collect() {}
        if self.last_heartbeat.elapsed() < HEARTBEAT {
            return;
        }
        self.last_heartbeat = Tick::now();
        for position in 0..self.servers.local.len() {
            if !self.servers.local[position].lost && self.servers.local[position].link.channel.peer_is_gone() {
                while self.collect() {}
                self.lose(position);
            }
        }
    }

    /// Fails all calls to a server that is gone.
    #[cold]
    fn lose(&mut self, position: usize) {
        let local = &mut self.servers.local[position];
        (local.lost, local.in_flight) = (true, 0);
        for id in self.calls.in_flight_to(local.link.index) {
            let handler = self.catalogue.name(self.calls.slot(id).handler).to_owned();
            self.calls.fail(id, Error::ServerLost { handler, server: local.link.rank });
        }
    }

    /// Returns whether `done` came true within `timeout`.
    #[inline(always)]
    pub fn wait_until(&mut self, cause: Cause, timeout: Duration, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        done(self) || self.stall_until(cause, timeout, done)
    }

    #[inline(never)]
    fn stall_until(&mut self, cause: Cause, timeout: Duration, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        let start = Tick::now();
        let mut pace = Pace::default();
        let in_time = loop {
            if self.collect() {
                if done(self) {
                    break true;
                }
                pace.restart();
            } else if self.calls.are_several() {
                (0..pace::STREAM_LEAD).for_each(|_| std::hint::spin_loop());
            }
            let left = if timeout == Duration::MAX { timeout } else { timeout.saturating_sub(start.elapsed()) };
            if let Some(waited) = if left.is_zero() { Some(left) } else { pace.pause() } {
                self.rest(waited, left);
                let in_time = done(self);
                if in_time || left.is_zero() {
                    break in_time;
                }
            }
        };
        *cause(&mut self.stats.stalls) += start.elapsed();
        in_time
    }

    /// Sleeps for a while, but no longer than `left`, and then catches up.
    fn rest(&mut self, waited: Duration, left: Duration) {
        let polls = self.while_waiting.is_some() || !self.servers.remote_in_flight.is_empty();
        let transfers = self.calls.with_segments > 0 && !self.servers.remote_in_flight.is_empty();
        let longest = if transfers { pace::BUSY_INTERVAL } else { POLL_INTERVAL };
        let nap = if polls { pace::nap(waited, longest) } else { HEARTBEAT }.min(left);
        if let Some(keep_moving) = &mut self.while_waiting {
            keep_moving();
        }
        if !nap.is_zero() {
            let local = &mut self.servers.local;
            local.iter_mut().for_each(|local| local.link.channel.make_sure_peer_knows());
            self.end.doorbell[0]
                .sleep(nap, || local.iter_mut().any(|local| !local.lost && local.link.channel.has_work()));
        }
        self.catch_up();
    }

    pub fn drain(&mut self, timeout: Duration) -> bool {
        self.wait_until(|stalls| &mut stalls.drain, timeout, |engine| !engine.calls.any_in_flight())
    }

    pub fn finish(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.finished, true) {
            return Ok(());
        }
        self.drain(Duration::MAX);
        let outcome = self.calls.overlooked();
        let (home, home_way) = self.servers.choose(Route::Home)?;
        let others = self.servers.local.iter().enumerate().filter(|(_, local)| local.link.index != home);
        let others: Vec<_> = others.map(|(position, local)| (local.link.index, Way::Local(position))).collect();
        let mut failure = outcome.as_ref().err().map(Error::to_string);
        for (server, way) in [(home, home_way)].into_iter().chain(others) {
            let header = CallHeader { id: 0, handler: wire::FINISH, collective: 0, in_stream: 0, extents: 0 };
            self.outgoing.begin(size_of::<CallHeader>());
            self.outgoing.set_header(header);
            self.outgoing.encode(&failure.take())?;
            self.send(server, way, &[]);
        }
        self.servers.local.clear();
        self.servers.uplink = Err("the client has finished");
        (self.while_waiting, self.after_collective) = (None, None);
        outcome
    }
}

/// Completes the call that `reply` answers, and returns its server.
///
/// Panics at a damaged reply: the server may still be using borrowed memory, so there is no safe way on.
#[inline(always)]
fn settle(reply: &[u8], calls: &mut Calls, busy_nanos: &mut u64, catalogue: &Catalogue) -> usize {
    let (header, body) = wire::split::<ReplyHeader>(reply).unwrap_or_else(|error| panic!("{error}"));
    let slot = calls.in_flight(header.id).unwrap_or_else(|| panic!("{}", Error::Damaged("it answers no call")));
    let server = slot.server;
    *busy_nanos += header.busy_nanos;
    if header.failed == 0 {
        calls.complete(header.id, body);
    } else {
        calls.fail(header.id, handler_error(catalogue.name(slot.handler), body));
    }
    server
}

#[cold]
fn handler_error(handler: &str, failure: &[u8]) -> Error {
    wire::Encoded(failure).decode().map_or_else(
        |error| error,
        |Failure { server, message }| Error::Handler { handler: handler.to_owned(), server, message },
    )
}
