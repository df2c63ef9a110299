//! The metrics of programs whose timing is known by construction.

use fatnode_tests::{Job, Testbed};
use serde_json::json;
use tempfile::tempdir;

use super::{assert_near, paced, pair, study, study_of_script, text_of};
use crate::{column, fatnode, result_in, run, sorted_lines};

#[test]
fn m1_and_m2_are_those_that_the_programs_were_built_to_have() {
    let home = tempdir().unwrap();
    let program = |job: Job, name, times| {
        job.args(["--name", name, "--time-pattern", r"took (\S+)"]).arg(paced()).arg("{ranks}").words(times)
    };
    // With one rank and with two, `flat` takes 0.5 s and 0.5 s, and `ideal` 0.8 s and 0.4 s.
    let job = program(study(home.path(), "--repeats 1 --out out"), "flat", "0.5 0 :");
    let said = program(job, "ideal", "0 0.8").run().succeeded().stderr;
    assert!(said.starts_with("fatnode: the study makes 10 runs") && said.contains("run 10 of 10"), "{said}");
    assert!(said.contains("one repeat cannot tell a gain from noise"), "{said}");

    let result = result_in(&home.path().join("out"));
    for (a, b, m1, m2) in [("flat", "flat", 2.0, 2.0), ("flat", "ideal", 1.5, 0.9 / 0.8), ("ideal", "ideal", 1.0, 1.0)]
    {
        assert_near(pair(&result, a, b), "m1", m1, 0.12);
        assert_near(pair(&result, a, b), "m2", m2, 0.12);
    }
}

#[test]
fn for_m1_the_shorter_program_is_restarted_until_the_longer_ends() {
    let home = tempdir().unwrap();
    // Beside `short`, `long` lasts until that has started three times, and each of those runs is slower.
    let short = "echo >> ../starts; echo took $(( $(ls ../long.out 2>/dev/null | wc -l) * 3 + 1 ))";
    let long = "sleep 0.2; if [ -e ../short.out ] && [ -z \"$FATNODE_APP\" ]; then \
                until [ $(wc -l < ../starts) -ge 3 ]; do sleep 0.02; done; fi; echo took 10";
    let in_mpi = |script: &str| format!("{script}; exec {} 1 0 0 >&2", paced().display());
    std::fs::create_dir(home.path().join("input")).unwrap();
    let options = ["--fixed-ranks", "--dir", "input", "--time-pattern", r"took (\S+)", "sh", "-c"];
    let job = study(home.path(), "--repeats 1 --out out --name short").args(options).arg(in_mpi(short));
    job.words(": --name long").args(options).arg(in_mpi(long)).run().succeeded();

    let result = result_in(&home.path().join("out"));
    assert_near(pair(&result, "short", "long"), "m1", 1.0 / 4.0 + 10.0 / 10.0, 1e-9);
    assert_near(pair(&result, "short", "long"), "m2", (1.0 + 10.0) / 10.0, 1e-9);
}

#[test]
fn without_a_pattern_the_time_is_wall_time() {
    let home = tempdir().unwrap();
    let said = study(home.path(), "--isolate --repeats 1 --out out --fixed-ranks sleep 1").run().succeeded().stderr;
    let result = result_in(&home.path().join("out"));
    assert_eq!(column(&result["alone"], "ranks"), json!([1]));
    assert_near(&result["alone"][0]["time_s"], "mean", 1.1, 0.2);
    assert_near(pair(&result, "sleep", "sleep"), "m1", 2.0, 0.25);
    assert!(said.contains("MPI's start-up weighs on its wall time"), "{said}");
}

#[test]
fn the_verdict_follows_the_better_rank_count_and_the_spread() {
    for (times, m1, verdict) in [
        (
            "8 - 2 * {ranks}",
            4.0 / 3.0,
            "Co-locate two copies of sh in the interleaved layout, which gets 33% more work",
        ),
        ("8 / {ranks}", 1.0, "Co-location makes no measurable difference"),
    ] {
        let home = tempdir().unwrap();
        let said =
            study_of_script(home.path(), "--out out", &format!("echo took $(({times}))")).run().succeeded().stderr;
        let result = result_in(&home.path().join("out"));
        assert_eq!((&result["repeats"], column(&result["alone"], "best")), (&json!(3), json!([false, true])));
        assert_near(&result["pairs"][0], "m1", m1, 1e-9);
        assert!(said.contains(verdict) && text_of(home.path().join("out/report.html")).contains(verdict), "{said}");
    }
}

#[test]
fn a_profile_shows_the_imbalance_that_was_built_in() {
    let out = tempdir().unwrap();
    // One rank works for 0.3 s and then waits for the other, which works for 0.9 s.
    let skewed = |job: Job| job.arg(paced()).words("2 0.3 0 0.6");
    let colocated = fatnode("colocate --oversubscribe --profile --out").arg(out.path()).words("-n 2");
    for job in
        [skewed(run("-n 2 --profile --out").arg(out.path())), skewed(colocated).arg(":").arg(paced()).words("1 0.2 0")]
    {
        let said = job.run().succeeded().stderr;
        assert!(said.contains("MPI share  load balance  communication efficiency"), "{said}");
        let profile = &result_in(out.path())["profile"][0];
        assert_near(profile, "mpi_share", 1.0 / 3.0, 0.25);
        assert_near(profile, "load_balance", 2.0 / 3.0, 0.12);
        assert_near(profile, "communication_efficiency", 1.0, 0.15);
        assert!(text_of(out.path().join("report-profile.csv")).contains("\"paced\",2,"));
    }
}

#[test]
fn on_several_hosts_every_run_is_spread_over_all() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let out = tempdir().unwrap();
    let options = format!("--hosts node1,node2 --repeats 1 --out {} -n 2", out.path().display());
    testbed.host(study_of_script(out.path(), &options, "echo took $((8 - {ranks})) on $(hostname)")).run().succeeded();
    assert_eq!(sorted_lines(&text_of(out.path().join("runs/001/sh.out"))), ["took 6 on node1", "took 6 on node2"]);
    let result = result_in(out.path());
    assert_near(&result["pairs"][0], "m1", 2.0 * 4.0 / 6.0, 1e-9);
    assert_eq!(result["nodes"][0]["hosts"], json!(["node1", "node2"]));
}
