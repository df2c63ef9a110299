//! Hands out cores to the members of an ensemble, and takes them back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::deal::Deal;
use super::{Demand, HostPlan, MAX_RANKS_PER_HOST, Plan, Role, Seat};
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
    /// Whether a member that is too large for all hosts may have them to itself.
    oversubscribe: bool,
    /// How many members have berths.
    members: usize,
}

#[derive(Default)]
struct Free {
    /// Positions in the node's cores, ascending.
    cores: Vec<usize>,
    slots: usize,
}

/// The part of one host that a member has.
pub struct Berth {
    pub host: usize,
    cores: Vec<usize>,
    slots: usize,
    pub plan: HostPlan,
}

impl<'a> Packer<'a> {
    pub fn new(hosts: &'a [Host], nodes: &'a [&'a Node], oversubscribe: bool) -> Self {
        let all = |(host, node): (&Host, &&Node)| Free {
            cores: (0..node.cores.len()).collect(),
            slots: host.slots.unwrap_or(usize::MAX),
        };
        let free = hosts.iter().zip(nodes).map(all).collect_vec();
        let roomiest = free.iter().enumerate().map(|(at, free)| free.key(at)).collect();
        let largest = free.iter().map(|free| (free.cores.len(), free.slots)).max().unwrap_or_default();
        Self { hosts, nodes, free, roomiest, largest, oversubscribe, members: 0 }
    }

    /// Cores for a member, if enough are free. It spans hosts only if no single one could hold it.
    pub fn take(&mut self, demand: &Demand) -> Option<Vec<Berth>> {
        let per_host = demand.ranks.div_ceil(self.hosts.len()) + demand.servers_per_node;
        let berths = match self.shares(demand) {
            Some(shares) => shares.into_iter().sorted().map(|(at, ranks)| self.berth(at, demand, ranks)).collect(),
            None if self.oversubscribe && self.members == 0 && per_host <= MAX_RANKS_PER_HOST => self.crowd(demand),
            None => return None,
        };
        self.members += 1;
        Some(berths)
    }

    /// Hosts, each with its number of ranks.
    fn shares(&self, demand: &Demand) -> Option<Vec<(usize, usize)>> {
        let room = |&(_, at): &(_, usize)| (at, demand.ranks_on(self.free[at].cores.len()).min(self.free[at].slots));
        let mut open = self.roomiest.iter().map(room).take_while(|(_, room)| *room > 0);
        if demand.ranks_on(self.largest.0).min(self.largest.1) >= demand.ranks {
            let mut roomy = open.take_while(|(at, _)| demand.ranks_on(self.free[*at].cores.len()) >= demand.ranks);
            return roomy.find(|(_, room)| *room >= demand.ranks).map(|(at, _)| vec![(at, demand.ranks)]);
        }
        let (mut shares, mut left) = (Vec::new(), demand.ranks);
        while left > 0 {
            let (at, room) = open.next()?;
            shares.push((at, room.min(left)));
            left -= room.min(left);
        }
        Some(shares)
    }

    pub fn release(&mut self, berths: Vec<Berth>) {
        self.members -= 1;
        for Berth { host, cores, slots, .. } in berths {
            self.change(host, |free| {
                free.cores = free.cores.iter().copied().merge(cores).collect();
                free.slots += slots;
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
        let seats = places.map(|(role, cores)| Seat::new(0, role, cpus_of(cores))).collect();
        let plan = HostPlan { name: self.hosts[host].name.clone(), pinned: true, crowded: false, seats };
        Berth { host, cores, slots: ranks, plan }
    }

    /// All of every host, unpinned.
    fn crowd(&mut self, demand: &Demand) -> Vec<Berth> {
        let shares = Deal::new(demand.ranks, self.hosts.len()).up_to(|_| demand.ranks).counts;
        let berths = shares.into_iter().enumerate().filter(|(_, ranks)| *ranks > 0).map(|(host, ranks)| {
            let mut taken = Free::default();
            self.change(host, |free| std::mem::swap(free, &mut taken));
            let roles = [vec![Role::App; ranks], vec![Role::Server; demand.servers_per_node]].concat();
            let seats = roles.into_iter().map(|role| Seat::new(0, role, cpus_of(&self.nodes[host].cores)));
            let plan =
                HostPlan { name: self.hosts[host].name.clone(), pinned: false, crowded: true, seats: seats.collect() };
            Berth { host, cores: taken.cores, slots: taken.slots, plan }
        });
        berths.collect()
    }

    fn change(&mut self, host: usize, change: impl FnOnce(&mut Free)) {
        self.roomiest.remove(&self.free[host].key(host));
        change(&mut self.free[host]);
        self.roomiest.insert(self.free[host].key(host));
    }
}

impl Berth {
    /// One plan for `members`, which are its programs.
    pub fn together(members: Vec<Vec<Self>>) -> Plan {
        let mut hosts = BTreeMap::new();
        for (program, berths) in members.into_iter().enumerate() {
            for Self { host, mut plan, .. } in berths {
                let seats = std::mem::take(&mut plan.seats).into_iter().map(|seat| Seat { program, ..seat });
                hosts.entry(host).or_insert(plan).seats.extend(seats);
            }
        }
        Plan { hosts: hosts.into_values().collect(), by_program: false }
    }
}

impl Free {
    fn key(&self, host: usize) -> (Reverse<usize>, usize) {
        (Reverse(if self.slots == 0 { 0 } else { self.cores.len() }), host)
    }
}
