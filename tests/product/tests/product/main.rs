//! All features at once.

mod confinement;
mod scale;

use fatnode_tests::{Job, Testbed};

#[test]
fn a_few_faults_of_the_storm() {
    let Some(_) = Testbed::new("") else { return };
    let storm = Job::new("unshare").args(["--mount", env!("CARGO_BIN_EXE_storm"), "8"]);
    assert!(storm.limit_s(600).run().succeeded().stdout.contains("trials have passed"));
}

#[test]
fn the_manuals_rust_runs() {
    let directory = tempfile::tempdir().unwrap();
    let job = Job::new(env!("CARGO_BIN_EXE_manual")).env("FATNODE_CHECKPOINT_INTERVAL", "1h");
    let stdout = job.with(|command| command.current_dir(&directory)).run().succeeded().stdout;
    let expected = ["stored [1.0] of step 1", "stored [2.0, 2.0] of step 1", " to [3.0]", " to [5.0]"];
    let more = ["wind [3.0, 4.0], thin [1.0, 3.0]", "received [5, 5, 5]", "% without the engine"];
    assert!(expected.iter().chain(&more).all(|line| stdout.contains(line)), "{stdout}");
    assert!(directory.path().join("run.nc").exists());
}
