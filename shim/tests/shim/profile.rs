//! Time in MPI, for a program whose least times are known by construction.

use std::time::Duration;

use fatnode_node::records::Record;
use fatnode_node::settings;
use fatnode_tests::Job;

use crate::build::program_with;
use crate::fused::{App, alone, ending, fused};

fn check_profile(job: impl FnOnce(&App) -> Job) {
    let app = App::new(2, &[&program_with("timed.c", "-pthread")]).env(settings::PROFILE.name, "yes");
    job(&app).run().succeeded();
    app.assert_reported_own_world();
    let figures = app.records().into_iter().filter_map(|record| match record {
        Record::Finalizing { wall, profile } => Some((wall, profile?)),
        _ => None,
    });
    let (receivers, sleepers): (Vec<_>, Vec<_>) = figures.partition(|(_, mpi)| mpi.io.is_zero());
    let ([(receiver_wall, receiver)], [(sleeper_wall, sleeper)]) = (&receivers[..], &sleepers[..]) else {
        panic!("exactly one rank uses MPI-IO: {receivers:?} {sleepers:?}");
    };
    // A tenth is left for the error in the clock's rate.
    let about = |millis: u64| Duration::from_millis(millis * 9 / 10);
    assert!(receiver.total >= about(300), "{receiver:?}");
    assert!(receiver.total + about(100) <= *receiver_wall, "threads count once: {receiver:?} {receiver_wall:?}");
    assert!(sleeper.total + about(400) <= *sleeper_wall, "{sleeper:?} {sleeper_wall:?}");
    assert!(sleeper.io <= sleeper.total, "{sleeper:?}");
}

#[test]
fn threads_and_nested_calls_count_once() {
    check_profile(alone);
}

#[test]
fn each_application_of_a_job_chooses_for_itself() {
    let sibling = ending(1, "plain");
    check_profile(|app| fused(&[&sibling, app]));
    assert!(matches!(sibling.records()[2], Record::Finalizing { profile: None, .. }));
}
