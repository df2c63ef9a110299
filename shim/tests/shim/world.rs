//! What a program sees of its own world.

use fatnode_node::settings;
use fatnode_tests::{Testbed, eventually, is_mpich};

use crate::build::{compile, program, program_with, shim, source};
use crate::fused::{App, alone, assert_own_worlds, ending, fused, fused_with, skip};

/// The program's own checks hold without the shim, and then in the second of two worlds.
fn behaves_as_alone(command: &[&str]) {
    let plain = App::new(2, command).without_shim();
    alone(&plain).run().succeeded();
    plain.assert_saw_own_world();
    assert_own_worlds(&[&App::new(1, command), &App::new(2, command)]);
}

#[test]
fn c_sees_its_own_attributes_name_error_handler_and_callbacks() {
    behaves_as_alone(&[&program("world.c")]);
}

#[test]
fn cxx_may_run_mpi_outside_main_and_throw_through_the_shim() {
    behaves_as_alone(&[&program("world.cpp")]);
}

#[test]
fn cxx_may_throw_through_calls_that_the_shim_watches() {
    for feature in [settings::PROGRESS.name, settings::PROFILE.name] {
        assert_own_worlds(&[&App::new(2, &[&program("world.cpp")]).env(feature, "1")]);
    }
}

#[test]
fn fortran_with_mpif_h() {
    behaves_as_alone(&[&program("world.F90")]);
}

#[test]
fn fortran_with_use_mpi() {
    behaves_as_alone(&[&program_with("world.F90", "-DUSE_MPI")]);
}

#[test]
fn fortran_with_use_mpi_f08() {
    behaves_as_alone(&[&program_with("world.F90", "-DUSE_MPI_F08")]);
}

#[test]
fn python_with_mpi4py() {
    if is_mpich() {
        return skip("Debian builds mpi4py for Open MPI");
    }
    behaves_as_alone(&["/usr/bin/python3", &source("world.py")]);
}

#[test]
fn rust_with_rsmpi() {
    behaves_as_alone(&[fatnode_tests::program("examples/rsmpi_world").to_str().unwrap()]);
}

#[test]
fn an_mpi_that_is_loaded_late_and_privately_is_found() {
    behaves_as_alone(&[&compile("cc", "loader.c", "-ldl"), &program_with("plugin.c", "-shared -fPIC")]);
}

#[test]
fn the_process_set_of_the_world_is_the_applications() {
    if !crate::library::exports(shim()).contains("MPI_Session_init") {
        return skip("this MPI has no sessions");
    }
    let sessions = program("sessions.c");
    assert_own_worlds(&[&ending(1, "plain"), &App::new(2, &[&sessions]), &App::new(2, &[&sessions, "and-init"])]);
}

#[test]
fn sibling_worlds_open_windows_and_files_at_once() {
    // Only Open MPI names them by communicator id, and it takes many tries to hit the same moment.
    let windows = if is_mpich() { "2" } else { "200" };
    let [a, b] = ["1", "2"].map(|mark| App::new(2, &[&program("shared_objects.c"), mark, windows]));
    assert_own_worlds(&[&a, &b]);
}

#[test]
fn the_users_own_preloaded_tool_works_inside_the_world() {
    let tool = program_with("tool.c", "-shared -fPIC");
    for preload in [format!("{}:{tool}", shim()), format!("{tool}:{}", shim())] {
        let app = ending(2, "plain").env("LD_PRELOAD", &preload);
        fused(&[&ending(1, "plain"), &app]).run().succeeded();
        assert_eq!(app.output(), ["rank 0 of 2", "rank 1 of 2", "tool: 2 reductions on 2 ranks"]);
        app.assert_reported_own_world();
    }
}

#[test]
fn the_environment_can_hold_the_applications_rank_while_mpi_gets_the_jobs() {
    let name = if is_mpich() { "PMI_RANK" } else { "PMIX_RANK" };
    let app = App::new(1, &[&program("ending.c"), "environment", name]);
    let app = app.env(name, "0").env(settings::INIT_ENV.name, &format!("{name}=2"));
    fused(&[&ending(2, "plain"), &app]).run().succeeded();
    assert_eq!(app.output(), ["0", "rank 0 of 1"]);
}

#[test]
fn worlds_span_hosts() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    // The agents are out of the hosts' reach, so the programs' output is the evidence.
    let (c, fortran) = (App::new(2, &[&program("world.c")]), App::new(2, &[&program("world.F90")]));
    let job = if is_mpich() {
        fused_with("-hosts node1,node2", &[&c, &fortran])
    } else {
        std::fs::write(c.path("hosts"), "node1 slots=2\nnode2 slots=2\n").unwrap();
        fused_with(&format!("--map-by node --default-hostfile {}", c.path("hosts").display()), &[&c, &fortran])
    };
    let mut job = testbed.host(job).spawn();
    eventually("all ranks have reported", || c.output().len() + fortran.output().len() == 4);
    // Debian's MPICH sometimes hangs in the real `MPI_Finalize` on several hosts, with or without the shim.
    if !is_mpich() {
        job.wait().succeeded();
    }
    c.assert_saw_own_world();
    fortran.assert_saw_own_world();
}
