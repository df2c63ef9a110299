//! Real applications, as Debian ships them.

use std::fs;

use fatnode_tests::is_mpich;

use crate::build::source;
use crate::fused::{App, alone, fused, skip};

fn lammps() -> App {
    App::new(2, &["lmp", "-in", &source("argon.lammps")]).env("OMP_NUM_THREADS", "1")
}

/// The grid of processors, and the table of thermodynamic output.
fn lammps_results(app: &App) -> Vec<String> {
    let log = app.read("log.lammps");
    let grid = log.lines().filter(|line| line.contains("processor grid"));
    let table = log.lines().skip_while(|line| !line.contains("Step")).take_while(|line| !line.contains("Loop time"));
    grid.chain(table).map(str::to_owned).collect()
}

fn hpcc() -> App {
    let app = App::new(2, &["hpcc"]).env("OPENBLAS_NUM_THREADS", "1");
    // HPCC reads the first word of fixed lines: a matrix of order 200 in blocks of 20, on 1 x 2 ranks.
    let words = "- - - 8 1 200 1 20 0 1 1 2 16 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0";
    fs::write(app.path("hpccinf.txt"), words.replace(' ', "\n") + "\n").unwrap();
    app
}

/// The figures of the summary that depend neither on timing nor on a seed taken from the clock.
fn hpcc_results(app: &App) -> Vec<String> {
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
    let summary = app.read("hpccoutf.txt");
    summary.lines().filter(|line| keys.iter().any(|key| line.starts_with(key))).map(str::to_owned).collect()
}

#[test]
fn lammps_and_hpcc_fused_give_the_results_they_give_alone() {
    if is_mpich() {
        return skip("Debian builds LAMMPS and HPCC for Open MPI");
    }
    let (lammps_alone, hpcc_alone) = (lammps().without_shim(), hpcc().without_shim());
    alone(&lammps_alone).run().succeeded();
    alone(&hpcc_alone).run().succeeded();
    assert_eq!(lammps_results(&lammps_alone).len(), 7);
    assert_eq!(hpcc_results(&hpcc_alone)[..2], ["Success=1", "CommWorldProcs=2"]);

    let (lammps, hpcc) = (lammps(), hpcc());
    fused(&[&lammps, &hpcc]).run().succeeded();
    assert_eq!(lammps_results(&lammps), lammps_results(&lammps_alone));
    assert_eq!(hpcc_results(&hpcc), hpcc_results(&hpcc_alone));
    lammps.assert_reported_own_world();
    hpcc.assert_reported_own_world();
}
