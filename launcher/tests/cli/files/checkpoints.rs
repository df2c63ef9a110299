//! A checkpoint waits for the files that were offloaded before it.

use fatnode_tests::program;

use super::*;

#[test]
fn a_checkpoint_counts_only_after_earlier_files_wherever_its_server_is() {
    for (options, shares_memory) in [("", "yes"), ("--servers-per-node 1", "yes"), ("--servers-per-node 1", "no")] {
        // Making a whole disk durable could take long.
        let place = Place { work: tempfile::tempdir_in("/dev/shm").unwrap(), ..Place::new() };
        let job = place.offloading(&format!("-n 1 --buffer 2M {options} /usr/bin/python3")).arg(source("scenes.py"));
        let job = job.arg("become").arg(program("examples/saver")).env("FATNODE_SHARED_MEMORY", shares_memory);
        assert_eq!(job.run().succeeded().stdout, "released\nsaved\n", "{options} {shares_memory}");
        assert_eq!(place.read("a.out"), [1; 1 << 18]);
    }
}
