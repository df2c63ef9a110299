//! Brings node-local checkpoints to the shared directory after a job has died.
//!
//! Each node that is left copies what it has. One process then rebuilds what is missing, and commits.

use std::fs;
use std::path::Path;

use fatnode_offload_core::AnyResult;

use crate::checkpoint::fault::{Fault, Result, tolerate};
use crate::checkpoint::format::{Fragment, Manifest, Run, record};
use crate::checkpoint::lock::Lock;
use crate::checkpoint::restore::{Effort, Places};
use crate::checkpoint::store::Store;
use crate::durable;
use crate::team::Team;

/// The name of a node's manifest, while the checkpoint does not count here.
const FOUND: &str = "found";

/// A rescue under way. It keeps jobs out of the directory.
pub struct Rescue {
    places: Places,
    run: Run,
    _lock: Lock,
}

impl Rescue {
    /// Fails if a job is using the directory.
    pub fn begin(directory: &Path) -> AnyResult<Self> {
        let shared = super::open(directory)?;
        let (_lock, run) = (Lock::take(&shared.root)?, shared.read_run(&mut Vec::new())?);
        Ok(Self { places: Places { shared, node: None, is_writable: true }, run, _lock })
    }

    /// The last job's local directory, if it had one and has saved anything.
    pub fn local_dir(&self) -> Option<&Path> {
        self.run.local_dir.as_deref()
    }

    /// Commits what the nodes have [collected](collect). Returns each new step, oldest first, or why it is lost.
    pub fn complete(&mut self) -> AnyResult<Vec<(u64, Result<(), String>)>> {
        let (shared, mut outcomes) = (self.places.shared.clone(), Vec::new());
        for id in shared.ids()?.into_iter().rev().filter(|&id| !self.run.is_void(id)).collect::<Vec<_>>() {
            let Ok(manifest) = Manifest::read(&shared.file(id, FOUND)) else { continue };
            match self.commit(manifest) {
                Err(Fault::Damage(why)) => outcomes.push((id.step, Err(why))),
                committed => {
                    outcomes.push((id.step, Ok(committed?)));
                    let parity = shared.fragments(id)?.into_iter().filter(|it| matches!(it, Fragment::Parity { .. }));
                    let spent = parity.map(|fragment| fragment.to_string()).chain([FOUND.to_owned()]);
                    spent.for_each(|name| drop(fs::remove_file(shared.file(id, name).path)));
                }
            }
        }
        Ok(outcomes)
    }

    fn commit(&mut self, manifest: Manifest) -> Result<()> {
        // The nodes have verified what they brought, so only damage is a reason for one process to read it all.
        let locate = |effort| self.places.locate(Team::solo(), manifest.clone(), effort, &mut Vec::new());
        let found = locate(Effort::Rebuild).or_else(|_| locate(Effort::Verify))?;
        self.places.shared.commit(&manifest)?;
        self.run.has_committed = true;
        self.run.add_whole(found.chain.iter().map(|link| link.id));
        self.places.shared.write_run(&self.run)
    }
}

/// Copies this node's files below `local_dir` to the shared `directory`. Returns the damage that it has met.
pub fn collect(directory: &Path, local_dir: &Path) -> AnyResult<Vec<String>> {
    let (shared, mut damage) = (super::open(directory)?, Vec::new());
    let run = shared.read_run(&mut Vec::new())?;
    let local = Store::local(local_dir, &shared, run.id);
    local.check_owner()?;
    for id in local.ids()? {
        let is_whole = run.whole.contains(&id);
        if run.is_void(id) || (!is_whole && Some(&id) < run.whole.last()) {
            continue;
        }
        // The parts of a checkpoint that is there already replace only what has been damaged since.
        for fragment in local.fragments(id)?.into_iter().filter(|it| !is_whole || matches!(it, Fragment::Part(_))) {
            tolerate(shared.take_in(id, fragment, &local.file(id, fragment)), &mut damage)?;
        }
        if local.has_manifest(id)
            && !(is_whole && shared.manifest(id).is_ok())
            && Manifest::read(&shared.file(id, FOUND)).is_err()
            && let Some(manifest) = tolerate(local.manifest(id), &mut damage)?
        {
            shared.prepare(id)?;
            let found = shared.file(id, FOUND);
            durable::write_among_others(&found.path, &record::seal(&found.name, &manifest))?;
        }
    }
    Ok(damage)
}

/// Frees this node's memory of the checkpoints that the shared `directory` has, or has outlived.
pub fn vacate(directory: &Path, local_dir: &Path) -> AnyResult<()> {
    let shared = super::open(directory)?;
    let run = shared.read_run(&mut Vec::new())?;
    let local = Store::local(local_dir, &shared, run.id);
    // A newer one may build on any of them.
    let is_spent =
        local.ids()?.into_iter().all(|id| Some(&id) <= run.whole.last() || run.is_void(id) || !local.has_manifest(id));
    Ok(local.check_owner().and_then(|()| local.vacate(|_| is_spent))?)
}
