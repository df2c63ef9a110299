//! Finding a checkpoint's files wherever they are, making it whole, and bringing it to the clients.

mod assemble;
mod deliver;
mod matching;
mod reshape;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use assemble::Effort;
pub use deliver::{Client, Offer};
pub use matching::{Delivery, Want};
pub use reshape::Holdings;

use super::fault::{Fault, Result, agree};
use super::format::{Entry, Id, Location, Manifest, Reader, Run};
use super::store::Store;
use crate::team::Team;

/// Where one server can look.
pub struct Places {
    pub shared: Store,
    pub node: Option<Node>,
    /// Whether what is rebuilt may be written there.
    pub is_writable: bool,
}

pub struct Node {
    pub store: Store,
    /// Those that see it, in order.
    pub servers: Vec<usize>,
}

impl Node {
    pub fn is_led_by(&self, server: usize) -> bool {
        self.servers[0] == server
    }
}

/// A checkpoint of which every part is with some server.
pub struct Restorable {
    /// Its bases, and then itself.
    pub chain: Vec<Arc<Manifest>>,
    /// The server for each part.
    holders: Vec<usize>,
    /// This server's parts.
    held: BTreeMap<usize, Held>,
    by_name: OnceCell<HashMap<String, Vec<(usize, usize)>>>,
    /// How many of their files are in the shared directory, on the node, and rebuilt.
    counts: [u64; 3],
    shared: Store,
}

struct Held {
    /// One for each checkpoint of the chain.
    files: Vec<Location>,
    reader: Reader,
}

impl Places {
    /// The stores that this server looks after for all who see them.
    pub fn own_stores(&self, team: Team) -> impl Iterator<Item = &Store> {
        let local = self.node.as_ref().filter(|node| node.is_led_by(team.rank())).map(|node| &node.store);
        local.into_iter().chain((team.rank() == 0).then_some(&self.shared))
    }

    /// The checkpoints in those, and whether they have a manifest there.
    pub fn listed(&self, team: Team) -> Result<Vec<(Id, bool)>> {
        let mut listed = Vec::new();
        for store in self.own_stores(team) {
            listed.extend(store.ids()?.into_iter().map(|id| (id, store.has_manifest(id))));
        }
        Ok(listed)
    }

    /// All checkpoints that have counted, as far as anybody knows, newest first.
    pub fn survey(&self, team: Team, run: &Run) -> Result<Vec<Id>> {
        let own: Vec<_> =
            agree(team, self.listed(team))?.into_iter().filter_map(|(id, counts)| counts.then_some(id)).collect();
        let mut ids = [team.gather(own).concat(), run.whole.clone()].concat();
        ids.retain(|&id| !run.is_void(id));
        ids.sort_by(|a, b| b.cmp(a));
        ids.dedup();
        Ok(ids)
    }

    /// The first of `ids` that can be made whole, and with which `attempt` meets no damage. Unless
    /// it is to be `thorough`, data is checked as `attempt` reads it, and ahead of that only after damage.
    pub fn newest(
        &self,
        team: Team,
        ids: &[Id],
        thorough: bool,
        notes: &mut Vec<String>,
        attempt: &mut dyn FnMut(&Restorable) -> Result<()>,
    ) -> Result<Option<Restorable>> {
        for &id in ids {
            for effort in [Effort::Glance, Effort::Verify].into_iter().skip(thorough.into()) {
                match self.assemble(team, id, effort, notes).and_then(|found| attempt(&found).map(|()| found)) {
                    Err(Fault::Damage(_)) if effort == Effort::Glance => {}
                    Err(Fault::Damage(why)) => notes.push(format!("step {} is unusable: {why}", id.step)),
                    outcome => return outcome.map(Some),
                }
            }
        }
        Ok(None)
    }
}

/// Those of `ids` that have this `step`, if there is one, and the steps of all, oldest first.
pub fn with_step(mut ids: Vec<Id>, step: Option<u64>) -> (Vec<Id>, Vec<u64>) {
    let steps = ids.iter().rev().map(|id| id.step).collect();
    ids.retain(|id| step.is_none_or(|step| step == id.step));
    (ids, steps)
}

impl Restorable {
    pub fn manifest(&self) -> &Manifest {
        self.chain.last().expect("it is in its own chain")
    }

    /// This server's entries, each with its reader and its place there.
    pub fn entries(&self) -> impl Iterator<Item = (&Reader, usize, &Entry)> {
        let readers = self.held.values().map(|held| &held.reader);
        readers.flat_map(|reader| reader.entries.iter().enumerate().map(move |(index, entry)| (reader, index, entry)))
    }

    /// Those of them that have this name.
    pub fn entries_named(&self, name: &str) -> impl Iterator<Item = (&Reader, usize, &Entry)> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            for (&part, held) in &self.held {
                for (index, entry) in held.reader.entries.iter().enumerate() {
                    by_name.entry(entry.description.name.clone()).or_default().push((part, index));
                }
            }
            by_name
        });
        let readers = by_name.get(name).into_iter().flatten().map(|&(part, index)| (&self.held[&part].reader, index));
        readers.map(|(reader, index)| (reader, index, &reader.entries[index]))
    }

    /// This server's files, each with its checkpoint and part.
    pub fn locations(&self) -> Vec<(Id, usize, Location)> {
        let mut locations = Vec::new();
        for (&part, held) in &self.held {
            locations.extend(self.chain.iter().zip(&held.files).map(|(link, file)| (link.id, part, file.clone())));
        }
        locations
    }

    /// Where its files were, in words.
    pub fn whence(&self, team: Team) -> String {
        let [shared, local, rebuilt] = team.sum(self.counts);
        let places = match (shared, local) {
            (0, _) => "node-local storage".to_owned(),
            (_, 0) => self.shared.root.display().to_string(),
            _ => format!("node-local storage and {}", self.shared.root.display()),
        };
        let all = shared + local + rebuilt;
        if rebuilt == 0 { places } else { format!("{places}, with {rebuilt} of {all} parts rebuilt from redundancy") }
    }
}
