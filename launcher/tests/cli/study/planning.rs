//! Which runs a study chooses, on machines larger than this one.

use fatnode_tests::Job;
use itertools::Itertools;

use crate::{assert_one_message, fatnode};

fn dry_run(machine: &str, words: &str) -> Job {
    fatnode("colocate --study --dry-run").words(words).env("HWLOC_SYNTHETIC", machine)
}

fn runs(job: Job) -> Vec<String> {
    job.run().succeeded().stdout.lines().skip(1).map(|line| line.trim().to_owned()).collect()
}

#[test]
fn every_layout_that_places_a_pair_differently_is_tried_unless_one_is_named() {
    let layouts = |options: &str| {
        let job =
            dry_run("pack:2 numa:1 core:64 pu:2", &format!("--hosts n[1-100] {options} -n 6400 true : -n 6400 false"));
        runs(job).iter().filter_map(|run| run.strip_prefix("true with false, ")?.strip_suffix(", once each")).join(" ")
    };
    assert_eq!(layouts(""), "interleaved siblings socket");
    assert_eq!(layouts("--layout numa"), "numa");
}

#[test]
fn with_unequal_shares_a_program_gets_all_that_fits() {
    let job = || dry_run("core:8 pu:1", "-n 6 true : -n 2 false");
    let alone = ["true alone, -n 6", "true alone, -n 8", "false alone, -n 2", "false alone, -n 4"];
    assert_eq!(runs(job())[..4], alone);
    assert!(job().run().stderr.contains("true with true is left out"));
}

#[test]
fn impossible_studies_get_one_clear_message() {
    let too_many = ["true"; 17].join(" : ");
    for (words, message) in [
        ("-n 6 true : -n 6 false", "need 12 cores"),
        ("--layout socket true : false", "--layout socket needs"),
        ("--shared-world true : false", "drop --shared-world"),
        ("--count 4 true", "a study takes no ensemble"),
        ("true : --time-pattern took false", "parentheses, around the figure"),
        ("true : --time-pattern (took false", "unclosed group"),
        (&too_many, "at most 16 programs"),
    ] {
        assert_one_message(&dry_run("core:8 pu:1", words).run(), 2, message);
    }
    assert_one_message(&fatnode("colocate --repeats 2 true").run(), 2, "add --study");
}
