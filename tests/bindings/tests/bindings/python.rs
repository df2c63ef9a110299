use fatnode_tests::{Finished, Job, PYTHON, is_mpich, mpiexec};

use crate::{INSTALLED, on_every_kind_of_server, source, with_both_services};

fn ending(ranks: usize, servers: &str, how: &str) -> Finished {
    let job = mpiexec(ranks).arg(PYTHON).arg(source("endings.py")).arg(how).env("FATNODE_SERVERS", servers);
    INSTALLED.with_python(job).run()
}

#[test]
fn python_has_the_whole_engine() {
    on_every_kind_of_server(|job| INSTALLED.with_python(job.arg(PYTHON).arg(source("engine.py"))));
}

#[test]
fn python_has_both_services() {
    with_both_services(|job| INSTALLED.with_python(job.arg(PYTHON).arg(source("services.py"))));
}

#[test]
fn server_threads_finish_their_work_before_the_interpreter_or_mpi_ends() {
    for how in ["unfinished", "finalize"] {
        assert_eq!(ending(2, "0", how).succeeded().stdout, "handled\nhandled\n");
    }
}

#[test]
fn an_exception_on_one_rank_ends_the_job_after_its_calls() {
    for (ranks, servers, how) in [(2, "0", "raise"), (3, "1", "raise_inside")] {
        assert!(ending(ranks, servers, how).failed_with("KeyError: 'lost'").stdout.contains("handled"));
    }
}

#[test]
fn an_error_that_nobody_asked_for_fails_the_job() {
    ending(2, "1", "overlooked").failed_with("OSError: the disk is full");
}

#[test]
fn an_mpi4py_of_the_other_mpi_is_told_so() {
    // Debian's mpi4py is for Open MPI, so only the MPICH build can meet another.
    let job = Job::new(PYTHON).args(["-c", "import mpi4py; mpi4py.rc.initialize = False; import fatnode"]);
    let run = job.env("PYTHONPATH", INSTALLED.prefix.join("lib/fatnode/python")).run();
    if is_mpich() {
        run.failed_with("built for MPICH, but mpi4py uses Open MPI")
    } else {
        run.succeeded()
    };
}
