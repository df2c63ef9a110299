//! Programs that finish before their siblings.

use std::fs;

use fatnode_node::records::Record;
use fatnode_tests::eventually;

use crate::build::program;
use crate::fused::{App, alone, assert_own_worlds, ending, fused};

#[test]
fn what_is_written_after_finalize_survives_a_siblings_crash() {
    let (c, crashing) = (ending(1, "results"), ending(1, "late-crash"));
    let [cxx, fortran] = ["ending.cpp", "ending.f90"].map(|file| App::new(1, &[&program(file)]));
    let mut job = fused(&[&c, &cxx, &fortran, &crashing]).spawn();
    [&c, &cxx, &fortran].iter().for_each(|app| app.await_exit(0));
    crashing.release();
    assert_ne!(job.wait().code, 0);
    assert_eq!([c.read("results"), c.read("out")], ["from C\n", "rank 0 of 1\n"]);
    assert_eq!([cxx.read("results"), cxx.read("out")], ["from C++\n", "done\n"]);
    assert_eq!(fortran.read("results"), "from Fortran\n");
}

#[test]
fn an_early_finisher_stops_its_clock_and_sleeps() {
    let (early, late) = (ending(1, "early"), ending(1, "late"));
    let mut job = fused(&[&early, &late]).spawn();
    early.await_exit(0);
    early.assert_reported_own_world();
    let read = |pid, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let is_early = |pid: &_| read(*pid, "cmdline") == format!("{}\0early\0", program("ending.c"));
    let pid = job.processes().into_iter().find(is_early).expect("it waits for its sibling");
    // A process that spins or yields stays runnable.
    let mut naps = 0;
    eventually("it is found asleep many times in a row", || {
        naps = if read(pid, "status").contains("State:\tS") { naps + 1 } else { 0 };
        naps == 10
    });
    late.release();
    job.wait().succeeded();
}

#[test]
fn a_failure_after_finalize_is_reported_at_once_and_spares_the_siblings() {
    let (status, abrupt, late) = (ending(1, "status"), ending(1, "_exit"), ending(1, "late"));
    let reader = || App::new(1, &["sh", "-c", r#"exec "$0" read </dev/null"#, &program("ending.f90")]);
    // Each Fortran compiler has its own status for a failed read.
    let (failed_read, its_status) = (reader(), alone(&reader().without_shim()).run().code);
    assert_ne!(its_status, 0);
    let mut job = fused(&[&status, &abrupt, &failed_read, &late]).spawn();
    status.await_exit(3);
    abrupt.await_exit(4);
    failed_read.await_exit(its_status as u8);
    late.release();
    assert_ne!(job.wait().code, 0);
    assert!(late.records().contains(&Record::Exiting(0)));
    late.assert_saw_own_world();
    abrupt.assert_saw_own_world();
}

#[test]
fn children_of_a_rank_take_no_part() {
    let parent = ending(1, "children");
    assert_own_worlds(&[&parent, &ending(1, "plain")]);
    assert_eq!(parent.records()[3..], [Record::Exiting(0)]);
}

#[test]
fn abort_is_reported_with_its_code_and_ends_the_job() {
    let aborting = ending(1, "abort");
    assert_ne!(fused(&[&ending(1, "late"), &aborting]).run().code, 0);
    assert_eq!(aborting.records().last(), Some(&Record::Aborting(9)));
    aborting.assert_saw_own_world();
}
