//! Lengths beyond 32 bits. One test, because each run takes 8 GiB.

use fatnode_tests::mpiexec;

#[test]
fn a_payload_above_4_gib_is_shared_pulled_and_sent() {
    for (shared_memory, memory) in [("yes", "pool"), ("yes", "own"), ("no", "own")] {
        let job = mpiexec(2).args([env!("CARGO_BIN_EXE_huge"), memory]).env("FATNODE_SERVERS", "1");
        let run = job.env("FATNODE_SHARED_MEMORY", shared_memory).limit_s(240).run().succeeded();
        assert_eq!(run.stdout, "moved 4294975304 bytes\n");
    }
}
