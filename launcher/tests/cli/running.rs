//! What a program gets from `fatnode run`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use fatnode_tests::{Job, eventually};
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::json;

use super::*;

#[test]
fn ranks_form_one_world_on_the_cpus_that_the_result_names() {
    let out = tempfile::tempdir().unwrap();
    let finished = run("-n 2 --out").arg(out.path().join("new")).arg("--").arg(plain()).run().succeeded();
    let result = result_in(&out.path().join("new"));
    let expected = result["placement"].as_array().unwrap().iter().map(|seat| {
        let cpus = seat["cpus"].as_array().unwrap().iter().map(|cpu| format!("{cpu},")).join("");
        format!("{} 2 {} {cpus}", seat["rank"], seat["host"].as_str().unwrap())
    });
    assert_eq!(sorted_lines(&finished.stdout), expected.collect_vec());
    assert_eq!((&result["format"], &result["exit_code"]), (&json!(1), &json!(0)));
    assert_eq!(column(&result["placement"], "role"), json!(["app", "app"]));
    assert_eq!(column(&result["placement"], "app"), json!(["plain", "plain"]));
    assert!(result["wall_s"].as_f64().unwrap() > 0.0);
    assert_one_message(&finished, 0, "2 application ranks ran for");
}

#[test]
fn the_job_stays_inside_an_inherited_affinity_mask() {
    let node = json_of(fatnode("topology --json"));
    let cpu = node["cores"].as_array().unwrap().last().unwrap()["cpus"][0].to_string();
    for options in ["", "--no-pin", "-n 3 --oversubscribe --hosts localhost"] {
        let job = Job::new("taskset").args(["-c", &cpu, FATNODE, "run"]).words(options);
        let finished = job.words("grep Cpus_allowed_list /proc/self/status").run().succeeded();
        assert_eq!(finished.stdout.lines().unique().collect_vec(), [format!("Cpus_allowed_list:\t{cpu}")]);
    }
}

#[test]
fn arguments_reach_the_program_unchanged() {
    let words: [&[u8]; 9] = [b"two words", b":", b"-n", b"it's \"so\"", b"", b"$HOME;*\\", b"a\nb", b"--", b"\xff"];
    let directory = tempfile::tempdir().unwrap();
    let job = run("-n 1 -- sh -c").args([r#"printf '%s\0' "$@" > seen"#, "sh"]).args(words.map(OsStr::from_bytes));
    job.with(|command| command.current_dir(&directory)).run().succeeded();
    assert_eq!(fs::read(directory.path().join("seen")).unwrap(), words.map(|word| [word, b"\0"].concat()).concat());
}

#[test]
fn threads_set_the_openmp_variables_unless_the_user_has() {
    let job = || fatnode("run -n 1 --threads 1 sh -c").arg("echo $OMP_NUM_THREADS $OMP_PLACES");
    let unset = job().with(|command| command.env_remove("OMP_NUM_THREADS").env_remove("OMP_PLACES"));
    assert_eq!(unset.run().succeeded().stdout, "1 cores\n");
    assert_eq!(job().env("OMP_NUM_THREADS", "5").env("OMP_PLACES", "threads").run().succeeded().stdout, "5 threads\n");
}

#[test]
fn the_buffer_is_passed_on_and_there_are_no_servers_unless_asked_for() {
    let job =
        run("-n 1 --buffer").args(["8 MiB", "sh", "-c", "echo $FATNODE_BUFFER $FATNODE_SERVERS $FATNODE_IS_SERVER"]);
    assert_eq!(job.env("FATNODE_SERVERS", "1").run().succeeded().stdout, "8388608\n");
}

#[test]
fn options_are_passed_to_the_mpi_launcher() {
    let options = if fatnode_tests::is_mpich() { "-genv GREETING 'a b'" } else { "-x 'GREETING=a b'" };
    assert_eq!(run("-n 1 --launcher-args").arg(options).words("printenv GREETING").run().succeeded().stdout, "a b\n");
}

#[test]
fn standard_input_reaches_rank_0() {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, "first\nsecond\n").unwrap();
    let job = run("-n 2 sh -c").arg(r#"[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" != 0 ] || cat"#);
    assert_eq!(job.with(|command| command.stdin(input.reopen().unwrap())).run().succeeded().stdout, "first\nsecond\n");
}

#[test]
fn no_input_does_not_pass_through_the_mpi_launcher() {
    assert_eq!(run("-n 2 readlink /proc/self/fd/0").run().succeeded().stdout, "/dev/null\n".repeat(2));
}

#[test]
fn a_terminal_gives_input_to_rank_0_and_ctrl_c_to_the_launcher() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut keyboard = File::from(terminal.master);
    let job = Job::new("setsid").args(["--ctty", "--wait", FATNODE]).words("run -n 1 sh -c");
    let job = job.arg("trap 'sleep 2; echo finished; exit' TERM; read line; echo $line; sleep 60 & wait");
    keyboard.write_all(b"typed\n").unwrap();
    let running = started(job.with(|command| command.stdin(terminal.slave)), 1);
    keyboard.write_all(b"\x03").unwrap();
    let finished = ended(running);
    assert_eq!((finished.code, finished.stdout.as_str()), (130, "typed\nfinished\n"));
}

#[test]
fn user_signals_are_passed_to_the_program() {
    let running = started(run("-n 2 sh -c").arg("trap 'echo got; exit 0' USR1; echo; sleep 60 & wait"), 2);
    running.signal(Signal::SIGUSR1);
    eventually("both ranks have got it", || running.stdout().matches("got").count() == 2);
    ended(running).succeeded();
}

#[test]
fn an_ordinary_user_can_run_a_job() {
    let home = tempfile::tempdir().unwrap();
    let job = as_ordinary_user(home.path(), "755").words("run -n 2 --oversubscribe ./plain");
    assert_eq!(job.run().succeeded().stdout.lines().count(), 2);
}
