//! How many ranks each host gets.

use anyhow::Result;

use super::deal::Deal;
use super::request::{Request, ServersOn};
use crate::error::usage;
use crate::hosts::Host;
use crate::report::counted;
use crate::topology::{Node, domains};

/// The ranks of one host.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Share {
    pub apps: usize,
    /// Beside application ranks, this counts the file server too.
    pub servers: usize,
}

impl Share {
    /// The cores that it takes. Servers on siblings take none of their own.
    pub fn cores(self, request: &Request) -> usize {
        let for_apps = self.apps * request.cores_per_rank();
        if self.has_sibling_servers(request) { for_apps } else { for_apps + self.servers }
    }

    pub fn has_sibling_servers(self, request: &Request) -> bool {
        request.servers_on == ServersOn::Siblings && self.apps > 0
    }
}

/// A share for each of `hosts`, whose topologies are `nodes`.
pub fn shares(request: &Request, hosts: &[Host], nodes: &[&Node]) -> Result<Vec<Share>> {
    request.check(hosts.len())?;
    let (compute, dedicated) = nodes.split_at(hosts.len() - request.server_nodes);
    let beside = request.servers_beside_ranks() + request.file_servers();
    let with_apps = application_ranks(request, &hosts[..compute.len()], compute)?
        .into_iter()
        .map(|apps| Share { apps, servers: if apps > 0 { beside } else { 0 } });
    let without = dedicated.iter().map(|node| {
        let one_per_domain = domains(request.usable(node)).count().max(1);
        Share { apps: 0, servers: request.servers_per_node.unwrap_or(one_per_domain) }
    });
    Ok(with_apps.chain(without).collect())
}

fn application_ranks(request: &Request, hosts: &[Host], nodes: &[&Node]) -> Result<Vec<usize>> {
    let beside = request.servers_beside_ranks() + request.file_servers();
    let for_servers = if request.servers_on == ServersOn::Cores { beside } else { 0 };
    let room = |at: usize| {
        let fitting = request.usable(nodes[at]).len().saturating_sub(for_servers) / request.cores_per_rank();
        hosts[at].slots.map_or(fitting, |slots| if request.oversubscribe { slots } else { slots.min(fitting) })
    };
    let places = 0..hosts.len();
    match (request.ranks, request.ranks_per_node) {
        (None, None) => Ok(places.map(|at| room(at).max(1)).collect()),
        (None, Some(each)) => Ok(vec![each; hosts.len()]),
        (Some(ranks), Some(each)) => Ok(places.map(|at| ranks.saturating_sub(at * each).min(each)).collect()),
        (Some(ranks), None) => {
            // Ranks beyond the cores are dealt too: seating them allows or refuses that, and names the host.
            let deal = Deal::new(ranks, hosts.len()).up_to(room).up_to(|at| hosts[at].slots.unwrap_or(ranks));
            if deal.left > 0 && !request.oversubscribe {
                return Err(usage(format!(
                    "-n {ranks} is more than the {} of the hosts; lower it, or add --oversubscribe",
                    counted(ranks - deal.left, "slot")
                )));
            }
            Ok(deal.up_to(|_| ranks).counts)
        }
    }
}
