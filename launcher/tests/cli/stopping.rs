//! How a job ends when a rank fails or the launcher is signalled.

use fatnode_tests::eventually;
use nix::sys::signal::Signal;

use super::*;

/// Ignores SIGTERM, as does its child in another process group.
const STUBBORN: &str = "trap '' TERM; setsid sleep 600 & echo; wait";

#[test]
fn a_failed_rank_gives_the_job_its_status_and_is_named_alone() {
    for (action, status, message) in [("fail", 3, "exited with status 3"), ("crash", 137, "was killed by SIGKILL")] {
        let out = tempfile::tempdir().unwrap();
        let finished = ended(run("-n 2 --out").arg(out.path()).arg(plain()).arg(action).spawn());
        assert_one_message(&finished, status, message);
        assert!(finished.stderr.contains("rank 1 of `plain`"), "{finished:#?}");
        assert_eq!(finished.stdout.lines().count(), 2, "{finished:#?}");
        assert_eq!(result_in(out.path())["exit_code"], status);
    }
}

#[test]
fn a_failing_program_keeps_all_its_output() {
    let finished = run("-n 1 sh -c").arg("seq 200000; exit 75").run();
    assert_eq!((finished.code, finished.stdout.lines().count()), (75, 200_000));
}

#[test]
fn mpi_abort_gives_the_job_its_status() {
    let finished = ended(run("-n 2").arg(plain()).arg("abort").spawn());
    assert!(finished.code == 7 && !finished.stderr.contains("already in progress"), "{finished:#?}");
}

#[test]
fn a_rank_that_leaves_without_finalizing_does_not_hang_the_others() {
    ended(run("-n 2").arg(plain()).arg("walk-out").spawn()).failed_with("without MPI_Finalize");
}

#[test]
fn sigterm_ends_a_program_below_a_script() {
    let running = started(run("-n 2 sh -c").arg("timeout 600 \"$0\" hang & wait").arg(plain()), 2);
    running.signal(Signal::SIGTERM);
    assert_eq!(ended(running).failed_with("fatnode: stopped by SIGTERM").code, 143);
}

#[test]
fn what_outlasts_the_grace_period_is_killed() {
    let running = started(run("-n 2 --grace 0.1 sh -c").arg(STUBBORN), 2);
    running.signal(Signal::SIGINT);
    assert_one_message(&ended(running), 130, "stopped by SIGINT");
}

#[test]
fn a_second_ctrl_c_cuts_the_grace_period_short() {
    let running = started(run("-n 2 --grace 1h sh -c").arg(STUBBORN), 2);
    running.signal(Signal::SIGINT);
    eventually("the launcher waits", || running.stderr().contains("waiting up to 1h"));
    running.signal(Signal::SIGINT);
    assert_eq!(ended(running).code, 130);
}

#[test]
fn a_killed_launcher_leaves_no_process() {
    let running = started(run("-n 2 --grace 1h sh -c").arg(STUBBORN), 2);
    running.signal(Signal::SIGKILL);
    assert_eq!(ended(running).code, 137);
}

#[test]
fn a_killed_agent_fails_the_job_and_leaves_no_process() {
    ended(run("-n 2 sh -c").arg("sleep 600 & kill -9 $PPID; wait").spawn())
        .failed_with("fatnode: the job was ended by");
}

#[test]
fn a_restart_gets_standard_input_from_its_start() {
    let dir = tempfile::tempdir().unwrap();
    let job = run("-n 1 --restarts 1 sh -c")
        .args([r#"read -r line; echo "got $line"; ! mkdir "$0/once""#.as_ref(), dir.path()]);
    let piped = Job::new("sh").args(["-c", r#"echo input | "$@""#, "-"]).command_of(&job);
    assert_eq!(piped.run().succeeded().stdout, "got input\ngot input\n");
}

#[test]
fn a_signal_while_a_failed_job_stops_calls_its_restart_off() {
    let script = r#"[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] && sleep 0.5 && exit 3; trap '' TERM; sleep 600"#;
    let running = run("-n 2 --restarts 1 sh -c").arg(script).spawn();
    eventually("it is stopping", || running.stderr().contains("Ctrl-C ends it now"));
    running.signal(Signal::SIGINT);
    let finished = ended(running);
    assert!(finished.code == 3 && !finished.stderr.contains("restart"), "{finished:#?}");
}

#[test]
fn a_result_that_cannot_be_written_fails_the_job_but_does_not_run_it_again() {
    let out = tempfile::tempdir().unwrap();
    let job =
        run("-n 1 --restarts 2 --out").arg(out.path()).args(["sh", "-c", r#"echo ran; mkdir -p "$0/result.json/x""#]);
    let finished = job.arg(out.path()).run().failed_with("cannot write");
    assert_eq!((finished.code, &*finished.stdout), (1, "ran\n"));
}
