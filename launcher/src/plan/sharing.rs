//! A plan for several programs that share the hosts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};

use anyhow::Result;
use itertools::Itertools;

use super::layout::part;
use super::{Demand, HostPlan, Layout, MAX_RANKS_PER_HOST, Plan, Role, Seat};
use crate::error::usage;
use crate::hosts::Host;
use crate::report::counted;
use crate::topology::{Core, Node, cpus_of, ranges};

/// The application ranks that one host has of each program.
type Tenants = BTreeMap<usize, usize>;

pub struct Sharing<'a> {
    pub demands: &'a [&'a Demand],
    pub layout: Layout,
    pub oversubscribe: bool,
}

impl Sharing<'_> {
    /// Plans for `hosts`, whose topologies are `nodes`.
    pub fn plan(&self, hosts: &[Host], nodes: &[&Node]) -> Result<Plan> {
        let listed = self.listed_cpus()?;
        let unlisted = |node: &&Node| {
            node.cores.iter().filter(|core| !core.cpus.iter().any(|cpu| listed.contains(cpu))).cloned().collect_vec()
        };
        let open = nodes.iter().map(unlisted).collect_vec();
        let tenants = self.deal(hosts, &open)?;
        let used = itertools::izip!(hosts, nodes, &open, &tenants).filter(|(.., tenants)| !tenants.is_empty());
        let hosts = used.map(|(host, node, open, tenants)| self.seat(&host.name, node, open, tenants).map_err(usage));
        let mut hosts: Vec<_> = hosts.try_collect()?;
        // The job's rank 0, which gets the standard input, is to be the first program's.
        let first = hosts.iter().position(|host| host.seats[0].program == 0).unwrap_or(0);
        hosts.rotate_left(first);
        Ok(Plan { hosts, by_program: false })
    }

    fn listed_cpus(&self) -> Result<HashSet<usize>> {
        let listed = self.demands.iter().flat_map(|demand| &demand.cpus).flat_map(|list| &list.0).copied();
        match listed.clone().duplicates().next() {
            Some(cpu) if !self.oversubscribe => {
                Err(usage(format!("two programs have CPU {cpu} in --cpus; give each its own, or add --oversubscribe")))
            }
            _ => Ok(listed.collect()),
        }
    }

    /// Deals the ranks to the hosts like cards, the widest first. `open` are the cores that the layout may use.
    fn deal(&self, hosts: &[Host], open: &[Vec<Core>]) -> Result<Vec<Tenants>> {
        let all = self.demands.iter().map(|demand| demand.ranks).sum::<usize>();
        if all > hosts.len() * MAX_RANKS_PER_HOST {
            return Err(usage(format!(
                "{all} ranks are more than the {MAX_RANKS_PER_HOST} that fatnode puts on each host"
            )));
        }
        let mut tenants = vec![Tenants::new(); hosts.len()];
        let (mut cores_used, mut slots_used) = (vec![0; hosts.len()], vec![0; hosts.len()]);
        let mut turns: VecDeque<_> = (0..hosts.len()).collect();
        let mut crowding = (0..hosts.len()).cycle();
        for (program, demand) in
            self.demands.iter().enumerate().sorted_by_key(|(_, demand)| Reverse(demand.cores_for(1)))
        {
            let shares_cores = demand.cpus.is_none() && self.layout != Layout::Siblings;
            let mut full = Vec::new();
            for _ in 0..demand.ranks {
                let growth = |at: usize| {
                    let ranks = tenants[at].get(&program).copied().unwrap_or(0);
                    (demand.cores_for(ranks), demand.cores_for(ranks + 1))
                };
                let has_room = |at: usize| {
                    let (before, after) = growth(at);
                    let room = demand.cpus.as_ref().map_or(open[at].len(), |list| list.0.len());
                    let of_others = if shares_cores { cores_used[at] - before } else { 0 };
                    of_others + after <= room && hosts[at].slots.is_none_or(|slots| slots_used[at] < slots)
                };
                while turns.front().is_some_and(|&at| !has_room(at)) {
                    full.extend(turns.pop_front());
                }
                let at = match turns.front() {
                    Some(&at) => at,
                    None if self.oversubscribe => crowding.next().expect("there is a host"),
                    None => return Err(self.shortage(demand, hosts, open)),
                };
                turns.rotate_left(turns.len().min(1));
                let (before, after) = growth(at);
                cores_used[at] += if shares_cores { after - before } else { 0 };
                slots_used[at] += 1;
                *tenants[at].entry(program).or_default() += 1;
            }
            turns.extend(full);
        }
        Ok(tenants)
    }

    fn shortage(&self, demand: &Demand, hosts: &[Host], open: &[Vec<Core>]) -> anyhow::Error {
        let ranks = self.demands.iter().map(|demand| demand.ranks).sum();
        let slots = hosts.iter().map(|host| host.slots).sum::<Option<usize>>().filter(|&slots| slots < ranks);
        let lack = if let Some(slots) = slots {
            format!("{} are more than the {} of the hosts", counted(ranks, "rank"), counted(slots, "slot"))
        } else if let Some(list) = &demand.cpus {
            let each = counted(demand.cores_per_rank(), "CPU");
            format!("--cpus {} has no room for {} of {each}", ranges(&list.0), counted(demand.ranks, "rank"))
        } else {
            let unlisted = self.demands.iter().filter(|demand| demand.cpus.is_none());
            let needed = counted(unlisted.map(|demand| demand.cores_for(demand.ranks)).sum(), "core");
            let (cores, hosts) = (open.iter().map(Vec::len).sum::<usize>(), counted(hosts.len(), "host"));
            format!("the programs need {needed}, which do not fit into the {cores} that can be used on {hosts}")
        };
        usage(format!("{lack}; ask for fewer, or add --oversubscribe"))
    }

    fn seat(&self, host: &str, node: &Node, open: &[Core], tenants: &Tenants) -> Result<HostPlan, String> {
        let is_laid_out = |program: usize| self.demands[program].cpus.is_none();
        let widths = |(&program, &ranks): (&usize, &usize)| {
            let demand = self.demands[program];
            [vec![demand.cores_per_rank(); ranks], vec![1; demand.servers_per_node]].concat()
        };
        let ranks: usize = tenants.iter().map(|(&program, ranks)| ranks + self.demands[program].servers_per_node).sum();
        if ranks > MAX_RANKS_PER_HOST {
            return Err(super::too_many(ranks, host));
        }
        let laid_out = tenants.iter().filter(|(program, _)| is_laid_out(**program)).map(widths).collect_vec();
        let needs = laid_out.iter().map(|widths| widths.iter().sum::<usize>());
        let needed = if self.layout == Layout::Siblings { needs.max().unwrap_or(0) } else { needs.sum() };
        let pinned = needed <= open.len();
        let anywhere = cpus_of(if open.is_empty() { &node.cores } else { open });
        let places = if pinned && !laid_out.is_empty() {
            self.layout.place(&laid_out, open).map_err(|lack| {
                format!(
                    "on {host}, --layout {} needs {lack}; choose another layout, or fewer ranks",
                    self.layout.name()
                )
            })?
        } else {
            laid_out.iter().map(|widths| vec![anywhere.clone(); widths.len()]).collect()
        };

        let (mut places, mut seats) = (places.into_iter(), Vec::new());
        for (&program, &ranks) in tenants {
            let demand = self.demands[program];
            let places = match &demand.cpus {
                Some(list) => from_list(&list.0, demand, ranks, host, node)?,
                None => places.next().expect("each was laid out"),
            };
            let role = |index| if index < ranks { Role::App } else { Role::Server };
            seats.extend(places.into_iter().enumerate().map(|(index, cpus)| Seat::new(program, role(index), cpus)));
        }
        let crowded = !seats.iter().flat_map(|seat| &seat.cpus).all_unique();
        if pinned && tenants.keys().any(|&program| self.demands[program].progress) {
            super::spare::assign(&mut seats, open, |program| self.demands[program].progress);
        }
        Ok(HostPlan { name: host.to_owned(), pinned, crowded, seats })
    }
}

/// Servers take a CPU each from the end of the list, and the ranks divide the rest in its order.
fn from_list(
    list: &[usize],
    demand: &Demand,
    ranks: usize,
    host: &str,
    node: &Node,
) -> Result<Vec<Vec<usize>>, String> {
    let usable = cpus_of(&node.cores);
    if let Some(cpu) = list.iter().find(|cpu| usable.binary_search(cpu).is_err()) {
        return Err(format!("--cpus names CPU {cpu}, but the job has only {} on {host}", ranges(&usable)));
    }
    let sorted = |cpus: &[usize]| cpus.iter().copied().sorted().collect_vec();
    if demand.cores_for(ranks) > list.len() {
        return Ok(vec![sorted(list); ranks + demand.servers_per_node]);
    }
    let (for_ranks, for_servers) = list.split_at(list.len() - demand.servers_per_node);
    Ok((0..ranks).map(|rank| part(for_ranks, rank, ranks)).chain(for_servers.chunks(1)).map(sorted).collect())
}
