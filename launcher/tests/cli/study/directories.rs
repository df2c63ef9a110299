//! What a study does with the user's files.

use std::fs;
use std::os::unix::fs::symlink;

use itertools::Itertools;
use tempfile::tempdir;

use super::{study, study_of_script, text_of};
use crate::{assert_one_message, fatnode, result_in};

#[test]
fn each_run_has_a_fresh_copy_and_the_original_stays_as_it_was() {
    let home = tempdir().unwrap();
    let case = home.path().join("my case");
    fs::create_dir_all(case.join("meshes")).unwrap();
    for (name, text) in [("state", "new\n"), ("meshes/big.nc", "mesh"), ("../time", "took 3"), ("../diary", "")] {
        fs::write(case.join(name), text).unwrap();
    }
    symlink(case.join("state"), case.join("latest")).unwrap();
    symlink("../diary", case.join("log")).unwrap();
    let job_file = r#"
        isolate = true
        oversubscribe = true
        layout = "interleaved"
        repeats = 2
        out = "my case/results"

        [[program]]
        command = ["sh", "-ec", """
            test "$(cat state)" = new; test -L meshes/big.nc; test ! -e results
            echo used | tee -a latest log; grep -q used state; rm meshes/big.nc; cat "$0" """, "../time"]
        dir = "my case"
        link = ["*.nc"]
        fixed_ranks = true
        time_pattern = 'took (\d+)'
    "#;
    fs::write(home.path().join("job.toml"), job_file).unwrap();
    fatnode("colocate --study").arg(home.path().join("job.toml")).run().succeeded();

    assert_eq!(result_in(&case.join("results"))["pairs"][0]["m1_effect"], "gain");
    assert_eq!(["state", "meshes/big.nc", "log"].map(|name| text_of(case.join(name))), ["new\n", "mesh", ""]);
    let left = fs::read_dir(case.join("results/runs/001")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.sorted().collect_vec(), ["sh.err", "sh.out"]);
}

#[test]
fn a_study_refuses_a_directory_where_it_would_overwrite_something() {
    for name in ["runs/001/precious", "report.html", "result.json", "report-alone.csv", "fatnode-study.json"] {
        let home = tempdir().unwrap();
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, "mine")).unwrap();
        assert_one_message(&study_of_script(home.path(), "--out .", "echo took 1").run(), 2, "name another directory");
        assert_eq!(text_of(path), "mine");
    }
}

#[test]
fn mistakes_about_directories_are_refused_before_any_run() {
    let home = tempdir().unwrap();
    for (options, message) in [
        ("--out . --dir .", "--out is the --dir of `true`"),
        ("--dir . --link *.nc", "--link *.nc matches nothing"),
        ("--link *.nc", "give `true` a --dir"),
    ] {
        assert_one_message(&study(home.path(), options).arg("true").run(), 2, message);
    }
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn a_directory_elsewhere_is_shared_only_on_request() {
    let home = tempdir().unwrap();
    ["case", "scratch"].iter().for_each(|name| fs::create_dir(home.path().join(name)).unwrap());
    symlink("../scratch", home.path().join("case/data")).unwrap();
    let job = |options| study_of_script(home.path(), options, "test -d data && echo took 1");
    assert_one_message(&job("--dir case").run(), 2, "name it with --link if the program only reads it");
    job("--repeats 1 --fixed-ranks --dir case/ --link ./case/data/").run().succeeded();
}
