//! When something goes wrong, the job ends, says why, and has done what it accepted.

use std::path::Path;

use fatnode_tests::{Finished, Job, eventually, mpiexec};
use tempfile::TempDir;

const MISHAP: &str = env!("CARGO_BIN_EXE_mishap");
const SPARE_CORE: &str = "FATNODE_SERVERS=1";
const OVER_MPI: &str = "FATNODE_SERVERS=1 FATNODE_SHARED_MEMORY=no";
const THREADS: &str = "";

fn run(launch: Job, settings: &str, name: &str) -> (Finished, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (launch.arg("env").words(settings).args([MISHAP, name]).arg(dir.path()).run(), dir)
}

fn alone() -> Job {
    Job::new("env")
}

/// A shell outlives each rank, so that only fatnode can notice its death.
fn unnoticed_by_mpiexec(name: &str, dir: &Path) -> Job {
    let job = mpiexec(2).args(["sh", "-c", r#""$@"; sleep 60"#, "sh", MISHAP, name]).arg(dir);
    job.env("FATNODE_SERVERS", "1")
}

#[track_caller]
fn assert_all_stored(dir: &TempDir) {
    for number in 0..5 {
        assert_eq!(std::fs::read(dir.path().join(number.to_string())).ok(), Some(vec![number; 1000]), "file {number}");
    }
}

#[test]
fn an_error_that_nobody_waits_for_fails_finish_and_the_job() {
    for settings in [SPARE_CORE, OVER_MPI, THREADS] {
        let (run, dir) = run(mpiexec(3), settings, "unwaited");
        let run = run.failed_with("rank 0 did not wait for a failed call: handler `refuse` failed");
        assert!(run.stdout.contains("finish said: handler `refuse` failed on server rank"), "{}", run.stdout);
        assert_all_stored(&dir);
    }
}

#[test]
fn a_rank_that_gives_up_drains_and_takes_the_waiting_ranks_with_it() {
    let endings = [
        ("question-mark", "as requested"),
        ("dropped", "as requested"),
        ("own-error", "the input is missing"),
        ("panic", "panicked"),
    ];
    for ((name, message), settings) in endings.into_iter().zip([SPARE_CORE, THREADS, OVER_MPI, SPARE_CORE]) {
        let (run, dir) = run(mpiexec(3), settings, name);
        run.failed_with(message);
        assert_all_stored(&dir);
    }
}

#[test]
fn a_client_that_is_still_there_when_mpi_ends_is_drained() {
    for settings in [SPARE_CORE, THREADS] {
        let (run, dir) = run(mpiexec(2), settings, "forgotten");
        run.succeeded();
        assert_all_stored(&dir);
    }
}

#[test]
fn a_server_finishes_what_a_dead_client_had_handed_over() {
    for name in ["killed-client", "exit"] {
        let dir = tempfile::tempdir().unwrap();
        unnoticed_by_mpiexec(name, dir.path()).run().failed_with("client rank 0 ended without calling `finish`");
        assert_all_stored(&dir);
    }
}

#[test]
fn a_server_thread_finishes_before_exit_and_the_status_says_that_finish_is_missing() {
    let (run, dir) = run(alone(), THREADS, "exit");
    run.failed_with("exited while its offload server was running");
    assert_all_stored(&dir);
}

#[test]
fn a_lone_process_that_fails_or_aborts_ends_although_its_server_thread_needs_mpi() {
    let (failed, dir) = run(alone(), THREADS, "own-error");
    failed.failed_with("the input is missing");
    assert_all_stored(&dir);
    assert_eq!(run(alone(), THREADS, "abort").0.code, 7);
}

#[test]
fn a_client_notices_a_killed_server_within_a_second() {
    let dir = tempfile::tempdir().unwrap();
    let run =
        unnoticed_by_mpiexec("killed-server", dir.path()).run().failed_with("server rank 1 is gone, so a call of `");
    assert!(run.stdout.contains("noticed in time: true"), "{}", run.stdout);
}

#[test]
fn a_killed_peer_beyond_shared_memory_ends_the_job() {
    for name in ["killed-server", "killed-client"] {
        assert_ne!(run(mpiexec(3), OVER_MPI, name).0.code, 0);
    }
}

#[test]
fn on_sigterm_a_server_finishes_what_it_can_and_names_the_rest() {
    for (launch, settings) in [(mpiexec(3), SPARE_CORE), (mpiexec(2), OVER_MPI), (alone(), THREADS)] {
        let (run, dir) = run(launch, settings, "terminated");
        let run = run.failed_with("left incomplete: 1 call of `keep` from rank 0");
        assert!(!run.stderr.contains("`store`"), "{}", run.stderr);
        assert_all_stored(&dir);
    }
}

#[test]
fn a_failing_hook_fails_the_job() {
    for (ranks, settings) in [(2, SPARE_CORE), (1, THREADS)] {
        run(mpiexec(ranks), settings, "finish-hook").0.failed_with("a finish hook failed: the disk is full");
        run(mpiexec(ranks), settings, "poll-hook").0.failed_with("a poll hook failed: the disk is gone");
    }
}

#[test]
fn servers_that_a_failed_collective_handler_leaves_waiting_do_not_hang_the_job() {
    run(mpiexec(4), "FATNODE_SERVERS=2", "desert")
        .0
        .failed_with("`desert` failed: deserted; the other servers have not returned");
}

#[test]
fn a_killed_job_leaves_no_shared_memory_with_a_name() {
    let dir = tempfile::tempdir().unwrap();
    let job = mpiexec(2).args([MISHAP, "terminated"]).arg(dir.path()).env("FATNODE_SERVERS", "1").spawn();
    eventually("the server is at work", || dir.path().join("0").exists());
    let maps: String =
        job.processes().iter().filter_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/maps")).ok()).collect();
    let ours: Vec<_> = maps.lines().filter(|line| line.contains("rw-s") && line.contains("fatnode")).collect();
    assert!(!ours.is_empty() && ours.iter().all(|line| line.contains("/memfd:")), "{ours:#?}");
}

#[test]
fn a_servers_failure_fails_the_job_even_if_the_program_ignores_it() {
    run(mpiexec(2), SPARE_CORE, "careless").0.failed_with("the disk is full");
}

#[test]
fn a_limit_on_file_sizes_is_named_once_a_pool_reaches_it() {
    let (run, dir) = run(alone(), THREADS, "low-limit");
    run.failed_with("raise `ulimit -f`");
    assert_all_stored(&dir);
}
