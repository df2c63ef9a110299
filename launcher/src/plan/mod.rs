//! From a request and the hosts' topologies to a seat for every rank. Nothing here has effects.

mod deal;
mod demand;
mod layout;
mod packing;
mod pinning;
mod request;
mod shares;
mod sharing;
mod spare;
mod variables;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use demand::{CpuList, Demand};
pub use layout::Layout;
pub use packing::{Berth, Packer};
pub use request::{Request, budget, count, positive};
pub use sharing::Sharing;
pub use variables::Variable;

use crate::error::usage;
use crate::hosts::Host;
use crate::report::counted;
use crate::topology::{Node, cpus_of};
use shares::Share;

/// More than any node has CPUs; beyond it, a typing error would bring the node down.
const MAX_RANKS_PER_HOST: usize = 4096;

/// Where every rank of a job runs.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// The hosts that have ranks, in the order of those ranks.
    pub hosts: Vec<HostPlan>,
    /// Whether ranks count through one program after another, as in `mpiexec A : B`, and not through the hosts.
    pub by_program: bool,
}

/// All that the MPI launcher has to know of a plan.
#[derive(Debug, PartialEq)]
pub struct Spread {
    /// Each host's name and number of ranks.
    pub hosts: Vec<(String, usize)>,
    /// The same for each part of the MPI launcher's command line.
    pub parts: Vec<Vec<(String, usize)>>,
}

impl Spread {
    pub fn of(hosts: Vec<(String, usize)>) -> Self {
        Self { parts: vec![hosts.clone()], hosts }
    }
}

#[derive(Debug, Clone)]
pub struct HostPlan {
    pub name: String,
    /// Whether each rank has CPUs of its own.
    pub pinned: bool,
    /// Whether there are more ranks than cores.
    pub crowded: bool,
    /// In the order of their ranks.
    pub seats: Vec<Seat>,
}

/// The place of one rank.
#[derive(Debug, Clone, PartialEq)]
pub struct Seat {
    /// Which of the job's programs it runs.
    pub program: usize,
    pub role: Role,
    pub cpus: Vec<usize>,
    /// A CPU for its progress engine, on which no rank computes.
    pub spare: Option<usize>,
    /// The CPUs of its host's file server, which is no rank. Only the host's last seat has them.
    pub file_server: Option<Vec<usize>>,
}

impl Seat {
    pub fn new(program: usize, role: Role, cpus: Vec<usize>) -> Self {
        Self { program, role, cpus, spare: None, file_server: None }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    App,
    Server,
    /// A rank's progress engine. Only reports have it; in a plan it is a seat's `spare`.
    Progress,
}

impl Plan {
    /// Plans one program for `hosts`, whose topologies are `nodes`.
    pub fn new(request: &Request, hosts: &[Host], nodes: &[&Node]) -> Result<Self> {
        let shares = shares::shares(request, hosts, nodes)?;
        let used = itertools::izip!(hosts, nodes, shares).filter(|(_, _, share)| share.apps + share.servers > 0);
        let hosts = used.map(|(host, node, share)| HostPlan::new(request, &host.name, node, share));
        Ok(Self { hosts: hosts.collect::<Result<_>>()?, by_program: false })
    }

    /// Every seat with its host, in the order of the ranks.
    pub fn seats(&self) -> impl Iterator<Item = (&HostPlan, &Seat)> {
        let seats = self.hosts.iter().flat_map(|host| host.seats.iter().map(move |seat| (host, seat)));
        seats.sorted_by_key(|(_, seat)| self.by_program.then_some(seat.program))
    }

    pub fn spread(&self) -> Spread {
        let hosts = self.hosts.iter().map(|host| (host.name.clone(), host.seats.len())).collect();
        if !self.by_program {
            return Spread::of(hosts);
        }
        let programs = self.seats().chunk_by(|(_, seat)| seat.program);
        let parts = programs.into_iter().map(|(_, seats)| {
            seats.map(|(host, _)| &host.name).dedup_with_count().map(|(ranks, host)| (host.clone(), ranks)).collect()
        });
        Spread { hosts, parts: parts.collect() }
    }

    /// A plan for each of the `programs`, in which it is the only one.
    pub fn split(&self, programs: usize) -> Vec<Vec<HostPlan>> {
        let mut plans = vec![Vec::new(); programs];
        for host in &self.hosts {
            for own in host.seats.chunk_by(|a, b| a.program == b.program) {
                let seats = own.iter().map(|seat| Seat { program: 0, ..seat.clone() }).collect();
                plans[own[0].program].push(HostPlan { name: host.name.clone(), seats, ..*host });
            }
        }
        plans
    }
}

impl HostPlan {
    fn new(request: &Request, name: &str, node: &Node, share: Share) -> Result<Self> {
        check(request, name, node, share).map_err(usage)?;
        let cores = request.usable(node);
        let crowded = share.cores(request) > cores.len();
        let pinned = !crowded && !request.no_pin;
        let cpus =
            if pinned { pinning::pin(request, cores, share) } else { vec![cpus_of(cores); share.apps + share.servers] };
        let role = |index| if index < share.apps { Role::App } else { Role::Server };
        let mut seats = cpus.into_iter().enumerate().map(|(index, cpus)| Seat::new(0, role(index), cpus)).collect_vec();
        if pinned && request.progress {
            spare::assign(&mut seats, cores, |_| true);
        }
        if request.file_servers() > 0 {
            // On a node of servers it has next to nothing to do, and takes no core.
            let own = seats.pop_if(|_| share.apps > 0).map_or_else(|| cpus_of(cores), |seat| seat.cpus);
            seats.last_mut().expect("a host has a rank").file_server = Some(own);
        }
        Ok(Self { name: name.to_owned(), pinned, crowded, seats })
    }
}

fn check(request: &Request, host: &str, node: &Node, share: Share) -> Result<(), String> {
    let cores = request.usable(node);
    let (ranks, siblings) = (share.apps + share.servers, pinning::with_siblings(cores));
    if cores.is_empty() {
        let (reserved, all) = (request.reserve_cores, counted(node.cores.len(), "core"));
        Err(format!("--reserve-cores {reserved} leaves nothing of the {all} on {host}; reserve fewer"))
    } else if share.cores(request) > cores.len() && !request.oversubscribe {
        let threads = request.threads.map(|threads| format!(" of {}", counted(threads, "thread"))).unwrap_or_default();
        Err(format!(
            "{}{threads} and {} need {} cores on {host}, but {} can be used; ask for fewer, or add --oversubscribe",
            counted(share.apps, "application rank"),
            counted(share.servers, "server"),
            share.cores(request),
            cores.len()
        ))
    } else if share.has_sibling_servers(request) && share.servers > siblings {
        Err(format!(
            "--servers-on siblings needs {} with a second hardware thread, but {host} has {siblings}; \
             use --servers-on cores",
            counted(share.servers, "core")
        ))
    } else if ranks > MAX_RANKS_PER_HOST {
        Err(too_many(ranks, host))
    } else {
        Ok(())
    }
}

fn too_many(ranks: usize, host: &str) -> String {
    format!("{ranks} ranks on {host} are more than the {MAX_RANKS_PER_HOST} that fatnode puts on one host")
}

#[cfg(test)]
mod tests;
