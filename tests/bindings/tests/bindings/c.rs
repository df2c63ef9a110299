use std::fs;

use fatnode_tests::{Job, is_mpich, mpiexec};

use crate::{INSTALLED, on_every_kind_of_server, source, with_both_services};

const STRICT: &str = "-Wall -Wextra -pedantic -Werror";

#[test]
fn the_header_is_the_one_that_the_source_generates() {
    let generated = concat!(env!("CARGO_TARGET_TMPDIR"), "/fatnode.h");
    fs::write(generated, fatnode_c::HEADER).unwrap();
    let installed = fs::read_to_string(INSTALLED.prefix.join("include/fatnode.h")).unwrap();
    assert!(installed == fatnode_c::HEADER, "it is out of date: cp {generated} bindings/c/include");
}

#[test]
fn c99_has_the_whole_engine() {
    let program = INSTALLED.compile(&source("engine.c"), "engine-c", &format!("-std=c99 {STRICT}"));
    on_every_kind_of_server(|job| job.arg(&program));
}

#[test]
fn c99_has_both_services() {
    let program = INSTALLED.compile(&source("services.c"), "services-c", &format!("-std=c99 {STRICT}"));
    with_both_services(|job| job.arg(program));
}

#[test]
fn cpp17_has_the_progress_engine() {
    let program = INSTALLED.compile(&source("progress.cpp"), "progress", &format!("-std=c++17 {STRICT}"));
    mpiexec(2).arg(program).run().succeeded();
}

#[test]
fn null_pointers_stale_handles_and_calls_out_of_order_are_errors() {
    let program = INSTALLED.compile(&source("misuse.c"), "misuse", &format!("-std=c99 -pthread {STRICT}"));
    assert_eq!(mpiexec(1).arg(program).run().succeeded().stdout, "all refused\n");
}

#[test]
fn a_program_of_the_other_mpi_is_told_so() {
    let other = if is_mpich() { "mpicc.openmpi" } else { "mpicc.mpich" };
    let program = INSTALLED.prefix.join("mixed");
    let script = format!(r#"eval {other} '"$1" -o "$2"' "$(pkg-config --cflags --libs fatnode)""#);
    INSTALLED.shell(&script, &[&source("engine.c"), &program]).run().succeeded();
    assert_eq!(Job::new(program).arg("0").run().failed_with("links both Open MPI and MPICH").code, 1);
}
