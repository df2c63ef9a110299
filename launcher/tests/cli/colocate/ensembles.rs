//! Ensembles: packing, failures and reruns.

use fatnode_tests::Testbed;
use nix::sys::signal::Signal;

use super::*;

/// The ensemble of `words` on a single core.
fn on_one_core(desk: &Desk, words: &str) -> Job {
    let cpu = json_of(fatnode("topology --json"))["cores"][0]["cpus"][0].to_string();
    desk.at(Job::new("taskset").args(["-c", &cpu, FATNODE]).words("colocate --out out").words(words))
}

#[test]
fn a_crash_costs_one_member_and_a_rerun_does_only_what_is_left() {
    let desk = Desk::new();
    // Members that overlapped on the one core would find the lock.
    desk.script("member", "mkdir ../lock || exit 50\necho $1 >>../runs\n../plain $(cat action); status=$?\nrmdir ../lock\n[ -e lazy ] || touch done\nexit $status");
    desk.write("m1/action", "crash").write("m2/lazy", "");
    let ensemble =
        |tag: &str| on_one_core(&desk, "--count 4 --dir m{index} --done-file done ./member {index}").arg(tag).run();

    let finished =
        ensemble("").failed_with("`member-1`").failed_with("`member-2` exited with status 0, but has not written");
    assert_eq!((finished.code, desk.apps("exit_code")), (137, json!([0, 137, 1, 0])));

    for file in ["m1/action", "m2/lazy", "m3/done", "runs"] {
        fs::remove_file(desk.path(file)).unwrap();
    }
    ensemble("").succeeded();
    assert_eq!(desk.read("runs"), "1\n2\n3\n");
    assert_eq!(desk.apps("state"), json!(["skipped", "succeeded", "succeeded", "succeeded"]));
    assert!(desk.read("out/member-0.out").starts_with("0 1 "));

    ensemble("").succeeded();
    assert_eq!(desk.read("runs"), "1\n2\n3\n");
    ensemble("changed").succeeded();
    assert_eq!(desk.read("runs"), "1\n2\n3\n0\n1\n2\n3\n");
}

#[test]
fn members_that_all_fit_are_one_job_and_the_rest_queue_for_hosts() {
    let Some(testbed) = Testbed::new("--hosts 2 --cpus 1") else { return };
    let desk = Desk::new();
    let ensemble =
        |words: &str| desk.at(testbed.host(fatnode("colocate --out out --hosts node1,node2").words(words))).run();
    ensemble("--count 2 ./tenant {index}").failed_with("2 members to run, as one MPI job");
    assert_eq!(desk.apps("exit_code"), json!([0, 1]));
    assert_eq!(desk.worlds("tenant-1"), ["rank 0 of 1, app 0, input -"]);

    ensemble("--count 3 hostname : -n 2 --count 1 ./tenant").succeeded();
    assert_eq!(["0", "1"].map(|index| desk.read(&format!("out/hostname-{index}.out"))), ["node1\n", "node2\n"]);
    assert_eq!(desk.worlds("tenant-0"), ["rank 0 of 2, app 0, input -", "rank 1 of 2, app 0, input -"]);
}

#[test]
fn a_member_that_exits_well_on_being_stopped_has_not_succeeded() {
    let desk = Desk::new();
    desk.script("member", "[ $1 = 0 ] && exit\ntrap 'exit 0' TERM\ntouch running\nsleep 600 & wait");
    let running = on_one_core(&desk, "--count 3 ./member {index}").spawn();
    eventually("the second member runs", || desk.path("running").exists());
    let rival = on_one_core(&desk, "--count 3 ./member {index}").run();
    assert_one_message(&rival, 2, "a job is running in out");
    running.signal(Signal::SIGTERM);
    assert_eq!(ended(running).code, 143);
    assert_eq!(desk.apps("state"), json!(["succeeded", "stopped", "not_started"]));
    let rerun = on_one_core(&desk, "--dry-run --count 3 ./member {index}").run().succeeded();
    assert!(rerun.stderr.contains("2 members to run"), "{rerun:?}");
}

#[test]
fn a_directory_that_cannot_be_made_costs_one_member() {
    let desk = Desk::new();
    desk.write("m1", "a file");
    on_one_core(&desk, "--count 3 --dir m{index} true").run().failed_with("cannot make");
    assert_eq!(desk.apps("state"), json!(["succeeded", "failed", "succeeded"]));
}
