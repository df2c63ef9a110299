//! Puts the clients' items of a list in rank order, wherever the ranks' servers are.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::team::Team;

pub struct Spans {
    /// The place in the list of each of this server's clients.
    pub each: Vec<Range<usize>>,
    pub total: usize,
}

/// Collective. `counts` has the rank and the items of this server's clients, in rank order.
/// Each server adds up the counts of a stretch of ranks, so none needs to see them all.
pub fn line_up(team: Team, clients: usize, counts: &[(usize, usize)]) -> Spans {
    let accountant = |(client, _): &(usize, usize)| client * team.size() / clients;
    let letters =
        counts.chunk_by(|a, b| accountant(a) == accountant(b)).map(|counts| (accountant(&counts[0]), counts.to_vec()));
    let mut accounts = Vec::new();
    for (server, counts) in team.send(letters) {
        accounts.extend(counts.into_iter().map(|(client, count)| (client, count, server)));
    }
    accounts.sort_unstable();
    let (before, total) = team.before_and_total(accounts.iter().map(|(_, count, _)| *count as u64).sum());
    let (mut next, mut answers) = (before as usize, BTreeMap::<_, Vec<_>>::new());
    for (_, count, server) in accounts {
        answers.entry(server).or_default().push(next..next + count);
        next += count;
    }
    Spans { each: team.send(answers).into_iter().flat_map(|(_, spans)| spans).collect(), total: total as usize }
}
