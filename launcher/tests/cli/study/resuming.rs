//! Studies that end early, and what a later one takes from them.

use std::fs;

use fatnode_tests::eventually;
use nix::sys::signal::Signal;
use tempfile::tempdir;

use super::{paced, study, study_of_script, text_of};
use crate::{assert_one_message, ended, result_in};

const ONE_ROUND: &str = "--repeats 1 --fixed-ranks";

#[test]
fn an_interrupted_study_makes_only_the_runs_that_it_lacks() {
    let home = tempdir().unwrap();
    let (out, starts) = (home.path().join("fatnode-study"), home.path().join("starts"));
    let script = "echo >> starts; if [ -e hold ] && [ $(wc -l < starts) -gt 1 ]; then sleep 60; fi; echo took 1";
    let job = |options| study_of_script(home.path(), options, script);
    fs::write(home.path().join("hold"), "").unwrap();
    let running = job(ONE_ROUND).spawn();
    eventually("the second run has begun", || fs::read(&starts).is_ok_and(|starts| starts.len() == 3));
    assert_one_message(&job(ONE_ROUND).run(), 2, "a job is running in");
    running.signal(Signal::SIGINT);
    assert_eq!(ended(running).failed_with("the same command resumes it").code, 130);
    assert_eq!(result_in(&out)["exit_code"], 130);

    fs::remove_file(home.path().join("hold")).unwrap();
    assert!(job(ONE_ROUND).run().succeeded().stderr.contains("resuming with 1 done in fatnode-study and 2 to go"));
    assert_eq!(result_in(&out)["pairs"][0]["m1"], 2.0);
    let before = text_of(&starts);
    assert!(job(ONE_ROUND).run().succeeded().stderr.contains("all found done"));
    assert_eq!(text_of(&starts), before);
    assert!(job("--repeats 2 --fixed-ranks").run().succeeded().stderr.contains("3 done in fatnode-study and 3 to go"));
}

#[test]
fn the_runs_of_a_different_study_are_neither_used_nor_lost() {
    let home = tempdir().unwrap();
    let job = |options: &str| {
        study_of_script(home.path(), &format!("{ONE_ROUND} {options}"), "cat $0; date +%N > $1").words("input log")
    };
    ["input", "log"].iter().for_each(|name| fs::write(home.path().join(name), "took 1").unwrap());
    job("").run().succeeded();
    let first = text_of(home.path().join("fatnode-study/result.json"));
    assert!(job("").run().succeeded().stderr.contains("all found done"), "its own log is no input");

    let again = |options| job(&format!("--out fatnode-study {options}"));
    assert_one_message(&again("").arg("more").run(), 2, "differs in the command of `sh`");
    assert_one_message(&again("-n 2").run(), 2, "differs in the ranks and cores of `sh`");
    assert_one_message(&again("").env("OMP_NUM_THREADS", "7").run(), 2, "differs in the variable OMP_NUM_THREADS");
    fs::write(home.path().join("input"), "took 25").unwrap();
    assert_one_message(&again("").run(), 2, "/input; name another directory with --out");

    job("").run().succeeded();
    assert_eq!(result_in(&home.path().join("fatnode-study-2"))["alone"][0]["time_s"]["mean"], 25.0);
    assert_eq!(text_of(home.path().join("fatnode-study/result.json")), first);
}

#[test]
fn a_program_that_cannot_double_its_ranks_is_named_with_the_remedy() {
    let home = tempdir().unwrap();
    let job =
        |options| study(home.path(), "--repeats 1 --profile --out out").words(options).arg(paced()).words("1 0.01 0");
    let failed = job("").run().failed_with("built for 1 ranks, not 2").failed_with("give it --fixed-ranks");
    assert_eq!(failed.code, 3);
    assert!(job("--fixed-ranks").run().succeeded().stderr.contains("resuming with 1 done"));
    assert_eq!(result_in(&home.path().join("out"))["profile"][0]["name"], "paced");
}

#[test]
fn a_pattern_that_finds_nothing_ends_the_study_at_once_and_can_be_corrected() {
    let home = tempdir().unwrap();
    let job =
        |pattern| study(home.path(), ONE_ROUND).words("--isolate --out out").words(pattern).words("echo speed=50");
    let said = job("--time-pattern time=(.+)").run().failed_with("matches no line of").stderr;
    assert!(!said.contains("run 2 of"), "{said}");
    job("--rate-pattern speed=(.+)").run().succeeded();
    assert_eq!(result_in(&home.path().join("out"))["alone"][0]["rate"]["mean"], 50.0);
}
