//! An ordinary user's job in a tight container, and what another user gets to see of it.

use std::collections::HashSet;
use std::fs;

use fatnode_checkpoint_tests::site::{STEPS, Site};
use fatnode_tests::{Job, Testbed, WITHOUT_PULLING, eventually, program};
use nix::sys::signal::Signal;

/// The kernel lets nobody pull from a program that its user may run but not read.
const CONFINE: &str = r#"mount -t tmpfs -o size=64m,mode=1777 small /dev/shm && chmod 777 "$0" && cd "$0" &&
    install -m 755 "$1" fatnode && install -m 711 "$2" heat && shift 2 && ulimit -n "$DESCRIPTORS" &&
    exec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$0" ./fatnode run --oversubscribe "$@""#;

/// `heat` with every feature, so many `ranks` and one server.
pub fn confined(site: &Site, ranks: usize, steps: u64) -> Job {
    let job = site.tidy(Job::new("unshare")).args(["--mount", "sh", "-c", CONFINE]);
    let job = job.args([site.path(""), program("fatnode"), program("heat")]).arg(format!("-n{ranks}"));
    let job = job.words("--servers-per-node 1 --progress --offload-io *.log --local-dir /dev/shm --");
    // Open MPI's launcher takes four for each rank.
    let job = job.env("DESCRIPTORS", (5 * ranks).max(256).to_string());
    let job = job.arg("env").words(WITHOUT_PULLING);
    job.words("UCX_POSIX_USE_PROC_LINK=n ./heat").args(site.heat_options(steps)).limit_s(600)
}

#[test]
fn an_ordinary_user_needs_neither_pulling_nor_many_descriptors_nor_much_of_dev_shm() {
    let Some(_) = Testbed::new("") else { return };
    let site = Site::default();
    confined(&site, 3, 30).run().succeeded();
    assert!(site.check(confined(&site, 2, STEPS).run()).stdout.contains("resumed at step 30"));
}

/// Has the local directory, the job's processes, and then its sockets, each of which must hang up at once.
const LOOK: &str = r#"import os, socket, sys
local, processes, names = sys.argv[1], sys.argv[2].split(), sys.argv[3:]
closed = [local] + [f"/proc/{process}/{part}" for process in processes for part in ["fd", "mem", "environ"]]
assert os.path.isdir(local) and not [path for path in closed if os.access(path, os.R_OK)]
for name in names:
    with socket.socket(socket.AF_UNIX) as line:
        line.connect("\0" + name)
        assert line.recv(1) == b"", name"#;

#[test]
fn another_user_can_neither_read_nor_use_a_jobs_memory_sockets_or_local_files() {
    let Some(_) = Testbed::new("") else { return };
    let site = Site::default();
    Job::new("chmod").arg("755").arg(site.path("")).run().succeeded();
    let options = format!("-n 1 --servers-per-node 1 --offload-io *.log --local-dir {}", site.path("disks").display());
    let mut job = site.run(&options).command_of(&site.heat(1 << 50)).words("--output none").spawn();
    eventually("it saves", || site.newest("manifest").is_some());
    let local = fs::read_dir(site.path("disks")).unwrap().next().unwrap().unwrap().path();

    let name = |process| fs::read_to_string(format!("/proc/{process}/comm")).unwrap_or_default();
    let sockets = |process| {
        let links = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
        links
            .filter_map(|link| Some(link.path().read_link().ok()?.to_str()?.strip_prefix("socket:[")?.replace(']', "")))
    };
    let sockets_of = |program: &str| -> HashSet<_> {
        job.processes().into_iter().filter(|&process| name(process).starts_with(program)).flat_map(sockets).collect()
    };
    // The ranks also have the MPI's own, and Hydra leaves its port to all that it starts.
    let inodes = &sockets_of("fatnode") - &sockets_of("hydra");
    let listening = |table: &str, state: (usize, &str), inode: usize| -> Vec<String> {
        let text = fs::read_to_string(format!("/proc/net/{table}")).unwrap();
        let rows = text.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let rows = rows.filter(|row| row[state.0] == state.1 && inodes.contains(row[inode]));
        rows.map(|row| row[row.len() - 1].trim_start_matches('@').to_owned()).collect()
    };
    assert_eq!(listening("tcp", (3, "0A"), 9), [""; 0]);
    let names = listening("unix", (3, "00010000"), 6);
    assert!(names.len() >= 4, "{names:?}");

    let processes = job.processes().iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let stranger = Job::new("setpriv").words("--reuid 65533 --regid 65533 --clear-groups /usr/bin/python3 -c");
    stranger.arg(LOOK).arg(local).arg(processes).args(names).run().succeeded();
    job.signal(Signal::SIGUSR1);
    assert_eq!(job.wait().code, 75);
}
