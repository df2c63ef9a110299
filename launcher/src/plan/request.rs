//! What the user asks of a plan.

use anyhow::Result;
use clap::{Args, ValueEnum};
use fatnode_node::size;

use crate::error::usage;
use crate::topology::{Core, Node};

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Placement")]
pub struct Request {
    /// Application ranks; servers come on top [default: the cores that servers leave]
    #[arg(short = 'n', long, value_parser = positive, allow_negative_numbers = true)]
    pub ranks: Option<usize>,
    /// Application ranks on each node
    #[arg(long, value_name = "K", value_parser = positive)]
    pub ranks_per_node: Option<usize>,
    /// Cores for each application rank; sets OMP_NUM_THREADS and OMP_PLACES unless you have
    #[arg(long, value_name = "K", value_parser = positive)]
    pub threads: Option<usize>,
    /// Servers on each node; with --server-nodes, on each of those [default: none; there, one for each NUMA domain]
    #[arg(long, value_name = "K", value_parser = count)]
    pub servers_per_node: Option<usize>,
    /// Give the last K hosts to servers alone
    #[arg(long, value_name = "K", default_value_t = 0, value_parser = count)]
    pub server_nodes: usize,
    /// What a server gets on a node that it shares with application ranks
    #[arg(long, value_name = "WHAT", value_enum, default_value_t)]
    pub servers_on: ServersOn,
    /// Keep non-blocking MPI moving in the background, on spare CPUs if there are any
    #[arg(long)]
    pub progress: bool,
    /// Hand writes to files that match, such as '*.dump' or 'out/*', to a server on a spare core of each node
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    pub offload_io: Vec<String>,
    /// Leave the first K cores of each node to the operating system
    #[arg(long, value_name = "K", default_value_t = 0, value_parser = count)]
    pub reserve_cores: usize,
    /// Let every rank run on all of its node's cores
    #[arg(long)]
    pub no_pin: bool,
    /// Allow more ranks than cores; such nodes are not pinned
    #[arg(long)]
    pub oversubscribe: bool,
    /// Memory for the buffers of each node, such as 512M or 8GiB [default: a quarter of what the job may use]
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    pub buffer: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ServersOn {
    /// A whole core
    #[default]
    Cores,
    /// One hardware thread of a core, whose other threads an application rank may have
    Siblings,
}

impl Request {
    pub fn cores_per_rank(&self) -> usize {
        self.threads.unwrap_or(1)
    }

    /// The servers on each node that also has application ranks.
    pub fn servers_beside_ranks(&self) -> usize {
        if self.server_nodes > 0 { 0 } else { self.servers_per_node.unwrap_or(0) }
    }

    /// The file servers of each node.
    pub fn file_servers(&self) -> usize {
        usize::from(!self.offload_io.is_empty())
    }

    /// The cores that are not reserved.
    pub fn usable<'a>(&self, node: &'a Node) -> &'a [Core] {
        node.cores.get(self.reserve_cores..).unwrap_or_default()
    }

    /// Refuses what no `hosts` hosts can do, whatever their cores.
    pub fn check(&self, hosts: usize) -> Result<()> {
        let Self { server_nodes, .. } = *self;
        if server_nodes >= hosts {
            return Err(usage(format!(
                "--server-nodes {server_nodes} leaves no host for the application, as the job has {hosts}; \
                 name more with --hosts, or use --servers-per-node alone"
            )));
        }
        if server_nodes > 0 && self.servers_per_node == Some(0) {
            return Err(usage("--servers-per-node 0 leaves the --server-nodes empty; drop one of the two"));
        }
        match self.ranks.zip(self.ranks_per_node) {
            Some((ranks, each)) if ranks.div_ceil(each) > hosts - server_nodes => Err(usage(format!(
                "-n {ranks} with --ranks-per-node {each} takes {} hosts, but the application has {}; \
                 name more with --hosts, or change one of the two",
                ranks.div_ceil(each),
                hosts - server_nodes
            ))),
            _ => Ok(()),
        }
    }
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    let count = text.trim().parse().ok().filter(|&count| count <= i32::MAX as usize);
    count.ok_or("expected a whole number, at most 2147483647")
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    count(text).ok().filter(|&count| count > 0).ok_or("expected a whole number from 1 to 2147483647")
}

fn pattern(text: &str) -> Result<String, String> {
    // A script with CRLF line ends leaves the CR on its last word.
    let pattern = text.trim_end_matches(['\r', '\n']).to_owned();
    fatnode_offload_files::Patterns::new(std::slice::from_ref(&pattern)).map(|_| pattern)
}

pub fn budget(text: &str) -> Result<u64, String> {
    let bytes = size::parse(text)?;
    if bytes < 1 << 12 { Err("expected at least 4 KiB; add a unit, as in 512M".to_owned()) } else { Ok(bytes) }
}
