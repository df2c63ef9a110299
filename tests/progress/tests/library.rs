//! The guard and the measurement, as a Rust program uses them.

use fatnode_tests::{Finished, Job, mpiexec, program};

const KNOWN_OVERLAP: &str = env!("CARGO_BIN_EXE_known-overlap");

fn guarded(launch: Job, level: &str) -> Finished {
    let dir = tempfile::tempdir().unwrap();
    launch.arg(env!("CARGO_BIN_EXE_guarded")).arg(dir.path()).arg(level).run()
}

fn under_the_shim() -> Job {
    Job::new(program("fatnode")).words("run -n 2 --oversubscribe --progress --")
}

#[test]
fn mpi_moves_while_a_guard_exists_and_the_engine_sleeps_otherwise() {
    assert_eq!(guarded(mpiexec(2), "multiple").succeeded().stdout, "engines: 1\n");
}

#[test]
fn a_thread_level_that_is_too_low_is_refused_with_its_remedies() {
    guarded(mpiexec(2), "single")
        .failed_with("MPI_THREAD_MULTIPLE: initialise it at that level, or start the program with");
}

#[test]
fn under_the_shim_a_program_uses_that_engine_at_any_level() {
    for level in ["single", "multiple"] {
        assert_eq!(guarded(under_the_shim(), level).succeeded().stdout, "engines: 1\n");
    }
    under_the_shim().arg(KNOWN_OVERLAP).run().failed_with("start the program without --progress");
}

#[test]
fn blocking_is_about_0_percent_hidden_about_100_and_harm_is_negative() {
    let run = mpiexec(2).arg(KNOWN_OVERLAP).run().succeeded();
    let lines: Vec<Vec<_>> = run.stdout.lines().map(|line| line.split(' ').collect()).collect();
    assert_eq!(lines.iter().map(|words| words[0]).collect::<Vec<_>>(), ["blocking", "hidden", "harmful"]);
    for (words, expected) in lines.iter().zip([0.0, 100.0, -100.0]) {
        assert!(
            words[1..].iter().all(|percent| (percent.parse::<f64>().unwrap() - expected).abs() < 25.0),
            "{words:?}"
        );
    }
}
