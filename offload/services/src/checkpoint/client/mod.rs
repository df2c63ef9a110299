//! The program's side. Whatever fails on one rank, it still makes the collective call, so that all
//! ranks hear of it and none waits in vain.

mod ballot;
mod region;
mod restoring;
mod schedule;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use fatnode_offload_core::client::{Caller, Request};
use fatnode_offload_core::{Error, Result};
use fatnode_offload_mpi::{Client, Comm};
use mpi::traits::*;

pub use region::{Region, Saved, SavedRegion};
pub use schedule::listen_for_signal;

use super::format::Kind;
use super::server::{Commit, Put, Receipt, Regions};
use super::{Options, Service};
use crate::data::{Copies, Data, Parcel};
use crate::durable::cannot;
use crate::earlier;
use crate::team::Team;
use region::Contents;
use schedule::Schedule;

/// How many checkpoints the servers may be behind. One more waits for the oldest.
const BACKLOG: usize = 2;
/// Smaller regions are copied together.
const SMALL: usize = 1 << 20;

/// An open checkpoint directory. All ranks call its methods in the same order, except `add`,
/// `reclaim`, `reclaim_all` and `wait`. Dropping it lets saves go on; the client's `finish` waits for them.
pub struct Checkpoints {
    caller: Caller,
    service: Service,
    comm: Comm,
    rank: usize,
    was_used: bool,
    parcel: Parcel<'static>,
    /// The calls that use the program's memory, with the regions that they have.
    lent: Vec<(Vec<String>, Request<()>)>,
    /// Why the checkpoint that is being added to cannot be saved.
    spoiled: Option<Error>,
    saving: VecDeque<(Instant, Request<Receipt>)>,
    /// Saves that have failed, until the program is told. If it never is, they fail the job.
    failed: Vec<Request<Receipt>>,
    schedule: Schedule,
}

impl Service {
    /// Opens a directory, or creates it. All clients call this. It fails if another job is using the directory.
    pub fn open(&self, client: &Client, options: &Options) -> Result<Checkpoints> {
        let (comm, caller) = (client.comm(), Caller::clone(client));
        let settled =
            options.as_launched().and_then(|options| Ok((Schedule::limits(&options, self.registered)?, options)));
        let settled = Team::new(&comm).agree(settled.map_err(Into::into));
        let (limits, options) = settled.map_err(|error| Error::Usage(error.to_string()))?;
        let rank = comm.rank() as usize;
        Ok(Checkpoints {
            was_used: caller.start(&self.open, &(rank, options), ())?.wait()?,
            schedule: Schedule::new(&comm, limits),
            caller,
            service: *self,
            comm,
            rank,
            parcel: Parcel::default(),
            lent: Vec::new(),
            spoiled: None,
            saving: VecDeque::new(),
            failed: Vec::new(),
        })
    }
}

impl Checkpoints {
    /// Whether an earlier job has opened the directory, even if it saved nothing.
    pub fn was_used(&self) -> bool {
        self.was_used
    }

    /// Hands over some regions of the checkpoint that [`save`](Self::save) will complete.
    pub fn add<'a>(&mut self, step: u64, regions: impl IntoIterator<Item = Region<'a>>) -> Result<()> {
        let start = Instant::now();
        let added = self.put(step, regions.into_iter());
        self.schedule.stalled(start);
        added.inspect_err(|error| {
            self.parcel = Parcel::default();
            self.spoiled.get_or_insert_with(|| error.clone());
        })
    }

    fn put<'a>(&mut self, step: u64, regions: impl Iterator<Item = Region<'a>>) -> Result<()> {
        let mut put = Put { step, rank: self.rank, regions: Regions::default() };
        let (mut lent, mut small) = (Vec::new(), Copies::default());
        for Region { description, contents } in regions {
            let is_stored = description.kind != Kind::Replicated || self.rank == 0;
            let data = match contents {
                Contents::Data(data) => {
                    lent.extend(data.is_borrowed().then(|| description.name.clone()));
                    data
                }
                Contents::Mutable(bytes) => Data::copy(bytes),
                Contents::File(_) if !is_stored => Data::copy::<u8>(&[]),
                Contents::File(path) => Data::borrow_arc(Arc::new(std::fs::read(path).map_err(cannot("read", path))?)),
            };
            description.check(data.bytes()).map_err(Error::Usage)?;
            let place = match data.to_be_copied() {
                _ if !is_stored => None,
                Some(bytes) if bytes.len() < SMALL => Some(self.parcel.add_later(&mut small, bytes)),
                _ => Some(self.parcel.add(&self.caller, data)?),
            };
            put.regions.push(&description, place);
        }
        self.parcel.add_copies(&self.caller, small)?;
        if !put.regions.is_empty() {
            let request = self.caller.start(&self.service.put, &put, self.parcel.take(&self.caller)?)?;
            self.lent.retain(|(_, request)| !request.test());
            self.lent.extend((!lent.is_empty()).then_some((lent, request)));
        }
        Ok(())
    }

    /// Saves these regions and those that have been [added](Self::add), as the state after `step`.
    /// It returns once they are handed over, and also reports an earlier save that has failed since.
    pub fn save<'a>(&mut self, step: u64, regions: impl IntoIterator<Item = Region<'a>>) -> Result<()> {
        let start = Instant::now();
        self.collect(BACKLOG - 1);
        self.schedule.stalled(start);
        // An error is in `spoiled` too.
        let _ = self.add(step, regions);
        let handed = Instant::now();
        let own = self.spoiled.take().or(earlier::hand_over(&self.caller).err());
        let commit = Commit { step, failure: own.as_ref().map(Error::to_string) };
        self.saving.push_back((start, self.caller.start(&self.service.commit, &commit, ())?));
        self.schedule.stalled(handed);
        self.schedule.saved();
        own.map_or_else(|| self.tell_failure(), Err)
    }

    /// Takes in the saves that have ended, and waits until no more than `left` have not.
    fn collect(&mut self, left: usize) {
        while self.saving.front().is_some_and(|(_, request)| self.saving.len() > left || request.test()) {
            let (_, request) = self.saving.pop_front().expect("just seen");
            if request.will_fail() {
                self.failed.push(request);
            } else if let Ok(receipt) = request.wait() {
                self.schedule.flushed(receipt.flush);
            }
        }
    }

    fn tell_failure(&mut self) -> Result<()> {
        self.failed.drain(..).map(|request| request.wait().map(drop)).fold(Ok(()), Result::and)
    }

    /// Waits until the program may change or free the borrowed region `name`.
    pub fn reclaim(&mut self, name: &str) -> Result<()> {
        self.reclaim_where(|names| names.iter().any(|lent| lent == name))
    }

    /// The same for all borrowed regions.
    pub fn reclaim_all(&mut self) -> Result<()> {
        self.reclaim_where(|_| true)
    }

    fn reclaim_where(&mut self, is_wanted: impl Fn(&[String]) -> bool) -> Result<()> {
        let start = Instant::now();
        let requests = self.lent.extract_if(.., |(names, _)| is_wanted(names)).map(|(_, request)| request);
        let reclaimed = fatnode_offload_core::client::wait_all(requests);
        self.schedule.stalled_after_save(start);
        reclaimed.map(drop)
    }

    /// Waits until all saves count: they are durable at their level, with their redundancy.
    pub fn wait(&mut self) -> Result<()> {
        self.collect(0);
        self.tell_failure()
    }

    /// Like [`wait`](Self::wait), and until the newest is in the shared directory.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_and(false)
    }

    /// Like [`flush`](Self::flush), and leaves the directory to others. Otherwise the servers do so when they end.
    pub fn close(mut self) -> Result<()> {
        self.flush_and(true)
    }

    fn flush_and(&mut self, close: bool) -> Result<()> {
        let flushed = self.caller.start(&self.service.flush, &close, ())?.wait();
        self.wait().and(flushed.map(|time| self.schedule.flushed(time)))
    }

    /// Whether it is time for a checkpoint. All ranks get the same answer, and it stays true until they save.
    #[inline]
    pub fn due(&mut self) -> bool {
        self.tick();
        self.schedule.is_due()
    }

    /// Whether the program should save and end now, after SIGUSR1 or because its time is running
    /// out. All ranks get the same answer. `fatnode run` then exits with status 75.
    #[inline]
    pub fn should_stop(&mut self) -> bool {
        self.tick();
        self.schedule.should_stop()
    }

    #[inline]
    fn tick(&mut self) {
        if self.schedule.tick() {
            self.confer();
        }
    }

    #[cold]
    fn confer(&mut self) {
        let (oldest, before) = (self.saving.front().map(|(start, _)| start.elapsed()), self.saving.len());
        self.collect(BACKLOG);
        self.schedule.confer(oldest, self.saving.len() < before);
    }
}
