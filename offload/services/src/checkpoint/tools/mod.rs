//! Looking after a checkpoint directory from outside a job. None of this needs MPI.

mod export;
mod rescue;

use std::path::Path;

use fatnode_offload_core::AnyResult;
use serde::Serialize;

pub use export::export;
pub use rescue::{Rescue, collect, vacate};

use super::fault::{Result, tolerate};
use super::format::{Fragment, Id, Manifest, Reader, Run};
use super::store::{MANIFEST, Store};

/// What a shared directory holds.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Oldest first.
    pub checkpoints: Vec<Listed>,
    /// What is wrong with the directory itself.
    pub damage: Vec<String>,
    /// Where its nodes may have newer ones.
    pub local_dir: Option<String>,
}

/// One checkpoint.
#[derive(Debug, Serialize)]
pub struct Listed {
    /// The name of its directory.
    pub name: String,
    /// Its step.
    pub step: u64,
    /// Whether it counts, and nothing has been found wrong with it or those that it builds on.
    pub complete: bool,
    /// Whether it is kept for good.
    pub kept: bool,
    /// The step that it builds on, if it is differential.
    pub base: Option<u64>,
    /// How many ranks have saved it.
    pub ranks: Option<usize>,
    /// The size of its own files.
    pub bytes: Option<usize>,
    /// When it was saved, in seconds since 1970.
    pub time: Option<u64>,
    /// What is wrong. A checkpoint that a job has not finished is incomplete without any damage.
    pub damage: Vec<String>,
}

/// Checks only that all files are there, and have their length.
pub fn list(directory: &Path) -> AnyResult<Report> {
    Ok(examine(&open(directory)?, false)?)
}

/// Checks every byte.
pub fn verify(directory: &Path) -> AnyResult<Report> {
    Ok(examine(&open(directory)?, true)?)
}

fn open(directory: &Path) -> AnyResult<Store> {
    let store = Store::existing(directory)?;
    if !store.is_used()? {
        let below = directory.join("checkpoints");
        let hint = if below.is_dir() { format!("; try {}", below.display()) } else { String::new() };
        return Err(format!("{} is not a checkpoint directory{hint}", directory.display()).into());
    }
    Ok(store)
}

fn examine(store: &Store, thorough: bool) -> Result<Report> {
    let mut damage = Vec::new();
    let run =
        store.read_run(&mut damage).or_else(|fault| if damage.is_empty() { Err(fault) } else { Ok(Run::default()) })?;
    // People remove kept checkpoints that they no longer need.
    let expected = run.whole.iter().filter(|&id| !id.kept || Some(id) == run.whole.last());
    let mut ids: Vec<_> = store.ids()?.into_iter().chain(expected.copied()).collect();
    ids.sort();
    ids.dedup();
    let mut checkpoints: Vec<Listed> = Vec::new();
    for id in ids {
        let mut damage = Vec::new();
        let counts = store.has_manifest(id) || run.whole.contains(&id);
        let manifest = if counts { tolerate(store.manifest(id), &mut damage)? } else { None };
        if let Some(manifest) = &manifest {
            examine_parts(store, manifest, thorough, &mut damage)?;
            let is_sound =
                |base: &&Id| checkpoints.iter().any(|listed| listed.complete && listed.name == base.to_string());
            let broken = manifest.bases.iter().find(|base| !is_sound(base));
            damage.extend(broken.map(|base| format!("{id} builds on {base}, which is damaged or missing")));
        }
        // A running job may have removed it meanwhile.
        if !damage.is_empty() && !store.file(id, MANIFEST).path.exists() && has_dropped(store, id) {
            continue;
        }
        checkpoints.push(Listed {
            name: id.to_string(),
            step: id.step,
            complete: counts && damage.is_empty(),
            kept: id.kept,
            base: manifest.as_ref().and_then(|manifest| Some(manifest.bases.last()?.step)),
            ranks: manifest.as_ref().map(Manifest::ranks),
            bytes: manifest.as_ref().map(|manifest| manifest.parts.iter().map(|part| part.bytes).sum()),
            time: manifest.map(|manifest| manifest.time),
            damage,
        });
    }
    Ok(Report { checkpoints, damage, local_dir: run.local_dir.map(|path| path.display().to_string()) })
}

fn has_dropped(store: &Store, id: Id) -> bool {
    store.read_run(&mut Vec::new()).is_ok_and(|run| !run.whole.contains(&id))
}

fn examine_parts(store: &Store, manifest: &Manifest, thorough: bool, damage: &mut Vec<String>) -> Result<()> {
    for (part, info) in manifest.parts.iter().enumerate() {
        let location = store.file(manifest.id, Fragment::Part(part));
        let found = location.path.metadata().map_err(super::fault::Fault::reading(&location.path));
        match tolerate(found, damage)?.map(|found| found.len()) {
            Some(len) if len != info.bytes as u64 => {
                damage.push(format!("{} has {len} bytes instead of {}", location.path.display(), info.bytes));
            }
            Some(_) if thorough => _ = tolerate(Reader::verify(&location), damage)?,
            _ => {}
        }
    }
    Ok(())
}
