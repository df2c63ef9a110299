//! Which ranks are servers, and which server each client has as its home. Plain data, no MPI.

use std::collections::HashMap;

/// Which ranks become servers. A count of 0, or no flag set, is the same as `Threads`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Servers {
    /// None do: each client gets a server thread.
    Threads,
    /// The highest so many on each node.
    PerNode(usize),
    /// The highest so many of all.
    Total(usize),
    /// All on the last so many nodes.
    Nodes(usize),
    /// Those that pass `true`.
    Flag(bool),
}

/// A place in a row, counted from 0, and the row's length.
pub type Place = (usize, usize);

impl Servers {
    /// Whether they include the rank at these places in the job and on its node, given its node's place.
    /// Only `Nodes` asks for that.
    pub(crate) fn include(self, in_job: Place, on_node: Place, node: impl FnOnce() -> Place) -> bool {
        let among_last = |count: usize, (place, len): Place| len - place <= count;
        match self {
            Self::Threads => false,
            Self::PerNode(count) => among_last(count, on_node),
            Self::Total(count) => among_last(count, in_job),
            Self::Nodes(count) => among_last(count, node()),
            Self::Flag(is_server) => is_server,
        }
    }
}

/// One rank of a node.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    /// Its number, if it is a server.
    pub server: Option<usize>,
    /// The NUMA domain that it is bound to.
    pub domain: Option<u32>,
}

/// For each member that is a client, its home among the servers of the node.
///
/// Clients go to a server in their own NUMA domain, in even blocks. Those without one then fill up
/// the servers that have fewest.
pub fn homes_on_node(members: &[Member]) -> Vec<Option<usize>> {
    let mut homes = vec![None; members.len()];
    let servers: Vec<_> = members.iter().filter_map(|member| Some((member.server?, member.domain))).collect();
    let mut clients_by_domain: HashMap<Option<u32>, Vec<usize>> = HashMap::new();
    for (position, member) in members.iter().enumerate().filter(|(_, member)| member.server.is_none()) {
        let near = member.domain.filter(|_| servers.iter().any(|(_, domain)| *domain == member.domain));
        clients_by_domain.entry(near).or_default().push(position);
    }
    let far = clients_by_domain.remove(&None).unwrap_or_default();
    let mut load = vec![0; servers.len()];
    for (domain, clients) in clients_by_domain {
        let near: Vec<_> = (0..servers.len()).filter(|&server| servers[server].1 == domain).collect();
        for (place, &client) in clients.iter().enumerate() {
            let server = near[block_of((place, clients.len()), near.len())];
            load[server] += 1;
            homes[client] = Some(servers[server].0);
        }
    }
    let mut fillers: Vec<_> = std::iter::from_fn(|| {
        let server = (0..servers.len()).min_by_key(|&server| load[server])?;
        load[server] += 1;
        Some(servers[server].0)
    })
    .take(far.len())
    .collect();
    // Neighbouring ranks share a server, which can then merge their data.
    fillers.sort_unstable();
    far.into_iter().zip(fillers).for_each(|(client, server)| homes[client] = Some(server));
    homes
}

/// Which of `blocks` even blocks holds `place`.
pub fn block_of((place, len): Place, blocks: usize) -> usize {
    place * blocks / len
}

/// How many of `len` places [`block_of`] puts in this block.
pub fn block_len((block, blocks): Place, len: usize) -> usize {
    ((block + 1) * len).div_ceil(blocks) - (block * len).div_ceil(blocks)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn spread(counts: impl Iterator<Item = usize> + Clone) -> usize {
        counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)
    }

    #[test]
    fn unbound_clients_that_do_not_divide_evenly_form_blocks() {
        let members: Vec<_> =
            [None, None, None, None, None, Some(7), Some(8)].map(|server| Member { server, domain: None }).into();
        assert_eq!(homes_on_node(&members), [Some(7), Some(7), Some(7), Some(8), Some(8), None, None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_client_gets_a_near_server_and_near_servers_share_evenly(
            ranks in prop::collection::vec((prop::bool::weighted(0.1), prop::option::weighted(0.9, 0..8u32)), 1..512),
        ) {
            let members: Vec<_> =
                ranks.iter().enumerate().map(|(i, &(is_server, domain))| Member { server: is_server.then_some(i), domain }).collect();
            let servers: Vec<_> = members.iter().filter(|member| member.server.is_some()).collect();
            let homes = homes_on_node(&members);
            for (member, home) in members.iter().zip(&homes) {
                prop_assert_eq!(home.is_some(), member.server.is_none() && !servers.is_empty());
                if let Some(home) = *home {
                    prop_assert!(members[home].server.is_some());
                    let has_near = member.domain.is_some() && servers.iter().any(|server| server.domain == member.domain);
                    prop_assert!(!has_near || members[home].domain == member.domain);
                }
            }
            for domain in (0..8).map(Some) {
                let near = servers.iter().filter(|server| server.domain == domain);
                prop_assert!(spread(near.map(|server| homes.iter().filter(|home| **home == server.server).count())) <= 1);
            }
        }

        #[test]
        fn servers_expect_exactly_the_remote_clients_that_choose_them(clients in 0..300usize, servers in 1..40usize) {
            let chosen = |server| (0..clients).filter(|&client| block_of((client, clients), servers) == server).count();
            prop_assert!((0..servers).all(|server| chosen(server) == block_len((server, servers), clients)));
            prop_assert!(spread((0..servers).map(chosen)) <= 1);
        }
    }
}
