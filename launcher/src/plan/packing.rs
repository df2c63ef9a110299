//! Hands out cores to the members of an ensemble, and takes them back.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Demand, HostPlan, Role, Seat};
use crate::hosts::Host;
use crate::topology::{Node, cpus_of};

pub struct Packer<'a> {
    hosts: &'a [Host],
    nodes: &'a [&'a Node],
    free: Vec<Free>,
    /// The hosts, the one with the most free cores first.
    roomiest: BTreeSet<(Reverse<usize>, usize)>,
    /// The most cores and slots that a host has.
    largest: (usize, usize),
}

struct Free {
    /// Positions in the node's cores, ascending.
    cores: Vec<usize>,
    slots: usize,
}

/// The part of one host that a member has.
pub struct Berth {
    pub host: usize,
    cores: Vec<usize>,
    ranks: usize,
    pub plan: HostPlan,
}

impl<'a> Packer<'a> {
    pub fn new(hosts: &'a [Host], nodes: &'a [&'a Node]) -> Self {
        let all = |(host, node): (&Host, &&Node)| Free {
            cores: (0..node.cores.len()).collect(),
            slots: host.slots.unwrap_or(usize::MAX),
        };
        let free = hosts.iter().zip(nodes).map(all).collect_vec();
        let roomiest = free.iter().enumerate().map(|(at, free)| free.key(at)).collect();
        let largest = free.iter().map(|free| (free.cores.len(), free.slots)).max().unwrap_or_default();
        Self { hosts, nodes, free, roomiest, largest }
    }

    /// Cores for a member, if enough are free. It spans hosts only if no single one could hold it.
    pub fn take(&mut self, demand: &Demand) -> Option<Vec<Berth>> {
        let fits_on_one = demand.ranks_on(self.largest.0).min(self.largest.1) >= demand.ranks;
        let (mut shares, mut left) = (Vec::new(), demand.ranks);
        for &(_, at) in &self.roomiest {
            let ranks = demand.ranks_on(self.free[at].cores.len()).min(self.free[at].slots).min(left);
            if ranks == 0 {
                break;
            } else if ranks == left || !fits_on_one {
                shares.push((at, ranks));
                left -= ranks;
            } else if ranks < self.free[at].slots {
                break;
            }
        }
        (left == 0).then(|| shares.into_iter().sorted().map(|(at, ranks)| self.berth(at, demand, ranks)).collect())
    }

    pub fn release(&mut self, berths: Vec<Berth>) {
        for Berth { host, cores, ranks, .. } in berths {
            self.change(host, |free| {
                free.cores = free.cores.iter().copied().merge(cores).collect();
                free.slots += ranks;
            });
        }
    }

    fn berth(&mut self, host: usize, demand: &Demand, ranks: usize) -> Berth {
        let (all, needed) = (&self.nodes[host].cores, demand.cores_for(ranks));
        // One NUMA domain if possible, and the emptiest, which shares out the memory bandwidth.
        let domains = self.free[host].cores.chunk_by(|&a, &b| all[a].domain == all[b].domain);
        let emptiest_first = domains.sorted_by_key(|cores| Reverse(cores.len())).flatten();
        let cores = emptiest_first.take(needed).copied().sorted().collect_vec();
        self.change(host, |free| {
            free.cores.retain(|core| cores.binary_search(core).is_err());
            free.slots -= ranks;
        });

        let own = cores.iter().map(|&core| all[core].clone()).collect_vec();
        let (for_ranks, for_servers) = own.split_at(needed - demand.servers_per_node);
        let places = for_ranks.chunks(demand.cores_per_rank()).map(|cores| (Role::App, cores));
        let places = places.chain(for_servers.chunks(1).map(|cores| (Role::Server, cores)));
        let seats = places.map(|(role, cores)| Seat { program: 0, role, cpus: cpus_of(cores) }).collect();
        let plan = HostPlan { name: self.hosts[host].name.clone(), pinned: true, crowded: false, seats };
        Berth { host, cores, ranks, plan }
    }

    fn change(&mut self, host: usize, change: impl FnOnce(&mut Free)) {
        self.roomiest.remove(&self.free[host].key(host));
        change(&mut self.free[host]);
        self.roomiest.insert(self.free[host].key(host));
    }
}

impl Free {
    fn key(&self, host: usize) -> (Reverse<usize>, usize) {
        (Reverse(if self.slots == 0 { 0 } else { self.cores.len() }), host)
    }
}
