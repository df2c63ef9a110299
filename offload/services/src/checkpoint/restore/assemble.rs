//! Gives each part of a checkpoint to one server, and rebuilds those that are lost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Held, Places, Restorable};
use crate::checkpoint::fault::{Fault, Result, agree, tolerate};
use crate::checkpoint::format::{Fragment, Id, Location, Manifest, Reader};
use crate::checkpoint::parity::{Plan, mend};
use crate::checkpoint::store::Store;
use crate::team::Team;

/// The sound files that this server answers for.
type Inventory = BTreeMap<(Id, Fragment), Location>;

/// How far to go for a checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Reads only the indexes.
    Glance,
    /// Also rebuilds, from files that have just been verified.
    Rebuild,
    /// Reads all data before it rebuilds, as parity would spread unseen damage.
    Verify,
}

/// A checkpoint whose files are all there.
pub struct Located {
    /// Its bases, and then itself.
    pub chain: Vec<Arc<Manifest>>,
    holders: Vec<usize>,
    found: Inventory,
    counts: [u64; 3],
}

struct Search<'a> {
    places: &'a Places,
    team: Team<'a>,
    effort: Effort,
    notes: &'a mut Vec<String>,
    found: Inventory,
}

impl Places {
    pub fn assemble(&self, team: Team, id: Id, effort: Effort, notes: &mut Vec<String>) -> Result<Restorable> {
        let Located { chain, holders, found, counts } =
            self.locate(team, self.manifest(team, id, notes)?, effort, notes)?;
        let held = (0..holders.len()).filter(|&part| holders[part] == team.rank()).map(|part| {
            let files: Vec<_> = chain.iter().map(|link| found[&(link.id, Fragment::Part(part))].clone()).collect();
            Ok((part, Held { reader: Reader::open(&files)?, files }))
        });
        let held = agree(team, held.collect())?;
        Ok(Restorable { held, by_name: Default::default(), chain, holders, counts, shared: self.shared.clone() })
    }

    fn manifest(&self, team: Team, id: Id, notes: &mut Vec<String>) -> Result<Manifest> {
        let mut stores = self.own_stores(team).filter(|store| store.has_manifest(id));
        let own = stores.find_map(|store| tolerate(store.manifest(id), notes).transpose()).transpose();
        team.first(agree(team, own)?).ok_or_else(|| Fault::Damage(format!("no sound manifest of {id} is left")))
    }

    pub fn locate(&self, team: Team, newest: Manifest, effort: Effort, notes: &mut Vec<String>) -> Result<Located> {
        let bases = newest.bases.iter().map(|&base| self.manifest(team, base, notes)).collect::<Result<Vec<_>>>()?;
        let chain: Vec<_> = bases.into_iter().chain([newest]).map(Arc::new).collect();
        let mut search = Search { places: self, team, effort, notes, found: Inventory::new() };
        let ids: Vec<_> = chain.iter().map(|link| link.id).collect();
        let parts = chain[0].parts.len();
        if let Some(misfit) = chain.iter().find(|link| link.parts.len() != parts) {
            return Err(Fault::Damage(format!("{} does not fit the checkpoints that it builds on", misfit.id)));
        }

        agree(team, search.look_on_node(&ids, |fragment| matches!(fragment, Fragment::Part(part) if part < parts)))?;
        let holders = choose_holders(&team.gather(search.found.keys().map(|(_, part)| *part).collect()), parts);
        let own: Vec<_> = (0..parts).filter(|&part| holders[part] == team.rank()).collect();
        let files = || ids.iter().flat_map(|&id| own.iter().map(move |&part| (id, Fragment::Part(part))));
        let local = files().filter(|file| search.found.contains_key(file)).count() as u64;
        agree(team, files().try_for_each(|(id, part)| search.look(&self.shared, id, part)))?;
        let lost: Vec<_> = files().filter(|file| !search.found.contains_key(file)).collect();
        let counts = [files().count() as u64 - local - lost.len() as u64, local, lost.len() as u64];
        search.rebuild(&chain, &holders, &team.gather(lost).concat())?;
        Ok(Located { chain, holders, found: search.found, counts })
    }
}

/// The server that has most of a part's files. What nobody has on a node is spread evenly.
fn choose_holders(files: &[Vec<Fragment>], parts: usize) -> Vec<usize> {
    let mut counts: HashMap<(usize, usize), usize> = HashMap::new();
    for (server, files) in files.iter().enumerate() {
        for file in files {
            if let Fragment::Part(part) = *file {
                *counts.entry((part, server)).or_default() += 1;
            }
        }
    }
    let mut best: Vec<_> = (0..parts).map(|part| (0, Reverse(part * files.len() / parts))).collect();
    counts.into_iter().for_each(|((part, server), count)| best[part] = best[part].max((count, Reverse(server))));
    best.into_iter().map(|(_, Reverse(server))| server).collect()
}

impl Search<'_> {
    /// Adds the file if it is there and sound, and no other copy is known.
    fn look(&mut self, store: &Store, id: Id, fragment: Fragment) -> Result<()> {
        let location = store.file(id, fragment);
        if !self.found.contains_key(&(id, fragment)) && !matches!(location.path.try_exists(), Ok(false)) {
            let checked =
                if self.effort == Effort::Verify { Reader::verify(&location) } else { Reader::glance(&location) };
            self.found.extend(tolerate(checked, self.notes)?.map(|()| ((id, fragment), location)));
        }
        Ok(())
    }

    /// The servers of a node share its files out, and each takes the part that it would write.
    fn look_on_node(&mut self, ids: &[Id], is_wanted: impl Fn(Fragment) -> bool) -> Result<()> {
        let Some(node) = &self.places.node else { return Ok(()) };
        for &id in ids {
            for fragment in node.store.fragments(id)?.into_iter().filter(|&fragment| is_wanted(fragment)) {
                let server = match fragment {
                    Fragment::Part(part) if node.servers.contains(&part) => part,
                    Fragment::Part(number) | Fragment::Parity { set: number, .. } => {
                        node.servers[number % node.servers.len()]
                    }
                };
                if server == self.team.rank() {
                    self.look(&node.store, id, fragment)?;
                }
            }
        }
        Ok(())
    }

    fn look_for_parity(&mut self, ids: &[Id]) -> Result<()> {
        let (team, shared) = (self.team, &self.places.shared);
        let is_parity = |fragment| matches!(fragment, Fragment::Parity { .. });
        // A rescue may have brought some. One server looks, as that directory has a file for each.
        let list = |&id: &Id| Ok(shared.fragments(id)?.into_iter().filter(|&it| is_parity(it)).collect());
        let rescued: Vec<Vec<_>> = team.once(|| ids.iter().map(list).collect())?;
        self.look_on_node(ids, is_parity)?;
        for (&id, fragments) in ids.iter().zip(rescued) {
            for fragment in fragments {
                if matches!(fragment, Fragment::Parity { set, .. } if set % team.size() == team.rank()) {
                    self.look(shared, id, fragment)?;
                }
            }
        }
        Ok(())
    }

    /// Writes nothing unless all that is `lost` can be rebuilt.
    fn rebuild(&mut self, chain: &[Arc<Manifest>], holders: &[usize], lost: &[(Id, Fragment)]) -> Result<()> {
        let beyond_repair =
            |id: Id, part| Fault::Damage(format!("no sound {id}/{part} is left, nor enough to rebuild it"));
        let Some(&(id, part)) = lost.first() else { return Ok(()) };
        if self.effort == Effort::Glance || !self.places.is_writable {
            return Err(beyond_repair(id, part));
        }
        let team = self.team;
        let damaged: Vec<_> = chain.iter().filter(|link| lost.iter().any(|(id, _)| *id == link.id)).collect();
        agree(team, self.look_for_parity(&damaged.iter().map(|link| link.id).collect::<Vec<_>>()))?;
        let everybodys = team.gather(self.found.keys().copied().collect::<Vec<_>>());
        let holder = |fragment| if let Fragment::Part(part) = fragment { Some(holders[part]) } else { None };
        let mut plans = Vec::new();
        for link in damaged {
            let mut at_hand = HashMap::new();
            for (server, files) in everybodys.iter().enumerate() {
                let files =
                    files.iter().filter(|&&(id, file)| id == link.id && holder(file).is_none_or(|it| it == server));
                at_hand.extend(files.map(|&(_, fragment)| (fragment, server)));
            }
            let wanted =
                lost.iter().filter(|(id, _)| *id == link.id).filter_map(|&(_, part)| Some((part, holder(part)?)));
            let wanted: HashMap<_, _> = wanted.collect();
            let plan = Plan::new(link, &at_hand, &wanted, team.rank()).map_err(|part| beyond_repair(link.id, part))?;
            plans.push((link.id, wanted, plan));
        }
        let store = self.places.node.as_ref().map_or(&self.places.shared, |node| &node.store);
        for (id, wanted, plan) in plans {
            let own: Vec<_> = wanted.into_iter().filter(|(_, server)| *server == team.rank()).collect();
            agree(team, if own.is_empty() { Ok(()) } else { store.prepare(id) })?;
            self.found.extend(own.into_iter().map(|(part, _)| ((id, part), store.file(id, part))));
            agree(team, mend(team, &plan, &|fragment| self.found[&(id, fragment)].clone()))?;
        }
        Ok(())
    }
}
