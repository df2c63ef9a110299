//! Finds each rank's role and home server with a fixed number of collectives. No rank learns more
//! than its own node's members and, if some clients are far from all servers, one byte for each server.

use fatnode_node::numa;
use fatnode_offload_core::{Error, Result};
use mpi::collective::SystemOperation;
use mpi::traits::*;

use crate::layout::{self, Member};
use crate::{Comm, Servers};

pub struct Survey {
    pub node: Comm,
    /// The ranks that have a server, if this is one.
    pub team: Option<Comm>,
    /// The ranks of this node, in order.
    pub members: Vec<Member>,
    /// Server ranks in the job.
    pub servers: usize,
    pub clients: usize,
    pub part: Part,
}

#[derive(Clone, Copy)]
pub enum Part {
    Client {
        home: usize,
    },
    Server {
        index: usize,
        home_clients: usize,
    },
    /// There are no server ranks.
    ClientWithThread,
}

impl Survey {
    /// Collective.
    pub fn take(all: &Comm, choice: Servers) -> Result<Self> {
        let node = Comm::new(all.split_shared(0));
        let place_of_node = || {
            let mut index = all.before(node.rank() == 0);
            node.process_at_rank(0).broadcast_into(&mut index);
            (index, all.total(node.rank() == 0))
        };
        let is_server = choice.include((all.index(), all.count()), (node.index(), node.count()), place_of_node);
        let servers = all.total(is_server);
        let clients = all.count() - servers;
        if clients == 0 {
            let message = format!("all {servers} ranks would be servers: start more ranks, or ask for fewer servers");
            return Err(Error::Setup { rank: 0, message });
        }
        let team = Comm::subset(&**all, is_server || servers == 0);
        let server = team.as_ref().filter(|_| is_server).map(Comm::index);
        let members = gather(&node, Member { server, domain: numa::bound_domain() });
        let part = if servers == 0 { Part::ClientWithThread } else { find_part(all, &members, node.index(), servers) };
        Ok(Self { node, team, members, servers, clients, part })
    }

    pub fn clients_on_node(&self) -> usize {
        self.members.iter().filter(|member| member.server.is_none()).count()
    }
}

fn gather(node: &Comm, own: Member) -> Vec<Member> {
    let mut all = vec![0i64; 2 * node.count()];
    node.all_gather_into(
        &[own.server.map_or(-1, |server| server as i64), own.domain.map_or(-1, i64::from)][..],
        &mut all[..],
    );
    all.chunks(2).map(|pair| Member { server: pair[0].try_into().ok(), domain: pair[1].try_into().ok() }).collect()
}

fn find_part(all: &Comm, members: &[Member], own: usize, servers: usize) -> Part {
    let homes = layout::homes_on_node(members);
    let server = members[own].server;
    let is_remote = server.is_none() && homes[own].is_none();
    let remote_clients = all.total(is_remote);
    let (remote_client, hosts) = match remote_clients {
        0 => ((0, 0), Vec::new()),
        _ => ((all.before(is_remote), remote_clients), hosts_of_remote_clients(all, members, server, servers)),
    };
    match server {
        None => {
            Part::Client { home: homes[own].unwrap_or_else(|| hosts[layout::block_of(remote_client, hosts.len())]) }
        }
        Some(index) => {
            let near = homes.iter().filter(|home| **home == server).count();
            let far =
                hosts.binary_search(&index).map_or(0, |host| layout::block_len((host, hosts.len()), remote_client.1));
            Part::Server { index, home_clients: near + far }
        }
    }
}

/// Clients whose node has no server are spread over the servers of dedicated nodes, or, if there are none, over all.
fn hosts_of_remote_clients(all: &Comm, members: &[Member], server: Option<usize>, servers: usize) -> Vec<usize> {
    let (mut own_mark, mut dedicated) = (vec![0u8; servers], vec![0u8; servers]);
    if let Some(index) = server {
        own_mark[index] = members.iter().all(|member| member.server.is_some()).into();
    }
    all.all_reduce_into(&own_mark[..], &mut dedicated[..], SystemOperation::max());
    let are_none = !dedicated.contains(&1);
    (0..servers).filter(|&server| are_none || dedicated[server] != 0).collect()
}
