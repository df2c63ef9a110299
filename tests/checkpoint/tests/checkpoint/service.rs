//! Runs the cases of `checkpoint-cases`.

use std::path::Path;

use fatnode_checkpoint_tests::tree::Tree;
use fatnode_tests::{Job, mpiexec, program};
use tempfile::TempDir;

fn cases(ranks: usize, directory: &TempDir, cases: &str) -> Job {
    mpiexec(ranks)
        .arg(env!("CARGO_BIN_EXE_checkpoint-cases"))
        .arg(directory.path().join("disks"))
        .words(cases)
        .limit_s(240)
}

fn passes(ranks: usize, names: &str, variables: &[(&str, &str)]) {
    let directory = tempfile::tempdir().unwrap();
    let job = variables.iter().fold(cases(ranks, &directory, names), |job, (name, value)| job.env(name, value));
    print!("{}", job.run().succeeded().stdout);
}

#[test]
fn regions_come_back_through_every_kind_of_server() {
    passes(1, "regions", &[]);
    passes(2, "unthreaded regions retention", &[]);
    passes(3, "regions", &[("FATNODE_SERVERS_PER_NODE", "1"), ("FATNODE_PULL", "no")]);
    passes(3, "regions", &[("FATNODE_SERVERS", "1"), ("FATNODE_SHARED_MEMORY", "no")]);
    // One of these servers has no client.
    passes(3, "regions", &[("FATNODE_SERVERS", "2")]);
}

#[test]
fn what_does_not_fit_is_refused_on_all_ranks_and_touches_nothing() {
    passes(3, "refusals branches", &[("FATNODE_SERVERS", "1")]);
}

#[test]
fn arrays_restore_onto_other_rank_counts_and_decompositions() {
    passes(3, "reshaping", &[]);
}

#[test]
fn every_combination_of_lost_disks_restores_falls_back_or_fails_clearly() {
    passes(5, "losses racks", &[]);
}

#[test]
fn damage_to_any_file_is_repaired_passed_over_or_named() {
    passes(2, "damage full-disks", &[]);
}

#[test]
fn a_power_cut_at_any_point_of_the_protocol_loses_nothing_that_has_counted() {
    passes(2, "crashes", &[]);
}

#[test]
fn chains_are_bounded_and_ranks_agree_on_when_to_save_and_stop() {
    passes(2, "differential timing", &[]);
}

#[test]
fn a_failed_save_that_the_program_never_hears_of_fails_the_job() {
    cases(2, &tempfile::tempdir().unwrap(), "unheard").run().failed_with("the ranks give different steps");
}

#[test]
fn a_checkpoint_of_format_1_still_opens_and_exports() {
    let directory = tempfile::tempdir().unwrap();
    let disks = directory.path().join("disks");
    Tree::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("format-1")).write(&disks.join("shared"));
    cases(2, &directory, "read-sample").run().succeeded();
    let check = "import numpy as n; a = n.arange(6000.).reshape(2, 3000); a[:, :9] += .25
assert (n.load('field.npy') == a).all() and list(n.load('own.rank1.npy')) == [1, 1] and n.load('time.npy') == 1
assert n.load('file.rank0.npy').tobytes() == b'file 0 at 1'";
    Job::new("/usr/bin/python3").args(["-c", check]).with(|it| it.current_dir(&disks)).run().succeeded();

    let export =
        Job::new(program("fatnode")).words("checkpoint export").args([disks.join("shared"), disks.join("all.h5")]);
    export.run().succeeded();
    let check = "import h5py; assert h5py.File('all.h5')['time_'][0] == 2";
    Job::new("/usr/bin/python3").args(["-c", check]).with(|it| it.current_dir(&disks)).run().succeeded();
}
