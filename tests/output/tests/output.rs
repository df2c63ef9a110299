//! Each test plays a scenario from `scenarios/`, which plans the calls and checks the files.

use fatnode_tests::{Job, Testbed, mpiexec};

/// `launch` starts ranks of which `settings` leave `clients`. The scenario runs inside `place`.
fn play_in(place: impl FnOnce(Job) -> Job, scenario: &str, launch: Job, settings: &str, clients: usize) {
    let dir = tempfile::tempdir().unwrap();
    let launch = launch.arg("env").words(settings).arg(env!("CARGO_BIN_EXE_output-script")).arg(dir.path());
    let runner = Job::new("env").arg("--chdir").arg(dir.path()).words("/usr/bin/python3 -B");
    let runner = runner.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/run.py")).arg(scenario);
    place(runner.arg(clients.to_string()).command_of(&launch))
        .limit_s(if scenario == "above_4_gib" { 600 } else { 150 })
        .run()
        .succeeded();
}

fn play(scenario: &str, ranks: usize, settings: &str, clients: usize) {
    play_in(|job| job, scenario, mpiexec(ranks), settings, clients);
}

#[test]
fn random_decompositions_give_whole_arrays_through_one_server() {
    play("decompositions", 4, "FATNODE_SERVERS=1", 3);
}

#[test]
fn random_decompositions_give_whole_arrays_through_server_threads() {
    play("decompositions", 2, "", 2);
}

#[test]
fn random_decompositions_give_whole_arrays_from_several_hosts() {
    let Some(testbed) = Testbed::new("--hosts 3") else { return };
    let launch = mpiexec(7).words("--host node1:3,node2:3,node3:1");
    play_in(|job| testbed.host(job), "decompositions", launch, "FATNODE_SERVERS_PER_NODE=1", 4);
}

#[test]
fn xarray_ncdump_and_cdo_take_the_files_for_netcdf() {
    play("netcdf", 3, "FATNODE_SERVERS=1", 2);
}

#[test]
fn series_lists_and_functions_do_not_depend_on_the_servers() {
    play("series_lists_and_functions", 5, "FATNODE_SERVERS=2 FATNODE_SHARED_MEMORY=no", 3);
}

#[test]
fn more_servers_than_one_hears_from_combine_their_values() {
    play("combined_by_many", 11, "", 11);
}

#[test]
fn a_file_takes_thousands_of_variables() {
    play("many_variables", 1, "", 1);
}

#[test]
fn a_dataset_may_be_larger_than_4_gib() {
    play("above_4_gib", 4, "FATNODE_SERVERS=2", 2);
}

#[test]
fn any_file_is_read_into_any_decomposition() {
    play("any_file_into_any_parts", 3, "FATNODE_SERVERS=1", 2);
}

#[test]
fn bad_input_is_refused_on_all_ranks_and_spoils_nothing() {
    play("refusals", 5, "FATNODE_SERVERS=2", 3);
}

#[test]
fn lost_output_fails_the_job_even_if_the_program_carries_on() {
    play("losses_fail_the_job", 4, "FATNODE_SERVERS=2", 2);
}

#[test]
fn a_full_disk_is_named_and_keeps_the_earlier_steps() {
    // Whoever can make hosts can also mount a small disk that nobody else sees.
    let Some(_) = Testbed::new("") else { return };
    let apart = |job| Job::new("unshare").arg("--mount").command_of(&job);
    play_in(apart, "full_disk", mpiexec(4), "FATNODE_SERVERS=2", 2);
}

#[test]
fn a_resumed_run_replaces_later_steps_and_keeps_the_rest() {
    play("resuming", 3, "FATNODE_SERVERS=1", 2);
}

#[test]
fn a_file_of_format_1_can_be_continued() {
    play("format_1", 1, "", 1);
}

#[test]
fn after_a_kill_all_durable_steps_are_right_and_none_is_partial() {
    play("kills", 4, "FATNODE_SERVERS=2", 2);
}
