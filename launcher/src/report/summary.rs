//! The few lines with which a run ends.

use std::cmp::Reverse;
use std::time::Duration;

use fatnode_node::records::{ClientStats, ServerStats};
use fatnode_node::size;
use itertools::Itertools;

use super::counted;
use crate::job::{Journal, Outcome, Rank};
use crate::plan::Role;
use crate::topology::ranges;

/// Stalls for lack of room that take this much of a run are worth a remedy.
const NOTABLE: f64 = 0.02;
const SHOWN_INCOMPLETE: usize = 20;

/// `3 application ranks and 1 server`.
pub fn census(roles: impl Iterator<Item = Role>) -> String {
    let (servers, apps): (Vec<_>, Vec<_>) = roles.partition(|&role| role == Role::Server);
    let counts = [(apps.len(), "application rank"), (servers.len(), "server")];
    counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).join(" and ")
}

pub fn lines(Outcome { journal, wall }: &Outcome) -> Vec<String> {
    let hosts = counted(journal.ranks.iter().map(|rank| &rank.host).unique().count(), "host");
    let ran = format!("{} ran for {wall:.2?} on {hosts}", census(journal.ranks.iter().map(|rank| rank.role)));
    let clients = journal.each(|rank| &rank.clients).collect_vec();
    let servers = journal.each(|rank| &rank.servers).collect_vec();
    [
        Some(ran),
        traffic(&clients),
        stalls(&clients, *wall),
        load(&servers),
        advice(&clients, *wall),
        progress(journal.ranks.iter(), *wall),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What the progress engines of `ranks` have cost, if they had any.
pub fn progress<'a>(ranks: impl Iterator<Item = &'a Rank>, wall: Duration) -> Option<String> {
    let engines =
        ranks.flat_map(|rank| rank.progress.iter().map(|engine| (engine, rank.spare.is_some()))).collect_vec();
    let cpu = engines.iter().map(|(engine, _)| engine.cpu).sum::<Duration>().checked_div(engines.len() as u32)?;
    let polls = engines.iter().map(|(engine, _)| engine.polls as usize).sum::<usize>() / engines.len();
    let on_spare_cpus = engines.iter().filter(|(_, spare)| *spare).count();
    Some(format!(
        "progress: {}, {on_spare_cpus} on spare CPUs; on average {} and {cpu:.1?} of CPU time ({:.1}% of the run)",
        counted(engines.len(), "engine"),
        counted(polls, "poll"),
        100.0 * cpu.div_duration_f64(wall)
    ))
}

fn mean(clients: &[(usize, &ClientStats)], time: impl Fn(&ClientStats) -> Duration) -> Duration {
    clients.iter().map(|(_, client)| time(client)).sum::<Duration>() / clients.len().max(1) as u32
}

fn stalls(clients: &[(usize, &ClientStats)], wall: Duration) -> Option<String> {
    let (rank, worst) = clients.iter().max_by_key(|(_, client)| client.stalls.total())?;
    let average = mean(clients, |client| client.stalls.total());
    let causes = worst.stalls.by_cause().into_iter().filter(|(_, time)| *time > worst.stalls.total() / 10);
    let causes = causes.sorted_by_key(|(_, time)| Reverse(*time)).map(|(cause, time)| format!(", {cause} {time:.1?}"));
    Some(format!(
        "stalls: ranks stood still for {average:.1?} on average ({:.1}% of the run), at most {:.1?} (rank {rank}{})",
        100.0 * average.div_duration_f64(wall),
        worst.stalls.total(),
        causes.format("")
    ))
}

fn traffic(clients: &[(usize, &ClientStats)]) -> Option<String> {
    let bytes = clients.iter().map(|(_, client)| client.bytes_sent + client.bytes_received).sum();
    let calls = clients.iter().map(|(_, client)| client.calls as usize).sum();
    (!clients.is_empty()).then(|| format!("offloaded: {} with {}", counted(calls, "call"), size::show(bytes)))
}

fn load(servers: &[(usize, &ServerStats)]) -> Option<String> {
    let percent =
        |server: &ServerStats| 100.0 * server.busy.div_duration_f64(server.lifetime.max(Duration::from_nanos(1)));
    let (rank, busiest) = servers.iter().max_by(|(_, a), (_, b)| percent(a).total_cmp(&percent(b)))?;
    let average = servers.iter().map(|(_, server)| percent(server)).sum::<f64>() / servers.len() as f64;
    Some(format!(
        "server load: busy {average:.0}% of the time on average, at most {:.0}% (rank {rank})",
        percent(busiest)
    ))
}

fn advice(clients: &[(usize, &ClientStats)], wall: Duration) -> Option<String> {
    let for_room = mean(clients, |client| client.stalls.pool_full + client.stalls.queue_full);
    (for_room > wall.mul_f64(NOTABLE))
        .then(|| "the servers fell behind: add servers if they were always busy, or raise --buffer if not".to_owned())
}

/// What the servers of a stopped job have left undone.
pub fn incomplete(journal: &Journal) -> Vec<String> {
    let mut undone = journal.each(|rank| rank.incomplete.as_deref().unwrap_or_default());
    let shown = undone.by_ref().take(SHOWN_INCOMPLETE);
    let mut lines = shown.map(|(server, work)| format!("incomplete: {work} (server on rank {server})")).collect_vec();
    if let more @ 1.. = undone.count() {
        lines.push(format!("incomplete: {more} more, which --out lists in result.json"));
    }

    let serving = journal
        .ranks
        .iter()
        .enumerate()
        .filter(|(_, rank)| rank.has_split && (rank.role == Role::Server || !journal.is_served(rank)));
    let silent = serving
        .clone()
        .filter(|(_, rank)| rank.servers.is_empty() && rank.incomplete.is_none() && rank.failure.is_none());
    let silent = silent.map(|(number, _)| number).collect_vec();
    if journal.troubles.is_empty() {
        return lines;
    }
    if !silent.is_empty() {
        let noun = if silent.len() == 1 { "the server on rank" } else { "the servers on ranks" };
        lines.push(format!("possibly incomplete: any call to {noun} {}, which left no account", ranges(&silent)));
    } else if lines.is_empty() && serving.clone().any(|(_, rank)| rank.incomplete.is_some()) {
        lines.push("the servers finished all that they had accepted".to_owned());
    }
    lines
}
