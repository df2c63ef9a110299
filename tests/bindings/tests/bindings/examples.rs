//! The installed examples, run by the installed command.

use std::ffi::OsStr;

use fatnode_tests::{Job, PYTHON};

use crate::{INSTALLED, check_files};

/// Runs three steps on two ranks with a server, and goes on from the checkpoint at step 2 on one rank with none.
fn restarts(command: &[&OsStr]) {
    let directory = tempfile::tempdir().unwrap();
    let run = |options, steps| {
        let job = Job::new(INSTALLED.prefix.join("bin/fatnode")).words(options).args(command).arg(steps);
        INSTALLED.with_python(job).with(|job| job.current_dir(&directory)).run().succeeded().stdout
    };
    let first = run("run --oversubscribe -n 2 --servers-per-node 1 --", "3");
    assert!(first.contains("step 3: one rank's sum is 2158200") && !first.contains("resumed"), "{first}");
    let second = run("run -n 1 --", "5");
    assert!(second.contains("resumed at step 2") && second.matches("sum is").count() == 3, "{second}");
    check_files(directory.path(), "check_field.py", "5");
}

#[test]
fn the_c_and_fortran_solvers_build_with_cmake_and_restart() {
    let script = r#"cmake -S "$1/share/fatnode/examples" -B "$1/solvers" && cmake --build "$1/solvers""#;
    INSTALLED.shell(script, &[&INSTALLED.prefix]).env("MAKEFLAGS", "").run().succeeded();
    for name in ["solver-c", "solver-static", "solver-fortran"] {
        restarts(&[INSTALLED.prefix.join("solvers").join(name).as_os_str()]);
    }
}

#[test]
fn the_python_solver_restarts() {
    restarts(&[PYTHON.as_ref(), INSTALLED.prefix.join("share/fatnode/examples/solver.py").as_os_str()]);
}
