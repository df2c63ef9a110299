//! Each way to choose servers, and what is refused.

use fatnode_tests::{Job, Testbed, is_mpich, mpiexec};

const ROLES: &str = env!("CARGO_BIN_EXE_roles");

fn pairs(job: Job) -> String {
    let run = job.run().succeeded();
    let mut pairs: Vec<_> = run.stdout.lines().collect();
    pairs.sort_unstable();
    pairs.join(" ")
}

#[test]
fn a_total_count_takes_the_highest_ranks() {
    assert_eq!(pairs(mpiexec(5).arg(ROLES).env("FATNODE_SERVERS", " 2\r")), "0->3 1->3 2->4");
}

#[test]
fn flags_take_any_ranks_and_the_launch_overrides_the_program() {
    assert_eq!(pairs(mpiexec(4).args([ROLES, "0,2"])), "1->0 3->2");
    assert_eq!(pairs(mpiexec(2).args([ROLES, "0"]).env("FATNODE_SERVERS", "0")), "0->0 1->1");
}

#[test]
fn clients_stay_on_their_node_when_ranks_are_dealt_round_robin() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let dealt = if is_mpich() { "--host node1,node2 -ppn 1" } else { "--host node1:3,node2:3 --map-by node" };
    let job = mpiexec(5).words(dealt).words("env FATNODE_SERVERS_PER_NODE=1").arg(ROLES);
    assert_eq!(pairs(testbed.host(job)), "0->4 1->3 2->4");
}

#[test]
fn a_client_without_a_server_on_its_node_gets_a_remote_one() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let job = mpiexec(4).words("--host node1:1,node2:3").args([ROLES, "2"]);
    assert_eq!(pairs(testbed.host(job)), "0->2 1->2 3->2");
}

#[test]
fn impossible_settings_are_named() {
    let with = |settings: &str| Job::new("env").words(settings).arg(ROLES).run();
    with("FATNODE_SERVERS=1").failed_with("all 1 ranks would be servers");
    with("FATNODE_BUFFER=lots").failed_with("FATNODE_BUFFER=\"lots\": expected a size");
    with("FATNODE_SERVERS=1 FATNODE_SERVER_NODES=1").failed_with("both choose the servers");
}

#[test]
fn a_bad_setting_on_one_rank_fails_all() {
    let job = mpiexec(1).arg(ROLES).words(": -n 1 env FATNODE_PULL=maybe").arg(ROLES);
    job.run().failed_with("set-up failed on rank 1: FATNODE_PULL=\"maybe\"");
}
