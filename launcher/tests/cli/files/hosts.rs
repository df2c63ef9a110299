//! Write, close, barrier, and then use the file on another rank.

use fatnode_tests::Testbed;

use super::*;

fn program() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| compiled(&mpi_tool("mpicc"), "hosts.c"));
    &BUILT
}

/// `job` on `testbed`, in a directory whose file system is known to share its locks. Its files are then copied to `place`.
fn on_tmpfs(testbed: &Testbed, place: &Place, job: Job) -> Job {
    let script = "mkdir /run/work && (cd /run/work && \"$@\") && cp /run/work/*.out .";
    place.within(testbed.host(Job::new("sh").args(["-c", script, "sh"]).command_of(&job)))
}

/// The first host has offloaded so many whole `files`, of which none is MPI-IO's.
fn check(place: &Place, files: usize) {
    let data: Vec<_> = (0..1 << 18).map(|at| (at % 251) as u8).collect();
    assert_eq!(place.read("4.out"), data[..5]);
    assert_eq!(place.read("5.out"), b"again");
    assert!(place.read("6.out") == [&data[..], b"again"].concat());
    assert!(!place.work.path().join("7.out").exists());
    assert!(place.read("mpi-io.out") == data.repeat(2));
    assert_eq!(place.served("bytes") as usize / data.len(), files);
}

#[test]
fn a_closed_file_is_complete_for_another_host_although_close_has_not_waited() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let place = Place::new();
    let job = place.offloading("--hosts node1,node2 -n 2 --buffer 2M /usr/bin/python3");
    on_tmpfs(&testbed, &place, job.arg(source("scenes.py")).arg("become").arg(program())).run().succeeded();
    // The scene writes one too.
    check(&place, 11);
}

#[test]
fn close_waits_on_a_file_system_whose_locks_may_be_local() {
    let Some(testbed) = Testbed::new("--hosts 2") else { return };
    let place = Place::new();
    // Each host's own mount of the directory stands for its client of a network file system.
    let script = "view=/mnt/local/view; mkdir $view; env -u LD_PRELOAD bindfs -f -o attr_timeout=0,entry_timeout=0 . $view & mount=$!
                  until mountpoint -q $view; do sleep 0.01; done; (cd $view; exec $0); status=$?; kill $mount; exit $status";
    let job = place.offloading("--hosts node1,node2 -n 2 --buffer 2M sh -c");
    let job = job.arg(script).arg(program());
    place.within(testbed.host(job)).run().succeeded();
    check(&place, 10);
}

#[test]
fn a_closed_file_is_complete_for_the_other_ranks_of_its_host() {
    let place = Place::new();
    place.offloading("-n 2 --buffer 2M").arg(program()).run().succeeded();
    check(&place, 10);
}
