//! The limits that a job on this node runs into.

use std::fs;

use anyhow::Result;
use fatnode_node::{memory, size};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use super::Finding;
use crate::report::counted;
use crate::topology::{Node, cpus_of, domains, ranges};

/// MPI takes some descriptors for each rank of a node, and a server some for each client.
const FILES_PER_CPU: u64 = 6;
const FILES_ANYWAY: u64 = 64;

pub fn findings() -> Result<Vec<Finding>> {
    let node = Node::own()?;
    let cpus = cpus_of(&node.cores);
    let (cores, domains) = (counted(node.cores.len(), "core"), counted(domains(&node.cores).count(), "NUMA domain"));
    let budget = memory::default_budget();
    let has_rdma = fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some());

    let (files, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let bytes = |topic, resource, needed, remedy| -> Result<Finding> {
        let (limit, _) = getrlimit(resource)?;
        let shown = if limit == RLIM_INFINITY { "unlimited".to_owned() } else { size::show(limit) };
        Ok(Finding::new(topic, shown).warn_if(limit < needed, remedy))
    };
    Ok(vec![
        Finding::new("cores", format!("{cores} in {domains}: CPUs {}", ranges(&cpus)))
            .warn_if(cpus.len() < 2, "none is spare: ask the batch system for more, or run without server ranks"),
        Finding::new("memory", format!("{}, so --buffer defaults to {}", size::show(node.memory), size::show(budget))),
        Finding::new("open files", files.to_string()).warn_if(
            files < FILES_ANYWAY + FILES_PER_CPU * cpus.len() as u64,
            "too few for a full node: raise `ulimit -n`",
        ),
        bytes(
            "address space",
            Resource::RLIMIT_AS,
            RLIM_INFINITY,
            "servers map every client's pool: `ulimit -v unlimited`",
        )?,
        bytes(
            "file size",
            Resource::RLIMIT_FSIZE,
            RLIM_INFINITY,
            "pools count as files, with the gaps in them: raise `ulimit -f`",
        )?,
        bytes(
            "locked memory",
            Resource::RLIMIT_MEMLOCK,
            if has_rdma { budget } else { 0 },
            "the network locks the buffers that it sends: `ulimit -l unlimited`",
        )?,
    ])
}
