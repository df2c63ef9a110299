//! `--offload-io`: what each node's file server has done.

use std::time::Duration;

use fatnode_node::size;
use fatnode_offload_files::Account;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::table::{Cell, Table, Topic};
use crate::job::{Journal, Rank};

/// Stalls that take this much of a run are worth a remedy.
const NOTABLE: f64 = 0.02;
const SHOWN_FAILURES: usize = 20;

const FILE_SERVERS: Topic = Topic {
    key: "file-servers",
    title: "Offloaded files",
    note: "Stalls are summed over a host's processes. The final drain is how long its server went on after the job.",
};

#[derive(Serialize, Deserialize)]
pub struct FileServer {
    host: String,
    bytes: u64,
    peak_buffer_bytes: u64,
    stalled_s: f64,
    hand_off_s: f64,
    pool_full_s: f64,
    waiting_s: f64,
    drain_s: f64,
    busy_s: f64,
    lifetime_s: f64,
}

fn accounts<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> impl Iterator<Item = (&'a str, &'a Account)> {
    ranks.into_iter().filter_map(|rank| Some((rank.host.as_str(), rank.file_account.as_ref()?)))
}

fn stalled(account: &Account) -> Duration {
    account.hand_off + account.pool_full + account.waiting
}

pub fn rows<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> Vec<FileServer> {
    let row = |(host, account): (&str, &Account)| FileServer {
        host: host.to_owned(),
        bytes: account.bytes,
        peak_buffer_bytes: account.peak_bytes,
        stalled_s: stalled(account).as_secs_f64(),
        hand_off_s: account.hand_off.as_secs_f64(),
        pool_full_s: account.pool_full.as_secs_f64(),
        waiting_s: account.waiting.as_secs_f64(),
        drain_s: account.drain.as_secs_f64(),
        busy_s: account.busy.as_secs_f64(),
        lifetime_s: account.lifetime.as_secs_f64(),
    };
    accounts(ranks).map(row).collect()
}

pub fn table(servers: &[FileServer]) -> Table {
    Table::new(
        FILE_SERVERS,
        servers,
        &[
            ("host", "host", |server| Cell::text(&server.host)),
            ("bytes", "offloaded", |server| Cell::figure(Some(server.bytes), size::show)),
            ("peak_buffer_bytes", "most in the pool", |server| {
                Cell::figure(Some(server.peak_buffer_bytes), size::show)
            }),
            ("stalled_s", "stalled", |server| Cell::seconds(server.stalled_s)),
            ("drain_s", "final drain", |server| Cell::seconds(server.drain_s)),
            ("busy_s", "busy", |server| Cell::seconds(server.busy_s)),
            ("lifetime_s", "lifetime", |server| Cell::seconds(server.lifetime_s)),
        ],
    )
}

/// The lines for the end of a run.
pub fn summary(journal: &Journal, wall: Duration) -> Vec<String> {
    let accounts = accounts(&journal.ranks).collect_vec();
    let Some(&(host, worst)) = accounts.iter().max_by_key(|(_, account)| stalled(account)) else { return Vec::new() };
    let all = || accounts.iter().map(|(_, account)| account);
    let load = |account: &Account| 100.0 * account.busy.div_duration_f64(account.lifetime);
    let (busiest, most) = accounts.iter().max_by(|(_, a), (_, b)| load(a).total_cmp(&load(b))).unwrap_or(&accounts[0]);
    let Account { hand_off, pool_full, waiting, .. } = worst;
    let mut lines = vec![
        format!(
            "files: offloaded {}; final drain {:.1?}",
            size::show(all().map(|account| account.bytes).sum()),
            all().map(|account| account.drain).max().unwrap_or_default()
        ),
        format!(
            "files: processes stalled for at most {:.1?} together ({host}: handing over {hand_off:.1?}, \
             pool full {pool_full:.1?}, waiting for their files {waiting:.1?})",
            stalled(worst)
        ),
        format!(
            "files: server load: busy {:.0}% of the time on average, at most {:.0}% ({busiest})",
            all().map(|account| load(account)).sum::<f64>() / accounts.len() as f64,
            load(most)
        ),
    ];
    if *pool_full > wall.mul_f64(NOTABLE) {
        lines.push("files: the pool ran full: raise --buffer, unless the server was always busy".to_owned());
    }
    let matched = all().fold(0, |matched, account| matched | account.matched);
    let unmatched = journal.file_patterns.iter().zip(0..).filter(|(_, at)| matched >> at & 1 == 0);
    lines.extend(unmatched.map(|(pattern, _)| {
        format!(
            "--offload-io {} matched nothing that the program opened for writing; --profile lists its files",
            shell_words::quote(pattern)
        )
    }));
    lines
}

/// The files that are lost, other than those among the `causes` of the job's failure.
pub fn losses(journal: &Journal, causes: &[String]) -> Vec<String> {
    let mut losses = journal.ranks.iter().flat_map(|rank| &rank.file_losses).filter(|loss| !causes.contains(loss));
    let mut lines = losses.by_ref().take(SHOWN_FAILURES).cloned().collect_vec();
    if let more @ 1.. = losses.count() {
        lines.push(format!("{more} more failures of files, which --out lists in result.json"));
    }
    lines
}
