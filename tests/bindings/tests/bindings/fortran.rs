use std::path::PathBuf;
use std::sync::LazyLock;

use fatnode_tests::{Job, mpi_tool, mpiexec};

use crate::{INSTALLED, on_every_kind_of_server, source, with_both_services};

static ENGINE: LazyLock<PathBuf> =
    LazyLock::new(|| INSTALLED.compile(&source("engine.F90"), "engine-f08", "-O0 -DF08"));
static CRESTA: LazyLock<PathBuf> = LazyLock::new(|| INSTALLED.compile(&source("cresta.f90"), "cresta", "-O0"));

/// What each rank of `cresta.f90` says at its end, in rank order.
fn endings(job: Job) -> Vec<String> {
    let output = job.run().succeeded().stdout;
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    lines.iter().map(|line| line.split_once(" server ").unwrap().1.to_owned()).collect()
}

#[test]
fn fortran_has_the_whole_engine() {
    on_every_kind_of_server(|job| job.arg(&*ENGINE));
}

#[test]
fn fortran_has_both_services() {
    let program = INSTALLED.compile(&source("services.f90"), "services-fortran", "-O2");
    with_both_services(|job| job.arg(program));
}

#[test]
fn without_ierror_an_error_stops_the_job_with_its_message() {
    mpiexec(3).arg(&*ENGINE).words("1 unchecked").run().failed_with("failed on server rank 2: the mesh is tangled");
}

#[test]
fn programs_written_for_cresta_run_unchanged() {
    let run = |ranks, arguments| mpiexec(ranks).arg(&*CRESTA).words(arguments);
    assert_eq!(endings(run(4, "2 2")), ["F served 0", "F served 0", "T served 0", "T served 200"]);
    assert_eq!(endings(run(3, "flag 1")), ["T served 200", "F served 0", "F served 0"]);
    assert_eq!(endings(run(1, "1 0")), ["F served 100"]);
    assert_eq!(endings(run(2, "0 1").env("FATNODE_SERVERS_PER_NODE", "1")), ["F served 0", "T served 100"]);
    run(2, "1 1 wait-twice").run().failed_with("os_func_wait: the request is not an open one");
}

#[test]
fn a_second_compiler_builds_and_runs_the_installed_source() {
    // The MPI's modules are gfortran's, but mpif.h and its library suit any compiler.
    let script = r#"cp -r "$1/share/fatnode/fortran" "$1/flang" && cd "$1/flang"
        make --silent FC=flang-new-19 FFLAGS= INCLUDE=../include
        mpi=$("$MPIFC" -show | xargs -n 1 printf '%s\n' | grep -E '^-[ILl]')
        for program in engine.F90 cresta.f90 services.f90; do
            flang-new-19 "$2/$program" -o "${program%.*}" libfatnode_fortran.a -L../lib -Wl,-rpath,"$1/lib" -lfatnode $mpi
        done"#;
    let job = INSTALLED.shell(script, &[&INSTALLED.prefix, &source("")]).env("MAKEFLAGS", "");
    job.env("MPICC", mpi_tool("mpicc")).env("MPIFC", mpi_tool("mpif90")).run().succeeded();
    let output = mpiexec(2).arg(INSTALLED.prefix.join("flang/engine")).arg("1").run().succeeded().stdout;
    assert!(output.contains("client finished") && output.contains("server finished"), "{output}");
    with_both_services(|job| job.arg(INSTALLED.prefix.join("flang/services")));
    assert_eq!(
        endings(mpiexec(2).arg(INSTALLED.prefix.join("flang/cresta")).words("1 1")),
        ["F served 0", "T served 100"]
    );
}

#[test]
fn the_constants_are_those_of_the_header() {
    let text = std::fs::read_to_string(INSTALLED.prefix.join("share/fatnode/fortran/base.F90")).unwrap();
    let words: Vec<_> = text.split([' ', ',', '\n']).collect();
    let constants: Vec<_> =
        words.windows(3).filter(|words| words[0].starts_with("FATNODE_") && words[1] == "=").collect();
    assert!(constants.len() >= 15);
    for words in constants {
        assert!(fatnode_c::HEADER.contains(&format!("#define {} {}\n", words[0], words[2])), "{words:?}");
    }
}
