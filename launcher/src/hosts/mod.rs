//! The hosts of a job: from `--hosts`, a host file or the batch system.

mod file;
mod list;
mod slurm;

use std::collections::HashMap;
use std::env;
use std::path::Path;

use anyhow::Result;

use crate::cli::Launch;
use crate::error::usage;

#[derive(Debug, Clone, PartialEq)]
pub struct Host {
    pub name: String,
    /// The most application ranks that it takes, if the user or the batch system has said.
    pub slots: Option<usize>,
}

/// The hosts that the user or the batch system names, or `None` for just this node.
pub fn named(options: &Launch) -> Result<Option<Vec<Host>>> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let (source, hosts) = if let Some(list) = &options.hosts {
        ("--hosts".to_owned(), list::parse(list))
    } else if let Some(path) = &options.hostfile {
        (format!("host file {}", path.display()), file::read(path))
    } else if let Some(nodes) = variable("SLURM_JOB_NODELIST").or_else(|| variable("SLURM_NODELIST")) {
        let counts = variable("SLURM_TASKS_PER_NODE").or_else(|| variable("SLURM_JOB_CPUS_PER_NODE"));
        ("the Slurm allocation".to_owned(), slurm::allocation(&nodes, counts.as_deref()))
    } else if let Some(path) = variable("PBS_NODEFILE") {
        (format!("PBS_NODEFILE {path}"), file::read(Path::new(&path)))
    } else {
        return Ok(None);
    };
    hosts.and_then(merge).map(Some).map_err(|reason| usage(format!("{source}: {reason}")))
}

pub fn just_this_node() -> Vec<Host> {
    vec![Host { name: own_name(), slots: None }]
}

/// This node's name.
pub fn own_name() -> String {
    nix::unistd::gethostname().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into_owned())
}

/// What `node1`, `Node1.example.org` and, on that host, `localhost` have in common.
pub fn identity(name: &str) -> String {
    match name {
        "localhost" | "127.0.0.1" => short(&own_name()),
        _ => short(name),
    }
}

fn short(name: &str) -> String {
    let is_address = name.parse::<std::net::IpAddr>().is_ok();
    name.split_once('.').filter(|_| !is_address).map_or(name, |(first, _)| first).to_lowercase()
}

/// A host that is named again gains slots, as under PBS and `mpirun`.
fn merge(mentions: Vec<Host>) -> Result<Vec<Host>, String> {
    let mut hosts: Vec<Host> = Vec::new();
    let mut positions = HashMap::new();
    for mention in mentions {
        let position = *positions.entry(mention.name.to_lowercase()).or_insert(hosts.len());
        match hosts.get_mut(position) {
            Some(host) => host.slots = Some(host.slots.unwrap_or(1) + mention.slots.unwrap_or(1)),
            None => hosts.push(mention),
        }
    }
    if hosts.is_empty() { Err("no host is named".to_owned()) } else { Ok(hosts) }
}

#[cfg(test)]
mod tests;
