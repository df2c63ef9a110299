//! The same program with and without fatnode.

use fatnode_tests::Application;
use itertools::Itertools;

use super::*;

#[track_caller]
fn assert_same_files(ours: BTreeMap<String, Vec<u8>>, theirs: BTreeMap<String, Vec<u8>>) {
    assert_eq!(ours.keys().collect_vec(), theirs.keys().collect_vec());
    assert_eq!(ours.keys().filter(|&name| ours[name] != theirs[name]).collect_vec(), [""; 0], "these differ");
}

/// Compares output and files, and returns the part of the files' bytes that was offloaded.
#[track_caller]
fn compare(program: &Path, arguments: &[&Path]) -> f64 {
    let (plain, offloaded) = (Place::new(), Place::new());
    let expected = plain.within(Job::new(program).args(arguments)).run().succeeded();
    let found = offloaded.offloading("-n 1 --buffer 16M").arg(program).args(arguments).run().succeeded();
    assert_eq!(found.stdout, expected.stdout);
    let [ours, theirs] = [&offloaded, &plain].map(Place::files);
    let share = offloaded.served("bytes") / ours.values().map(Vec::len).sum::<usize>() as f64;
    assert_same_files(ours, theirs);
    share
}

#[test]
fn random_calls_from_processes_and_threads_give_the_same_results_and_bytes() {
    let program = compiled("cc", "random.c");
    let seeds: u64 = std::env::var("FILE_SEEDS").map_or(6, |count| count.parse().unwrap());
    for (seed, buffer) in (1..=seeds).zip(["16M", "256K", "4K"].into_iter().cycle()) {
        let (plain, offloaded, arguments) = (Place::new(), Place::new(), format!("{seed} 2500"));
        let expected = plain.within(Job::new(&program).words(&arguments)).run().succeeded().stdout;
        let found = offloaded.offloading(&format!("-n 1 --buffer {buffer}")).arg(&program).words(&arguments);
        let found = found.run().succeeded().stdout;
        assert_eq!(found.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs), None, "seed {seed}");
        assert_eq!(found.len(), expected.len());
        let [ours, theirs] = [&offloaded, &plain].map(|place| {
            let mut files = place.files();
            // Each writer's records stay in their order.
            let log = files.get_mut("appended.out").unwrap();
            *log =
                log.split_inclusive(|&byte| byte == b'\n').sorted_by_key(|line| line[0]).flatten().copied().collect();
            files
        });
        assert_same_files(ours, theirs);
        assert!(offloaded.served("bytes") > 0.0, "seed {seed}");
    }
}

#[test]
fn threads_and_signal_handlers_that_share_a_descriptor_write_whole_lines() {
    let program = compiled("cc", "crowd.c");
    for (mode, buffer) in [("threads", "64K"), ("threads", "16M"), ("signals", "64K"), ("signals", "16M")] {
        let place = Place::new();
        let count =
            place.offloading(&format!("-n 1 --buffer {buffer}")).arg(&program).arg(mode).run().succeeded().stdout;
        let text = String::from_utf8(place.read("lines.out")).unwrap();
        assert_eq!(text.lines().count(), count.trim().parse::<usize>().unwrap());
        for (writer, lines) in text.lines().into_group_map_by(|line| &line[..1]) {
            for (number, line) in lines.into_iter().enumerate() {
                assert_eq!(line, format!("{writer} {number:05}{}", writer.repeat(2 + number * 37 % 2900)), "{mode}");
            }
        }
    }
}

#[test]
fn cpp_and_c_streams_write_the_same_files() {
    assert!(compare(&compiled("g++", "streams.cpp"), &[]) > 0.99);
}

#[test]
fn gfortran_writes_the_same_files() {
    assert!(compare(&compiled("gfortran", "units.f90"), &[]) > 0.99);
}

#[test]
fn python_hdf5_and_netcdf_write_the_same_files() {
    assert!(compare("/usr/bin/python3".as_ref(), &[&source("formats.py")]) > 0.5);
}

#[test]
fn a_shell_script_and_its_tools_write_the_same_files() {
    let script = "seq 50000 >a.out; dd if=a.out of=b.out bs=999 status=none; wc -c b.out; tee c.out <b.out >/dev/null
                  exec 3>>c.out; echo one >&3; (echo two >&3); sh -c 'echo three >&3'; echo four >&3; tail -n 5 c.out
                  ln -s d.out latest; sort -r -o d.out c.out; cksum latest; mv d.out e.out; rm latest; cp e.out f.out";
    assert!(compare("bash".as_ref(), &["-ec".as_ref(), script.as_ref()]) > 0.3);
}

#[test]
fn lammps_writes_the_same_dumps_and_restart_files() {
    // Debian's LAMMPS is built for Open MPI.
    if fatnode_tests::is_mpich() {
        return;
    }
    let places = [Place::new(), Place::new()];
    let lammps = Application::lammps(10, 0);
    let output = "dump text all custom 20 text.out id x y z\ndump each all atom 25 step.*.out\n\
                  dump binary all custom 10 dump.bin id x y z vx vy vz\nrestart 30 restart.*.out\nrun 60\n\
                  clear\nread_restart restart.60.out\nwrite_data data.out nocoeff\n";
    let jobs = [places[0].offloading("-n 2 --buffer 16M --offload-io ./*.bin"), places[1].within(run("-n 2"))];
    for (place, job) in places.iter().zip(jobs) {
        lammps.prepare(place.work.path());
        fs::write(place.work.path().join("argon.in"), [&place.read("argon.in"), output.as_bytes()].concat()).unwrap();
        job.words(lammps.command).words("-log none").run().succeeded();
    }
    let written: usize =
        places[0].files().iter().filter(|(name, _)| *name != "argon.in").map(|(_, data)| data.len()).sum();
    assert_eq!(places[0].served("bytes"), written as f64);
    assert_same_files(places[0].files(), places[1].files());
}
