//! Which checkpoint a job resumes from, and what follows from that.

use fatnode_node::checkpoint::{Event, Origin};
use fatnode_offload_core::server::Call;

use super::flusher::Job;
use super::notices::{note_refusal, say, tell};
use super::session::Session;
use super::{Ask, Restored};
use crate::checkpoint::Saved;
use crate::checkpoint::fault::{Fault, Result, agree};
use crate::checkpoint::format::{Id, Manifest};
use crate::checkpoint::restore::{Client, Delivery, Offer, Places, Restorable, Want, with_step};
use crate::checkpoint::store::Store;
use crate::team::Team;

/// More than this many findings are only counted.
const NOTES_SHOWN: usize = 8;

/// What servers keep between the steps of a restore.
pub struct Begun {
    wants: Vec<Vec<Want>>,
    chosen: Option<(Restorable, Delivery)>,
}

impl Session {
    /// What each client would get. All of it is verified, so that a restore gets the same.
    pub fn inspect(&mut self, team: Team) -> Result<Vec<Option<Saved>>> {
        if self.inspected.is_none() {
            self.inspected = self.choose(team, true, |_| Ok(())).inspect_err(note_refusal(team))?;
        }
        Ok(match &self.inspected {
            Some(found) => found.describe(team, &self.clients, self.rank_count()).into_iter().map(Some).collect(),
            None => vec![None; self.clients.len()],
        })
    }

    /// The first step of a restore. It chooses a checkpoint by its indexes, and tells clients what they can read of it.
    pub fn offer(&mut self, team: Team, asks: Vec<Result<Ask, String>>) -> Result<Vec<Option<Offer>>> {
        self.try_offer(team, asks).inspect_err(note_refusal(team))
    }

    /// The second step, which fills what is left. After [`Restored::NotYet`] the clients call it once more.
    pub fn restore(&mut self, team: Team, have_read: Vec<bool>, calls: &[&Call]) -> Result<Restored> {
        self.try_restore(team, have_read, calls).inspect_err(note_refusal(team))
    }

    fn rank_count(&self) -> usize {
        self.ranks.iter().flatten().map(ExactSizeIterator::len).sum()
    }

    fn try_offer(&mut self, team: Team, asks: Vec<Result<Ask, String>>) -> Result<Vec<Option<Offer>>> {
        let asks = self.clients.iter().zip(asks).map(|(rank, ask)| ask.map_err(|why| format!("rank {rank}: {why}")));
        let asks: Vec<_> = agree(team, asks.collect::<Result<_, _>>().map_err(Fault::Fatal))?;
        let (wants, are_near): (Vec<_>, Vec<_>) = asks.into_iter().map(|ask| (ask.wants, ask.is_near)).unzip();
        let found = match self.inspected.take() {
            None => self.choose(team, false, |_| Ok(()))?,
            inspected => inspected,
        };
        let plan = |found: Restorable| found.plan(team, &self.clients, &wants, self.rank_count()).map(|it| (found, it));
        let chosen = found.map(plan).transpose()?;
        let offer =
            |(client, is_near)| chosen.as_ref().filter(|_| is_near).and_then(|(it, plan)| it.offer(plan, client));
        let offers = are_near.into_iter().enumerate().map(offer).collect();
        self.begun = Some(Begun { wants, chosen });
        Ok(offers)
    }

    fn try_restore(&mut self, team: Team, have_read: Vec<bool>, calls: &[&Call]) -> Result<Restored> {
        let Begun { wants, chosen } = self.begun.take().expect("clients ask for the offer first");
        let clients =
            wants.iter().zip(have_read).zip(calls).map(|((wants, read), call)| Client::new(wants, read, call));
        let (mut clients, ranks, count): (Vec<_>, _, _) = (clients.collect(), self.clients.clone(), self.rank_count());
        let found = match chosen {
            Some((found, plan)) => match found.deliver(team, &plan, &mut clients) {
                Err(Fault::Damage(_)) => {
                    self.begun = Some(Begun { wants, chosen: None });
                    return Ok(Restored::NotYet);
                }
                delivered => delivered.map(|()| Some(found))?,
            },
            None => {
                self.choose(team, true, |it| it.deliver(team, &it.plan(team, &ranks, &wants, count)?, &mut clients))?
            }
        };
        let counting = self.places.survey(team, &self.run)?;
        // What a killed job has left half done would take the space of the next checkpoint.
        let sweep = |store: &Store| store.discard(|id| !(counting.contains(&id) || id.kept && store.has_manifest(id)));
        agree(team, self.places.own_stores(team).try_for_each(sweep))?;
        let id = found.as_ref().map(|found| found.manifest().id);
        let whence = found.as_ref().map(|found| found.whence(team));
        self.resume(team, found.filter(|found| counting.contains(&found.manifest().id)), counting)?;
        if let Some((Id { step, .. }, whence)) = id.zip(whence) {
            say(team, &format!("restored step {step} from {whence}"));
            tell(team, Event::Restored(step));
        }
        Ok(Restored::Step(id.map(|id| id.step)))
    }

    /// The newest checkpoint with which `attempt` succeeds.
    fn choose(
        &mut self,
        team: Team,
        thorough: bool,
        mut attempt: impl FnMut(&Restorable) -> Result<()>,
    ) -> Result<Option<Restorable>> {
        if self.is_recorded {
            // The program goes back to a checkpoint of this very job.
            self.drop_draft();
            self.flusher.settle(team)?;
            self.run.whole = team.once(|| Ok(self.places.shared.read_run(&mut Vec::new())?.whole))?;
        }
        let (mut notes, mut ids) = (std::mem::take(&mut self.notes), self.places.survey(team, &self.run)?);
        let (has_own, branch) = (self.run.has_committed || !ids.is_empty(), self.options.restore_from.as_ref());
        if let (Some(local), None) = (&self.run.local_dir, &self.places.node) {
            notes.push(format!("earlier jobs had --local-dir {}, where this one does not look", local.display()));
        }
        let other;
        let places = match branch {
            None if !has_own => return Ok(None),
            Some(origin) if !has_own => {
                (other, ids) = self.branch_from(team, origin)?;
                &other
            }
            // Where the run file is lost, or the first commit has not reached it, the origin is not known.
            Some(origin) if self.run.has_committed && notes.is_empty() && self.run.origin.as_ref() != branch => {
                let root = self.places.shared.root.display();
                let remedy = "give the branch a directory of its own";
                return Err(Fault::Fatal(format!("{root} has checkpoints that do not stem from {origin}; {remedy}")));
            }
            _ => &self.places,
        };
        let found = places.newest(team, &ids, thorough, &mut notes, &mut attempt)?;
        let notes = summarise(team, notes);
        if found.is_none() {
            let (root, notes) = (places.shared.root.display(), notes.join("; "));
            let notes = if notes.is_empty() { "they were on node-local disks that this job lacks" } else { &notes };
            let remedy = if has_own { "; to start afresh, remove that directory" } else { "" };
            return Err(Fault::Fatal(format!("{root} has had checkpoints, and none is usable: {notes}{remedy}")));
        }
        notes.iter().for_each(|note| say(team, note));
        self.run.origin = self.run.origin.take().filter(|_| has_own).or(branch.cloned());
        Ok(found)
    }

    /// Another run's directory, which stays as it is, and the candidates there.
    fn branch_from(&self, team: Team, origin: &Origin) -> Result<(Places, Vec<Id>)> {
        let (root, run) = team.once(|| {
            let shared = Store::existing(&origin.directory)?;
            Ok((shared.root.clone(), shared.read_run(&mut Vec::new()).unwrap_or_default()))
        })?;
        let places = Places { shared: Store::shared(root), node: None, is_writable: false };
        let (ids, steps) = with_step(places.survey(team, &run)?, origin.step);
        if ids.is_empty() {
            return Err(Fault::Fatal(format!(
                "there is no checkpoint {origin}; that directory has the steps {steps:?}"
            )));
        }
        Ok((places, ids))
    }

    /// Carries on from one of this directory's checkpoints, or from none. Newer ones are damaged or
    /// out of reach. They become void, and stay until a new one counts.
    fn resume(&mut self, team: Team, found: Option<Restorable>, counting: Vec<Id>) -> Result<()> {
        let id = found.as_ref().map(|found| found.manifest().id);
        let may_be_hidden = self.was_used && (self.places.node.is_some() || self.run.local_dir.is_some());
        if may_be_hidden || counting.first() != id.as_ref() {
            let first = id.map_or(0, |id| id.serial + 1);
            self.run.void.retain(|serials| serials.start < first);
            self.run.void.push(first..self.serial);
        }
        self.run.whole.retain(|&other| Some(other) <= id);
        let is_on_node = |other| self.places.node.as_ref().is_some_and(|node| node.store.has_manifest(other));
        self.local_ids = counting.into_iter().rev().filter(|&other| Some(other) <= id && is_on_node(other)).collect();
        match found {
            None => team.once(|| Ok(self.places.shared.write_run(&self.run)?))?,
            Some(found) => {
                let Manifest { id, number, .. } = *found.manifest();
                (self.number, self.chain, self.is_recorded) = (number + 1, Default::default(), false);
                self.record(team)?;
                // It may have used up its redundancy, so it goes to the shared directory at once.
                let job = Job { id, parts: found.locations(), chain: found.chain, prune: false };
                self.flusher.submit(self.newest.insert(job).clone());
            }
        }
        self.may_save = true;
        Ok(())
    }
}

fn summarise(team: Team, notes: Vec<String>) -> Vec<String> {
    let mut all = Vec::new();
    for note in team.gather(notes.into_iter().take(NOTES_SHOWN + 1).collect::<Vec<_>>()).concat() {
        if all.len() == NOTES_SHOWN && !all.contains(&note) {
            all.push("and more".into());
        } else if all.len() < NOTES_SHOWN && !all.contains(&note) {
            all.push(note);
        }
    }
    all
}
