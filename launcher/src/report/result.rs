//! `DIR/result.json`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::FORMAT;
use super::verdict::Verdict;
use crate::error::usage;
use crate::job::{Journal, Outcome, Rank};
use crate::plan::Role;

#[derive(Serialize)]
pub struct Placement<'a> {
    pub host: &'a str,
    pub role: Role,
    pub app: &'a str,
    pub rank: usize,
    pub cpus: &'a [usize],
}

#[derive(Serialize)]
struct Contents<'a> {
    format: u32,
    exit_code: u8,
    wall_s: f64,
    causes: &'a [String],
    placement: Vec<Placement<'a>>,
    clients: Vec<Value>,
    servers: Vec<Value>,
    incomplete: Vec<Value>,
    failures: Vec<Value>,
}

pub struct ResultFile(PathBuf);

impl ResultFile {
    /// Finds out before the run whether the file can be written, and removes that of an earlier run.
    pub fn prepare(directory: &Path) -> Result<Self> {
        let path = directory.join("result.json");
        fs::create_dir_all(directory)
            .and_then(|()| Ok(access(directory, AccessFlags::W_OK)?))
            .and_then(|()| if path.exists() { fs::remove_file(&path) } else { Ok(()) })
            .map_err(|error| {
                usage(format!("--out {}: {error}; name a directory you can write to", directory.display()))
            })?;
        Ok(Self(path))
    }

    pub fn write(self, outcome: &Outcome, verdict: &Verdict) -> Result<()> {
        let draft = self.0.with_extension("json.part");
        let write = || -> io::Result<()> {
            let mut file = BufWriter::new(File::create(&draft)?);
            serde_json::to_writer_pretty(&mut file, &contents(outcome, verdict))?;
            writeln!(file).and_then(|()| file.flush())?;
            fs::rename(&draft, &self.0)
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }
}

fn contents<'a>(Outcome { journal, wall }: &'a Outcome, verdict: &'a Verdict) -> Contents<'a> {
    let placement = journal.ranks.iter().enumerate();
    Contents {
        format: FORMAT,
        exit_code: verdict.status,
        wall_s: wall.as_secs_f64(),
        causes: &verdict.causes,
        placement: placement
            .map(|(rank, Rank { host, role, app, cpus, .. })| Placement { host, role: *role, app, rank, cpus })
            .collect(),
        clients: rows(
            journal,
            |rank| &rank.clients,
            |rank, client| {
                let causes =
                    client.stalls.by_cause().map(|(cause, time)| (cause.replace(' ', "_"), json!(time.as_secs_f64())));
                json!({
                    "rank": rank,
                    "calls": client.calls,
                    "bytes_sent": client.bytes_sent,
                    "bytes_received": client.bytes_received,
                    "stalled_s": client.stalls.total().as_secs_f64(),
                    "stalls_s": Map::from_iter(causes),
                    "server_busy_s": client.server_busy.as_secs_f64(),
                })
            },
        ),
        servers: rows(
            journal,
            |rank| &rank.servers,
            |rank, server| {
                let (busy, lifetime) = (server.busy.as_secs_f64(), server.lifetime.as_secs_f64());
                json!({ "rank": rank, "calls": server.calls, "busy_s": busy, "lifetime_s": lifetime })
            },
        ),
        incomplete: rows(
            journal,
            |rank| rank.incomplete.as_deref().unwrap_or_default(),
            |rank, work| json!({ "server": rank, "client": work.client, "handler": work.handler, "calls": work.calls }),
        ),
        failures: rows(
            journal,
            |rank| rank.failure.as_slice(),
            |rank, reason| json!({ "rank": rank, "reason": reason }),
        ),
    }
}

/// A row for each of every rank's `items`.
fn rows<T>(journal: &Journal, items: fn(&Rank) -> &[T], row: fn(usize, &T) -> Value) -> Vec<Value> {
    journal.each(items).map(|(rank, item)| row(rank, item)).collect()
}
