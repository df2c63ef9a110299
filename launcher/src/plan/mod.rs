//! From a request and the hosts' topologies to a seat for every rank. Nothing here has effects.

mod deal;
mod pinning;
mod request;
mod shares;
mod variables;

use anyhow::Result;
use serde::Serialize;

pub use request::Request;
pub use variables::Variable;

use crate::error::usage;
use crate::hosts::Host;
use crate::report::counted;
use crate::topology::{Node, cpus_of};
use shares::Share;

/// More than any node has CPUs; beyond it, a typing error would bring the node down.
const MAX_RANKS_PER_HOST: usize = 4096;

/// Where every rank of a job runs.
#[derive(Debug)]
pub struct Plan {
    /// The hosts that have ranks, in the order of those ranks.
    pub hosts: Vec<HostPlan>,
}

#[derive(Debug)]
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
#[derive(Debug, PartialEq)]
pub struct Seat {
    /// Which of the job's programs it runs.
    pub program: usize,
    pub role: Role,
    pub cpus: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    App,
    Server,
}

impl Plan {
    /// Plans one program for `hosts`, whose topologies are `nodes`.
    pub fn new(request: &Request, hosts: &[Host], nodes: &[&Node]) -> Result<Self> {
        let shares = shares::shares(request, hosts, nodes)?;
        let used = itertools::izip!(hosts, nodes, shares).filter(|(_, _, share)| share.apps + share.servers > 0);
        let hosts = used.map(|(host, node, share)| HostPlan::new(request, &host.name, node, share));
        Ok(Self { hosts: hosts.collect::<Result<_>>()? })
    }

    /// Every seat with its host, in the order of the ranks.
    pub fn seats(&self) -> impl Iterator<Item = (&HostPlan, &Seat)> {
        self.hosts.iter().flat_map(|host| host.seats.iter().map(move |seat| (host, seat)))
    }

    /// Each host's name and number of ranks: all that the MPI launcher has to know.
    pub fn spread(&self) -> Vec<(String, usize)> {
        self.hosts.iter().map(|host| (host.name.clone(), host.seats.len())).collect()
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
        let seats = cpus.into_iter().enumerate().map(|(index, cpus)| Seat { program: 0, role: role(index), cpus });
        Ok(Self { name: name.to_owned(), pinned, crowded, seats: seats.collect() })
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
        Err(format!("{ranks} ranks on {host} are more than the {MAX_RANKS_PER_HOST} that fatnode puts on one host"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
