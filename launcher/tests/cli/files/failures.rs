//! What waits and what does not, and what becomes of the data when something fails.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

/// Starts a scene that ends with its server stopped, and returns the server once fatnode waits for it.
fn until_the_drain(place: &Place, scene: &str) -> (Running, Pid) {
    let running = started(place.scene(scene), 1);
    eventually("fatnode waits for its server", || running.stderr().contains("waiting for the offloaded files"));
    assert_eq!(place.read("a.out"), b"");
    let server = Pid::from_raw(running.stdout().trim().parse().unwrap());
    (running, server)
}

#[test]
fn writing_and_closing_do_not_wait_but_fatnode_does() {
    let place = Place::new();
    let (running, server) = until_the_drain(&place, "no_waiting");
    kill(server, Signal::SIGCONT).unwrap();
    ended(running).succeeded();
    assert!(place.read("a.out") == [b"head", &scene_data()[4..], &[0; 4]].concat());
}

#[test]
fn syncing_examining_renaming_and_other_programs_wait() {
    Place::new().scene("waiting").run().succeeded();
}

#[test]
fn a_full_pool_makes_the_program_wait() {
    let place = Place::new();
    place.scene("full_pool").run().succeeded();
    assert!(place.read("a.out") == scene_data().repeat(40));
    assert!(place.served("bytes") >= f64::from(2 << 20));
    assert!(place.served("peak_buffer_bytes") <= f64::from(2 << 20));
}

#[test]
fn a_run_of_small_files_on_a_local_disk_goes_direct_and_a_large_one_after_it_does_not() {
    let place = Place { work: tempfile::tempdir_in("/dev/shm").unwrap(), ..Place::new() };
    place.scene("small_files").run().succeeded();
    assert!((0..200).all(|number| place.read(&format!("{number}.out")) == scene_data()[..100]));
    assert!(place.served("bytes") < (2 * scene_data().len() + 50 * 100) as f64);
}

#[test]
fn the_writes_of_a_killed_program_arrive() {
    let place = Place::new();
    let (running, server) = until_the_drain(&place, "killed_program");
    kill(server, Signal::SIGCONT).unwrap();
    assert_eq!(ended(running).failed_with("was killed by SIGKILL").code, 137);
    assert!(place.read("a.out") == scene_data());
}

#[test]
fn the_server_finishes_even_if_the_launcher_is_killed() {
    let place = Place::new();
    let (running, server) = until_the_drain(&place, "no_waiting");
    running.signal(Signal::SIGKILL);
    // The kernel may have continued it already, as an orphan.
    let _ = kill(server, Signal::SIGCONT);
    ended(running);
    assert_eq!(place.read("a.out").len(), scene_data().len() + 4);
}

#[test]
fn a_killed_server_fails_the_next_call_and_the_job_and_names_its_files() {
    let place = Place::new();
    let finished = ended(place.scene("killed_server").spawn());
    let lost = place.work.path().canonicalize().unwrap().join("a.out");
    assert_eq!(finished.failed_with(&format!("has died, and left incomplete: {}", lost.display())).stdout, "seen\n");
}

#[test]
fn a_full_disk_fails_the_next_calls_and_the_job_even_if_there_are_none() {
    // It has a mount namespace of its own.
    let Some(testbed) = fatnode_tests::Testbed::new("--hosts 1") else { return };
    for (scene, stdout) in [("full_disk", "seen\n"), ("full_disk_unseen", "")] {
        let place = Place::new();
        let script = "mkdir small && mount -t tmpfs -o size=64k none small && exec \"$@\"";
        let job = Job::new("sh").args(["-c", script, "sh", FATNODE]);
        let job = job.words("run --oversubscribe -n 1 --buffer 2M --offload-io *.out /usr/bin/python3");
        let finished = place.within(testbed.host(job.arg(source("scenes.py")).arg(scene))).run();
        let finished = finished.failed_with("small/a.out: No space left on device");
        assert_eq!((finished.code, finished.stdout.as_str()), (1, stdout), "{}", finished.stderr);
    }
}

#[test]
fn a_write_that_the_shim_cannot_see_fails_the_job() {
    Place::new().scene("behind_the_back").run().failed_with("a.out: it was also used out of the shim's sight");
}
