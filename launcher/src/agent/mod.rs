//! The agent: the parent of one rank's program. It never initialises MPI.
//!
//! It outlives the program until the launcher lets it go. The MPI launcher cannot see the program,
//! so it learns of a failure after the servers have had their time.

mod family;
mod file_server;
mod leftovers;
mod output;
mod relay;
mod stand_in;

use std::env;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fatnode_node::records::Record;
use fatnode_node::socket::Listener;
use nix::sys::signal::Signal;

use crate::link::{Assignment, Contact, Link, News, Order, Poller, Report, id};
use crate::plan::Variable;
use crate::program::{self, Program};
use crate::shim::Watchdog;
use crate::signals::{Caught, Signals};
use family::Family;

/// How long to wait for a local process that should answer at once.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long to wait for the output of what a program leaves running, such as a `tee`.
const LINGERING: Duration = Duration::from_millis(500);

pub fn run() -> Result<()> {
    let signals = Signals::catch()?;
    let contact = Contact::from_environment()?;
    let rank = env::var(&contact.rank_variable).ok().and_then(|rank| rank.parse().ok());
    let rank =
        rank.with_context(|| format!("the MPI launcher has not set {}; check --launcher", contact.rank_variable))?;
    stand_in::leave_behind(&signals)?;
    let relay = Link::new(relay::join(&contact)?);
    Agent { rank, relay, records: Listener::new()?, poller: Poller::new()?, family: None, watchdog: None }
        .serve(&signals)
}

struct Agent {
    rank: usize,
    relay: Link<Order, Report>,
    records: Listener,
    poller: Poller,
    /// Present until the shim shows itself, if it has to.
    watchdog: Option<Watchdog>,
    /// Dropping it kills what still runs.
    family: Option<Family>,
}

impl Agent {
    fn serve(mut self, signals: &Signals) -> Result<()> {
        let poller = &self.poller;
        poller.watch(signals).and(poller.watch(&self.relay)).and(poller.watch(&self.records))?;
        self.tell(News::Arrived);
        loop {
            let Some(source) = self.poller.wait(self.watchdog.as_ref().map(|watchdog| watchdog.due))? else {
                self.look_for_shim();
                continue;
            };
            if source == id(signals) {
                self.on_signal(signals.read()?)?;
            } else if source == id(&self.records) {
                self.pass_on_records()?;
            } else if source != id(&self.relay) {
                self.pass_on_output(source);
            } else {
                // Without a launcher nobody would report on the job, or end it.
                let Some(orders) = self.relay.receive() else { break };
                for order in orders {
                    match order {
                        Order::Start { inherited, programs, assignments } => {
                            assignments
                                .iter()
                                .try_for_each(|own| self.start(&inherited, &programs[&own.program], own))?;
                        }
                        Order::Signal(signal) => self.signal(signal.try_into()?),
                        Order::FinishFiles => {}
                        Order::Leave(_) => {
                            self.family.into_iter().for_each(Family::release);
                            return Ok(());
                        }
                        Order::LeaveQuietly => {
                            drop(self.family);
                            sign_off_from_hydra();
                            return Ok(());
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn tell(&self, news: News) {
        self.relay.send(&Report::Rank(self.rank, news));
    }

    fn start(&mut self, inherited: &[Variable], program: &Program, assignment: &Assignment) -> Result<()> {
        match Family::start(inherited, program, assignment, self.records.name()) {
            Ok(family) => {
                self.tell(News::Started(family.head.as_raw()));
                family.outputs.iter().try_for_each(|output| self.poller.watch(output))?;
                self.watchdog = program.shim.are_essential().then(Watchdog::new);
                self.family = Some(family);
            }
            Err(error) => {
                let status = error.downcast_ref().map_or(1, program::status_for);
                self.tell(News::CannotStart { status, reason: format!("{error:#}") });
            }
        }
        Ok(())
    }

    fn look_for_shim(&mut self) {
        let (Some(watchdog), Some(family)) = (&mut self.watchdog, &self.family) else { return };
        watchdog.check(family.members()).into_iter().for_each(|reason| self.tell(News::Unshimmed(reason)));
    }

    fn pass_on_output(&mut self, source: RawFd) {
        let Some(family) = &mut self.family else { return };
        let news = family.outputs.iter_mut().find(|output| id(output) == source).and_then(|output| output.read());
        family.outputs.retain(|output| !output.is_over);
        news.into_iter().for_each(|news| self.tell(news));
    }

    fn drain_output(&mut self) {
        let deadline = Instant::now() + LINGERING;
        for output in self.family.iter_mut().flat_map(|family| &mut family.outputs) {
            output.drain(deadline, |news| self.relay.send(&Report::Rank(self.rank, news)));
        }
    }

    fn signal(&mut self, signal: Signal) {
        // A program without the shim may have made another fail before the watchdog is due.
        if signal == Signal::SIGTERM {
            self.look_for_shim();
        }
        if let Some(family) = &mut self.family {
            family.signal(signal);
        }
    }

    fn on_signal(&mut self, caught: Caught) -> Result<()> {
        match caught {
            Caught::PassOn(signal) => self.signal(signal),
            Caught::Continued => self.tell(News::Continued),
            Caught::Stop(signal) => {
                // An `MPI_Abort` comes before the signal that it causes.
                self.pass_on_records()?;
                self.tell(News::Signalled(signal as i32));
                self.signal(Signal::SIGTERM);
            }
            Caught::ChildEnded => {
                let news = self.family.as_mut().map(Family::reap).unwrap_or_default();
                // The program's last words come before the news of its end.
                self.pass_on_records()?;
                if !news.is_empty() {
                    self.drain_output();
                }
                news.into_iter().for_each(|news| self.tell(news));
            }
        }
        Ok(())
    }

    fn pass_on_records(&mut self) -> Result<()> {
        while let Some(stream) = self.records.accept()? {
            stream.set_read_timeout(Some(PATIENCE))?;
            let mut line = String::new();
            // A program that is killed while it writes leaves half a line; the record is then missing.
            if let (Ok(_), Ok(record)) = (BufReader::new(stream).read_line(&mut line), serde_json::from_str(&line)) {
                self.watchdog.take_if(|_| record == Record::ShimStarting);
                self.tell(News::Record(record));
            }
        }
        Ok(())
    }
}

/// Says the goodbye that `MPI_Finalize` would have said. Without it, Hydra kills the other agents
/// and blames one of them on standard output.
fn sign_off_from_hydra() {
    let Some(descriptor) = env::var("PMI_FD").ok().and_then(|number| number.parse::<RawFd>().ok()) else { return };
    // SAFETY: Hydra opened the descriptor for this process, and nothing else here uses it.
    let mut hydra = unsafe { UnixStream::from_raw_fd(descriptor) };
    let said = hydra.set_read_timeout(Some(PATIENCE)).and_then(|()| hydra.write_all(b"cmd=finalize\n"));
    // Hydra answers and hangs up.
    let _ = said.and_then(|()| hydra.read_to_end(&mut Vec::new()));
}
