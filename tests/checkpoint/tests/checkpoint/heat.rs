//! `heat` ends as if nothing had happened.

use std::fs;

use fatnode_checkpoint_tests::site::{STEPS, Site};
use fatnode_checkpoint_tests::tree::Tree;
use fatnode_checkpoint_tests::trial;
use fatnode_tests::{Job, Testbed, program};

#[test]
fn after_seeded_kills_and_each_mishap() {
    (0..trial::MISHAPS.len() as u64).for_each(|seed| _ = trial::run(seed));
}

#[test]
fn after_a_full_disk_under_its_checkpoints_or_under_its_output() {
    // Whoever can make hosts can also mount a small disk that nobody else sees.
    let Some(_) = Testbed::new("") else { return };
    // Either is full by step 18. The checkpoints stay where they are while the disk grows.
    let script = r#"mkdir -p "$0/checkpoints" "$0.kept"
        if [ "$FULL" = output ]; then mount -t tmpfs -o size=600k full "$0"; mkdir "$0/checkpoints"; mount --bind "$0.kept" "$0/checkpoints"; disk=$0
        else disk=$0/checkpoints; mount -t tmpfs -o size=450k full "$disk"; fi
        "$@" && exit 1; mount -o remount,size=50m "$disk"; "$@" || exit 1; mkdir "$0.out"; cp "$0"/*.npy "$0.out""#;
    for full in ["checkpoints", "output"] {
        let site = Site::default();
        let job = Job::new("unshare").args(["--mount", "sh", "-c", script]).arg(site.path("run")).env("FULL", full);
        let run = job.command_of(&site.heat(STEPS)).run().succeeded();
        assert!(run.stderr.contains("No space left on device") && run.stdout.contains("resumed at step 12"), "{run:?}");
        Tree::read(&site.path("run.out")).write(&site.path("run"));
        site.check(run);
    }
}

#[test]
fn and_never_replaces_the_files_of_another_run_unasked() {
    let site = Site::default();
    Job::new(program("heat")).words("--size 8 --steps 10 --dir").arg(site.path("run")).run().succeeded();
    let before = Tree::read(&site.path("run"));
    for _ in 0..2 {
        site.heat(STEPS).run().failed_with("temperature-000010.npy exists");
    }
    assert!(Tree::read(&site.path("run")) == before);
    fs::remove_file(site.path("run/temperature-000010.npy")).unwrap();
    // A run that has ended before its first checkpoint starts again.
    site.heat(5).run().succeeded();
    assert!(!site.check(site.heat(STEPS).run()).stdout.contains("resumed"));
    site.heat(STEPS).env("FATNODE_REDUNDANCY", "raid").run().failed_with("expected none");
}
