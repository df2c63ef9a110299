//! Jobs with servers: `heat`, and `tests/programs/gated.rs`, whose calls finish when a test lets them.

use std::fs;
use std::time::Duration;

use fatnode_tests::{Testbed, eventually, program};
use nix::sys::signal::{Signal, kill};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::*;

/// Writes 3 files of 64 by 64 values. Opening, declaring and closing make that 6 calls for each rank.
fn heat(options: &str) -> Job {
    run("--out .").words(options).arg(program("heat")).words("--size 64 --steps 30 --output-every 10 --dir files")
}

fn gated(options: &str) -> Job {
    run("--out .").words(options).arg(program("examples/gated"))
}

fn inside(directory: &TempDir, job: Job) -> Job {
    job.with(|command| command.current_dir(directory))
}

/// Later than any MPI launcher would have waited.
const LATE: Duration = Duration::from_millis(2200);

/// Opens the gate when the job has been stopping for `delay`.
fn open_gate(directory: &TempDir, running: &Running, delay: Duration) {
    eventually("the launcher waits for the servers", || running.stderr().contains("stopping: waiting"));
    std::thread::sleep(delay);
    fs::write(directory.path().join("gate"), "").unwrap();
}

fn calls_done(directory: &TempDir) -> usize {
    fs::read_dir(directory)
        .unwrap()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("done-"))
        .count()
}

/// Runs heat's `job`, and checks its last file against one that a single rank writes by itself.
fn run_heat(job: Job) -> (Finished, Value) {
    let last_file = |directory: &TempDir| fs::read(directory.path().join("files/temperature-000030.npy")).unwrap();
    let (directory, alone) = (tempdir().unwrap(), tempdir().unwrap());
    let finished = inside(&directory, job).run().succeeded();
    inside(&alone, heat("-n 1").words("--output inline")).run().succeeded();
    assert!(last_file(&directory) == last_file(&alone));
    (finished, result_in(directory.path()))
}

#[test]
fn a_run_ends_with_a_summary_of_stalls_and_server_load() {
    let (finished, result) = run_heat(heat("-n 2 --servers-per-node 1"));
    for expected in
        ["2 application ranks and 1 server ran", "12 calls with 96.", "ranks stood still for", "server load: busy"]
    {
        assert!(finished.stderr.contains(expected), "{expected:?} is not in {finished:#?}");
    }
    assert!(!finished.stdout.contains("fatnode"));
    assert_eq!(column(&result["placement"], "role"), json!(["app", "app", "server"]));
    // The calls' descriptions come on top, with the directory's path.
    let beyond_values = |client: usize| result["clients"][client]["bytes_sent"].as_i64().unwrap() - 3 * 32 * 64 * 8;
    assert!((0..2).all(|client| (0..512).contains(&beyond_values(client))), "{result}");
    assert_eq!(column(&result["servers"], "rank"), json!([2]));
}

#[test]
fn without_server_ranks_every_client_reports_its_server_thread() {
    let (_, result) = run_heat(heat("-n 2"));
    assert_eq!(column(&result["servers"], "rank"), json!([0, 1]));
}

#[test]
fn hosts_with_uneven_rank_counts_each_get_a_server() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let (_, result) = run_heat(testbed.host(heat("--hosts node1,node2 -n 3 --servers-per-node 1")));
    assert_eq!(column(&result["placement"], "host"), json!(["node1", "node1", "node1", "node2", "node2"]));
    assert_eq!(column(&result["servers"], "rank"), json!([2, 4]));
    assert_eq!(column(&result["servers"], "calls"), json!([12, 6]));
}

#[test]
fn a_dedicated_node_runs_only_servers() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let (_, result) = run_heat(testbed.host(heat("--hosts node1,node2 -n 2 --server-nodes 1 --servers-per-node 1")));
    assert_eq!(column(&result["placement"], "host"), json!(["node1", "node1", "node2"]));
    assert_eq!(column(&result["servers"], "rank"), json!([2]));
}

#[test]
fn a_failure_that_every_rank_reports_is_printed_once() {
    let directory = tempdir().unwrap();
    fs::create_dir_all(directory.path().join("files/temperature-000010.npy")).unwrap();
    let finished = ended(inside(&directory, heat("-n 3 --servers-per-node 1")).spawn())
        .failed_with("files/temperature-000010.npy exists");
    assert_eq!(finished.stderr.matches("exists").count(), 1, "{finished:#?}");
    assert!(!finished.stderr.contains("without calling"), "{finished:#?}");
}

#[test]
fn on_a_signal_servers_finish_what_they_have_accepted() {
    for (options, signal) in [("-n 2 --servers-per-node 1", Signal::SIGINT), ("-n 2", Signal::SIGTERM)] {
        let directory = tempdir().unwrap();
        let running = started(inside(&directory, gated(options)), 2);
        running.signal(signal);
        open_gate(&directory, &running, LATE);
        let finished = ended(running).failed_with("the servers finished all that they had accepted");
        assert_eq!((finished.code, calls_done(&directory)), (128 + signal as i32, 6));
    }
}

#[test]
fn what_is_incomplete_after_the_grace_period_is_named() {
    let directory = tempdir().unwrap();
    let running = started(inside(&directory, gated("-n 1 --servers-per-node 1 --grace 1s")), 1);
    running.signal(Signal::SIGTERM);
    ended(running).failed_with("incomplete: the running call of `write` from rank 0");
    assert_eq!(
        result_in(directory.path())["incomplete"],
        json!([{"app": "gated", "server": 1, "client": 0, "handler": "write", "calls": null}])
    );
}

#[test]
fn servers_on_all_hosts_finish_before_a_killed_rank_ends_the_job() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let directory = tempdir().unwrap();
    let job = testbed.host(gated("--hosts node1,node2 -n 2 --servers-per-node 1").arg("crash"));
    let running = started(inside(&directory, job), 2);
    open_gate(&directory, &running, LATE);
    let finished = ended(running).failed_with("rank 2 of `gated` on node2 was killed by SIGKILL");
    assert_eq!((finished.code, calls_done(&directory)), (137, 6));
    assert!(!finished.stderr.contains("without calling"), "{finished:#?}");
}

#[test]
fn servers_get_their_time_after_mpi_abort() {
    let directory = tempdir().unwrap();
    let running = started(inside(&directory, gated("-n 2 --servers-per-node 1").arg("abort")), 2);
    // Open MPI's processes end themselves a few seconds later.
    open_gate(&directory, &running, Duration::ZERO);
    assert_eq!((ended(running).code, calls_done(&directory)), (7, 6));
}

#[test]
fn a_killed_server_is_the_root_cause() {
    let directory = tempdir().unwrap();
    let running = started(inside(&directory, gated("-n 1 --servers-per-node 1")), 1);
    let environment =
        |pid| String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()).into_owned();
    let server = running.processes().into_iter().find(|&pid| environment(pid).contains("FATNODE_IS_SERVER=yes"));
    kill(server.unwrap(), Signal::SIGKILL).unwrap();
    let finished = ended(running).failed_with("server rank 1 of `gated`");
    assert_eq!(finished.failed_with("possibly incomplete: any call to the server on rank 1").code, 137);
}

#[test]
fn a_killed_launcher_leaves_neither_processes_nor_shared_memory() {
    let directory = tempdir().unwrap();
    let running = started(inside(&directory, gated("-n 2 --servers-per-node 1")), 2);
    let maps: String =
        running.processes().iter().flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/maps"))).collect();
    running.signal(Signal::SIGKILL);
    assert_eq!(ended(running).code, 137);
    // MPI's own segments included. fatnode's have no name, and go with the last process that maps them.
    let named = maps.split_whitespace().filter(|word| word.starts_with("/dev/shm/"));
    assert_eq!(named.filter(|path| Path::new(path).exists()).collect::<Vec<_>>(), [""; 0]);
    assert!(maps.contains("/memfd:fatnode"));
}
