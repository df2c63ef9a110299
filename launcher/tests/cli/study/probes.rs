//! The probes that ship with fatnode.

use serde_json::json;
use tempfile::tempdir;

use super::{study, text_of};
use crate::{FATNODE, column, result_in, run};

#[test]
fn a_study_with_no_programs_runs_the_four_probes_against_each_other() {
    let home = tempdir().unwrap();
    study(home.path(), "--hosts localhost:2 --repeats 1 --probe-work 0.002 --out out").limit_s(180).run().succeeded();
    let result = result_in(&home.path().join("out"));
    let names = ["arithmetic", "bandwidth", "random-access", "all-to-all"];
    assert_eq!(column(&result["alone"], "name"), json!(names.map(|name| [name; 2]).concat()));
    assert_eq!(result["pairs"].as_array().unwrap().len(), 10);
    assert!(text_of(home.path().join("out/runs/001/arithmetic.out")).contains("GFLOP/s"));
}

#[test]
fn the_exchange_checks_out_among_ranks_that_do_not_divide_it() {
    let printed = run("-n 3").arg(FATNODE).words("probe all-to-all --work 0.003").run().succeeded().stdout;
    assert!(printed.starts_with("checked: ") && printed.lines().count() == 1, "{printed}");
}
