//! How much memory a job may use on this node, and how much of it buffers get by default.

use std::fs;
use std::path::Path;

/// The default for `--buffer`: a quarter of [`limit`]. Pools take it only as they need it.
pub fn default_budget() -> u64 {
    limit() / 4
}

/// The part of [`default_budget`] for one of so many `programs`, which has `ranks` on this node.
pub fn default_share(programs: usize, ranks: usize) -> u64 {
    let cpus = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_ONLN).ok().flatten().unwrap_or(1);
    share(default_budget(), programs as u64, ranks as u64, cpus as u64)
}

/// Of a large ensemble, only as many members run on a node at once as its CPUs hold.
fn share(budget: u64, programs: u64, ranks: u64, cpus: u64) -> u64 {
    budget / programs.min(cpus / ranks.max(1)).max(1)
}

/// The node's memory, or the tightest limit of this process's cgroups if that is less.
pub fn limit() -> u64 {
    let installed = nix::sys::sysinfo::sysinfo().expect("sysinfo cannot fail").ram_total();
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(&membership, Path::new("/sys/fs/cgroup")).map_or(installed, |limit| limit.min(installed))
}

/// Schedulers set the limit on the job's group, some levels above the process's own.
fn cgroup_limit(membership: &str, root: &Path) -> Option<u64> {
    let groups = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some((root.to_owned(), group, "memory.max")),
            "memory" => Some((root.join("memory"), group, "memory.limit_in_bytes")),
            _ => None,
        }
    });
    groups
        .flat_map(|(mount, group, file)| Path::new(group).ancestors().map(move |level| mount.join(level).join(file)))
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (path, value) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, value).unwrap();
        }
        cgroup_limit(membership, root.path())
    }

    #[test]
    fn the_tightest_limit_above_the_process_counts() {
        let files = [("job/step/memory.max", "max\n"), ("job/memory.max", "1000\n"), ("memory.max", "5000\n")];
        assert_eq!(limit_with("0::/job/step\n", &files), Some(1000));
    }

    #[test]
    fn programs_that_can_share_a_node_divide_its_budget() {
        let of_128_cpus = |(programs, ranks)| share(1024, programs, ranks, 128);
        assert_eq!([(1, 1), (2, 1), (1000, 1), (1000, 16), (1000, 200)].map(of_128_cpus), [1024, 512, 8, 128, 1024]);
    }

    #[test]
    fn version_one_groups_are_read_too() {
        let files = [("memory/job/memory.limit_in_bytes", "2048\n")];
        assert_eq!(limit_with("5:cpuset:/other\n4:memory:/job\n0::/\n", &files), Some(2048));
        assert_eq!(limit_with("0::/\n", &[]), None);
    }
}
