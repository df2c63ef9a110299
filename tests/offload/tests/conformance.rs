//! The conformance suite on every kind of server.

use fatnode_tests::{Job, Testbed, WITHOUT_PULLING, mpiexec};

const PROGRAM: &str = env!("CARGO_BIN_EXE_conformance");

fn passes(launch: impl FnOnce(&str) -> Job, options: &str) {
    let dir = tempfile::tempdir().unwrap();
    let run = launch(PROGRAM).arg(dir.path()).words(options).limit_s(400).run().succeeded();
    assert!(run.stdout.ends_with("all cases passed\n"), "{}", run.stdout);
}

/// `ranks` ranks with these variables, which `env` passes to every host under any MPI.
fn ranks(ranks: usize, settings: &str) -> impl FnOnce(&str) -> Job {
    move |program| mpiexec(ranks).arg("env").words(settings).arg(program)
}

#[test]
fn a_server_thread_without_mpiexec() {
    passes(|program| Job::new(program), "");
}

#[test]
fn server_threads() {
    passes(ranks(3, ""), "");
}

#[test]
fn server_threads_that_may_not_call_mpi() {
    passes(ranks(2, ""), "--single-threaded");
}

#[test]
fn spare_cores_with_clients_that_do_not_divide_evenly() {
    passes(ranks(5, "FATNODE_SERVERS_PER_NODE=2"), "--single-threaded");
}

#[test]
fn more_servers_than_clients() {
    passes(ranks(5, "FATNODE_SERVERS=3"), "");
}

#[test]
fn a_spare_core_where_the_kernel_forbids_pulling() {
    passes(ranks(3, &format!("FATNODE_SERVERS=1 {WITHOUT_PULLING}")), "--forbid-pulling");
}

#[test]
fn the_mpi_transport_at_the_lowest_thread_level() {
    passes(ranks(4, "FATNODE_SERVERS=2 FATNODE_SHARED_MEMORY=no"), "--single-threaded");
}

#[test]
fn a_dedicated_node() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    passes(
        |program| testbed.host(mpiexec(5).words("--host node1:3,node2:2 env FATNODE_SERVER_NODES=1").arg(program)),
        "",
    );
}

#[test]
fn spare_cores_on_nodes_with_different_rank_counts() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    passes(
        |program| testbed.host(mpiexec(5).words("--host node1:3,node2:2 env FATNODE_SERVERS_PER_NODE=1").arg(program)),
        "",
    );
}
