//! The HTML and CSV reports, and `fatnode report`.

use std::fs;
use std::path::Path;

use itertools::{Itertools, iproduct};
use serde_json::{Value, json};
use tempfile::tempdir;

use super::{assert_near, text_of};
use crate::{assert_one_message, fatnode, json_of, result_in, run};

/// Writes the result of a program with `ranks` that took `wall_s`, with `more` fields.
fn write_result(directory: &Path, ranks: usize, wall_s: f64, more: Value) {
    let placement =
        (0..ranks).map(|rank| json!({"host": "n", "role": "app", "app": "sim", "rank": rank, "cpus": [rank]}));
    let mut result = json!({"format": 1, "exit_code": 0, "wall_s": wall_s, "placement": placement.collect_vec()});
    result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fs::create_dir_all(directory).and_then(|()| fs::write(directory.join("result.json"), result.to_string())).unwrap();
}

fn report(home: &Path, words: &str) -> fatnode_tests::Job {
    fatnode("report").words(words).with(|command| command.current_dir(home))
}

#[test]
fn a_run_leaves_a_self_contained_report_that_can_be_made_again() {
    let out = tempdir().unwrap();
    run("-n 1 --out").arg(out.path()).arg("true").run().succeeded();
    let page = text_of(out.path().join("report.html"));
    for part in ["true finished in", "<h2>Timeline", "<h2>Node map", "rank 0 of true"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(!["<script", "<link", "src=", "url(", "http:", "https:"].iter().any(|fetch| page.contains(fetch)));
    assert_eq!(result_in(out.path())["nodes"][0]["cores"], json_of(fatnode("topology --json"))["cores"]);

    fs::remove_file(out.path().join("report.html")).unwrap();
    assert!(report(out.path(), ".").run().succeeded().stdout.contains("true finished in"));
    assert_eq!(text_of(out.path().join("report.html")), page);
}

#[test]
fn names_and_program_output_stay_text() {
    let out = tempdir().unwrap();
    let name = "=1+1,\"><img x>";
    let job = fatnode("colocate --isolate --out").arg(out.path()).args(["--name", name]);
    job.args(["sh", "-c", "echo '<img' last words; exit 4"]).run().failed_with("last words");
    let page = text_of(out.path().join("report.html"));
    assert!(
        !page.contains("<img") && page.contains("&#60;img x&#62;") && page.contains("&#60;img last words"),
        "{page}"
    );
    let mut table = csv::Reader::from_path(out.path().join("report.csv")).unwrap();
    assert_eq!(table.records().next().unwrap().unwrap()[0], format!("'{name}"));
}

#[test]
fn hosts_that_are_used_alike_are_drawn_once() {
    let home = tempdir().unwrap();
    let placed = |(host, cpu)| json!({"host": format!("n{host}"), "role": "app", "app": "sim", "rank": 128 * host + cpu, "cpus": [cpu]});
    let placement = iproduct!(0..800, 0..128).take(800 * 128 - 1).map(placed).collect_vec();
    write_result(home.path(), 0, 1.0, json!({ "placement": placement }));
    report(home.path(), ".").run().succeeded();
    let page = text_of(home.path().join("report.html"));
    assert!(page.contains("799 hosts, from n0 to n798") && page.contains("<h3>n799") && page.len() < 100_000);
    assert_eq!(text_of(home.path().join("report-placement.csv")).lines().count(), 800 * 128);
}

#[test]
fn several_rank_counts_give_amdahls_law() {
    let home = tempdir().unwrap();
    for ranks in [1, 2, 8] {
        write_result(&home.path().join(ranks.to_string()), ranks, 10.0 + 90.0 / ranks as f64, json!({}));
    }
    write_result(&home.path().join("failed"), 4, 0.1, json!({ "exit_code": 1 }));
    let fit = &json_of(report(home.path(), "1 2/ 8/result.json failed --json --out all"))["amdahl"][0];
    assert_near(&fit["serial_fraction"], "value", 0.1, 1e-9);
    assert!(text_of(home.path().join("all/report.html")).contains("sim is 10.0% serial"));
}

#[test]
fn several_machines_give_the_parts_of_clock_and_memory() {
    let home = tempdir().unwrap();
    for (name, clock, memory) in [("a", 2.0, 2400.0), ("b", 3.0, 2400.0), ("c", 2.5, 4800.0)] {
        let profile = json!({
            "name": "sim", "ranks": 1, "compute_s": 60.0 / clock + 48_000.0 / memory, "mpi_share": 0.5, "load_balance": 1,
            "communication_efficiency": 0.5, "io_efficiency": 1, "parallel_efficiency": 0.5,
        });
        write_result(&home.path().join(name), 1, 100.0, json!({ "profile": [profile] }));
    }
    let job = report(home.path(), "a b c --json --clock 2GHz,3000MHz,2.5 --memory-speed DDR4-2400,2400MT/s,DDR5-4800");
    let fit = &json_of(job)["speeds"][0];
    assert_near(&fit["a"], "value", 60.0, 1e-9);
    assert_near(&fit["b"], "value", 48_000.0, 1e-9);
    assert!(fit["a"]["error"].as_f64().unwrap() < 1e-6);

    let alike = report(home.path(), "a b --clock 2,3 --memory-speed 2000,3000").run().succeeded().stdout;
    assert!(alike.contains("differ in the ratio of clock to memory speed"), "{alike}");
    assert_one_message(&report(home.path(), "a b c --clock 2,3 --memory-speed 1").run(), 2, "2 values for 3 results");
    assert_one_message(&report(home.path(), "a b --out a").run(), 2, "it holds a result");
    assert_one_message(&report(home.path(), "a nowhere").run(), 2, "nowhere/result.json");
}
