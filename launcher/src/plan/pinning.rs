//! Which CPUs each rank of one node gets.

use std::cmp::Reverse;

use itertools::Itertools;

use super::deal::Deal;
use super::request::Request;
use super::shares::Share;
use crate::topology::{Core, cpus_of, domains};

/// The CPUs of the application ranks and then of the servers, each in the order of the cores.
/// `share` must fit on `cores`.
pub fn pin(request: &Request, cores: &[Core], share: Share) -> Vec<Vec<usize>> {
    let width = request.cores_per_rank();
    let on_siblings = share.has_sibling_servers(request);
    let mut domains = Domain::by_turns(cores);

    // Servers go where a client fits beside them, and to no more domains than there are clients.
    let room = |at: usize| if on_siblings { with_siblings(&domains[at].free) } else { domains[at].free.len() };
    let room_with_client = |at: usize| match domains[at].free.len().checked_sub(width) {
        Some(_) if on_siblings => room(at),
        spare => spare.unwrap_or(0),
    };
    let mut roomy = (0..domains.len()).filter(|&at| room_with_client(at) > 0);
    let end = roomy.nth(share.apps).unwrap_or(domains.len());
    let servers = Deal::new(share.servers, domains.len())
        .up_to(|at| if at < end { room_with_client(at) } else { 0 })
        .up_to(room)
        .counts;
    for (domain, &count) in domains.iter_mut().zip(&servers) {
        match share.apps {
            _ if on_siblings => domain.seat_servers_on_siblings(count),
            // A dedicated node has cores to spare for its servers' worker threads.
            0 => domain.seat_servers(count, domain.free.len() / count.max(1)),
            _ => domain.seat_servers(count, 1),
        }
    }

    // Clients fill the servers' domains before any other.
    let room = |at: usize| domains[at].free.len() / width;
    let apps = Deal::new(share.apps, domains.len()).up_to(|at| if servers[at] > 0 { room(at) } else { 0 }).up_to(room);

    let (mut for_apps, mut for_servers, mut left_over) = (Vec::new(), Vec::new(), Vec::new());
    for (domain, count) in domains.into_iter().zip(apps.counts).sorted_by_key(|(domain, _)| domain.position) {
        let (taken, rest) = domain.free.split_at(count * width);
        for_apps.extend(taken.chunks(width).map(cpus_of));
        for_servers.extend(domain.servers);
        left_over.extend_from_slice(rest);
    }
    // Ranks that fit in no one domain span several.
    for_apps.extend(left_over.chunks(width).take(apps.left).map(cpus_of));
    [for_apps, for_servers].concat()
}

/// How many of `cores` have a hardware thread to spare.
pub fn with_siblings(cores: &[Core]) -> usize {
    cores.iter().filter(|core| core.cpus.len() > 1).count()
}

struct Domain {
    position: usize,
    /// What servers have left.
    free: Vec<Core>,
    servers: Vec<Vec<usize>>,
}

impl Domain {
    /// The domains of `cores`, with packages taking turns, so that a few servers reach all packages.
    fn by_turns(cores: &[Core]) -> Vec<Self> {
        let all = domains(cores).enumerate().collect_vec();
        let packages = all.chunk_by(|(_, a), (_, b)| a[0].package == b[0].package);
        packages
            .flat_map(|package| package.iter().sorted_by_key(|(_, cores)| Reverse(cores.len())).enumerate())
            .sorted_by_key(|(turn, _)| *turn)
            .map(|(_, &(position, cores))| Self { position, free: cores.to_vec(), servers: Vec::new() })
            .collect()
    }

    fn seat_servers(&mut self, count: usize, cores_each: usize) {
        self.servers =
            self.free.split_off(self.free.len() - count * cores_each).chunks(cores_each).map(cpus_of).collect();
    }

    fn seat_servers_on_siblings(&mut self, count: usize) {
        let shared = self.free.iter_mut().filter(|core| core.cpus.len() > 1).take(count);
        self.servers = shared.map(|core| core.cpus.split_off(core.cpus.len() - 1)).collect();
    }
}
