//! Brings node-local checkpoints to the shared directory after a job has died.
//!
//! Each node that is left copies what it has. One process then rebuilds what is missing, and commits.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use fatnode_offload_core::AnyResult;

use crate::checkpoint::fault::{Fault, Result, tolerate};
use crate::checkpoint::format::{Fragment, Id, Manifest, Run, record};
use crate::checkpoint::lock::Lock;
use crate::checkpoint::restore::Places;
use crate::checkpoint::server::read_run;
use crate::checkpoint::store::{Store, list};
use crate::team::Team;

/// What the name of a node's manifest begins with, while the checkpoint does not count here.
const FOUND: &str = "found-";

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
        let (_lock, run) = (Lock::take(&shared.root)?, read_run(&shared, &mut Vec::new())?);
        Ok(Self { places: Places { shared, node: None, is_writable: true }, run, _lock })
    }

    /// The last job's local directory, if it had one and has saved anything.
    pub fn local_dir(&self) -> Option<&Path> {
        self.run.local_dir.as_deref()
    }

    /// Commits what the nodes have [collected](collect). Returns each new step, oldest first, or why it is lost.
    pub fn complete(mut self) -> AnyResult<Vec<(u64, Result<(), String>)>> {
        let (shared, mut outcomes) = (self.places.shared.clone(), Vec::new());
        for id in shared.ids()?.into_iter().rev().filter(|&id| !self.run.is_void(id)).collect::<Vec<_>>() {
            let found = found_manifests(&shared, id)?;
            let Some(manifest) = found.iter().find_map(|name| record::read(&shared.file(id, name)).ok()) else {
                continue;
            };
            match self.commit(manifest) {
                Err(Fault::Damage(why)) => outcomes.push((id.step, Err(why))),
                committed => {
                    outcomes.push((id.step, Ok(committed?)));
                    let parity = shared.fragments(id)?.into_iter().filter(|it| matches!(it, Fragment::Parity { .. }));
                    let spent = parity.map(|fragment| fragment.to_string()).chain(found);
                    spent.for_each(|name| drop(fs::remove_file(shared.file(id, name).path)));
                }
            }
        }
        Ok(outcomes)
    }

    fn commit(&mut self, manifest: Manifest) -> Result<()> {
        let found = self.places.assemble_from(Team::solo(), manifest, true, &mut Vec::new())?;
        self.places.shared.commit(found.manifest())?;
        self.run.has_committed = true;
        self.run.add_whole(found.chain.iter().map(|link| link.id));
        self.places.shared.write_run(&self.run)
    }
}

fn found_manifests(shared: &Store, id: Id) -> Result<Vec<String>> {
    let is_found = |name: &str| name.strip_prefix(FOUND).is_some_and(|rest| u64::from_str_radix(rest, 16).is_ok());
    list(&shared.directory(id), |name| is_found(name).then(|| name.to_owned()))
}

/// Copies this node's files below `local_dir` to the shared `directory`. Returns the damage that it has met.
pub fn collect(directory: &Path, local_dir: &Path) -> AnyResult<Vec<String>> {
    let (shared, mut damage) = (super::open(directory)?, Vec::new());
    let run = read_run(&shared, &mut Vec::new())?;
    let local = Store::local(local_dir, &shared, run.id);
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
            && found_manifests(&shared, id)?.is_empty()
            && let Some(manifest) = tolerate(local.manifest(id), &mut damage)?
        {
            shared.prepare(id)?;
            record::write(&shared.file(id, format_args!("{FOUND}{:x}", RandomState::new().hash_one(0))), &manifest)?;
        }
    }
    Ok(damage)
}
