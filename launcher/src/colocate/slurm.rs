//! Steps that share a Slurm allocation.

use std::env;

use crate::mpiexec::Step;
use crate::plan::{HostPlan, Seat};
use crate::topology::{Node, cpus_of};

/// A step that keeps the plan's CPUs, with their share of the memory.
pub fn overlapping_step(hosts: &[HostPlan], nodes: &[&Node], all_cpus: &[usize]) -> Step {
    let share = |((host, node), &all): ((&HostPlan, &&Node), &usize)| memory(node) * cpus(host) as u64 / all as u64;
    Step::Overlapping { memory: hosts.iter().zip(nodes).zip(all_cpus).map(share).max().unwrap_or(0).max(1) }
}

/// A step with as many CPUs as the plan has, and their share of the memory.
pub fn exact_step(hosts: &[HostPlan], nodes: &[&Node]) -> Step {
    let per_task = hosts.iter().map(|host| cpus(host).div_ceil(host.seats.len())).max();
    let per_cpu = nodes.iter().map(|node| memory(node) / cpus_of(&node.cores).len() as u64).min();
    Step::Exact { cpus_per_task: per_task.unwrap_or(1), memory_per_cpu: per_cpu.unwrap_or(0).max(1) }
}

/// The CPUs of all seats, a shared one as often as it is shared.
pub fn cpus(host: &HostPlan) -> usize {
    host.seats.iter().map(|seat| seat.cpus.len()).sum()
}

/// The allocation's MiB on `node`.
fn memory(node: &Node) -> u64 {
    let per_cpu = number("SLURM_MEM_PER_CPU").map(|each| each * cpus_of(&node.cores).len() as u64);
    // Slurm is usually told of a little less than a node has, and refuses a step that asks for more.
    number("SLURM_MEM_PER_NODE").or(per_cpu).unwrap_or((node.memory >> 20) * 9 / 10)
}

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok()?.trim().parse().ok().filter(|&number| number > 0)
}

/// The seats of `host`, moved to the CPUs of `step` if Slurm has confined it to others than the planned ones.
pub fn within(host: &HostPlan, step: &Node) -> HostPlan {
    let given: Vec<_> = step.cores.iter().flat_map(|core| &core.cpus).copied().collect();
    if host.seats.iter().flat_map(|seat| &seat.cpus).all(|cpu| given.contains(cpu)) {
        return host.clone();
    }
    let mut given = given.into_iter().cycle();
    let moved = |seat: &Seat| Seat {
        cpus: itertools::sorted(given.by_ref().take(seat.cpus.len())).collect(),
        spare: None,
        file_server: None,
        ..*seat
    };
    HostPlan { name: host.name.clone(), seats: host.seats.iter().map(moved).collect(), ..*host }
}
