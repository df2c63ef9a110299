//! Which NUMA domain a process is bound to, for libraries that do not load hwloc.

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

/// The domain that holds all CPUs this thread may run on, if a single one does.
pub fn bound_domain() -> Option<u32> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
    let mut domains = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).map(domain_of);
    let first = domains.next()??;
    domains.all(|domain| domain == Some(first)).then_some(first)
}

fn domain_of(cpu: usize) -> Option<u32> {
    let entries = std::fs::read_dir(format!("/sys/devices/system/cpu/cpu{cpu}")).ok()?;
    entries.flatten().find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
}
