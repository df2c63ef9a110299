//! The commit protocol. Each step is durable on all servers before the next begins on any:
//! parts, parity, manifests, and only then the removal of older checkpoints.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fatnode_node::checkpoint::Event;
use fatnode_node::time::since_1970;
use fatnode_offload_core::server::Call;

use super::flusher::Job;
use super::notices::tell;
use super::session::Session;
use super::{Commit, Put, Receipt};
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::{Encoding, Entry, Fingerprints, Fragment, Id, Manifest, PartInfo, Writer, digest};
use crate::checkpoint::parity::{Plan, mend, stripes};
use crate::checkpoint::store::Store;
use crate::earlier;
use crate::team::Team;

/// This server's part of the next checkpoint. A failure waits in it for the commit, where all hear of it.
pub struct Draft {
    id: Id,
    writer: Result<Writer>,
    names: HashSet<(usize, String)>,
    /// For each rank, a sum over the regions that all ranks must have.
    common: HashMap<usize, u64>,
}

/// The checkpoints that the next can build on, oldest first.
#[derive(Default)]
pub struct Chain {
    manifests: Vec<Arc<Manifest>>,
    fingerprints: Fingerprints,
}

impl Session {
    fn next_id(&self, step: u64) -> Id {
        let kept = self.options.keep_every.is_some_and(|every| self.number.is_multiple_of(every.get()));
        Id { serial: self.serial, step, kept }
    }

    fn is_local(&self, id: Id) -> bool {
        self.places.node.is_some() && !id.kept
    }

    fn is_to_be_flushed(&self, number: u64) -> bool {
        self.options.global_every.is_none_or(|every| number.is_multiple_of(every.get()))
    }

    fn store_of(&self, id: Id) -> &Store {
        self.places.node.as_ref().filter(|_| self.is_local(id)).map_or(&self.places.shared, |node| &node.store)
    }

    fn begin(&mut self, step: u64) -> Draft {
        // A small disk needs that space.
        self.flusher.join_cleaner();
        let id = self.next_id(step);
        if id.kept || self.chain.manifests.len() > self.options.differential {
            self.chain = Chain::default();
        }
        let earlier = (self.options.differential > 0).then(|| std::mem::take(&mut self.chain.fingerprints));
        let is_needed_soon = self.is_local(id) && (!self.sets.is_empty() || self.is_to_be_flushed(self.number));
        let (store, encoding) =
            (self.store_of(id), Encoding { compress: self.options.compress, earlier, is_needed_soon });
        let writer = if self.may_save {
            store.prepare(id).and_then(|()| Writer::create(&store.file(id, Fragment::Part(self.server)), encoding))
        } else {
            Err(Fault::Fatal("the directory has checkpoints, which this one would replace; restore first".into()))
        };
        Draft { id, writer, names: HashSet::new(), common: HashMap::new() }
    }

    pub fn put(&mut self, put: Put, call: &Call) {
        let mut draft = self.draft.take().unwrap_or_else(|| self.begin(put.step));
        if let Err(fault) = draft.add(put, call) {
            draft.writer = Err(fault);
        }
        self.draft = Some(draft);
    }

    /// Removes regions that were added, and never saved.
    pub fn drop_draft(&mut self) {
        if let Some(Draft { id, .. }) = self.draft.take() {
            let _ = self.store_of(id).discard(|other| other == id);
        }
    }

    pub fn commit(&mut self, team: Team, commits: &[Commit]) -> Result<Receipt> {
        let common = |rank| self.draft.as_ref().map_or(0, |draft| draft.common_of(rank));
        let own = commits.first().zip(self.clients.first()).map(|(commit, &rank)| (commit.step, common(rank)));
        let (step, expected) = team.first(own).expect("some server has a client");
        let (id, draft) = (self.next_id(step), self.draft.take().unwrap_or_else(|| self.begin(step)));
        let serial = self.serial;
        self.serial += 1;
        let manifest = self.make_durable(team, id, draft, commits, expected).map_err(|fault| {
            self.chain = Chain::default();
            // A full disk gets its space back. The first error is the one to report.
            let _ = self.places.own_stores(team).try_for_each(|store| store.discard(|id| id.serial == serial));
            Fault::Fatal(format!("the checkpoint of step {step} is not saved: {fault}"))
        })?;
        (self.number, self.inspected) = (self.number + 1, None);
        self.chain.manifests.push(manifest);
        self.record(team)?;
        tell(team, Event::Committed(step));
        self.follow_up(team, id)?;
        Ok(Receipt { flush: self.flush_time() })
    }

    /// The `expected` sum over common regions is rank 0's.
    fn make_durable(
        &mut self,
        team: Team,
        id: Id,
        draft: Draft,
        commits: &[Commit],
        expected: u64,
    ) -> Result<Arc<Manifest>> {
        let objection = self.clients.iter().zip(commits).find_map(|(rank, commit)| match &commit.failure {
            Some(failure) => Some(format!("rank {rank}: {failure}")),
            None if commit.step != id.step || draft.id != id => Some("the ranks give different steps".into()),
            None => (draft.common_of(*rank) != expected).then(|| {
                format!("rank {rank} differs from rank 0 in the names, types or shapes of arrays or replicated regions")
            }),
        });
        let lost = earlier::secure().map(|loss| format!("a restart from it would skip output that is lost: {loss}"));
        let written = match (objection.or(lost), &self.lock) {
            (Some(objection), _) => draft.writer.and(Err(Fault::Fatal(objection))),
            (None, Some(lock)) => lock.tenure.check().and_then(|()| draft.writer?.publish()),
            (None, None) => draft.writer.and_then(Writer::publish),
        };
        let (bytes, fingerprints) = agree(team, written)?;
        self.chain.fingerprints = fingerprints;

        let parts = team.gather(bytes).into_iter().zip(self.ranks.iter().cloned());
        let manifest = Manifest {
            id,
            run: self.run.id,
            number: self.number,
            time: since_1970().as_secs(),
            bases: self.chain.manifests.iter().map(|base| base.id).collect(),
            parts: parts.map(|(bytes, ranks)| PartInfo { bytes, ranks }).collect(),
            sets: if self.is_local(id) { self.sets.clone() } else { Vec::new() },
        };
        let store = self.store_of(id);
        if !manifest.sets.is_empty() {
            let at_hand = (0..team.size()).map(|server| (Fragment::Part(server), server)).collect();
            let parity = stripes(&manifest).flatten().flat_map(|mut stripe| stripe.shards.split_off(stripe.data));
            let wanted = parity.map(|shard| (shard.fragment, shard.server)).collect();
            let plan = Plan::new(&manifest, &at_hand, &wanted, self.server).expect("all parts are at hand");
            agree(team, mend(team, &plan, &|fragment| store.file(id, fragment)))?;
        }
        let is_keeper = self.places.own_stores(team).any(|own| own == store);
        agree(team, if is_keeper { store.commit(&manifest) } else { Ok(()) })?;
        Ok(Arc::new(manifest))
    }

    /// Has the background flush the checkpoint if it is due, and clear older ones away.
    fn follow_up(&mut self, team: Team, id: Id) -> Result<()> {
        let earlier_flushes = self.flusher.check(team);
        let Some(node) = self.places.node.as_ref().filter(|_| self.is_local(id)) else {
            // Flushes that are under way may still need what is there.
            self.flusher.submit(Job { id, chain: Vec::new(), parts: Vec::new(), prune: self.places.node.is_none() });
            self.newest = None;
            if id.kept {
                self.chain = Chain::default();
            }
            return earlier_flushes;
        };
        let chain = self.chain.manifests.clone();
        let parts =
            chain.iter().map(|link| (link.id, self.server, node.store.file(link.id, Fragment::Part(self.server))));
        let job = Job { id, parts: parts.collect(), chain, prune: true };
        if self.is_to_be_flushed(self.number - 1) {
            self.flusher.supersede(team, job.clone());
        }
        self.newest = Some(job);
        self.local_ids.push(id);
        let in_use = self.flusher.in_use(team);
        if node.is_led_by(self.server) {
            self.local_ids = node.store.worth_keeping(&self.local_ids);
            let stay = [in_use, self.local_ids.clone()].concat();
            self.flusher.clear_away(node.store.clone(), id, stay);
        } else {
            self.local_ids.clear();
        }
        earlier_flushes
    }
}

impl Draft {
    fn common_of(&self, rank: usize) -> u64 {
        self.common.get(&rank).copied().unwrap_or(0)
    }

    fn add(&mut self, Put { step, rank, regions }: Put, call: &Call) -> Result<()> {
        let writer = self.writer.as_mut().map_err(|fault| fault.clone())?;
        if step != self.id.step {
            return Err(Fault::Fatal(format!("regions have been added for the steps {} and {step}", self.id.step)));
        }
        for region in regions.iter() {
            let (description, place) = region?;
            if !self.names.insert((rank, description.name.clone())) {
                return Err(Fault::Fatal(format!("rank {rank} has two regions named `{}`", description.name)));
            } else if !description.is_private() {
                let sum = self.common.entry(rank).or_default();
                *sum = sum.wrapping_add(digest(&description.outline()));
            }
            if let Some(place) = place {
                writer.begin(Entry { rank, description, bytes: place.bytes() });
                writer.append(place.of(call)?)?;
            }
        }
        Ok(())
    }
}
