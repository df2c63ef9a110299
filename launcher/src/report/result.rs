//! `DIR/result.json`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::file_servers::{self, FileServer};
use super::profile::Profile;
use super::saved::Nodes;
use super::verdict::Verdict;
use super::{FORMAT, closing, files};
use crate::colocate::{AppOutcome, Colocation, Mode, Outcomes};
use crate::error::usage;
use crate::job::{Outcome, Rank};
use crate::overlap::Findings;
use crate::plan::Role;

#[derive(Serialize)]
pub struct Placement<'a> {
    pub host: &'a str,
    pub role: Role,
    pub app: &'a str,
    pub rank: usize,
    pub cpus: &'a [usize],
}

impl<'a> Placement<'a> {
    /// The rank, its progress engine if that has a `spare` CPU, and its host's file server if it is the last there.
    pub fn with_helpers(
        self,
        spare: &'a Option<usize>,
        file_server: Option<&'a [usize]>,
    ) -> impl Iterator<Item = Self> {
        let engine = spare.is_some().then_some(Self { role: Role::Progress, cpus: spare.as_slice(), ..self });
        let file_server = file_server.map(|cpus| Self { role: Role::Server, cpus, ..self });
        [self].into_iter().chain(engine).chain(file_server)
    }
}

#[derive(Serialize)]
struct Contents<'a> {
    format: u32,
    exit_code: u8,
    wall_s: f64,
    causes: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    apps: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    last_output: Vec<String>,
    #[serde(flatten)]
    overlap: Option<&'a Findings>,
    profile: Vec<Profile>,
    placement: Vec<Placement<'a>>,
    nodes: Vec<Nodes>,
    clients: Vec<Value>,
    servers: Vec<Value>,
    file_servers: Vec<FileServer>,
    progress: Vec<Value>,
    incomplete: Vec<Value>,
    failures: Vec<Value>,
}

pub struct ResultFile {
    directory: PathBuf,
    _lock: File,
}

impl ResultFile {
    /// Finds out before the run whether the file can be written, keeps other jobs out, and removes that of an earlier one.
    pub fn prepare(directory: &Path) -> Result<Self> {
        let refuse =
            |error| usage(format!("--out {}: {error}; name a directory you can write to", directory.display()));
        let writable = fs::create_dir_all(directory).and_then(|()| Ok(access(directory, AccessFlags::W_OK)?));
        let lock = writable.and_then(|()| File::open(directory)).map_err(refuse)?;
        files::claim(&lock, directory)?;
        let earlier = ["result.json", files::PAGE].map(|name| directory.join(name));
        earlier.iter().filter(|path| path.exists()).try_for_each(fs::remove_file).map_err(refuse)?;
        Ok(Self { directory: directory.to_owned(), _lock: lock })
    }

    pub fn write(self, Outcome { journal, wall }: &Outcome, verdict: &Verdict) -> Result<()> {
        let ranks: Vec<_> = journal.ranks.iter().enumerate().collect();
        self.save(&contents(&ranks, verdict.status, *wall, &verdict.causes))
    }

    pub fn write_colocated(self, job: &Colocation, outcomes: &Outcomes) -> Result<()> {
        let ranks = outcomes.apps.iter().flat_map(|app| &app.ranks).enumerate();
        let is_shared = job.mode == Mode::SharedWorld;
        let ranks: Vec<_> =
            ranks.map(|(in_job, rank)| (if is_shared { in_job } else { rank.own_rank }, rank)).collect();
        let apps = job.apps.iter().zip(&outcomes.apps).map(|(app, AppOutcome { fate, start, wall, .. })| {
            json!({
                "name": app.name,
                "ranks": app.demand.ranks,
                "state": fate.word().replace(' ', "_"),
                "exit_code": fate.status(),
                "start_s": start.as_secs_f64(),
                "wall_s": wall.as_secs_f64(),
                "directory": app.directory.to_string_lossy(),
            })
        });
        self.save(&Contents {
            apps: apps.collect(),
            last_output: closing::last_output(outcomes),
            ..contents(&ranks, outcomes.status, outcomes.wall, &outcomes.causes)
        })
    }

    /// The placement is that of `outcome`, one of the runs.
    pub fn write_overlap(
        self,
        Outcome { journal, wall }: &Outcome,
        verdict: &Verdict,
        findings: &Findings,
    ) -> Result<()> {
        let ranks: Vec<_> = journal.ranks.iter().enumerate().collect();
        self.save(&Contents { overlap: Some(findings), ..contents(&ranks, verdict.status, *wall, &verdict.causes) })
    }

    fn save(self, contents: &Contents) -> Result<()> {
        files::save(&self.directory, contents)
    }
}

/// Each of `ranks` comes with its number in the world that it sees.
fn contents<'a>(ranks: &[(usize, &'a Rank)], exit_code: u8, wall: Duration, causes: &'a [String]) -> Contents<'a> {
    let failure = |rank: usize, reason: &String| json!({ "rank": rank, "reason": reason });
    Contents {
        format: FORMAT,
        exit_code,
        wall_s: wall.as_secs_f64(),
        causes,
        apps: Vec::new(),
        last_output: Vec::new(),
        overlap: None,
        profile: Profile::all(ranks.iter().map(|(_, rank)| *rank)),
        nodes: Nodes::of(ranks.iter().filter_map(|(_, rank)| Some((rank.host.as_str(), rank.node.as_deref()?)))),
        placement: ranks
            .iter()
            .flat_map(|&(rank, Rank { host, role, app, cpus, spare, file_server, .. })| {
                Placement { host, role: *role, app, rank, cpus }.with_helpers(spare, file_server.as_deref())
            })
            .collect(),
        clients: rows(
            ranks,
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
            ranks,
            |rank| &rank.servers,
            |rank, server| {
                let (busy, lifetime) = (server.busy.as_secs_f64(), server.lifetime.as_secs_f64());
                json!({ "rank": rank, "calls": server.calls, "busy_s": busy, "lifetime_s": lifetime })
            },
        ),
        file_servers: file_servers::rows(ranks.iter().map(|(_, rank)| *rank)),
        progress: rows(
            ranks,
            |rank| &rank.progress,
            |rank, engine| json!({ "rank": rank, "polls": engine.polls, "cpu_s": engine.cpu.as_secs_f64() }),
        ),
        incomplete: rows(
            ranks,
            |rank| rank.incomplete.as_deref().unwrap_or_default(),
            |rank, work| json!({ "server": rank, "client": work.client, "handler": work.handler, "calls": work.calls }),
        ),
        failures: [
            rows(ranks, |rank| rank.failure.as_slice(), failure),
            rows(ranks, |rank| &rank.file_losses, failure),
        ]
        .concat(),
    }
}

/// A row for each of every rank's `items`, which also names its program.
fn rows<T>(ranks: &[(usize, &Rank)], items: fn(&Rank) -> &[T], row: fn(usize, &T) -> Value) -> Vec<Value> {
    let all = ranks.iter().flat_map(|&(number, rank)| items(rank).iter().map(move |item| (row(number, item), rank)));
    let named = all.map(|(mut row, rank)| {
        row["app"] = json!(rank.app);
        row
    });
    named.collect()
}
