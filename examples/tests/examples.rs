//! The examples under plain `mpiexec`, checked against NumPy.

use fatnode_tests::{Job, Testbed, mpiexec};

const HEAT: &str = env!("CARGO_BIN_EXE_heat");

/// Runs 12 steps, checks the files of steps 5 and 10, and returns the checksum.
fn heat(launch: impl FnOnce(Job) -> Job, job: Job, settings: &str, size: usize, output: &str) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().join("not there/yet");
    let job = job.arg("env").words(settings).arg(HEAT).words(&format!("--size {size} --steps 12 --output {output}"));
    let run = launch(job.words("--output-every 5 --dir").arg(&dir)).run().succeeded();
    if output == "none" {
        assert!(!dir.exists());
    } else {
        let reference = Job::new("/usr/bin/python3").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference.py"));
        reference.arg(&dir).words(&format!("{size} 12 5")).run().succeeded();
    }
    run.stdout.lines().last().unwrap().strip_prefix("checksum ").unwrap().to_owned()
}

fn here(ranks: usize, settings: &str, size: usize, output: &str) -> String {
    heat(|job| job, mpiexec(ranks), settings, size, output)
}

#[test]
fn files_and_checksum_do_not_depend_on_ranks_or_on_who_writes() {
    let expected = here(1, "", 203, "none");
    assert_eq!(here(3, "", 203, "inline"), expected);
    assert_eq!(here(2, "", 203, "OFFLOAD"), expected);
    assert_eq!(here(5, "FATNODE_SERVERS_PER_NODE=2", 203, "offload"), expected);
    assert_eq!(here(3, "FATNODE_SERVERS=2", 203, "offload --format HDF5"), expected);
    assert_eq!(here(2, "", 203, "inline --format hdf5"), expected);
    assert_ne!(here(1, "", 202, "none"), expected);
}

#[test]
fn ranks_without_rows_take_part() {
    assert_eq!(here(4, "FATNODE_SERVERS=1", 2, "offload"), here(1, "", 2, "inline"));
    here(2, "", 1, "offload");
}

#[test]
fn a_budget_with_room_for_two_fields_is_enough() {
    here(2, "FATNODE_SERVERS=1 FATNODE_BUFFER=1M", 256, "offload");
    let too_small = Job::new(HEAT).words("--size 256 --output none").env("FATNODE_BUFFER", "1000K");
    too_small.run().failed_with("raise --buffer (FATNODE_BUFFER) from 1000.0 KiB to 1M");
}

#[test]
fn servers_on_two_hosts_write_one_file() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let job = mpiexec(5).words("--host node1:3,node2:2");
    heat(|job| testbed.host(job), job, "FATNODE_SERVERS_PER_NODE=1", 600, "offload");
}

#[test]
fn a_second_run_replaces_the_first_only_if_asked() {
    for (format, file) in [("npy", "temperature-000010.npy"), ("hdf5", "heat.h5")] {
        let dir = tempfile::tempdir().unwrap();
        let run = |options| {
            Job::new(HEAT).words(options).args(["--steps", "10", "--format", format, "--dir"]).arg(dir.path()).run()
        };
        let bytes = || std::fs::read(dir.path().join(file)).unwrap();
        run("--size 8").succeeded();
        let first = bytes();
        run("--size 9").failed_with(&format!("{file} exists"));
        assert_eq!(bytes(), first);
        run("--size 9 --overwrite").succeeded();
        assert_ne!(bytes(), first);
    }
}

#[test]
fn a_full_disk_fails_the_job_and_leaves_no_file_that_looks_whole() {
    // Whoever can make hosts can also mount a small disk that nobody else sees.
    let Some(_) = Testbed::new("") else { return };
    for output in ["inline", "offload"] {
        let dir = tempfile::tempdir().unwrap();
        let script = r#"mount -t tmpfs -o size=768k full "$0"; "$@" --dir "$0"; status=$?; ls "$0"; exit $status"#;
        let job = Job::new("unshare").args(["--mount", "sh", "-c", script]).arg(dir.path()).arg(HEAT);
        let run = job.words(&format!("--size 256 --steps 25 --output {output}")).run();
        let run = run.failed_with("temperature-000020.npy: No space left on device");
        assert_eq!(run.stdout, "temperature-000010.npy\n");
    }
}

#[test]
fn a_histogram_takes_under_40_lines() {
    assert!(include_str!("../src/bin/histogram.rs").lines().count() < 40);
    let run = mpiexec(2).arg(env!("CARGO_BIN_EXE_histogram")).env("FATNODE_SERVERS", "1").run().succeeded();
    // The bins' edges lie at a million times the square roots of 1/4, 1/2 and 3/4.
    assert_eq!(run.stdout, "rank 0: mean 0.333, histogram [500000, 207107, 158919, 133974]\n");
}
