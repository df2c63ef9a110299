//! The commands that launch nothing: dry runs, `topology` and `doctor`.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use super::*;

fn on_synthetic_node(words: &str) -> Job {
    fatnode(words).env("HWLOC_SYNTHETIC", "pack:2 numa:1 core:4 pu:2")
}

fn command_of(dry_run: &Value) -> String {
    dry_run["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).join(" ")
}

#[test]
fn a_dry_run_draws_the_node_and_starts_nothing() {
    let options = "run --dry-run -n 2 --threads 2 --servers-per-node 2 --reserve-cores 1 --buffer 1.5G";
    let text = on_synthetic_node(options).args(["echo", "a b"]).run().succeeded().stdout;
    for expected in [
        "NUMA domain 0, CPUs 0-7\n    RR AA aa SS\n",
        "NUMA domain 1, CPUs 8-15\n    AA aa .. SS\n",
        "buffer budget: 1.5 GiB on each node\n",
        "program: echo 'a b'\n",
        &format!("{} -n 4 ", mpi_tool("mpiexec")),
    ] {
        assert!(text.contains(expected), "{expected:?} is not in\n{text}");
    }
    assert!(!text.lines().contains(&"a b"));
}

#[test]
fn servers_on_siblings_leave_every_core_to_the_application() {
    let options = "run --dry-run --servers-per-node 2 --servers-on siblings true";
    assert_eq!(on_synthetic_node(options).run().succeeded().stdout.matches("    AS AA AA AA\n").count(), 2);
    let without = fatnode(options).env("HWLOC_SYNTHETIC", "core:4 pu:1").run();
    assert_one_message(&without, 2, "use --servers-on cores");
}

#[test]
fn the_command_for_100_000_ranks_is_as_short_as_for_a_few() {
    let job = |hosts| {
        let job = fatnode("run --dry-run --json --servers-per-node 4 --hosts").args([hosts, "true"]);
        json_of(job.env("HWLOC_SYNTHETIC", "pack:2 numa:2 core:25 pu:2"))
    };
    let (small, large) = (job("n[1-2]"), job("n[1-1000]"));
    assert_eq!(
        large["placement"][99_999],
        json!({"host": "n1000", "role": "server", "app": "true", "rank": 99_999, "cpus": [198, 199]})
    );
    assert_eq!(large["command"].as_array().unwrap().len(), small["command"].as_array().unwrap().len());
    assert!(command_of(&large).len() < command_of(&small).len() + 10);
}

#[test]
fn srun_is_told_the_host_of_every_rank_of_a_slurm_allocation() {
    let job = || {
        on_synthetic_node("run --dry-run --json --servers-per-node 1 true")
            .env("SLURM_JOB_ID", "7")
            .env("SLURM_JOB_NODELIST", "n[09-11]")
            .env("SLURM_TASKS_PER_NODE", "2(x2),1")
            .env("SLURM_CPUS_PER_TASK", "4")
    };
    let with_plugin = json_of(job().env("SLURM_MPI_TYPE", "pmix"));
    assert_eq!(with_plugin["host_file"], "n09\nn09\nn09\nn10\nn10\nn10\nn11\nn11\n");
    for expected in
        ["--unset=SLURM_CPUS_PER_TASK", "SLURM_HOSTFILE=", " srun -n 8 ", "--distribution=arbitrary", "--cpu-bind=none"]
    {
        assert!(command_of(&with_plugin).contains(expected), "{expected} is not in {with_plugin}");
    }

    let without = json_of(job().env("SLURM_MPI_TYPE", ""));
    assert!(command_of(&without).contains(&format!("{} -n 8 ", mpi_tool("mpiexec"))));
}

#[test]
fn a_pbs_node_file_names_hosts_and_their_ranks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "a\na\na\nb\nb\n").unwrap();
    let plan = json_of(on_synthetic_node("run --dry-run --json true").env("PBS_NODEFILE", file.path()));
    assert_eq!(column(&plan["placement"], "host"), json!(["a", "a", "a", "b", "b"]));
}

#[test]
fn topology_describes_the_node() {
    let text = on_synthetic_node("topology").run().succeeded().stdout;
    assert!(text.starts_with("2 packages, 2 NUMA domains, 8 cores, 16 hardware threads"), "{text}");
    let node = json_of(on_synthetic_node("topology --json"));
    assert_eq!(node["cores"][5], json!({"package": 1, "domain": 1, "cache": 1, "cpus": [10, 11]}));
}

fn finding(report: &Value, topic: &str) -> Value {
    report["findings"].as_array().unwrap().iter().find(|finding| finding["topic"] == topic).unwrap().clone()
}

#[test]
fn doctor_names_the_mpi_its_thread_level_and_whether_pulling_works() {
    let report = json_of(fatnode("doctor --json"));
    let found = |topic| finding(&report, topic)["found"].as_str().unwrap().to_owned();
    assert_eq!(found("MPI library").starts_with("Open MPI"), !fatnode_tests::is_mpich());
    assert_eq!(finding(&report, "MPI launcher")["level"], "ok");
    assert_eq!(found("thread level"), "MPI_THREAD_MULTIPLE");
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let filtered = !fs::read_to_string("/proc/self/status").unwrap().contains("Seccomp:\t0");
    assert!(found("pulling").starts_with("allowed") || yama.trim() > "1" || filtered, "{report}");
}

#[test]
fn doctor_gives_a_remedy_for_what_is_wrong() {
    let job = Job::new("prlimit")
        .args(["--nofile=64", "--fsize=100000000", FATNODE])
        .words("doctor --launcher no-such-mpiexec");
    let finished = job.run();
    assert_eq!(finished.code, 1);
    for remedy in ["remedy: install or load an MPI", "raise `ulimit -n`", "raise `ulimit -f`"] {
        assert!(finished.stdout.contains(remedy), "{finished:#?}");
    }
}

#[test]
fn doctor_notices_when_pulling_is_forbidden() {
    // The kernel keeps a user out of a process whose executable that user may not read.
    let home = tempfile::tempdir().unwrap();
    let pulling = finding(&json_of(as_ordinary_user(home.path(), "111").words("doctor --json")), "pulling");
    assert!(pulling["found"].as_str().unwrap().starts_with("forbidden") && pulling["remedy"].is_string(), "{pulling}");
}
