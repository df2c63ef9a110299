//! Reads a [`Node`] from hwloc.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use hwlocality::Topology;
use hwlocality::object::TopologyObject;
use hwlocality::object::types::ObjectType::{self, L2Cache, L3Cache, Package};
use itertools::Itertools;
use nix::sched::sched_getaffinity;
use nix::unistd::Pid;

use super::{Core, Node};

impl Node {
    /// The CPUs that this process was given: hwloc knows its cgroup, but not its affinity mask.
    pub fn own() -> Result<&'static Self> {
        static OWN: OnceLock<Node> = OnceLock::new();
        if let Some(node) = OWN.get() {
            return Ok(node);
        }
        Self::within_affinity(&load()?).map(|node| OWN.get_or_init(|| node))
    }

    /// Like [`Node::own`], but all of the node if `HWLOC_SYNTHETIC` or `HWLOC_XMLFILE` describes another.
    pub fn described() -> Result<Self> {
        let topology = load()?;
        if topology.is_this_system() { Self::within_affinity(&topology) } else { Self::of(&topology, |_| true) }
    }

    fn within_affinity(topology: &Topology) -> Result<Self> {
        let affinity = sched_getaffinity(Pid::from_raw(0)).context("cannot read this process's CPU affinity")?;
        Self::of(topology, |cpu| affinity.is_set(cpu) == Ok(true))
    }

    /// The part of `topology` whose CPUs are `allowed`.
    pub fn of(topology: &Topology, allowed: impl Fn(usize) -> bool) -> Result<Self> {
        let threads = topology.objects_with_type(ObjectType::PU).filter(|pu| pu.os_index().is_some_and(&allowed));
        // Some virtual machines report no cores.
        let by_core = threads.chunk_by(|pu| above(pu, ObjectType::Core).unwrap_or(pu.logical_index()));
        let cores = by_core.into_iter().map(|(_, threads)| core(topology, &threads.collect_vec())).collect_vec();
        ensure!(!cores.is_empty(), "hwloc knows none of this process's CPUs; unset HWLOC_SYNTHETIC and HWLOC_XMLFILE");
        Ok(Self { cores, memory: fatnode_node::memory::limit() })
    }
}

fn load() -> Result<Topology> {
    Topology::new().context("hwloc cannot read this node's topology; check the HWLOC_* variables")
}

fn core(topology: &Topology, threads: &[&TopologyObject]) -> Core {
    let own = threads[0].cpuset().expect("hardware threads have CPU sets");
    // Expansion memory is local to a whole package or machine, so take the narrowest domain.
    let local = topology.objects_with_type(ObjectType::NUMANode).filter_map(|domain| {
        let cpus = domain.cpuset().filter(|cpus| cpus.includes(own))?;
        Some((cpus.weight(), domain.os_index()?))
    });
    Core {
        package: above(threads[0], Package).unwrap_or(0),
        domain: local.min().map_or(0, |(_, domain)| domain),
        cache: [L3Cache, L2Cache, Package].into_iter().find_map(|kind| above(threads[0], kind)).unwrap_or(0),
        cpus: threads.iter().filter_map(|pu| pu.os_index()).collect(),
    }
}

fn above(object: &TopologyObject, kind: ObjectType) -> Option<usize> {
    object.first_ancestor_with_type(kind).map(TopologyObject::logical_index)
}
