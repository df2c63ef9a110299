//! `DIR/succeeded.jsonl`: the members that need not run again. Each gets its line as soon as its launch has ended.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::colocate::App;
use crate::report::files;

const NAME: &str = "succeeded.jsonl";

#[derive(Serialize, Deserialize)]
struct Line {
    name: String,
    /// A member that has changed since is another member.
    fingerprint: String,
    succeeded: bool,
}

pub struct Ledger {
    path: PathBuf,
    /// `None` in a dry run.
    file: Option<File>,
    /// The fingerprints of those that have succeeded, by name.
    successes: HashMap<String, String>,
}

impl Ledger {
    pub fn read(directory: &Path) -> Self {
        let path = directory.join(NAME);
        let mut successes = HashMap::new();
        // A run that was killed may have left half a line.
        let bytes = fs::read(&path).unwrap_or_default();
        for line in bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok()) {
            if line.succeeded {
                successes.insert(line.name, line.fingerprint);
            } else {
                successes.remove(&line.name);
            }
        }
        Self { path, file: None, successes }
    }

    /// Reads it, and keeps other runs out of `directory`. NFS locks this file, where it cannot lock a directory.
    pub fn open(directory: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(directory.join(NAME));
        let file = file.with_context(|| format!("cannot write in {}; see --out", directory.display()))?;
        files::claim(&file, directory)?;
        Ok(Self { file: Some(file), ..Self::read(directory) })
    }

    pub fn has_succeeded(&self, member: &App) -> bool {
        self.successes.get(&member.name).is_some_and(|known| *known == fingerprint(member))
            && member.missing_done_file().is_none()
    }

    /// A member that starts again overwrites its results, so an earlier success no longer counts.
    pub fn note_start(&self, member: &App) -> Result<()> {
        if self.successes.contains_key(&member.name) { self.append(member, false) } else { Ok(()) }
    }

    pub fn note_success(&self, member: &App) -> Result<()> {
        self.append(member, true)
    }

    fn append(&self, member: &App, succeeded: bool) -> Result<()> {
        let line =
            serde_json::to_string(&Line { name: member.name.clone(), fingerprint: fingerprint(member), succeeded })?;
        // The break comes first, which closes any half line.
        let written = self.file.iter().try_for_each(|mut file| file.write_all(format!("\n{line}").as_bytes()));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn fingerprint(App { command, directory, environment, input, demand, .. }: &App) -> String {
    let essence = (command, directory.as_os_str(), environment, input, demand.ranks);
    format!("{:016x}", XxHash3_64::oneshot(&postcard::to_stdvec(&essence).expect("plain data")))
}
