//! One program fails, or the shim does not take effect.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_status_after_finalize_costs_the_others_nothing_and_the_clock_stops_there() {
    let desk = Desk::new();
    let running = desk.colocate("--name early ./tenant 3 : --name late ./tenant 0 go").spawn();
    eventually("the first program has written all", || desk.read("out/early.out").ends_with("done\n"));
    desk.write("go", "");
    let finished = ended(running).failed_with("exited with status 3 after MPI_Finalize");
    assert!(finished.stderr.contains("rank 0 of `early`") && finished.stderr.contains("  | done"), "{finished:?}");
    assert!(!finished.stderr.contains("--isolate"));
    assert_eq!((finished.code, desk.apps("exit_code")), (3, json!([3, 0])));
    assert!(desk.read("out/late.out").ends_with("done\n"));
    let end = |app: usize| desk.apps("start_s")[app].as_f64().unwrap() + desk.apps("wall_s")[app].as_f64().unwrap();
    assert!(end(0) < end(1));
}

#[test]
fn in_a_shared_world_too() {
    let desk = Desk::new();
    desk.script("slow", "./tenant && sleep 1 && echo saved");
    assert_eq!(desk.colocate("--shared-world ./tenant 3 : ./slow").run().code, 3);
    assert!(desk.read("out/slow.out").ends_with("saved\n"));
}

#[test]
fn a_crash_ends_a_fused_job_and_names_the_program() {
    let ways = [
        ("crash", 137, "was killed by SIGKILL"),
        ("abort", 7, "called MPI_Abort with code 7"),
        ("walk-out", 1, "ended without completing MPI_Finalize"),
    ];
    for (way, status, cause) in ways {
        let desk = Desk::new();
        let finished = ended(desk.colocate("./tenant 0 never : -n 2 ./plain").arg(way).spawn()).failed_with(cause);
        let expected = ["rank 1 of `plain`", "  | 1 2 ", "with --isolate"];
        assert!(expected.iter().all(|words| finished.stderr.contains(words)), "{finished:?}");
        assert_eq!((finished.code, desk.apps("exit_code")), (status, json!([null, status])));
    }
}

#[test]
fn a_program_that_has_ended_before_a_crash_has_succeeded() {
    let desk = Desk::new();
    desk.script("doomed", "./tenant 0 never & until [ -e go ]; do sleep 0.05; done; kill -SEGV $!; wait $!");
    let running = desk.colocate("./tenant : ./doomed").spawn();
    eventually("the first program has written all", || desk.read("out/tenant.out").ends_with("done\n"));
    desk.write("go", "");
    ended(running).failed_with("rank 0 of `doomed`");
    assert_eq!(desk.apps("state"), json!(["succeeded", "failed"]));
}

#[test]
fn with_isolate_the_others_outlive_a_crash() {
    let desk = Desk::new();
    desk.script("crash", "./plain crash; touch go; exit 9");
    let finished = desk.colocate("--isolate ./tenant 0 go : ./crash").run().failed_with("`crash`");
    assert_eq!((finished.code, desk.apps("exit_code")), (9, json!([0, 9])));
}

#[test]
fn a_program_that_never_starts_mpi_does_not_leave_the_others_waiting() {
    for mode in ["", "--shared-world"] {
        let desk = Desk::new();
        let finished = ended(desk.colocate(mode).words("./tenant : true").spawn());
        assert_eq!(finished.failed_with("never called MPI_Init").failed_with("rank 0 of `true`").code, 1);
    }
}

#[test]
fn programs_that_lose_the_shim_never_share_a_world_unnoticed() {
    let desk = Desk::new();
    for words in ["./tenant : env -u LD_PRELOAD ./plain", "env -u LD_PRELOAD ./plain : env -u LD_PRELOAD ./plain"] {
        let finished = ended(desk.colocate(words).spawn());
        assert!(finished.code != 0 && finished.stderr.contains("LD_PRELOAD"), "{finished:?}");
    }
    let upset = desk.colocate("env -u LD_PRELOAD ./plain : sh -c").arg("sleep 1; exit 3");
    ended(upset.spawn()).failed_with("drops LD_PRELOAD");
    let unprofiled = desk.at(run("-n 1 --profile env -u LD_PRELOAD ./plain")).run();
    unprofiled.failed_with("the shim has not taken effect");
}

#[test]
fn a_static_mpi_program_is_recognised() {
    let desk = Desk::new();
    // Debian has no static MPI that links. This stands for one that waits in MPI_Init.
    desk.write(
        "s.c",
        "#include <unistd.h>\nint MPI_Init(void) { return pause(); }\nint main(void) { return MPI_Init(); }",
    );
    desk.at(Job::new("cc").words("-static s.c -o static")).run().succeeded();
    ended(desk.colocate("./tenant : ./static").spawn()).failed_with("has MPI linked in statically");
}

#[test]
fn a_signal_stops_all_launches_and_leaves_a_result() {
    for mode in ["", "--isolate"] {
        let desk = Desk::new();
        let running = desk.colocate(mode).words("--name a ./tenant 0 never : --name b ./tenant 0 never").spawn();
        eventually("both run", || desk.worlds("a").len() + desk.worlds("b").len() == 2);
        running.signal(Signal::SIGINT);
        assert_eq!(ended(running).failed_with("stopped by SIGINT").code, 130);
        assert_eq!(desk.apps("state"), json!(["stopped", "stopped"]));
    }
}

#[test]
fn bad_command_lines_get_one_message() {
    let desk = Desk::new();
    let cases = [
        ("", 2, "no program is named"),
        ("./plain :", 2, "program 2 is missing"),
        ("./plain : -n 0 ./plain", 2, "program 2: invalid value '0' for '--ranks <RANKS>'"),
        ("./plain : --isolate ./plain", 2, "--isolate concerns the whole job"),
        ("./plain : --dir nowhere ./plain", 2, "there is no directory"),
        ("./plain : --stdin nothing ./plain", 2, "for its standard input"),
        ("--name a ./plain : --name a ./plain", 2, "two programs are called `a`"),
        ("--name ../a ./plain", 2, "will not do for its logs"),
        ("./plain : ./absent", 127, "`./absent` not found"),
        ("--count 2000000 ./plain", 2, "more than the 1000000 members"),
        ("-n 2000000000 ./plain : ./plain", 2, "more than the 4096"),
    ];
    for (words, status, message) in cases {
        assert_one_message(&desk.colocate(words).run(), status, message);
    }
}
