//! The progress engine in unmodified programs. Nothing here depends on how fast it is.

use fatnode_node::records::Record;
use fatnode_node::settings::{PROGRESS, PROGRESS_CPU};
use fatnode_tests::{Testbed, is_mpich, mpiexec};

use crate::build::{program, program_with, shim, source};
use crate::fused::{App, alone, fused, skip};

fn cases(names: &str) -> App {
    let program = program("progress.c");
    App::new(2, &[program.as_str()].into_iter().chain(names.split(' ')).collect::<Vec<_>>())
}

fn with_engine(app: App) -> App {
    app.env(PROGRESS.name, "yes")
}

#[track_caller]
fn assert_all(app: &App, count: usize, outcome: &str) {
    let lines = app.output();
    assert!(lines.len() == count && lines.iter().all(|line| line.ends_with(outcome)), "{lines:?}");
}

#[test]
fn every_kind_of_operation_moves_between_hosts_with_the_engine_and_not_without() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let run = |app: App| {
        // Debian turns off the only one-sided component of Open MPI 4 that works over TCP.
        let app = app.env("OMPI_MCA_osc", "^ucx");
        // The app's own preload would drop the testbed's cure for MPICH's hang in `MPI_Finalize`.
        let app =
            if is_mpich() { app.env("LD_PRELOAD", &format!("{}:/run/testbed/mend-mpich.so", shim())) } else { app };
        testbed.host(mpiexec(2).words("--host node1,node2").args(app.command_line(None))).run().succeeded();
        app
    };
    assert_all(&run(with_engine(cases("point-to-point persistent collective target file forgotten"))), 9, "moved");
    assert_all(&run(cases("impatient point-to-point collective target forgotten")), 4, "stuck");
}

#[test]
fn the_program_sees_the_thread_level_that_it_asked_for() {
    for (level, names) in ["point-to-point", "collective", "target", "threads point-to-point"].into_iter().enumerate() {
        let app = with_engine(cases(names)).env("LEVEL", &level.to_string());
        alone(&app).run().succeeded();
        assert_all(&app, 1, "moved");
    }
}

#[test]
fn it_takes_no_message_and_no_signal_and_reports_what_it_has_cost() {
    let (app, idle) = (with_engine(cases("hands-off")), with_engine(cases("nothing")));
    fused(&[&app, &idle, &cases("nothing")]).run().succeeded();
    let polls = |app: &App| {
        let stats = app
            .records()
            .into_iter()
            .filter_map(|record| if let Record::Progress(stats) = record { Some(stats) } else { None });
        stats.inspect(|stats| assert!(!stats.cpu.is_zero())).map(|stats| stats.polls.min(10)).collect::<Vec<_>>()
    };
    assert_eq!((polls(&app), polls(&idle)), (vec![10, 10], vec![0, 0]));
}

#[test]
fn fortran_and_python_programs_get_it_too() {
    let mut apps = vec![App::new(2, &[&program("progress.f90")])];
    if is_mpich() {
        skip("Debian builds mpi4py for Open MPI");
    } else {
        apps.push(App::new(2, &["/usr/bin/python3", &source("progress.py")]));
    }
    for app in apps.into_iter().map(with_engine) {
        alone(&app).run().succeeded();
        assert_eq!(app.output(), ["received 42"]);
    }
}

#[test]
fn a_cpu_that_cannot_be_had_is_named() {
    let app = with_engine(cases("nothing")).env(PROGRESS_CPU.name, "5000");
    assert_ne!(alone(&app).run().code, 0);
    app.assert_failed_with("FATNODE_PROGRESS_CPU=5000: this job may not use that CPU");
}

#[test]
fn an_mpi_without_thread_support_stops_the_run() {
    let preload = format!("{}:{}", shim(), program_with("threadless.c", "-shared -fPIC"));
    let app = with_engine(cases("nothing")).env("LD_PRELOAD", &preload);
    assert_ne!(alone(&app).run().code, 0);
    app.assert_failed_with("does not provide MPI_THREAD_SERIALIZED");
}
