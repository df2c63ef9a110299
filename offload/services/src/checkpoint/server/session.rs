//! What a server knows of an open directory, and how it comes to know it.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::Duration;

use fatnode_node::checkpoint::{Event, Redundancy};
use fatnode_node::time::since_1970;
use fatnode_offload_core::Error;

use super::flusher::{Flusher, Job};
use super::notices::{note_refusal, say, tell};
use super::restoring::Begun;
use super::saving::{Chain, Draft};
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::{Id, Run, Set, digest};
use crate::checkpoint::lock::Lock;
use crate::checkpoint::restore::{Node, Places, Restorable};
use crate::checkpoint::store::{Store, create_directory};
use crate::checkpoint::{Options, parity};
use crate::durable::cannot;
use crate::team::Team;

pub struct Session {
    pub options: Options,
    pub server: usize,
    pub places: Places,
    /// The ranks of this server's clients, in the order of their calls.
    pub clients: Vec<usize>,
    /// Those of every server.
    pub ranks: Vec<Vec<Range<usize>>>,
    pub sets: Vec<Set>,
    pub run: Run,
    pub was_used: bool,
    /// What is wrong with the run file, if it had to be pieced together.
    pub notes: Vec<String>,
    /// Whether the run file says that this job has checkpoints.
    pub is_recorded: bool,
    /// Whether there are none that the program has not been told of.
    pub may_save: bool,
    /// For the next checkpoint.
    pub serial: u64,
    pub number: u64,
    pub draft: Option<Draft>,
    pub chain: Chain,
    /// The checkpoints that count on the nodes, oldest first.
    pub local_ids: Vec<Id>,
    /// What the program has been told the sizes of.
    pub inspected: Option<Restorable>,
    pub begun: Option<Begun>,
    /// The newest checkpoint, unless it was written to the shared directory.
    pub newest: Option<Job>,
    pub flusher: Flusher,
    /// Server 0 has it. It goes last, after the flusher's thread.
    pub lock: Option<Lock>,
}

impl Session {
    pub fn open(team: Team, clients: Vec<(usize, Options)>) -> Result<Self> {
        Self::try_open(team, clients).inspect_err(note_refusal(team))
    }

    fn try_open(team: Team, clients: Vec<(usize, Options)>) -> Result<Self> {
        let own = clients.first().map(|(_, options)| options.clone());
        let first = team.first(own.clone()).expect("some server has a client");
        let differs = clients.iter().find(|(_, options)| options.common() != first.common());
        let complaint =
            |(rank, _): &(_, _)| Fault::Fatal(format!("rank {rank} has other checkpoint options than rank 0"));
        agree(team, differs.map(complaint).map_or(Ok(()), Err))?;
        let options = agree(team, own.unwrap_or(first).as_launched().map_err(Fault::from))?;

        let host = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let labels = team.gather(digest(&options.failure_domain.clone().unwrap_or_else(host)));

        let mut lock = None;
        let (root, run, was_used, notes) = team.once(|| {
            create_directory(&options.directory, 0o777)?;
            let shared = Store::existing(&options.directory)?;
            let was_used = shared.is_used()?;
            if !was_used {
                // Later, a job that has lost nodes is better off going on.
                suffice(&labels, options.redundancy)?;
                // This comes before the lock's file, so that the lock alone means that it is lost.
                shared.write_run(&Run { id: RandomState::new().hash_one(0), ..Run::default() })?;
            }
            lock = Some(Lock::take(&shared.root)?);
            let mut notes = Vec::new();
            Ok((shared.root.clone(), shared.read_run(&mut notes)?, was_used, notes))
        })?;
        let shared = Store::shared(root);
        let local = options.local_dir.as_ref().map(|directory| Store::local(directory, &shared, run.id));
        let node = local.map(|store| meet(team, store)).transpose()?;
        let sets = node.as_ref().map_or(Vec::new(), |node| form_sets(team, node, &labels, options.redundancy));
        if node.is_some() {
            tell(team, Event::Local(shared.root.clone().into()));
        }

        let places = Places { shared, node, is_writable: true };
        let seen = agree(team, places.listed(team))?.into_iter().map(|(id, _)| id).chain(run.whole.iter().copied());
        let unused = seen.map(|id| id.serial + 1).chain(run.void.iter().map(|serials| serials.end));
        // The clock keeps clear of what only an absent node remembers.
        let [serial] = team.max([unused.fold(since_1970().as_millis() as u64, u64::max)]);
        let clients: Vec<_> = clients.into_iter().map(|(rank, _)| rank).collect();
        let ranges = clients.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
        let flusher = Flusher::start(places.shared.clone(), lock.as_ref().map(|lock| lock.tenure.clone()))
            .map_err(Error::system("start a thread"));
        Ok(Self {
            server: team.rank(),
            ranks: team.gather(ranges.collect()),
            flusher: agree(team, flusher.map_err(Fault::from))?,
            may_save: !run.has_committed && options.restore_from.is_none() && places.survey(team, &run)?.is_empty(),
            is_recorded: false,
            number: 1,
            draft: None,
            chain: Chain::default(),
            local_ids: Vec::new(),
            inspected: None,
            begun: None,
            newest: None,
            options,
            places,
            clients,
            sets,
            run,
            was_used,
            notes,
            serial,
            lock,
        })
    }

    /// Notes for good that there are checkpoints, so that losing them all cannot look like a first run.
    pub fn record(&mut self, team: Team) -> Result<()> {
        if !self.is_recorded {
            self.run.has_committed = true;
            self.run.local_dir = self.options.local_dir.clone();
            self.flusher.adopt(self.run.clone());
            team.once(|| Ok(self.places.shared.write_run(&self.run)?))?;
            self.is_recorded = true;
        }
        Ok(())
    }

    /// Waits until the newest checkpoint is in the shared directory.
    pub fn flush(&mut self, team: Team) -> Result<()> {
        if let Some(job) = self.newest.clone() {
            self.record(team)?;
            if !team.once(|| Ok(self.flusher.has_seen_to(job.id)))? {
                self.flusher.supersede(team, job);
            }
        }
        self.flusher.settle(team)
    }

    pub fn close(&mut self, team: Team) -> Result<()> {
        self.drop_draft();
        self.flush(team)?;
        // Whatever gets the node next will want its memory.
        let node = self.places.node.as_ref().filter(|node| node.is_led_by(self.server));
        node.map_or(Ok(()), |node| node.store.vacate(|_| self.is_recorded))
    }

    /// Does this server's share of the last flush, in case the others do theirs.
    pub fn abandon(&mut self) -> Result<()> {
        if let Some(job) = self.newest.take().filter(|job| self.is_recorded && !self.flusher.has_seen_to(job.id)) {
            self.flusher.submit(job);
        }
        self.flusher.wind_down()
    }

    pub fn flush_time(&self) -> Option<Duration> {
        if self.places.node.is_some() { self.flusher.last_time() } else { Some(Duration::ZERO) }
    }
}

/// Finds the servers that have the same directory, whatever their hosts are called.
fn meet(team: Team, store: Store) -> Result<Node> {
    let link = store.root.join(team.once(|| Ok(format!("meeting-{:x}", RandomState::new().hash_one(0))))?);
    let first = store.create_private().and_then(|()| {
        let made = std::os::unix::fs::symlink(team.rank().to_string(), &link);
        let first = std::fs::read_link(&link).map_err(|error| made.err().unwrap_or(error));
        Ok(first.map_err(cannot("write in", &store.root))?)
    });
    let firsts = team.gather(first.as_ref().map_or(0, digest));
    let _ = std::fs::remove_file(link);
    agree(team, first)?;
    Ok(Node { store, servers: (0..team.size()).filter(|&server| firsts[server] == firsts[team.rank()]).collect() })
}

/// `labels` has each server's failure domain.
fn form_sets(team: Team, node: &Node, labels: &[u64], redundancy: Option<Redundancy>) -> Vec<Set> {
    // Servers that share a directory share its fate.
    let domains: Vec<_> = team.gather(node.servers[0]).into_iter().map(|leader| labels[leader]).collect();
    if let Err(lack) = suffice(&domains, redundancy) {
        say(team, &format!("{lack}, so its node-local checkpoints survive fewer losses"));
    }
    parity::form_sets(&domains, redundancy.unwrap_or(Redundancy::Parity(1)))
}

fn suffice(domains: &[u64], redundancy: Option<Redundancy>) -> Result<(), String> {
    let (asked, found) = (redundancy.unwrap_or(Redundancy::None), domains.iter().collect::<HashSet<_>>().len());
    let needed = asked.losses() + 1;
    if found < needed {
        return Err(format!("redundancy {asked} needs {needed} nodes or failure domains, and the job has {found}"));
    }
    Ok(())
}
