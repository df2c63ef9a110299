//! The serving side: one loop that runs handlers, one at a time.

mod call;
mod collective;
mod dispatch;
mod intake;
mod interrupt;
mod pending;
mod registry;
mod stopping;
mod stopwatch;
mod thread;
mod vote;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use fatnode_node::clock::{self, Tick};
use fatnode_node::records::{self, Record, ServerStats};

pub use call::Call;
pub use pending::Pending;
pub use registry::{Catalogue, Registry};
pub use thread::ServerThread;

use crate::draft::Draft;
pub use crate::draft::Reply;
use crate::network::{Council, Downlink};
use crate::pace::{self, BUSY_INTERVAL, HEARTBEAT, Pace};
use crate::pool::Pool;
use crate::shm::doorbell::Doorbell;
use crate::shm::mapping::Shared;
use crate::shm::{ServerEnd, ServerLink};
use crate::{Error, Result};
use collective::Round;
use pending::{Answer, Outbox};
use registry::guarded;
use stopping::Stopping;
use stopwatch::Stopwatch;
use watch::Watch;

/// The longest sleep while something may come over the network. It costs well under 1% of a core.
const LISTEN_INTERVAL: Duration = Duration::from_millis(10);
/// A look at the network can take longer than a whole call from this node, so most turns skip it.
const TURNS_PER_NETWORK_POLL: u32 = 64;

/// How a server is connected.
pub struct Wiring {
    /// Its number, rank and doorbell.
    pub end: ServerEnd,
    /// Its links to the clients that share its memory.
    pub links: Vec<ServerLink>,
    /// Its way to all others, if there are any.
    pub downlink: Option<Box<dyn Downlink>>,
    /// Its way to agree with the other servers.
    pub council: Box<dyn Council>,
    /// How many clients have it as their home, wherever they are.
    pub home_clients: usize,
    /// Memory for data that it fetches from clients.
    pub staging: Pool,
}

/// Where a call came from, and where its reply goes.
#[derive(Clone, Copy)]
struct Ticket {
    origin: Origin,
    id: u32,
    handler: u16,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The link at this position.
    Link(usize),
    /// The downlink's ticket.
    Network(u64),
}

/// A call that has been accepted and has not started.
struct Received {
    ticket: Ticket,
    call: Call,
    collective: bool,
    arguments: Vec<u8>,
}

/// Why a server's loop returns before its end.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    End,
    /// The calling thread must not talk to other servers.
    CouncilIsNeeded,
    /// The calling thread has come to run one collective call.
    RoundIsOver,
}

/// A server, ready to run.
pub struct Server {
    index: usize,
    rank: usize,
    doorbell: Arc<Shared<Doorbell>>,
    /// A link is dropped when its client has finished.
    links: Vec<Option<ServerLink>>,
    downlink: Option<Box<dyn Downlink>>,
    council: Box<dyn Council>,
    staging: Pool,
    registry: Registry,
    catalogue: Catalogue,
    home_clients: usize,
    finished_clients: usize,
    /// By client: calls that wait behind a collective one, which is first. Never empty.
    queues: BTreeMap<usize, VecDeque<Received>>,
    /// By client and handler: how many calls handlers have taken over and not answered.
    taken_over: BTreeMap<(usize, u16), usize>,
    unanswered: u64,
    outbox: Arc<Outbox>,
    answers: Receiver<Answer>,
    round: Round,
    stopping: Option<Stopping>,
    failure: Option<String>,
    watch: Watch,
    incoming: Vec<u8>,
    outgoing: Draft,
    calls: u64,
    stopwatch: Stopwatch,
    born: Instant,
}

impl Server {
    /// A server for the handlers in `registry`.
    pub fn new(wiring: Wiring, registry: Registry) -> Result<Self> {
        clock::calibrate();
        let catalogue = registry.catalogue();
        let (outbox, answers) = Outbox::new(wiring.end.doorbell.clone());
        Ok(Self {
            watch: Watch::new(catalogue.clone(), wiring.end.doorbell.clone(), wiring.end.load)
                .map_err(Error::system("start a thread"))?,
            index: wiring.end.index,
            rank: wiring.end.rank,
            doorbell: wiring.end.doorbell,
            links: wiring.links.into_iter().map(Some).collect(),
            downlink: wiring.downlink,
            council: wiring.council,
            staging: wiring.staging,
            registry,
            catalogue,
            home_clients: wiring.home_clients,
            finished_clients: 0,
            queues: BTreeMap::new(),
            taken_over: BTreeMap::new(),
            unanswered: 0,
            outbox,
            answers,
            round: Round::Open,
            stopping: None,
            failure: None,
            incoming: Vec::new(),
            outgoing: Draft::new(),
            calls: 0,
            stopwatch: Stopwatch::new(),
            born: Instant::now(),
        })
    }

    /// Serves until every client of every server has finished, or until it has to stop.
    pub fn run(mut self) -> Ending {
        let _alive = interrupt::Guard::new();
        self.serve(Until::End);
        self.conclude()
    }

    fn serve(&mut self, until: Until) {
        let _serving = interrupt::Serving::begin();
        let mut pace = Pace::default();
        let mut heartbeat = Tick::now();
        let mut network_in = 0u32;
        while !matches!(self.round, Round::Over) {
            if interrupt::is_requested() && self.stopping.is_none() {
                self.stop(None);
            }
            let mut moved = self.take_from_links() | self.send_answers();
            network_in = network_in.saturating_sub(1);
            if network_in == 0 && self.downlink.is_some() {
                let arrived = self.take_from_network();
                network_in = if arrived || self.links.is_empty() { 0 } else { TURNS_PER_NETWORK_POLL };
                moved |= arrived;
            }
            let hooks_are_busy = self.run_poll_hooks();
            if self.stopping.is_some() {
                moved |= self.run_queued();
            }
            if self.round_is_due() {
                if until == Until::CouncilIsNeeded && (self.stopping.is_none() || !self.queues.is_empty()) {
                    return;
                }
                moved |= self.advance_round(until);
                if until == Until::RoundIsOver && moved && matches!(self.round, Round::Open) {
                    return;
                }
            }
            let now = if moved {
                pace.restart();
                self.stopwatch.last_reading()
            } else if let Some(waited) = pace.pause() {
                self.give_up_if_stuck(if hooks_are_busy { Duration::ZERO } else { waited });
                self.sleep(waited, hooks_are_busy);
                network_in = 0;
                Tick::now()
            } else {
                continue;
            };
            if now.nanos_since(heartbeat) >= HEARTBEAT.as_nanos() as u64 {
                heartbeat = now;
                self.look_for_lost_clients();
            }
        }
    }

    fn run_poll_hooks(&mut self) -> bool {
        let mut busy = false;
        for position in 0..self.registry.poll_hooks.len() {
            match guarded(&mut self.registry.poll_hooks[position]) {
                Ok(more) => busy |= more,
                Err(error) => {
                    drop(self.registry.poll_hooks.remove(position));
                    self.stop(Some(format!("a poll hook failed: {error}")));
                    break;
                }
            }
        }
        busy
    }

    fn sleep(&mut self, waited: Duration, hooks_are_busy: bool) {
        let nap = match &self.downlink {
            _ if matches!(self.round, Round::Over) => return,
            _ if hooks_are_busy => pace::nap(waited, BUSY_INTERVAL),
            Some(downlink) if downlink.is_transferring() => pace::nap(waited, BUSY_INTERVAL),
            None if matches!(self.round, Round::Open) => HEARTBEAT,
            _ => pace::nap(waited, LISTEN_INTERVAL),
        };
        self.links.iter_mut().flatten().for_each(|link| link.channel.make_sure_peer_knows());
        let listening = self.stopping.is_none();
        self.doorbell[0].sleep(nap, || {
            let called = self.links.iter_mut().flatten().any(|link| link.channel.has_work());
            !self.answers.is_empty() || listening && (called || interrupt::is_requested())
        });
    }

    fn conclude(mut self) -> Ending {
        self.run_finish_hooks(false);
        let in_order = self.stopping.is_none();
        if !in_order {
            self.report_leftovers();
        }
        let busy = Duration::from_nanos(self.stopwatch.total_nanos);
        Record::Server(ServerStats { calls: self.calls, busy, lifetime: self.born.elapsed() }).send();
        let failure = self.failure.take().map(|message| Error::Server { server: self.rank, message });
        if in_order {
            return Ending::InOrder(failure.map_or(Ok(()), Err));
        }
        failure.inspect(|error| records::report_failure(&error.to_string()));
        // Transfers may be under way, into memory that must outlast them.
        std::mem::forget(self);
        Ending::Stopped
    }

    fn run_finish_hooks(&mut self, together: bool) {
        let _serving = interrupt::Serving::begin();
        for hook in std::mem::take(&mut self.registry.finish_hooks) {
            if let Err(error) = guarded(|| hook(together)) {
                self.failure.get_or_insert(format!("a finish hook failed: {error}"));
            }
        }
    }
}

/// How a server ended.
#[must_use]
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// All clients finished. An error means that the job must fail all the same.
    InOrder(Result<()>),
    /// It stopped early and has said why. Others may be waiting for it, so the job must be ended.
    Stopped,
}
