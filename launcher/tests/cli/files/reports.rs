//! Plans, summaries and profiles.

use serde_json::json;

use super::*;

#[test]
fn the_server_gets_a_core_of_its_own() {
    let on_four_cores = |words: &str| fatnode(words).env("HWLOC_SYNTHETIC", "pack:1 core:4 pu:1");
    let plan = json_of(on_four_cores("run --dry-run --json --offload-io *.out true"));
    assert_eq!(column(&plan["placement"], "role"), json!(["app", "app", "app", "server"]));
    assert_eq!(column(&plan["placement"], "cpus"), json!([[0], [1], [2], [3]]));
    assert!(on_four_cores("run --dry-run --offload-io *.out true").run().succeeded().stdout.contains("A A A F"));
    assert_one_message(&on_four_cores("run --dry-run -n 4 --offload-io *.out true").run(), 2, "need 5 cores");
}

#[test]
fn patterns_that_can_match_nothing_are_refused() {
    for pattern in ["", "out/", "[a"] {
        assert_eq!(run("--offload-io").args([pattern, "true"]).run().failed_with("--offload-io").code, 2);
    }
    assert_one_message(&run(&"--offload-io a ".repeat(65)).arg("true").run(), 2, "more than the 64");
}

#[test]
fn the_summary_has_the_bytes_and_the_patterns_that_matched_nothing() {
    let place = Place::new();
    let script = "mkdir deep; mkfifo pipe.fifo; cat pipe.fifo >/dev/null & echo >pipe.fifo; wait
                  head -c 1M /dev/zero | tee a.out deep/b c >/dev/null";
    let job = place.offloading("-n 1 --buffer 8M --offload-io deep/* --offload-io *.fifo sh -c").arg(script);
    let stderr = job.run().succeeded().stderr;
    for words in ["files: offloaded 2.0 MiB", "stalled for", "server load", "'*.fifo' matched nothing"] {
        assert!(stderr.contains(words), "{words}: {stderr}");
    }
    assert_eq!(stderr.matches("matched nothing").count(), 1);
    assert!(fs::read_to_string(place.out.path().join("report.html")).unwrap().contains("Offloaded files"));
}

#[test]
fn a_profile_lists_files_and_suggests_a_pattern_that_offloads_them() {
    let (place, program) = (Place::new(), compiled(&mpi_tool("mpicc"), "steps.c"));
    let stderr = place.within(run("-n 1 --profile --out").arg(place.out.path()).arg(&program)).run().succeeded().stderr;
    let profile = &result_in(place.out.path())["profile"][0];
    let file = profile["files"].as_array().unwrap().iter().find(|file| file["path"] == "step*.bin").unwrap();
    assert_eq!(file["bytes_written"], 32 << 20);
    assert!(profile["io_efficiency"].as_f64().unwrap() < 0.97, "{profile}");
    assert_eq!(column(&profile["suggestions"], "option"), json!(["--offload-io 'step*.bin'"]));
    assert!(stderr.contains("Files by time lost") && stderr.contains("--offload-io 'step*.bin'"), "{stderr}");
    assert!(fs::read_to_string(place.out.path().join("report-files.csv")).unwrap().contains("step*.bin"));

    place.offloading("-n 1 --profile --buffer 64M --offload-io step*.bin").arg(&program).run().succeeded();
    assert_eq!(place.served("bytes"), f64::from(32 << 20));
}
