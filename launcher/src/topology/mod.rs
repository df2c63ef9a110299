//! A node as plain data: the cores that a job may use there.

mod hwloc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The usable part of a node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Never empty, and in hwloc's order, so the cores of a NUMA domain are adjacent.
    pub cores: Vec<Core>,
    /// The bytes of memory that a job may use.
    pub memory: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Core {
    pub package: usize,
    /// Its NUMA domain, as the kernel numbers them.
    pub domain: usize,
    /// Its last-level cache. Without one, all cores of a package have the same number.
    pub cache: usize,
    /// Its usable hardware threads, as the kernel numbers them. Never empty.
    pub cpus: Vec<usize>,
}

/// `cores`, split by NUMA domain.
pub fn domains(cores: &[Core]) -> impl Iterator<Item = &[Core]> {
    cores.chunk_by(|a, b| a.domain == b.domain)
}

/// All hardware threads of `cores`, in ascending order.
pub fn cpus_of(cores: &[Core]) -> Vec<usize> {
    cores.iter().flat_map(|core| &core.cpus).copied().sorted().collect()
}

/// Ascending numbers as `taskset` lists them: `0-3,8`.
pub fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b);
    runs.map(|run| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }).join(",")
}
