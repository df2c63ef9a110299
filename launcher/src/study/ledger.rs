//! A study's directory, and its record of the runs that are done.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fatnode_colocate::{Run, Timing, Timings};
use fatnode_offload_services::durable;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::error::usage;
use crate::report::files;
use crate::report::profile::Profile;

const FILE: &str = "fatnode-study.json";
const RUNS: &str = "runs";
const DEFAULT_DIRECTORY: &str = "fatnode-study";

pub struct Ledger {
    pub directory: PathBuf,
    contents: Contents,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    identity: Identity,
    runs: Vec<Entry>,
}

/// A run that has succeeded.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub run: Run,
    pub timings: Vec<Timing>,
    pub profile: Option<Profile>,
    pub wall_s: f64,
    /// The directory with its logs, inside the study's.
    pub logs: PathBuf,
}

/// Whether `directory` belongs to a study.
pub fn is_in(directory: &Path) -> bool {
    directory.join(FILE).exists()
}

impl Ledger {
    /// Begins or resumes the study in `out`. Without one, it takes the first default directory that allows either.
    pub fn open(out: Option<&Path>, identity: Identity) -> Result<Self> {
        let directory = out.map_or_else(|| default_directory(&identity), Path::to_owned);
        let refuse = |why: String| usage(format!("{}: {why}; name another directory with --out", directory.display()));
        let lock = fs::create_dir_all(&directory).and_then(|()| File::open(&directory));
        let lock = lock.map_err(|error| refuse(error.to_string()))?;
        files::claim(&lock, &directory)?;
        let contents =
            earlier(&directory, &identity).map_err(refuse)?.unwrap_or(Contents { identity, runs: Vec::new() });
        let mut ledger = Self { directory: directory.clone(), contents, _lock: lock };
        ledger.save().map_err(|error| refuse(format!("{error:#}")))?;
        Ok(ledger)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.contents.runs
    }

    pub fn timings(&self) -> Timings {
        self.entries().iter().map(|entry| (entry.run.clone(), entry.timings.clone())).collect()
    }

    /// An empty directory for the next run, relative to the study's. An attempt that did not succeed makes way.
    pub fn next_logs(&self) -> Result<PathBuf> {
        let logs = Path::new(RUNS).join(format!("{:03}", self.entries().len() + 1));
        let path = self.directory.join(&logs);
        let cleared = if path.exists() { fs::remove_dir_all(&path) } else { Ok(()) };
        cleared.and_then(|()| fs::create_dir_all(&path)).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(logs)
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.contents.runs.push(entry);
        self.save()
    }

    pub fn save(&mut self) -> Result<()> {
        self.contents.identity.forget_outputs();
        Ok(durable::write(&self.directory.join(FILE), &serde_json::to_vec_pretty(&self.contents)?)?)
    }
}

fn default_directory(identity: &Identity) -> PathBuf {
    let names =
        [DEFAULT_DIRECTORY.to_owned()].into_iter().chain((2..).map(|number| format!("{DEFAULT_DIRECTORY}-{number}")));
    let is_usable = |path: &PathBuf| !path.exists() || is_in(path) && earlier(path, identity).is_ok();
    names.map(PathBuf::from).find(is_usable).expect("the names do not run out")
}

/// What there is to resume in `directory`. The error says why this study may not use it.
fn earlier(directory: &Path, identity: &Identity) -> Result<Option<Contents>, String> {
    if !is_in(directory) {
        let names =
            fs::read_dir(directory).map_err(|error| error.to_string())?.flatten().map(|entry| entry.file_name());
        let taken = names.filter_map(|name| name.into_string().ok()).find(|name| name == RUNS || files::is_own(name));
        return taken.map_or(Ok(None), |name| Err(format!("the study would overwrite its `{name}`")));
    }
    let unreadable = |error: String| format!("its {FILE} cannot be read ({error})");
    let bytes = fs::read(directory.join(FILE)).map_err(|error| unreadable(error.to_string()))?;
    let contents: Contents = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
    if contents.runs.iter().any(|entry| entry.timings.len() != entry.run.setup.programs().len()) {
        return Err(unreadable("a run lacks its timings".into()));
    }
    match contents.identity.difference(identity) {
        // As when the first run has failed for a typing error, which is now corrected.
        _ if contents.runs.is_empty() => Ok(None),
        Some(what) => Err(format!("it holds a study that differs in {what}")),
        None => Ok(Some(contents)),
    }
}

#[test]
fn a_time_is_read_back_to_its_last_digit() {
    assert_eq!(serde_json::from_str::<f64>("1.4201473919999998").unwrap(), 1.4201473919999998);
}
