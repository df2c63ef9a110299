//! `--progress` and `fatnode overlap`.

use fatnode_tests::{Job, Testbed, is_mpich, program};
use serde_json::{Value, json};

use crate::{column, fatnode, json_of, result_in, run};

fn with_role(placement: &Value, role: &str) -> Value {
    placement.as_array().unwrap().iter().filter(|seat| seat["role"] == role).cloned().collect()
}

#[test]
fn engines_get_idle_cores_or_else_hardware_threads() {
    let plan = |words: &str| fatnode(words).env("HWLOC_SYNTHETIC", "pack:1 core:4 pu:2");
    let cpus = |words: &str| {
        let placement = &json_of(plan(words))["placement"];
        ["app", "progress"].map(|role| column(&with_role(placement, role), "cpus"))
    };
    assert_eq!(cpus("run --dry-run --json --progress -n 2 true"), [json!([[0, 1], [2, 3]]), json!([[4], [6]])]);
    assert_eq!(cpus("run --dry-run --json --progress -n 3 true"), [json!([[0], [2], [4]]), json!([[1], [3], [5]])]);
    assert_eq!(cpus("colocate --dry-run --json -n 3 true : --progress false")[1].as_array().unwrap().len(), 1);
    assert!(plan("run --dry-run --progress true").run().succeeded().stdout.contains("A~ A~ A~ A~"));
}

#[test]
fn the_engine_runs_on_its_spare_cpu_and_the_summary_says_what_it_cost() {
    let out = tempfile::tempdir().unwrap();
    let heat = "--size 64 --steps 9000000 --output none";
    let job = run("-n 1 --progress --out").arg(out.path()).arg(program("heat")).words(heat).spawn();
    let planned =
        json_of(run("-n 1 --progress --dry-run --json true"))["placement"].as_array().unwrap().last().unwrap()["cpus"]
            [0]
        .clone();
    fatnode_tests::eventually("the engine has taken its CPU", || {
        let tasks = job
            .processes()
            .into_iter()
            .flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten());
        let mut states = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
        states.any(|state| {
            state.contains("fatnode-progres") && state.contains(&format!("Cpus_allowed_list:\t{planned}\n"))
        })
    });
    drop(job);

    let heat = |options: &str| {
        run(options)
            .arg(out.path())
            .arg(program("heat"))
            .words("--size 300 --steps 200 --output none")
            .run()
            .succeeded()
    };
    let (without, with) = (heat("-n 2 --out"), heat("-n 2 --progress --out"));
    assert_eq!(with.stdout.lines().last(), without.stdout.lines().last());
    assert!(with.stderr.contains("progress: 2 engines") && !without.stderr.contains("progress:"), "{}", with.stderr);
    assert_eq!(column(&result_in(out.path())["progress"], "rank"), json!([0, 1]));
}

#[test]
fn one_of_two_colocated_programs_can_have_it() {
    let out = tempfile::tempdir().unwrap();
    let heat = |job: Job, options: &str| job.words(options).arg(program("heat")).words("--size 50 --output none");
    let job = heat(
        heat(fatnode("colocate --oversubscribe --out").arg(out.path()), "-n 1"),
        ": -n 2 --progress --name helped",
    );
    assert!(job.run().succeeded().stderr.contains("progress: 2 engines"));
}

#[test]
fn a_program_that_the_shim_never_sees_fails_the_run() {
    run("-n 1 --progress true").run().failed_with("shim");
}

fn overlap(words: &str) -> Job {
    fatnode("overlap --oversubscribe --repeats 2").words(words)
}

#[test]
fn every_pattern_is_measured_with_each_engine_against_one_c_and_n() {
    let out = tempfile::tempdir().unwrap();
    let finished = overlap("-n 3 --engine fatnode --sizes 40k,8 --out").arg(out.path()).run().succeeded();
    let result = result_in(out.path());
    let rows = result["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 6 * 2 * 2, "{}", finished.stderr);
    for pair in rows.chunks(2) {
        assert_eq!([&pair[0]["engine"], &pair[1]["engine"]], ["off", "fatnode"]);
        assert!(["pattern", "bytes", "compute_s", "network_s"].iter().all(|field| pair[0][field] == pair[1][field]));
        for row in pair {
            let [c, n, t, percent] =
                ["compute_s", "network_s", "total_s", "overlap_pct"].map(|field| row[field].as_f64().unwrap());
            assert!(c > 0.0 && n > 0.0 && (percent / (100.0 * (c + n - t) / c.min(n)) - 1.0).abs() < 1e-6, "{row}");
        }
    }
    assert_eq!([&rows[0]["bytes"], &rows[2]["bytes"], &rows[23]["pattern"]], [&json!(8), &json!(40960), &json!("rma")]);
    let advice = result["advice"].as_str().unwrap();
    assert!(finished.stdout.ends_with(&format!("Measured within one node.\n{advice}\n")), "{}", finished.stdout);
    assert!(finished.stderr.contains("engine fatnode: rma (6 of 6)"), "{}", finished.stderr);

    let read = |file| std::fs::read_to_string(out.path().join(file)).unwrap();
    assert_eq!(read("report.csv").lines().count(), 1 + rows.len());
    assert_eq!(read("report.html").matches("<circle").count(), rows.len());
}

#[test]
fn between_hosts_the_native_engine_is_measured_too() {
    let Some(testbed) = Testbed::new("--hosts 2 --cpus 1") else { return };
    let out = tempfile::tempdir().unwrap();
    testbed
        .host(overlap("--hosts node1,node2 --pattern Chain,rma --sizes 1MiB --out").arg(out.path()))
        .run()
        .succeeded();
    let result = result_in(out.path());
    assert_eq!(
        (column(&result["rows"], "engine"), &result["path"]),
        (json!(["off", "fatnode", "native", "off", "fatnode", "native"]), &json!("between nodes"))
    );
}

#[test]
fn what_cannot_be_measured_is_refused_or_named() {
    for (words, message) in
        [("--sizes 12", "a multiple of 8"), ("-n 1", "at least 2 ranks"), ("--pattern ring", "chain, halo")]
    {
        assert_eq!(overlap(words).run().failed_with(message).code, 2);
    }
    if !is_mpich() {
        assert_eq!(overlap("--engine native").run().failed_with("only between nodes").code, 2);
    }
}
