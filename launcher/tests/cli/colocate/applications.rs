//! Real applications, as Debian ships them.

use fatnode_tests::mpiexec;

use super::*;

const ARGON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/argon.lammps");

/// The grid of processors, and the table of thermodynamic output.
fn lammps_results(desk: &Desk) -> Vec<String> {
    let log = desk.read("log.lammps");
    let grid = log.lines().filter(|line| line.contains("processor grid"));
    let table = log.lines().skip_while(|line| !line.contains("Step")).take_while(|line| !line.contains("Loop time"));
    grid.chain(table).map(str::to_owned).collect()
}

fn with_hpcc_input() -> Desk {
    let desk = Desk::new();
    // HPCC reads the first word of fixed lines: a matrix of order 200 in blocks of 20, on 1 x 2 ranks.
    let words = "- - - 8 1 200 1 20 0 1 1 2 16 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0";
    desk.write("hpccinf.txt", words.replace(' ', "\n") + "\n");
    desk
}

/// The figures of the summary that depend neither on timing nor on a seed taken from the clock.
fn hpcc_results(desk: &Desk) -> Vec<String> {
    let keys = [
        "Success=",
        "CommWorldProcs=",
        "HPL_N=",
        "HPL_Anorm",
        "HPL_Xnorm",
        "HPL_RnormI=",
        "PTRANS_residual=",
        "MPIFFT_N=",
    ];
    let summary = desk.read("hpccoutf.txt");
    summary.lines().filter(|line| keys.iter().any(|key| line.starts_with(key))).map(str::to_owned).collect()
}

#[test]
fn lammps_and_hpcc_fused_give_the_results_they_give_alone() {
    if is_mpich() {
        return skip("Debian builds LAMMPS and HPCC for Open MPI");
    }
    let single_threaded = |job: Job| job.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1");
    let (alone, fused) = (with_hpcc_input(), with_hpcc_input());
    single_threaded(alone.at(mpiexec(2).args(["lmp", "-in", ARGON]))).run().succeeded();
    single_threaded(alone.at(mpiexec(2).arg("hpcc"))).run().succeeded();
    assert_eq!(lammps_results(&alone).len(), 7);
    assert_eq!(hpcc_results(&alone)[..2], ["Success=1", "CommWorldProcs=2"]);

    single_threaded(fused.colocate("-n 2 hpcc : -n 2 --stdin").args([ARGON, "lmp"])).run().succeeded();
    assert_eq!(lammps_results(&fused), lammps_results(&alone));
    assert_eq!(hpcc_results(&fused), hpcc_results(&alone));
}
